//! Algorithms for alltoall.

use super::bursts;
use crate::collective::schedules::doubling;
use crate::collective::schedules::meshes::{self, Mesh};
use crate::collective::schedules::pairwise::Pacing::{Barriers, Free, Handshakes, OneBarrier};
use crate::collective::schedules::pairwise::Pairing::{Shift, Xor};
use crate::collective::schedules::pairwise::{self, Pacing, Pairing};
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::{Mesh2, Mesh3, PowerOfTwo};
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::packing::Row;
use crate::collective::{Algorithm, Allgather, Alltoall, Barrier, Blocks, Collective, CollectiveCall};

const THIS: Collective = Collective::Alltoall;

pub(crate) const ALL: &[Algorithm] = &[
    THIS.alias("default", "ompi"),
    entry!(alltoall, "2dmesh", mesh(Mesh::flat), "Along the rows of a mesh, then the columns")
        .needing(&[(Mesh2, "basic_linear")]),
    entry!(alltoall, "3dmesh", mesh(Mesh::cubic), "Along the three axes of a mesh")
        .needing(&[(Mesh3, "2dmesh")]),
    entry!(alltoall, "basic_linear", bursts::alltoall, "All messages at once"),
    entry!(alltoall, "bruck", bruck, "Bruck's algorithm"),
    entry!(alltoall, "pair", one_by_one(Xor, Free), "Pairwise exchanges").needing(&[(PowerOfTwo, "ring")]),
    entry!(alltoall, "pair_rma", puts, "The messages of a put to each rank between two fences")
        .needing(&[(PowerOfTwo, "ring")]),
    entry!(
        alltoall,
        "pair_light_barrier",
        one_by_one(Xor, Handshakes),
        "`pair` with a handshake between steps"
    )
    .needing(&[(PowerOfTwo, "ring_light_barrier")]),
    entry!(alltoall, "pair_mpi_barrier", one_by_one(Xor, Barriers), "`pair` with a barrier before each step")
        .needing(&[(PowerOfTwo, "ring_mpi_barrier")]),
    entry!(alltoall, "pair_one_barrier", one_by_one(Xor, OneBarrier), "A barrier, then `pair`")
        .needing(&[(PowerOfTwo, "ring_one_barrier")]),
    entry!(alltoall, "rdb", recursive_doubling, "Recursive doubling of whole send buffers"),
    entry!(alltoall, "ring", one_by_one(Shift, Free), "Step i sends to the rank i places on"),
    entry!(
        alltoall,
        "ring_light_barrier",
        one_by_one(Shift, Handshakes),
        "`ring` with a handshake between steps"
    ),
    entry!(
        alltoall,
        "ring_mpi_barrier",
        one_by_one(Shift, Barriers),
        "`ring` with a barrier before each step"
    ),
    entry!(alltoall, "ring_one_barrier", one_by_one(Shift, OneBarrier), "A barrier, then `ring`"),
    THIS.selector(Mvapich2),
    entry!(alltoall, "mvapich2_scatter_dest", batches, "Four peers at a time"),
    THIS.selector(Ompi),
    THIS.selector(Mpich),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// One exchange in each step. It holds no blocks.
pub(super) async fn one_by_one(
    call: &CollectiveCall<'_>,
    Alltoall { send, receive }: Alltoall,
    pairing: Pairing,
    pacing: Pacing,
) {
    pairwise::steps(call, &|peer| send.block(peer), &receive, pairing, pacing).await;
}

/// A rank's own block is a message too. It holds eight requests.
async fn batches(call: &CollectiveCall<'_>, Alltoall { send, receive }: Alltoall) {
    if send.block(0).bytes() > 0 {
        pairwise::batches(call, &send, &receive, 0).await;
    }
}

/// Ranks gather whole send buffers along all axes but the last, and hold them. Along that they send what is needed.
async fn mesh(
    call: &CollectiveCall<'_>,
    Alltoall { send, receive }: Alltoall,
    lay_out: fn(usize) -> Option<Mesh>,
) {
    let Mesh(mut axes) = lay_out(call.size()).expect("the entry needs a mesh");
    let last = axes.pop().expect("a mesh has axes");
    let plane = call.line(1, last.stride);
    let buffers = buffers_with_own(&plane, &send, call.size());
    meshes::allgather(&plane, &axes, &buffers).await;

    let selection = call.temporary_row(send.block(0).bytes(), plane.size());
    let select_for = |peer| {
        select(&plane, &buffers, peer, &selection, send.block(0).bytes());
        selection.span(0..plane.size())
    };
    call.copy(select_for(call.rank()), last.gathered_by(call.rank(), &receive));
    last.exchange(call, &select_for, &|peer| last.gathered_by(peer, &receive)).await;
}

/// Every rank gathers and holds every send buffer, then takes its own blocks.
async fn recursive_doubling(call: &CollectiveCall<'_>, Alltoall { send, receive }: Alltoall) {
    let buffers = buffers_with_own(call, &send, call.size());
    doubling::allgather(call, &buffers).await;
    select(call, &buffers, call.rank(), &receive, send.block(0).bytes());
}

/// Room for a send buffer of `blocks` blocks from each rank of `call`, with this rank's own filled in.
fn buffers_with_own(call: &CollectiveCall, send: &Blocks, blocks: usize) -> Blocks {
    let buffers = call.temporary_row(send.bytes(blocks), call.size());
    call.copy(send.span(0..blocks), buffers.block(call.rank()));
    buffers
}

/// Copies the block for `peer`, of `bytes`, out of each send buffer.
fn select(call: &CollectiveCall, buffers: &Blocks, peer: usize, selection: &Blocks, bytes: usize) {
    for rank in 0..call.size() {
        call.copy(Blocks::even(buffers.block(rank).slice(..bytes)).block(peer), selection.block(rank));
    }
}

/// A block travels the binary digits of its distance, one in each step, together with all others that have that digit.
///
/// It holds a rotated copy of the blocks, and half of them twice more.
async fn bruck(call: &CollectiveCall<'_>, Alltoall { send, receive }: Alltoall) {
    let (size, bytes) = (call.size(), send.block(0).bytes());
    let row = Row::within(call, call.temporary_bytes(send.bytes(size)), &send, call.rank());
    row.pack(call);
    let [outgoing, incoming] = [(); 2].map(|()| call.temporary_row(bytes, size / 2));
    for distance in doubling::distances(size) {
        let moving = (1..size).filter(|index| index & distance != 0).map(|index| row.blocks.block(index));
        let count = moving.clone().count();
        let copied = moving.take(if call.has_payloads() { count } else { 0 }).enumerate();
        copied.clone().for_each(|(slot, block)| call.copy(block, outgoing.block(slot)));
        call.exchange(
            outgoing.span(0..count),
            call.after(distance),
            incoming.span(0..count),
            call.before(distance),
        )
        .await;
        copied.for_each(|(slot, block)| call.copy(incoming.block(slot), block));
    }
    (0..size).for_each(|index| call.copy(row.blocks.block(index), receive.block(call.before(index))));
}

/// What it costs to create a window, put each block between two fences, and free the window.
///
/// A put needs nothing of its target, so the receives are posted first, where no barrier's message can match them.
async fn puts(call: &CollectiveCall<'_>, Alltoall { send, receive }: Alltoall) {
    let addresses = call.temporary_row(8, call.size() + 1);
    call.allgather(Allgather { send: addresses.block(call.size()), receive: addresses }).await;
    let (window, peers) = (call.on_second_lane(), (1..call.size()).map(|step| call.rank() ^ step));
    let mut puts: Vec<_> = peers.clone().map(|peer| window.irecv(receive.block(peer), peer)).collect();
    barriers(call, 2).await;
    call.copy(send.block(call.rank()), receive.block(call.rank()));
    puts.extend(peers.map(|peer| window.isend(send.block(peer), peer)));
    barriers(call, 1).await;
    call.wait_all(puts).await;
    barriers(call, 3).await;
}

async fn barriers(call: &CollectiveCall<'_>, count: usize) {
    for _ in 0..count {
        call.barrier(Barrier).await;
    }
}
