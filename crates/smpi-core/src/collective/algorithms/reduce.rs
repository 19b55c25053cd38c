//! Algorithms for reduce. Only the root's receive buffer is touched: other ranks keep partial results in temporaries.

mod chains;

use super::bursts;
use crate::Buf;
use crate::collective::schedules::doubling::{self, Operands};
use crate::collective::schedules::halving::{self, AfterSending, Order};
use crate::collective::schedules::streams::{self, STREAM_SEGMENT, Segments};
use crate::collective::schedules::trees::{self, Tree};
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::{
    Commutative, CommutativeOrBlocked, ElementsApart,
};
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::blocks::Split;
use crate::collective::toolkit::views::Survivor;
use crate::collective::{Algorithm, Blocks, Collective, CollectiveCall, Reduce};

const THIS: Collective = Collective::Reduce;
const KIB: usize = 1024;

/// On one host, `mvapich2_two_level` reduces up to this many bytes in a line.
const SHORT_ON_ONE_HOST: usize = 2 * KIB;
/// From this many bytes for each rank of a host, a line gives way to a tree there.
const LONG_FOR_A_LINE: usize = 128 * KIB;

pub(crate) const ALL: &[Algorithm] = &[
    entry!(
        reduce,
        "default",
        default,
        "The root receives from all ranks at once; `ompi_basic_linear` for a derived datatype or an ordered op"
    ),
    entry!(
        reduce,
        "arrival_pattern_aware",
        chains::in_arrival_order,
        "Chains of the ranks that have arrived"
    )
    .needing(&[(Commutative, "binomial")])
    .with_thresholds(&[STREAM_SEGMENT, 2 * STREAM_SEGMENT]),
    entry!(reduce, "binomial", binomial, "Up a binomial tree"),
    THIS.alias("flat_tree", "ompi_basic_linear"),
    entry!(reduce, "NTSL", chains::in_rank_order, "Up a chain in segments of 8 KiB")
        .needing(&[(Commutative, "binomial")])
        .with_thresholds(&[STREAM_SEGMENT, 2 * STREAM_SEGMENT]),
    entry!(reduce, "scatter_gather", scatter_gather, "Recursive halving, then a binomial gather")
        .needing(&[(ElementsApart, "binomial")]),
    THIS.selector(Ompi),
    entry!(reduce, "ompi_chain", short_chains, "Up chains of about two ranks, in segments of 64 KiB")
        .needing(&[(Commutative, "ompi_in_order_binary")])
        .with_thresholds(&[64 * KIB]),
    entry!(reduce, "ompi_pipeline", pipeline, "Up a chain in segments of 1, 32 or 64 KiB")
        .needing(&[(Commutative, "ompi_in_order_binary")])
        .with_thresholds(&[KIB, 32 * KIB, 64 * KIB])
        .with_thresholds_on(|ranks| PIPELINE_SEGMENTS.iter().map(|(line, _)| line.bytes_at(ranks)).collect()),
    entry!(reduce, "ompi_basic_linear", linear, "The root receives from one rank after another"),
    entry!(reduce, "ompi_in_order_binary", in_order_binary, "Up a binary tree that keeps rank order"),
    entry!(
        reduce,
        "ompi_binary",
        windowed(Tree::LevelBinary, 32 * KIB),
        "Up a binary tree in segments of 32 KiB"
    )
    .needing(&[(Commutative, "ompi_in_order_binary")])
    .with_thresholds(&[32 * KIB]),
    entry!(reduce, "ompi_binomial", windowed_binomial, "Up a binomial tree, whole or in segments of 1 KiB")
        .needing(&[(Commutative, "ompi_in_order_binary")])
        .with_thresholds_on(|ranks| vec![2 * KIB, BINOMIAL_SEGMENTS.bytes_at(ranks)]),
    THIS.selector(Mpich),
    THIS.selector(Mvapich2),
    entry!(reduce, "mvapich2_knomial", four_nomial, "Up a 4-nomial tree")
        .needing(&[(Commutative, "binomial")]),
    entry!(
        reduce,
        "mvapich2_two_level",
        two_level("mpich", "mpich"),
        "`mpich` in each host, then among leaders"
    )
    .node_aware()
    .needing(&[(CommutativeOrBlocked, "binomial")])
    .with_thresholds(&[SHORT_ON_ONE_HOST])
    .delegating_to(&["mpich"]),
    THIS.selector(Impi),
    entry!(reduce, "rab", rabenseifner, "Rabenseifner's halving and gather"),
    THIS.automatic(),
];

