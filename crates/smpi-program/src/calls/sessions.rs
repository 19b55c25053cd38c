//! Sessions, and the groups and communicators that come from them. Under all sessions lies the one world.

use smpi_calls::chapter::Sessions as Call;
use smpi_calls::{Kind, Pointer, Shape, arguments, constants as c, handle};
use smpi_core::front_end::{BufferScope, FrontEnd};
use smpi_core::{Comm, Group, Info};

use super::{attached_buffers, environment, errors};
use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop, natural, peer_of};
use crate::objects::{Object, Session};
use crate::process::Stage;

pub(super) const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];
const THREAD_LEVEL: &str = "thread_level";

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    let of = |session| hints(caller, session).map(BufferScope::Session);
    match call {
        Call::SessionInit(args) => open(caller, args),
        Call::SessionFinalize(args) => close(caller, args.session).await,
        Call::SessionGetInfo(args) => caller.create(args.info, rank.info_dup(hints(caller, args.session)?)?),
        Call::SessionSetInfo(args) => set_hints(caller, hints(caller, args.session)?, caller.get(args.info)?),
        Call::SessionAttachBuffer(args) => {
            attached_buffers::attach(caller, of(args.session)?, args.buffer, args.size)
        }
        Call::SessionDetachBuffer(args) => {
            attached_buffers::detach(caller, of(args.session)?, args.buffer_addr, args.size).await
        }
        Call::SessionFlushBuffer(args) => attached_buffers::flush(caller, of(args.session)?).await,
        Call::SessionIflushBuffer(args) => attached_buffers::iflush(caller, of(args.session)?, args.request),
        Call::SessionGetNumPsets(args) => {
            hints(caller, args.session)?;
            caller.put_int(args.count, PROCESS_SETS.len())
        }
        Call::SessionGetNthPset(args) => {
            hints(caller, args.session)?;
            let name = PROCESS_SETS.get(natural(args.n, c::ERR_ARG)?).ok_or(INVALID_ARGUMENT)?;
            caller.put_sized_string(args.pset_name, args.length, name)
        }
        Call::SessionGetPsetInfo(args) => {
            let size = rank.comm_size(process_set(caller, args.session, args.pset_name)?)?;
            let info = rank.info_create()?;
            rank.info_set(info, "mpi_size", &size.to_string())?;
            caller.create(args.info, info)
        }
        Call::GroupFromSessionPset(args) => {
            caller.create(args.newgroup, rank.comm_group(process_set(caller, args.session, args.pset_name)?)?)
        }
        Call::CommCreateFromGroup(args) => {
            let info = caller.get(args.info)?;
            let handler = caller.get(args.errhandler)?;
            let tag = tag_of(caller, args.stringtag)?;
            let comm = rank.comm_create_group(rank.world(), caller.get(args.group)?, tag).await?;
            if let Some(comm) = comm {
                rank.comm_set_info(comm, info)?;
                errors::set_on_comm(caller, comm, handler)?;
            }
            caller.create_or_null(args.newcomm, comm)
        }
        Call::IntercommCreateFromGroups(args) => join_groups(caller, args).await,
    }
}

/// What the core keeps for a session that is open.
pub(super) fn hints(caller: &Caller, session: handle::Session) -> Result<Info> {
    match caller.get(session)? {
        Session(Info::NULL) => Err(Stop::Invalid(c::ERR_SESSION)),
        Session(info) => Ok(info),
    }
}

/// A new group or communicator belongs to the session of the handles that it is made from.
pub(crate) fn pass_on_session(caller: &Caller, handle: i32, object: Object) {
    if !matches!(object, Object::Group(_) | Object::Comm(_))
        || caller.process.state.borrow().open_sessions == 0
    {
        return;
    }
    let mut given = caller.parameters().filter(|(parameter, _)| parameter.shape == Shape::Value);
    let session = given.find_map(|(parameter, word)| match parameter.kind? {
        Kind::Session => caller.peek(word as i32).map(|Session(hints)| hints),
        _ => caller.process.state.borrow().sessions.get(&(word as i32)).copied(),
    });
    let Some(session) = session else { return };
    caller.process.state.borrow_mut().sessions.insert(handle, session);
    if let Object::Comm(comm) = object {
        FrontEnd(caller.rank).join_session(comm, session).expect("a new communicator is live");
    }
}

pub(crate) fn forget_session_of(caller: &Caller, handle: i32) {
    caller.process.state.borrow_mut().sessions.remove(&handle);
}

