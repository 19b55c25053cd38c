//! Collectives on intercommunicators, as bursts. Every message goes from one group to the other.
//!
//! Here a call's size is that of the remote group, and its rank is this rank's in the local one.

use crate::collective::algorithms::bursts::fold;
use crate::collective::{
    Allgather, Allreduce, Alltoall, Bcast, Blocks, CollectiveCall, Gather, Invocation, Reduce, ReduceScatter,
    Scatter,
};
use crate::mpi::{Access, World};
use crate::{Buf, Comm, Error, Op, PROC_NULL, ROOT, Result};

impl Invocation {
    /// Checks what matters on this rank, and nulls what does not.
    pub(crate) fn check_across(&mut self, world: &mut World, comm: Comm) -> Result<()> {
        let (local, state) = (world.local_members(comm)?.len(), world.comm(comm)?);
        let (rank, remote) = (state.rank as usize, state.peers.len());
        let mut check = Check { world, remote };
        match self {
            Self::Barrier => Ok(()),
            Self::Bcast(Bcast { data, root }) => {
                let (is_root, is_leaf) = check.roles(*root)?;
                check.buf(data, is_root || is_leaf, if is_root { Access::Read } else { Access::Write })
            }
            Self::Reduce(Reduce { send, receive, op, root }) => {
                let (is_root, is_leaf) = check.roles(*root)?;
                check.buf(send, is_leaf, Access::Read)?;
                check.buf(receive, is_root, Access::Write)?;
                if *root == PROC_NULL {
                    // A live op, for a non-blocking call to hold.
                    *op = Op::SUM;
                    return Ok(());
                }
                check.world.check_op(*op, if is_root { receive } else { send }.datatype())
            }
            Self::Allreduce(Allreduce { send, receive, op }) => {
                check.buf(send, true, Access::Read)?;
                check.buf(receive, true, Access::Write)?;
                check.world.check_op(*op, receive.datatype())
            }
            Self::ReduceScatter(ReduceScatter { send, receive, op }) => {
                drop(send.pieces(local)?);
                let own = send.block(rank);
                *receive = receive.typed(own.count(), own.datatype());
                check.buf(&mut send.span(0..local), true, Access::Read)?;
                check.buf(receive, true, Access::Write)?;
                // From here on the blocks are what comes before this rank's, its own, and what comes after.
                *send = Blocks::packed(
                    send.span(0..local),
                    [0..rank, rank..rank + 1, rank + 1..local].map(|ranks| send.span(ranks).count()),
                );
                check.world.check_op(*op, own.datatype())
            }
            Self::Gather(Gather { send, receive, root }) | Self::Gatherv(Gather { send, receive, root }) => {
                let (is_root, is_leaf) = check.roles(*root)?;
                check.buf(send, is_leaf, Access::Read)?;
                check.blocks(receive, is_root, Access::Write)
            }
            Self::Scatter(Scatter { send, receive, root })
            | Self::Scatterv(Scatter { send, receive, root }) => {
                let (is_root, is_leaf) = check.roles(*root)?;
                check.blocks(send, is_root, Access::Read)?;
                check.buf(receive, is_leaf, Access::Write)
            }
            Self::Allgather(Allgather { send, receive }) | Self::Allgatherv(Allgather { send, receive }) => {
                check.buf(send, true, Access::Read)?;
                check.blocks(receive, true, Access::Write)
            }
            Self::Alltoall(Alltoall { send, receive })
            | Self::Alltoallv(Alltoall { send, receive })
            | Self::Alltoallw(Alltoall { send, receive }) => {
                check.blocks(send, true, Access::Read)?;
                check.blocks(receive, true, Access::Write)
            }
            Self::Scan(_) | Self::Exscan(_) | Self::Neighbor(_) => Err(Error::Comm),
        }
    }

