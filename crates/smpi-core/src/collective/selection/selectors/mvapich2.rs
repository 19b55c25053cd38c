//! MVAPICH2's choices: its tables, and the rules that it adds to them.

use super::{Selector, mvapich2_table, rows_for};
use crate::collective::algorithms::{allreduce, bcast, reduce, scatter};
use crate::collective::selection::dispatch::nothing;
use crate::collective::selection::registry::Arguments;
use crate::collective::selection::requirements::Requirement;
use crate::collective::{AlgorithmFuture, Collective, CollectiveCall};

#[derive(Clone, Copy)]
pub(super) enum Pick {
    /// An entry for the whole communicator.
    One(&'static str),
    /// An entry among the leaders, and one within each host.
    Two(&'static str, &'static str),
}

pub(super) fn is_node_aware(arguments: &Arguments) -> bool {
    match arguments {
        Arguments::Bcast(of) => of.data.bytes() > 0,
        Arguments::Allgather(_) | Arguments::Scatter(_) => true,
        _ => false,
    }
}

pub(super) fn start<'c>(call: &'c CollectiveCall<'c>, arguments: Arguments) -> AlgorithmFuture<'c> {
    let (collective, data) = (arguments.collective(), arguments.data(call.size()));
    if data.bytes() == 0
        && matches!(collective, Collective::Allreduce | Collective::Bcast | Collective::Reduce)
    {
        return nothing();
    }
    let is_ordered = !arguments.is_commutative();
    let lacks = |requirement: Requirement| !requirement.is_met(call, &arguments);
    let pick = Selector::Mvapich2.look_up(mvapich2_table::of(collective), call, &arguments);
    let instead = match (collective, pick) {
        (Collective::Allgather, Pick::One("mvapich2_smp")) | (Collective::Gather, _)
            if lacks(Requirement::Blocked) =>
        {
            Some("mpich")
        }
        (Collective::Allgatherv, Pick::One("mpich_rdb")) if lacks(Requirement::PowerOfTwo) => {
            Some("ompi_bruck")
        }
        (Collective::Allreduce, Pick::Two(..)) if is_ordered => Some("rdb"),
        (Collective::Reduce, Pick::Two(..) | Pick::One("mvapich2_knomial")) if is_ordered => Some("binomial"),
        (Collective::Reduce, Pick::One("scatter_gather")) if data.count() < call.folded_size() => {
            Some("binomial")
        }
        (Collective::ReduceScatter, _) if is_ordered => Some("mpich_rdb"),
        (Collective::Scatter, Pick::Two(..)) if lacks(Requirement::Blocked) => Some("ompi_binomial"),
        _ => None,
    };
    let is_mirrored_first = is_ordered && !lacks(Requirement::PowerOfTwo) && !lacks(Requirement::EqualCounts);
    match (instead.map_or(pick, Pick::One), arguments) {
        // The first result is thrown away, but its time counts.
        (Pick::One(name), Arguments::ReduceScatter(of)) if is_mirrored_first => Box::pin(async move {
            call.reduce_scatter_by("mpich_noncomm", of.clone()).await;
            call.reduce_scatter_by(name, of).await;
        }),
        (Pick::Two(among, _), Arguments::Allreduce(of)) => {
            Box::pin(allreduce::node_aware::two_level_by_reduce(call, of, among))
        }
        (Pick::Two(among, within), Arguments::Bcast(of)) => {
            Box::pin(bcast::node_aware::two_level(call, of, among, within))
        }
        (Pick::Two(among, within), Arguments::Reduce(of)) => {
            Box::pin(reduce::two_level(call, of, among, within))
        }
        (Pick::Two(among, within), Arguments::Scatter(of)) => {
            Box::pin(scatter::two_level(call, of, among, within))
        }
        (Pick::One(name) | Pick::Two(name, _), arguments) => call.start_named(name, arguments),
    }
}

/// The table's rows, with one for each level of a pick that has two.
pub(super) fn rows(
    collective: Collective,
    ranks: usize,
    ranks_per_host: usize,
) -> Vec<(usize, &'static str)> {
    let levels = |(bytes, pick)| match pick {
        Pick::Two(among, within) if within != mvapich2_table::CONFIGURED_REDUCE => {
            [(bytes, among), (bytes, within)]
        }
        Pick::One(name) | Pick::Two(name, _) => [(bytes, name); 2],
    };
    rows_for(mvapich2_table::of(collective), ranks, ranks_per_host).into_iter().flat_map(levels).collect()
}
