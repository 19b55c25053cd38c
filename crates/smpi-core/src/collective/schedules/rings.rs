//! Blocks that travel from neighbour to neighbour.

use crate::collective::{Blocks, CollectiveCall};
use crate::{Buf, Op};

/// In each step a rank passes its newest block to the right. It starts with block `rank + lead`.
pub(crate) async fn ring(call: &CollectiveCall<'_>, blocks: &Blocks, lead: usize) {
    let block = |steps_back| blocks.block((call.before(steps_back) + lead) % call.size());
    for step in 1..call.size() {
        call.exchange(block(step - 1), call.after(1), block(step), call.before(1)).await;
    }
}

/// A ring in which a rank adds its own part to each block before passing it on, and ends with block `rank` complete.
///
/// It holds one incoming block, like the longest of `partial`. The op must be commutative.
pub(crate) async fn ring_reduce(call: &CollectiveCall<'_>, op: Op, partial: &Blocks) {
    let block = |steps_back| partial.block(call.before(steps_back));
    let inbox = call.temporary(longest(call, &block));
    for step in 1..call.size() {
        let incoming = inbox.slice(..block(step + 1).count());
        call.exchange(block(step), call.after(1), incoming, call.before(1)).await;
        call.combine_lower(op, incoming, block(step + 1));
    }
}

/// As [`ring_reduce`], with the next receive posted ahead and blocking sends, so it holds two incoming blocks.
///
/// It starts by sending `block(0)`, and ends with `block(size - 1)` complete.
pub(crate) async fn ring_reduce_ahead(call: &CollectiveCall<'_>, op: Op, block: &dyn Fn(usize) -> Buf) {
    let inboxes = call.temporary_operands(longest(call, block), (call.size() - 1).min(2));
    let inbox = |step: usize| inboxes.block((step - 1) % 2).slice(..block(step).count());
    let post = |step| (step < call.size()).then(|| call.irecv(inbox(step), call.before(1)));
    let mut pending = post(1);
    for step in 1..call.size() {
        call.send(block(step - 1), call.after(1)).await;
        call.wait_all(std::mem::replace(&mut pending, post(step + 1))).await;
        call.combine_lower(op, inbox(step), block(step));
    }
}

fn longest(call: &CollectiveCall, block: &dyn Fn(usize) -> Buf) -> Buf {
    (0..call.size()).map(block).max_by_key(|block| block.count()).unwrap_or(Buf::NULL)
}

/// Partners swap their own blocks, then ranks swap pairs of blocks with each neighbour in turn. The size is even.
pub(crate) async fn neighbours(call: &CollectiveCall<'_>, row: &Blocks) {
    let (rank, partner) = (call.rank(), call.rank() ^ 1);
    call.exchange(row.block(rank), partner, row.block(partner), partner).await;
    let pair_of = |rank: usize| row.span(rank & !1..(rank | 1) + 1);
    let mut newest = pair_of(rank);
    for step in 1..call.size() / 2 {
        let towards = |steps| if step % 2 == rank % 2 { call.after(steps) } else { call.before(steps) };
        let incoming = pair_of(towards(2 * step.div_ceil(2)));
        call.exchange(newest, towards(1), incoming, towards(1)).await;
        newest = incoming;
    }
}
