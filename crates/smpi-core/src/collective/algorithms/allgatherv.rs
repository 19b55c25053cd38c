//! Algorithms for allgatherv. Those that move runs of blocks hold a packed copy unless the blocks lie in a row.

use super::allgather::{bruck, neighbour_exchange, one_by_one, recursive_doubling, row_with_own};
use super::bursts;
use crate::collective::schedules::pairwise::Pairing::{Shift, Xor};
use crate::collective::schedules::streams::Segments;
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::{EvenRanks, PowerOfTwo};
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::packing::Row;
use crate::collective::{Algorithm, Allgather, Bcast, Collective, CollectiveCall, Gather};

const THIS: Collective = Collective::Allgatherv;

/// The length of a piece in `mpich_ring`, unless every block is longer.
const RING_PIECE: usize = 262_144;

pub(crate) const ALL: &[Algorithm] = &[
    entry!(allgatherv, "default", bursts::allgather, "All messages at once"),
    entry!(allgatherv, "GB", gather_and_bcast, "A gatherv, then the configured bcast"),
    entry!(allgatherv, "pair", one_by_one(Xor), "Pairwise exchanges").needing(&[(PowerOfTwo, "ring")]),
    entry!(allgatherv, "ring", one_by_one(Shift), "Step i sends the own block i ranks on"),
    THIS.selector(Ompi),
    entry!(
        allgatherv,
        "ompi_neighborexchange",
        neighbour_exchange,
        "Pairs of blocks, with each neighbour in turn"
    )
    .needing(&[(EvenRanks, "ring")]),
    entry!(allgatherv, "ompi_bruck", bruck, "Bruck's algorithm"),
    THIS.selector(Mpich),
    entry!(allgatherv, "mpich_rdb", doubling_unless_empty, "Recursive doubling"),
    entry!(allgatherv, "mpich_ring", ring_in_pieces, "A ring, with long blocks in pieces")
        .with_thresholds(&[RING_PIECE]),
    THIS.selector(Mvapich2),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// Through rank 0. Every rank holds the broadcast, which is as long as if the gaps between blocks were sent too.
async fn gather_and_bcast(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    // Displacements may differ from rank to rank.
    let data = call.temporary_bytes(*call.agree(|| receive.reach().max(receive.bytes(call.size()))));
    let row = Row::within(call, data, &receive, 0);
    bursts::gather(call, Gather { send, receive: row.blocks.clone(), root: 0 }).await;
    call.bcast(Bcast { data, root: 0 }).await;
    row.unpack(call);
}

async fn doubling_unless_empty(call: &CollectiveCall<'_>, arguments: Allgather) {
    if arguments.receive.bytes(call.size()) > 0 {
        recursive_doubling(call, arguments).await;
    }
}

/// In each step a rank sends one piece and receives one. An empty block takes a step but no message.
async fn ring_in_pieces(call: &CollectiveCall<'_>, arguments: Allgather) {
    let row = row_with_own(call, &arguments);
    let block = |steps_back| row.blocks.block(call.before(steps_back));
    let length = (0..call.size()).map(|steps| block(steps).count()).min().unwrap_or(0).max(RING_PIECE);
    let pieces = |steps_back| Segments { whole: block(steps_back), length }.iter();
    let (mut outgoing, mut incoming) =
        ((0..call.size() - 1).flat_map(pieces), (1..call.size()).flat_map(pieces));
    while let step @ ([Some(_), _] | [_, Some(_)]) = [outgoing.next(), incoming.next()] {
        match step.map(|piece| piece.filter(|piece| piece.count() > 0)) {
            [Some(sent), Some(received)] => {
                call.exchange(sent, call.after(1), received, call.before(1)).await
            }
            [Some(sent), None] => call.send(sent, call.after(1)).await,
            [None, Some(received)] => call.recv(received, call.before(1)).await,
            [None, None] => {}
        }
    }
    row.unpack(call);
}
