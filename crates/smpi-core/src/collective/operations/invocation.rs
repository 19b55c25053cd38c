//! A collective as the program called it: checked, rid of `MPI_IN_PLACE`, and handed to an algorithm.
//!
//! Blocking calls, non-blocking calls and replayed actions all come through here.

use super::neighbors::NeighborExchange;
use crate::collective::algorithms::bursts;
use crate::collective::selection::dispatch::nothing;
use crate::collective::selection::registry::Arguments;
use crate::collective::toolkit::call::Scope;
use crate::collective::{
    AlgorithmFuture, Allgather, Allreduce, Alltoall, Barrier, Bcast, Blocks, CollectiveCall, Gather, Reduce,
    ReduceScatter, Scatter,
};
use crate::ledger::ObjectId;
use crate::mpi::{Access, World};
use crate::{Buf, Comm, Datatype, Error, Op, Rank, Result};

#[derive(Clone)]
pub(crate) enum Invocation {
    Barrier,
    Bcast(Bcast),
    Reduce(Reduce),
    Allreduce(Allreduce),
    Scan(Allreduce),
    Exscan(Allreduce),
    ReduceScatter(ReduceScatter),
    Gather(Gather),
    Gatherv(Gather),
    Scatter(Scatter),
    Scatterv(Scatter),
    Allgather(Allgather),
    Allgatherv(Allgather),
    Alltoall(Alltoall),
    Alltoallv(Alltoall),
    Alltoallw(Alltoall),
    Neighbor(Box<NeighborExchange>),
}

impl Rank {
    /// Carries out a blocking collective.
    #[expect(clippy::manual_async_fn, reason = "an `async fn` would keep its arguments twice, on every rank")]
    pub(crate) fn run_collective(
        &self,
        comm: Comm,
        mut invocation: Invocation,
    ) -> impl Future<Output = Result<()>> {
        async move {
            invocation.check(&mut self.state(), comm)?;
            self.state().trace_collective(comm, &invocation, None);
            let scope = Scope::new(self);
            let call = scope.begin(comm, invocation.operation())?;
            invocation.notice(&mut self.state(), comm, None);
            if call.is_across() {
                Box::pin(invocation.run_across(&call)).await;
            } else {
                invocation.resolve_buffers(&call);
                invocation.start(&call).await;
            }
            let result = scope.end();
            self.state().collective_returned();
            result
        }
    }
}

impl World {
    pub(crate) fn collective_returned(&mut self) {
        self.ledger.collective_returned(self.tasks.current);
    }
}

impl Invocation {
    /// The first of the numbers that no invocation has, for the collectives that build objects.
    pub(crate) const OTHER_OPERATIONS: u8 = 64;

    pub(crate) fn operation(&self) -> u8 {
        match self {
            Self::Barrier => 0,
            Self::Bcast(_) => 1,
            Self::Reduce(_) => 2,
            Self::Allreduce(_) => 3,
            Self::Scan(_) => 4,
            Self::Exscan(_) => 5,
            Self::ReduceScatter(_) => 6,
            Self::Gather(_) => 7,
            Self::Gatherv(_) => 8,
            Self::Scatter(_) => 9,
            Self::Scatterv(_) => 10,
            Self::Allgather(_) => 11,
            Self::Allgatherv(_) => 12,
            Self::Alltoall(_) => 13,
            Self::Alltoallv(_) => 14,
            Self::Alltoallw(_) => 15,
            Self::Neighbor(_) => 16,
        }
    }

    /// Any collective may hold its ranks until all have come, unless it is among neighbours.
    #[inline]
    pub(crate) fn notice(&self, world: &mut World, comm: Comm, request: Option<ObjectId>) {
        if !matches!(self, Self::Neighbor(_)) {
            world.notice_collective(comm, request);
        }
    }

