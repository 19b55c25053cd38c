//! Watches a program on its real MPI: the probe is preloaded into its ranks, and their records are judged later.

#![forbid(unsafe_code)]

mod deaths;
mod folder;
mod line;
mod program;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{fs, io, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use smpi_report::Report;

use self::deaths::Deaths;
use self::folder::Ended;
pub use self::folder::report;
use self::line::{Line, Program, Word};
use smpi_probe::{FOLDER_VARIABLE, is_interpreter};

/// Goes in front of each program, so that the ranks are preloaded and their launcher is not.
const PRELOAD: &str = r#"export LD_PRELOAD="$1${LD_PRELOAD:+:$LD_PRELOAD}" "$2"; shift 2; exec "$@""#;
/// How long a launcher has to act on a Ctrl-C of its own before it is told to end.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);

/// A command to watch: a whole launcher line, or one rank's part of it.
#[derive(Debug)]
pub struct Watch {
    /// Whether to send the command's standard output to standard error.
    pub diverts_output: bool,
    /// Patterns for more modules and source folders that are the user's code.
    pub own: Vec<String>,
    words: Vec<OsString>,
    line: Line,
    probe: PathBuf,
}

/// Why a job cannot be watched or reported. It is never a finding.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WatchError(String);

impl From<io::Error> for WatchError {
    fn from(error: io::Error) -> Self {
        WatchError(error.to_string())
    }
}

impl Watch {
    /// Finds the programs in `command`, and checks that they can be watched.
    pub fn new(command: Vec<OsString>) -> Result<Watch, WatchError> {
        let line = Line::parse(&command)?;
        line.programs.iter().try_for_each(|it| program::check(&it.path))?;
        let probe = smpi_probe::library()?;
        if probe.to_string_lossy().contains([' ', ':']) {
            let problem =
                "LD_PRELOAD cannot hold a path with a space or colon; set SMPI_CACHE to another folder";
            return Err(WatchError(format!("{}: {problem}", probe.display())));
        }
        Ok(Watch { diverts_output: false, own: Vec::new(), words: command, line, probe })
    }

    /// Whether the command starts the ranks, rather than being one.
    pub fn has_launcher(&self) -> bool {
        self.line.launcher.is_some()
    }

    /// Runs the command to its end and reports. The rank files stay in `folder`, if one is given.
    pub fn run(&self, folder: Option<&Path>) -> Result<Report, WatchError> {
        let Some(folder) = folder else {
            return self.run_in(tempfile::Builder::new().prefix("smpi-watch-").tempdir()?.path());
        };
        if folder.exists() && !folder::rank_files(folder).is_ok_and(|files| files.is_empty()) {
            return Err(WatchError(format!("{} is taken; give each job a new folder", folder.display())));
        }
        self.run_in(&self.prepare(folder)?)
    }

    /// Replaces this process by the command, as one rank of a job that writes to `folder`. Returns only on failure.
    pub fn become_rank(&self, folder: &Path) -> WatchError {
        self.prepare(folder)
            .map_or_else(|error| error, |folder| self.cannot_start(self.command(&folder).exec()))
    }

    fn prepare(&self, folder: &Path) -> Result<PathBuf, WatchError> {
        let mut executables = self.line.programs.iter().filter(|it| !is_interpreter(&it.path));
        fs::create_dir_all(folder)
            .and_then(|()| executables.try_for_each(|it| folder::keep_copies(folder, &it.path)))
            .and_then(|()| folder.canonicalize())
            .map_err(|error| WatchError(format!("cannot write to {}: {error}", folder.display())))
    }

    fn run_in(&self, folder: &Path) -> Result<Report, WatchError> {
        let deaths = Deaths::in_folder(folder);
        let status = wait_for(self.command(folder)).map_err(|error| self.cannot_start(error))?;
        let ended = Ended { status, closed_files: deaths.map(Deaths::closed_files).unwrap_or_default() };
        match folder::report_after(folder, &self.own, Some(&ended)) {
            Ok(report) => Ok(report),
            Err(error) if status.success() => Err(error),
            Err(error) => Err(WatchError(format!("{error}\n  the command ended with {status}"))),
        }
    }

    fn command(&self, folder: &Path) -> Command {
        let mut words = self.words.clone();
        let setting = OsString::from_iter([FOLDER_VARIABLE.as_ref(), "=".as_ref(), folder.as_os_str()]);
        for Program { start: Word { index, path }, .. } in self.line.programs.iter().rev() {
            // The shell would not look where the launcher does.
            let program =
                if which::which(&words[*index]).is_ok() { words[*index].clone() } else { path.into() };
            let front = ["/bin/sh", "-c", PRELOAD, "smpi"].map(OsString::from);
            words.splice(
                *index..=*index,
                front.into_iter().chain([(&self.probe).into(), setting.clone(), program]),
            );
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if self.diverts_output {
            command.stdout(io::stderr());
        }
        command
    }

    fn cannot_start(&self, error: io::Error) -> WatchError {
        WatchError(format!("cannot run `{}`: {error}", self.words[0].display()))
    }
}

/// Outlives the signals that end a job, so that what was seen is reported and the temporary folder goes.
fn wait_for(mut command: Command) -> io::Result<ExitStatus> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD) {
            if signal == SIGINT {
                thread::sleep(INTERRUPT_GRACE);
            }
            kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM)?;
        }
    }
}
