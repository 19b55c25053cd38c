//! Error handlers.

use std::cell::RefMut;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;
use smpi_calls::chapter::Errors as Call;
use smpi_calls::{Kind, Pointer, Shape, arguments, constants as c, handle};
use smpi_core::front_end::FrontEnd;
use smpi_core::{Comm, Errhandler, Error, Rank, Win};

use super::error_codes::AddedCodes;
use super::sessions;
use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop, handle_of};
use crate::codes::{code_of, describe, error_of};
use crate::objects::{Handle, Handler};
use crate::process::{Process, Stage};

#[derive(Default)]
pub(super) struct Errors {
    /// The program's handlers, which a getter may give back after their handles have been freed.
    created: FxHashMap<Errhandler, Created>,
    /// By file or session, the handle and function of its handler, which the core does not know.
    /// New files get that of `MPI_FILE_NULL`.
    pub(super) own: FxHashMap<i32, (i32, u64)>,
}

struct Created {
    handle: i32,
    /// The program's function, for as long as the core keeps the handler.
    function: Weak<u64>,
}

impl Errors {
    pub(super) fn own_of(&self, object: i32) -> (i32, u64) {
        self.own.get(&object).or(self.own.get(&c::FILE_NULL)).copied().unwrap_or((c::ERRORS_RETURN, 0))
    }
}

pub(super) fn carry_out(caller: &Caller, call: Call) -> Result {
    let Caller { rank, process, .. } = *caller;
    match call {
        Call::CommCreateErrhandler(args)
        | Call::ErrhandlerCreate(args)
        | Call::FileCreateErrhandler(args)
        | Call::SessionCreateErrhandler(args) => {
            create(caller, args, |function| rank.comm_create_errhandler(reaction(process, function)))
        }
        Call::WinCreateErrhandler(args) => {
            create(caller, args, |function| rank.win_create_errhandler(reaction(process, function)))
        }
        Call::CommSetErrhandler(args) | Call::ErrhandlerSet(args) => {
            set_on_comm(caller, caller.get(args.comm)?, caller.get(args.errhandler)?)
        }
        Call::WinSetErrhandler(args) => {
            Ok(rank.win_set_errhandler(caller.get(args.win)?, caller.get(args.errhandler)?.core)?)
        }
        Call::FileSetErrhandler(args) => {
            caller.get(args.file)?;
            set_own(caller, args.file.0, args.errhandler)
        }
        Call::SessionSetErrhandler(args) => {
            sessions::hints(caller, args.session)?;
            set_own(caller, args.session.0, args.errhandler)
        }
        Call::CommGetErrhandler(args) | Call::ErrhandlerGet(args) => {
            give(caller, args.errhandler, rank.comm_get_errhandler(caller.get(args.comm)?)?)
        }
        Call::WinGetErrhandler(args) => {
            give(caller, args.errhandler, rank.win_get_errhandler(caller.get(args.win)?)?)
        }
        Call::FileGetErrhandler(args) => {
            caller.get(args.file)?;
            give_own(caller, args.file.0, args.errhandler)
        }
        Call::SessionGetErrhandler(args) => {
            sessions::hints(caller, args.session)?;
            give_own(caller, args.session.0, args.errhandler)
        }
        Call::CommCallErrhandler(args) => {
            Ok(rank.comm_call_errhandler(caller.get(args.comm)?, error_of(args.errorcode))?)
        }
        Call::WinCallErrhandler(args) => {
            Ok(rank.win_call_errhandler(caller.get(args.win)?, error_of(args.errorcode))?)
        }
        Call::FileCallErrhandler(args) => {
            caller.get(args.file)?;
            raise_on_own(caller, args.file.0, args.errorcode)
        }
        Call::SessionCallErrhandler(args) => {
            sessions::hints(caller, args.session)?;
            raise_on_own(caller, args.session.0, args.errorcode)
        }
        Call::ErrhandlerFree(args) => caller.free(args.errhandler, |handler| match handler.core {
            // A getter gave it, with no reference.
            Errhandler::FATAL | Errhandler::ABORT | Errhandler::RETURN => Ok(()),
            core => rank.errhandler_free(core),
        }),
        Call::ErrorClass(args) => caller.put(args.errorclass, codes(caller).class_of(args.errorcode)?),
        Call::ErrorString(args) => {
            let text = codes(caller).text_of(args.errorcode)?;
            caller.put_string_and_length(args.string, args.resultlen, &text, c::MAX_ERROR_STRING)
        }
        Call::AddErrorClass(args) => caller.put(args.errorclass, codes(caller).add(None)?),
        Call::AddErrorCode(args) => caller.put(args.errorcode, codes(caller).add(Some(args.errorclass))?),
        Call::AddErrorString(args) => {
            let text = caller.string(args.string)?;
            codes(caller).add_text(args.errorcode, text)
        }
        Call::RemoveErrorClass(args) => codes(caller).remove_class(args.errorclass),
        Call::RemoveErrorCode(args) => codes(caller).remove_code(args.errorcode),
        Call::RemoveErrorString(args) => codes(caller).remove_text(args.errorcode),
    }
}

pub(super) fn set_on_comm(caller: &Caller, comm: Comm, handler: Handler) -> Result {
    caller.process.state.borrow_mut().may_return_errors |= handler.core != Errhandler::FATAL;
    Ok(caller.rank.comm_set_errhandler(comm, handler.core)?)
}

/// Sets the handler of a file or a session.
pub(super) fn set_own(caller: &Caller, object: i32, handler: handle::Errhandler) -> Result {
    let Handler { function, .. } = caller.get(handler)?;
    if handler.0 == c::ERRHANDLER_NULL {
        return Err(INVALID_ARGUMENT);
    }
    errors(caller).own.insert(object, (handler.0, function));
    Ok(())
}

