//! Tasks: a rank's body, or an operation that runs beside it.
//!
//! A task never waits inside the world. It queues *steps* that take time and counts the *blockers* that it
//! waits for, then suspends; it is ready again when it has neither. That keeps `isend` a plain function even
//! though its overhead takes time: the overhead and the posting are steps.

use std::collections::VecDeque;
use std::pin::Pin;

use super::World;
use super::event::Happening;
use super::flow_control::Pair;
use super::world::Due;
use crate::ledger::{Holder, ObjectId, Origin};

pub(crate) type TaskFuture<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

pub(crate) struct Tasks {
    /// Task `r` is the body of rank `r`; the rest were spawned.
    pub(super) all: Vec<Task>,
    pub(crate) ready: VecDeque<u32>,
    pub(crate) current: u32,
    pub(crate) spawned: Vec<(u32, TaskFuture<'static>)>,
    pub(crate) at_checkpoint: Vec<u32>,
    /// Whether a task waits there for another reason than the end of a step, so that no census is taken.
    pub(crate) skips_census: bool,
    vacant: Vec<u32>,
    pub(super) last_resort: Option<Box<dyn Fn() -> Option<TaskFuture<'static>>>>,
}

pub(super) struct Task {
    /// The call that it is in, while another task runs.
    pub(super) origin: Origin,
    pub(super) phase: Phase,
    pub(super) blockers: u32,
    /// Whether a step is under way.
    pub(super) is_busy: bool,
    /// Whether it has played its last line, and waits for what is left.
    pub(super) has_ended_trace: bool,
    /// The seconds by which flow control has put it behind the clock.
    pub(super) lag: f64,
    later_steps: VecDeque<Step>,
    /// Polls that failed since progress was last made, and the progress count at that time.
    pub(super) failed_polls: (u32, u64),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Runnable,
    Suspended,
    Finished,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Sleep(f64),
    Compute {
        flops: f64,
        core_fraction: f64,
    },
    Post(ObjectId),
    /// Waits for the excess of a pair of ranks to drain.
    Hold(Pair),
}

impl Task {
    /// Whether a new step would begin at once. Between two queued steps a task is not busy, yet none may overtake.
    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        !self.is_busy && self.later_steps.is_empty()
    }

    fn new(origin: Origin) -> Task {
        let later_steps = VecDeque::new();
        Task {
            origin,
            phase: Phase::Runnable,
            blockers: 0,
            is_busy: false,
            has_ended_trace: false,
            lag: 0.0,
            later_steps,
            failed_polls: (0, 0),
        }
    }
}

impl Tasks {
    pub(super) fn for_ranks(count: usize, origin: Origin) -> Tasks {
        let ranks = 0..count as u32;
        Tasks {
            all: ranks.clone().map(|rank| Task::new(Origin { rank, ..origin })).collect(),
            ready: ranks.collect(),
            current: 0,
            spawned: Vec::new(),
            at_checkpoint: Vec::new(),
            skips_census: false,
            vacant: Vec::new(),
            last_resort: None,
        }
    }

    #[inline]
    pub(super) fn running(&mut self) -> &mut Task {
        &mut self.all[self.current as usize]
    }

    /// Puts the current task behind the others that are ready, if there are any.
    pub(super) fn requeue(&mut self) -> bool {
        let has_others = !self.ready.is_empty();
        self.ready.extend(has_others.then_some(self.current));
        has_others
    }

    /// Drops the posting of `request` if the rank still has it queued.
    pub(super) fn withdraw(&mut self, rank: u32, request: ObjectId) -> bool {
        let steps = &mut self.all[rank as usize].later_steps;
        let position = steps.iter().position(|&step| step == Step::Post(request));
        position.and_then(|position| steps.remove(position)).is_some()
    }
}

impl World {
    /// The holder of what the current MPI call takes for itself.
    #[inline]
    pub(crate) fn this_call(&self) -> Holder {
        Holder::Call(self.tasks.current)
    }

    /// Makes the next ready task the current one.
    #[inline]
    pub(crate) fn resume_next(&mut self) -> Option<u32> {
        loop {
            let task = self.tasks.ready.pop_front()?;
            if let Some(delay) = self.schedule.as_mut().and_then(|schedule| schedule.delay()) {
                self.tasks.all[task as usize].phase = Phase::Suspended;
                self.add_step(task, Step::Sleep(delay));
                continue;
            }
            self.tasks.current = task;
            self.ledger.origin = self.tasks.running().origin;
            return Some(task);
        }
    }

    /// Whether the current task may go on. If not, it is suspended and its future must return `Pending`.
    #[inline]
    pub(crate) fn may_proceed(&mut self) -> bool {
        let origin = self.ledger.origin;
        let task = self.tasks.running();
        if task.blockers == 0 && (!task.is_busy || self.cannot_block) {
            return true;
        }
        task.origin = origin;
        task.phase = Phase::Suspended;
        false
    }

    pub(crate) fn finish_task(&mut self) {
        self.tasks.running().phase = Phase::Finished;
        self.polling.note_progress();
        if self.tasks.current as usize >= self.ranks.len() {
            self.tasks.vacant.push(self.tasks.current);
        }
    }

    /// Names a new task of the calling rank. Its future must follow, through `spawn`.
    pub(crate) fn new_task(&mut self) -> u32 {
        let task = Task::new(self.ledger.origin);
        let Some(id) = self.tasks.vacant.pop() else {
            self.tasks.all.push(task);
            return self.tasks.all.len() as u32 - 1;
        };
        self.tasks.all[id as usize] = task;
        id
    }

