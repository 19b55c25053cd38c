//! Algorithms for scatter.

use super::bursts;
use crate::collective::schedules::trees::{Tree, binomial_subtree};
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::Blocked;
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::packing::Row;
use crate::collective::{Algorithm, Collective, CollectiveCall, Scatter};

const THIS: Collective = Collective::Scatter;

pub(crate) const ALL: &[Algorithm] = &[
    entry!(scatter, "default", bursts::scatter, "The root sends to all ranks at once"),
    THIS.selector(Ompi),
    entry!(scatter, "ompi_basic_linear", linear, "The root sends to one rank after another"),
    THIS.alias("ompi_linear_nb", "default"),
    entry!(scatter, "ompi_binomial", binomial, "Down a binomial tree"),
    THIS.selector(Mpich),
    THIS.selector(Mvapich2),
    entry!(
        scatter,
        "mvapich2_two_level_binomial",
        two_level("ompi_binomial", "mpich"),
        "`ompi_binomial` among leaders, then `mpich` in each host"
    )
    .node_aware()
    .needing(&[(Blocked, "ompi_binomial")]),
    entry!(
        scatter,
        "mvapich2_two_level_direct",
        two_level("ompi_basic_linear", "mpich"),
        "`ompi_basic_linear` among leaders, then `mpich` in each host"
    )
    .node_aware()
    .needing(&[(Blocked, "ompi_binomial")]),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// One blocking send after another. It holds no memory.
async fn linear(call: &CollectiveCall<'_>, Scatter { send, receive, root }: Scatter) {
    if call.rank() != root {
        return call.recv(receive, root).await;
    }
    call.copy(send.block(root), receive);
    for peer in call.others() {
        call.send(send.block(peer), peer).await;
    }
}

/// Each message carries the child's subtree, which an inner rank holds. So does a root other than rank 0.
async fn binomial(call: &CollectiveCall<'_>, Scatter { send, receive, root }: Scatter) {
    let tree = call.rooted_at(root);
    let (rank, size, node) = (tree.rank(), tree.size(), Tree::BinomialNear.node(&tree));
    let held = binomial_subtree(rank, size).len();
    let blocks = match node.parent {
        Some(parent) if held == 1 => return tree.recv(receive, parent).await,
        Some(parent) => {
            let blocks = call.temporary_row(receive.bytes(), held);
            tree.recv(blocks.span(0..held), parent).await;
            blocks
        }
        None => {
            let row = Row::new(call, &send, root);
            row.pack(call);
            row.blocks
        }
    };
    call.copy(blocks.block(0), receive);
    for &child in &node.children {
        tree.send(blocks.span(child - rank..binomial_subtree(child, size).end - rank), child).await;
    }
}

/// Each leader holds its host's blocks. The root's leader, if that is another rank, first gets all of them.
///
/// The hosts must be blocked. Uneven ones are served all at once, and a single one by `ompi_basic_linear`.
pub(crate) async fn two_level(
    call: &CollectiveCall<'_>,
    Scatter { mut send, receive, root }: Scatter,
    among_leaders: &str,
    within_host: &str,
) {
    if receive.bytes() == 0 {
        return;
    }
    let hosts = call.hosts().await;
    if hosts.within.size() == call.size() {
        return linear(call, Scatter { send, receive, root }).await;
    }
    let root_leader = hosts.placement.leader_of(root);
    if root != root_leader && call.rank() == root {
        call.send(send.span(0..call.size()), root_leader).await;
    } else if root != root_leader && call.rank() == root_leader {
        send = call.temporary_row(receive.bytes(), call.size());
        call.recv(send.span(0..call.size()), root).await;
    }
    let on_host =
        call.temporary_row(receive.bytes(), if hosts.leaders.is_some() { hosts.within.size() } else { 0 });
    if let Some(leaders) = &hosts.leaders {
        let among = Scatter {
            send: hosts.blocks_by_host(send.block(0), send.block(0).count()),
            receive: on_host.span(0..hosts.within.size()),
            root: hosts.placement.host_of[root],
        };
        match hosts.placement.ranks_per_host {
            Some(_) => leaders.scatter_by(among_leaders, among).await,
            None => bursts::scatter(leaders, among).await,
        }
    }
    hosts.within.scatter_by(within_host, Scatter { send: on_host, receive, root: 0 }).await;
}
