//! Broadcasts from rank 0 that serve ranks as they arrive, so that early ones need not wait for late ones.
//!
//! Every rank holds a header.

use super::{finish_stream, via_rank_zero};
use crate::collective::schedules::arrival::{Poll, Seat, Usher};
use crate::collective::schedules::rings;
use crate::collective::schedules::streams::{self, Forward, Segments};
use crate::collective::schedules::trees::{self, Node};
use crate::collective::toolkit::blocks::Split;
use crate::collective::toolkit::views::Numbering;
use crate::collective::{Bcast, Blocks, CollectiveCall};

const CHAIN_HEADER_BYTES: usize = 4096;
const SCATTER_HEADER_BYTES: usize = 512;
const THREE_PASSES: Poll = Poll::Rescan { passes: 3, restart: 1 };

/// Rank 0 never idles: when nobody new has come, it serves the next rank regardless.
pub(super) async fn eager_chains(call: &CollectiveCall<'_>, arguments: Bcast) {
    let (packed, header) = (via_rank_zero(call, arguments).await, call.temporary_bytes(CHAIN_HEADER_BYTES));
    let stream = Segments::of_stream(packed.bytes).map(|(segments, _)| segments);
    if call.rank() == 0 {
        let mut usher = Usher::new(call, Poll::Sweep);
        while let Some(batch) = usher.next_batch().await {
            for message in [header].into_iter().chain(stream.unwrap_or(Segments::one(packed.bytes)).iter()) {
                call.send(message, batch[0]).await;
            }
        }
    } else if let Some(segments) = stream {
        let node = Seat::take(call).await.in_chain();
        trees::down(call, &node, header).await;
        streams::stream_down(call, &node, segments, Forward::Started).await;
    } else {
        let seat = Seat::take(call).await;
        for message in [header, packed.bytes] {
            call.recv(message, seat.previous().unwrap_or(0)).await;
        }
        if let Some(next) = seat.next() {
            call.send(header, next).await;
            call.send(packed.bytes, next).await;
        }
    }
    finish_stream(call, &packed, arguments.root).await;
}

/// Rank 0 serves only ranks that have come, and looks three times for each batch.
pub(super) async fn patient_chains(call: &CollectiveCall<'_>, arguments: Bcast) {
    let (packed, header) = (via_rank_zero(call, arguments).await, call.temporary_bytes(CHAIN_HEADER_BYTES));
    let segments =
        Segments::of_stream(packed.bytes).map_or(Segments::one(packed.bytes), |(segments, _)| segments);
    let pass_on = async |node: Node| {
        trees::down(call, &node, header).await;
        streams::stream_down(call, &node, segments, Forward::Started).await;
    };
    if call.rank() == 0 {
        let mut usher = Usher::new(call, THREE_PASSES);
        while let Some(batch) = usher.next_batch().await {
            pass_on(Node { parent: None, children: batch[..1].into() }).await;
        }
    } else {
        pass_on(Seat::take(call).await.in_chain()).await;
    }
    finish_stream(call, &packed, arguments.root).await;
}

/// Rank 0 gives each member of a batch one piece, and the members pass those round a ring.
pub(super) async fn scatters(call: &CollectiveCall<'_>, arguments: Bcast) {
    let (packed, header) = (via_rank_zero(call, arguments).await, call.temporary_bytes(SCATTER_HEADER_BYTES));
    let pieces_for = |batch: &[usize]| Blocks::split(packed.bytes, batch.len(), Split::RemainderLast);
    if call.rank() == 0 {
        let mut usher = Usher::new(call, THREE_PASSES);
        while let Some(batch) = usher.next_batch().await {
            for &member in batch.iter() {
                call.send(header, member).await;
            }
            for (position, &member) in batch.iter().enumerate() {
                call.send(pieces_for(&batch).block(position), member).await;
            }
        }
    } else {
        let Seat { batch, position } = Seat::take(call).await;
        let (pieces, member) = (pieces_for(&batch), |position: usize| batch[position]);
        call.recv(header, 0).await;
        call.recv(pieces.block(position), 0).await;
        rings::ring(&call.view(position, batch.len(), Numbering::Given(&member)), &pieces, 0).await;
    }
    packed.unpack(call);
}
