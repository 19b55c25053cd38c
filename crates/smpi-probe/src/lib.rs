//! The probe, a library that is preloaded into every rank, and the [`Judge`] that turns its [`Record`]s into findings.
//!
//! The probe is the C in `c/`. It counts and scans, and gives no verdict. It is the same under a real MPI and under the
//! simulator, so every check on compiled programs is written once.

#![forbid(unsafe_code)]

pub mod cache;
mod judge;
// The build script reads the descriptions, and the crate the types.
#[allow(dead_code)]
mod layout;
mod meter;
mod record;
mod stacks;
pub mod sweep;

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{env, fs, io};

pub use judge::{Judge, Verdicts};
pub use layout::{
    BLOCKED_FILE, DEADLOCKED_EXTENSION, NO_MISUSE_VARIABLE, Phase, SIZE_VARIABLES, TEST_VARIABLES,
};
pub use meter::Meter;
pub use record::{Ending, Outline, Pulse, Record, Start};
pub use stacks::{Sources, copy_name, is_installed, libraries_of};

/// The variable that tells a probe where to leave its record when its MPI has started.
pub const FOLDER_VARIABLE: &str = "SMPI_RECORD_FOLDER";

/// The probe's file name.
pub const LIBRARY_NAME: &str = "libsmpi_probe.so";

/// `smpi_probe.h`, which declares what the probe offers to C.
pub const HEADER: &str = include_str!("../c/smpi_probe.h");

/// The probe itself.
pub const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libsmpi_probe.so"));

/// The path of the probe, which is written to the [`cache`] unless it is there.
pub fn library() -> io::Result<PathBuf> {
    Ok(cache::folder("probe", LIBRARY, |folder| fs::write(folder.join(LIBRARY_NAME), LIBRARY))?
        .join(LIBRARY_NAME))
}

/// A value for `LD_PRELOAD`: `first`, and then what this process has there, apart from the probe of an outer watch.
pub fn preload(first: OsString) -> OsString {
    let inherited = env::var_os("LD_PRELOAD").unwrap_or_default().into_vec();
    let others = inherited.split(|byte| b": ".contains(byte));
    let others = others.filter(|library| !library.is_empty() && !library.ends_with(LIBRARY_NAME.as_bytes()));
    OsString::from_vec(others.fold(first.into_vec(), |all, library| [&*all, library].join(&b':')))
}
