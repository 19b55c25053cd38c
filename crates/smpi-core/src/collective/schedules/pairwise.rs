//! Every rank has a block for every other, and they meet one peer, or a few, at a time.

use crate::Buf;
use crate::collective::{Barrier, Blocks, CollectiveCall};

/// Whom a rank meets in step `i`.
#[derive(Clone, Copy)]
pub(crate) enum Pairing {
    /// It sends to `rank + i` and receives from `rank - i`.
    Shift,
    /// It swaps with `rank ^ i`, which needs a power of two of ranks.
    Xor,
}

/// What keeps the ranks in step.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pacing {
    Free,
    /// The configured barrier, once at the start.
    OneBarrier,
    /// The configured barrier before each step, the local copy included.
    Barriers,
    /// One byte between steps, to the rank that sends next.
    Handshakes,
}

impl Pairing {
    /// The destination and the source.
    pub(crate) fn peers(self, call: &CollectiveCall, step: usize) -> (usize, usize) {
        match self {
            Pairing::Shift => (call.after(step), call.before(step)),
            Pairing::Xor => (call.rank() ^ step, call.rank() ^ step),
        }
    }
}

/// One exchange in each step, after a local copy.
pub(crate) async fn steps(
    call: &CollectiveCall<'_>,
    outgoing: &dyn Fn(usize) -> Buf,
    incoming: &Blocks,
    pairing: Pairing,
    pacing: Pacing,
) {
    let tokens = (pacing == Pacing::Handshakes).then(|| call.temporary_row(1, 2));
    for step in 0..call.size() {
        let (to, from) = pairing.peers(call, step);
        if pacing == Pacing::Barriers || (pacing == Pacing::OneBarrier && step == 0) {
            call.barrier(Barrier).await;
        } else if let Some(tokens) = tokens.as_ref().filter(|_| step > 1) {
            call.exchange(tokens.block(0), from, tokens.block(1), to).await;
        }
        call.exchange(outgoing(to), to, incoming.block(from), from).await;
    }
}

/// Four peers at a time, starting `first` places away: receives from the ranks after, sends to those before.
pub(crate) async fn batches(call: &CollectiveCall<'_>, outgoing: &Blocks, incoming: &Blocks, first: usize) {
    for start in (0..call.size()).step_by(4) {
        let offsets = start.max(first)..call.size().min(start + 4);
        let sources = offsets.clone().map(|offset| call.after(offset));
        let receives = sources.map(|peer| call.irecv(incoming.block(peer), peer));
        let sends =
            offsets.map(|offset| call.before(offset)).map(|peer| call.isend(outgoing.block(peer), peer));
        call.wait_all(receives.chain(sends)).await;
    }
}
