//! Starting, ending, the clock and MPI's own memory.

use smpi_calls::chapter::Environment as Call;
use smpi_calls::constants as c;
use smpi_core::Errhandler;
use smpi_core::front_end::FrontEnd;

use super::{abi, clock};
use crate::caller::{Caller, Result, Stop, natural};
use crate::objects::Object;
use crate::process::Stage;
use crate::serve::callback_now;
use crate::wire::Reply;

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let Caller { rank, process, .. } = *caller;
    let front_end = FrontEnd(rank);
    match call {
        Call::Init(_) if process.state.borrow().has_world => Err(caller.fail("MPI_Init was called twice")),
        Call::Init(_) => {
            process.state.borrow_mut().has_world = true;
            start(caller)
        }
        Call::Finalize if !process.state.borrow().has_world => {
            Err(caller.fail("MPI_Finalize was called before MPI_Init"))
        }
        Call::Finalize if process.state.borrow().has_begun_finalize => {
            Err(caller.fail("MPI_Finalize was called twice"))
        }
        Call::Finalize => {
            process.state.borrow_mut().has_begun_finalize = true;
            if front_end.has_finalization_barrier() {
                rank.barrier(rank.world()).await?;
            }
            let finalized = front_end.finalize().await;
            // The others may still reach into this process's memory.
            front_end.wait_until_idle().await;
            process.stage.set(Stage::Finalized);
            Ok(finalized?)
        }
        Call::Abort(args) => {
            caller.process.ends_with(args.errorcode);
            Err(caller.fail(format!("called MPI_Abort with code {}", args.errorcode)))
        }
        Call::GetProcessorName(args) => caller.put_string_and_length(
            args.name,
            args.resultlen,
            &front_end.host_name(),
            c::MAX_PROCESSOR_NAME,
        ),
        // A simulated host has no hardware that a rank is bound to.
        Call::GetHwResourceInfo(args) => caller.create(args.info, rank.info_create()?),
        Call::AbiGetInfo(args) => abi::get_info(caller, args.info),
        Call::AbiGetFortranInfo(args) => abi::get_fortran_info(caller, args.info),
        Call::AbiGetFortranBooleans(args) => abi::get_fortran_booleans(caller, args),
        Call::AbiSetFortranInfo(_) | Call::AbiSetFortranBooleans(_) => Err(abi::SET_ALREADY),
        Call::Wtime => {
            caller.result.set(clock::read(caller).await.to_bits() as i64);
            Ok(())
        }
        Call::AllocMem(args) => {
            let bytes = natural(args.size, c::ERR_ARG)?;
            let info = caller.get(args.info)?;
            let address = allocate(caller, bytes)?;
            let noted = front_end.note_allocation(bytes as u64, info)?;
            process.handles.borrow_mut().insert(address as i64, Object::Memory(noted));
            caller.write(args.baseptr, &[address])
        }
        Call::FreeMem(args) => free_mem(caller, args.base as i64),
    }
}

/// Lets the rank call MPI, after `MPI_Init` or for a session.
pub(super) fn start(caller: &Caller) -> Result {
    let Caller { rank, process, .. } = *caller;
    if process.stage.get() == Stage::Finalized
        || process.stage.replace(Stage::Initialized) >= Stage::Initialized
    {
        return Ok(());
    }
    let errors_are_fatal = FrontEnd(rank).errors_are_fatal();
    process.state.borrow_mut().may_return_errors = !errors_are_fatal;
    if errors_are_fatal {
        rank.comm_set_errhandler(rank.world(), Errhandler::FATAL)?;
        rank.comm_set_errhandler(rank.comm_self(), Errhandler::FATAL)?;
    }
    Ok(())
}

/// Memory in the process that does not count as the program's heap.
pub(super) fn allocate(caller: &Caller, bytes: usize) -> Result<u64> {
    match callback_now(caller.rank, caller.process, Reply::Allocate, &[bytes as i64], &[])?.words[0] {
        0 => Err(Stop::Invalid(c::ERR_NO_MEM)),
        address => Ok(address as u64),
    }
}

pub(super) fn release(caller: &Caller, address: u64) -> Result {
    callback_now(caller.rank, caller.process, Reply::Release, &[address as i64], &[]).map(drop)
}

fn free_mem(caller: &Caller, address: i64) -> Result {
    let known = caller.process.handles.borrow().get(address);
    match known {
        Some(Object::Memory(noted)) => {
            caller.rank.free_mem(noted)?;
            caller.forget(address);
            release(caller, address as u64)
        }
        _ if address == 0 => Ok(()),
        _ => Err(Stop::Invalid(c::ERR_BASE)),
    }
}
