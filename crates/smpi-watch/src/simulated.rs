//! Jobs on the simulator, which judges them itself and leaves the report in the folder.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io, iter};

use smpi_probe::{FOLDER_VARIABLE, TEST_VARIABLES};
use smpi_report::{Job, Report};

use crate::environment::OWN_VARIABLE;
use crate::jobs::{in_folder, quoted, test_name};
use crate::{WatchError, Watched, folder};

/// The watch that this process runs under.
#[derive(Debug)]
pub struct OuterWatch {
    folder: PathBuf,
}

impl OuterWatch {
    /// `None` if there is none.
    pub fn find() -> Option<OuterWatch> {
        Some(OuterWatch { folder: env::var_os(FOLDER_VARIABLE).filter(|it| !it.is_empty())?.into() })
    }

    /// Its patterns for more modules and source folders that are the user's code.
    pub fn own(&self) -> Vec<String> {
        env::var(OWN_VARIABLE).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// Hands over the report of this process, which has simulated `command` on `ranks` ranks.
    pub fn leave(&self, mut report: Report, command: &[OsString], ranks: u32) -> Result<(), WatchError> {
        let mut job = Job::new(quoted(command), ranks);
        job.test = TEST_VARIABLES.iter().find_map(|name| test_name(&env::var(name).ok()?));
        let words = Vec::from_iter(iter::once("smpi".into()).chain(env::args_os().skip(1)));
        job.rerun = env::current_dir().ok().map(|folder| in_folder(&folder, &quoted(&words)));
        report.jobs = vec![job];
        let write = || -> io::Result<()> {
            let mut file =
                tempfile::Builder::new().prefix("job-").rand_bytes(12).tempfile_in(&self.folder)?;
            file.write_all(report.to_json().as_bytes())?;
            let path = file.path().with_extension(folder::SIMULATED);
            Ok(file.persist(path).map(drop)?)
        };
        write().map_err(|error| folder::unwritable(&self.folder, error))
    }
}

pub(crate) fn read(file: &Path) -> Result<Watched, WatchError> {
    let damaged = |cause: String| WatchError(format!("{}: {cause}", file.display()));
    let bytes = fs::read(file).map_err(|error| damaged(error.to_string()))?;
    let mut report: Report = serde_json::from_slice(&bytes).map_err(|error| damaged(error.to_string()))?;
    let job = report.jobs.pop().ok_or_else(|| damaged("it names no job".to_owned()))?;
    Ok(Watched { job, rank_files: Vec::new(), report })
}
