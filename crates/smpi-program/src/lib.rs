//! Runs a C or C++ program on the simulator, with one process for each rank.
//!
//! A rank's future takes its process's calls from shared memory, decodes them, awaits the core and answers. It then
//! lets the other ready ranks go first, so they compute at the same time while their calls keep one order.
//! [`in_memory`] puts a Rust function in the place of the process.

mod caller;
mod calls;
mod child;
mod codes;
mod deferred;
mod findings;
mod guard;
mod handles;
pub mod in_memory;
mod link;
mod memory;
mod objects;
mod outside;
mod part;
mod patience;
mod process;
mod safety;
mod serve;
mod toolchain;
mod wire;

use std::cell::RefCell;
use std::io;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use smpi_core::{Outcome, Sim};
use smpi_report::Samples;

use self::child::{Child, Launch};
use self::guard::Guard;
pub use self::part::Part;
use self::process::{Job, Process, Stage};
pub use self::toolchain::{Language, Toolchain};

/// A socket, and a pipe each for standard output and error.
const DESCRIPTORS_PER_RANK: u64 = 3;
const SPARE_DESCRIPTORS: u64 = 32;

/// A program to run on simulated ranks.
#[derive(Clone)]
#[non_exhaustive]
pub struct Program {
    /// At least one, in the order of their ranks.
    parts: Vec<Part>,
    /// How long a run may take in real time.
    pub timeout: Option<Duration>,
    /// The most ranks that compute at the same time. With none, the system shares out the cores.
    pub jobs: Option<NonZero<usize>>,
    /// Stops the run when it becomes true, as a signal handler may make it.
    pub interrupt: Arc<AtomicBool>,
    /// Whether to send the ranks' standard output to standard error.
    pub diverts_output: bool,
    /// Whether it may end without ever calling MPI. Otherwise that is an error, since nothing was checked.
    pub may_skip_mpi: bool,
    /// Patterns for more modules and source folders that are the user's code.
    pub own: Vec<String>,
    /// Whether its ranks make no check for misuse.
    pub ignores_misuse: bool,
    toolchain: Toolchain,
}

/// How a run of a [`Program`] went.
#[non_exhaustive]
pub struct Finished {
    /// What was found.
    pub outcome: Outcome,
    /// The exit status that a launcher would give, whatever was found: that of the first rank to fail, or else 1 if
    /// the run could not end.
    pub status: u8,
    /// Whether any rank called `MPI_Init`.
    pub has_used_mpi: bool,
    /// What a sweep has asked for.
    pub samples: Option<Samples>,
}

impl Program {
    /// The `first` part, which has rank 0, and the `later` ones in the order of their ranks. It has no time limit.
    pub fn new(toolchain: Toolchain, first: Part, later: Vec<Part>) -> Program {
        let interrupt = Arc::default();
        Program {
            parts: [vec![first], later].concat(),
            timeout: None,
            jobs: None,
            interrupt,
            diverts_output: false,
            may_skip_mpi: false,
            own: Vec::new(),
            ignores_misuse: false,
            toolchain,
        }
    }

    /// Runs it as each of `ranks` ranks of `sim`. Their output becomes this process's, and rank 0 reads its input.
    ///
    /// When it returns, no rank's process and no temporary file is left.
    pub fn run(&self, sim: Sim<'_>, ranks: usize) -> io::Result<Finished> {
        allow_descriptors(ranks)?;
        let job = Job::new()?;
        let guard = Guard::of(job.folder.path())?;
        let finished = self.run_job(sim, ranks, job);
        // Only now that the folder is gone.
        drop(guard);
        finished
    }

    fn run_job(&self, sim: Sim<'_>, ranks: usize, job: Rc<Job>) -> io::Result<Finished> {
        let launch = Launch::new(self);
        let processes = RefCell::new(Vec::new());
        let outcome = sim.ranks(ranks).run(async |rank| {
            let index = rank.index() as u32;
            match Child::start(&launch, index, job.record_path(index)) {
                Ok(child) => {
                    let process = Process::new(&job, rank, child);
                    process.state.borrow_mut().part = self.part_of(index).0;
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
        let mut processes = processes.into_inner();
        processes.sort_by_key(|process| process.index);
        processes.iter().for_each(|process| process.link.stop());
        if let Some(error) = job.error.take() {
            return Err(error);
        }
        let (mut outcome, samples) =
            findings::complete(outcome.map_err(io::Error::other)?, self, &job, &processes)?;
        outcome.notes.extend(job.outside.notes());
        let has_ended = outcome.failure.is_none() && outcome.last_to_end.is_some();
        let status = job.status.get().unwrap_or(u8::from(!has_ended));
        let has_used_mpi = processes.iter().any(|process| process.stage.get() >= Stage::Initialized);
        Ok(Finished { outcome, status, has_used_mpi, samples })
    }

    /// The number of the part that `rank` belongs to, and that part.
    fn part_of(&self, rank: u32) -> (usize, &Part) {
        let number = self.parts[1..].partition_point(|part| part.first_rank <= rank);
        (number, &self.parts[number])
    }

    fn name(&self) -> String {
        self.name_on(0)
    }

    fn name_on(&self, rank: u32) -> String {
        self.part_of(rank).1.command.first().map(|name| name.display().to_string()).unwrap_or_default()
    }
}

fn allow_descriptors(ranks: usize) -> io::Result<()> {
    let (current, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let needed = ranks as u64 * DESCRIPTORS_PER_RANK + SPARE_DESCRIPTORS;
    if most < needed {
        let cause = format!("{ranks} ranks need {needed} open files, but `ulimit -Hn` allows {most}");
        return Err(io::Error::other(cause));
    }
    // Each rank may also have a file open.
    let wanted = most.min(needed + ranks as u64 + SPARE_DESCRIPTORS);
    if current < wanted {
        setrlimit(Resource::RLIMIT_NOFILE, wanted, most)?;
    }
    Ok(())
}
