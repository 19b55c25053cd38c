//! What an algorithm is given.
//!
//! The arguments have been checked, and `MPI_IN_PLACE` is gone: an algorithm always has an input that it must not
//! write and an output apart from it. A buffer that does not matter on this rank has its count and datatype but a
//! null address, so that touching it is a finding.

use crate::collective::Blocks;
use crate::{Buf, Op};

/// The arguments of a barrier: none.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Barrier;

/// The arguments of a broadcast.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Bcast {
    /// Input at the root, output elsewhere.
    pub data: Buf,
    /// The rank that has the data.
    pub root: usize,
}

/// The arguments of a reduce.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Reduce {
    /// This rank's operand.
    pub send: Buf,
    /// The result, at the root only.
    pub receive: Buf,
    /// Unless it is commutative, operands must be combined in rank order.
    pub op: Op,
    /// The rank that gets the result.
    pub root: usize,
}

/// The arguments of an allreduce.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Allreduce {
    /// This rank's operand.
    pub send: Buf,
    /// The result.
    pub receive: Buf,
    /// Unless it is commutative, operands must be combined in rank order.
    pub op: Op,
}

/// The arguments of a reduce-scatter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReduceScatter {
    /// This rank's operand, whose blocks follow one another.
    pub send: Blocks,
    /// This rank's block of the result.
    pub receive: Buf,
    /// Unless it is commutative, operands must be combined in rank order.
    pub op: Op,
}

/// The arguments of a gather.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gather {
    /// This rank's block.
    pub send: Buf,
    /// Every rank's block, at the root only.
    pub receive: Blocks,
    /// The rank that gets the blocks.
    pub root: usize,
}

/// The arguments of a scatter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scatter {
    /// Every rank's block, at the root only.
    pub send: Blocks,
    /// This rank's block.
    pub receive: Buf,
    /// The rank that has the blocks.
    pub root: usize,
}

/// The arguments of an allgather or allgatherv.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Allgather {
    /// This rank's block.
    pub send: Buf,
    /// Every rank's block, this rank's included.
    pub receive: Blocks,
}

/// The arguments of an alltoall or alltoallv.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alltoall {
    /// The block for each rank.
    pub send: Blocks,
    /// The block from each rank.
    pub receive: Blocks,
}
