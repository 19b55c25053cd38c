//! Broadcasts that cross the network once for each host.

use super::{KIB, stream_from_zero, via_rank_zero};
use crate::collective::schedules::streams::Forward;
use crate::collective::schedules::trees::{self, Tree};
use crate::collective::{Bcast, CollectiveCall};

/// Where `mvapich2_intra_node` starts to use two levels, changes its way within a host, and goes back to one.
pub(super) const MIDDLING_SIZES: [usize; 3] = [16 * KIB, 128 * KIB, 512 * KIB];

/// From rank 0 down `shape` over the leaders and in each group, with a request for every segment to come.
pub(super) async fn stream(call: &CollectiveCall<'_>, arguments: Bcast, shape: Tree) {
    stream_from_zero(call, arguments, shape.node_in_groups(call), Forward::Blocking).await;
}

/// From rank 0 down a binomial tree of the leaders, then down one in each group.
pub(super) async fn binomial(call: &CollectiveCall<'_>, arguments: Bcast) {
    let packed = via_rank_zero(call, arguments).await;
    trees::down(call, &Tree::BinomialFar.node_in_groups(call), packed.bytes).await;
    packed.unpack(call);
}

/// From the root to its leader, among the leaders, then from each. A root that is no leader holds a second copy.
pub(crate) async fn two_level(
    call: &CollectiveCall<'_>,
    Bcast { mut data, root }: Bcast,
    among_leaders: &str,
    within_host: &str,
) {
    let hosts = call.hosts().await;
    let root_leader = hosts.placement.leader_of(root);
    if root != root_leader && call.rank() == root {
        call.send(data, root_leader).await;
        data = call.temporary_bytes(data.bytes());
    } else if root != root_leader && call.rank() == root_leader {
        call.recv(data, root).await;
    }
    if let Some(leaders) = &hosts.leaders {
        leaders.bcast_by(among_leaders, Bcast { data, root: hosts.placement.host_of[root] }).await;
    }
    hosts.within.bcast_by(within_host, Bcast { data, root: 0 }).await;
}

/// Two levels for a message of middling size, and for any on more than 64 ranks.
pub(super) async fn two_level_if_middling(call: &CollectiveCall<'_>, arguments: Bcast) {
    let ([short, middle, long], bytes) = (MIDDLING_SIZES, arguments.data.bytes());
    match bytes {
        0 => {}
        _ if call.size() <= 64 && bytes <= short => call.bcast_by("binomial_tree", arguments).await,
        _ if call.size() <= 64 && bytes >= long => call.bcast_by("scatter_LR_allgather", arguments).await,
        _ => {
            let within_host = if bytes <= middle { "mpich" } else { "mvapich2_knomial_intra_node" };
            two_level(call, arguments, "mpich", within_host).await;
        }
    }
}
