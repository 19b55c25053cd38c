//! Bursts: every message of a collective is started at once, then all are waited for.
//!
//! They work for any size, op and blocks. They are the non-blocking collectives, and most of the defaults.

use crate::collective::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, Blocks, CollectiveCall, Gather, Reduce, ReduceScatter,
    Scatter,
};
use crate::{Buf, Op};

/// Every rank reports to rank 0, which releases them once all have.
pub(crate) async fn barrier(call: &CollectiveCall<'_>, _: Barrier) {
    if call.rank() == 0 {
        call.wait_all(call.others().map(|peer| call.irecv(Buf::NULL, peer))).await;
        call.wait_all(call.others().map(|peer| call.isend(Buf::NULL, peer))).await;
    } else {
        call.send(Buf::NULL, 0).await;
        call.recv(Buf::NULL, 0).await;
    }
}

pub(crate) async fn bcast(call: &CollectiveCall<'_>, Bcast { data, root }: Bcast) {
    if call.rank() != root {
        return call.recv(data, root).await;
    }
    call.wait_all(call.others().map(|peer| call.isend(data, peer))).await;
}

pub(crate) async fn gather(call: &CollectiveCall<'_>, Gather { send, receive, root }: Gather) {
    if call.rank() != root {
        return call.wait(call.isend(send, root)).await;
    }
    call.copy(send, receive.block(root));
    call.wait_all(call.others().map(|peer| call.irecv(receive.block(peer), peer))).await;
}

pub(crate) async fn scatter(call: &CollectiveCall<'_>, Scatter { send, receive, root }: Scatter) {
    if call.rank() != root {
        return call.recv(receive, root).await;
    }
    call.copy(send.block(root), receive);
    call.wait_all(call.others().map(|peer| call.isend(send.block(peer), peer))).await;
}

pub(crate) async fn allgather(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    with_each_peer(call, |_| send, &receive).await;
}

/// Receives from the ranks after this one, then sends to those before it, nearest first.
pub(crate) async fn alltoall(call: &CollectiveCall<'_>, Alltoall { send, receive }: Alltoall) {
    let (rank, size) = (call.rank(), call.size());
    call.copy(send.block(rank), receive.block(rank));
    let receives =
        (1..size).map(|step| (rank + step) % size).map(|peer| call.irecv(receive.block(peer), peer));
    let sends =
        (1..size).map(|step| (rank + size - step) % size).map(|peer| call.isend(send.block(peer), peer));
    call.wait_all(receives.chain(sends)).await;
}

/// All receives, then all sends, in rank order.
pub(crate) async fn alltoallv(call: &CollectiveCall<'_>, Alltoall { send, receive }: Alltoall) {
    call.copy(send.block(call.rank()), receive.block(call.rank()));
    let receives = call.others().map(|peer| call.irecv(receive.block(peer), peer));
    call.wait_all(receives.chain(call.others().map(|peer| call.isend(send.block(peer), peer)))).await;
}

/// The root holds every operand.
pub(crate) async fn reduce(call: &CollectiveCall<'_>, Reduce { send, receive, op, root }: Reduce) {
    if call.rank() != root {
        return call.wait(call.isend(send, root)).await;
    }
    let operands = call.temporary_operands(send, call.size());
    gather(call, Gather { send, receive: operands.clone(), root }).await;
    fold(call, op, &operands, call.size(), receive).await;
}

/// Every rank holds every operand.
pub(crate) async fn allreduce(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    let operands = call.temporary_operands(send, call.size());
    with_each_peer(call, |_| send, &operands).await;
    fold(call, op, &operands, call.size(), receive).await;
}

/// Every rank holds its own block of every operand.
pub(crate) async fn reduce_scatter(
    call: &CollectiveCall<'_>,
    ReduceScatter { send, receive, op }: ReduceScatter,
) {
    let operands = call.temporary_operands(receive, call.size());
    with_each_peer(call, |peer| send.block(peer), &operands).await;
    fold(call, op, &operands, call.size(), receive).await;
}

/// Every rank holds the operands of the ranks below it.
pub(crate) async fn scan(
    call: &CollectiveCall<'_>,
    Allreduce { send, receive, op }: Allreduce,
    includes_own: bool,
) {
    let rank = call.rank();
    let operands = call.temporary_operands(send, rank + 1);
    call.copy(send, operands.block(rank));
    let receives = (0..rank).map(|peer| call.irecv(operands.block(peer), peer));
    let requests = receives.chain((rank + 1..call.size()).map(|peer| call.isend(send, peer)));
    if op.is_commutative() {
        call.wait_all(requests).await;
    } else {
        for request in Vec::from_iter(requests) {
            call.wait(request).await;
        }
    }
    fold(call, op, &operands, rank + usize::from(includes_own), receive).await;
}

/// For each peer in rank order, a send and then a receive.
async fn with_each_peer(call: &CollectiveCall<'_>, outgoing: impl Fn(usize) -> Buf, incoming: &Blocks) {
    call.copy(outgoing(call.rank()), incoming.block(call.rank()));
    let both = |peer| [call.isend(outgoing(peer), peer), call.irecv(incoming.block(peer), peer)];
    call.wait_all(call.others().flat_map(both)).await;
}

/// Combines the first `count` operands, in rank order, into `result`.
pub(crate) async fn fold(call: &CollectiveCall<'_>, op: Op, operands: &Blocks, count: usize, result: Buf) {
    let wait = call.process().state().wait_for_op(op);
    if let Some(wait) = wait {
        wait.await;
    }
    if count > 0 {
        call.copy(operands.block(0), result);
    }
    (1..count).for_each(|rank| call.combine_higher(op, operands.block(rank), result));
}
