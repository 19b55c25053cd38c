//! Exact heap figures for the current thread.

use std::hint::black_box;
use std::marker::PhantomData;

use crate::allocator::{THREAD, ThreadHeap};

/// Runs `work` and says what it did to the heap on this thread. The value it returns counts as live.
///
/// Measurements nest: an outer one includes all that an inner one saw, even if `work` panics.
pub fn measure<T>(work: impl FnOnce() -> T) -> Result<(T, HeapUse), NotInstalled> {
    let gauge = Gauge::start()?;
    let allocations_before = THREAD.with(ThreadHeap::allocations);
    let _outer_peak = OuterPeak(THREAD.with(|thread| thread.peak_bytes.replace(gauge.start_bytes)));
    // The optimiser may otherwise move allocations across the readings.
    let value = black_box(black_box(work)());
    let heap = THREAD.with(|thread| HeapUse {
        net_bytes: gauge.net_bytes(),
        peak_bytes: thread.peak_bytes.get().abs_diff(gauge.start_bytes),
        allocations: thread.allocations() - allocations_before,
    });
    Ok((value, heap))
}

/// What a piece of work did to the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapUse {
    /// Bytes allocated less bytes freed; negative if the work freed older blocks.
    pub net_bytes: i64,
    /// The most bytes that were live at once, above the level at the start.
    pub peak_bytes: u64,
    /// New blocks. Resizing a block does not count.
    pub allocations: u64,
}

/// Reads this thread's live bytes at any moment, without allocating.
///
/// It stays on the thread that started it:
///
/// ```compile_fail
/// let gauge = smpi_alloc::Gauge::start().unwrap();
/// std::thread::spawn(move || gauge.net_bytes());
/// ```
#[derive(Debug)]
pub struct Gauge {
    start_bytes: i64,
    not_send: PhantomData<*const ()>,
}

impl Gauge {
    /// Starts counting from zero.
    pub fn start() -> Result<Gauge, NotInstalled> {
        THREAD.with(|thread| {
            thread.gauges.set(thread.gauges.get() + 1);
            let gauge = Gauge { start_bytes: thread.live_bytes(), not_send: PhantomData };
            if thread.installed.get() || probe(thread) { Ok(gauge) } else { Err(NotInstalled) }
        })
    }

    /// Bytes allocated less bytes freed on this thread since the start.
    pub fn net_bytes(&self) -> i64 {
        THREAD.with(ThreadHeap::live_bytes) - self.start_bytes
    }
}

impl Drop for Gauge {
    fn drop(&mut self) {
        THREAD.with(|thread| thread.gauges.set(thread.gauges.get() - 1));
    }
}

/// The program's global allocator is not [`TrackingAllocator`](crate::TrackingAllocator).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "cannot measure the heap: the tracking allocator is not installed; add \
     `#[global_allocator] static ALLOCATOR: TrackingAllocator = TrackingAllocator;` \
     to the program"
)]
#[non_exhaustive]
pub struct NotInstalled;

/// Sees whether an allocation reaches the counters. Only a thread's first gauge does this, so no
/// measurement includes the probe.
fn probe(thread: &ThreadHeap) -> bool {
    let allocations_before = thread.allocations();
    drop(black_box(Box::new(0_u8)));
    thread.installed.set(thread.allocations() != allocations_before);
    thread.installed.get()
}

/// Hands the peak back to the enclosing measurement.
struct OuterPeak(i64);

impl Drop for OuterPeak {
    fn drop(&mut self) {
        THREAD.with(|thread| thread.peak_bytes.set(thread.peak_bytes.get().max(self.0)));
    }
}
