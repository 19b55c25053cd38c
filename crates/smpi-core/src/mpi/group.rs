//! Groups: ordered sets of processes. Each constructor returns a handle for [`Rank::group_free`].

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rank::ErrorsTo;
use super::{Datatype, Error, Op, PROC_NULL, Rank, Result, World};
use crate::Kind;
use crate::ledger::{CallName, Holder, Ref};

/// `MPI_Group`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group(pub(crate) Ref);

impl Group {
    /// `MPI_GROUP_NULL`.
    pub const NULL: Group = Group(Ref::NULL);
    /// `MPI_GROUP_EMPTY`. Freeing it is allowed, and does nothing.
    pub const EMPTY: Group = Group(Ref::nth(Group::EMPTY_POSITION));

    /// Among the predefined handles.
    pub(super) const EMPTY_POSITION: u32 = (Datatype::PREDEFINED.len() + Op::PREDEFINED.len()) as u32;
}

/// How two groups or communicators compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// The same communicator, or groups with the same members in the same order.
    Identical,
    /// Different communicators with identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    /// Different members.
    Unequal,
}

pub(crate) struct GroupState {
    pub(crate) members: Members,
}

/// World ranks, by rank in a group. Cheap to clone, and the world's takes no memory.
#[derive(Clone)]
pub(crate) enum Members {
    Consecutive { first: u32, count: u32 },
    Listed(Rc<[u32]>),
}

impl Members {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Members::Consecutive { count, .. } => *count as usize,
            Members::Listed(list) => list.len(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, rank: usize) -> Option<u32> {
        match self {
            Members::Consecutive { first, count } => (rank < *count as usize).then(|| first + rank as u32),
            Members::Listed(list) => list.get(rank).copied(),
        }
    }

