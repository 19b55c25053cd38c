//! The collective calls of [`Rank`], in their three forms, from one table.

use super::neighbors::NeighborExchange;
use crate::collective::{
    Allgather, Allreduce, Alltoall, Bcast, Blocks, Gather, Invocation, Reduce, ReduceScatter, Scatter,
};
use crate::{Buf, Comm, Op, Rank, Request, Result};

macro_rules! calls {
    ($($(#[doc = $doc:literal])* $mpi:literal $blocking:ident, $mpi_immediate:literal $immediate:ident, $persistent:ident
        ($($parameter:ident: $type:ty),*) => $invocation:expr;)*) => {
        /// Where one buffer holds a block for each rank, a [`Buf`] names the first block, as the count does in C.
        /// A buffer that matters only at the root is ignored elsewhere.
        impl Rank {$(
            #[doc = concat!("`", $mpi, "`.")]
            $(#[doc = $doc])*
            #[track_caller]
            pub fn $blocking(&self, $($parameter: $type,)* comm: Comm) -> impl Future<Output = Result<()>> + use<'_> {
                self.blocking_call(&$mpi, comm, self.run_collective(comm, $invocation))
            }

            #[doc = concat!("`", $mpi_immediate, "`: starts [`Rank::", stringify!($blocking), "`].")]
            #[track_caller]
            pub fn $immediate(&self, $($parameter: $type,)* comm: Comm) -> Result<Request> {
                self.call_unborrowed(&$mpi_immediate, comm, || self.start_collective(comm, $invocation))
            }

            #[doc = concat!("`", $mpi, "_init`: a persistent [`Rank::", stringify!($blocking), "`], for [`Rank::start`].")]
            #[track_caller]
            pub fn $persistent(&self, $($parameter: $type,)* comm: Comm) -> Result<Request> {
                self.call(&concat!($mpi, "_init"), comm, |world| world.plan_collective(comm, $invocation))
            }
        )*}
    };
}

calls! {
    "MPI_Barrier" barrier, "MPI_Ibarrier" ibarrier, barrier_init() => Invocation::Barrier;

    "MPI_Bcast" bcast, "MPI_Ibcast" ibcast, bcast_init(data: Buf, root: usize) => Invocation::Bcast(Bcast { data, root });

    /// `send` may be [`Buf::IN_PLACE`] at the root.
    "MPI_Reduce" reduce, "MPI_Ireduce" ireduce, reduce_init(send: Buf, receive: Buf, op: Op, root: usize)
        => Invocation::Reduce(Reduce { send, receive, op, root });

    /// `send` may be [`Buf::IN_PLACE`].
    "MPI_Allreduce" allreduce, "MPI_Iallreduce" iallreduce, allreduce_init(send: Buf, receive: Buf, op: Op)
        => Invocation::Allreduce(Allreduce { send, receive, op });

    /// `send` may be [`Buf::IN_PLACE`].
    "MPI_Scan" scan, "MPI_Iscan" iscan, scan_init(send: Buf, receive: Buf, op: Op)
        => Invocation::Scan(Allreduce { send, receive, op });

    /// `send` may be [`Buf::IN_PLACE`]. Rank 0's `receive` is left as it is.
    "MPI_Exscan" exscan, "MPI_Iexscan" iexscan, exscan_init(send: Buf, receive: Buf, op: Op)
        => Invocation::Exscan(Allreduce { send, receive, op });

    /// `counts` and `receive`'s datatype describe both sides. `send` may be [`Buf::IN_PLACE`].
    "MPI_Reduce_scatter" reduce_scatter, "MPI_Ireduce_scatter" ireduce_scatter, reduce_scatter_init(send: Buf, receive: Buf, counts: &[usize], op: Op)
        => Invocation::ReduceScatter(ReduceScatter {
            send: Blocks::packed(send.typed(0, receive.datatype()), counts.iter().copied()), receive, op,
        });

    /// `receive`'s count and datatype describe both sides. `send` may be [`Buf::IN_PLACE`].
    "MPI_Reduce_scatter_block" reduce_scatter_block, "MPI_Ireduce_scatter_block" ireduce_scatter_block, reduce_scatter_block_init(send: Buf, receive: Buf, op: Op)
        => Invocation::ReduceScatter(ReduceScatter { send: Blocks::even(receive).at(send), receive, op });

    /// `send` may be [`Buf::IN_PLACE`] at the root.
    "MPI_Gather" gather, "MPI_Igather" igather, gather_init(send: Buf, receive: Buf, root: usize)
        => Invocation::Gather(Gather { send, receive: Blocks::even(receive), root });

    /// `send` may be [`Buf::IN_PLACE`] at the root.
    "MPI_Gatherv" gatherv, "MPI_Igatherv" igatherv, gatherv_init(send: Buf, receive: Blocks, root: usize)
        => Invocation::Gatherv(Gather { send, receive, root });

    /// `receive` may be [`Buf::IN_PLACE`] at the root.
    "MPI_Scatter" scatter, "MPI_Iscatter" iscatter, scatter_init(send: Buf, receive: Buf, root: usize)
        => Invocation::Scatter(Scatter { send: Blocks::even(send), receive, root });

    /// `receive` may be [`Buf::IN_PLACE`] at the root.
    "MPI_Scatterv" scatterv, "MPI_Iscatterv" iscatterv, scatterv_init(send: Blocks, receive: Buf, root: usize)
        => Invocation::Scatterv(Scatter { send, receive, root });

    /// `send` may be [`Buf::IN_PLACE`].
    "MPI_Allgather" allgather, "MPI_Iallgather" iallgather, allgather_init(send: Buf, receive: Buf)
        => Invocation::Allgather(Allgather { send, receive: Blocks::even(receive) });

    /// `send` may be [`Buf::IN_PLACE`].
    "MPI_Allgatherv" allgatherv, "MPI_Iallgatherv" iallgatherv, allgatherv_init(send: Buf, receive: Blocks)
        => Invocation::Allgatherv(Allgather { send, receive });

    /// `send` may be [`Buf::IN_PLACE`].
    "MPI_Alltoall" alltoall, "MPI_Ialltoall" ialltoall, alltoall_init(send: Buf, receive: Buf)
        => Invocation::Alltoall(Alltoall { send: Blocks::even(send), receive: Blocks::even(receive) });

    /// `send` may be [`Blocks::IN_PLACE`].
    "MPI_Alltoallv" alltoallv, "MPI_Ialltoallv" ialltoallv, alltoallv_init(send: Blocks, receive: Blocks)
        => Invocation::Alltoallv(Alltoall { send, receive });

    /// `send` may be [`Blocks::IN_PLACE`].
    "MPI_Alltoallw" alltoallw, "MPI_Ialltoallw" ialltoallw, alltoallw_init(send: Blocks, receive: Blocks)
        => Invocation::Alltoallw(Alltoall { send, receive });

    /// There is a block for each neighbour, in the order of the topology.
    "MPI_Neighbor_allgather" neighbor_allgather, "MPI_Ineighbor_allgather" ineighbor_allgather, neighbor_allgather_init(send: Buf, receive: Buf)
        => Invocation::Neighbor(NeighborExchange::allgather(send, Blocks::even(receive)));

    "MPI_Neighbor_allgatherv" neighbor_allgatherv, "MPI_Ineighbor_allgatherv" ineighbor_allgatherv, neighbor_allgatherv_init(send: Buf, receive: Blocks)
        => Invocation::Neighbor(NeighborExchange::allgather(send, receive));

    "MPI_Neighbor_alltoall" neighbor_alltoall, "MPI_Ineighbor_alltoall" ineighbor_alltoall, neighbor_alltoall_init(send: Buf, receive: Buf)
        => Invocation::Neighbor(NeighborExchange::alltoall(Blocks::even(send), Blocks::even(receive)));

    "MPI_Neighbor_alltoallv" neighbor_alltoallv, "MPI_Ineighbor_alltoallv" ineighbor_alltoallv, neighbor_alltoallv_init(send: Blocks, receive: Blocks)
        => Invocation::Neighbor(NeighborExchange::alltoall(send, receive));

    "MPI_Neighbor_alltoallw" neighbor_alltoallw, "MPI_Ineighbor_alltoallw" ineighbor_alltoallw, neighbor_alltoallw_init(send: Blocks, receive: Blocks)
        => Invocation::Neighbor(NeighborExchange::alltoall(send, receive));
}
