//! Watches every MPI job that a command starts: the probe is preloaded into all of it, and the ranks' records are
//! judged when it has ended.

#![forbid(unsafe_code)]

mod copies;
mod deadlocks;
mod deaths;
mod environment;
mod failure;
mod folder;
mod jobs;
mod program;
mod run;
mod simulated;
mod supervisor;
mod unwatched;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io};

use self::deadlocks::Deadlocks;
use self::deaths::Deaths;
use self::environment::Environment;
pub use self::folder::files_in;
use self::folder::{Ended, Folder};
pub use self::jobs::quoted;
pub use self::run::{Run, Watched};
pub use self::simulated::OuterWatch;
pub use self::supervisor::Stop;
use self::supervisor::Supervisor;

/// A command to watch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Watch {
    /// The program, then its arguments.
    pub command: Vec<OsString>,
    /// Patterns for more modules and source folders that are the user's code.
    pub own: Vec<String>,
    /// Whether the ranks make no check for misuse.
    pub ignores_misuse: bool,
    probe: PathBuf,
}

/// What may differ between two runs of a command.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Setup {
    /// Where the records stay. Without it, they last as long as the [`Run`].
    pub folder: Option<PathBuf>,
    /// More variables for the command and for its ranks on every node.
    pub variables: Vec<(String, OsString)>,
    /// Its standard input, if not ours.
    pub input: Option<Stdio>,
    /// Its standard output, if not ours.
    pub output: Option<Stdio>,
    /// Its standard error, if not ours.
    pub errors: Option<Stdio>,
    /// After this long, it is ended with all that it has started.
    pub time_limit: Option<Duration>,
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
    /// Refuses a command that cannot start, or that names MPI programs of which none can be watched.
    pub fn new(command: Vec<OsString>) -> Result<Watch, WatchError> {
        let first = command.first().ok_or_else(|| WatchError("there is no command to watch".into()))?;
        if program::find(first, Path::new(".")).is_none() {
            return Err(WatchError(format!("cannot find the program `{}`", first.display())));
        }
        program::check(&command)?;
        Ok(Watch { command, own: Vec::new(), ignores_misuse: false, probe: smpi_probe::library()? })
    }

    /// Whether a launcher has started this process as one of several ranks.
    pub fn is_one_of_many_ranks(&self) -> bool {
        environment::launched_processes() > 1
    }

    /// Whether the command is itself a program that is linked to an MPI.
    pub fn is_mpi_program(&self) -> bool {
        program::Program::named(&self.command[0], Path::new(".")).is_some_and(|program| program.uses_mpi)
    }

    /// Runs the command once, to its end, and judges each of its jobs.
    ///
    /// # Errors
    /// If it cannot start, or as [`Run::open`]. That it fails, or starts no job, is no error yet.
    pub fn run(&self, setup: Setup) -> Result<Run, WatchError> {
        let folder = setup.folder.as_deref().map_or_else(Folder::temporary, Folder::fresh)?;
        environment::check_shared(&self.probe, "SMPI_CACHE")?;
        environment::check_shared(&folder.path, "--out")?;
        let environment = Environment::new(self, &folder.path, setup.variables);
        let mut command = self.command_in(&environment);
        command.envs(environment.for_open_mpi(&self.command)?);
        let mut deadlocks = Deadlocks::new(&folder.path, &self.own, setup.errors.is_none());
        command.stdin(setup.input.unwrap_or_else(Stdio::inherit));
        command.stdout(setup.output.unwrap_or_else(Stdio::inherit));
        command.stderr(setup.errors.unwrap_or_else(Stdio::inherit));

        let deaths = Deaths::in_folder(&folder.path);
        let supervisor = Supervisor::start(command, folder.is_temporary().then_some(&folder.path));
        let (status, stop) = supervisor
            .map_err(|error| self.cannot_start(error))?
            .wait(setup.time_limit, || deadlocks.look())?;
        let closed_files = deaths.map(Deaths::closed_files).unwrap_or_default();
        let ended = Ended { status, command: self.command.clone(), closed_files };
        folder.keep(&ended)?;
        let run = Run::judge(folder, &self.own, &ended).map_err(|error| error.after(status))?;
        Ok(Run { stop, ..run })
    }

    /// Replaces this process by the command, as one rank of a job that writes to `folder`. Returns only on failure.
    pub fn become_rank(&self, folder: &Path) -> WatchError {
        let program = program::find(&self.command[0], Path::new("."));
        let prepared = fs::create_dir_all(folder)
            .and_then(|()| program.map_or(Ok(()), |program| copies::keep_with_libraries(folder, &program)))
            .and_then(|()| folder.canonicalize());
        match prepared {
            Ok(folder) => {
                self.cannot_start(self.command_in(&Environment::new(self, &folder, Vec::new())).exec())
            }
            Err(error) => folder::unwritable(folder, error),
        }
    }

    fn command_in(&self, environment: &Environment) -> Command {
        let first = &self.command[0];
        let mut command = Command::new(program::find(first, Path::new(".")).unwrap_or_else(|| first.into()));
        command.arg0(first).args(&self.command[1..]).envs(environment.variables());
        command
    }

    fn cannot_start(&self, error: io::Error) -> WatchError {
        WatchError(format!("cannot run `{}`: {error}", self.command[0].display()))
    }
}

impl WatchError {
    /// With the status of the command, if that may be the cause.
    fn after(self, status: std::process::ExitStatus) -> WatchError {
        if status.success() { self } else { WatchError(format!("{self}\n  {}", failure::of_command(status))) }
    }
}
