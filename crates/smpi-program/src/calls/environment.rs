//! Starting, ending, the clock and MPI's own memory.

use smpi_core::front_end::FrontEnd;
use smpi_core::{Errhandler, Kind};

use crate::call::{Call, Result, Stop};
use crate::constants as c;
use crate::objects::Object;
use crate::process::Stage;
use crate::serve::errand_now;
use crate::wire::Order;

/// After this many readings in a row the clock moves ever faster, so that a loop that waits on it ends.
const PATIENCE: u64 = 100;
const SPEED_UP: f64 = 1.02;
const LONGEST_READING: f64 = 1.0;

pub(super) async fn call(call: &Call<'_>) -> Result {
    let (rank, process, front_end) = (call.rank, call.process, FrontEnd(call.rank));
    match call.function.stem {
        "Init" if process.stage.get() == Stage::Initialized => Err(call.fail("MPI_Init was called twice")),
        "Init" => {
            process.stage.set(Stage::Initialized);
            process.state.borrow_mut().may_return_errors = !front_end.errors_are_fatal();
            for comm in [rank.world(), rank.comm_self()].into_iter().filter(|_| front_end.errors_are_fatal())
            {
                rank.comm_set_errhandler(comm, Errhandler::FATAL)?;
            }
            Ok(())
        }
        "Finalize" => {
            if front_end.has_finalization_barrier() {
                rank.barrier(rank.world()).await?;
            }
            let finalized = rank.finalize().await;
            // The others may still reach into this process's memory.
            rank.checkpoint().await;
            process.stage.set(Stage::Finalized);
            Ok(finalized?)
        }
        "Abort" => {
            let (_comm, code) = (call.int(), call.int());
            Err(call.fail(format!("called MPI_Abort with code {code}")))
        }
        "Get_processor_name" => call.put_string_and_length(&front_end.host_name(), c::MAX_PROCESSOR_NAME),
        "Wtime" => {
            call.result.set(rank.time().to_bits() as i64);
            process.state.borrow_mut().clock_readings += 1;
            let pause = match process.state.borrow().clock_readings.checked_sub(PATIENCE) {
                None => 0.0,
                Some(impatient) => LONGEST_READING.min(1e-8 * SPEED_UP.powf(impatient as f64)),
            };
            rank.sleep(pause.max(front_end.clock_seconds())).await;
            Ok(())
        }
        "Alloc_mem" => {
            let (bytes, info) = (call.natural(c::ERR_ARG)?, call.get()?);
            let address = allocate(call, bytes)?;
            let noted = front_end.note_allocation(bytes as u64, info)?;
            process.handles.borrow_mut().insert(address as i64, Object::Memory(noted), call.name, call.stack);
            call.put(address)
        }
        "Free_mem" => free_mem(call, call.word()),
        _ => Err(call.unsupported("")),
    }
}

/// Memory in the process that does not count as the program's heap.
pub(super) fn allocate(call: &Call, bytes: usize) -> Result<u64> {
    match errand_now(call.rank, call.process, Order::Allocate, &[bytes as i64], &[])?.words[0] {
        0 => Err(Stop::Invalid(c::ERR_NO_MEM)),
        address => Ok(address as u64),
    }
}

pub(super) fn release(call: &Call, address: u64) -> Result {
    errand_now(call.rank, call.process, Order::Release, &[address as i64], &[]).map(drop)
}

fn free_mem(call: &Call, address: i64) -> Result {
    let known = call.process.handles.borrow().get(address);
    match known {
        Some(Object::Memory(noted)) => {
            call.rank.free_mem(noted)?;
            call.forget(address);
            release(call, address as u64)
        }
        _ if address == 0 => Ok(()),
        _ => {
            if call.process.handles.borrow().freed(address).is_some() {
                call.report_stale(address, Kind::Memory);
            }
            Err(Stop::Invalid(c::ERR_BASE))
        }
    }
}
