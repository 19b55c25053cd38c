//! Algorithms for gather.

use super::bursts;
use crate::Buf;
use crate::collective::schedules::trees::{Tree, binomial_subtree};
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::Blocked;
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::packing::{Packed, Row};
use crate::collective::{Algorithm, Bcast, Blocks, Collective, CollectiveCall, Gather};

const THIS: Collective = Collective::Gather;

/// The first part of a block in `ompi_linear_sync`, and the block size above which it is the longer one.
const SHORT_FIRST_PART: usize = 1024;
const LONG_FIRST_PART: usize = 32768;
const LONG_BLOCK: usize = 92160;

pub(crate) const ALL: &[Algorithm] = &[
    entry!(gather, "default", bursts::gather, "The root receives from all ranks at once"),
    THIS.selector(Ompi),
    entry!(gather, "ompi_basic_linear", linear, "The root receives from one rank after another"),
    entry!(gather, "ompi_binomial", binomial, "Up a binomial tree"),
    entry!(
        gather,
        "ompi_linear_sync",
        linear_sync,
        "The root calls for each block, which comes in two parts"
    )
    .with_thresholds(&[SHORT_FIRST_PART, LONG_BLOCK]),
    THIS.selector(Mpich),
    THIS.selector(Mvapich2),
    entry!(
        gather,
        "mvapich2_two_level",
        two_level,
        "`mpich` in each host, then `ompi_basic_linear` among leaders"
    )
    .node_aware()
    .needing(&[(Blocked, "mpich")]),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// One blocking receive after another. It holds no memory.
async fn linear(call: &CollectiveCall<'_>, Gather { send, receive, root }: Gather) {
    if call.rank() != root {
        return call.send(send, root).await;
    }
    call.copy(send, receive.block(root));
    for peer in call.others() {
        call.recv(receive.block(peer), peer).await;
    }
}

/// Each message carries the sender's subtree, which an inner rank holds. So does a root other than rank 0.
async fn binomial(call: &CollectiveCall<'_>, Gather { send, receive, root }: Gather) {
    let tree = call.rooted_at(root);
    let (rank, size, node) = (tree.rank(), tree.size(), Tree::BinomialNear.node(&tree));
    let row = (rank == 0).then(|| Row::new(call, &receive, root));
    let held = binomial_subtree(rank, size).len();
    let blocks = match &row {
        Some(row) => row.blocks.clone(),
        None if held == 1 => Blocks::even(send),
        None => call.temporary_row(send.bytes(), held),
    };
    if rank == 0 || held > 1 {
        call.copy(send, blocks.block(0));
    }
    for &child in &node.children {
        tree.recv(blocks.span(child - rank..binomial_subtree(child, size).end - rank), child).await;
    }
    if let Some(parent) = node.parent {
        tree.send(blocks.span(0..held), parent).await;
    }
    row.inspect(|row| row.unpack(call));
}

/// The root sends a rank the go-ahead, and turns to the next once the first part of its block is in.
///
/// Blocks with holes are packed, so that both sides cut them alike.
async fn linear_sync(call: &CollectiveCall<'_>, Gather { send, receive, root }: Gather) {
    let first_part =
        if send.bytes() > LONG_BLOCK { LONG_FIRST_PART } else { SHORT_FIRST_PART }.min(send.bytes());
    if call.rank() != root {
        let block = Packed::new(call, Bcast { data: send, root: call.rank() }, false).bytes;
        call.recv(Buf::NULL, root).await;
        call.send(block.slice(..first_part), root).await;
        return call.send(block.slice(first_part..), root).await;
    }
    let row = Row::new(call, &receive, 0);
    call.copy(send, row.blocks.block(root));
    let mut rests = Vec::new();
    for peer in call.others() {
        let first = call.irecv(row.blocks.block(peer).slice(..first_part), peer);
        call.send(Buf::NULL, peer).await;
        rests.push(call.irecv(row.blocks.block(peer).slice(first_part..), peer));
        call.wait(first).await;
    }
    call.wait_all(rests).await;
    row.unpack(call);
}

/// Each leader holds its host's blocks. The root's leader, if that is another rank, holds all and sends them on.
async fn two_level(call: &CollectiveCall<'_>, Gather { send, receive, root }: Gather) {
    if send.bytes() == 0 {
        return;
    }
    let hosts = call.hosts().await;
    let root_leader = hosts.placement.leader_of(root);
    let on_host =
        call.temporary_row(send.bytes(), if hosts.leaders.is_some() { hosts.within.size() } else { 0 });
    hosts.within.gather_by("mpich", Gather { send, receive: on_host.clone(), root: 0 }).await;
    let Some(leaders) = &hosts.leaders else {
        if call.rank() == root {
            call.recv(receive.span(0..call.size()), root_leader).await;
        }
        return;
    };
    let forwards = call.rank() == root_leader && root_leader != root;
    let all = if forwards { call.temporary_row(send.bytes(), call.size()) } else { receive };
    let among = Gather {
        send: on_host.span(0..hosts.within.size()),
        receive: hosts.blocks_by_host(all.block(0), all.block(0).count()),
        root: hosts.placement.host_of[root],
    };
    match hosts.placement.ranks_per_host {
        Some(_) => linear(leaders, among).await,
        None => bursts::gather(leaders, among).await,
    }
    if forwards {
        call.send(all.span(0..call.size()), root).await;
    }
}
