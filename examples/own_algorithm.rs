//! Puts a broadcast of one's own through the sweep that the built-in algorithms get.
//!
//! It has a planted leak: the last rank of the chain returns before it frees its buffer. Run it with
//! `cargo run --example own_algorithm`, then move the `return` below `free_scratch` and run it again.

use std::process::ExitCode;

use smpi_core::collective::{Algorithm, Bcast, CollectiveCall};
use smpi_leakcheck::{TrackingAllocator, check_algorithm};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

/// Each rank passes the data to the next.
async fn chain(call: &CollectiveCall<'_>, Bcast { data, root, .. }: Bcast) {
    let call = call.rooted_at(root);
    let scratch = call.alloc_scratch(data);
    if call.rank() > 0 {
        call.recv(scratch, call.rank() - 1).await;
        call.copy(scratch, data);
    }
    if call.rank() + 1 == call.size() {
        return;
    }
    call.free_scratch(scratch);
    call.send(data, call.rank() + 1).await;
}

fn main() -> ExitCode {
    let report =
        check_algorithm(Algorithm::bcast("chain", |call, arguments| Box::pin(chain(call, arguments))));
    print!("{report}");
    report.verdict.exit_status().into()
}

#[test]
fn the_report_names_the_smallest_run_and_the_allocating_line() {
    let report =
        check_algorithm(Algorithm::bcast("chain", |call, arguments| Box::pin(chain(call, arguments))));
    let (case, source) = (&report.cases[0], include_str!("own_algorithm.rs"));
    assert_eq!(case.failing_run.as_deref(), Some("ranks=2,count=0"));

    let place = case.findings[0].notes[0].place.as_ref().unwrap();
    assert_eq!(place.file, file!());
    assert!(source.lines().nth(place.line as usize - 1).unwrap().contains("call.alloc_scratch(data)"));
}
