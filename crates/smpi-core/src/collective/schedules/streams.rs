//! Messages cut into segments, which follow one another down or up a tree.

use super::trees::Node;
use crate::collective::CollectiveCall;
use crate::{Buf, Op, Request};

/// The bytes of memory in one segment of a stream.
pub(crate) const STREAM_SEGMENT: usize = 8192;

/// A vector and the length of its segments, of which the last may be shorter. An empty vector has one.
#[derive(Clone, Copy)]
pub(crate) struct Segments {
    pub(crate) whole: Buf,
    pub(crate) length: usize,
}

impl Segments {
    pub(crate) fn one(whole: Buf) -> Segments {
        Segments { whole, length: whole.count().max(1) }
    }

    /// The whole number of elements that is nearest to `bytes`, or one segment if that is less than an element.
    pub(crate) fn of_bytes(whole: Buf, bytes: usize) -> Segments {
        let size = whole.datatype().size();
        if bytes < size || bytes >= whole.bytes() {
            return Segments::one(whole);
        }
        Segments { whole, length: bytes / size + usize::from(bytes % size > size / 2) }
    }

    /// The full segments of a stream and the tail after them. `None` if it all fits in one.
    pub(crate) fn of_stream(whole: Buf) -> Option<(Segments, Buf)> {
        let length = (STREAM_SEGMENT / (whole.datatype().extent().unsigned_abs() as usize).max(1)).max(1);
        let end = whole.count() - whole.count() % length;
        (whole.count() > length).then(|| (Segments { whole: whole.slice(..end), length }, whole.slice(end..)))
    }

    /// The same segments of another vector.
    pub(crate) fn within(self, other: Buf) -> Segments {
        Segments { whole: other.slice(..self.whole.count()), ..self }
    }

    pub(crate) fn count(self) -> usize {
        self.whole.count().div_ceil(self.length).max(1)
    }

    pub(crate) fn get(self, index: usize) -> Buf {
        self.whole.slice(index * self.length..self.whole.count().min((index + 1) * self.length))
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Buf> {
        (0..self.count()).map(move |index| self.get(index))
    }

    fn receive_all(self, call: &CollectiveCall, from: Option<usize>) -> Vec<Request> {
        from.map_or(Vec::new(), |from| self.iter().map(|segment| call.irecv(segment, from)).collect())
    }
}

/// How a rank passes a segment on to its children.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Forward {
    /// With one blocking send after another.
    Blocking,
    /// It starts the sends, and waits for them later.
    Started,
}

/// Posts every receive, then passes each segment on as it comes. Started sends are waited for at the end.
pub(crate) async fn stream_down(
    call: &CollectiveCall<'_>,
    node: &Node,
    segments: Segments,
    forward: Forward,
) {
    let mut receives = segments.receive_all(call, node.parent).into_iter();
    let mut sends = Vec::new();
    for segment in segments.iter() {
        call.wait_all(receives.next()).await;
        for &child in &node.children {
            match forward {
                Forward::Blocking => call.send(segment, child).await,
                Forward::Started => sends.push(call.isend(segment, child)),
            }
        }
    }
    call.wait_all(sends).await;
}

/// A link of a chain: posts every receive, then adds each segment of `own` to what comes and starts sending that on.
///
/// The chain's first rank sends `own` as it is. The others hold `partial`, which ends as their result.
pub(crate) async fn stream_up(
    call: &CollectiveCall<'_>,
    (from, to): (Option<usize>, Option<usize>),
    op: Op,
    own: Segments,
    partial: Buf,
) {
    let outgoing = if from.is_some() { own.within(partial) } else { own };
    let mut receives = outgoing.receive_all(call, from).into_iter();
    let mut sends = Vec::new();
    for (own, outgoing) in own.iter().zip(outgoing.iter()) {
        if let Some(receive) = receives.next() {
            call.wait(receive).await;
            call.combine_lower(op, own, outgoing);
        }
        sends.extend(to.map(|to| call.isend(outgoing, to)));
    }
    call.wait_all(sends).await;
}

/// Keeps one receive posted ahead, and has passed a segment on before it waits for the next.
pub(crate) async fn window_down(
    call: &CollectiveCall<'_>,
    node: &Node,
    segments: Segments,
    forward: Forward,
) {
    let post = |index| {
        node.parent.filter(|_| index < segments.count()).map(|from| call.irecv(segments.get(index), from))
    };
    let mut pending = post(0);
    for (index, segment) in segments.iter().enumerate() {
        call.wait_all(std::mem::replace(&mut pending, post(index + 1))).await;
        match forward {
            Forward::Started => {
                call.wait_all(node.children.iter().map(|&child| call.isend(segment, child))).await
            }
            Forward::Blocking => {
                for &child in &node.children {
                    call.send(segment, child).await;
                }
            }
        }
    }
}

/// Combines each segment of `partial` with each child's in turn, as the lower operand, with one receive posted ahead.
/// A finished segment goes up with a blocking send.
///
/// A leaf only reads `partial`. Other ranks hold two incoming segments.
pub(crate) async fn window_up(call: &CollectiveCall<'_>, node: &Node, op: Op, partial: Segments) {
    let children = node.children.len();
    let inboxes = call.temporary_operands(partial.get(0), (children * partial.count()).min(2));
    let inbox = |step: usize| inboxes.block(step % 2).slice(..partial.get(step / children).count());
    let post = |step| {
        (step < children * partial.count()).then(|| call.irecv(inbox(step), node.children[step % children]))
    };
    let mut pending = post(0);
    for (index, segment) in partial.iter().enumerate() {
        for step in index * children..(index + 1) * children {
            call.wait_all(std::mem::replace(&mut pending, post(step + 1))).await;
            call.combine_lower(op, inbox(step), segment);
        }
        if let Some(parent) = node.parent {
            call.send(segment, parent).await;
        }
    }
}
