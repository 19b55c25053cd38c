//! A folder that is private to the user, for the embedded files that programs have to load or run.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

/// The cache's folder for `key`. If there is none, `fill` is given an empty one that then takes its place whole.
pub fn folder(
    label: &str,
    key: impl Hash,
    fill: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let root = root()?;
    let path = root.join(name_for(label, key));
    // The ranks of a job may all arrive at once. Each fills a folder of its own, and one wins.
    if !path.is_dir() {
        let aside = tempfile::Builder::new().prefix(".building-").tempdir_in(&root)?;
        fill(aside.path())?;
        fs::rename(aside.path(), &path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(path)
}

/// The cache itself, by a path that the loader and the linker can take.
pub fn root() -> io::Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let root = variable("SMPI_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("smpi")))
        .or_else(|| Some(env::home_dir()?.join(".cache/smpi")))
        .ok_or_else(|| io::Error::other("there is no home folder for the cache; set SMPI_CACHE"))?;
    private_folder(&root).and_then(plain_path_to).map_err(|error| {
        io::Error::other(format!("cannot keep the cache in {}: {error}; set SMPI_CACHE", root.display()))
    })
}

fn name_for(label: &str, key: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    format!("{label}-{:016x}", hasher.finish())
}

/// `folder`, or a link to it if its path would be split as a list of libraries or of options.
fn plain_path_to(folder: PathBuf) -> io::Result<PathBuf> {
    let is_plain = |path: &Path| !path.to_string_lossy().contains([' ', ',', ':', ';', '$']);
    if is_plain(&folder) {
        return Ok(folder);
    }
    let temporary = Some(env::temp_dir()).filter(|path| is_plain(path)).unwrap_or_else(|| "/tmp".into());
    let links = private_folder(&temporary.join(format!("smpi-links-{}", nix::unistd::geteuid())))?;
    let link = links.join(name_for("cache", &folder));
    symlink(&folder, &link).or_else(|error| if link.is_dir() { Ok(()) } else { Err(error) })?;
    Ok(link)
}

/// Its libraries are loaded into the user's programs, so no one else may be able to put one there.
fn private_folder(path: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let metadata = fs::metadata(path)?;
    if metadata.uid() != nix::unistd::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user can write to it"));
    }
    path.canonicalize()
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
