//! Resumes ready tasks, and moves the clock on when there is none.

use std::task::{Context, Waker};

use crate::Rank;
use crate::mpi::{Due, Halt, TaskFuture, World};
use crate::tracing::Tracer;

pub(super) struct Executor<'r, 't> {
    first: &'r Rank,
    /// By task. A finished task's future is dropped at once.
    futures: Vec<Option<TaskFuture<'t>>>,
}

impl<'r, 't> Executor<'r, 't> {
    pub(super) fn new(first: &'r Rank, start: &dyn Fn(Rank) -> TaskFuture<'t>) -> Self {
        let futures = (0..first.size() as u32).map(|index| Some(start(first.sibling(index)))).collect();
        Executor { first, futures }
    }

    /// Runs until nothing more can happen, or the world halts.
    pub(super) fn run(
        &mut self,
        step_limit: u64,
        tracer: Option<&mut Tracer>,
        at_checkpoint: &dyn Fn(&World),
    ) {
        let mut turns = Turns { due: Vec::new(), steps_left: step_limit, tracer, at_checkpoint };
        self.take_turns(&mut turns);
        while self.can_go_on() {
            self.tidy_up(false);
            self.take_turns(&mut turns);
        }
    }

    fn can_go_on(&self) -> bool {
        let mut world = self.first.state();
        world.halt.is_none() && world.try_last_resort()
    }

    #[inline(never)]
    fn take_turns(&mut self, turns: &mut Turns) {
        let mut world = self.first.state();
        while let Some(task) = turns.next_task(&mut world) {
            drop(world);
            let has_ended = self.resume(task);
            world = self.first.state();
            if has_ended || !world.tasks.spawned.is_empty() || world.has_retired() {
                drop(world);
                self.tidy_up(has_ended);
                world = self.first.state();
            }
        }
    }

    /// Returns whether the task has ended.
    #[inline(always)]
    fn resume(&mut self, task: u32) -> bool {
        let slot = &mut self.futures[task as usize];
        // Nothing uses wakers: the world itself knows which task is ready.
        let context = &mut Context::from_waker(Waker::noop());
        let has_ended = slot.as_mut().is_some_and(|future| future.as_mut().poll(context).is_ready());
        if has_ended {
            *slot = None;
        }
        has_ended
    }

    #[inline(never)]
    fn tidy_up(&mut self, has_task_ended: bool) {
        if has_task_ended {
            self.first.state().finish_task();
        }
        while let Some(retired) = self.take_retired() {
            drop(retired);
        }
        for (task, future) in self.first.state().tasks.spawned.drain(..) {
            self.futures.resize_with(self.futures.len().max(task as usize + 1), || None);
            self.futures[task as usize] = Some(future);
        }
    }

    fn take_retired(&self) -> Option<impl Sized + use<>> {
        self.first.state().take_retired()
    }
}

/// All that happens between two tasks.
struct Turns<'a, 't> {
    due: Vec<Due>,
    steps_left: u64,
    tracer: Option<&'a mut Tracer<'t>>,
    at_checkpoint: &'a dyn Fn(&World),
}

impl Turns<'_, '_> {
    #[inline(never)]
    fn next_task(&mut self, world: &mut World) -> Option<u32> {
        while world.halt.is_none() {
            world.tend_holds();
            if let Some(tracer) = &mut self.tracer {
                tracer.drain(world);
            }
            if self.steps_left == 0 {
                world.halt = Some(Halt::StepLimit);
            } else if let Some(task) = world.resume_next() {
                self.steps_left -= 1;
                return Some(task);
            } else if world.engine.advance(&mut self.due) {
                self.due.drain(..).for_each(|event| world.handle(event));
            } else if world.lift_holds() {
                continue;
            } else if world.tasks.at_checkpoint.is_empty() {
                break;
            } else {
                if !std::mem::take(&mut world.tasks.skips_census) {
                    (self.at_checkpoint)(world);
                }
                world.leave_checkpoint();
            }
        }
        None
    }
}

/// Futures and users' closures hold ranks, which hold the world, which holds them. This breaks those cycles, also
/// after a deadlock or a panic.
impl Drop for Executor<'_, '_> {
    fn drop(&mut self) {
        self.futures.clear();
        let spawned = std::mem::take(&mut self.first.state().tasks.spawned);
        let objects = self.first.state().ledger.take_objects();
        drop((spawned, objects));
        self.first.state().retire_generalized();
        while let Some(retired) = self.take_retired() {
            drop(retired);
        }
    }
}
