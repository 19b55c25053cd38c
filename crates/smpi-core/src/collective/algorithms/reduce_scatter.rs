//! Algorithms for reduce_scatter.

use super::bursts;
use crate::collective::schedules::doubling::{self, Operands};
use crate::collective::schedules::halving::{self, Order, bit_reversed};
use crate::collective::schedules::rings;
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::{Commutative, EqualCounts, PowerOfTwo};
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::views::Survivor;
use crate::collective::{Algorithm, Blocks, Collective, CollectiveCall, Reduce, ReduceScatter, Scatter};

const THIS: Collective = Collective::ReduceScatter;

pub(crate) const ALL: &[Algorithm] = &[
    entry!(
        reduce_scatter,
        "default",
        default,
        "The default reduce, then a scatterv; `mpich` for unequal counts"
    )
    .delegating_to(&["mpich"]),
    THIS.selector(Ompi),
    entry!(
        reduce_scatter,
        "ompi_basic_recursivehalving",
        recursive_halving,
        "Recursive halving, farthest partner first"
    )
    .needing(&[(Commutative, "ompi_butterfly")]),
    entry!(reduce_scatter, "ompi_ring", ring, "A reducing ring").needing(&[(Commutative, "ompi_butterfly")]),
    entry!(reduce_scatter, "ompi_butterfly", butterfly, "Recursive halving, then blocks go to their owners"),
    THIS.selector(Mpich),
    entry!(reduce_scatter, "mpich_pair", one_by_one, "Step i sends to the rank i places on")
        .needing(&[(Commutative, "mpich_rdb")]),
    entry!(
        reduce_scatter,
        "mpich_rdb",
        recursive_doubling,
        "Recursive doubling of all blocks that others need"
    ),
    entry!(reduce_scatter, "mpich_noncomm", mirrored_halving, "Recursive halving on reordered blocks")
        .needing(&[(PowerOfTwo, "mpich_rdb"), (EqualCounts, "mpich_rdb")]),
    THIS.selector(Mvapich2),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// Through rank 0, which holds every operand and the whole result.
async fn default(call: &CollectiveCall<'_>, ReduceScatter { send, receive, op }: ReduceScatter) {
    if !send.have_equal_counts(call.size()) {
        return call.reduce_scatter_by("mpich", ReduceScatter { send, receive, op }).await;
    }
    let operand = send.span(0..call.size());
    let result = if call.rank() == 0 { call.temporary(operand) } else { operand.untouchable() };
    call.reduce_by("default", Reduce { send: operand, receive: result, op, root: 0 }).await;
    bursts::scatter(call, Scatter { send: send.at(result), receive, root: 0 }).await;
}

/// A copy of the operand with room for an incoming one, and the copy's blocks.
#[track_caller]
fn working_copy(call: &CollectiveCall, ReduceScatter { send, op, .. }: &ReduceScatter) -> (Operands, Blocks) {
    let operands = Operands::new(call, *op, call.temporary_copy(send.span(0..call.size())));
    (operands, send.at(operands.partial))
}

/// The ranks whose blocks `survivor` of a fold works out.
fn merged_into(call: &CollectiveCall, survivor: usize) -> std::ops::Range<usize> {
    let first = |survivor: usize| survivor + survivor.min(call.folded_pairs());
    first(survivor)..first(survivor + 1)
}

/// A block for each survivor of a fold.
fn merged_blocks(call: &CollectiveCall, blocks: &Blocks) -> Blocks {
    let counts = (0..call.folded_size()).map(|survivor| blocks.span(merged_into(call, survivor)).count());
    Blocks::packed(blocks.block(0), counts)
}

/// A survivor of the fold works out both blocks of its pair. It holds two vectors, and sends no empty message.
async fn recursive_halving(call: &CollectiveCall<'_>, arguments: ReduceScatter) {
    if arguments.send.span(0..call.size()).count() == 0 {
        return;
    }
    let (operands, blocks) = working_copy(call, &arguments);
    if let Some(survivors) = doubling::fold(call, &operands, Survivor::Odd).await {
        halving::halve(&survivors, &operands, &merged_blocks(call, &blocks), Order::FarSparing).await;
    }
    let even_block = blocks.block(call.rank() & !1);
    if even_block.count() > 0 {
        doubling::unfold(call, even_block, Survivor::Odd).await;
    }
    call.copy(blocks.block(call.rank()), arguments.receive);
}

/// Halving in rank order leaves each survivor with the blocks of its mirror image. It holds two vectors.
async fn butterfly(call: &CollectiveCall<'_>, arguments: ReduceScatter) {
    let (operands, blocks) = working_copy(call, &arguments);
    let theirs = merged_into(call, bit_reversed(call.folded_rank(call.rank()), call.folded_size()));
    let mirror = theirs.end - 1;
    let Some(survivors) = doubling::fold(call, &operands, Survivor::Odd).await else {
        return call.recv(arguments.receive, mirror).await;
    };
    halving::halve(&survivors, &operands, &merged_blocks(call, &blocks), Order::Near).await;
    if theirs.start != mirror {
        call.send(blocks.block(theirs.start), theirs.start).await;
    }
    call.exchange(blocks.block(mirror), mirror, arguments.receive, mirror).await;
}

/// The blocks are put in mirrored order first, so that each rank ends with its own. It holds two vectors.
async fn mirrored_halving(call: &CollectiveCall<'_>, ReduceScatter { send, receive, op }: ReduceScatter) {
    let operands = Operands::new(call, op, call.temporary(send.span(0..call.size())));
    let blocks = Blocks::even(operands.partial.slice(..receive.count()));
    let place_of = |rank| blocks.block(bit_reversed(rank, call.size()));
    (0..call.size()).for_each(|rank| call.copy(send.block(rank), place_of(rank)));
    halving::halve(call, &operands, &blocks, Order::Near).await;
    call.copy(place_of(call.rank()), receive);
}

/// Each block goes round once, gathering every rank's part. It holds a vector and two incoming blocks.
async fn ring(call: &CollectiveCall<'_>, ReduceScatter { send, receive, op }: ReduceScatter) {
    let blocks = send.at(call.temporary_copy(send.span(0..call.size())));
    rings::ring_reduce_ahead(call, op, &|step| blocks.block(call.before(step + 1))).await;
    call.copy(blocks.block(call.rank()), receive);
}

/// Each rank gets its block straight from every other. It holds one incoming block.
async fn one_by_one(call: &CollectiveCall<'_>, ReduceScatter { send, receive, op }: ReduceScatter) {
    if send.span(0..call.size()).count() == 0 {
        return;
    }
    let incoming = call.temporary(receive);
    call.copy(send.block(call.rank()), receive);
    for step in 1..call.size() {
        call.exchange(send.block(call.after(step)), call.after(step), incoming, call.before(step)).await;
        call.combine_lower(op, incoming, receive);
    }
}

/// A message holds every block but those of the run that its sender has already heard from. It holds three vectors.
async fn recursive_doubling(call: &CollectiveCall<'_>, arguments: ReduceScatter) {
    let (Operands { op, partial, inbox }, blocks) = working_copy(call, &arguments);
    let outbox = call.temporary(partial);
    for distance in doubling::distances(call.size()) {
        let peer = call.rank() ^ distance;
        let [ours, theirs] = [call.rank(), peer].map(|rank| doubling::aligned_run(call, rank, distance));
        if theirs.is_empty() {
            continue;
        }
        let [(before, after), (first, second)] =
            [ours, theirs].map(|run| (blocks.span(0..run.start), blocks.span(run.end..call.size())));
        let outgoing = outbox.slice(..before.count() + after.count());
        let incoming = inbox.slice(..first.count() + second.count());
        call.copy(before, outgoing);
        call.copy(after, outgoing.slice(before.count()..));
        doubling::ragged_step(call, distance, outgoing, incoming).await;
        doubling::combine_from(call, peer, op, incoming.slice(..first.count()), first);
        doubling::combine_from(call, peer, op, incoming.slice(first.count()..), second);
    }
    call.copy(blocks.block(call.rank()), arguments.receive);
}
