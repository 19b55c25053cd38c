//! Leak checks for MPI programs and collective algorithms, and the one report that all results become.
//!
//! A [`Case`] is a list of [`Run`]s, smallest first. Each run gets every check that applies: `leak`, `misuse` and
//! `deadlock` from the simulator's ledger, `heap` and `growth` from the tracking allocator, and `result` from what
//! the run [`Expect`]s. [`HeapCheck`] has the `heap` and `growth` checks for any closure, with no MPI involved.
//!
//! ```
//! use smpi_leakcheck::{Scenario, TrackingAllocator};
//!
//! #[global_allocator]
//! static ALLOCATOR: TrackingAllocator = TrackingAllocator;
//!
//! # fn main() {
//! let case = Scenario::new("dup").ranks([1, 3]).case(async |rank, expect| {
//!     let comm = rank.comm_dup(rank.world()).await?;
//!     expect.equal(rank.comm_size(comm)?, rank.size());
//!     rank.comm_free(comm)
//! });
//! case.report().assert_clean();
//! # }
//! ```

mod case;
mod excuse;
mod expect;
mod growth;
mod heap;
mod heap_check;
#[cfg(feature = "command-line")]
#[doc(hidden)]
pub mod output;
mod paje;
mod report;
mod run;
mod scenario;
mod snapshot;
mod summary;
mod sweep;
mod text;

pub use case::{Case, Checked, Grid, Options};
pub use expect::Expect;
pub use heap_check::{HeapCheck, HeapChecked};
#[doc(hidden)]
pub use paje::PajeBalance;
pub use report::{CaseReport, Report, Verdict};
pub use run::Run;
pub use scenario::Scenario;
pub use smpi_alloc::TrackingAllocator;
pub use sweep::check_algorithm;
