//! A tracking global allocator: exact heap figures for a thread or a group of threads, and dhat profiles on demand.
//!
//! ```
//! #[global_allocator]
//! static ALLOCATOR: smpi_alloc::TrackingAllocator = smpi_alloc::TrackingAllocator;
//!
//! fn main() -> Result<(), smpi_alloc::NotInstalled> {
//!     let (_kept, heap) = smpi_alloc::measure(|| std::hint::black_box(vec![0_u8; 100]))?;
//!     assert_eq!(heap.net_bytes, 100);
//!     Ok(())
//! }
//! ```
//!
//! [`measure`] reads counters that each thread has for itself, so it is fast and sees no other thread.
//! A [`ThreadGroup`] and a [`profile`] follow each block, and take in the threads that do a part of the work.
//! The optimiser may delete an allocation that is never used; `std::hint::black_box` keeps it.

mod allocator;
mod group;
mod measure;
mod profile;
mod stack;

pub use allocator::TrackingAllocator;
pub use group::{GroupUse, ThreadGroup};
pub use measure::{Gauge, HeapUse, NotInstalled, measure};
pub use profile::{AllocationSite, Profile, ProfileError, profile, profile_until};
pub use stack::Frame;
