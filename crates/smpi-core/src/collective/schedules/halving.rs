//! Recursive halving over a power of two of ranks, which leaves each with one finished block, and the ways back.

use std::ops::Range;

use super::doubling::{Operands, combine_from, distances};
use crate::collective::toolkit::blocks::Split;
use crate::collective::toolkit::views::{Numbering, Survivor};
use crate::collective::{Blocks, CollectiveCall};

/// Which partner comes first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// The neighbour. It keeps rank order, and a rank ends with the block of its bit-reversed rank.
    Near,
    /// The farthest, which needs a commutative op. A rank ends with its own block.
    Far,
    /// As `Far`, with a posted receive and a blocking send at each step, and no empty message.
    FarSparing,
}

/// `rank` with its bits in reverse order, among `size` ranks.
pub(crate) fn bit_reversed(rank: usize, size: usize) -> usize {
    rank.reverse_bits().checked_shr(usize::BITS - size.ilog2()).unwrap_or(0)
}

/// The blocks that `rank` holds after the step at `distance`.
fn held(order: Order, rank: usize, distance: usize, size: usize) -> Range<usize> {
    let (last, width) = match order {
        Order::Near => (bit_reversed(rank, size), size / (2 * distance)),
        Order::Far | Order::FarSparing => (rank, distance),
    };
    let start = last & !(width - 1);
    start..start + width
}

/// At each step partners give each other half of the blocks that they hold. `cut` cuts the partial result.
pub(crate) async fn halve(call: &CollectiveCall<'_>, operands: &Operands, cut: &Blocks, order: Order) {
    let (rank, size) = (call.rank(), call.size());
    for step in distances(size) {
        let distance = if order == Order::Near { step } else { size / (2 * step) };
        let peer = rank ^ distance;
        let [kept, given] = [rank, peer].map(|rank| cut.span(held(order, rank, distance, size)));
        let incoming = operands.inbox.slice(..kept.count());
        if order == Order::FarSparing {
            let receive = (kept.count() > 0).then(|| call.irecv(incoming, peer));
            if given.count() > 0 {
                call.send(given, peer).await;
            }
            call.wait_all(receive).await;
        } else {
            call.exchange(given, peer, incoming, peer).await;
        }
        combine_from(call, peer, operands.op, incoming, kept);
    }
}

/// Undoes `Order::Near` on every rank, by swapping everything held.
pub(crate) async fn regrow(call: &CollectiveCall<'_>, cut: &Blocks) {
    for distance in distances(call.size()).rev() {
        let peer = call.rank() ^ distance;
        let [own, theirs] =
            [call.rank(), peer].map(|rank| cut.span(held(Order::Near, rank, distance, call.size())));
        call.exchange(own, peer, theirs, peer).await;
    }
}

/// What a rank does once it has handed its blocks towards the root.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AfterSending {
    Stop,
    /// It takes part in the remaining steps, with data that nobody needs.
    GoOn,
}

/// Undoes `Order::Near` towards `root`, among the even survivors of a fold of `call`.
///
/// A root that sat out takes over the block and the place of rank 0.
pub(crate) async fn collect(call: &CollectiveCall<'_>, cut: &Blocks, root: usize, after: AfterSending) {
    let (size, pairs) = (call.folded_size(), call.folded_pairs());
    let root_sat_out = root < 2 * pairs && root % 2 == 1;
    let mut own = call.folded(Survivor::Even).map(|survivors| survivors.rank());
    if root_sat_out && call.rank() == 0 {
        return call.send(cut.block(0), root).await;
    } else if root_sat_out && call.rank() == root {
        call.recv(cut.block(0), 0).await;
        own = Some(0);
    }
    let Some(own) = own else { return };
    let number = |rank: usize| if rank == 0 && root_sat_out { root } else { rank + rank.min(pairs) };
    let survivors = call.view(own, size, Numbering::Given(&number));
    let root = if root_sat_out { 0 } else { call.folded_rank(root) };
    for distance in distances(size).rev() {
        let (peer, held_by) = (own ^ distance, |rank| cut.span(held(Order::Near, rank, distance, size)));
        if (own ^ root) & distance == 0 {
            survivors.recv(held_by(peer), peer).await;
            continue;
        }
        survivors.send(held_by(own), peer).await;
        if after == AfterSending::Stop {
            break;
        }
    }
}

/// Rabenseifner's first phase, for any size: in a fold, pairs share the work of combining, and the even ranks go on
/// to halve. Returns the cut of the partial result.
pub(crate) async fn fold_and_halve(call: &CollectiveCall<'_>, operands: &Operands) -> Blocks {
    if let Some(partner) = call.fold_partner() {
        let halves = Blocks::split(operands.partial, 2, Split::Halved);
        halve(&call.line(1, 2), operands, &halves, Order::Near).await;
        let upper = halves.block(1);
        if partner < call.rank() { call.send(upper, partner).await } else { call.recv(upper, partner).await }
    }
    let cut = Blocks::split(operands.partial, call.folded_size(), Split::Halved);
    if let Some(survivors) = call.folded(Survivor::Even) {
        halve(&survivors, operands, &cut, Order::Near).await;
    }
    cut
}
