//! Groups and communicators.

use smpi_core::{Comm, Comparison, Group, Info};

use crate::call::{Call, Result, Stop, rank_of};
use crate::constants as c;

pub(super) fn group_call(call: &Call) -> Result {
    let rank = call.rank;
    let members = || call.peers(call.natural(c::ERR_ARG)?);
    let ranges = || {
        let ranges = call.array::<[i32; 3]>(call.natural(c::ERR_ARG)?)?;
        Result::Ok(Vec::from_iter(ranges.into_iter().map(|range| range.map(i64::from).into())))
    };
    match call.function.stem {
        "Group_free" => call.free(|group: Group| rank.group_free(group)),
        "Group_size" => call.put_int(rank.group_size(call.get()?)?),
        "Group_rank" => call.put_int::<usize>(rank.group_rank(call.get()?)?),
        "Group_translate_ranks" => {
            let translated = rank.group_translate_ranks(call.get()?, &members()?, call.get()?)?;
            call.put_ints(translated.into_iter().map(|member| member.map_or(c::UNDEFINED, rank_of)))
        }
        "Group_compare" => call.put(comparison_code(rank.group_compare(call.get()?, call.get()?)?)),
        "Group_union" => call.create(rank.group_union(call.get()?, call.get()?)?),
        "Group_intersection" => call.create(rank.group_intersection(call.get()?, call.get()?)?),
        "Group_difference" => call.create(rank.group_difference(call.get()?, call.get()?)?),
        "Group_incl" => call.create(rank.group_incl(call.get()?, &members()?)?),
        "Group_excl" => call.create(rank.group_excl(call.get()?, &members()?)?),
        "Group_range_incl" => call.create(rank.group_range_incl(call.get()?, &ranges()?)?),
        "Group_range_excl" => call.create(rank.group_range_excl(call.get()?, &ranges()?)?),
        _ => Err(call.unsupported("")),
    }
}

pub(super) async fn call(call: &Call<'_>) -> Result {
    let rank = call.rank;
    if call.function.stem == "Comm_free" {
        let (pointee, comm) = call.pointee()?;
        rank.comm_free_blocking(comm).await?;
        return call.retire::<Comm>(pointee);
    }
    let comm = call.get()?;
    match call.function.stem {
        "Comm_size" => call.put_int(rank.comm_size(comm)?),
        "Comm_rank" => call.put_int(rank.comm_rank(comm)?),
        "Comm_compare" => call.put(comparison_code(rank.comm_compare(comm, call.get()?)?)),
        "Comm_group" => call.create(rank.comm_group(comm)?),
        "Comm_set_info" => Ok(rank.comm_set_info(comm, call.get()?)?),
        "Comm_get_info" => call.create(rank.comm_get_info(comm)?),
        "Comm_set_name" => Ok(rank.comm_set_name(comm, &call.string()?)?),
        "Comm_get_name" => {
            call.put_string_and_length(&rank.comm_get_name(comm)?.unwrap_or_default(), c::MAX_OBJECT_NAME)
        }
        "Comm_test_inter" => call.put_flag(rank.comm_test_inter(comm)?),
        "Comm_remote_size" => call.put_int(rank.comm_remote_size(comm)?),
        "Comm_remote_group" => call.create(rank.comm_remote_group(comm)?),
        "Comm_idup" => {
            let (copy, request) = rank.comm_idup(comm)?;
            call.create(copy).and_then(|()| call.create(request))
        }
        _ => call.create_unless_failed(Box::pin(construct(call, comm)).await),
    }
}

async fn construct(call: &Call<'_>, comm: Comm) -> Result<Option<Comm>> {
    let rank = call.rank;
    Ok(match call.function.stem {
        "Comm_dup" => Some(rank.comm_dup(comm).await?),
        "Comm_dup_with_info" => Some(rank.comm_dup_with_info(comm, call.get()?).await?),
        "Comm_create" => rank.comm_create(comm, call.get()?).await?,
        "Comm_create_group" => rank.comm_create_group(comm, call.get()?, call.int()).await?,
        "Comm_split" => {
            let colour = Some(call.int()).filter(|&colour| colour != c::UNDEFINED).map(u32::try_from);
            rank.comm_split(comm, colour.transpose().map_err(|_| Stop::Invalid(c::ERR_ARG))?, call.int())
                .await?
        }
        "Comm_split_type" => {
            let (sort, key, _): (_, _, Info) = (call.int(), call.int(), call.get()?);
            if !matches!(sort, c::COMM_TYPE_SHARED | c::UNDEFINED) {
                return Err(call.unsupported(" with another type than MPI_COMM_TYPE_SHARED"));
            }
            rank.comm_split_type(comm, Some(key).filter(|_| sort == c::COMM_TYPE_SHARED)).await?
        }
        "Intercomm_create" => {
            let (leader, bridge) = (call.peer(), call.int());
            // The bridge matters only at the leader.
            let bridge = if rank.comm_rank(comm)? == leader { call.look_up(bridge)? } else { Comm::NULL };
            Some(rank.intercomm_create((comm, leader), (bridge, call.peer()), call.int()).await?)
        }
        "Intercomm_merge" => Some(rank.intercomm_merge(comm, call.int() != 0).await?),
        _ => return Err(call.unsupported("")),
    })
}

fn comparison_code(comparison: Comparison) -> i32 {
    match comparison {
        Comparison::Identical => c::IDENT,
        Comparison::Congruent => c::CONGRUENT,
        Comparison::Similar => c::SIMILAR,
        _ => c::UNEQUAL,
    }
}
