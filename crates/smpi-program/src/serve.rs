//! Carries out a process's calls, and has it run callbacks, during which it may make further calls.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::ExitStatus;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use smpi_calls::functions;
use smpi_core::Rank;
use smpi_core::front_end::FrontEnd;

use crate::caller::{Caller, Stop};
use crate::link::{Disconnected, Received, Wait};
use crate::patience::Patience;
use crate::process::{Job, Process, Server, Stage};
use crate::wire::{self, Hello, Packet, Reply};
use crate::{calls, child, outside};

/// The simulated seconds for which the others run on, when a rank has left without `MPI_Finalize`.
const LAST_SECONDS: f64 = 1.0;
/// The simulated seconds between two looks at whether a rank's first lane has caught up.
const CATCH_UP_SECONDS: f64 = 1e-6;
/// What a shell adds to the number of a signal, to make it an exit status.
const SIGNALLED: i32 = 128;

/// What a callback gives back.
pub(crate) struct Returned {
    pub(crate) words: [i64; 3],
    pub(crate) payload: Vec<u8>,
}

enum End {
    /// It has exited, and the other ranks can go on.
    Exited,
    /// It has only forgotten `MPI_Finalize`, and the others may have results to print.
    Unfinalized,
    /// The job's failure or error has been noted.
    Halt,
    /// A further lane has no call for now.
    Vacated,
}

/// What a lane is being served for.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Program,
    Callback,
    /// A callback during which no other task may run.
    InstantCallback,
}

/// Serves the process until it exits. After a failure, it ends the run.
pub(crate) async fn to_the_end(rank: &Rank, process: &Rc<Process>) {
    let end = process.in_lane(0, pin!(serve(rank, process, Level::Program))).await;
    finish(rank, process, end.err().unwrap_or(End::Halt)).await;
}

/// Serves a further lane for as long as calls come in it.
pub(crate) async fn further_thread(rank: Rank, process: Rc<Process>, lane: usize) {
    if let Some(child) = process.link.child().filter(|child| !child.is_over()) {
        process.job.outside.note_real_time(&process, "had several threads in MPI at once");
        // The thread may count on all that another has done before, so nothing may be put off any more.
        process.memory.deferred.borrow_mut().is_forbidden = true;
        let _ = process.memory.catch_up();
        while (child.is_behind() || process.is_behind.get()) && !child.is_over() {
            child::wait_for_any(&[child], Duration::from_secs_f64(CATCH_UP_SECONDS), || false);
            outside::dispatch(&rank, &process);
            rank.sleep(CATCH_UP_SECONDS).await;
        }
    }
    let end = process.in_lane(lane, pin!(serve(&rank, &process, Level::Program))).await;
    process.lane(lane).server = Server::Vacant;
    finish(&rank, &process, end.err().unwrap_or(End::Halt)).await;
    FrontEnd(&rank).settle().await;
}

async fn finish(rank: &Rank, process: &Rc<Process>, end: End) {
    if matches!(end, End::Vacated) {
        return;
    }
    outside::forget(rank, process);
    process.has_ended.set(true);
    resume_ops(rank, process);
    if matches!(end, End::Unfinalized) {
        rank.sleep(LAST_SECONDS).await;
    }
    if !matches!(end, End::Exited) {
        halt(rank, &process.job).await;
    }
}

pub(crate) async fn halt(rank: &Rank, job: &Job) {
    job.was_halted.set(true);
    FrontEnd(rank).abort();
    rank.checkpoint().await;
}

/// Has the process run a callback, whose MPI calls may block.
pub(crate) async fn callback(
    rank: &Rank,
    process: &Rc<Process>,
    reply: Reply,
    words: &[i64],
    payload: &[&[u8]],
) -> Result<Returned, Stop> {
    run_callback(rank, process, Level::Callback, reply, words, payload).await
}

async fn run_callback(
    rank: &Rank,
    process: &Rc<Process>,
    level: Level,
    reply: Reply,
    words: &[i64],
    payload: &[&[u8]],
) -> Result<Returned, Stop> {
    if rank.is_aborted() {
        return Err(Stop::Halt);
    }
    process.send(reply, words, payload);
    let outer = process.latest.get();
    let returned = Box::pin(serve(rank, process, level)).await;
    process.latest.set(outer);
    returned.map_err(|_| {
        process.fail(outer.1, format!("the process ended before a callback in {} had returned", outer.0));
        process.job.was_halted.set(true);
        FrontEnd(rank).abort();
        Stop::Halt
    })
}

