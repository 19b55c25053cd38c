//! Turns the collective of a trace line into the call that a program would have made.

use super::Replay;
use crate::Op;
use crate::collective::{
    Allgather, Allreduce, Alltoall, Bcast, Blocks, Gather, Invocation, Reduce, ReduceScatter, Scatter,
};
use crate::ledger::CallName;
use crate::trace::{Collective, Counts, Elements};

impl Replay<'_> {
    pub(super) fn invocation(&self, collective: &Collective) -> Invocation {
        let even = |elements: Elements| Blocks::even(self.buf(elements));
        let listed = |Counts { counts, datatype }: &Counts| {
            let base = self.buf(Elements { count: 0, datatype: *datatype });
            Blocks::packed(base, counts.iter().map(|&count| count as usize))
        };
        // No data is combined, so any commutative op will do.
        let op = Op::SUM;
        let reduction = |data: Elements| Allreduce { send: self.buf(data), receive: self.buf(data), op };
        match *collective {
            Collective::Barrier => Invocation::Barrier,
            Collective::Bcast { data, root } => {
                Invocation::Bcast(Bcast { data: self.buf(data), root: root as usize })
            }
            Collective::Reduce { data, root, .. } => Invocation::Reduce(Reduce {
                send: self.buf(data),
                receive: self.buf(data),
                op,
                root: root as usize,
            }),
            Collective::Allreduce { data, .. } => Invocation::Allreduce(reduction(data)),
            Collective::Scan { data, .. } => Invocation::Scan(reduction(data)),
            Collective::Exscan { data, .. } => Invocation::Exscan(reduction(data)),
            Collective::ReduceScatter { ref receive, .. } => {
                let send = listed(receive);
                Invocation::ReduceScatter(ReduceScatter { receive: send.block(0), send, op })
            }
            Collective::Gather { send, receive, root } => Invocation::Gather(Gather {
                send: self.buf(send),
                receive: even(receive),
                root: root as usize,
            }),
            Collective::Gatherv { send, ref receive, root } => Invocation::Gatherv(Gather {
                send: self.buf(send),
                receive: listed(receive),
                root: root as usize,
            }),
            Collective::Scatter { send, receive, root } => Invocation::Scatter(Scatter {
                send: even(send),
                receive: self.buf(receive),
                root: root as usize,
            }),
            Collective::Scatterv { ref send, receive, root } => Invocation::Scatterv(Scatter {
                send: listed(send),
                receive: self.buf(receive),
                root: root as usize,
            }),
            Collective::Allgather { send, receive } => {
                Invocation::Allgather(Allgather { send: self.buf(send), receive: even(receive) })
            }
            Collective::Allgatherv { send, ref receive } => {
                Invocation::Allgatherv(Allgather { send: self.buf(send), receive: listed(receive) })
            }
            Collective::Alltoall { send, receive } => {
                Invocation::Alltoall(Alltoall { send: even(send), receive: even(receive) })
            }
            Collective::Alltoallv { ref send, ref receive } => {
                Invocation::Alltoallv(Alltoall { send: listed(send), receive: listed(receive) })
            }
        }
    }
}

/// What every rank computes after its part.
pub(super) fn flops_of(collective: &Collective) -> f64 {
    match *collective {
        Collective::Reduce { flops, .. }
        | Collective::Allreduce { flops, .. }
        | Collective::Scan { flops, .. }
        | Collective::Exscan { flops, .. }
        | Collective::ReduceScatter { flops, .. } => flops,
        _ => 0.0,
    }
}

/// The names of the non-blocking and the blocking call.
pub(super) fn call_names(collective: &Collective) -> [CallName; 2] {
    match collective {
        Collective::Barrier => [&"MPI_Ibarrier", &"MPI_Barrier"],
        Collective::Bcast { .. } => [&"MPI_Ibcast", &"MPI_Bcast"],
        Collective::Reduce { .. } => [&"MPI_Ireduce", &"MPI_Reduce"],
        Collective::Allreduce { .. } => [&"MPI_Iallreduce", &"MPI_Allreduce"],
        Collective::Scan { .. } => [&"MPI_Iscan", &"MPI_Scan"],
        Collective::Exscan { .. } => [&"MPI_Iexscan", &"MPI_Exscan"],
        Collective::ReduceScatter { .. } => [&"MPI_Ireduce_scatter", &"MPI_Reduce_scatter"],
        Collective::Gather { .. } => [&"MPI_Igather", &"MPI_Gather"],
        Collective::Gatherv { .. } => [&"MPI_Igatherv", &"MPI_Gatherv"],
        Collective::Scatter { .. } => [&"MPI_Iscatter", &"MPI_Scatter"],
        Collective::Scatterv { .. } => [&"MPI_Iscatterv", &"MPI_Scatterv"],
        Collective::Allgather { .. } => [&"MPI_Iallgather", &"MPI_Allgather"],
        Collective::Allgatherv { .. } => [&"MPI_Iallgatherv", &"MPI_Allgatherv"],
        Collective::Alltoall { .. } => [&"MPI_Ialltoall", &"MPI_Alltoall"],
        Collective::Alltoallv { .. } => [&"MPI_Ialltoallv", &"MPI_Alltoallv"],
    }
}
