//! The neighbour collectives: one burst along the edges of a topology.

use crate::collective::{Blocks, CollectiveCall};
use crate::mpi::{Access, Neighborhood, World};
use crate::{Buf, Comm, Result};

/// The arguments of any neighbour collective.
#[derive(Clone)]
pub(crate) struct NeighborExchange {
    pub(crate) send: Blocks,
    pub(crate) receive: Blocks,
    /// Whether every destination gets the first block of `send`.
    is_allgather: bool,
    /// Known once the arguments have been checked.
    neighborhood: Option<Neighborhood>,
}

impl NeighborExchange {
    pub(crate) fn allgather(send: Buf, receive: Blocks) -> Box<Self> {
        Box::new(Self { send: Blocks::even(send), receive, is_allgather: true, neighborhood: None })
    }

    pub(crate) fn alltoall(send: Blocks, receive: Blocks) -> Box<Self> {
        Box::new(Self { send, receive, is_allgather: false, neighborhood: None })
    }

    /// Checks the blocks, and nulls a side that has no edge.
    pub(crate) fn check(&mut self, world: &mut World, comm: Comm) -> Result<()> {
        let neighborhood = world.neighborhood(comm)?;
        let outgoing = neighborhood.destinations.len();
        let sides = [
            (&mut self.send, if self.is_allgather { outgoing.min(1) } else { outgoing }, Access::Read),
            (&mut self.receive, neighborhood.sources.len(), Access::Write),
        ];
        for (blocks, count, access) in sides {
            if count == 0 {
                *blocks = Blocks::NULL;
            }
            blocks.pieces(count)?.try_for_each(|piece| world.check_buf(piece, access))?;
        }
        self.neighborhood = Some(neighborhood);
        Ok(())
    }

    pub(crate) async fn run(self, call: &CollectiveCall<'_>) {
        let Some(Neighborhood { sources, destinations, is_paired }) = &self.neighborhood else { return };
        // On a ring of one or two ranks both of a pair are the same peer, and what it sends backwards comes from ahead.
        let receives = (0..sources.len())
            .map(|edge| edge ^ usize::from(*is_paired))
            .map(|edge| call.irecv(self.receive.block(edge), sources[edge]));
        let sends = destinations
            .iter()
            .enumerate()
            .map(|(edge, &peer)| call.isend(self.send.block(if self.is_allgather { 0 } else { edge }), peer));
        call.wait_all(receives.chain(sends)).await;
    }
}
