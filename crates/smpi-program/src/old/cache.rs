//! Builds embedded C on first use, into a cache that is private to the user.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

/// What every embedded library is compiled with. `-fno-builtin` keeps the compiler's hands off our `malloc`.
const FLAGS: &[&str] = &["-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-builtin", "-pthread"];

/// A shared library to build.
pub(crate) struct Library<'a> {
    /// Its file name.
    pub(crate) name: &'a str,
    /// Relative paths and contents. All are written beside the library, and those ending in `.c` are compiled.
    pub(crate) sources: &'a [(&'a str, &'a str)],
    /// A name to look for on the `PATH`, or a path.
    pub(crate) compiler: &'a OsStr,
    /// More arguments, which go last. The compiler runs in the library's folder.
    pub(crate) arguments: &'a [&'a str],
    /// Other files that it depends on, so that it is built again when one changes.
    pub(crate) inputs: &'a [&'a Path],
}

impl Library<'_> {
    /// The path of the library, built now unless it is in the cache.
    pub(crate) fn build(&self) -> io::Result<PathBuf> {
        let compiler = which::which(self.compiler).map_err(|_| {
            io::Error::other(format!("cannot find the C compiler `{}`", self.compiler.display()))
        })?;
        let inputs =
            self.inputs.iter().copied().chain([&*compiler]).map(identity).collect::<io::Result<Vec<_>>>()?;
        let key = (self.name, self.sources, FLAGS, self.arguments, &compiler, inputs);
        Ok(folder("lib", key, |folder| self.compile(&compiler, folder))?.join(self.name))
    }

    fn compile(&self, compiler: &Path, folder: &Path) -> io::Result<()> {
        for (name, text) in self.sources {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)?;
        }
        let mut command = Command::new(compiler);
        command.current_dir(folder).stdin(Stdio::null()).args(FLAGS).args(["-o", self.name]);
        command.args(self.sources.iter().map(|(name, _)| name).filter(|name| name.ends_with(".c")));
        let output = command.args(["-ldl", "-lgcc_s"]).args(self.arguments).output()?;
        if output.status.success() {
            return Ok(());
        }
        let messages = String::from_utf8_lossy(&output.stderr);
        Err(io::Error::other(format!(
            "{} cannot build {}:\n{}",
            compiler.display(),
            self.name,
            messages.trim_end()
        )))
    }
}

/// The cache's folder for `key`. If there is none, `fill` is given an empty one that then takes its place whole.
pub(crate) fn folder(
    label: &str,
    key: impl Hash,
    fill: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let root = root()?;
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let path = root.join(format!("{label}-{:016x}", hasher.finish()));
    if path.is_dir() {
        return Ok(path);
    }
    // The ranks of a job all arrive at once, and one should build. Without locks each builds its own, and one wins.
    let turn = fs::File::create(path.with_extension("lock"));
    let _ = turn.as_ref().map(fs::File::lock);
    if !path.is_dir() {
        let aside = tempfile::Builder::new().prefix(".building-").tempdir_in(&root)?;
        fill(aside.path())?;
        fs::rename(aside.path(), &path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(path)
}

fn root() -> io::Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let root = variable("SMPI_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("smpi")))
        .or_else(|| Some(env::home_dir()?.join(".cache/smpi")))
        .ok_or_else(|| io::Error::other("there is no home folder for the build cache; set SMPI_CACHE"))?;
    private_folder(&root).map_err(|error| {
        io::Error::other(format!(
            "cannot keep the build cache in {}: {error}; set SMPI_CACHE",
            root.display()
        ))
    })
}

/// Its libraries are loaded into the user's programs, so no one else may be able to put one there.
fn private_folder(path: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = fs::metadata(path)?;
    if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user can write to it"));
    }
    path.canonicalize()
}

/// What changes when a file is replaced or upgraded.
fn identity(path: &Path) -> io::Result<(PathBuf, u64, i64)> {
    let metadata = fs::metadata(path)?;
    Ok((path.canonicalize()?, metadata.len(), metadata.mtime()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_cache_is_made_private_and_refused_once_others_can_write_to_it() {
        let parent = tempfile::tempdir().unwrap();
        let cache = private_folder(&parent.path().join("a/smpi")).unwrap();
        assert_eq!(fs::metadata(&cache).unwrap().mode() & 0o777, 0o700);
        fs::set_permissions(&cache, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(private_folder(&cache).unwrap_err().to_string(), "another user can write to it");
    }
}
