//! The allocator and its per-thread state. Every path ends in `System`, so a block may be allocated
//! under one mode and freed under another.

#![expect(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;

use stats_alloc::StatsAlloc;

/// The allocator to name in `#[global_allocator]`.
///
/// On a thread that is not being measured, it adds one thread-local test to the system allocator.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrackingAllocator;

static OUT_OF_MEMORY: OnceLock<fn(usize) -> !> = OnceLock::new();

impl TrackingAllocator {
    /// Has `end` called with the size of any block that the system refuses, in place of Rust's abort and of the
    /// error of a `try_reserve`. The first one given stays. It must not allocate, and a panic in it aborts.
    pub fn on_out_of_memory(end: fn(usize) -> !) {
        OUT_OF_MEMORY.get_or_init(|| end);
    }
}

#[inline]
fn granted(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() {
        run_out_of_memory(bytes);
    }
    block
}

/// An allocator must not unwind, and a C function cannot.
#[cold]
extern "C" fn run_out_of_memory(bytes: usize) {
    if let Some(end) = OUT_OF_MEMORY.get() {
        end(bytes);
    }
}

thread_local! {
    // Constant and without a destructor, so it never allocates and is usable while the thread exits.
    pub(crate) static THREAD: ThreadHeap = const {
        ThreadHeap {
            counters: StatsAlloc::new(Backend),
            gauges: Cell::new(0),
            peak_bytes: Cell::new(0),
            profiling: Cell::new(false),
            installed: Cell::new(false),
        }
    };
}

pub(crate) struct ThreadHeap {
    counters: StatsAlloc<Backend>,
    /// The counters run only while this is above zero.
    pub(crate) gauges: Cell<usize>,
    /// The highest `live_bytes` since the innermost measurement began.
    pub(crate) peak_bytes: Cell<i64>,
    pub(crate) profiling: Cell<bool>,
    /// Whether the allocator was already found to be the global one.
    pub(crate) installed: Cell<bool>,
}

impl ThreadHeap {
    /// Only differences between two readings mean anything.
    pub(crate) fn live_bytes(&self) -> i64 {
        let stats = self.counters.stats();
        stats.bytes_allocated.wrapping_sub(stats.bytes_deallocated) as isize as i64
    }

    pub(crate) fn allocations(&self) -> u64 {
        self.counters.stats().allocations as u64
    }
}

/// Sends the call through this thread's counters if a gauge reads them.
macro_rules! count {
    ($method:ident($($argument:expr),*)) => {
        THREAD.with(|thread| {
            if thread.gauges.get() == 0 {
                // SAFETY: the caller's arguments, and so its guarantees, are passed on unchanged.
                return unsafe { System.$method($($argument),*) };
            }
            // SAFETY: as above; the counters pass them on to `Backend`.
            let result = unsafe { thread.counters.$method($($argument),*) };
            thread.peak_bytes.set(thread.peak_bytes.get().max(thread.live_bytes()));
            result
        })
    };
}

/// Sends the call through dhat if this thread is being profiled.
macro_rules! record {
    ($method:ident($($argument:expr),*)) => {
        THREAD.with(|thread| {
            if !thread.profiling.get() {
                // SAFETY: the caller's arguments, and so its guarantees, are passed on unchanged.
                return unsafe { System.$method($($argument),*) };
            }
            // dhat allocates for its own tables, which must stay out of the counters.
            let gauges = thread.gauges.replace(0);
            // SAFETY: as above; dhat passes them on to `System`.
            let result = unsafe { dhat::Alloc.$method($($argument),*) };
            thread.gauges.set(gauges);
            result
        })
    };
}

macro_rules! implement_global_alloc {
    ($allocator:ty, $forward:ident) => {
        // SAFETY: each method returns what the same method of `System` returned, and does not unwind.
        unsafe impl GlobalAlloc for $allocator {
            #[inline]
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                granted($forward!(alloc(layout)), layout.size())
            }

            #[inline]
            unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
                granted($forward!(alloc_zeroed(layout)), layout.size())
            }

            #[inline]
            unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
                granted($forward!(realloc(block, layout, new_size)), new_size)
            }

            #[inline]
            unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
                $forward!(dealloc(block, layout))
            }
        }
    };
}

/// What lies under the counters: the system allocator, directly or through dhat.
struct Backend;

implement_global_alloc!(TrackingAllocator, count);
implement_global_alloc!(Backend, record);

/// Lets sites be told from the allocator's own frames.
pub(crate) const SOURCE_FILE: &str = file!();
