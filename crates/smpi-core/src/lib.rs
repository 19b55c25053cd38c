//! A deterministic MPI simulator that accounts for every object and reference.
//!
//! Ranks are async functions on a single-threaded discrete-event engine. A run returns what it found as data:
//!
//! ```
//! use smpi_core::{Kind, Sim};
//!
//! let outcome = Sim::new().ranks(4).run(async |rank| {
//!     let comm = rank.comm_dup(rank.world()).await?;
//!     rank.barrier(comm).await
//!     // No `rank.comm_free(comm)`.
//! })?;
//!
//! let [leak] = &outcome.findings[..] else { panic!() };
//! assert_eq!((leak.kind, leak.count, leak.call.as_str()), (Kind::Comm, 4, "MPI_Comm_dup"));
//! # Ok::<(), smpi_core::SimError>(())
//! ```
//!
//! The crate has no statics or thread-locals, reads no clock and opens no file. The same input gives the same
//! outcome, and any number of simulations can run side by side in one process.

#![forbid(unsafe_code)]

pub mod collective;
mod engine;
mod input;
mod ledger;
mod mpi;
mod platform;
mod replay;
mod settings;
mod sim;
mod slab;
mod trace;
mod tracing;

pub use ledger::{Counts, Tally};
pub use mpi::front_end;
pub use mpi::{
    ANY_SOURCE, ANY_TAG, Array, BSEND_OVERHEAD, Buf, Comm, Comparison, Datatype, Element, Error, Failed,
    Group, Op, PROC_NULL, Rank, Request, Result, SendMode, Status, Traffic,
};
pub use mpi::{
    Combiner, Contents, Distribution, Errhandler, Info, Keyval, Message, Neighbors, Order, ROOT, Topology,
};
pub use mpi::{Exposed, Flavor, Lock, Remote, Win};
pub use platform::Platform;
pub use settings::{SettingError, Settings, TraceFormat, TracingSettings};
pub use sim::{Census, Outcome, Sim, SimError};
pub use smpi_report::{
    Cause, Check, Failure, Finding, Frame, History, InputError, Kind, Label, Note, Owner, Place,
};
pub use trace::{Dialect, Trace, TraceFiles, action_names, recorded_action_names};
pub use tracing::TraceOutput;

const _: () = assert!(usize::BITS >= 64, "counts and byte sizes are `usize`, and need 64 bits");