    /// Runs `future` beside the calling rank. It must end with no step under way.
    pub(crate) fn spawn(&mut self, task: u32, future: TaskFuture<'static>) {
        self.expose_holds();
        self.tasks.spawned.push((task, future));
        self.tasks.ready.push_back(task);
    }

    /// Makes the current task wait for one more call of `unblock`, and returns it.
    #[inline]
    pub(crate) fn block(&mut self) -> u32 {
        self.tasks.running().blockers += 1;
        self.polling.note_progress();
        self.tasks.current
    }

    #[inline]
    pub(crate) fn unblock(&mut self, task: u32) {
        let Task { blockers, lag, .. } = &mut self.tasks.all[task as usize];
        // However early it had begun to wait, it would have waited until now.
        *lag = 0.0;
        // A task that waits for any one of several requests may hear of more than one.
        *blockers = blockers.saturating_sub(1);
        self.wake_if_ready(task);
    }

    pub(crate) fn end_trace(&mut self) {
        self.tasks.running().has_ended_trace = true;
    }

    pub(crate) fn wait_at_checkpoint(&mut self) {
        let task = self.block();
        self.tasks.at_checkpoint.push(task);
    }

    pub(crate) fn leave_checkpoint(&mut self) {
        self.tasks.at_checkpoint.sort_unstable_by(|a, b| b.cmp(a));
        while let Some(task) = self.tasks.at_checkpoint.pop() {
            self.unblock(task);
        }
    }

    /// A sleep that is the rank's own doing, unlike an overhead, and so part of its trace.
    #[inline]
    pub(crate) fn pause(&mut self, seconds: f64) {
        self.trace(|_| Happening::Sleep(seconds));
        self.sleep(seconds);
    }

    /// A computation that is part of the rank's trace.
    #[inline]
    pub(crate) fn work(&mut self, flops: f64, core_fraction: f64) {
        self.trace(|_| Happening::Compute(flops / core_fraction));
        self.compute(flops, core_fraction);
    }

    #[inline]
    pub(crate) fn sleep(&mut self, seconds: f64) {
        self.delay(self.tasks.current, seconds);
    }

    #[inline]
    pub(super) fn delay(&mut self, task: u32, seconds: f64) {
        if seconds > 0.0 {
            self.add_step(task, Step::Sleep(seconds));
        }
    }

    #[inline]
    pub(crate) fn compute(&mut self, flops: f64, core_fraction: f64) {
        if flops > 0.0 {
            self.add_step(self.tasks.current, Step::Compute { flops, core_fraction });
        }
    }

    #[inline(always)]
    pub(super) fn add_step(&mut self, task: u32, step: Step) {
        let state = &mut self.tasks.all[task as usize];
        if state.is_idle() { self.begin_step(task, step) } else { state.later_steps.push_back(step) }
    }

    #[inline(always)]
    fn begin_step(&mut self, task: u32, step: Step) {
        let state = &mut self.tasks.all[task as usize];
        match step {
            Step::Post(request) => return self.post(task, request),
            Step::Hold(pair) => return self.hold(task, pair),
            Step::Sleep(seconds) if state.lag > 0.0 => return self.sleep_late(task, seconds),
            Step::Compute { flops, core_fraction } if state.lag > 0.0 => {
                return self.compute_late(task, flops, core_fraction);
            }
            Step::Sleep(seconds) => self.engine.sleep(seconds, Due::StepEnded(task)),
            Step::Compute { flops, core_fraction } => {
                let host = self.ranks[state.origin.rank as usize].host;
                self.engine.compute(host, flops, core_fraction, Due::StepEnded(task));
            }
        }
        state.is_busy = true;
    }

    #[cold]
    fn sleep_late(&mut self, task: u32, seconds: f64) {
        self.make_up_lag(task, seconds, Step::Sleep);
    }

    #[cold]
    fn compute_late(&mut self, task: u32, flops: f64, core_fraction: f64) {
        let host = self.ranks[self.tasks.all[task as usize].origin.rank as usize].host;
        let rate = self.platform.host(host).speed * core_fraction;
        self.make_up_lag(task, flops / rate, |seconds| Step::Compute {
            flops: seconds * rate,
            core_fraction,
        });
    }

    /// The task's lag pays for a step of `seconds`, and only the `rest` of it takes time.
    fn make_up_lag(&mut self, task: u32, seconds: f64, rest: impl FnOnce(f64) -> Step) {
        let lag = &mut self.tasks.all[task as usize].lag;
        let left = seconds - *lag;
        *lag = (-left).max(0.0);
        if left > 0.0 { self.begin_step(task, rest(left)) } else { self.wake_if_ready(task) }
    }

    pub(super) fn step_ended(&mut self, task: u32) {
        self.tasks.all[task as usize].is_busy = false;
        while let state = &mut self.tasks.all[task as usize]
            && !state.is_busy
            && let Some(step) = state.later_steps.pop_front()
        {
            if let Step::Post(request) = step {
                self.ledger.origin = self.ledger.origin_of(request).unwrap_or(self.ledger.origin);
            }
            self.begin_step(task, step);
        }
        self.wake_if_ready(task);
    }

    #[inline]
    fn wake_if_ready(&mut self, task: u32) {
        let state = &mut self.tasks.all[task as usize];
        if state.phase == Phase::Suspended && state.blockers == 0 && state.is_idle() {
            state.phase = Phase::Runnable;
            self.tasks.ready.push_back(task);
        }
    }
}
