//! Creating and freeing windows, whose memory is always in the ranks' own processes.

use std::fs;

use smpi_core::front_end::FrontEnd;
use smpi_core::{Comm, Errhandler, Flavor, PROC_NULL, Win};

use super::environment::{allocate, release};
use crate::call::{Call, Result, Stop};
use crate::constants as c;
use crate::serve::errand_now;
use crate::wire::Order;

pub(super) struct WindowMemory {
    base: u64,
    /// Where the size, the unit, the flavour and the model lie, eight bytes apart, for attributes to point to.
    attributes: u64,
    owned: Owned,
}

enum Owned {
    Nothing,
    Allocation,
    /// A mapping of all the ranks' memory, and where each one's part ends.
    Shared {
        start: u64,
        ends: Vec<u64>,
    },
}

pub(super) async fn call(call: &Call<'_>) -> Result {
    call.process.memory.deferred.borrow_mut().is_forbidden = true;
    let rank = call.rank;
    match call.function.stem {
        "Win_create" => create(call, Flavor::Create).await,
        "Win_allocate" => create(call, Flavor::Allocate).await,
        "Win_allocate_shared" => create(call, Flavor::Shared).await,
        "Win_create_dynamic" => create(call, Flavor::Dynamic).await,
        "Win_shared_query" => shared_query(call),
        "Win_attach" => {
            let (win, address) = (call.get()?, call.address());
            Ok(rank.win_attach(win, call.bytes_at(address, call.natural(c::ERR_SIZE)?), address as i64)?)
        }
        "Win_detach" => Ok(rank.win_detach(call.get()?, call.word())?),
        "Win_free" => free(call).await,
        "Win_get_group" => call.create(rank.win_get_group(call.get()?)?),
        "Win_set_info" => Ok(rank.win_set_info(call.get()?, call.get()?)?),
        "Win_get_info" => call.create(rank.win_get_info(call.get()?)?),
        "Win_set_name" => Ok(rank.win_set_name(call.get()?, &call.string()?)?),
        "Win_get_name" => call
            .put_string_and_length(&rank.win_get_name(call.get()?)?.unwrap_or_default(), c::MAX_OBJECT_NAME),
        _ => Err(call.unsupported("")),
    }
}

/// The value of `keyval` on a live window, if it is predefined.
pub(super) fn predefined_attribute(call: &Call, win: i32, keyval: i32) -> Option<u64> {
    let state = call.process.state.borrow();
    let memory = state.windows.get(&win)?;
    let position = [c::WIN_SIZE, c::WIN_DISP_UNIT, c::WIN_CREATE_FLAVOR, c::WIN_MODEL]
        .iter()
        .position(|&it| it == keyval);
    position
        .map(|position| memory.attributes + 8 * position as u64)
        .or((keyval == c::WIN_BASE).then_some(memory.base))
}

async fn create(call: &Call<'_>, flavor: Flavor) -> Result {
    let rank = call.rank;
    let given = if flavor == Flavor::Create { call.address() } else { 0 };
    let (bytes, unit) = match flavor {
        Flavor::Dynamic => (0, 1),
        _ => (call.natural(c::ERR_SIZE)?, call.natural(c::ERR_DISP)?),
    };
    let (info, comm) = (call.get()?, call.get()?);
    let (base, owned, code) = match flavor {
        Flavor::Allocate => (allocate(call, bytes)?, Owned::Allocation, c::WIN_FLAVOR_ALLOCATE),
        Flavor::Shared => {
            share(call, bytes, comm).await.map(|(base, owned)| (base, owned, c::WIN_FLAVOR_SHARED))?
        }
        Flavor::Create => (given, Owned::Nothing, c::WIN_FLAVOR_CREATE),
        _ => (0, Owned::Nothing, c::WIN_FLAVOR_DYNAMIC),
    };
    let memory = WindowMemory { base, attributes: allocate(call, 32)?, owned };
    let win = match rank.win_create_as(flavor, call.bytes_at(base, bytes), unit, info, comm).await {
        Ok(win) => win,
        Err(error) => return give_back(call, memory).and(Err(error.into())),
    };
    if FrontEnd(rank).errors_are_fatal() {
        rank.win_set_errhandler(win, Errhandler::FATAL)?;
    }
    call.write(memory.attributes, &[bytes as i64, unit as i64, code.into(), c::WIN_UNIFIED.into()])?;
    if !matches!(memory.owned, Owned::Nothing) {
        call.put(base)?;
    }
    let handle = call.register(win);
    call.process.state.borrow_mut().windows.insert(handle, memory);
    call.put(handle)
}

