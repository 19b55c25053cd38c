//! Describes a program's collective as a trace line would.

use crate::collective::{
    Allgather, Allreduce, Alltoall, Bcast, Blocks, Gather, Invocation, Reduce, ReduceScatter, Scatter,
};
use crate::ledger::ObjectId;
use crate::mpi::{Happening, World};
use crate::trace::{Collective, Counts, Elements, TypeCode};
use crate::{Buf, Comm};

impl World {
    /// Traces a checked collective. A non-blocking one has a `request`.
    #[inline]
    pub(crate) fn trace_collective(
        &mut self,
        comm: Comm,
        invocation: &Invocation,
        request: Option<ObjectId>,
    ) {
        self.trace(|world| {
            let (rank, size) = (world.caller() as usize, world.ranks.len());
            let is_like_world = world.comm(comm).is_ok_and(|state| {
                state.peers.len() == size && (0..size).all(|peer| state.peers.get(peer) == Some(peer as u32))
            });
            Happening::Collective(is_like_world.then(|| describe(invocation, rank, size)).flatten(), request)
        });
    }
}

/// `None` if a replay would not do the same.
fn describe(invocation: &Invocation, rank: usize, size: usize) -> Option<Collective> {
    let listed = |blocks: &Blocks| {
        let counts = (0..size).map(|peer| elements(blocks.block(peer)).count).collect();
        Box::new(Counts { counts, datatype: elements(blocks.block(rank)).datatype })
    };
    let own = |blocks: &Blocks| elements(blocks.block(rank));
    let or_own = |buf: Buf, blocks: &Blocks| if buf.is_in_place() { own(blocks) } else { elements(buf) };
    let flops = 0.0;
    Some(match *invocation {
        Invocation::Reduce(Reduce { op, receive, .. })
        | Invocation::Allreduce(Allreduce { op, receive, .. })
        | Invocation::ReduceScatter(ReduceScatter { op, receive, .. })
            if !op.is_commutative() || !receive.datatype().is_predefined() =>
        {
            return None;
        }
        Invocation::Barrier => Collective::Barrier,
        Invocation::Bcast(Bcast { data, root }) => {
            Collective::Bcast { data: elements(data), root: root as u32 }
        }
        Invocation::Reduce(Reduce { receive, root, .. }) => {
            Collective::Reduce { data: elements(receive), flops, root: root as u32 }
        }
        Invocation::Allreduce(Allreduce { receive, .. }) => {
            Collective::Allreduce { data: elements(receive), flops }
        }
        Invocation::Scan(Allreduce { receive, .. }) => Collective::Scan { data: elements(receive), flops },
        Invocation::Exscan(Allreduce { receive, .. }) => {
            Collective::Exscan { data: elements(receive), flops }
        }
        Invocation::ReduceScatter(ReduceScatter { ref send, .. }) => {
            Collective::ReduceScatter { receive: listed(send), flops }
        }
        Invocation::Gather(Gather { send, ref receive, root }) => {
            Collective::Gather { send: or_own(send, receive), receive: own(receive), root: root as u32 }
        }
        Invocation::Gatherv(Gather { send, ref receive, root }) => {
            Collective::Gatherv { send: or_own(send, receive), receive: listed(receive), root: root as u32 }
        }
        Invocation::Scatter(Scatter { ref send, receive, root }) => {
            Collective::Scatter { send: own(send), receive: or_own(receive, send), root: root as u32 }
        }
        Invocation::Scatterv(Scatter { ref send, receive, root }) => {
            Collective::Scatterv { send: listed(send), receive: or_own(receive, send), root: root as u32 }
        }
        Invocation::Allgather(Allgather { send, ref receive }) => {
            Collective::Allgather { send: or_own(send, receive), receive: own(receive) }
        }
        Invocation::Allgatherv(Allgather { send, ref receive }) => {
            Collective::Allgatherv { send: or_own(send, receive), receive: listed(receive) }
        }
        Invocation::Alltoall(Alltoall { ref send, ref receive }) => Collective::Alltoall {
            send: own(if send.is_in_place() { receive } else { send }),
            receive: own(receive),
        },
        Invocation::Alltoallv(Alltoall { ref send, ref receive }) => Collective::Alltoallv {
            send: listed(if send.is_in_place() { receive } else { send }),
            receive: listed(receive),
        },
        Invocation::Alltoallw(_) | Invocation::Neighbor(_) => return None,
    })
}

/// Keeps the count where some predefined type has the element's size, since algorithms cut data by elements.
fn elements(buf: Buf) -> Elements {
    let has_size = |code: &TypeCode| code.size() > 1 && code.size() == buf.datatype().size() as u64;
    match TypeCode::all().find(has_size) {
        Some(datatype) => Elements { count: buf.count() as u64, datatype },
        None => Elements { count: buf.bytes() as u64, datatype: TypeCode::BYTE },
    }
}
