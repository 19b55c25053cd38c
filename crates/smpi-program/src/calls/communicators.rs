//! Communicators. The constructors' futures are large, and are boxed so that a query need not pay for them.

use smpi_calls::chapter::Communicators as Call;
use smpi_calls::constants as c;
use smpi_core::Comm;
use smpi_core::front_end::FrontEnd;

use super::groups::comparison_code;
use crate::caller::{Caller, INVALID_ARGUMENT, Result, peer_of};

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
            let name = rank.comm_get_name(caller.get(args.comm)?)?.unwrap_or_default();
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
            let (copy, request) = Box::pin(FrontEnd(rank).comm_idup(caller.get(args.comm)?)).await?;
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
            let comm = caller.get(args.comm)?;
            caller.get(args.info)?;
            let key = match args.split_type {
                c::COMM_TYPE_SHARED => Some(args.key),
                c::UNDEFINED => None,
                _ => return Err(caller.unsupported(" with another type than MPI_COMM_TYPE_SHARED")),
            };
            caller.create_or_null(args.newcomm, Box::pin(rank.comm_split_type(comm, key)).await?)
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
