//! Algorithms for bcast. Those that cut the message work on bytes, so they hold a packed copy if it has holes.
//!
//! A root that receives in the course of an algorithm works on a copy too, since its own buffer must only be read.

mod arrival_order;
pub(crate) mod node_aware;

use super::bursts;
use crate::Buf;
use crate::collective::schedules::streams::{self, Forward, STREAM_SEGMENT, Segments};
use crate::collective::schedules::trees::{self, Node, Tree};
use crate::collective::schedules::{doubling, rings};
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::{
    FullSegment, SegmentPerHalf, SeveralGroups, Uniform,
};
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::blocks::Split;
use crate::collective::toolkit::packing::Packed;
use crate::collective::{Algorithm, Bcast, Blocks, Collective, CollectiveCall};

const THIS: Collective = Collective::Bcast;
const KIB: usize = 1024;

/// One segment, and two with no tail.
const STREAM_THRESHOLDS: &[usize] = &[STREAM_SEGMENT, 2 * STREAM_SEGMENT];
/// From this size `ompi_split_bintree` has longer segments.
const LONG_SPLIT: usize = 370_728;
/// `ompi_pipeline` takes the segment size of the first row for which `ranks < slope * bytes + base`.
const PIPELINE_SEGMENTS: [(f64, f64, usize); 3] =
    [(1.6134e-6, 2.1102, 128 * KIB), (2.3679e-6, 1.1787, 64 * KIB), (3.2118e-6, 8.7936, 16 * KIB)];

pub(crate) const ALL: &[Algorithm] = &[
    THIS.alias("default", "binomial_tree"),
    entry!(
        bcast,
        "arrival_pattern_aware",
        arrival_order::eager_chains,
        "Chains of the ranks that have arrived, or the next rank if none has"
    )
    .with_thresholds(STREAM_THRESHOLDS),
    entry!(
        bcast,
        "arrival_pattern_aware_wait",
        arrival_order::patient_chains,
        "Chains of the ranks that have arrived"
    )
    .with_thresholds(STREAM_THRESHOLDS),
    entry!(
        bcast,
        "arrival_scatter",
        arrival_order::scatters,
        "A scatter and a ring for the ranks that have arrived"
    ),
    entry!(bcast, "binomial_tree", binomial_tree, "Down a binomial tree"),
    entry!(bcast, "flattree", bursts::bcast, "The root sends to all ranks at once"),
    entry!(
        bcast,
        "flattree_pipeline",
        flat_pipeline,
        "The root serves one rank after another, in segments of 8 KiB"
    )
    .needing(&[(FullSegment, "flattree")])
    .with_thresholds(STREAM_THRESHOLDS),
    entry!(bcast, "NTSB", stream(Tree::Heap), "From rank 0 down a binary tree, in segments of 8 KiB")
        .with_thresholds(STREAM_THRESHOLDS),
    entry!(bcast, "NTSL", stream(Tree::CHAIN), "From rank 0 down a chain, in segments of 8 KiB")
        .with_thresholds(STREAM_THRESHOLDS),
    THIS.alias("NTSL_Isend", "NTSL"),
    entry!(bcast, "scatter_LR_allgather", scatter_and_ring, "A binomial scatter, then a ring"),
    entry!(
        bcast,
        "scatter_rdb_allgather",
        scatter_and_doubling,
        "A binomial scatter, then recursive doubling"
    ),
    entry!(
        bcast,
        "SMP_binary",
        node_aware::stream(Tree::Heap),
        "Binary trees among leaders and in each host, in segments of 8 KiB"
    )
    .node_aware()
    .needing(&[(Uniform, "mpich")])
    .with_thresholds(STREAM_THRESHOLDS),
    entry!(bcast, "SMP_binomial", node_aware::binomial, "Binomial trees among leaders, then in each host")
        .node_aware()
        .needing(&[(Uniform, "mpich")]),
    entry!(
        bcast,
        "SMP_linear",
        node_aware::stream(Tree::CHAIN),
        "Chains among leaders and in each host, in segments of 8 KiB"
    )
    .node_aware()
    .needing(&[(Uniform, "mpich"), (SeveralGroups, "default")])
    .with_thresholds(STREAM_THRESHOLDS),
    THIS.selector(Ompi),
    entry!(
        bcast,
        "ompi_split_bintree",
        split_tree,
        "Half down each side of a binary tree, then the sides swap"
    )
    .needing(&[(SegmentPerHalf, "SMP_linear")])
    .with_thresholds(&[2 * KIB, LONG_SPLIT]),
    entry!(bcast, "ompi_pipeline", pipeline, "Down a chain in segments of 16, 64 or 128 KiB")
        .with_thresholds(&[16 * KIB, 64 * KIB, 128 * KIB])
        .with_thresholds_on(|ranks| {
            PIPELINE_SEGMENTS
                .iter()
                .map(|(slope, base, _)| ((ranks as f64 - base) / slope) as usize)
                .collect()
        }),
    THIS.selector(Mpich),
    THIS.selector(Mvapich2),
    entry!(
        bcast,
        "mvapich2_inter_node",
        node_aware::two_level("mpich", "mpich"),
        "`mpich` among leaders, then in each host"
    )
    .node_aware()
    .delegating_to(&["mpich"]),
    entry!(
        bcast,
        "mvapich2_intra_node",
        node_aware::two_level_if_middling,
        "By size: `binomial_tree`, two levels, or `scatter_LR_allgather`"
    )
    .node_aware()
    .with_thresholds(&node_aware::MIDDLING_SIZES),
    entry!(bcast, "mvapich2_knomial_intra_node", four_nomial, "Down a 4-nomial tree").node_aware(),
    THIS.selector(Impi),
    THIS.automatic(),
];