    pub(crate) async fn run_across(self, call: &CollectiveCall<'_>) {
        match self {
            Self::Barrier => barrier(call).await,
            Self::Bcast(Bcast { data, root: ROOT }) => send_to_all(call, |_| data).await,
            Self::Reduce(Reduce { receive, op, root: ROOT, .. }) => {
                let operands = call.temporary_blocks(receive, call.size());
                receive_from_all(call, &operands).await;
                fold(call, op, &operands, call.size(), receive).await;
            }
            Self::Gather(Gather { receive, root: ROOT, .. })
            | Self::Gatherv(Gather { receive, root: ROOT, .. }) => {
                receive_from_all(call, &receive).await;
            }
            Self::Scatter(Scatter { send, root: ROOT, .. })
            | Self::Scatterv(Scatter { send, root: ROOT, .. }) => {
                send_to_all(call, |peer| send.block(peer)).await;
            }
            Self::Bcast(Bcast { data: receive, root })
            | Self::Scatter(Scatter { receive, root, .. })
            | Self::Scatterv(Scatter { receive, root, .. }) => call.recv(receive, root).await,
            Self::Reduce(Reduce { send, root, .. })
            | Self::Gather(Gather { send, root, .. })
            | Self::Gatherv(Gather { send, root, .. }) => call.send(send, root).await,
            Self::Allreduce(Allreduce { send, receive, op }) => {
                let operands = call.temporary_blocks(receive, call.size());
                trade_with_all(call, |_| send, &operands).await;
                fold(call, op, &operands, call.size(), receive).await;
            }
            Self::ReduceScatter(ReduceScatter { send, receive, op }) => {
                // A sender does not know how the other group shares out the result, so it sends its whole operand.
                let whole = send.span(0..3);
                let operands = call.temporary_blocks(whole, call.size());
                trade_with_all(call, |_| whole, &operands).await;
                let own = (0..call.size()).map(|peer| send.at(operands.block(peer)).block(1));
                fold(call, op, &Blocks::separate(own), call.size(), receive).await;
            }
            Self::Allgather(Allgather { send, receive }) | Self::Allgatherv(Allgather { send, receive }) => {
                trade_with_all(call, |_| send, &receive).await;
            }
            Self::Alltoall(Alltoall { send, receive })
            | Self::Alltoallv(Alltoall { send, receive })
            | Self::Alltoallw(Alltoall { send, receive }) => {
                trade_with_all(call, |peer| send.block(peer), &receive).await;
            }
            Self::Scan(_) | Self::Exscan(_) | Self::Neighbor(_) => {}
        }
    }
}

/// Each group reports to the other's rank 0. Those two tell each other, and release the groups.
async fn barrier(call: &CollectiveCall<'_>) {
    let report = call.isend(Buf::NULL, 0);
    if call.rank() == 0 {
        receive_from_all(call, &Blocks::NULL).await;
        call.wait_all([call.isend(Buf::NULL, 0), call.irecv(Buf::NULL, 0)]).await;
    }
    let release = call.irecv(Buf::NULL, 0);
    if call.rank() == 0 {
        send_to_all(call, |_| Buf::NULL).await;
    }
    call.wait_all([report, release]).await;
}

async fn send_to_all(call: &CollectiveCall<'_>, outgoing: impl Fn(usize) -> Buf) {
    call.wait_all((0..call.size()).map(|peer| call.isend(outgoing(peer), peer))).await;
}

async fn receive_from_all(call: &CollectiveCall<'_>, incoming: &Blocks) {
    call.wait_all((0..call.size()).map(|peer| call.irecv(incoming.block(peer), peer))).await;
}

async fn trade_with_all(call: &CollectiveCall<'_>, outgoing: impl Fn(usize) -> Buf, incoming: &Blocks) {
    let both = |peer| [call.isend(outgoing(peer), peer), call.irecv(incoming.block(peer), peer)];
    call.wait_all((0..call.size()).flat_map(both)).await;
}

struct Check<'w> {
    world: &'w mut World,
    remote: usize,
}

impl Check<'_> {
    /// Whether this rank is the root, and whether it is in the group that faces the root.
    fn roles(&self, root: usize) -> Result<(bool, bool)> {
        let roles = (root == ROOT, root < self.remote);
        if roles == (false, false) && root != PROC_NULL { Err(Error::Root) } else { Ok(roles) }
    }

    fn buf(&mut self, buf: &mut Buf, matters: bool, access: Access) -> Result<()> {
        if !matters {
            *buf = Buf::NULL;
        }
        self.world.check_buf(*buf, access)
    }

    fn blocks(&mut self, blocks: &mut Blocks, matters: bool, access: Access) -> Result<()> {
        if !matters {
            *blocks = Blocks::NULL;
        }
        blocks.pieces(self.remote)?.try_for_each(|piece| self.world.check_buf(piece, access))
    }
}
