//! Communicators. The constructors' futures are large, and are boxed so that a query need not pay for them.

use smpi_calls::chapter::Communicators as Call;
use smpi_calls::{arguments, constants as c};
use smpi_core::front_end::FrontEnd;
use smpi_core::{Comm, Info};

use super::groups::comparison_code;
use super::sessions::PROCESS_SETS;
use crate::caller::{Caller, INVALID_ARGUMENT, Result, peer_of};

/// The hint that names a level of hardware, and the only level that a simulated platform has.
const RESOURCE_TYPE: &str = "mpi_hw_resource_type";
const SHARED_MEMORY: &str = "mpi_shared_memory";
/// `MPIX_COMM_TYPE_NEIGHBORHOOD`.
const NEIGHBORHOOD: i32 = 5;

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    match call {
        Call::CommFree(args) => {
            let (variable, comm) = caller.variable(args.comm)?;
            FrontEnd(rank).comm_free(comm).await?;
            caller.retire(variable)
        }
        Call::CommDisconnect(args) => {
            let (variable, comm) = caller.variable(args.comm)?;
            Box::pin(rank.barrier(comm)).await?;
            rank.comm_free_blocking(comm).await?;
            caller.retire(variable)
        }
        Call::CommSize(args) => caller.put_int(args.size, rank.comm_size(caller.get(args.comm)?)?),
        Call::CommRank(args) => caller.put_int(args.rank, rank.comm_rank(caller.get(args.comm)?)?),
        Call::CommCompare(args) => {
            let comparison = rank.comm_compare(caller.get(args.comm1)?, caller.get(args.comm2)?)?;
            caller.put(args.result, comparison_code(comparison))
        }
        Call::CommGroup(args) => caller.create(args.group, rank.comm_group(caller.get(args.comm)?)?),
        Call::CommSetInfo(args) => Ok(rank.comm_set_info(caller.get(args.comm)?, caller.get(args.info)?)?),
        Call::CommGetInfo(args) => caller.create(args.info, rank.comm_get_info(caller.get(args.comm)?)?),
        Call::CommSetName(args) => {
            Ok(rank.comm_set_name(caller.get(args.comm)?, &caller.string(args.name)?)?)
        }
        Call::CommGetName(args) => {
            let name = match caller.get(args.comm)? {
                Comm::NULL => "MPI_COMM_NULL".to_owned(),
                comm => rank.comm_get_name(comm)?.unwrap_or_default(),
            };
            caller.put_string_and_length(args.name, args.resultlen, &name, c::MAX_OBJECT_NAME)
        }
        Call::CommTestInter(args) => {
            caller.put_flag(args.flag, rank.comm_test_inter(caller.get(args.comm)?)?)
        }
        Call::CommRemoteSize(args) => {
            caller.put_int(args.size, rank.comm_remote_size(caller.get(args.comm)?)?)
        }
        Call::CommRemoteGroup(args) => {
            caller.create(args.group, rank.comm_remote_group(caller.get(args.comm)?)?)
        }
        Call::CommIdup(args) => {
            let (copy, request) = Box::pin(FrontEnd(rank).comm_idup(caller.get(args.comm)?, None)).await?;
            caller.create(args.newcomm, copy)?;
            caller.create(args.request, request)
        }
        Call::CommIdupWithInfo(args) => {
            let info = Some(caller.get(args.info)?);
            let (copy, request) = Box::pin(FrontEnd(rank).comm_idup(caller.get(args.comm)?, info)).await?;
            caller.create(args.newcomm, copy)?;
            caller.create(args.request, request)
        }
        Call::CommDup(args) => {
            caller.create(args.newcomm, Box::pin(rank.comm_dup(caller.get(args.comm)?)).await?)
        }
        Call::CommDupWithInfo(args) => {
            let copy =
                Box::pin(rank.comm_dup_with_info(caller.get(args.comm)?, caller.get(args.info)?)).await?;
            caller.create(args.newcomm, copy)
        }
        Call::CommCreate(args) => {
            let part = Box::pin(rank.comm_create(caller.get(args.comm)?, caller.get(args.group)?)).await?;
            caller.create_or_null(args.newcomm, part)
        }
        Call::CommCreateGroup(args) => {
            let comm = caller.get(args.comm)?;
            let part = Box::pin(rank.comm_create_group(comm, caller.get(args.group)?, args.tag)).await?;
            caller.create_or_null(args.newcomm, part)
        }
        Call::CommSplit(args) => {
            let comm = caller.get(args.comm)?;
            let color = match args.color {
                c::UNDEFINED => None,
                color => Some(u32::try_from(color).map_err(|_| INVALID_ARGUMENT)?),
            };
            caller.create_or_null(args.newcomm, Box::pin(rank.comm_split(comm, color, args.key)).await?)
        }
        Call::CommSplitType(args) => {
            caller.create_or_null(args.newcomm, Box::pin(split_by_type(caller, args)).await?)
        }
        Call::IntercommCreate(args) => {
            let comm = caller.get(args.local_comm)?;
            let leader = peer_of(args.local_leader);
            // The bridge matters only at the leader.
            let bridge =
                if rank.comm_rank(comm)? == leader { caller.get(args.peer_comm)? } else { Comm::NULL };
            let remote = (bridge, peer_of(args.remote_leader));
            let joined = Box::pin(rank.intercomm_create((comm, leader), remote, args.tag)).await?;
            caller.create(args.newintercomm, joined)
        }
        Call::IntercommMerge(args) => {
            let merged = Box::pin(rank.intercomm_merge(caller.get(args.intercomm)?, args.high != 0)).await?;
            caller.create(args.newintracomm, merged)
        }
    }
}

async fn split_by_type(caller: &Caller<'_>, args: arguments::CommSplitType) -> Result<Option<Comm>> {
    let rank = caller.rank;
    let comm = caller.get(args.comm)?;
    let info = caller.get(args.info)?;
    let hint = |key| if info == Info::NULL { Ok(None) } else { rank.info_get(info, key) };
    if args.split_type == c::COMM_TYPE_RESOURCE_GUIDED
        && let Some(name) = hint("mpi_pset_name")?
    {
        let set = PROCESS_SETS.iter().position(|known| known.eq_ignore_ascii_case(&name));
        let colour = set.map(|set| [0, rank.index() as u32][set]);
        return Ok(rank.comm_split(comm, colour, args.key).await?);
    }
    let is_by_host = match args.split_type {
        c::COMM_TYPE_SHARED | c::COMM_TYPE_HW_UNGUIDED => true,
        c::COMM_TYPE_HW_GUIDED | c::COMM_TYPE_RESOURCE_GUIDED => {
            hint(RESOURCE_TYPE)?.is_some_and(|level| level == SHARED_MEMORY)
        }
        c::UNDEFINED => false,
        NEIGHBORHOOD => return Err(caller.unsupported(" with MPIX_COMM_TYPE_NEIGHBORHOOD")),
        _ => return Err(INVALID_ARGUMENT),
    };
    let part = rank.comm_split_type(comm, is_by_host.then_some(args.key)).await?;
    if let (c::COMM_TYPE_HW_UNGUIDED, Some(part)) = (args.split_type, part) {
        // Only a part that is smaller than the whole will do.
        if rank.comm_size(part)? == rank.comm_size(comm)? {
            return Ok(rank.comm_free(part).map(|()| None)?);
        }
        if info != Info::NULL && info != Info::ENV {
            rank.info_set(info, RESOURCE_TYPE, SHARED_MEMORY)?;
        }
    }
    Ok(part)
}