/// The fewest steps, each with the whole message. It holds no memory.
async fn binomial_tree(call: &CollectiveCall<'_>, Bcast { data, root }: Bcast) {
    trees::binomial_down(&call.rooted_at(root), data).await;
}

/// A rank serves the three children of one level at once. It holds no memory.
async fn four_nomial(call: &CollectiveCall<'_>, Bcast { data, root }: Bcast) {
    let tree = call.rooted_at(root);
    let node = Tree::FourNomial.node(&tree);
    if let Some(parent) = node.parent {
        tree.recv(data, parent).await;
    }
    let level = |child: &usize| (child - tree.rank()).ilog(4);
    for children in node.children.chunk_by(|a, b| level(a) == level(b)) {
        call.wait_all(children.iter().map(|&child| tree.isend(data, child))).await;
    }
}

/// Each receiver holds a request for every segment.
async fn flat_pipeline(call: &CollectiveCall<'_>, arguments: Bcast) {
    let packed = Packed::new(call, arguments, false);
    let segments = Segments { whole: packed.bytes, length: STREAM_SEGMENT };
    if call.rank() != arguments.root {
        call.wait_all(segments.iter().map(|segment| call.irecv(segment, arguments.root))).await;
        return packed.unpack(call);
    }
    for peer in call.others() {
        for segment in segments.iter() {
            call.send(segment, peer).await;
        }
    }
}

/// Brings the message to rank 0, so that the rest of an algorithm can treat that as the root.
async fn via_rank_zero(call: &CollectiveCall<'_>, arguments @ Bcast { root, .. }: Bcast) -> Packed {
    let packed = Packed::new(call, arguments, root != 0);
    if root != 0 && call.rank() == root {
        call.send(packed.bytes, 0).await;
    } else if root != 0 && call.rank() == 0 {
        call.recv(packed.bytes, root).await;
    }
    packed
}

/// Ends a stream: what is left after the full segments goes through the configured bcast.
async fn finish_stream(call: &CollectiveCall<'_>, packed: &Packed, root: usize) {
    if let Some((_, data)) = Segments::of_stream(packed.bytes).filter(|(_, tail)| tail.count() > 0) {
        call.for_remainder().bcast(Bcast { data, root }).await;
    }
    packed.unpack(call);
}

/// From rank 0 down `shape`. A rank holds a request for every segment that it receives or sends.
async fn stream(call: &CollectiveCall<'_>, arguments: Bcast, shape: Tree) {
    stream_from_zero(call, arguments, shape.node(call), Forward::Started).await;
}

async fn stream_from_zero(call: &CollectiveCall<'_>, arguments: Bcast, node: Node, forward: Forward) {
    let packed = via_rank_zero(call, arguments).await;
    match Segments::of_stream(packed.bytes) {
        Some((segments, _)) => streams::stream_down(call, &node, segments, forward).await,
        None => trees::down(call, &node, packed.bytes).await,
    }
    finish_stream(call, &packed, arguments.root).await;
}

