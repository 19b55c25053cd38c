//! A case's profile names the algorithm's line.

use smpi_core::collective::{Algorithm, Bcast, CollectiveCall};
use smpi_core::{Buf, Datatype};
use smpi_leakcheck::{Options, Scenario, TrackingAllocator};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

const SCRATCH_LINE: u32 = line!() + 2;
async fn wasteful(call: &CollectiveCall<'_>, _: Bcast) {
    call.temporary(Buf::NULL.typed(1_000_000, Datatype::BYTE));
    call.temporary(Buf::NULL.typed(10, Datatype::BYTE));
}

#[test]
fn scratch_is_charged_to_the_line_that_asked_for_it() {
    let algorithm = Algorithm::bcast("wasteful", |call, arguments| Box::pin(wasteful(call, arguments)));
    let case = Scenario::new("scratch").ranks([2]).algorithm(algorithm);
    let case = case.case(async |rank, _| rank.bcast(rank.array(&[1]).buf(), 0, rank.world()).await);
    let top = case.profile(&Options::default()).unwrap().top_sites().remove(0);
    assert_eq!((top.frame.function.as_str(), top.frame.line), ("profile::wasteful", SCRATCH_LINE), "{top}");
    assert!(top.bytes >= 2_000_000, "{top}");
}
