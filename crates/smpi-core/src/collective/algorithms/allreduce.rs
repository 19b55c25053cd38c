//! Algorithms for allreduce. Unless they say otherwise, they build the result in the receive buffer.

pub(crate) mod node_aware;

use node_aware::AmongLeaders;

use crate::Buf;
use crate::collective::schedules::doubling::{self, Operands};
use crate::collective::schedules::halving::{self, Order};
use crate::collective::schedules::rings;
use crate::collective::schedules::streams::Segments;
use crate::collective::selection::registry::entry;
use crate::collective::selection::requirements::Requirement::{
    Commutative, CommutativeOrBlocked, ElementPerRank, ElementsApart, PowerOfTwo, PowerOfTwoGroups,
    SegmentPerRank,
};
use crate::collective::selection::selectors::Selector::{Impi, Mpich, Mvapich2, Ompi};
use crate::collective::toolkit::blocks::Split;
use crate::collective::toolkit::views::Survivor;
use crate::collective::{
    Algorithm, Allgather, Allreduce, Alltoall, Bcast, Blocks, Collective, CollectiveCall, Reduce,
};

const THIS: Collective = Collective::Allreduce;

const RING_SEGMENT: usize = 1 << 20;

pub(crate) const ALL: &[Algorithm] = &[
    entry!(allreduce, "default", default, "The default reduce and bcast; `ompi` for a derived datatype")
        .delegating_to(&["ompi"]),
    entry!(allreduce, "lr", two_rings, "A reducing ring, then a gathering one")
        .needing(&[(ElementPerRank, "redbcast"), (Commutative, "rdb")]),
    entry!(allreduce, "rab1", halving_and_allgather, "Recursive halving, then the configured allgather")
        .needing(&[(PowerOfTwo, "rab_rdb"), (Commutative, "rab_rdb"), (ElementsApart, "rab_rdb")]),
    entry!(
        allreduce,
        "rab2",
        alltoall_and_allgather,
        "The configured alltoall, then the configured allgather"
    )
    .needing(&[(ElementsApart, "rab_rdb")]),
    entry!(allreduce, "rab_rdb", halving_and_doubling, "Recursive halving, then recursive doubling"),
    entry!(allreduce, "rdb", recursive_doubling, "Recursive doubling of the whole vector"),
    entry!(
        allreduce,
        "smp_binomial",
        node_aware::sandwich(AmongLeaders::Trees),
        "Binomial trees in each host and among leaders"
    )
    .node_aware(),
    entry!(
        allreduce,
        "smp_binomial_pipeline",
        node_aware::pipeline,
        "`smp_binomial` on segments of 4096 elements"
    )
    .node_aware()
    .with_thresholds(&[4 * node_aware::PIPELINE_ELEMENTS, 8 * node_aware::PIPELINE_ELEMENTS]),
    entry!(
        allreduce,
        "smp_rdb",
        node_aware::sandwich(AmongLeaders::Doubling),
        "Binomial trees in each host, recursive doubling among leaders"
    )
    .node_aware(),
    THIS.alias("smp_rsag", "smp_rsag_lr"),
    entry!(
        allreduce,
        "smp_rsag_lr",
        node_aware::sandwich(AmongLeaders::Rings),
        "Binomial trees in each host, two rings among leaders"
    )
    .node_aware()
    .needing(&[(Commutative, "smp_rdb")]),
    entry!(
        allreduce,
        "smp_rsag_rab",
        node_aware::sandwich(AmongLeaders::Halving),
        "Binomial trees in each host, halving and doubling among leaders"
    )
    .node_aware()
    .needing(&[(PowerOfTwoGroups, "smp_rdb")]),
    entry!(allreduce, "redbcast", reduce_and_bcast, "The configured reduce, then the configured bcast"),
    THIS.selector(Ompi),
    entry!(allreduce, "ompi_ring_segmented", segmented_ring, "`lr`, reducing in segments of about 1 MiB")
        .needing(&[(SegmentPerRank, "lr"), (Commutative, "rdb")])
        .with_thresholds_on(|ranks| vec![ranks * RING_SEGMENT, ranks * RING_SEGMENT * 3 / 2]),
    THIS.selector(Mpich),
    THIS.selector(Mvapich2),
    entry!(allreduce, "mvapich2_rs", halving_if_long, "`rab_rdb`, or `rdb` with fewer elements than ranks"),
    entry!(
        allreduce,
        "mvapich2_two_level",
        node_aware::two_level,
        "`mpich` in each host, `rdb` among leaders, the configured bcast in each host"
    )
    .node_aware()
    .needing(&[(CommutativeOrBlocked, "rdb")])
    .delegating_to(&["mpich"]),
    THIS.selector(Impi),
    entry!(allreduce, "rab", rabenseifner, "Rabenseifner's halving and doubling"),
    THIS.automatic(),
];

