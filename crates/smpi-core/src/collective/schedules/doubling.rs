//! Schedules in which the distance between partners doubles at each step.

use std::ops::Range;

use crate::collective::toolkit::views::Survivor;
use crate::collective::{Blocks, CollectiveCall};
use crate::{Buf, Op};

/// The powers of two below `size`.
pub(crate) fn distances(size: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..size.next_power_of_two().ilog2()).map(|bit| 1 << bit)
}

/// Adds an operand from `peer` to `partial`, on the side that rank order asks for.
#[track_caller]
pub(crate) fn combine_from(call: &CollectiveCall, peer: usize, op: Op, incoming: Buf, partial: Buf) {
    if peer < call.rank() {
        call.combine_lower(op, incoming, partial);
    } else {
        call.combine_higher(op, incoming, partial);
    }
}

/// A rank's partial result, and room of the same shape for its partners'.
#[derive(Clone, Copy)]
pub(crate) struct Operands {
    pub(crate) op: Op,
    pub(crate) partial: Buf,
    pub(crate) inbox: Buf,
}

impl Operands {
    #[track_caller]
    pub(crate) fn new(call: &CollectiveCall, op: Op, partial: Buf) -> Operands {
        Operands { op, partial, inbox: call.temporary(partial) }
    }
}

/// Brings the ranks down to a power of two: in each of the first pairs, one hands its vector to the other.
pub(crate) async fn fold<'c>(
    call: &'c CollectiveCall<'_>,
    &Operands { op, partial, inbox }: &Operands,
    survivor: Survivor,
) -> Option<CollectiveCall<'c>> {
    match call.fold_partner() {
        Some(partner) if partner % 2 == survivor as usize => call.send(partial, partner).await,
        Some(partner) => {
            call.recv(inbox, partner).await;
            combine_from(call, partner, op, inbox, partial);
        }
        None => {}
    }
    call.folded(survivor)
}

/// Gives `result` to the ranks that sat out.
pub(crate) async fn unfold(call: &CollectiveCall<'_>, result: Buf, survivor: Survivor) {
    match call.fold_partner() {
        Some(partner) if partner % 2 == survivor as usize => call.recv(result, partner).await,
        Some(partner) => call.send(result, partner).await,
        None => {}
    }
}

/// Turns each rank's `partial` into the result, by swapping whole vectors. It holds one incoming vector.
pub(crate) async fn allreduce(call: &CollectiveCall<'_>, op: Op, partial: Buf) {
    let operands = Operands::new(call, op, partial);
    if let Some(survivors) = fold(call, &operands, Survivor::Odd).await {
        for peer in distances(survivors.size()).map(|distance| survivors.rank() ^ distance) {
            survivors.exchange(partial, peer, operands.inbox, peer).await;
            combine_from(&survivors, peer, op, operands.inbox, partial);
        }
    }
    unfold(call, partial, Survivor::Odd).await;
}

/// The run of `width` ranks, aligned and cut off at the end, that `rank` lies in.
pub(crate) fn aligned_run(call: &CollectiveCall, rank: usize, width: usize) -> Range<usize> {
    let start = rank & !(width - 1);
    start.min(call.size())..(start + width).min(call.size())
}

/// One step of doubling on any number of ranks: every rank of a run gets what the opposite run sends.
///
/// If the opposite run is cut short, the ranks that had a partner pass its message on to those that had none.
pub(crate) async fn ragged_step(call: &CollectiveCall<'_>, distance: usize, outgoing: Buf, incoming: Buf) {
    let (rank, peer) = (call.rank(), call.rank() ^ distance);
    if peer < call.size() {
        call.exchange(outgoing, peer, incoming, peer).await;
    }
    let served = aligned_run(call, peer, distance).len();
    if peer < rank || served == distance {
        return;
    }
    for half in distances(distance).rev() {
        let (own, other) = (rank % (2 * half), (rank % (2 * half)) ^ half);
        if own < served && served <= other {
            call.send(incoming, rank ^ half).await;
        } else if other < served && served <= own {
            call.recv(incoming, rank ^ half).await;
        }
    }
}

/// Fills a row of blocks, of which each rank has its own, by swapping everything held.
pub(crate) async fn allgather(call: &CollectiveCall<'_>, row: &Blocks) {
    for distance in distances(call.size()) {
        let held_by = |rank| row.span(aligned_run(call, rank, distance));
        ragged_step(call, distance, held_by(call.rank()), held_by(call.rank() ^ distance)).await;
    }
}

/// Bruck's allgather, on a row that starts with this rank's own block.
pub(crate) async fn bruck(call: &CollectiveCall<'_>, row: &Blocks) {
    for distance in distances(call.size()) {
        let count = distance.min(call.size() - distance);
        let (outgoing, incoming) = (row.span(0..count), row.span(distance..distance + count));
        call.exchange(outgoing, call.before(distance), incoming, call.after(distance)).await;
    }
}
