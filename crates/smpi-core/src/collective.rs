//! Collective operations, and what it takes to write an algorithm for one.
//!
//! An algorithm is an async function of a [`CollectiveCall`] and the collective's arguments. One registry names
//! them all: see [`Collective::algorithms`].

mod across;
mod agreement;
#[cfg(test)]
mod algorithm_tests;
mod algorithms;
mod api;
mod arguments;
mod automatic;
mod blocks;
mod call;
mod communicators;
mod dispatch;
#[cfg(test)]
mod docs_table;
mod hosts;
mod intercommunicators;
mod invocation;
mod memos;
mod neighbors;
mod nonblocking;
mod packing;
mod registry;
mod requirements;
mod schedules;
mod selectors;
mod topologies;
mod trials;
mod views;
mod windows;

pub use arguments::{Allgather, Allreduce, Alltoall, Barrier, Bcast, Gather, Reduce, ReduceScatter, Scatter};
pub use blocks::Blocks;
pub use call::CollectiveCall;
pub(crate) use dispatch::Collectives;
pub(crate) use invocation::Invocation;
pub use registry::{Algorithm, AlgorithmFuture, Collective};
pub use trials::Trial;
