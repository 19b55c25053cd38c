//! MPI's C functions in terms of the core, a module per chapter of the table, and what every call goes through.

mod abi;
mod attached_buffers;
mod attributes;
mod clock;
mod collectives;
mod communicators;
mod datatypes;
mod environment;
mod error_codes;
mod errors;
mod files;
mod generalized;
mod groups;
mod infos;
mod meetings;
mod one_sided;
mod ops;
mod point_to_point;
mod requests;
mod sessions;
mod status;
mod topologies;
mod windows;

use rustc_hash::{FxHashMap, FxHashSet};
use smpi_calls::chapter::Environment;
use smpi_calls::{Call, Effect, Kind, Parameter, Role, Shape, constants as c};
use smpi_core::front_end::FrontEnd;

pub(crate) use self::datatypes::Parameterized;
pub(crate) use self::generalized::Due;
pub(crate) use self::meetings::Meetings;
pub(crate) use self::sessions::{forget_session_of, pass_on_session};
use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop};
use crate::process::Stage;
use crate::wire::Packet;

/// What C has, and the core has no use for.
#[derive(Default)]
pub(crate) struct State {
    /// Whether an error may come back to the program, so that it may queue only what is sure to succeed.
    pub(crate) may_return_errors: bool,
    /// Whether a free or a dup may run one of the program's functions.
    pub(crate) has_callbacks: bool,
    /// The address of sixteen spare `int`s.
    pub(crate) attribute_room: u64,
    /// `MPI_UNWEIGHTED`.
    pub(crate) unweighted: u64,
    /// The words of the [`Reply::HandleError`](super::wire::Reply::HandleError) that goes with the next answer.
    pub(crate) error_to_handle: Option<[i64; 3]>,
    pub(crate) clock: clock::Clock,
    /// `MPI_APPNUM`: which of the job's commands it runs.
    pub(crate) part: usize,
    /// Whether it has called `MPI_Init`.
    has_world: bool,
    has_begun_finalize: bool,
    open_sessions: usize,
    /// The session that each group and communicator comes from, by handle.
    sessions: FxHashMap<i32, smpi_core::Info>,
    /// The handles of the datatypes that were built by a `_c` function, and so decode as large counts.
    large_types: FxHashSet<i32>,
    errors: errors::Errors,
    added_codes: error_codes::AddedCodes,
    representations: files::Representations,
    reduced_types: ops::ReducedTypes,
    windows: FxHashMap<i32, windows::WindowMemory>,
    files: FxHashMap<i32, files::OpenFile>,
}

impl State {
    pub(crate) fn has_windows(&self) -> bool {
        !self.windows.is_empty()
    }
}

/// What the call in `packet` returns, or `None` if the run has failed.
pub(crate) async fn carry_out(caller: &Caller<'_>, packet: &Packet<'_>) -> Option<i64> {
    let Caller { rank, process, name, stack, .. } = *caller;
    let front_end = FrontEnd(rank);
    let outer = front_end.enter(name, stack);
    // The probe asks questions of its own around a call, from the same stack.
    let function = caller.function;
    if stack == 0
        || stack != process.latest.get().1
        || function.step.is_some()
        || function.has(smpi_calls::Role::Creates)
    {
        process.latest.set((name, stack));
    }
    process.memory.attach(packet.payload);
    let result = dispatch(caller, packet).await;
    if result.is_ok() && !rank.is_aborted() {
        // A send reads its buffer once its overhead has been paid.
        front_end.settle().await;
    }
    process.memory.attach(&[]);
    let returned = match result {
        Ok(()) => Some(caller.result.get()),
        Err(Stop::Halt) => None,
        // The program's own allocations fail in its process, so this one is the simulator's, or a callback's code.
        Err(Stop::Handled(c::ERR_NO_MEM)) if !process.state.borrow().has_callbacks => {
            let cause = format!(
                "smpi itself is out of memory: {name} on rank {} needs too large a buffer",
                rank.index()
            );
            process.job.error.replace(Some(std::io::Error::other(cause)));
            None
        }
        Err(stop @ (Stop::Handled(code) | Stop::Invalid(code))) => {
            let is_handled = matches!(stop, Stop::Handled(_));
            let raised = write_null_handles(caller).and_then(|()| errors::raise(caller, code, is_handled));
            if raised.is_ok() && !rank.is_aborted() && caller.is_queued() {
                let cause = format!("{name} failed with error code {code}, too late to return it");
                process.fail(stack, cause);
            }
            (raised.is_ok() && !caller.is_queued()).then(|| code.into())
        }
    };
    front_end.leave(outer);
    if rank.is_aborted() { None } else { returned }
}