/// A rank holds two receives and one send at a time.
async fn pipeline(call: &CollectiveCall<'_>, arguments: Bcast) {
    let (chain, packed) = (call.rooted_at(arguments.root), Packed::new(call, arguments, false));
    let (ranks, bytes) = (call.size() as f64, packed.bytes.count() as f64);
    let row = PIPELINE_SEGMENTS.iter().find(|(slope, base, _)| ranks < slope * bytes + base);
    let segments = Segments::of_bytes(packed.bytes, row.map_or(128 * KIB, |&(.., length)| length));
    streams::window_down(&chain, &Tree::CHAIN.node(&chain), segments, Forward::Started).await;
    packed.unpack(call);
}

/// The bytes in a segment of `ompi_split_bintree`.
pub(crate) fn split_segment(bytes: usize) -> usize {
    if bytes < LONG_SPLIT { KIB } else { 8 * KIB }
}

/// The odd ranks get the first half in segments, and the even ones the second. Neighbours then swap.
async fn split_tree(call: &CollectiveCall<'_>, arguments: Bcast) {
    let (tree, packed) = (call.rooted_at(arguments.root), Packed::new(call, arguments, false));
    let (rank, last, node) = (tree.rank(), tree.size() - 1, Tree::LevelBinary.node(&tree));
    let (halves, length) =
        (Blocks::split(packed.bytes, 2, Split::RoundedUp), split_segment(packed.bytes.count()));
    let half_for = |rank: usize| Segments { whole: halves.block((rank + 1) % 2), length };
    match node.parent {
        None => {
            for index in 0..half_for(1).count() {
                for &child in node.children.iter().filter(|&&child| index < half_for(child).count()) {
                    tree.send(half_for(child).get(index), child).await;
                }
            }
        }
        Some(parent) if node.children.is_empty() => {
            for segment in half_for(rank).iter() {
                tree.recv(segment, parent).await;
            }
        }
        Some(_) => streams::window_down(&tree, &node, half_for(rank), Forward::Blocking).await,
    }
    match rank {
        0 if last % 2 == 1 => tree.send(halves.block(1), last).await,
        0 => {}
        _ if rank == last && last % 2 == 1 => tree.recv(halves.block(1), 0).await,
        _ => {
            let peer = ((rank - 1) ^ 1) + 1;
            tree.exchange(half_for(rank).whole, peer, half_for(peer).whole, peer).await;
        }
    }
    packed.unpack(call);
}

/// Cuts `bytes` into a piece for each rank, and sends those down a binomial tree. No message is empty.
async fn scatter_pieces(tree: &CollectiveCall<'_>, bytes: Buf) -> Blocks {
    let (pieces, node) = (Blocks::split(bytes, tree.size(), Split::RoundedUp), Tree::BinomialFar.node(tree));
    let under =
        |rank| Some(pieces.span(trees::binomial_subtree(rank, tree.size()))).filter(|span| span.count() > 0);
    if let Some((parent, own)) = node.parent.zip(under(tree.rank())) {
        tree.recv(own, parent).await;
    }
    for (child, theirs) in node.children.iter().filter_map(|&child| Some((child, under(child)?))) {
        tree.send(theirs, child).await;
    }
    pieces
}

/// Each link carries the message about once, which suits long ones.
async fn scatter_and_ring(call: &CollectiveCall<'_>, arguments: Bcast) {
    let (tree, packed) = (call.rooted_at(arguments.root), Packed::new(call, arguments, true));
    let pieces = scatter_pieces(&tree, packed.bytes).await;
    rings::ring(&tree, &pieces, 0).await;
    packed.unpack(call);
}

/// As `scatter_and_ring`, in a logarithmic number of steps.
async fn scatter_and_doubling(call: &CollectiveCall<'_>, arguments: Bcast) {
    if arguments.data.bytes() > 0 {
        let (tree, packed) = (call.rooted_at(arguments.root), Packed::new(call, arguments, true));
        let pieces = scatter_pieces(&tree, packed.bytes).await;
        doubling::allgather(&tree, &pieces).await;
        packed.unpack(call);
    }
}
