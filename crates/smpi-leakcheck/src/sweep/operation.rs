//! What each collective means: the sequential reference.

use smpi_core::collective::Collective;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    Barrier,
    Bcast,
    Reduce,
    Allreduce,
    Scan,
    Exscan,
    ReduceScatter,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Alltoallw,
}

use Operation::*;

/// Where a block of output comes from: block `block` of the input of each of `ranks`, combined in order.
pub(super) struct Source {
    pub(super) ranks: std::ops::Range<usize>,
    pub(super) block: usize,
}

impl Operation {
    pub(super) const ALL: &[Operation] = &[
        Barrier,
        Bcast,
        Reduce,
        Allreduce,
        Scan,
        Exscan,
        ReduceScatter,
        Gather,
        Gatherv,
        Scatter,
        Scatterv,
        Allgather,
        Allgatherv,
        Alltoall,
        Alltoallv,
        Alltoallw,
    ];

    pub(super) fn of(collective: Collective) -> Operation {
        let same_name = Self::ALL.iter().find(|operation| operation.name() == collective.name());
        *same_name.expect("every collective of the registry has a reference")
    }

    pub(super) fn name(self) -> String {
        if self == ReduceScatter { "reduce_scatter".to_owned() } else { format!("{self:?}").to_lowercase() }
    }

    pub(super) fn has_choice(self) -> bool {
        Collective::ALL.iter().any(|&collective| Operation::of(collective) == self)
    }

    pub(super) fn has_root(self) -> bool {
        matches!(self, Bcast | Reduce | Gather | Gatherv | Scatter | Scatterv)
    }

    pub(super) fn reduces(self) -> bool {
        matches!(self, Reduce | Allreduce | Scan | Exscan | ReduceScatter)
    }

    pub(super) fn has_counts(self) -> bool {
        matches!(self, ReduceScatter | Gatherv | Scatterv | Allgatherv | Alltoallv | Alltoallw)
    }

    /// Whether the input has a block for each rank.
    pub(super) fn scatters(self) -> bool {
        matches!(self, ReduceScatter | Scatter | Scatterv | Alltoall | Alltoallv | Alltoallw)
    }

    /// Whether the output has a block from each rank.
    pub(super) fn gathers(self) -> bool {
        matches!(self, Gather | Gatherv | Allgather | Allgatherv | Alltoall | Alltoallv | Alltoallw)
    }

    pub(super) fn has_input(self, rank: usize, root: usize) -> bool {
        rank == root || !matches!(self, Bcast | Scatter | Scatterv)
    }

    pub(super) fn has_output(self, rank: usize, root: usize) -> bool {
        match self {
            Reduce | Gather | Gatherv => rank == root,
            Exscan => rank > 0,
            _ => true,
        }
    }

    /// The source of output block `block` on `rank`.
    pub(super) fn source(self, block: usize, rank: usize, root: usize, size: usize) -> Source {
        let ranks = match self {
            Scan => 0..rank + 1,
            Exscan => 0..rank,
            _ if self.reduces() => 0..size,
            _ if self.gathers() => block..block + 1,
            _ => root..root + 1,
        };
        Source { ranks, block: if self.scatters() { rank } else { 0 } }
    }
}
