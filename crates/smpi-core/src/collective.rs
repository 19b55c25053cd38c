//! Collective operations, and what it takes to write an algorithm for one.
//!
//! An algorithm is an async function of a [`CollectiveCall`] and the collective's arguments. One registry names
//! them all: see [`Collective::algorithms`].

mod across;
mod agreement;
mod algorithms;
mod api;
mod arguments;
mod blocks;
mod call;
mod communicators;
mod intercommunicators;
mod invocation;
mod neighbors;
mod nonblocking;
mod registry;
mod schedules;
mod topologies;
mod windows;

pub use arguments::{Allgather, Allreduce, Alltoall, Barrier, Bcast, Gather, Reduce, ReduceScatter, Scatter};
pub use blocks::Blocks;
pub use call::CollectiveCall;
pub(crate) use invocation::Invocation;
pub(crate) use registry::Choices;
pub use registry::{Algorithm, AlgorithmFuture, Collective};
