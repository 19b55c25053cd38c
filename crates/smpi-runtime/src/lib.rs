//! Finds the leaks inside an installed MPI. `docs/runtimes.md` is the manual.
//!
//! The driver in `c/` is built with the MPI's own wrapper, and runs with the probe as its meter. It repeats each run
//! for as long as the process keeps more, and logs its levels. The verdict is drawn from those, here.

#![forbid(unsafe_code)]

mod algorithms;
mod catalogue;
mod cycles;
mod effort;
mod ending;
mod job;
mod leaks;
mod library;
pub mod one_machine;
mod plans;
mod progress;
mod reproducer;
mod schedule;
mod source;
mod status;

use std::io;

use smpi_report::{Cause, Check, Finding, Kind, Owner, Place};

pub use catalogue::{Case, Catalogue};
pub use library::Library;
pub use schedule::Checked;

/// Why an MPI cannot be checked. It is never a finding.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Error(error.to_string())
    }
}

type Result<T> = std::result::Result<T, Error>;

/// A finding of the library's, which has no line of the user's.
fn finding(check: Check, message: String, call: &str, ranks: impl IntoIterator<Item = u32>) -> Finding {
    let mut finding = Finding::new(check, Kind::Memory, Place::default(), message);
    finding.cause = Cause::InsideMpi;
    (finding.owner, finding.call, finding.ranks) = (Owner::Runtime, call.to_owned(), Vec::from_iter(ranks));
    finding
}
