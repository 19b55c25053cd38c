//! Leak checks for MPI programs and collective algorithms.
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
mod expect;
mod growth;
mod heap;
mod heap_check;
mod paje;
mod run;
mod scenario;
mod snapshot;
mod sweep;

pub use case::{Case, Checked, Grid, Options};
pub use expect::Expect;
pub use heap_check::{HeapCheck, HeapChecked};
#[doc(hidden)]
pub use paje::PajeBalance;
pub use run::Run;
pub use scenario::Scenario;
pub use smpi_alloc::TrackingAllocator;
pub use smpi_report::{CaseReport, Report, Verdict};
pub use sweep::check_algorithm;
