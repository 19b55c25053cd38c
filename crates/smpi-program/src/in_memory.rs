//! Ranks that make C's calls from Rust, with no compiler and no process.
//!
//! Such a rank sends the packets that the library in a process sends, so the decoder cannot tell the two apart. That
//! puts the decoder and its tables under the same heap and growth checks as the core.
//!
//! ```
//! use smpi_calls::constants::COMM_WORLD;
//! use smpi_core::{Kind, Sim};
//!
//! let outcome = smpi_program::in_memory::run(Sim::new().ranks(2), async |mpi| {
//!     mpi.call("MPI_Init", &[0, 0]).await;
//!     let comm = mpi.array(&[0]);
//!     mpi.call("MPI_Comm_dup", &[COMM_WORLD.into(), comm.address()]).await;
//!     mpi.call("MPI_Finalize", &[]).await;
//! })?;
//! let leaked = outcome.findings.iter().filter(|finding| finding.kind == Kind::Comm);
//! assert_eq!(leaked.map(|finding| finding.count).sum::<u64>(), 2);
//! # Ok::<(), smpi_core::SimError>(())
//! ```
//!
//! Ranks share no memory, so they reach each other's part of a shared window only by MPI's calls.

mod library;
mod memory;

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::process::ExitStatus;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use smpi_core::front_end::AddressSpace;
use smpi_core::{Failure, Outcome, Place, Sim, SimError};

pub use self::library::Mpi;
pub use self::memory::Array;
use crate::link::{Disconnected, Link, Received, Wait};
use crate::process::{Job, Process};
use crate::serve;
use crate::wire::{self, Hello, Reply};

/// Runs `program` as each rank of `sim`, in a temporary folder. The outcome is the core's, with no stack resolved.
///
/// # Panics
///
/// If no temporary folder can be made.
pub fn run(sim: Sim<'_>, program: impl AsyncFn(&Mpi) + 'static) -> Result<Outcome, SimError> {
    let job = Job::new().expect("a temporary folder can be made");
    let program = Rc::new(program);
    let mut outcome = sim.run(async |rank| {
        let mpi = Mpi::new(rank.index() as i32, rank.size() as i32);
        let program = Rc::clone(&program);
        let link = InMemory {
            mpi: mpi.clone(),
            folder: job.folder.path().to_owned(),
            code: RefCell::new(Some(Box::pin(async move {
                let _room = mpi.connect().await;
                program(&mpi).await;
            }))),
        };
        let process = Process::new(&job, rank, Rc::new(link));
        serve::to_the_end(rank, &process).await;
        process.link.stop();
        Ok(())
    })?;
    let error = job.error.take().map(|error| Failure::new(0, Place::default(), error.to_string()));
    outcome.failure = error.or(job.failure.take()).or(outcome.failure);
    Ok(outcome)
}

struct InMemory {
    mpi: Mpi,
    folder: PathBuf,
    /// The rank's code, which is pending while it waits for a reply. `None` once it has ended.
    code: RefCell<Option<Pin<Box<dyn Future<Output = ()>>>>>,
}

impl Link for InMemory {
    fn receive(&self, _: usize, _: Wait) -> Result<Received, Disconnected> {
        let mut context = Context::from_waker(Waker::noop());
        let state = self.code.borrow_mut().as_mut().map(|code| code.as_mut().poll(&mut context));
        if state == Some(Poll::Pending) {
            return Ok(Received::Batch(self.mpi.take_batch()));
        }
        self.stop();
        Err(Disconnected::Exited(ExitStatus::default()))
    }

    fn send(&self, _: usize, writes: &[u8], reply: Reply, words: &[i64], payload: &[&[u8]]) {
        for (address, bytes) in wire::attachments(writes) {
            self.scatter(bytes, &[(address, bytes.len())]).expect("a call writes within its arguments");
        }
        self.mpi.deliver(reply, words, payload.concat());
    }

    fn accept(&self, _: &Hello) -> io::Result<()> {
        Ok(())
    }

    fn reason_to_stop(&self) -> Option<String> {
        None
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        Ok(self.folder.clone())
    }

    fn stop(&self) {
        self.code.take();
    }
}

impl AddressSpace for InMemory {
    fn gather(&self, runs: &[(u64, usize)], mut bytes: &mut [u8]) -> Result<(), u64> {
        runs.iter().try_for_each(|&(address, length)| {
            self.mpi.memory().read(address, bytes.split_off_mut(..length).ok_or(address)?)
        })
    }

    fn scatter(&self, mut bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64> {
        runs.iter().try_for_each(|&(address, length)| {
            self.mpi.memory().write(address, bytes.split_off(..length).ok_or(address)?)
        })
    }
}