/// As [`callback`], where the core refuses calls that block. Any task may ask for it.
pub(crate) fn callback_now(
    rank: &Rank,
    process: &Rc<Process>,
    reply: Reply,
    words: &[i64],
    payload: &[&[u8]],
) -> Result<Returned, Stop> {
    let lane = process.lane_in_service.get().or_else(|| process.waiting_lane()).unwrap_or(0);
    let callback = pin!(run_callback(rank, process, Level::InstantCallback, reply, words, payload));
    match pin!(process.in_lane(lane, callback)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(returned) => returned,
        Poll::Pending => Err(Stop::Halt),
    }
}

/// Waits until the process can run a callback, or never will.
pub(crate) async fn until_in_mpi(rank: &Rank, process: &Process) {
    while process.waiting_lane().is_none() && !process.has_ended.get() {
        process.parked_ops.borrow_mut().push(FrontEnd(rank).park());
        FrontEnd(rank).settle().await;
    }
}

fn resume_ops(rank: &Rank, process: &Process) {
    process.parked_ops.borrow_mut().drain(..).for_each(|task| FrontEnd(rank).unpark(task));
}

/// Answers the current lane's batches until one ends a callback.
async fn serve(rank: &Rank, process: &Rc<Process>, level: Level) -> Result<Returned, End> {
    let front_end = FrontEnd(rank);
    let lane = process.lane_number();
    let speed = front_end.measured_speed();
    // Computation that is timed must have the machine to itself.
    let overlaps = level == Level::Program && speed.is_none() && process.link.child().is_some();
    let mut is_answered = lane == 0;
    let mut exit_stack = None;
    let mut patience = Patience::default();
    // The process spends the rest of a sleep on the host, which is neither computation nor a wait for another rank.
    let mut awake = Instant::now();
    loop {
        if std::mem::take(&mut is_answered) && overlaps {
            front_end.yield_now().await;
        }
        let measured = match (speed, process.stage.get()) {
            (Some(speed), Stage::Initialized) => Some((awake.max(Instant::now()), speed)),
            _ => None,
        };
        let received = next_calls(process, level, awake);
        let received = received.map_err(|disconnected| ended(process, disconnected, exit_stack))?;
        if let Some((start, speed)) = measured {
            rank.compute(start.elapsed().as_secs_f64() * speed).await;
        }
        let (batch, is_awaited) = match received {
            Received::Batch(batch) => (batch, true),
            Received::Queued(batch) => (batch, false),
            Received::Nothing if lane > 0 && level == Level::Program => return Err(End::Vacated),
            Received::Nothing => {
                outside::until_next_call(rank, process).await;
                continue;
            }
        };
        resume_ops(rank, process);
        let mut rest = &batch[..];
        while !rest.is_empty() {
            let packet = Packet::take(&mut rest).ok_or_else(|| damaged(process))?;
            let [first, second, third, ..] = packet.arguments;
            let is_queued = !rest.is_empty() || !is_awaited;
            if lane == 0 {
                process.is_behind.set(is_queued);
            }
            let result = match packet.function {
                wire::RETURN => {
                    return Ok(Returned { words: [first, second, third], payload: packet.payload.to_vec() });
                }
                wire::CRASH => return Err(crashed(process, &packet)),
                wire::EXIT => {
                    exit_stack = Some(packet.stack);
                    0
                }
                wire::SLEEP => {
                    let length = Duration::from_nanos(first as u64);
                    awake = Instant::now() + length;
                    process.state.borrow_mut().clock.in_a_row = 0;
                    rank.sleep(length.as_secs_f64()).await;
                    0
                }
                wire::CHECKPOINT => {
                    rank.checkpoint().await;
                    0
                }
                wire::HELLO => greet(process, &Hello::of(&packet)).map(|()| 0).map_err(|error| {
                    process.job.error.replace(Some(error));
                    End::Halt
                })?,
                _ => {
                    let caller =
                        Caller::new(rank, process, &packet, is_queued).ok_or_else(|| damaged(process))?;
                    calls::carry_out(&caller, &packet).await.ok_or(End::Halt)?
                }
            };
            if is_queued {
                continue;
            }
            if level != Level::InstantCallback {
                outside::tend(rank, process);
            }
            if !process.job.outside.has_absent_rank() {
                patience.check(&front_end, &*process.link, &process.job.stall);
            }
            if level == Level::InstantCallback || !process.is_ahead.take() {
                answer(process, result, packet.handle != 0);
            }
            is_answered = true;
        }
        if lane == 0 {
            process.is_behind.set(false);
        }
    }
}

