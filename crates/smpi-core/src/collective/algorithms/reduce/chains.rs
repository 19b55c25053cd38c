//! Reduces along chains of ranks, for commutative ops. A vector longer than a segment is streamed, and what is left
//! after its full segments goes through `default`.

use super::hand_to_root;
use crate::Buf;
use crate::collective::schedules::arrival::{Poll, Seat, Usher};
use crate::collective::schedules::streams::{self, Segments};
use crate::collective::{CollectiveCall, Reduce};

const HEADER_BYTES: usize = 4096;

/// One chain of all ranks, which ends at the root. The ranks inside it hold their partial result.
pub(super) async fn in_rank_order(call: &CollectiveCall<'_>, arguments: Reduce) {
    let chain = call.rooted_at(arguments.root);
    let (from, to) =
        (Some(chain.rank() + 1).filter(|&from| from < chain.size()), chain.rank().checked_sub(1));
    if call.size() == 1 {
        return call.copy(arguments.send, arguments.receive);
    }
    link(&chain, &arguments, (from, to)).await;
    reduce_tail(call, &arguments).await;
}

/// Each batch of ranks that rank 0 finds forms a chain that ends there, so that early ranks need not wait for late ones.
///
/// Every rank holds a header. Rank 0 also holds one incoming segment, and the result unless it is the root.
pub(super) async fn in_arrival_order(call: &CollectiveCall<'_>, arguments: Reduce) {
    let header = call.temporary_bytes(HEADER_BYTES);
    let mut result = Buf::NULL;
    if call.rank() == 0 {
        result = super::partial_result(call, &arguments, false);
        serve_batches(call, &arguments, header, result).await;
    } else {
        let seat = Seat::take(call).await;
        call.recv(header, seat.previous().unwrap_or(0)).await;
        if let Some(next) = seat.next() {
            call.send(header, next).await;
        }
        link(call, &arguments, (seat.previous(), seat.next().or(Some(0)))).await;
    }
    hand_to_root(call, &arguments, 0, result).await;
    reduce_tail(call, &arguments).await;
}

async fn serve_batches(call: &CollectiveCall<'_>, arguments: &Reduce, header: Buf, result: Buf) {
    let (segments, poll) = match Segments::of_stream(result) {
        Some((segments, _)) => (segments, Poll::Rescan { passes: 1, restart: 2 }),
        None => (Segments::one(result), Poll::Patient),
    };
    let (mut usher, inbox) = (Usher::new(call, poll), call.temporary(segments.get(0)));
    while let Some(batch) = usher.next_batch().await {
        call.send(header, batch[0]).await;
        for segment in segments.iter() {
            call.recv(inbox, batch[batch.len() - 1]).await;
            call.combine_lower(arguments.op, inbox, segment);
        }
    }
}

/// Adds this rank's operand to what comes from one rank, and sends that to another or keeps it as the result.
async fn link(
    call: &CollectiveCall<'_>,
    &Reduce { send, receive, op, .. }: &Reduce,
    ends: (Option<usize>, Option<usize>),
) {
    let partial = match ends {
        (None, _) => send,
        (_, None) => receive,
        _ => call.temporary(send),
    };
    if let Some((segments, _)) = Segments::of_stream(send) {
        return streams::stream_up(call, ends, op, segments, partial).await;
    }
    if let Some(from) = ends.0 {
        call.recv(partial, from).await;
        call.combine_lower(op, send, partial);
    }
    if let Some(to) = ends.1 {
        call.send(partial, to).await;
    }
}

async fn reduce_tail(call: &CollectiveCall<'_>, arguments: &Reduce) {
    if let Some((segments, send)) = Segments::of_stream(arguments.send).filter(|(_, tail)| tail.count() > 0) {
        let receive = arguments.receive.slice(segments.whole.count()..);
        call.reduce_by("default", Reduce { send, receive, ..*arguments }).await;
    }
}
