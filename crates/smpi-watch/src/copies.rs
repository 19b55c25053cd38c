//! Copies of the user's modules in a record folder, so that another machine can name their lines.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Object, ReadCache};
use smpi_probe::{copy_name, is_installed};

/// Where `folder` has them.
pub(crate) fn place_in(folder: &Path) -> PathBuf {
    folder.join("modules")
}

/// Copies `module`, unless `folder` has it or a package manager can bring it. Returns whether this call did.
pub(crate) fn keep(folder: &Path, module: &Path) -> io::Result<bool> {
    // What is gone or is no module is named by the report.
    let name = || {
        let data = ReadCache::new(File::open(module).ok()?);
        copy_name(object::File::parse(&data).ok()?.build_id().ok()??)
    };
    if module.canonicalize().is_ok_and(|module| is_installed(&module)) {
        return Ok(false);
    }
    let Some(name) = name() else { return Ok(false) };
    fs::create_dir_all(place_in(folder))?;
    match File::create_new(place_in(folder).join(name)) {
        Ok(mut copy) => io::copy(&mut File::open(module)?, &mut copy).map(|_| true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}

/// For a rank that has no record yet to name its modules. Of many ranks, the first does it.
pub(crate) fn keep_with_libraries(folder: &Path, executable: &Path) -> io::Result<()> {
    if keep(folder, executable)? {
        for library in libraries_of(executable).iter().filter(|library| has_lines(library)) {
            keep(folder, library)?;
        }
    }
    Ok(())
}

fn has_lines(module: &Path) -> bool {
    let Ok(data) = File::open(module).map(ReadCache::new) else { return false };
    object::File::parse(&data).is_ok_and(|file| file.has_debug_symbols())
}

fn libraries_of(executable: &Path) -> Vec<PathBuf> {
    let Ok(output) = Command::new("ldd").arg(executable).stdin(Stdio::null()).output() else {
        return Vec::new();
    };
    let path = |line: &str| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0.into());
    String::from_utf8_lossy(&output.stdout).lines().filter_map(path).collect()
}
