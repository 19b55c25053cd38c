//! Error handlers, and the program's own error codes.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smpi_core::{Comm, Errhandler, Error, Kind, Rank, Win};

use crate::call::{Call, Result, Stop, handle_of};
use crate::codes::{MOST_ADDED, code_of, describe, error_of};
use crate::constants as c;
use crate::objects::{File, Handle, Handler};
use crate::process::{Process, Stage};
use smpi_calls::Shape;

#[derive(Default)]
pub(super) struct Errors {
    /// The handle and function of each of the program's handlers that has been set on something.
    installed: FxHashMap<Errhandler, (i32, u64)>,
    /// By file, the handle and function of its handler. New files get that of `MPI_FILE_NULL`.
    pub(super) of_files: FxHashMap<i32, (i32, u64)>,
    /// The class and text of each code after `MPI_ERR_LASTCODE`.
    added: Vec<(i32, String)>,
}

impl Errors {
    pub(super) fn last_code(&self) -> i32 {
        c::ERR_LASTCODE + self.added.len() as i32
    }

    pub(super) fn of_file(&self, file: i32) -> (i32, u64) {
        self.of_files
            .get(&file)
            .or(self.of_files.get(&c::FILE_NULL))
            .copied()
            .unwrap_or((c::ERRORS_RETURN, 0))
    }

    fn added(&mut self, code: i32) -> Option<&mut (i32, String)> {
        self.added.get_mut(usize::try_from(code.checked_sub(c::ERR_LASTCODE + 1)?).ok()?)
    }
}

pub(super) fn call(call: &Call) -> Result {
    let (rank, process) = (call.rank, call.process);
    let errors = || std::cell::RefMut::map(process.state.borrow_mut(), |state| &mut state.errors);
    match call.function.stem {
        "Comm_create_errhandler" | "Errhandler_create" | "File_create_errhandler" => {
            let function = function(call)?;
            call.create(Handler { core: rank.comm_create_errhandler(reaction(process, function))?, function })
        }
        "Win_create_errhandler" => {
            let function = function(call)?;
            call.create(Handler { core: rank.win_create_errhandler(reaction(process, function))?, function })
        }
        "Comm_set_errhandler" | "Errhandler_set" => {
            let (comm, handler) = (call.get()?, install(call)?);
            process.state.borrow_mut().may_return_errors |= handler != Errhandler::FATAL;
            Ok(rank.comm_set_errhandler(comm, handler)?)
        }
        "Win_set_errhandler" => Ok(rank.win_set_errhandler(call.get()?, install(call)?)?),
        "File_set_errhandler" => {
            let (file, handle) = (file(call)?, call.int());
            let handler: Handler = call.look_up(handle)?;
            if handle == c::ERRHANDLER_NULL {
                return Err(Stop::Invalid(c::ERR_ARG));
            }
            errors().of_files.insert(file, (handle, handler.function));
            Ok(())
        }
        "Comm_get_errhandler" | "Errhandler_get" => give(call, rank.comm_get_errhandler(call.get()?)?),
        "Win_get_errhandler" => give(call, rank.win_get_errhandler(call.get()?)?),
        "File_get_errhandler" => {
            let file = file(call)?;
            let (handle, function) = errors().of_file(file);
            if function != 0 {
                let core = rank.comm_create_errhandler(reaction(process, function))?;
                call.register_as(handle, Handler { core, function });
            }
            call.put(handle)
        }
        "Comm_call_errhandler" => Ok(rank.comm_call_errhandler(call.get()?, error_of(call.int()))?),
        "Win_call_errhandler" => Ok(rank.win_call_errhandler(call.get()?, error_of(call.int()))?),
        "File_call_errhandler" => raise_on_file(call, file(call)?, call.int()),
        "Errhandler_free" => call.free(|handler: Handler| match handler.core {
            // A getter gave it, with no reference.
            Errhandler::FATAL | Errhandler::RETURN => Ok(()),
            core => rank.errhandler_free(core),
        }),
        "Error_class" => {
            let code = call.int();
            let class = errors().added(code).map(|added| added.0).or(describe(code).map(|_| code));
            call.put(class.ok_or(Stop::Invalid(c::ERR_ARG))?)
        }
        "Error_string" => {
            let code = call.int();
            let text = errors().added(code).map(|added| added.1.clone()).or_else(|| describe(code));
            call.put_string_and_length(&text.ok_or(Stop::Invalid(c::ERR_ARG))?, c::MAX_ERROR_STRING)
        }
        stem @ ("Add_error_class" | "Add_error_code") => {
            let code = errors().last_code() + 1;
            let class = if stem == "Add_error_code" { call.int() } else { code };
            if errors().added.len() == MOST_ADDED {
                return Err(Stop::Invalid(c::ERR_OTHER));
            }
            errors().added.push((class, String::new()));
            call.put(code)
        }
        "Add_error_string" => {
            let (code, text) = (call.int(), call.string()?);
            errors().added(code).map(|added| added.1 = text).ok_or(Stop::Invalid(c::ERR_ARG))
        }
        _ => Err(call.unsupported("")),
    }
}

