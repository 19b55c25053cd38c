//! Runs a C or C++ program on the simulator: one process for each rank, and one of them running at a time.
//!
//! A rank's future reads its process's calls from a socket, decodes them, awaits the core and answers.

mod affinity;
mod caller;
mod calls;
mod codes;
mod deferred;
mod findings;
mod handles;
mod memory;
mod objects;
mod old;
mod process;
mod serve;
mod toolchain;
mod wire;

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use smpi_core::{Datatype, Failure, Finding, Outcome, Sim};
use tempfile::TempDir;

use self::affinity::Affinity;
pub use self::old::watch;
use self::process::Process;
pub use self::toolchain::{Language, Toolchain};
use crate::old::stacks::Resolver;

/// The descriptors that the simulator needs besides one for each rank.
const SPARE_DESCRIPTORS: u64 = 32;

/// A program to run on simulated ranks.
#[derive(Clone)]
#[non_exhaustive]
pub struct Program {
    /// The executable, then its arguments.
    pub command: Vec<OsString>,
    /// How long a run may take in real time.
    pub timeout: Option<Duration>,
    /// Stops the run when it becomes true, as a signal handler may make it.
    pub interrupt: Arc<AtomicBool>,
    /// Whether to discard the ranks' standard output.
    pub is_quiet: bool,
    /// Whether to send it to standard error.
    pub diverts_output: bool,
    /// Whether it may end without ever calling MPI. Otherwise that is an error, since nothing was checked.
    pub may_skip_mpi: bool,
    toolchain: Toolchain,
}

/// What the ranks of one run share.
struct Job {
    program: Program,
    /// Holds the ranks' records and shared windows.
    folder: TempDir,
    deadline: Option<Instant>,
    affinity: Affinity,
    /// The predefined datatypes that have been used, by handle.
    datatypes: RefCell<FxHashMap<i32, Datatype>>,
    resolver: RefCell<Resolver>,
    /// What `smpi_check_end` has found.
    checked: RefCell<Vec<Finding>>,
    /// The first rank to fail.
    failure: RefCell<Option<Failure>>,
    /// Whether the run was stopped before its ranks had ended.
    was_halted: Cell<bool>,
    /// Why the run could not be carried out.
    error: RefCell<Option<io::Error>>,
}

impl Program {
    /// `command`, with no time limit.
    pub fn new(toolchain: Toolchain, command: Vec<OsString>) -> Program {
        let interrupt = Arc::default();
        Program {
            command,
            timeout: None,
            interrupt,
            is_quiet: false,
            diverts_output: false,
            may_skip_mpi: false,
            toolchain,
        }
    }

    /// Runs it as each of `ranks` ranks of `sim`. They share this process's output, and rank 0 reads its input.
    ///
    /// When it returns, no rank's process and no temporary file is left.
    pub fn run(&self, sim: Sim<'_>, ranks: usize) -> io::Result<Outcome> {
        allow_descriptors(ranks)?;
        let private = PermissionsExt::from_mode(0o700);
        let job = Rc::new(Job {
            program: self.clone(),
            folder: tempfile::Builder::new().prefix("smpi-").permissions(private).tempdir()?,
            deadline: self.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            affinity: Affinity::of_this_thread(),
            datatypes: RefCell::default(),
            resolver: RefCell::default(),
            checked: RefCell::default(),
            failure: RefCell::default(),
            was_halted: Cell::new(false),
            error: RefCell::default(),
        });
        let processes = RefCell::new(Vec::new());
        let outcome = sim.ranks(ranks).run(async |rank| {
            match Process::start(&job, rank) {
                Ok(process) => {
                    processes.borrow_mut().push(Rc::clone(&process));
                    serve::to_the_end(rank, &process).await;
                }
                Err(error) => {
                    job.error.replace(Some(error));
                    serve::halt(rank, &job).await;
                }
            }
            Ok(())
        });
        job.affinity.release();
        let mut processes = processes.into_inner();
        processes.sort_by_key(|process| process.index);
        processes.iter().for_each(|process| process.stop());
        if let Some(error) = job.error.take() {
            return Err(error);
        }
        findings::complete(outcome.map_err(io::Error::other)?, &job, &processes)
    }

    fn name(&self) -> String {
        self.command.first().map(|name| name.display().to_string()).unwrap_or_default()
    }
}

impl Job {
    /// Why the run must stop now, if it must.
    fn reason_to_stop(&self) -> Option<String> {
        if self.program.interrupt.load(Ordering::Relaxed) {
            return Some("the run was interrupted".to_owned());
        }
        let timeout =
            self.program.timeout.filter(|_| self.deadline.is_some_and(|end| Instant::now() > end))?;
        Some(format!("the run timed out after {} seconds", timeout.as_secs_f64()))
    }
}

fn allow_descriptors(ranks: usize) -> io::Result<()> {
    let (Rlimit { current, maximum }, needed) =
        (getrlimit(Resource::Nofile), ranks as u64 + SPARE_DESCRIPTORS);
    if let Some(most) = maximum.filter(|&most| most < needed) {
        let cause = format!("{ranks} ranks need {needed} open files, but `ulimit -Hn` allows {most}");
        return Err(io::Error::other(cause));
    }
    // Twice as many, since each rank may also have a file open.
    let wanted = (2 * needed).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })?;
    }
    Ok(())
}
