//! Turns the collective of a trace line into the call that a program would have made.

use crate::collective::{
    Allgather, Allreduce, Alltoall, Bcast, Blocks, Gather, Invocation, Reduce, ReduceScatter, Scatter,
};
use crate::trace::{Collective, Counts, Elements};
use crate::{Buf, Datatype, Op};

pub(super) fn invocation(collective: &Collective) -> Invocation {
    let even = |elements: Elements| Blocks::even(buf(elements));
    let listed = |Counts { counts, datatype }: &Counts| {
        let base = buf(Elements { count: 0, datatype: *datatype });
        Blocks::packed(base, counts.iter().map(|&count| buf(Elements { count, datatype: *datatype }).count()))
    };
    // No data is combined, so any commutative op will do.
    let op = Op::SUM;
    let reduction = |data: Elements| Allreduce { send: buf(data), receive: buf(data), op };
    // SimGrid replays a scan with no op, and then takes the operands in rank order.
    let in_order = |data| Allreduce { op: op.ordered(), ..reduction(data) };
    match *collective {
        Collective::Barrier => Invocation::Barrier,
        Collective::Bcast { data, root } => Invocation::Bcast(Bcast { data: buf(data), root: root as usize }),
        Collective::Reduce { data, root, .. } => {
            Invocation::Reduce(Reduce { send: buf(data), receive: buf(data), op, root: root as usize })
        }
        Collective::Allreduce { data, .. } => Invocation::Allreduce(reduction(data)),
        Collective::Scan { data, .. } => Invocation::Scan(in_order(data)),
        Collective::Exscan { data, .. } => Invocation::Exscan(in_order(data)),
        Collective::ReduceScatter { ref receive, .. } => {
            let send = listed(receive);
            Invocation::ReduceScatter(ReduceScatter { receive: send.block(0), send, op })
        }
        Collective::Gather { send, receive, root } => {
            Invocation::Gather(Gather { send: buf(send), receive: even(receive), root: root as usize })
        }
        Collective::Gatherv { send, ref receive, root } => {
            Invocation::Gatherv(Gather { send: buf(send), receive: listed(receive), root: root as usize })
        }
        Collective::Scatter { send, receive, root } => {
            Invocation::Scatter(Scatter { send: even(send), receive: buf(receive), root: root as usize })
        }
        Collective::Scatterv { ref send, receive, root } => {
            Invocation::Scatterv(Scatter { send: listed(send), receive: buf(receive), root: root as usize })
        }
        Collective::Allgather { send, receive } => {
            Invocation::Allgather(Allgather { send: buf(send), receive: even(receive) })
        }
        Collective::Allgatherv { send, ref receive } => {
            Invocation::Allgatherv(Allgather { send: buf(send), receive: listed(receive) })
        }
        Collective::Alltoall { send, receive } => {
            Invocation::Alltoall(Alltoall { send: even(send), receive: even(receive) })
        }
        Collective::Alltoallv { ref send, ref receive } => {
            Invocation::Alltoallv(Alltoall { send: listed(send), receive: listed(receive) })
        }
    }
}

/// In one of the predefined datatypes, as the program's was: some algorithms treat any other differently.
fn buf(Elements { count, datatype }: Elements) -> Buf {
    let alike = match datatype.size() {
        0 => return Buf::NULL,
        2 => Datatype::I16,
        4 => Datatype::I32,
        8 => Datatype::F64,
        16 => Datatype::COMPLEX_F64,
        32 => Datatype::COMPLEX_LONG_DOUBLE,
        _ => Datatype::BYTE,
    };
    Buf::NULL.typed(count as usize, alike)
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
