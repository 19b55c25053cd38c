//! Algorithms for allgather. Those that move runs of blocks hold a packed copy of them if the datatype has holes.

mod node_aware;

use super::bursts;
use crate::collective::schedules::meshes::{self, Mesh};
use crate::collective::schedules::pairwise::Pairing::{Shift, Xor};
use crate::collective::schedules::pairwise::{self, Pacing, Pairing};
use crate::collective::schedules::{doubling, halving, rings};
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::{
    Blocked, EqualExtents, EvenRanks, Mesh2, Mesh3, PowerOfTwo, SeveralGroups, Uniform,
};
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::packing::Row;
use crate::collective::{Algorithm, Allgather, Bcast, Collective, CollectiveCall, Gather};

const THIS: Collective = Collective::Allgather;

pub(crate) const ALL: &[Algorithm] = &[
    entry!(allgather, "default", bursts::allgather, "All messages at once"),
    entry!(allgather, "2dmesh", mesh(Mesh::flat), "Along the rows of a mesh, then the columns")
        .needing(&[(Mesh2, "default")]),
    entry!(allgather, "3dmesh", mesh(Mesh::cubic), "Along the three axes of a mesh")
        .needing(&[(Mesh3, "2dmesh")]),
    entry!(allgather, "bruck", bruck, "Bruck's algorithm"),
    entry!(allgather, "GB", gather_and_bcast, "The configured gather, then the configured bcast"),
    entry!(
        allgather,
        "loosely_lr",
        node_aware::loose_rings,
        "A ring across hosts, each block shared within its host"
    )
    .node_aware(),
    entry!(allgather, "NTSLR", ring, "A ring").needing(&[(EqualExtents, "default")]),
    entry!(allgather, "NTSLR_NB", posted_ring, "A ring with all receives posted first")
        .needing(&[(EqualExtents, "default")]),
    entry!(allgather, "pair", one_by_one(Xor), "Pairwise exchanges").needing(&[(PowerOfTwo, "ring")]),
    entry!(allgather, "rdb", recursive_doubling, "Recursive doubling"),
    entry!(allgather, "rhv", reverse_halving, "Recursive doubling, the farthest partner first")
        .needing(&[(PowerOfTwo, "rdb"), (EqualExtents, "default")]),
    entry!(allgather, "ring", one_by_one(Shift), "Step i sends the own block i ranks on"),
    entry!(
        allgather,
        "SMP_NTS",
        node_aware::ring_and_chains,
        "A ring of leaders that feeds a chain in each host"
    )
    .node_aware()
    .needing(&[(SeveralGroups, "default")]),
    entry!(
        allgather,
        "smp_simple",
        node_aware::simple,
        "In each host, among leaders at once, then out in each host"
    )
    .node_aware(),
    entry!(allgather, "spreading_simple", spreading, "All messages at once, starting with the next rank"),
    THIS.selector(Ompi),
    entry!(
        allgather,
        "ompi_neighborexchange",
        neighbour_exchange,
        "Pairs of blocks, with each neighbour in turn"
    )
    .needing(&[(EvenRanks, "ring")]),
    THIS.selector(Mvapich2),
    entry!(
        allgather,
        "mvapich2_smp",
        node_aware::two_level,
        "The configured gather in each host, `mpich` among leaders, the configured bcast in each host"
    )
    .node_aware()
    .needing(&[(Uniform, "mpich"), (Blocked, "mpich")]),
    THIS.selector(Mpich),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// The blocks of `receive` in a row, with this rank's own filled in.
#[track_caller]
pub(super) fn row_with_own<'b>(call: &CollectiveCall, Allgather { send, receive }: &'b Allgather) -> Row<'b> {
    let row = Row::new(call, receive, 0);
    call.copy(*send, row.blocks.block(call.rank()));
    row
}

/// Along each axis, a rank sends its peers all that it has so far.
async fn mesh(call: &CollectiveCall<'_>, arguments: Allgather, lay_out: fn(usize) -> Option<Mesh>) {
    let Mesh(axes) = lay_out(call.size()).expect("the entry needs a mesh");
    let row = row_with_own(call, &arguments);
    meshes::allgather(call, &axes, &row.blocks).await;
    row.unpack(call);
}

/// A logarithmic number of steps on any size. All ranks but 0 hold a rotated copy of the blocks.
pub(super) async fn bruck(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    let row = Row::new(call, &receive, call.rank());
    call.copy(send, row.blocks.block(0));
    doubling::bruck(call, &row.blocks).await;
    row.unpack(call);
}

/// Through rank 0. It holds what the two configured algorithms do.
async fn gather_and_bcast(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    let data = receive.span(0..call.size());
    call.gather(Gather { send, receive, root: 0 }).await;
    call.bcast(Bcast { data, root: 0 }).await;
}

/// Each block goes round from neighbour to neighbour. It holds no memory.
async fn ring(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    call.copy(send, receive.block(call.rank()));
    rings::ring(call, &receive, 0).await;
}

/// As `ring`, but it holds a request for every block.
async fn posted_ring(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    let block = |steps_back| receive.block(call.before(steps_back));
    call.copy(send, block(0));
    let receives: Vec<_> = (1..call.size()).map(|step| call.irecv(block(step), call.before(1))).collect();
    for (step, receive) in receives.into_iter().enumerate() {
        call.wait_all([call.isend(block(step), call.after(1)), receive]).await;
    }
}

/// A rank gives its own block to one peer in each step. It holds no memory.
pub(super) async fn one_by_one(
    call: &CollectiveCall<'_>,
    Allgather { send, receive }: Allgather,
    pairing: Pairing,
) {
    pairwise::steps(call, &|_| send, &receive, pairing, Pacing::Free).await;
}

/// Partners swap all that they have, at doubling distances.
pub(super) async fn recursive_doubling(call: &CollectiveCall<'_>, arguments: Allgather) {
    let row = row_with_own(call, &arguments);
    doubling::allgather(call, &row.blocks).await;
    row.unpack(call);
}

/// The second half of a recursive halving, so that the longest messages go to the nearest ranks.
async fn reverse_halving(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    let mirror = halving::bit_reversed(call.rank(), call.size());
    call.exchange(send, mirror, receive.block(mirror), mirror).await;
    halving::regrow(call, &receive).await;
}

/// Every rank starts with another peer, which spreads the load. It holds two requests for each.
async fn spreading(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    call.copy(send, receive.block(call.rank()));
    let peers = (1..call.size()).map(|steps| call.after(steps));
    let receives = peers.clone().map(|peer| call.irecv(receive.block(peer), peer));
    call.wait_all(receives.chain(peers.map(|peer| call.isend(send, peer)))).await;
}

/// Half as many steps as a ring, with two blocks in each.
pub(super) async fn neighbour_exchange(call: &CollectiveCall<'_>, arguments: Allgather) {
    let row = row_with_own(call, &arguments);
    rings::neighbours(call, &row.blocks).await;
    row.unpack(call);
}
