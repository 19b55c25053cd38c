//! For a front end: code that makes MPI calls for a program in another language, as `smpi-program` does for C.
//!
//! A front end runs as each [`Rank`], and makes the program's calls on it. [`FrontEnd`] adds what that needs:
//!
//! - Each call goes between [`enter`](FrontEnd::enter) and [`leave`](FrontEnd::leave), which name it and its stack.
//! - Buffers stay in the program's memory, an [`AddressSpace`] that [`map`](FrontEnd::map) makes reachable.
//! - An op made by [`op_create`](FrontEnd::op_create) gets its [`Operands`] as the program has laid them out.
//! - An [`Observer`] hears which sends, receives and collectives have met.
//! - The calls that run attributes' callbacks are async here, so that any of those may block.
//!
//! ```
//! use smpi_core::Sim;
//! use smpi_core::front_end::FrontEnd;
//!
//! let outcome = Sim::new().ranks(1).run(async |rank| {
//!     let outer = FrontEnd(rank).enter(&"MPI_Info_create_env", 1);
//!     let created = rank.info_create();
//!     FrontEnd(rank).leave(outer);
//!     created.map(drop)
//! })?;
//! assert_eq!(outcome.findings[0].call, "MPI_Info_create_env");
//! # Ok::<(), smpi_core::SimError>(())
//! ```

mod calls;
mod datatypes;
mod memory;
mod observer;
mod ops;
mod settings;
mod tasks;

pub use self::calls::OuterCall;
pub use self::datatypes::TypeIdentity;
pub use self::memory::AddressSpace;
pub use self::observer::{Key, Notice, Observer, Topic};
pub(super) use self::ops::apply_laid_out;
pub use self::ops::{ForeignOp, Operands};
pub use self::tasks::{Parked, Work};
pub use super::attached_buffer::BufferScope;
pub use super::comm::CollectiveIdentity;
use super::{Comm, Info, Rank};
use crate::Kind;

/// What a front end can do with a rank besides MPI's calls.
pub struct FrontEnd<'a>(pub &'a Rank);

impl FrontEnd<'_> {
    /// Counts `comm` as a file, which has a group, hints and an error handler just as it does.
    pub fn make_file(&self, comm: Comm) {
        self.0.state().ledger.change_kind(comm.0, Kind::File);
    }

    /// Counts `info` as a session, which is no more than its hints.
    pub fn make_session(&self, info: Info) {
        self.0.state().ledger.change_kind(info.0, Kind::Session);
    }
}
