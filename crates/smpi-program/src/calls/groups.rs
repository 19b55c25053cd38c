//! Groups.

use smpi_calls::chapter::Groups as Call;
use smpi_calls::{Pointer, constants as c};
use smpi_core::Comparison;

use crate::caller::{Caller, Result, natural, rank_of};

pub(super) fn carry_out(caller: &Caller, call: Call) -> Result {
    let rank = caller.rank;
    let members = |ranks: Pointer<i32>, count: i32| caller.peers(ranks, natural(count, c::ERR_ARG)?);
    let ranges = |ranges: Pointer<[i32; 3]>, count: i32| {
        let ranges = caller.array(ranges, natural(count, c::ERR_ARG)?)?;
        Result::Ok(Vec::from_iter(ranges.into_iter().map(|range| range.map(i64::from).into())))
    };
    match call {
        Call::GroupFree(args) => caller.free(args.group, |group| rank.group_free(group)),
        Call::GroupSize(args) => caller.put_int(args.size, rank.group_size(caller.get(args.group)?)?),
        Call::GroupRank(args) => caller.put_int(args.rank, rank.group_rank(caller.get(args.group)?)?),
        Call::GroupTranslateRanks(args) => {
            let from = caller.get(args.group1)?;
            let ranks =
                rank.group_translate_ranks(from, &members(args.ranks1, args.n)?, caller.get(args.group2)?)?;
            caller.put_all(args.ranks2, ranks.into_iter().map(|member| member.map_or(c::UNDEFINED, rank_of)))
        }
        Call::GroupCompare(args) => {
            let comparison = rank.group_compare(caller.get(args.group1)?, caller.get(args.group2)?)?;
            caller.put(args.result, comparison_code(comparison))
        }
        Call::GroupUnion(args) => {
            let group = rank.group_union(caller.get(args.group1)?, caller.get(args.group2)?)?;
            caller.create(args.newgroup, group)
        }
        Call::GroupIntersection(args) => {
            let group = rank.group_intersection(caller.get(args.group1)?, caller.get(args.group2)?)?;
            caller.create(args.newgroup, group)
        }
        Call::GroupDifference(args) => {
            let group = rank.group_difference(caller.get(args.group1)?, caller.get(args.group2)?)?;
            caller.create(args.newgroup, group)
        }
        Call::GroupIncl(args) => {
            let group = rank.group_incl(caller.get(args.group)?, &members(args.ranks, args.n)?)?;
            caller.create(args.newgroup, group)
        }
        Call::GroupExcl(args) => {
            let group = rank.group_excl(caller.get(args.group)?, &members(args.ranks, args.n)?)?;
            caller.create(args.newgroup, group)
        }
        Call::GroupRangeIncl(args) => {
            let group = rank.group_range_incl(caller.get(args.group)?, &ranges(args.ranges, args.n)?)?;
            caller.create(args.newgroup, group)
        }
        Call::GroupRangeExcl(args) => {
            let group = rank.group_range_excl(caller.get(args.group)?, &ranges(args.ranges, args.n)?)?;
            caller.create(args.newgroup, group)
        }
    }
}

pub(super) fn comparison_code(comparison: Comparison) -> i32 {
    match comparison {
        Comparison::Identical => c::IDENT,
        Comparison::Congruent => c::CONGRUENT,
        Comparison::Similar => c::SIMILAR,
        _ => c::UNEQUAL,
    }
}
