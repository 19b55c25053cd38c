//! The simulator's way to a rank's code and memory, wherever those are.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use smpi_core::front_end::AddressSpace;

use crate::child::Child;
use crate::wire::{Hello, Reply};

/// A child process, or a rank in the simulator's own memory.
///
/// A call and its replies go through a *lane*. All use lane 0, unless another thread is in MPI at the time.
pub(crate) trait Link: AddressSpace {
    /// Waits for the rank's next calls.
    fn receive(&self, lane: usize, wait: Wait) -> Result<Received, Disconnected>;

    /// Has the rank make `writes`, which are attachments, and then act on the reply.
    ///
    /// A rank that has died is noticed by the next `receive`.
    fn send(&self, lane: usize, writes: &[u8], reply: Reply, words: &[i64], payload: &[&[u8]]);

    /// Checks that the rank that has announced itself can be served.
    fn accept(&self, hello: &Hello) -> io::Result<()>;

    /// Why the run must stop now, if it must.
    fn reason_to_stop(&self) -> Option<String>;

    /// The CPU time that the rank has taken, if it has a clock of its own.
    fn cpu_time(&self) -> Option<Duration> {
        None
    }

    /// The rank's process, if it has one and so runs while the simulator does.
    fn child(&self) -> Option<&Child> {
        None
    }

    /// The folder that the rank's relative paths start from.
    fn working_folder(&self) -> io::Result<PathBuf>;

    /// Ends the rank, if it has not ended.
    fn stop(&self);
}

/// How long to wait for a call.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    ForEver,
    /// Until the rank seems to wait for another, not counting the time before `from`.
    Patiently {
        from: Instant,
        has_windows: bool,
    },
}

pub(crate) enum Received {
    /// Queued calls, and then one that the rank waits for.
    Batch(Vec<u8>),
    /// Queued calls alone, of a rank that has ended or has run on for too long.
    Queued(Vec<u8>),
    /// The wait is over.
    Nothing,
}

/// Why a rank sends no more.
pub(crate) enum Disconnected {
    Exited(ExitStatus),
    /// With the reason.
    Stopped(String),
}
