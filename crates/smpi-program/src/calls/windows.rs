//! Creating and freeing windows, whose memory is always in the ranks' own processes.

use std::fs;

use smpi_calls::chapter::Windows as Call;
use smpi_calls::{Pointer, arguments, constants as c, handle};
use smpi_core::front_end::FrontEnd;
use smpi_core::{Comm, Errhandler, Flavor, Info, PROC_NULL, Win};

use super::environment::{allocate, release};
use crate::caller::{Caller, Result, Stop, natural, peer_of};
use crate::serve::callback_now;
use crate::wire::Reply;

pub(super) struct WindowMemory {
    base: u64,
    /// The rank's place among those of the window, and their number.
    member: (usize, usize),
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

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    caller.process.memory.deferred.borrow_mut().is_forbidden = true;
    let rank = caller.rank;
    match call {
        Call::WinCreate(args) => {
            let spec = Spec::new(caller, args.size, args.disp_unit, args.info, args.comm)?;
            create(caller, spec, Flavor::Create, args.base, Owned::Nothing, args.win).await
        }
        Call::WinCreateDynamic(args) => {
            let spec = Spec::new(caller, 0, 1, args.info, args.comm)?;
            create(caller, spec, Flavor::Dynamic, 0, Owned::Nothing, args.win).await
        }
        Call::WinAllocate(args) => {
            let spec = Spec::new(caller, args.size, args.disp_unit, args.info, args.comm)?;
            let base = allocate(caller, spec.bytes)?;
            create(caller, spec, Flavor::Allocate, base, Owned::Allocation, args.win).await?;
            caller.write(args.baseptr, &[base])
        }
        Call::WinAllocateShared(args) => {
            let spec = Spec::new(caller, args.size, args.disp_unit, args.info, args.comm)?;
            let (base, owned) = share(caller, spec.bytes, spec.comm).await?;
            create(caller, spec, Flavor::Shared, base, owned, args.win).await?;
            caller.write(args.baseptr, &[base])
        }
        Call::WinSharedQuery(args) => shared_query(caller, args),
        Call::WinAttach(args) => {
            let win = caller.get(args.win)?;
            let region = caller.bytes_at(args.base, natural(args.size, c::ERR_SIZE)?);
            Ok(rank.win_attach(win, region, args.base as i64)?)
        }
        Call::WinDetach(args) => Ok(rank.win_detach(caller.get(args.win)?, args.base as i64)?),
        Call::WinFree(args) => free(caller, args).await,
        Call::WinGetGroup(args) => caller.create(args.group, rank.win_get_group(caller.get(args.win)?)?),
        Call::WinSetInfo(args) => Ok(rank.win_set_info(caller.get(args.win)?, caller.get(args.info)?)?),
        Call::WinGetInfo(args) => caller.create(args.info, rank.win_get_info(caller.get(args.win)?)?),
        Call::WinSetName(args) => Ok(rank.win_set_name(caller.get(args.win)?, &caller.string(args.name)?)?),
        Call::WinGetName(args) => {
            let name = match caller.get(args.win)? {
                Win::NULL => "MPI_WIN_NULL".to_owned(),
                win => rank.win_get_name(win)?.unwrap_or_default(),
            };
            caller.put_string_and_length(args.name, args.resultlen, &name, c::MAX_OBJECT_NAME)
        }
    }
}

/// The value of `keyval` on a live window, if it is predefined.
pub(super) fn predefined_attribute(caller: &Caller, win: i32, keyval: i32) -> Option<u64> {
    let state = caller.process.state.borrow();
    let memory = state.windows.get(&win)?;
    let position = [c::WIN_SIZE, c::WIN_DISP_UNIT, c::WIN_CREATE_FLAVOR, c::WIN_MODEL]
        .iter()
        .position(|&it| it == keyval);
    position
        .map(|position| memory.attributes + 8 * position as u64)
        .or((keyval == c::WIN_BASE).then_some(memory.base))
}

/// What every constructor of a window is told.
#[derive(Clone, Copy)]
struct Spec {
    bytes: usize,
    unit: usize,
    info: Info,
    comm: Comm,
}

impl Spec {
    fn new(caller: &Caller, size: i64, unit: i64, info: handle::Info, comm: handle::Comm) -> Result<Spec> {
        Ok(Spec {
            bytes: natural(size, c::ERR_SIZE)?,
            unit: natural(unit, c::ERR_DISP)?,
            info: caller.get(info)?,
            comm: caller.get(comm)?,
        })
    }
}

