//! Allgathers that treat the ranks of a host as a group. They work in the receive buffer.

use crate::collective::schedules::pairwise::{self, Pacing, Pairing};
use crate::collective::{Allgather, Bcast, Blocks, CollectiveCall, Gather};

/// Ranks at the same position in their groups form a ring, and share each block that it brings with their group.
///
/// A round waits only for the ring, so it holds up to two requests for each rank.
pub(super) async fn loose_rings(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    let (group, stride) = (call.group(), call.group_size());
    let rounds = call.size() / stride;
    call.copy(send, receive.block(call.rank()));
    let mut pending = Vec::new();
    for round in 0..rounds {
        let first = call.before(round * stride) - group.rank();
        let newest = receive.block(first + group.rank());
        let mut next = None;
        for member in 0..stride {
            if member != group.rank() {
                pending.extend([
                    group.irecv(receive.block(first + member), member),
                    group.isend(newest, member),
                ]);
            } else if round + 1 < rounds {
                next =
                    Some(call.irecv(receive.block(call.before((round + 1) * stride)), call.before(stride)));
                pending.push(call.isend(newest, call.after(stride)));
            }
        }
        call.wait_all(next).await;
    }
    call.wait_all(pending).await;
}

/// Leaders pass their groups' blocks round a ring, and each message also goes down a chain in every group.
pub(super) async fn ring_and_chains(call: &CollectiveCall<'_>, arguments: Allgather) {
    let by_group = share_in_group(call, &arguments).await;
    let (group, stride) = (call.group(), call.group_size());
    let steps = 1..call.size() / stride;
    let message = |step| by_group.block(call.before(step * stride) / stride);
    let (mut receives, mut sends) = (Vec::new(), Vec::new());
    if group.rank() == 0 {
        receives.extend(steps.clone().map(|step| call.irecv(message(step), call.before(stride))));
        sends.push(call.isend(message(0), call.after(stride)));
    }
    for step in steps.clone() {
        match receives.get(step - 1) {
            Some(&receive) => call.wait(receive).await,
            None => group.recv(message(step), group.rank() - 1).await,
        }
        if group.rank() == 0 && step + 1 < steps.end {
            sends.push(call.isend(message(step), call.after(stride)));
        }
        if group.rank() + 1 < stride {
            group.send(message(step), group.rank() + 1).await;
        }
    }
    call.wait_all(sends).await;
}

/// Leaders swap their groups' blocks all at once, then send the whole result to each member in turn.
pub(super) async fn simple(call: &CollectiveCall<'_>, arguments: Allgather) {
    let by_group = share_in_group(call, &arguments).await;
    let (group, all) = (call.group(), arguments.receive.span(0..call.size()));
    let Some(leaders) = call.group_leaders() else { return group.recv(all, 0).await };
    let sources = (1..leaders.size()).map(|steps| leaders.before(steps));
    let receives = sources.map(|peer| leaders.irecv(by_group.block(peer), peer));
    let own = by_group.block(leaders.rank());
    call.wait_all(receives.chain((1..leaders.size()).map(|steps| leaders.isend(own, leaders.after(steps)))))
        .await;
    for member in group.others() {
        group.send(all, member).await;
    }
}

/// A gather to each leader, which holds its host's blocks, an allgather among leaders, and a bcast from each.
pub(super) async fn two_level(call: &CollectiveCall<'_>, Allgather { send, receive }: Allgather) {
    if send.bytes() == 0 {
        return;
    }
    let hosts = call.hosts().await;
    let on_host =
        call.temporary_row(send.bytes(), if hosts.leaders.is_some() { hosts.within.size() } else { 0 });
    let own = on_host.span(0..hosts.within.size());
    hosts.within.gather(Gather { send, receive: on_host, root: 0 }).await;
    if let Some(leaders) = &hosts.leaders {
        let by_host = hosts.blocks_by_host(receive.block(0), receive.block(0).count());
        leaders.allgather_by("mpich", Allgather { send: own, receive: by_host }).await;
    }
    hosts.within.bcast(Bcast { data: receive.span(0..call.size()), root: 0 }).await;
}

/// An allgather inside each group. Returns the receive buffer as a block for each group.
async fn share_in_group(call: &CollectiveCall<'_>, Allgather { send, receive }: &Allgather) -> Blocks {
    let group = call.group();
    let own_group = Blocks::even(receive.block(call.rank() - group.rank()));
    pairwise::steps(&group, &|_| *send, &own_group, Pairing::Shift, Pacing::Free).await;
    Blocks::even(receive.span(0..group.size()))
}