fn next_calls(process: &Process, level: Level, awake: Instant) -> Result<Received, Disconnected> {
    let lane = process.lane_number();
    if level == Level::InstantCallback {
        return process.receive(lane, Wait::ForEver);
    }
    let has_windows = process.state.borrow().has_windows();
    process.receive(lane, Wait::Patiently { from: awake, has_windows })
}

/// Lets the process go on from a call that is sure to succeed, before that is over.
pub(crate) fn answer_early(process: &Process) {
    process.is_ahead.set(true);
    answer(process, 0, false);
}

fn answer(process: &Process, result: i64, needs_numbers: bool) {
    let (mut state, mut handles) = (process.state.borrow_mut(), process.handles.borrow_mut());
    if let Some(words) = state.error_to_handle.take() {
        process.send(Reply::HandleError, &words, &[]);
    }
    let queueing = match process.stage.get() {
        Stage::Initialized if state.may_return_errors => wire::MAY_QUEUE_IF_SURE,
        Stage::Initialized => wire::MAY_QUEUE,
        _ => 0,
    };
    let flags = queueing + i64::from(state.has_callbacks) * wire::HAS_CALLBACKS;
    let numbers = if needs_numbers { handles.numbers_for_queued_calls() } else { 0..0 };
    process.send(Reply::Answer, &[result, flags, numbers.start.into(), numbers.len() as i64], &[]);
}

fn greet(process: &Process, hello: &Hello) -> io::Result<()> {
    process.link.accept(hello)?;
    let mut state = process.state.borrow_mut();
    state.attribute_room = hello.attribute_room;
    state.unweighted = hello.unweighted;
    process.stage.set(Stage::Connected);
    Ok(())
}

fn damaged(process: &Process) -> End {
    process.fail(process.latest.get().1, "a stray write has damaged the queue of MPI calls, after this one");
    End::Halt
}

fn crashed(process: &Process, crash: &Packet) -> End {
    let [number, address, function, ..] = crash.arguments;
    let is_bad_access = [Signal::SIGSEGV, Signal::SIGBUS].iter().any(|&signal| signal as i64 == number);
    let message = match functions().get((function as usize).wrapping_sub(1)) {
        // Ctrl-C may have come with it.
        _ if let Some(reason) = process.link.reason_to_stop() => reason,
        Some(function) if is_bad_access => {
            format!("{} was given a wild pointer: {address:#x}", function.name)
        }
        _ if is_bad_access => format!("crashed with {} at address {address:#x}", signal_name(number as i32)),
        _ => format!("crashed with {}", signal_name(number as i32)),
    };
    process.ends_with(SIGNALLED + number as i32);
    process.fail(crash.stack, message);
    End::Halt
}

fn ended(process: &Process, disconnected: Disconnected, exit_stack: Option<u32>) -> End {
    let stage = process.stage.get();
    let (call, call_stack) = process.latest.get();
    let status = match &disconnected {
        Disconnected::Exited(status) => status.code().or(status.signal().map(|number| SIGNALLED + number)),
        Disconnected::Stopped(_) => None,
    };
    let (message, end) = match disconnected {
        Disconnected::Stopped(reason) => (reason, End::Halt),
        Disconnected::Exited(status) if status.success() && stage != Stage::Initialized => {
            return End::Exited;
        }
        Disconnected::Exited(status) if stage > Stage::Initialized => (describe(status), End::Exited),
        Disconnected::Exited(status) if stage == Stage::Initialized && status.code().is_some() => {
            // The others would read nonsense from a window whose memory is gone.
            let is_harmless = status.success() && !process.state.borrow().has_windows();
            let end = if is_harmless { End::Unfinalized } else { End::Halt };
            (describe(status) + " without calling MPI_Finalize", end)
        }
        Disconnected::Exited(status) => (describe(status), End::Halt),
    };
    status.into_iter().for_each(|status| process.ends_with(status));
    match exit_stack {
        None if !call.is_empty() => {
            process.fail(call_stack, format!("{message}; its last MPI call was {call}"))
        }
        _ => process.fail(exit_stack.unwrap_or(0), message),
    }
    end
}

fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(number) => format!("was killed by {}", signal_name(number)),
        None => format!("exited with status {}", status.code().unwrap_or_default()),
    }
}

fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |signal| signal.to_string())
}
