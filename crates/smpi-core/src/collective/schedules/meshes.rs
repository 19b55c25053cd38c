//! Ranks laid out in a mesh, which exchange along one axis after another.

use crate::Buf;
use crate::collective::{Blocks, CollectiveCall};

/// The axes of a mesh, starting with that of consecutive ranks.
pub(crate) struct Mesh(pub(crate) Vec<Axis>);

#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub(crate) stride: usize,
    length: usize,
    /// Whether peers are served from the next one on, and not in rank order.
    starts_at_next: bool,
}

impl Mesh {
    /// Rows and columns, as near to a square as the size allows.
    pub(crate) fn flat(size: usize) -> Option<Mesh> {
        let side = (size.isqrt()..=size / 2).find(|&side| size.is_multiple_of(side))?;
        let row = side.max(size / side);
        Some(Mesh(vec![Axis::new(1, row), Axis::new(row, size / row)]))
    }

    /// Square planes, as near to a cube as the size allows.
    pub(crate) fn cubic(size: usize) -> Option<Mesh> {
        let cube_root = (1..).take_while(|side| side * side * side <= size).count();
        let side = (cube_root..=size.isqrt().min(size / 3)).find(|&side| size.is_multiple_of(side * side))?;
        let across = Axis { starts_at_next: true, ..Axis::new(side * side, size / (side * side)) };
        Some(Mesh(vec![Axis::new(1, side), Axis::new(side, side), across]))
    }
}

impl Axis {
    fn new(stride: usize, length: usize) -> Axis {
        Axis { stride, length, starts_at_next: false }
    }

    /// The blocks that `rank` has gathered along the axes before this one.
    pub(crate) fn gathered_by(self, rank: usize, row: &Blocks) -> Buf {
        let start = rank - rank % self.stride;
        row.span(start..start + self.stride)
    }

    /// Posts a receive from each peer on this axis, sends to each with a blocking send, then waits.
    pub(crate) async fn exchange(
        self,
        call: &CollectiveCall<'_>,
        outgoing: &dyn Fn(usize) -> Buf,
        incoming: &dyn Fn(usize) -> Buf,
    ) {
        let own = call.rank() / self.stride % self.length;
        let (origin, first) = (call.rank() - own * self.stride, if self.starts_at_next { own } else { 0 });
        let positions = (first..self.length).chain(0..first).filter(|&position| position != own);
        let peers = positions.map(|position| origin + position * self.stride);
        let receives: Vec<_> = peers.clone().map(|peer| call.irecv(incoming(peer), peer)).collect();
        for peer in peers {
            call.send(outgoing(peer), peer).await;
        }
        call.wait_all(receives).await;
    }
}

/// Fills a row of blocks, of which each rank has its own, along each of `axes` in turn.
pub(crate) async fn allgather(call: &CollectiveCall<'_>, axes: &[Axis], row: &Blocks) {
    for axis in axes {
        axis.exchange(call, &|_| axis.gathered_by(call.rank(), row), &|peer| axis.gathered_by(peer, row))
            .await;
    }
}
