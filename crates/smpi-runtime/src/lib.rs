//! Finds the leaks inside an installed MPI. `docs/runtimes.md` is the manual.
//!
//! The driver in `c/` is built with the MPI's own wrapper, and runs with the probe as its meter. It repeats each run
//! for as long as the process keeps more, and saves records. The verdict is drawn from those, here.

#![forbid(unsafe_code)]

mod algorithms;
mod catalogue;
mod job;
mod library;
mod plans;
mod reproducer;
mod schedule;
mod source;
mod verdict;

use std::io;

pub use catalogue::{Case, Catalogue};
pub use library::Library;
pub use schedule::Checked;

/// Why an MPI cannot be checked. It is never a finding.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Error(error.to_string())
    }
}

type Result<T> = std::result::Result<T, Error>;
