//! Leak checks for C and C++ MPI programs, on the simulator or on a real MPI.

mod cache;
mod growth;
mod heap;
mod record;
mod simulated;
mod stacks;
mod table;
mod tallies;
pub mod watch;

pub use simulated::{Language, Program, Toolchain};
