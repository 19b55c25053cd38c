//! The simulator's way to a rank's code and memory, wherever those are.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use smpi_core::front_end::AddressSpace;

use crate::wire::{Hello, Reply};

/// A child process, or a rank in the simulator's own memory.
pub(crate) trait Link: AddressSpace {
    /// Lets the rank run until it has a batch to send.
    fn receive(&self) -> Result<Vec<u8>, Disconnected>;

    /// Has the rank make `writes`, which are attachments, and then act on the reply.
    ///
    /// A rank that has died is noticed by the next `receive`.
    fn send(&self, writes: &[u8], reply: Reply, words: &[i64], payload: &[&[u8]]);

    /// Checks that the rank that has announced itself can be served.
    fn accept(&self, hello: &Hello) -> io::Result<()>;

    /// Why the run must stop now, if it must.
    fn reason_to_stop(&self) -> Option<String>;

    /// The CPU time that the rank has taken, if it has a clock of its own.
    fn cpu_time(&self) -> Option<Duration> {
        None
    }

    /// The folder that the rank's relative paths start from.
    fn working_folder(&self) -> io::Result<PathBuf>;

    /// Ends the rank, if it has not ended.
    fn stop(&self);
}

/// Why a rank sends no more.
pub(crate) enum Disconnected {
    Exited(ExitStatus),
    /// With the reason.
    Stopped(String),
}
