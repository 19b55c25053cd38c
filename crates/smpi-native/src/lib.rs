//! Leak checks for C and C++ MPI programs, on the simulator or on a real MPI.

mod cache;
mod growth;
mod heap;
mod record;
mod stacks;
mod table;
mod tallies;
pub mod watch;
