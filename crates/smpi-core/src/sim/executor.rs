//! Resumes ready tasks, and moves the clock on when there is none.

use std::task::{Context, Waker};

use crate::Rank;
use crate::mpi::{Halt, TaskFuture, World};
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
        mut tracer: Option<&mut Tracer>,
        at_checkpoint: &dyn Fn(&World),
    ) {
        let mut due = Vec::new();
        let mut steps = 0;
        let mut world = self.first.state();
        while world.halt.is_none() {
            world.tend_holds();
            if let Some(tracer) = &mut tracer {
                tracer.drain(&mut world);
            }
            if steps == step_limit {
                world.halt = Some(Halt::StepLimit);
            } else if let Some(task) = world.resume_next() {
                steps += 1;
                drop(world);
                self.resume(task);
                world = self.first.state();
                for (task, future) in world.tasks.spawned.drain(..) {
                    self.futures.resize_with(self.futures.len().max(task as usize + 1), || None);
                    self.futures[task as usize] = Some(future);
                }
            } else if world.engine.advance(&mut due) {
                due.drain(..).for_each(|event| world.handle(event));
            } else if world.lift_holds() {
                continue;
            } else if world.tasks.at_checkpoint.is_empty() {
                break;
            } else {
                at_checkpoint(&world);
                world.leave_checkpoint();
            }
        }
    }

    fn resume(&mut self, task: u32) {
        let slot = &mut self.futures[task as usize];
        // Nothing uses wakers: the world itself knows which task is ready.
        let context = &mut Context::from_waker(Waker::noop());
        if slot.as_mut().is_some_and(|future| future.as_mut().poll(context).is_ready()) {
            *slot = None;
            self.first.state().finish_task();
        }
        while let Some(retired) = self.take_retired() {
            drop(retired);
        }
    }

    fn take_retired(&self) -> Option<impl Sized + use<>> {
        self.first.state().take_retired()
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