    pub(crate) fn rank_of(&self, world_rank: u32) -> Option<usize> {
        match self {
            Members::Consecutive { first, count } => {
                world_rank.checked_sub(*first).filter(|rank| rank < count).map(|rank| rank as usize)
            }
            Members::Listed(list) => list.iter().position(|&member| member == world_rank),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u32> {
        (0..self.len()).filter_map(|rank| self.get(rank))
    }

    pub(crate) fn set(&self) -> FxHashSet<u32> {
        self.iter().collect()
    }

    pub(crate) fn compare(&self, other: &Members) -> Comparison {
        if self.iter().eq(other.iter()) {
            Comparison::Identical
        } else if self.set() == other.set() {
            Comparison::Similar
        } else {
            Comparison::Unequal
        }
    }

    /// The members at `ranks`, which must be distinct.
    pub(crate) fn select(&self, ranks: &[usize]) -> Result<Members> {
        let selected: Members =
            ranks.iter().map(|&rank| self.get(rank)).collect::<Option<_>>().ok_or(Error::Rank)?;
        if selected.set().len() == ranks.len() { Ok(selected) } else { Err(Error::Rank) }
    }

    /// The members at each range's first rank, and at every stride from there as far as its last.
    fn select_ranges(&self, ranges: &[(i64, i64, i64)]) -> Result<Members> {
        let mut ranks = Vec::new();
        for &(first, last, stride) in ranges {
            let reach = last.checked_sub(first).filter(|reach| reach.signum() * stride.signum() >= 0);
            for step in 0..=reach.and_then(|reach| reach.checked_div(stride)).ok_or(Error::Arg)? {
                // More ranks than members repeat one, or lie outside.
                let rank = usize::try_from(first + step * stride).ok().filter(|_| ranks.len() < self.len());
                ranks.push(rank.ok_or(Error::Rank)?);
            }
        }
        self.select(&ranks)
    }

    pub(crate) fn without(&self, other: &Members) -> Members {
        let unwanted = other.set();
        self.iter().filter(|member| !unwanted.contains(member)).collect()
    }
}

impl FromIterator<u32> for Members {
    fn from_iter<I: IntoIterator<Item = u32>>(members: I) -> Self {
        Members::Listed(members.into_iter().collect())
    }
}

impl Rank {
    /// `MPI_Group_size`.
    #[track_caller]
    pub fn group_size(&self, group: Group) -> Result<usize> {
        self.call(&"MPI_Group_size", ErrorsTo::World, |world| Ok(world.members(group)?.len()))
    }

    /// `MPI_Group_rank`: this process's rank in `group`, if it is a member.
    #[track_caller]
    pub fn group_rank(&self, group: Group) -> Result<Option<usize>> {
        self.call(&"MPI_Group_rank", ErrorsTo::World, |world| {
            Ok(world.members(group)?.rank_of(world.caller()))
        })
    }

    /// `MPI_Group_translate_ranks`: where the given `ranks` of `from` stand in `to`.
    #[track_caller]
    pub fn group_translate_ranks(
        &self,
        from: Group,
        ranks: &[usize],
        to: Group,
    ) -> Result<Vec<Option<usize>>> {
        self.call(&"MPI_Group_translate_ranks", ErrorsTo::World, |world| {
            let from = world.members(from)?;
            let positions: FxHashMap<u32, usize> = world.members(to)?.iter().zip(0..).collect();
            let translate = |&rank: &usize| match rank {
                PROC_NULL => Ok(Some(PROC_NULL)),
                _ => Ok(positions.get(&from.get(rank).ok_or(Error::Rank)?).copied()),
            };
            ranks.iter().map(translate).collect()
        })
    }

    /// `MPI_Group_compare`.
    #[track_caller]
    pub fn group_compare(&self, a: Group, b: Group) -> Result<Comparison> {
        self.call(&"MPI_Group_compare", ErrorsTo::World, |world| {
            Ok(world.members(a)?.compare(&world.members(b)?))
        })
    }

    /// `MPI_Group_incl`.
    #[track_caller]
    pub fn group_incl(&self, group: Group, ranks: &[usize]) -> Result<Group> {
        self.derive_group(&"MPI_Group_incl", [group], |[all]| all.select(ranks))
    }

    /// `MPI_Group_excl`.
    #[track_caller]
    pub fn group_excl(&self, group: Group, ranks: &[usize]) -> Result<Group> {
        self.derive_group(&"MPI_Group_excl", [group], |[all]| Ok(all.without(&all.select(ranks)?)))
    }

    /// `MPI_Group_range_incl`: each range is its first rank, its last and its stride.
    #[track_caller]
    pub fn group_range_incl(&self, group: Group, ranges: &[(i64, i64, i64)]) -> Result<Group> {
        self.derive_group(&"MPI_Group_range_incl", [group], |[all]| all.select_ranges(ranges))
    }

    /// `MPI_Group_range_excl`: each range is its first rank, its last and its stride.
    #[track_caller]
    pub fn group_range_excl(&self, group: Group, ranges: &[(i64, i64, i64)]) -> Result<Group> {
        self.derive_group(&"MPI_Group_range_excl", [group], |[all]| {
            Ok(all.without(&all.select_ranges(ranges)?))
        })
    }

    /// `MPI_Group_union`.
    #[track_caller]
    pub fn group_union(&self, a: Group, b: Group) -> Result<Group> {
        self.derive_group(&"MPI_Group_union", [a, b], |[a, b]| {
            Ok(a.iter().chain(b.without(&a).iter()).collect())
        })
    }

    /// `MPI_Group_intersection`.
    #[track_caller]
    pub fn group_intersection(&self, a: Group, b: Group) -> Result<Group> {
        self.derive_group(&"MPI_Group_intersection", [a, b], |[a, b]| Ok(a.without(&a.without(&b))))
    }

    /// `MPI_Group_difference`.
    #[track_caller]
    pub fn group_difference(&self, a: Group, b: Group) -> Result<Group> {
        self.derive_group(&"MPI_Group_difference", [a, b], |[a, b]| Ok(a.without(&b)))
    }

    /// `MPI_Group_free`.
    #[track_caller]
    pub fn group_free(&self, group: Group) -> Result<()> {
        self.call(&"MPI_Group_free", ErrorsTo::World, |world| {
            if group != Group::EMPTY {
                world.check_free::<GroupState>(group.0)?;
                world.release(Kind::Group, group.0);
            }
            Ok(())
        })
    }

    #[track_caller]
    fn derive_group<const N: usize>(
        &self,
        name: CallName,
        groups: [Group; N],
        combine: impl FnOnce([Members; N]) -> Result<Members>,
    ) -> Result<Group> {
        self.call(name, ErrorsTo::World, |world| {
            let operands = groups.iter().map(|&group| world.members(group)).collect::<Result<Vec<_>>>()?;
            let members = combine(operands.try_into().map_err(|_| Error::Group)?)?;
            let is_empty = members.len() == 0;
            Ok(if is_empty {
                Group::EMPTY
            } else {
                Group(world.create(GroupState { members }, Holder::Program))
            })
        })
    }
}

impl World {
    pub(super) fn predefine_empty_group(&mut self) {
        let members = Members::Consecutive { first: 0, count: 0 };
        let empty = self.create(GroupState { members }, Holder::Permanent);
        debug_assert_eq!(Group(empty), Group::EMPTY);
    }

    pub(crate) fn members(&mut self, group: Group) -> Result<Members> {
        Ok(self.get::<GroupState>(group.0)?.members.clone())
    }
}