/// Maps one file into every rank of `comm`, and returns where this rank's part starts.
async fn share(call: &Call<'_>, bytes: usize, comm: Comm) -> Result<(u64, Owned)> {
    let (rank, process) = (call.rank, call.process);
    let (index, size) = (rank.comm_rank(comm)?, rank.comm_size(comm)?);
    let own = rank.array(&[bytes as u64, process.index.into(), process.handles.borrow().created]);
    let all = rank.array(&vec![0u64; 3 * size]);
    rank.allgather(own.buf(), all.buf().slice(..3), comm).await?;
    let all = all.to_vec();
    let add = |end: &mut u64, &bytes: &u64| {
        *end = end.saturating_add(bytes);
        Some(*end)
    };
    let ends: Vec<_> = all.iter().step_by(3).scan(0, add).collect();
    let (total, path) =
        (mapped_bytes(&ends), process.job.folder.path().join(format!("window-{}-{}", all[1], all[2])));

    let file = fs::File::options().write(true).create(true).truncate(false).open(&path);
    let start = match file.and_then(|file| file.set_len(total)) {
        Ok(()) => {
            errand_now(rank, process, Order::Map, &[total as i64], &[path.as_os_str().as_encoded_bytes()])?
                .words[0]
        }
        Err(_) => 0,
    } as u64;
    rank.barrier(comm).await?;
    // Whoever comes first removes it. The mappings keep it.
    let _ = fs::remove_file(path);
    if start == 0 {
        return Err(Stop::Invalid(c::ERR_NO_MEM));
    }
    Ok((start + ends[index] - bytes as u64, Owned::Shared { start, ends }))
}

/// Nothing cannot be mapped.
fn mapped_bytes(ends: &[u64]) -> u64 {
    ends.last().map_or(1, |&end| end.max(1))
}

fn shared_query(call: &Call) -> Result {
    let (handle, peer) = (call.int(), call.peer());
    let exposed = call.rank.win_shared_query(call.look_up(handle)?, peer)?;
    let address = match call.process.state.borrow().windows.get(&handle).map(|memory| &memory.owned) {
        // The first rank that has any memory has it at the start.
        Some(Owned::Shared { start, .. }) if peer == PROC_NULL => *start,
        Some(Owned::Shared { start, ends }) => start + ends[peer] - exposed.memory.bytes() as u64,
        _ => return Err(Stop::Invalid(c::ERR_RMA_FLAVOR)),
    };
    call.put(exposed.memory.bytes() as i64)?;
    call.put_int(exposed.unit)?;
    call.put(address)
}

async fn free(call: &Call<'_>) -> Result {
    let (pointee, win) = call.pointee()?;
    call.rank.win_free(win).await?;
    let memory = call.process.state.borrow_mut().windows.remove(&pointee.handle);
    // First, since the variable may lie in the window.
    call.retire::<Win>(pointee)?;
    memory.map_or(Ok(()), |memory| give_back(call, memory))
}

fn give_back(call: &Call, memory: WindowMemory) -> Result {
    release(call, memory.attributes)?;
    match memory.owned {
        Owned::Nothing => Ok(()),
        Owned::Allocation => release(call, memory.base),
        Owned::Shared { start, ends } => errand_now(
            call.rank,
            call.process,
            Order::Unmap,
            &[start as i64, mapped_bytes(&ends) as i64],
            &[],
        )
        .map(drop),
    }
}
