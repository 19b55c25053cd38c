//! The folder that ranks write to, and the files in it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{fs, io};

use smpi_probe::{BLOCKED_FILE, DEADLOCKED_EXTENSION};
use tempfile::TempDir;

use crate::WatchError;

/// A rank's record.
pub(crate) const RANK: &str = "rank";
/// The report of a job on the simulator.
pub(crate) const SIMULATED: &str = "simulated";
/// The working folder and command of a launcher.
pub(crate) const LAUNCH: &str = "launch";
/// The working folder and name of an MPI program that has a sanitizer.
pub(crate) const SANITIZED: &str = "sanitized";

/// Where a rank leaves the reason that it cannot be watched.
const ERROR_FILE: &str = "error";
/// The wait status and the words of the watched command, once it has ended.
const COMMAND_FILE: &str = "command";

#[derive(Debug)]
pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    temporary: Option<TempDir>,
}

/// What processes have noted about themselves, by their names.
pub(crate) type Notes = BTreeMap<OsString, Note>;

#[derive(PartialEq)]
pub(crate) struct Note {
    pub(crate) working_folder: PathBuf,
    pub(crate) words: Vec<OsString>,
}

/// How the watched command ended.
pub(crate) struct Ended {
    pub(crate) status: ExitStatus,
    pub(crate) command: Vec<OsString>,
    /// See [`Deaths`](crate::deaths::Deaths). They are not kept.
    pub(crate) closed_files: Vec<OsString>,
}

/// The files of `folder` that a watch has left there. It may hold others, such as a report.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let is_ours = |path: &PathBuf| {
        [RANK, SIMULATED, LAUNCH, SANITIZED, DEADLOCKED_EXTENSION]
            .iter()
            .any(|sort| path.extension() == Some(sort.as_ref()))
            || [ERROR_FILE, COMMAND_FILE, BLOCKED_FILE].iter().any(|name| path.ends_with(name))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_ours).collect()
}

impl Folder {
    /// In the cache, which every node must see anyway, since the probe is there.
    pub(crate) fn temporary() -> Result<Folder, WatchError> {
        let cache = smpi_probe::cache::root()?;
        let folder = tempfile::Builder::new().prefix("records-").tempdir_in(&cache);
        let folder = folder.map_err(|error| unwritable(&cache, error))?;
        Ok(Folder { path: folder.path().to_owned(), temporary: Some(folder) })
    }

    pub(crate) fn fresh(path: &Path) -> Result<Folder, WatchError> {
        if !files_in(path).is_empty() {
            return Err(WatchError(format!("{} is taken; give each run a new folder", path.display())));
        }
        let made = fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path));
        Ok(Folder::at(&made.and_then(|_| path.canonicalize()).map_err(|error| unwritable(path, error))?))
    }

    pub(crate) fn at(path: &Path) -> Folder {
        Folder { path: path.to_owned(), temporary: None }
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    /// The files of one sort, by name.
    pub(crate) fn files(&self, sort: &str) -> Result<Vec<PathBuf>, WatchError> {
        let paths = fs::read_dir(&self.path).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> =
            paths.map_err(|error| WatchError(format!("cannot read {}: {error}", self.path.display())))?;
        paths.retain(|path| path.extension() == Some(sort.as_ref()));
        paths.sort();
        Ok(paths)
    }

    pub(crate) fn notes(&self, sort: &str) -> Result<Notes, WatchError> {
        let note = |file: &PathBuf| {
            let (working_folder, words) = words_in(file)?;
            Some((file.file_stem()?.to_owned(), Note { working_folder: working_folder.into(), words }))
        };
        Ok(self.files(sort)?.iter().filter_map(note).collect())
    }

    /// Fails if a rank has said that it cannot be watched.
    pub(crate) fn check(&self) -> Result<(), WatchError> {
        let message = fs::read(self.path.join(ERROR_FILE)).unwrap_or_default();
        let message = String::from_utf8_lossy(&message).replace(char::is_control, " ");
        if message.is_empty() { Ok(()) } else { Err(WatchError(message)) }
    }

    pub(crate) fn keep(&self, ended: &Ended) -> Result<(), WatchError> {
        let mut bytes = format!("{}\0", ended.status.into_raw()).into_bytes();
        ended.command.iter().for_each(|word| bytes.extend(word.as_bytes().iter().chain(&[0])));
        fs::write(self.path.join(COMMAND_FILE), bytes).map_err(|error| unwritable(&self.path, error))
    }

    /// `None` while the command runs, and if each rank was watched on its own.
    pub(crate) fn ended(&self) -> Option<Ended> {
        let (status, command) = words_in(&self.path.join(COMMAND_FILE))?;
        let status = ExitStatus::from_raw(status.to_str()?.parse().ok()?);
        Some(Ended { status, command, closed_files: Vec::new() })
    }
}

/// The first and the other words of a file in which each ends with a 0.
fn words_in(file: &Path) -> Option<(OsString, Vec<OsString>)> {
    let bytes = fs::read(file).ok()?;
    let mut words = bytes.strip_suffix(&[0])?.split(|&byte| byte == 0).map(|it| OsStr::from_bytes(it).into());
    Some((words.next()?, words.collect()))
}

pub(crate) fn unwritable(folder: &Path, error: io::Error) -> WatchError {
    WatchError(format!("cannot write to {}: {error}", folder.display()))
}