fn give_own(caller: &Caller, object: i32, to: Pointer<handle::Errhandler>) -> Result {
    let (handle, function) = errors(caller).own_of(object);
    if function != 0 {
        register(caller, handle, function, |function| {
            caller.rank.comm_create_errhandler(reaction::<Comm>(caller.process, function))
        })?;
    }
    caller.put_handle(to, handle)
}

fn errors<'a>(caller: &Caller<'a>) -> RefMut<'a, Errors> {
    RefMut::map(caller.process.state.borrow_mut(), |state| &mut state.errors)
}

fn codes<'a>(caller: &Caller<'a>) -> RefMut<'a, AddedCodes> {
    RefMut::map(caller.process.state.borrow_mut(), |state| &mut state.added_codes)
}

/// Gives the error of a failed call to the handler of the object that the call is about, unless the core has.
pub(super) fn raise(caller: &Caller, code: i32, is_handled: bool) -> Result {
    let rank = caller.rank;
    let error = error_of(code);
    let first = |kind| {
        let found = caller.parameters().find(|(it, _)| it.kind == Some(kind) && it.shape == Shape::Value);
        found.map(|(_, word)| word as i32)
    };
    if caller.function.is_io && !rank.is_aborted() {
        return raise_on_own(caller, first(Kind::File).unwrap_or(c::FILE_NULL), code);
    }
    if let Some(session) = first(Kind::Session).filter(|session| errors(caller).own.contains_key(session))
        && !rank.is_aborted()
    {
        return raise_on_own(caller, session, code);
    }
    if caller.process.stage.get() != Stage::Initialized && caller.process.state.borrow().open_sessions == 0 {
        return Err(fatal(caller, code));
    }
    if !is_handled {
        let win = first(Kind::Win).and_then(|win| caller.peek(win)).filter(|&win| win != Win::NULL);
        let comm = first(Kind::Comm).and_then(|comm| caller.peek(comm)).filter(|&comm| comm != Comm::NULL);
        match win {
            Some(win) => rank.win_call_errhandler(win, error)?,
            None => rank.comm_call_errhandler(comm.unwrap_or(FrontEnd(rank).comm_for_errors()), error)?,
        }
    }
    // The core knows which of several requests failed.
    if rank.is_aborted() && code != c::ERR_IN_STATUS { Err(fatal(caller, code)) } else { Ok(()) }
}

fn raise_on_own(caller: &Caller, object: i32, code: i32) -> Result {
    let handler = caller.process.state.borrow().errors.own_of(object);
    match handler {
        (c::ERRORS_RETURN, _) => Ok(()),
        (c::ERRORS_ARE_FATAL | c::ERRORS_ABORT, _) => Err(fatal(caller, code)),
        (_, function) => {
            schedule_handler(caller.process, function, object.into(), code);
            Ok(())
        }
    }
}

fn fatal(caller: &Caller, code: i32) -> Stop {
    let text = describe(code).unwrap_or_else(|| format!("error code {code}"));
    caller.fail(format!("{} failed with {text}", caller.name))
}

fn create(
    caller: &Caller,
    args: arguments::CommCreateErrhandler,
    in_core: impl FnOnce(Rc<u64>) -> smpi_core::Result<Errhandler>,
) -> Result {
    if args.function == 0 {
        return Err(INVALID_ARGUMENT);
    }
    let handle = caller.process.handles.borrow_mut().new_handle(c::ERRHANDLER_NULL);
    register(caller, handle, args.function, in_core)?;
    caller.put_handle(args.errhandler, handle)
}

/// Makes `handle` stand for the handler that `in_core` creates around the program's function.
fn register(
    caller: &Caller,
    handle: i32,
    function: u64,
    in_core: impl FnOnce(Rc<u64>) -> smpi_core::Result<Errhandler>,
) -> Result {
    let shared = Rc::new(function);
    let entry = Created { handle, function: Rc::downgrade(&shared) };
    let core = in_core(shared)?;
    caller.register_as(handle, Handler { core, function });
    let created = &mut errors(caller).created;
    // Only when the table is full, and with room for as many again, so that each entry costs constant time.
    if created.len() == created.capacity() {
        created.retain(|_, entry| entry.function.strong_count() > 0);
        created.reserve(created.len());
    }
    created.insert(core, entry);
    Ok(())
}

fn reaction<H: Handle>(process: &Rc<Process>, function: Rc<u64>) -> impl Fn(&Rank, H, Error) + use<H> {
    let process = Rc::clone(process);
    move |rank, object, error| {
        schedule_handler(&process, *function, handle_of(object, rank, &process), code_of(error))
    }
}

/// Has the process run its handler when the call returns, unless the call has had an error before.
fn schedule_handler(process: &Process, function: u64, handle: i64, code: i32) {
    process.state.borrow_mut().error_to_handle.get_or_insert([function as i64, handle, code.into()]);
}

/// Gives the program a reference that a getter took, under the handle that it knows the handler by.
fn give(caller: &Caller, to: Pointer<handle::Errhandler>, core: Errhandler) -> Result {
    let known = |entry: &Created| Some((entry.handle, *entry.function.upgrade()?));
    let created = errors(caller).created.get(&core.original()).and_then(known);
    match created {
        Some((handle, function)) => {
            caller.register_as(handle, Handler { core, function });
            caller.put_handle(to, handle)
        }
        // A predefined handle is never a leak.
        None => {
            caller.rank.errhandler_free(core)?;
            caller.create(to, Handler { core: core.original(), function: 0 })
        }
    }
}
