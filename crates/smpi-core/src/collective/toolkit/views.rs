//! Views of a call: some of its ranks under new numbers, so that one schedule serves roots, rows, groups and folds.

use crate::Comm;
use crate::collective::CollectiveCall;

/// The rank in the parent view of each rank of a view.
#[derive(Clone, Copy)]
pub(crate) enum Numbering<'a> {
    Rotated {
        first: u32,
    },
    Strided {
        first: u32,
        stride: u32,
    },
    /// One rank of each of the first `pairs` pairs, then all the rest.
    Folded {
        pairs: u32,
        survivor: Survivor,
    },
    Given(&'a dyn Fn(usize) -> usize),
}

/// Which rank of a pair goes on when a number of ranks is folded to a power of two.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Survivor {
    Even,
    Odd,
}

impl<'a> CollectiveCall<'a> {
    /// The same ranks, numbered from `root`.
    #[must_use]
    pub fn rooted_at(&self, root: usize) -> CollectiveCall<'_> {
        self.view(self.before(root), self.size(), Numbering::Rotated { first: root as u32 })
    }

    /// The rank `steps` places after this one, round the ring.
    pub(crate) fn after(&self, steps: usize) -> usize {
        (self.rank() + steps) % self.size()
    }

    /// The rank `steps` places before this one, round the ring.
    pub(crate) fn before(&self, steps: usize) -> usize {
        self.after(self.size() - steps % self.size())
    }

    /// The line through this rank in a grid: `length` ranks that lie `stride` apart.
    pub(crate) fn line(&self, stride: usize, length: usize) -> CollectiveCall<'_> {
        let position = self.rank() / stride % length;
        let first = (self.rank() - position * stride) as u32;
        self.view(position, length, Numbering::Strided { first, stride: stride as u32 })
    }

    /// The largest power of two among the sizes that fit.
    pub(crate) fn folded_size(&self) -> usize {
        1 << self.size.ilog2()
    }

    /// How many pairs a fold merges.
    pub(crate) fn folded_pairs(&self) -> usize {
        self.size() - self.folded_size()
    }

    /// The number after a fold of `rank`, or of the rank that survives it.
    pub(crate) fn folded_rank(&self, rank: usize) -> usize {
        rank - self.folded_pairs().min(rank.div_ceil(2))
    }

    /// The rank that this one is merged with in a fold, if there is one.
    pub(crate) fn fold_partner(&self) -> Option<usize> {
        (self.rank() < 2 * self.folded_pairs()).then_some(self.rank() ^ 1)
    }

    /// The ranks that survive a fold, unless this one sits out.
    pub(crate) fn folded(&self, survivor: Survivor) -> Option<CollectiveCall<'_>> {
        let numbering = Numbering::Folded { pairs: self.folded_pairs() as u32, survivor };
        let survives = self.fold_partner().is_none() || self.rank() % 2 == survivor as usize;
        survives.then(|| self.view(self.folded_rank(self.rank()), self.folded_size(), numbering))
    }

    pub(crate) fn view<'v>(
        &'v self,
        rank: usize,
        size: usize,
        numbering: Numbering<'v>,
    ) -> CollectiveCall<'v> {
        let mut view: CollectiveCall<'v> = *self;
        (view.rank, view.size, view.parent) = (rank as u32, size as u32, Some((self, numbering)));
        view
    }

    /// The same call on a communicator that this rank belongs to.
    pub(crate) fn on(&self, comm: Comm) -> Self {
        let place = self.process().state().comm(comm).map(|state| (state.rank, state.peers.len() as u32));
        let mut call = *self;
        (call.rank, call.size) = self.checked(place).unwrap_or((0, 1));
        (call.comm, call.parent) = (comm, None);
        call
    }

    /// The same ranks, with messages that match none of this view's.
    pub(crate) fn on_second_lane(&self) -> Self {
        let mut call = *self;
        call.tag |= 0x80;
        call
    }

    /// The same ranks, for handing a few left-over elements to another algorithm.
    pub(crate) fn for_remainder(&self) -> Self {
        let mut call = *self;
        call.is_for_remainder = true;
        call
    }

    /// The communicator's number for this view's `rank`. One that is out of range stays so, and is refused.
    #[inline]
    pub(crate) fn rank_in_comm(&self, rank: usize) -> usize {
        let Some((parent, numbering)) = self.parent else { return rank };
        if rank >= self.size() {
            return rank.max(parent.rank_in_comm(parent.size()));
        }
        parent.rank_in_comm(match numbering {
            Numbering::Rotated { first } => (first as usize + rank) % self.size(),
            Numbering::Strided { first, stride } => first as usize + rank * stride as usize,
            Numbering::Folded { pairs, survivor } if rank < pairs as usize => 2 * rank + survivor as usize,
            Numbering::Folded { pairs, .. } => rank + pairs as usize,
            Numbering::Given(number) => number(rank),
        })
    }
}
