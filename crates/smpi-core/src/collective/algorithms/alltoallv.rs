//! Algorithms for alltoallv. None holds any blocks.

use super::alltoall::one_by_one;
use super::bursts;
use crate::collective::schedules::pairwise;
use crate::collective::schedules::pairwise::Pacing::{Barriers, Free, Handshakes, OneBarrier};
use crate::collective::schedules::pairwise::Pairing::{Shift, Xor};
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::PowerOfTwo;
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::{Algorithm, Alltoall, Collective, CollectiveCall};

const THIS: Collective = Collective::Alltoallv;

pub(crate) const ALL: &[Algorithm] = &[
    entry!(alltoallv, "default", bursts::alltoallv, "All messages at once"),
    entry!(alltoallv, "bruck", batches, "Four peers at a time, despite its name"),
    entry!(alltoallv, "pair", one_by_one(Xor, Free), "Pairwise exchanges").needing(&[(PowerOfTwo, "ring")]),
    entry!(
        alltoallv,
        "pair_light_barrier",
        one_by_one(Xor, Handshakes),
        "`pair` with a handshake between steps"
    )
    .needing(&[(PowerOfTwo, "ring_light_barrier")]),
    entry!(
        alltoallv,
        "pair_mpi_barrier",
        one_by_one(Xor, Barriers),
        "`pair` with a barrier before each step"
    )
    .needing(&[(PowerOfTwo, "ring_mpi_barrier")]),
    entry!(alltoallv, "pair_one_barrier", one_by_one(Xor, OneBarrier), "A barrier, then `pair`")
        .needing(&[(PowerOfTwo, "ring_one_barrier")]),
    entry!(
        alltoallv,
        "ring",
        ring,
        "`pair` on a power of two of ranks, else step i sends to the rank i places on"
    ),
    entry!(
        alltoallv,
        "ring_light_barrier",
        one_by_one(Shift, Handshakes),
        "Step i sends to the rank i places on, with a handshake between steps"
    ),
    entry!(
        alltoallv,
        "ring_mpi_barrier",
        one_by_one(Shift, Barriers),
        "Step i sends to the rank i places on, after a barrier"
    ),
    entry!(
        alltoallv,
        "ring_one_barrier",
        one_by_one(Shift, OneBarrier),
        "A barrier, then step i sends to the rank i places on"
    ),
    THIS.selector(Ompi),
    THIS.selector(Mpich),
    THIS.alias("ompi_basic_linear", "default"),
    THIS.selector(Mvapich2),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// A rank copies its own block, and holds eight requests.
async fn batches(call: &CollectiveCall<'_>, Alltoall { send, receive }: Alltoall) {
    call.copy(send.block(call.rank()), receive.block(call.rank()));
    pairwise::batches(call, &send, &receive, 1).await;
}

/// One exchange in each step, with a single peer where the size allows it.
async fn ring(call: &CollectiveCall<'_>, arguments: Alltoall) {
    one_by_one(call, arguments, if call.size().is_power_of_two() { Xor } else { Shift }, Free).await;
}