/// Gives the error of a failed call to the handler of the object that the call is about, unless the core has.
pub(super) fn raise(call: &Call, code: i32, is_handled: bool) -> Result {
    let (rank, error) = (call.rank, error_of(code));
    let first = |kind| {
        let mut parameters = call.function.parameters.iter().zip(call.arguments);
        parameters
            .find(|(it, _)| it.kind == Some(kind) && it.shape == Shape::Value)
            .map(|(_, &word)| word as i32)
    };
    if call.function.stem.starts_with("File_") && !rank.is_aborted() {
        return raise_on_file(call, first(Kind::File).unwrap_or(c::FILE_NULL), code);
    }
    if call.process.stage.get() != Stage::Initialized {
        return Err(fatal(call, code));
    }
    if !is_handled {
        let win = first(Kind::Win).and_then(|win| call.peek(win)).filter(|&win| win != Win::NULL);
        let comm = first(Kind::Comm).and_then(|comm| call.peek(comm)).filter(|&comm| comm != Comm::NULL);
        match win {
            Some(win) => rank.win_call_errhandler(win, error)?,
            None => rank.comm_call_errhandler(comm.unwrap_or(rank.world()), error)?,
        }
    }
    // The core knows which of several requests failed.
    if rank.is_aborted() && code != c::ERR_IN_STATUS { Err(fatal(call, code)) } else { Ok(()) }
}

fn raise_on_file(call: &Call, file: i32, code: i32) -> Result {
    let handler = call.process.state.borrow().errors.of_file(file);
    match handler {
        (c::ERRORS_RETURN, _) => Ok(()),
        (c::ERRORS_ARE_FATAL, _) => Err(fatal(call, code)),
        (_, function) => {
            hand_over(call.process, function, file.into(), code);
            Ok(())
        }
    }
}

fn fatal(call: &Call, code: i32) -> Stop {
    let text = describe(code).unwrap_or_else(|| format!("error code {code}"));
    call.fail(format!("{} failed with {text}", call.name))
}

fn function(call: &Call) -> Result<u64> {
    Some(call.address()).filter(|&function| function != 0).ok_or(Stop::Invalid(c::ERR_ARG))
}

fn file(call: &Call) -> Result<i32> {
    let file = call.int();
    call.look_up::<File>(file).map(|_| file)
}

fn reaction<H: Handle>(process: &Rc<Process>, function: u64) -> impl Fn(&Rank, H, Error) + use<H> {
    let process = Rc::clone(process);
    move |rank, object, error| {
        hand_over(&process, function, handle_of(object, rank, &process), code_of(error))
    }
}

/// Has the process run its handler when the call returns, unless the call has had an error before.
fn hand_over(process: &Process, function: u64, handle: i64, code: i32) {
    process.state.borrow_mut().error_to_handle.get_or_insert([function as i64, handle, code.into()]);
}

/// The handler in the next argument, which a getter may now be asked for.
fn install(call: &Call) -> Result<Errhandler> {
    let handle = call.int();
    let Handler { core, function } = call.look_up(handle)?;
    call.process.state.borrow_mut().errors.installed.insert(core.original(), (handle, function));
    Ok(core)
}

/// Gives the program a reference that a getter took, under the handle that it knows the handler by.
fn give(call: &Call, core: Errhandler) -> Result {
    let installed = call.process.state.borrow().errors.installed.get(&core.original()).copied();
    match installed.filter(|&(_, function)| function != 0) {
        Some((handle, function)) => {
            call.register_as(handle, Handler { core, function });
            call.put(handle)
        }
        // A predefined handle is never a leak.
        None => {
            call.rank.errhandler_free(core)?;
            call.create(Handler { core: core.original(), function: 0 })
        }
    }
}
