//! Development tasks: `cargo xtask --help`.

mod bench;
mod binary;
mod leakcheck;
mod parity;
mod profile;
mod reach;
mod sensitivity;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use smpi_leakcheck::TrackingAllocator;

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

const CORE_SOURCE: &str = "crates/smpi-core/src";

/// Development tasks for smpi
#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Time a release build beside SimGrid
    Bench(bench::Arguments),
    /// Run every case under leak accounting, then compare the snapshots
    Leakcheck(leakcheck::Arguments),
    /// Compare with what SimGrid gave for a folder of reference cases
    Parity(parity::Arguments),
    /// Write a dhat profile of one case, and print where it allocates most
    Profile(profile::Arguments),
    /// List the lines of the core that no case runs, and fail unless each has a reason
    Reach(reach::Arguments),
    /// Skip each release in the core in turn, and require a case to notice
    Sensitivity(sensitivity::Arguments),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Bench(arguments) => bench::run(&arguments),
        Task::Leakcheck(arguments) => leakcheck::run(&arguments),
        Task::Parity(arguments) => parity::run(&arguments),
        Task::Profile(arguments) => profile::run(arguments),
        Task::Reach(arguments) => reach::run(&arguments),
        Task::Sensitivity(arguments) => sensitivity::run(&arguments),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}