/// A border between segment sizes: `ranks = per_kib * KiB + base`.
struct Border {
    per_kib: f64,
    base: f64,
}

const PIPELINE_SEGMENTS: [(Border, usize); 2] =
    [(Border { per_kib: 0.0410, base: 9.7128 }, KIB), (Border { per_kib: 0.0033, base: 1.6761 }, 32 * KIB)];
const BINOMIAL_SEGMENTS: Border = Border { per_kib: 0.6016, base: 1.3496 };

impl Border {
    /// The first size that lies beyond it.
    fn bytes_at(&self, ranks: usize) -> usize {
        ((ranks as f64 - self.base) / self.per_kib * KIB as f64).ceil() as usize
    }
}

/// Where a rank builds its partial result, starting from its operand. One that only sends needs no copy.
#[track_caller]
fn partial_result(
    call: &CollectiveCall,
    &Reduce { send, receive, root, .. }: &Reduce,
    only_sends: bool,
) -> Buf {
    if call.rank() == root {
        call.copy(send, receive);
        return receive;
    }
    if only_sends { send } else { call.temporary_copy(send) }
}

/// Moves the result from the rank that has it to the root, if that is another.
async fn hand_to_root(
    call: &CollectiveCall<'_>,
    &Reduce { receive, root, .. }: &Reduce,
    holder: usize,
    result: Buf,
) {
    if holder != root && call.rank() == holder {
        call.send(result, root).await;
    } else if holder != root && call.rank() == root {
        call.recv(receive, holder).await;
    }
}

/// The root holds every operand, unless it takes them one by one.
async fn default(call: &CollectiveCall<'_>, arguments: Reduce) {
    match arguments.op.is_commutative() && call.is_predefined(arguments.send.datatype()) {
        true => bursts::reduce(call, arguments).await,
        false => linear(call, arguments).await,
    }
}

/// The root takes the operands from the last rank to the first, and holds one.
async fn linear(call: &CollectiveCall<'_>, Reduce { send, receive, op, root }: Reduce) {
    if call.rank() != root {
        return call.send(send, root).await;
    }
    let (inbox, last) = (call.temporary(send), call.size() - 1);
    if last == root {
        call.copy(send, receive)
    } else {
        call.recv(receive, last).await
    }
    for peer in (0..last).rev() {
        if peer != root {
            call.recv(inbox, peer).await;
        }
        call.combine_lower(op, if peer == root { send } else { inbox }, receive);
    }
}

/// An inner rank holds its partial result and one incoming vector. An ordered op goes through rank 0.
async fn binomial(call: &CollectiveCall<'_>, arguments: Reduce) {
    if arguments.send.count() == 0 {
        return;
    }
    let top = if arguments.op.is_commutative() { arguments.root } else { 0 };
    let tree = call.rooted_at(top);
    let partial =
        partial_result(call, &arguments, trees::binomial_subtree(tree.rank(), tree.size()).len() == 1);
    trees::binomial_up(&tree, arguments.op, partial).await;
    hand_to_root(call, &arguments, top, partial).await;
}

/// Up `shape` in segments of about `bytes`. An inner rank holds its partial result and two incoming segments.
async fn windowed(call: &CollectiveCall<'_>, arguments: Reduce, shape: Tree, bytes: usize) {
    let tree = call.rooted_at(arguments.root);
    let node = shape.node(&tree);
    let partial = partial_result(call, &arguments, node.children.is_empty());
    streams::window_up(&tree, &node, arguments.op, Segments::of_bytes(partial, bytes)).await;
}

/// Half as many chains as ranks, and at most 32.
async fn short_chains(call: &CollectiveCall<'_>, arguments: Reduce) {
    windowed(call, arguments, Tree::Chains(call.size() / 2), 64 * KIB).await;
}

/// The longer the chain is for its message, the shorter the segments.
async fn pipeline(call: &CollectiveCall<'_>, arguments: Reduce) {
    let row =
        PIPELINE_SEGMENTS.iter().find(|(border, _)| arguments.send.bytes() < border.bytes_at(call.size()));
    windowed(call, arguments, Tree::CHAIN, row.map_or(64 * KIB, |&(_, bytes)| bytes)).await;
}

/// Segments only pay for middling vectors on many ranks.
async fn windowed_binomial(call: &CollectiveCall<'_>, arguments: Reduce) {
    let middling = 2 * KIB..BINOMIAL_SEGMENTS.bytes_at(call.size());
    let is_cut = call.size() >= 8 && arguments.send.count() > 1 && middling.contains(&arguments.send.bytes());
    windowed(call, arguments, Tree::BinomialNear, if is_cut { KIB } else { 0 }).await;
}

