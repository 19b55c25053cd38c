//! Under the default settings, the heap of a replay does not follow its length.

use smpi_alloc::{TrackingAllocator, measure};
use smpi_core::{Sim, Trace};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

#[test]
fn ten_times_the_broadcasts_take_little_more_memory_and_ten_times_as_long() {
    let [short, long] = [20_000, 200_000].map(|steps| {
        let text = ["0 bcast 100\n", "1 bcast 100\n"].map(|line| line.repeat(steps)).concat();
        let trace = Trace::from_text("trace", text).unwrap();
        let (outcome, heap) = measure(|| Sim::new().replay(&trace).unwrap()).unwrap();
        assert!(outcome.is_clean() && outcome.notes.is_empty(), "{outcome:?}");
        (heap.peak_bytes as f64, outcome.simulated_seconds)
    });
    assert!(long.0 <= 1.5 * short.0, "{} bytes, then {}", short.0, long.0);
    assert!((long.1 / short.1 - 10.0).abs() < 1e-6, "{} seconds, then {}", short.1, long.1);
}
