//! The built-in algorithms: a module for each collective, whose `ALL` is its part of the registry.

pub(super) mod allgather;
pub(super) mod allgatherv;
pub(super) mod allreduce;
pub(super) mod alltoall;
pub(super) mod alltoallv;
pub(super) mod barrier;
pub(super) mod bcast;
pub(super) mod bursts;
pub(super) mod gather;
pub(super) mod reduce;
pub(super) mod reduce_scatter;
pub(super) mod scatter;
#[cfg(test)]
mod tests;