    /// Checks what matters on this rank, and nulls what does not.
    pub(crate) fn check(&mut self, world: &mut World, comm: Comm) -> Result<()> {
        let state = world.comm(comm)?;
        if state.is_inter() {
            return self.check_across(world, comm);
        }
        let (rank, size) = (state.rank as usize, state.peers.len());
        let is_root = |root: usize| if root < size { Ok(rank == root) } else { Err(Error::Root) };
        let mut sides = Sides { world };
        match self {
            Self::Barrier => Ok(()),
            Self::Neighbor(exchange) => exchange.check(sides.world, comm),
            Self::Bcast(Bcast { data, root }) => {
                sides.world.check_buf(*data, if is_root(*root)? { Access::Read } else { Access::Write })
            }
            Self::Reduce(Reduce { send, receive, op, root }) if !is_root(*root)? => {
                *receive = send.untouchable();
                sides.input_only(*send, Some(*op))
            }
            Self::Exscan(Allreduce { send, receive, op }) if rank == 0 && !send.is_in_place() => {
                *receive = send.untouchable();
                sides.input_only(*send, Some(*op))
            }
            Self::Reduce(Reduce { send, receive, op, .. })
            | Self::Allreduce(Allreduce { send, receive, op })
            | Self::Scan(Allreduce { send, receive, op })
            | Self::Exscan(Allreduce { send, receive, op }) => {
                if !send.is_in_place()
                    && (send.count(), send.datatype()) != (receive.count(), receive.datatype())
                {
                    return Err(Error::Count);
                }
                sides.world.check_op(*op, receive.datatype())?;
                sides.check(one(*send), [*receive])
            }
            Self::ReduceScatter(ReduceScatter { send, receive, op }) => {
                drop(send.pieces(size)?);
                let own = send.block(rank);
                sides.world.check_op(*op, own.datatype())?;
                *receive = receive.typed(own.count(), own.datatype());
                match send.is_in_place() {
                    true => sides.check(None, [send.at(*receive).span(0..size)]),
                    false => sides.check([send.span(0..size)], [*receive]),
                }
            }
            Self::Gather(Gather { send, receive, root }) | Self::Gatherv(Gather { send, receive, root })
                if !is_root(*root)? =>
            {
                *receive = Blocks::even(send.untouchable());
                sides.input_only(*send, None)
            }
            Self::Gather(Gather { send, receive, .. })
            | Self::Gatherv(Gather { send, receive, .. })
            | Self::Allgather(Allgather { send, receive })
            | Self::Allgatherv(Allgather { send, receive }) => sides.check(one(*send), receive.pieces(size)?),
            Self::Scatter(Scatter { send, receive, root })
            | Self::Scatterv(Scatter { send, receive, root }) => {
                if is_root(*root)? {
                    return sides.check(send.pieces(size)?, one(*receive));
                }
                *send = Blocks::even(receive.untouchable());
                sides.check(None, [*receive])
            }
            Self::Alltoall(Alltoall { send, receive })
            | Self::Alltoallv(Alltoall { send, receive })
            | Self::Alltoallw(Alltoall { send, receive }) => {
                let inputs = send.pieces(size)?.filter(|piece| !piece.is_in_place());
                sides.check(inputs, receive.pieces(size)?)
            }
        }
    }

    /// Replaces `MPI_IN_PLACE` with a temporary.
    pub(crate) fn resolve_buffers(&mut self, call: &CollectiveCall) {
        let (rank, size) = (call.rank(), call.size());
        match self {
            Self::Reduce(Reduce { send, receive, .. })
            | Self::Allreduce(Allreduce { send, receive, .. })
            | Self::Scan(Allreduce { send, receive, .. })
            | Self::Exscan(Allreduce { send, receive, .. })
                if send.is_in_place() =>
            {
                *send = call.temporary_copy(*receive);
            }
            Self::ReduceScatter(ReduceScatter { send, receive, .. }) if send.is_in_place() => {
                *send = send.at(call.temporary_copy(send.at(*receive).span(0..size)));
            }
            Self::Gather(Gather { send, receive, .. })
            | Self::Gatherv(Gather { send, receive, .. })
            | Self::Allgather(Allgather { send, receive })
            | Self::Allgatherv(Allgather { send, receive })
                if send.is_in_place() =>
            {
                *send = call.temporary_copy(receive.block(rank));
            }
            Self::Scatter(Scatter { send, receive, .. }) | Self::Scatterv(Scatter { send, receive, .. })
                if receive.is_in_place() =>
            {
                *receive = call.temporary(send.block(rank));
            }
            Self::Alltoall(Alltoall { send, receive })
            | Self::Alltoallv(Alltoall { send, receive })
            | Self::Alltoallw(Alltoall { send, receive })
                if send.is_in_place() =>
            {
                *send = copy_of(call, receive)
            }
            _ => {}
        }
    }

    fn start<'c>(self, call: &'c CollectiveCall<'_>) -> AlgorithmFuture<'c> {
        call.start_configured(match self {
            Self::Barrier => Arguments::Barrier(Barrier),
            Self::Bcast(_) if call.size() == 1 => return nothing(),
            Self::Bcast(arguments) => Arguments::Bcast(arguments),
            Self::Reduce(arguments) => Arguments::Reduce(arguments),
            Self::Allreduce(arguments) => Arguments::Allreduce(arguments),
            Self::ReduceScatter(arguments) => Arguments::ReduceScatter(arguments),
            Self::Gather(arguments) => Arguments::Gather(arguments),
            Self::Scatter(arguments) => Arguments::Scatter(arguments),
            Self::Allgather(arguments) => Arguments::Allgather(arguments),
            Self::Allgatherv(arguments) => Arguments::Allgatherv(arguments),
            Self::Alltoall(arguments) => Arguments::Alltoall(arguments),
            Self::Alltoallv(arguments) => Arguments::Alltoallv(arguments),
            Self::Alltoallw(_)
            | Self::Gatherv(_)
            | Self::Scatterv(_)
            | Self::Scan(_)
            | Self::Exscan(_)
            | Self::Neighbor(_) => return Box::pin(self.run_as_burst(call)),
        })
    }

