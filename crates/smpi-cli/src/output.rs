//! Where a report goes: the terminal, files and the exit status. Every command that has one ends here.
//!
//! The code is in `smpi-report`, as `cargo xtask leakcheck` shares it.

use std::ffi::OsString;
use std::path::PathBuf;

pub use smpi_report::output::{Output, Stream, print_to};

/// The files that a user's command may read: its words, the programs of those names, and its standard input.
pub fn command_inputs(command: &[OsString]) -> impl Iterator<Item = PathBuf> {
    let programs = command.iter().filter_map(|word| which::which(word).ok());
    let input = (!command.is_empty()).then(|| "/dev/stdin".into());
    command.iter().map(PathBuf::from).chain(programs).chain(input)
}