/// To the last rank, which hands the result on. An inner rank holds its partial result and two incoming vectors.
async fn in_order_binary(call: &CollectiveCall<'_>, arguments: Reduce) {
    let node = Tree::InOrder.node(call);
    let partial = partial_result(call, &arguments, node.children.is_empty());
    streams::window_up(call, &node, arguments.op, Segments::one(partial)).await;
    hand_to_root(call, &arguments, call.size() - 1, partial).await;
}

/// An inner rank receives from all its children at once, and holds a vector for each.
async fn four_nomial(call: &CollectiveCall<'_>, arguments: Reduce) {
    if arguments.send.count() == 0 {
        return;
    }
    let tree = call.rooted_at(arguments.root);
    let node = Tree::FourNomial.node(&tree);
    let partial = partial_result(call, &arguments, node.children.is_empty());
    let inboxes = call.temporary_operands(partial, node.children.len());
    let children = node.children.iter().rev().enumerate();
    call.wait_all(children.map(|(index, &child)| tree.irecv(inboxes.block(index), child))).await;
    (0..node.children.len())
        .for_each(|index| call.combine_lower(arguments.op, inboxes.block(index), partial));
    call.wait_all(node.parent.map(|parent| tree.isend(partial, parent))).await;
}

/// Every rank holds a working copy, padded to an element for each rank, and room for an incoming one.
async fn scatter_gather(call: &CollectiveCall<'_>, arguments @ Reduce { send, receive, op, root }: Reduce) {
    if send.count() == 0 {
        return;
    }
    let is_padded = send.count() < call.size();
    let partial =
        if is_padded { call.padded_copy(send, call.size()) } else { partial_result(call, &arguments, false) };
    let operands = Operands::new(call, op, partial);
    let cut = Blocks::split(partial, call.folded_size(), Split::RemainderLast);
    if let Some(survivors) = doubling::fold(call, &operands, Survivor::Even).await {
        halving::halve(&survivors, &operands, &cut, Order::Near).await;
    }
    halving::collect(call, &cut, root, AfterSending::Stop).await;
    if is_padded && call.rank() == root {
        call.copy(partial.slice(..send.count()), receive);
    }
}

/// As `scatter_gather` with no padding. The ranks that sit out do half of their pair's combining.
async fn rabenseifner(call: &CollectiveCall<'_>, arguments: Reduce) {
    let operands = Operands::new(call, arguments.op, partial_result(call, &arguments, false));
    let cut = halving::fold_and_halve(call, &operands).await;
    halving::collect(call, &cut, arguments.root, AfterSending::GoOn).await;
}

/// To each leader, which holds its host's result, then to the root's leader, which holds the whole one.
pub(crate) async fn two_level(
    call: &CollectiveCall<'_>,
    arguments @ Reduce { send, receive, op, root }: Reduce,
    among_leaders: &str,
    within_host: &str,
) {
    let hosts = call.hosts().await;
    let (is_one_host, root_leader) = (hosts.within.size() == call.size(), hosts.placement.leader_of(root));
    let reach = send.count().saturating_mul(send.datatype().extent().unsigned_abs() as usize);
    if is_one_host && (reach > SHORT_ON_ONE_HOST || !op.is_commutative()) {
        return call.reduce_by("mvapich2_knomial", arguments).await;
    }
    let result =
        if call.rank() == root_leader && root_leader != root { call.temporary(send) } else { receive };
    if is_one_host {
        call.reduce_by("ompi_basic_linear", Reduce { send, receive: result, op, root: 0 }).await;
        return hand_to_root(call, &arguments, root_leader, result).await;
    }
    let mut on_host = send;
    if hosts.within.size() > 1 {
        on_host = if hosts.leaders.is_some() { call.temporary(send) } else { send.untouchable() };
        let is_long =
            within_host == "ompi_basic_linear" && send.bytes() / hosts.within.size() >= LONG_FOR_A_LINE;
        let within_host = if is_long { "mvapich2_knomial" } else { within_host };
        hosts.within.reduce_by(within_host, Reduce { send, receive: on_host, op, root: 0 }).await;
    }
    if let Some(leaders) = &hosts.leaders {
        let root = hosts.placement.host_of[root];
        leaders.reduce_by(among_leaders, Reduce { send: on_host, receive: result, op, root }).await;
    }
    hand_to_root(call, &arguments, root_leader, result).await;
}
