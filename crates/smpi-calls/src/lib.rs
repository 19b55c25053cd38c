//! The table of MPI's C functions: the only description of what a call creates, frees, completes, reads and writes.

#![forbid(unsafe_code)]

mod table;

pub use table::{Data, Effect, Function, Parameter, Role, Shape, Step, functions};
