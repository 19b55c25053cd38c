//! Every case as a test, for `cargo test`, `cargo nextest run` and `cargo insta test`.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use smpi_harness::trials::{COMMAND, check_for_stale_snapshots, trials};
use smpi_leakcheck::{Options, TrackingAllocator};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

fn main() -> ExitCode {
    let mut options = Options::default();
    options.command = Some(COMMAND.to_owned());
    let mut trials = trials(smpi_harness::cases(), &options, |_| {});
    trials.push(Trial::test("no_snapshot_is_stale", || Ok(check_for_stale_snapshots()?)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
