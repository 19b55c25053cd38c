//! MPI's C functions in terms of the core, a module per chapter of the table, and what every call goes through.

mod attributes;
mod checks;
mod collectives;
mod communicators;
mod datatypes;
mod environment;
mod errors;
mod file_view;
mod files;
mod infos;
mod one_sided;
mod ops;
mod point_to_point;
mod requests;
mod status;
mod topologies;
mod windows;

use rustc_hash::FxHashMap;
use smpi_core::Kind;
use smpi_core::front_end::FrontEnd;

pub(crate) use self::checks::STILL_LIVE;
use crate::call::{Call, Result, Stop};
use crate::constants as c;
use crate::process::Stage;
use smpi_calls::{Role, Shape};

/// What C has, and the core has no use for.
#[derive(Default)]
pub(crate) struct State {
    /// Whether an error may come back to the program, so that it must wait for every answer.
    pub(crate) may_return_errors: bool,
    /// Whether a free or a dup may run one of the program's functions.
    pub(crate) has_callbacks: bool,
    /// The address of sixteen spare `int`s.
    pub(crate) attribute_room: u64,
    /// `MPI_UNWEIGHTED`.
    pub(crate) unweighted: u64,
    /// The words of the [`Order::HandleError`](super::wire::Order::HandleError) that goes with the next answer.
    pub(crate) error_to_handle: Option<[i64; 3]>,
    is_communicating: bool,
    /// The calls of `MPI_Wtime` since any other.
    pub(crate) clock_readings: u64,
    attached_buffer: u64,
    errors: errors::Errors,
    reduced_types: ops::ReducedTypes,
    windows: FxHashMap<i32, windows::WindowMemory>,
    files: FxHashMap<i32, files::OpenFile>,
    checks: Vec<checks::Mark>,
}

impl State {
    pub(crate) fn has_windows(&self) -> bool {
        !self.windows.is_empty()
    }
}

/// What the call returns, or `None` if the run has failed.
pub(crate) async fn carry_out(call: &Call<'_>, attachments: &[u8]) -> Option<i64> {
    let Call { rank, process, name, stack, .. } = *call;
    let front_end = FrontEnd(rank);
    let outer = front_end.enter(name, stack);
    process.latest.set((name, stack));
    process.memory.attach(attachments);
    let result = dispatch(call).await;
    if result.is_ok() && !rank.is_aborted() {
        // A send reads its buffer once its overhead has been paid.
        front_end.settle().await;
        note_communication(call);
    }
    process.memory.attach(&[]);
    let returned = match result {
        Ok(()) => Some(call.result.get()),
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
        Err(Stop::Handled(code) | Stop::Invalid(code)) => {
            errors::raise(call, code, matches!(result, Err(Stop::Handled(_)))).ok().map(|()| code.into())
        }
    };
    front_end.leave(outer);
    returned.filter(|_| !rank.is_aborted())
}

async fn dispatch(call: &Call<'_>) -> Result {
    check(call)?;
    // Boxed, or every rank's future would be as large as the largest.
    match call.function.chapter {
        "point-to-point" => Box::pin(point_to_point::call(call)).await,
        "requests" => Box::pin(requests::call(call)).await,
        "datatypes" => datatypes::call(call),
        "collectives" => Box::pin(collectives::call(call)).await,
        "groups" => communicators::group_call(call),
        "communicators" => Box::pin(communicators::call(call)).await,
        "environment" => Box::pin(environment::call(call)).await,
        "errors" => errors::call(call),
        "ops" => ops::call(call),
        "attributes" => attributes::call(call),
        "topologies" => Box::pin(topologies::call(call)).await,
        "infos" => infos::call(call),
        "windows" => Box::pin(windows::call(call)).await,
        "one-sided" => Box::pin(one_sided::call(call)).await,
        "files" => Box::pin(files::call(call)).await,
        "checks" => checks::call(call),
        _ => Err(call.unsupported("")),
    }
}

/// Checks what the table says of every call: that it exists, may be made now, and has somewhere to write.
fn check(call: &Call) -> Result {
    let function = call.function;
    if !function.is_simulated {
        return Err(call.unsupported(""));
    }
    let is_timeless = || {
        matches!(function.chapter, "infos" | "checks")
            || matches!(function.stem, "Wtime" | "Abort" | "Error_class" | "Error_string" | "Errhandler_free")
    };
    match call.process.stage.get() {
        Stage::Initialized => {}
        _ if is_timeless() => {}
        Stage::Finalized => return Err(call.fail(format!("{} was called after MPI_Finalize", call.name))),
        _ if function.stem == "Init" => return Ok(()),
        _ => return Err(call.fail(format!("{} was called before MPI_Init", call.name))),
    }
    let lacks_a_place = function.parameters.iter().zip(call.arguments).any(|(parameter, &word)| {
        word == 0 && parameter.role == Role::Creates && !matches!(parameter.shape, Shape::Array(_))
    });
    if lacks_a_place { Err(Stop::Invalid(c::ERR_ARG)) } else { Ok(()) }
}

/// Counts the steps that growth is measured against. The calls on requests say themselves when one has completed.
fn note_communication(call: &Call) {
    let function = call.function;
    let mut state = call.process.state.borrow_mut();
    if function.stem != "Wtime" {
        state.clock_readings = 0;
    }
    let has_request = || function.parameters.last().is_some_and(|last| last.kind == Some(Kind::Request));
    let (starts, completes) = match function.chapter {
        "point-to-point" if function.is_persistent || function.stem.ends_with("robe") => return,
        "point-to-point" if function.stem.starts_with("Buffer") => return,
        "point-to-point" | "collectives" => (true, !has_request()),
        "requests" => (function.has(Role::Starts), false),
        "one-sided" if !function.stem.starts_with("Win_") => (true, false),
        "one-sided" if function.stem == "Win_fence" => (true, true),
        "one-sided" => (
            false,
            ["Win_complete", "Win_wait", "Win_unlock", "Win_flush"]
                .iter()
                .any(|it| function.stem.starts_with(it)),
        ),
        _ => return,
    };
    state.is_communicating |= starts;
    drop(state);
    if completes {
        note_completion(call);
    }
}

fn note_completion(call: &Call) {
    let was_communicating = std::mem::take(&mut call.process.state.borrow_mut().is_communicating);
    call.process.handles.borrow_mut().steps += u64::from(was_communicating);
}
