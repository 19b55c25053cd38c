//! Collective operations, and what it takes to write an algorithm for one.
//!
//! An algorithm is an async function of a [`CollectiveCall`] and the collective's arguments. One registry names
//! them all: see [`Collective::algorithms`].

mod algorithms;
mod constructors;
mod operations;
mod schedules;
mod selection;
mod toolkit;

pub(crate) use operations::invocation::Invocation;
pub(crate) use operations::nonblocking::PlannedCollective;
pub(crate) use selection::dispatch::Collectives;
pub use selection::registry::{Algorithm, AlgorithmFuture, Collective};
pub use selection::trials::Trial;
pub use toolkit::arguments::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, Gather, Reduce, ReduceScatter, Scatter,
};
pub use toolkit::blocks::Blocks;
pub use toolkit::call::CollectiveCall;
