//! What an algorithm may need of a call, and the facts about a call that requirements and selectors go by.
//!
//! Each has the same answer on every rank of a legal call.

use super::registry::Arguments;
use crate::Buf;
use crate::collective::CollectiveCall;
use crate::collective::algorithms::{allreduce, bcast};
use crate::collective::schedules::meshes::Mesh;
use crate::collective::schedules::streams::STREAM_SEGMENT;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Requirement {
    PowerOfTwo,
    EvenRanks,
    TwoRanks,
    Mesh2,
    Mesh3,
    Commutative,
    EqualCounts,
    EqualExtents,
    ElementsApart,
    ElementPerRank,
    SegmentPerRank,
    FullSegment,
    SegmentPerHalf,
    Uniform,
    Blocked,
    CommutativeOrBlocked,
    SeveralGroups,
    PowerOfTwoGroups,
}

impl Requirement {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::PowerOfTwo => "a power of two of ranks",
            Self::EvenRanks => "an even number of ranks",
            Self::TwoRanks => "exactly two ranks",
            Self::Mesh2 => "ranks that form a 2D mesh",
            Self::Mesh3 => "ranks that form a 3D mesh",
            Self::Commutative => "a commutative op",
            Self::EqualCounts => "equal counts",
            Self::EqualExtents => "send and receive datatypes of one extent",
            Self::ElementsApart => "a datatype whose elements do not interleave",
            Self::ElementPerRank => "an element for each rank",
            Self::SegmentPerRank => "1 MiB for each rank",
            Self::FullSegment => "at least 8 KiB",
            Self::SegmentPerHalf => "at least 2 KiB",
            Self::Uniform => "the same number of ranks on each host",
            Self::Blocked => "consecutive ranks on each host",
            Self::CommutativeOrBlocked => "a commutative op or consecutive ranks on each host",
            Self::SeveralGroups => "more than one host",
            Self::PowerOfTwoGroups => "a power of two of hosts",
        }
    }

    pub(crate) fn is_met(self, call: &CollectiveCall, arguments: &Arguments) -> bool {
        let size = call.size();
        let data = || arguments.data(size);
        match self {
            Self::PowerOfTwo => size.is_power_of_two(),
            Self::EvenRanks => size.is_multiple_of(2),
            Self::TwoRanks => size == 2,
            Self::Mesh2 => Mesh::flat(size).is_some(),
            Self::Mesh3 => Mesh::cubic(size).is_some(),
            Self::Commutative => arguments.is_commutative(),
            Self::EqualCounts => {
                matches!(arguments, Arguments::ReduceScatter(of) if of.send.have_equal_counts(size))
            }
            // Ranks may differ in this, so one answers for all.
            Self::EqualExtents => *call.agree(|| {
                matches!(arguments, Arguments::Allgather(of)
                    if of.send.datatype().extent() == of.receive.block(0).datatype().extent())
            }),
            Self::ElementsApart => call.elements_lie_apart(data().datatype()),
            Self::ElementPerRank => data().count() >= size,
            Self::SegmentPerRank => data().count() / size >= allreduce::ring_segment(data()),
            Self::FullSegment => data().bytes() >= STREAM_SEGMENT,
            Self::SegmentPerHalf => data().bytes() / 2 >= bcast::split_segment(data().bytes()),
            Self::Uniform => call.placement().is_some_and(|placement| placement.ranks_per_host.is_some()),
            Self::Blocked => call.placement().is_some_and(|placement| placement.is_blocked),
            Self::CommutativeOrBlocked => arguments.is_commutative() || Self::Blocked.is_met(call, arguments),
            Self::SeveralGroups => call.group_size() < size,
            Self::PowerOfTwoGroups => (size / call.group_size()).is_power_of_two(),
        }
    }
}

impl Arguments {
    /// The count and datatype of a rank's vector or block; for allgatherv, of all blocks. Empty for an alltoallv.
    pub(crate) fn data(&self, ranks: usize) -> Buf {
        match self {
            Self::Barrier(_) | Self::Alltoallv(_) => Buf::NULL,
            Self::Bcast(arguments) => arguments.data,
            Self::Reduce(arguments) => arguments.send,
            Self::Allreduce(arguments) => arguments.send,
            Self::ReduceScatter(arguments) => arguments.send.span(0..ranks),
            Self::Gather(arguments) => arguments.send,
            Self::Scatter(arguments) => arguments.receive,
            Self::Allgather(arguments) => arguments.receive.block(0),
            Self::Allgatherv(arguments) => arguments.receive.span(0..ranks),
            Self::Alltoall(arguments) => arguments.send.block(0),
        }
    }

    pub(crate) fn is_commutative(&self) -> bool {
        match self {
            Self::Reduce(arguments) => arguments.op.is_commutative(),
            Self::Allreduce(arguments) => arguments.op.is_commutative(),
            Self::ReduceScatter(arguments) => arguments.op.is_commutative(),
            _ => true,
        }
    }
}