/// Through rank 0, which holds every operand.
async fn default(call: &CollectiveCall<'_>, arguments @ Allreduce { send, receive, op }: Allreduce) {
    if !call.is_predefined(send.datatype()) {
        return call.allreduce_by("ompi", arguments).await;
    }
    call.reduce_by("default", Reduce { send, receive, op, root: 0 }).await;
    call.bcast_by("default", Bcast { data: receive, root: 0 }).await;
}

/// Through rank 0. It holds what the two configured algorithms do.
async fn reduce_and_bcast(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    call.reduce(Reduce { send, receive, op, root: 0 }).await;
    call.bcast(Bcast { data: receive, root: 0 }).await;
}

/// The fewest steps, each with the whole vector. It holds one incoming vector.
async fn recursive_doubling(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    call.copy(send, receive);
    doubling::allreduce(call, op, receive).await;
}

/// Twice the steps of recursive doubling, with ever smaller pieces. It holds one incoming vector.
async fn halving_and_doubling(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    call.copy(send, receive);
    let operands = Operands::new(call, op, receive);
    if let Some(survivors) = doubling::fold(call, &operands, Survivor::Odd).await {
        let cut = Blocks::split(receive, survivors.size(), Split::RemainderLast);
        halving::halve(&survivors, &operands, &cut, Order::Near).await;
        halving::regrow(&survivors, &cut).await;
    }
    doubling::unfold(call, receive, Survivor::Odd).await;
}

/// Halves only where each rank gets an element.
async fn halving_if_long(call: &CollectiveCall<'_>, arguments: Allreduce) {
    match arguments.send.count() {
        0 => {}
        count if count < call.folded_size() => call.allreduce_by("rdb", arguments).await,
        _ => call.allreduce_by("rab_rdb", arguments).await,
    }
}

/// As `halving_and_doubling`, but the ranks that sit out do half of their pair's combining.
async fn rabenseifner(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    call.copy(send, receive);
    let cut = halving::fold_and_halve(call, &Operands::new(call, op, receive)).await;
    if let Some(survivors) = call.folded(Survivor::Even) {
        halving::regrow(&survivors, &cut).await;
    }
    doubling::unfold(call, receive, Survivor::Even).await;
}

/// Equal blocks go round twice, and the configured allreduce takes what is left over. It holds one incoming block.
async fn two_rings(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    let blocks = Blocks::even(receive.slice(..receive.count() / call.size()));
    let end = blocks.span(0..call.size()).count();
    call.copy(send, receive);
    rings::ring_reduce(call, op, &blocks).await;
    rings::ring(call, &blocks, 0).await;
    if end < send.count() {
        call.for_remainder()
            .allreduce(Allreduce { send: send.slice(end..), receive: receive.slice(end..), op })
            .await;
    }
}

/// The elements in a segment of `ompi_ring_segmented`.
pub(crate) fn ring_segment(vector: Buf) -> usize {
    Segments::of_bytes(vector, RING_SEGMENT).length
}

/// Each block is cut into parts, which go round the reducing ring one after another. It holds two incoming parts.
async fn segmented_ring(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    let (size, per_round) = (call.size(), call.size() * ring_segment(send));
    let rest = send.count() % per_round;
    let parts = send.count() / per_round + usize::from(rest >= size && rest > per_round / 2);
    let blocks = Blocks::split(receive, size, Split::Balanced);
    call.copy(send, receive);
    for part in 0..parts {
        let part_of =
            |step| Blocks::split(blocks.block(call.before(step)), parts, Split::Balanced).block(part);
        call.nested(rings::ring_reduce_ahead(call, op, &part_of)).await;
    }
    rings::ring(call, &blocks, 1).await;
}

/// On a padded copy, with a second one for what comes in.
async fn halving_and_allgather(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    let count = send.count().div_ceil(call.size());
    let operands = Operands::new(call, op, call.padded_copy(send, count * call.size()));
    let blocks = Blocks::even(operands.partial.slice(..count));
    halving::halve(call, &operands, &blocks, Order::Far).await;
    call.allgather(Allgather { send: blocks.block(call.rank()), receive: blocks.at(operands.inbox) }).await;
    call.copy(operands.inbox.slice(..send.count()), receive);
}

/// Each rank combines one block of every operand. It holds two padded vectors and a block.
async fn alltoall_and_allgather(call: &CollectiveCall<'_>, Allreduce { send, receive, op }: Allreduce) {
    let size = call.size();
    let count = if (1..size).contains(&send.count()) { size } else { send.count().div_ceil(size) };
    let padded = Blocks::even(call.padded_copy(send, count * size).slice(..count));
    let (operands, own) = (call.temporary_blocks(padded.block(0), size), call.temporary(padded.block(0)));
    call.alltoall(Alltoall { send: padded.clone(), receive: operands.clone() }).await;
    super::bursts::fold(call, op, &operands, size, own).await;
    call.allgather(Allgather { send: own, receive: padded.clone() }).await;
    call.copy(padded.block(0).slice(..send.count()), receive);
}
