//! MPICH's choices, which are a few rules for each collective.

use super::ANY;
use crate::collective::selection::registry::Arguments;
use crate::collective::selection::requirements::Requirement;
use crate::collective::{Collective, CollectiveCall};

/// In bytes of all blocks for allgather, and in elements of all blocks for allgatherv.
const SHORT_ALLGATHER: usize = 81_920;
const LONG_ALLGATHER: usize = 524_288;
const SHORT_ALLTOALL: usize = 256;
const LONG_ALLTOALL: usize = 32_768;
const SHORT_BCAST: usize = 12_288;
const LONG_BCAST: usize = 524_288;
const SHORT_REDUCTION: usize = 2048;
/// In elements of all blocks.
const LONG_REDUCE_SCATTER: usize = 524_288;

/// It splits these by host, unless the communicator is already such a part.
pub(super) fn is_node_aware(call: &CollectiveCall, collective: Collective) -> bool {
    matches!(collective, Collective::Allreduce | Collective::Bcast | Collective::Reduce)
        && !call.process().state().is_host_comm(call.comm)
}

/// `None` if there is nothing to do.
pub(super) fn pick(call: &CollectiveCall, arguments: &Arguments) -> Option<&'static str> {
    let (collective, ranks, data) = (arguments.collective(), call.size(), arguments.data(call.size()));
    let (bytes, count, commutes) = (data.bytes(), data.count(), arguments.is_commutative());
    let by_host = is_node_aware(call, collective);
    let can_halve = commutes && count >= call.folded_size();
    let has = |requirement: Requirement| requirement.is_met(call, arguments);
    Some(match collective {
        Collective::Allgather => match bytes.saturating_mul(ranks) {
            ..LONG_ALLGATHER if ranks.is_power_of_two() => "rdb",
            ..=SHORT_ALLGATHER => "bruck",
            _ => "ring",
        },
        // Ranks may count in different elements, so one answers for all.
        Collective::Allgatherv => match *call.agree(|| count) {
            0 => return None,
            1..LONG_ALLGATHER if ranks.is_power_of_two() => "mpich_rdb",
            1..=SHORT_ALLGATHER => "ompi_bruck",
            _ => "mpich_ring",
        },
        Collective::Allreduce | Collective::Reduce if by_host && commutes => "mvapich2_two_level",
        Collective::Allreduce if can_halve && bytes > SHORT_REDUCTION => "rab_rdb",
        Collective::Allreduce => "rdb",
        Collective::Alltoall if bytes < SHORT_ALLTOALL && ranks >= 8 => "bruck",
        Collective::Alltoall if bytes < LONG_ALLTOALL => "mvapich2_scatter_dest",
        Collective::Alltoall => "ring",
        Collective::Alltoallv => "bruck",
        Collective::Barrier => "ompi_bruck",
        Collective::Bcast if by_host && has(Requirement::Uniform) => "SMP_binomial",
        Collective::Bcast if bytes < SHORT_BCAST || ranks <= 8 => "binomial_tree",
        Collective::Bcast if bytes < LONG_BCAST && ranks.is_multiple_of(2) => "scatter_rdb_allgather",
        Collective::Bcast => "scatter_LR_allgather",
        Collective::Gather | Collective::Scatter => "ompi_binomial",
        Collective::Reduce if can_halve && bytes >= SHORT_REDUCTION => "scatter_gather",
        Collective::Reduce => "binomial",
        Collective::ReduceScatter if commutes && count > LONG_REDUCE_SCATTER => "mpich_pair",
        Collective::ReduceScatter
            if !commutes && ranks.is_power_of_two() && has(Requirement::EqualCounts) =>
        {
            "mpich_noncomm"
        }
        Collective::ReduceScatter => "mpich_rdb",
    })
}

/// The rules that depend on the size, as rows of a table. Elements are taken to have 4 bytes.
pub(super) fn rows(collective: Collective, ranks: usize) -> Vec<(usize, &'static str)> {
    let short_allgather = if ranks.is_power_of_two() { LONG_ALLGATHER } else { SHORT_ALLGATHER };
    match collective {
        Collective::Allgather => vec![(short_allgather / ranks, "bruck")],
        Collective::Allgatherv => vec![(4 * short_allgather, "ompi_bruck"), (ANY, "mpich_ring")],
        Collective::Allreduce => vec![(SHORT_REDUCTION, "rdb")],
        Collective::Alltoall => {
            vec![(SHORT_ALLTOALL - 1, "bruck"), (LONG_ALLTOALL - 1, "mvapich2_scatter_dest")]
        }
        Collective::Bcast if ranks > 8 => {
            vec![(SHORT_BCAST - 1, "binomial_tree"), (LONG_BCAST - 1, "scatter_rdb_allgather")]
        }
        Collective::Reduce => vec![(SHORT_REDUCTION - 1, "binomial")],
        Collective::ReduceScatter => vec![(4 * LONG_REDUCE_SCATTER, "mpich_rdb")],
        _ => Vec::new(),
    }
}