async fn create(
    caller: &Caller<'_>,
    Spec { bytes, unit, info, comm }: Spec,
    flavor: Flavor,
    base: u64,
    owned: Owned,
    to: Pointer<handle::Win>,
) -> Result {
    let rank = caller.rank;
    let code = match flavor {
        Flavor::Create => c::WIN_FLAVOR_CREATE,
        Flavor::Allocate => c::WIN_FLAVOR_ALLOCATE,
        Flavor::Shared => c::WIN_FLAVOR_SHARED,
        _ => c::WIN_FLAVOR_DYNAMIC,
    };
    let member = (rank.comm_rank(comm)?, rank.comm_size(comm)?);
    let memory = WindowMemory { base, member, attributes: allocate(caller, 32)?, owned };
    let win = match rank.win_create_as(flavor, caller.bytes_at(base, bytes), unit, info, comm).await {
        Ok(win) => win,
        Err(error) => return give_back(caller, memory).and(Err(error.into())),
    };
    if FrontEnd(rank).errors_are_fatal() {
        rank.win_set_errhandler(win, Errhandler::FATAL)?;
    }
    caller.write(memory.attributes, &[bytes as i64, unit as i64, code.into(), c::WIN_UNIFIED.into()])?;
    let handle = caller.register(win);
    caller.process.state.borrow_mut().windows.insert(handle, memory);
    caller.put_handle(to, handle)
}

/// Maps one file into every rank of `comm`, and returns where this rank's part starts.
async fn share(caller: &Caller<'_>, bytes: usize, comm: Comm) -> Result<(u64, Owned)> {
    let Caller { rank, process, .. } = *caller;
    let index = rank.comm_rank(comm)?;
    let size = rank.comm_size(comm)?;
    let own = rank.array(&[bytes as u64, process.index.into(), process.handles.borrow().created]);
    let all = rank.array(&vec![0u64; 3 * size]);
    rank.allgather(own.buf(), all.buf().slice(..3), comm).await?;
    let all = all.to_vec();
    let add = |end: &mut u64, &bytes: &u64| {
        *end = end.saturating_add(bytes);
        Some(*end)
    };
    let ends: Vec<_> = all.iter().step_by(3).scan(0, add).collect();
    let total = mapped_bytes(&ends);
    let path = process.job.folder.path().join(format!("window-{}-{}", all[1], all[2]));

    let file = fs::File::options().write(true).create(true).truncate(false).open(&path);
    let start = match file.and_then(|file| file.set_len(total)) {
        Ok(()) => {
            callback_now(rank, process, Reply::Map, &[total as i64], &[path.as_os_str().as_encoded_bytes()])?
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

fn shared_query(caller: &Caller, args: arguments::WinSharedQuery) -> Result {
    let peer = peer_of(args.rank);
    let win = caller.get(args.win)?;
    let own = caller.rank.win_exposed(win)?;
    let state = caller.process.state.borrow();
    let memory = state.windows.get(&args.win.0).ok_or(Stop::Invalid(c::ERR_WIN))?;
    let (index, size) = memory.member;
    let (address, bytes, unit) = match &memory.owned {
        _ if peer >= size && peer != PROC_NULL => return Err(Stop::Invalid(c::ERR_RANK)),
        _ if own.flavor == Flavor::Dynamic => return Err(Stop::Invalid(c::ERR_RMA_FLAVOR)),
        Owned::Shared { start, ends } => {
            let theirs = caller.rank.win_shared_query(win, peer)?;
            let bytes = theirs.memory.bytes();
            // The first rank that has any memory has it at the start.
            (if peer == PROC_NULL { *start } else { start + ends[peer] - bytes as u64 }, bytes, theirs.unit)
        }
        _ if peer == index || size == 1 => (memory.base, own.memory.bytes(), own.unit),
        // No other rank's memory can be reached by loads and stores.
        _ => (0, 0, own.unit),
    };
    caller.put(args.size, bytes as i64)?;
    caller.put_int(args.disp_unit, unit)?;
    caller.write(args.baseptr, &[address])
}

async fn free(caller: &Caller<'_>, args: arguments::WinFree) -> Result {
    let (variable, win) = caller.variable(args.win)?;
    caller.rank.win_free(win).await?;
    let memory = caller.process.state.borrow_mut().windows.remove(&variable.handle);
    // First, since the variable may lie in the window.
    caller.retire(variable)?;
    memory.map_or(Ok(()), |memory| give_back(caller, memory))
}

fn give_back(caller: &Caller, memory: WindowMemory) -> Result {
    release(caller, memory.attributes)?;
    match memory.owned {
        Owned::Nothing => Ok(()),
        Owned::Allocation => release(caller, memory.base),
        Owned::Shared { start, ends } => callback_now(
            caller.rank,
            caller.process,
            Reply::Unmap,
            &[start as i64, mapped_bytes(&ends) as i64],
            &[],
        )
        .map(drop),
    }
}
