//! Algorithms for barrier. Their messages are empty, so they hold no memory.

use super::bursts;
use crate::Buf;
use crate::collective::schedules::doubling::distances;
use crate::collective::schedules::trees::{self, Tree};
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::TwoRanks;
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::{Algorithm, Barrier, Bcast, Collective, CollectiveCall};

const THIS: Collective = Collective::Barrier;

pub(crate) const ALL: &[Algorithm] = &[
    THIS.alias("default", "ompi_basic_linear"),
    THIS.selector(Ompi),
    entry!(barrier, "ompi_basic_linear", bursts::barrier, "All report to rank 0, which releases them"),
    entry!(barrier, "ompi_two_procs", recursive_doubling, "One exchange")
        .needing(&[(TwoRanks, "ompi_recursivedoubling")]),
    entry!(barrier, "ompi_tree", tree, "Up and down a binomial tree"),
    entry!(barrier, "ompi_bruck", bruck, "Exchanges round the ring at doubling distances"),
    entry!(barrier, "ompi_recursivedoubling", recursive_doubling, "Recursive doubling"),
    entry!(barrier, "ompi_doublering", double_ring, "A token goes twice round the ring"),
    entry!(
        barrier,
        "mpich_smp",
        by_host,
        "`ompi_bruck` in each host and among leaders, then a bcast in each host"
    )
    .node_aware(),
    THIS.selector(Mpich),
    THIS.alias("mvapich2_pair", "ompi_recursivedoubling"),
    THIS.selector(Mvapich2),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// Ranks report up a binomial tree, and are released down it.
async fn tree(call: &CollectiveCall<'_>, _: Barrier) {
    let node = Tree::BinomialNear.node(call);
    for &child in &node.children {
        call.recv(Buf::NULL, child).await;
    }
    if let Some(parent) = node.parent {
        call.send(Buf::NULL, parent).await;
    }
    trees::binomial_down(call, Buf::NULL).await;
}

/// After the exchange at each distance, a rank has heard of twice as many ranks before it.
async fn bruck(call: &CollectiveCall<'_>, _: Barrier) {
    for distance in distances(call.size()) {
        call.exchange(Buf::NULL, call.after(distance), Buf::NULL, call.before(distance)).await;
    }
}

/// The first power of two of ranks double, and each stands in for at most one of the rest.
async fn recursive_doubling(call: &CollectiveCall<'_>, _: Barrier) {
    let (rank, doubling) = (call.rank(), call.folded_size());
    let partner = rank ^ doubling;
    if rank >= doubling {
        return call.exchange(Buf::NULL, partner, Buf::NULL, partner).await;
    }
    if partner < call.size() {
        call.recv(Buf::NULL, partner).await;
    }
    for distance in distances(doubling) {
        call.exchange(Buf::NULL, rank ^ distance, Buf::NULL, rank ^ distance).await;
    }
    if partner < call.size() {
        call.send(Buf::NULL, partner).await;
    }
}

/// The token's first round finds every rank, and its second releases them.
async fn double_ring(call: &CollectiveCall<'_>, _: Barrier) {
    for _ in 0..2 {
        if call.rank() == 0 {
            // Buffered, since a single rank sends to itself.
            call.send_buffered(Buf::NULL, call.after(1)).await;
            call.recv(Buf::NULL, call.before(1)).await;
        } else {
            call.recv(Buf::NULL, call.before(1)).await;
            call.send(Buf::NULL, call.after(1)).await;
        }
    }
}

/// Each host gathers, the leaders meet, and each releases its host with one byte.
async fn by_host(call: &CollectiveCall<'_>, _: Barrier) {
    let hosts = call.hosts().await;
    bruck(&hosts.within, Barrier).await;
    if let Some(leaders) = &hosts.leaders {
        leaders.barrier_by("ompi_bruck", Barrier).await;
    }
    hosts.within.bcast_by("mpich", Bcast { data: call.temporary_bytes(1), root: 0 }).await;
}