    /// The one algorithm of the non-blocking collectives, and of those whose algorithm cannot be chosen.
    pub(crate) async fn run_as_burst(self, call: &CollectiveCall<'_>) {
        match self {
            Self::Neighbor(exchange) => exchange.run(call).await,
            Self::Barrier => bursts::barrier(call, Barrier).await,
            Self::Bcast(arguments) => bursts::bcast(call, arguments).await,
            Self::Reduce(arguments) => bursts::reduce(call, arguments).await,
            Self::Allreduce(arguments) => bursts::allreduce(call, arguments).await,
            Self::Scan(arguments) => bursts::scan(call, arguments, true).await,
            Self::Exscan(arguments) => bursts::scan(call, arguments, false).await,
            Self::ReduceScatter(arguments) => bursts::reduce_scatter(call, arguments).await,
            Self::Gather(arguments) | Self::Gatherv(arguments) => bursts::gather(call, arguments).await,
            Self::Scatter(arguments) | Self::Scatterv(arguments) => bursts::scatter(call, arguments).await,
            Self::Allgather(arguments) | Self::Allgatherv(arguments) => {
                bursts::allgather(call, arguments).await
            }
            Self::Alltoall(arguments) => bursts::alltoall(call, arguments).await,
            Self::Alltoallv(arguments) | Self::Alltoallw(arguments) => {
                bursts::alltoallv(call, arguments).await
            }
        }
    }

    /// Replaces each datatype with what `replace` gives for it, and returns the op.
    pub(crate) fn map_datatypes(&mut self, mut replace: impl FnMut(Datatype) -> Datatype) -> Option<&mut Op> {
        let (bufs, blocks, op) = match self {
            Self::Neighbor(exchange) => {
                ([None, None], [Some(&mut exchange.send), Some(&mut exchange.receive)], None)
            }
            Self::Barrier => ([None, None], [None, None], None),
            Self::Bcast(Bcast { data, .. }) => ([Some(data), None], [None, None], None),
            Self::Reduce(Reduce { send, receive, op, .. })
            | Self::Allreduce(Allreduce { send, receive, op })
            | Self::Scan(Allreduce { send, receive, op })
            | Self::Exscan(Allreduce { send, receive, op }) => {
                ([Some(send), Some(receive)], [None, None], Some(op))
            }
            Self::ReduceScatter(ReduceScatter { send, receive, op }) => {
                ([Some(receive), None], [Some(send), None], Some(op))
            }
            Self::Gather(Gather { send: buf, receive: blocks, .. })
            | Self::Gatherv(Gather { send: buf, receive: blocks, .. })
            | Self::Allgather(Allgather { send: buf, receive: blocks })
            | Self::Allgatherv(Allgather { send: buf, receive: blocks })
            | Self::Scatter(Scatter { send: blocks, receive: buf, .. })
            | Self::Scatterv(Scatter { send: blocks, receive: buf, .. }) => {
                ([Some(buf), None], [Some(blocks), None], None)
            }
            Self::Alltoall(Alltoall { send, receive })
            | Self::Alltoallv(Alltoall { send, receive })
            | Self::Alltoallw(Alltoall { send, receive }) => {
                ([None, None], [Some(send), Some(receive)], None)
            }
        };
        bufs.into_iter()
            .flatten()
            .for_each(|buf: &mut Buf| *buf = buf.typed(buf.count(), replace(buf.datatype())));
        blocks.into_iter().flatten().for_each(|blocks: &mut Blocks| blocks.map_datatypes(&mut replace));
        op
    }
}

/// `buf`, unless it is `MPI_IN_PLACE`.
fn one(buf: Buf) -> Option<Buf> {
    Some(buf).filter(|buf| !buf.is_in_place())
}

/// A temporary with the same blocks.
fn copy_of(call: &CollectiveCall, blocks: &Blocks) -> Blocks {
    if blocks.is_even() {
        return blocks.at(call.temporary_copy(blocks.span(0..call.size())));
    }
    Blocks::separate((0..call.size()).map(|rank| call.temporary_copy(blocks.block(rank))))
}

struct Sides<'w> {
    world: &'w mut World,
}

impl Sides<'_> {
    fn input_only(&mut self, input: Buf, op: Option<Op>) -> Result<()> {
        self.world.check_buf(input, Access::Read)?;
        op.map_or(Ok(()), |op| self.world.check_op(op, input.datatype()))
    }

    fn check(
        &mut self,
        inputs: impl IntoIterator<Item = Buf>,
        outputs: impl IntoIterator<Item = Buf>,
    ) -> Result<()> {
        let mut first_input = None;
        for input in inputs {
            self.world.check_buf(input, Access::Read)?;
            first_input = first_input.or(Some(input).filter(|input| input.bytes() > 0));
        }
        // Aliased arguments show in the first input. Other overlaps are found when the messages are posted.
        outputs.into_iter().try_for_each(|output| {
            self.world.check_buf(output, Access::Write)?;
            first_input.map_or(Ok(()), |input| self.world.check_disjoint(input, output))
        })
    }
}
