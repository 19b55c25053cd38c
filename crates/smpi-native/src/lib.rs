//! Leak checks for compiled MPI programs and Python scripts, on the simulator or on a real MPI.
//!
//! It serves the `smpi` command, and has no stable interface.

#![doc(hidden)]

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
