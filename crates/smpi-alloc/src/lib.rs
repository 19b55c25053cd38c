//! A tracking global allocator: exact heap figures for one thread, and dhat profiles on demand.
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
//! Each thread has its own counters, so measurements on parallel threads do not disturb each other.
//! A block handed to another thread counts as allocated on the first and freed on the second.
//! The optimiser may delete an allocation that is never used; `std::hint::black_box` keeps it.

mod allocator;
mod measure;
mod profile;
mod site;

pub use allocator::TrackingAllocator;
pub use measure::{Gauge, HeapUse, NotInstalled, measure};
pub use profile::{Profile, ProfileError, profile, profile_until};
pub use site::AllocationSite;
