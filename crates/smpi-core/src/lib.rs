//! A deterministic MPI simulator.

#![forbid(unsafe_code)]

mod input;
mod platform;

pub use input::InputError;
pub use platform::Platform;
