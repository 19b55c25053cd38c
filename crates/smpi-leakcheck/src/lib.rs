//! Leak checks for MPI programs and collective algorithms.
//!
//! A [`Case`] is a list of [`Run`]s, smallest first. Each run gets every check that applies: `leak`, `misuse` and
//! `deadlock` from the simulator's ledger, `heap` and `growth` from the tracking allocator, and `result` from what
//! the run [`Expect`]s. [`HeapCheck`] has the `heap` and `growth` checks for any closure, with no MPI involved.
//! It is all that is left without the default feature `simulator`.
//!
//! ```
//! # #[cfg(feature = "simulator")]
//! use smpi_leakcheck::Scenario;
//! use smpi_leakcheck::TrackingAllocator;
//!
//! #[global_allocator]
//! static ALLOCATOR: TrackingAllocator = TrackingAllocator;
//!
//! # fn main() {
//! # #[cfg(feature = "simulator")] {
//! let case = Scenario::new("dup").ranks([1, 3]).case(async |rank, expect| {
//!     let comm = rank.comm_dup(rank.world()).await?;
//!     expect.equal(rank.comm_size(comm)?, rank.size());
//!     rank.comm_free(comm)
//! });
//! case.report().assert_clean();
//! # }}
//! ```

#[cfg(feature = "simulator")]
mod case;
#[cfg(feature = "simulator")]
mod cycles;
#[cfg(feature = "simulator")]
mod expect;
#[cfg(feature = "simulator")]
mod growth;
mod heap;
mod heap_check;
#[cfg(feature = "simulator")]
mod paje;
#[cfg(feature = "simulator")]
mod run;
#[cfg(feature = "simulator")]
mod scenario;
#[cfg(feature = "simulator")]
mod snapshot;
#[cfg(feature = "simulator")]
mod sweep;

pub use heap_check::{HeapCheck, HeapChecked};
pub use smpi_alloc::TrackingAllocator;
pub use smpi_report::{CaseReport, Check, Report, Verdict};
#[cfg(feature = "simulator")]
pub use {
    case::{Case, Checked, Grid, Options},
    cycles::{Cycle, Expression, Statement, Variable, Variant},
    expect::Expect,
    paje::PajeBalance,
    run::Run,
    scenario::Scenario,
    snapshot::snapshot_changes,
    sweep::{Contents, Plan, PlannedCall, Side, Sweep, check_algorithm},
};