/// The thread level stays as it is.
fn set_hints(caller: &Caller, hints: Info, given: Info) -> Result {
    let rank = caller.rank;
    let keys = if given == Info::NULL { Vec::new() } else { rank.info_keys(given)? };
    for key in keys.iter().filter(|&key| key != THREAD_LEVEL) {
        rank.info_set(hints, key, &rank.info_get(given, key)?.unwrap_or_default())?;
    }
    Ok(())
}

fn open(caller: &Caller, args: arguments::SessionInit) -> Result {
    let rank = caller.rank;
    caller.get(args.info)?;
    if caller.get(args.errhandler).is_err() || args.errhandler.0 == c::ERRHANDLER_NULL {
        return Err(INVALID_ARGUMENT);
    }
    environment::start(caller)?;
    let info = rank.info_create()?;
    rank.info_set(info, THREAD_LEVEL, "MPI_THREAD_SERIALIZED")?;
    FrontEnd(rank).make_session(info);
    caller.process.state.borrow_mut().open_sessions += 1;
    let session = caller.register(Session(info));
    errors::set_own(caller, session, args.errhandler)?;
    caller.put_handle(args.session, session)
}

async fn close(caller: &Caller<'_>, pointer: Pointer<handle::Session>) -> Result {
    let (variable, _) = caller.variable(pointer)?;
    let session = hints(caller, handle::Session(variable.handle))?;
    FrontEnd(caller.rank).detach_buffer(BufferScope::Session(session)).await?;
    caller.rank.info_free(session)?;
    let is_finalized = caller.process.stage.get() == Stage::Finalized;
    let is_last = {
        let mut state = caller.process.state.borrow_mut();
        state.errors.own.remove(&variable.handle);
        state.open_sessions -= 1;
        state.open_sessions == 0 && (is_finalized || !state.has_world)
    };
    if is_last {
        // The process may now exit, and the others may still reach into its memory.
        FrontEnd(caller.rank).wait_until_idle().await;
        caller.process.stage.set(if is_finalized { Stage::Finalized } else { Stage::BetweenSessions });
    }
    caller.retire(variable)
}

/// The communicator that has the ranks of a process set.
fn process_set(caller: &Caller, session: handle::Session, name: Pointer<u8>) -> Result<Comm> {
    hints(caller, session)?;
    let name = caller.string(name)?;
    let position = PROCESS_SETS.iter().position(|known| known.eq_ignore_ascii_case(&name));
    Ok(if position.ok_or(INVALID_ARGUMENT)? == 0 { caller.rank.world() } else { caller.rank.comm_self() })
}

/// A rank makes one communicator at a time, so two strings with the same number are still told apart by their order.
fn tag_of(caller: &Caller, text: Pointer<u8>) -> Result<i32> {
    let add = |tag: i32, byte: u8| (tag * 31 + i32::from(byte)) % (1 << 23);
    Ok(caller.string_bytes(text)?.into_iter().fold(0, add))
}

async fn join_groups(caller: &Caller<'_>, args: arguments::IntercommCreateFromGroups) -> Result {
    let rank = caller.rank;
    let info = caller.get(args.info)?;
    let handler = caller.get(args.errhandler)?;
    let tag = tag_of(caller, args.stringtag)?;
    let (group, leader) = (caller.get(args.local_group)?, peer_of(args.local_leader));
    // The other group matters only at the leader.
    let mut remote = 0;
    if rank.group_rank(group)? == Some(leader) {
        remote = world_rank(caller, caller.get(args.remote_group)?, peer_of(args.remote_leader))?;
    }
    let Some(local) = rank.comm_create_group(rank.world(), group, tag).await? else {
        return caller.put_handle(args.newintercomm, c::COMM_NULL);
    };
    let joined = rank.intercomm_create((local, leader), (rank.world(), remote), tag).await;
    rank.comm_free(local)?;
    rank.comm_set_info(joined?, info)?;
    errors::set_on_comm(caller, joined?, handler)?;
    caller.create(args.newintercomm, joined?)
}

fn world_rank(caller: &Caller, group: Group, member: usize) -> Result<usize> {
    let rank = caller.rank;
    let world = rank.comm_group(rank.world())?;
    let translated = rank.group_translate_ranks(group, &[member], world);
    rank.group_free(world)?;
    translated?[0].ok_or(Stop::Invalid(c::ERR_RANK))
}
