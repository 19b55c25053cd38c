//! Where a report goes: the terminal, files and the exit status. Every command that has one ends here.
//!
//! The code is in `smpi-report`, as `cargo xtask leakcheck` shares it.

pub use smpi_report::output::{Output, Stream, print_to};
