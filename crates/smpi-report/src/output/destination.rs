//! A path that takes an output: tried before the run, and written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::forgive_closed_pipe;

/// Where a report or a trace is written.
#[derive(Clone, PartialEq)]
pub enum Destination {
    /// Named as `-`.
    StandardOutput,
    /// A pipe, a device or an inherited descriptor, which cannot be replaced.
    Stream(PathBuf),
    /// Absolute, and without symbolic links.
    File(PathBuf),
}

impl Destination {
    /// Fails if `path` cannot be written.
    pub fn check(path: &Path) -> Result<Destination> {
        Destination::resolve(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn resolve(path: &Path) -> Result<Destination> {
        if ["-", "/dev/stdout", "/dev/fd/1"].map(Path::new).contains(&path) {
            return Ok(Destination::StandardOutput);
        }
        let is_spelt_as_folder = path.to_string_lossy().ends_with(path::is_separator);
        ensure!(!path.is_dir() && !is_spelt_as_folder, "it is a folder, and a file's name is needed");
        let is_descriptor = ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start));
        if path.exists() && (is_descriptor || !path.is_file()) {
            return Ok(Destination::Stream(path.to_owned()));
        }
        let path = path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).context("a file's name is needed")?;
        let folder =
            folder.canonicalize().with_context(|| format!("cannot open the folder {}", folder.display()))?;
        let path = path.canonicalize().unwrap_or_else(|_| folder.join(name));
        // This also finds a name that is too long.
        if path.try_exists()? {
            File::options().append(true).open(&path)?;
        }
        draft_beside(&path).map_err(|error| error.kind()).map_err(io::Error::from)?;
        Ok(Destination::File(path))
    }

    /// Whether writing to both would lose or garble one of them.
    pub(super) fn collides_with(&self, other: &Destination) -> bool {
        self == other && !matches!(self, Destination::Stream(_))
    }

    pub(super) fn replaces(&self, input: &Path) -> bool {
        input.canonicalize().is_ok_and(|input| *self == Destination::File(input))
    }

    /// Writes `text`.
    pub fn write(&self, text: &str) -> Result<()> {
        self.write_with(|out| out.write_all(text.as_bytes()))
    }

    /// Writes what `fill` does, without holding it in memory.
    pub fn write_with(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let (written, path) = match self {
            Destination::StandardOutput => (buffered(io::stdout(), fill), Path::new("standard output")),
            Destination::Stream(path) => {
                (File::options().append(true).open(path).and_then(|stream| buffered(stream, fill)), &**path)
            }
            Destination::File(path) => (replace(path, fill), &**path),
        };
        forgive_closed_pipe(written).with_context(|| format!("cannot write {}", path.display()))
    }
}

fn buffered(out: impl Write, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    fill(&mut out)?;
    out.flush()
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let draft = draft_beside(path)?;
    buffered(draft.as_file(), fill)?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// Made as any new file is, since a temporary file's own permissions would hide the report from other users.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".smpi-")
        .make_in(path.parent().unwrap_or(path), |path| File::create_new(path))
}