async fn dispatch(caller: &Caller<'_>, packet: &Packet<'_>) -> Result {
    let call =
        Call::decode(packet.function.into(), &packet.arguments).ok_or_else(|| caller.unsupported(""))?;
    check(caller)?;
    if !matches!(call, Call::Environment(Environment::Wtime)) {
        caller.process.state.borrow_mut().clock.in_a_row = 0;
    }
    caller.process.job.safety.borrow_mut().note_call(caller.process.index, &call);
    // Boxed, or every rank's future would be as large as the largest.
    match call {
        Call::Environment(call) => Box::pin(environment::carry_out(caller, call)).await,
        Call::Errors(call) => errors::carry_out(caller, call),
        Call::PointToPoint(call) => Box::pin(point_to_point::carry_out(caller, call)).await,
        Call::Requests(call) => Box::pin(requests::carry_out(caller, call)).await,
        Call::Datatypes(call) => datatypes::carry_out(caller, call).await,
        Call::Collectives(call) => Box::pin(collectives::carry_out(caller, call)).await,
        Call::Ops(call) => ops::carry_out(caller, call),
        Call::Groups(call) => groups::carry_out(caller, call),
        Call::Communicators(call) => Box::pin(communicators::carry_out(caller, call)).await,
        Call::Attributes(call) => Box::pin(attributes::carry_out(caller, call)).await,
        Call::Topologies(call) => Box::pin(topologies::carry_out(caller, call)).await,
        Call::Infos(call) => infos::carry_out(caller, call),
        Call::Windows(call) => Box::pin(windows::carry_out(caller, call)).await,
        Call::OneSided(call) => Box::pin(one_sided::carry_out(caller, call)).await,
        Call::Sessions(call) => Box::pin(sessions::carry_out(caller, call)).await,
        Call::Files(call) => Box::pin(files::carry_out(caller, call)).await,
    }
}

/// Checks what the table says of every call: that it may be made now, and has somewhere to write its handles.
fn check(caller: &Caller) -> Result {
    let function = caller.function;
    match caller.process.stage.get() {
        Stage::Initialized => {}
        _ if function.is_allowed_anytime => {}
        Stage::Finalized if function.effect == Some(Effect::OpenSession) || is_for_a_session(caller) => {}
        Stage::Finalized => return Err(caller.fail(format!("{} was called after MPI_Finalize", caller.name))),
        _ if matches!(function.effect, Some(Effect::Init | Effect::OpenSession)) => {}
        _ => return Err(caller.fail(format!("{} was called before MPI_Init", caller.name))),
    }
    let lacks_a_place = caller.parameters().any(|(parameter, word)| {
        word == 0 && parameter.role == Role::Creates && !matches!(parameter.shape, Shape::Array(_))
    });
    if lacks_a_place { Err(INVALID_ARGUMENT) } else { Ok(()) }
}

/// Whether a session is open, and the call names no communicator that ends with `MPI_Finalize`.
fn is_for_a_session(caller: &Caller) -> bool {
    let is_of_the_world = |(parameter, word): (&Parameter, i64)| {
        (parameter.kind, parameter.shape) == (Some(Kind::Comm), Shape::Value)
            && matches!(word as i32, c::COMM_WORLD | c::COMM_SELF)
    };
    caller.process.state.borrow().open_sessions > 0 && !caller.parameters().any(is_of_the_world)
}

/// After an error, programs go on to compare a new communicator or datatype with the null handle.
fn write_null_handles(caller: &Caller) -> Result {
    for (parameter, address) in caller.parameters().filter(|&(_, address)| address != 0) {
        if let (Role::Creates, Shape::Pointer, Some(kind @ (Kind::Comm | Kind::Datatype))) =
            (parameter.role, parameter.shape, parameter.kind)
        {
            caller.write(address as u64, c::null_handle(kind).as_slice())?;
        }
    }
    Ok(())
}
