//! The allocator and its per-thread state. Every path ends in `System`, so a block may be allocated
//! under one mode and freed under another.

#![expect(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;

use stats_alloc::StatsAlloc;

use crate::group::registry::{self, Request};

/// The allocator to name in `#[global_allocator]`.
///
/// While nothing is being measured, it adds two tests of a flag to the system allocator.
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
            is_unwatched: Cell::new(false),
            number: Cell::new(0),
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
    is_unwatched: Cell<bool>,
    /// What groups know the thread by. Zero until one has asked.
    pub(crate) number: Cell<u64>,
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

/// Runs our own bookkeeping, whose blocks must reach neither the counters nor a group.
pub(crate) fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(usize, bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            THREAD.with(|thread| {
                thread.gauges.set(self.0);
                thread.is_unwatched.set(self.1);
            });
        }
    }

    let _restore = THREAD.with(|thread| Restore(thread.gauges.replace(0), thread.is_unwatched.replace(true)));
    work()
}

/// Sends the call through this thread's counters if a gauge reads them.
macro_rules! count {
    ($method:ident($($argument:expr),*), $request:expr) => {
        THREAD.with(|thread| {
            if thread.gauges.get() == 0 {
                // SAFETY: the caller's arguments, and so its guarantees, are passed on unchanged.
                return unsafe { Backend.$method($($argument),*) };
            }
            // SAFETY: as above; the counters pass them on to `Backend`.
            let result = unsafe { thread.counters.$method($($argument),*) };
            thread.peak_bytes.set(thread.peak_bytes.get().max(thread.live_bytes()));
            result
        })
    };
}

/// Tells the groups of the call, if there are any, and sends it through dhat if it concerns a profiled one.
macro_rules! record {
    ($method:ident($($argument:expr),*), $request:expr) => {
        if registry::is_empty() || THREAD.with(|thread| thread.is_unwatched.get()) {
            // SAFETY: the caller's arguments, and so its guarantees, are passed on unchanged.
            unsafe { System.$method($($argument),*) }
        } else {
            registry::serve($request, |is_profiled| {
                // SAFETY: as above; dhat passes them on to `System`.
                unsafe { if is_profiled { dhat::Alloc.$method($($argument),*) } else { System.$method($($argument),*) } }
            })
        }
    };
}

macro_rules! implement_global_alloc {
    ($allocator:ty, $forward:ident) => {
        // SAFETY: each method returns what the same method of `System` returned, and does not unwind.
        unsafe impl GlobalAlloc for $allocator {
            #[inline]
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
                granted($forward!(alloc(layout), Request::allocate(layout)), layout.size())
            }

            #[inline]
            unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
                granted($forward!(alloc_zeroed(layout), Request::allocate(layout)), layout.size())
            }

            #[inline]
            unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
                granted(
                    $forward!(realloc(block, layout, new_size), Request::resize(block, layout, new_size)),
                    new_size,
                )
            }

            #[inline]
            unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
                $forward!(dealloc(block, layout), Request::free(block, layout))
            }
        }
    };
}

/// What lies under the counters: the system allocator, directly or through dhat.
struct Backend;

implement_global_alloc!(TrackingAllocator, count);
implement_global_alloc!(Backend, record);
