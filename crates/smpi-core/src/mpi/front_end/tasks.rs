//! Programs that run beside the simulator: ranks that compute at the same time, threads, and ranks that spin.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use super::FrontEnd;
use crate::mpi::World;

/// What a task does.
pub type Work = Pin<Box<dyn Future<Output = ()>>>;

/// A task that waits for [`FrontEnd::unpark`].
pub struct Parked(u32);

impl FrontEnd<'_> {
    /// Lets the other tasks that are ready go first. It takes no simulated time.
    pub async fn yield_now(&self) {
        let mut has_yielded = false;
        let yielding = poll_fn(|_| {
            let mut world = self.0.state();
            if std::mem::replace(&mut has_yielded, true) || !world.tasks.requeue() {
                return Poll::Ready(());
            }
            world.tasks.running().origin = world.ledger.origin;
            Poll::Pending
        });
        yielding.await;
    }

    /// Does `work` as a further task of the rank, which may make any call. It must end with [`FrontEnd::settle`].
    pub fn spawn(&self, work: Work) {
        let mut world = self.0.state();
        let task = world.new_task();
        world.tasks.all[task as usize].origin.rank = self.0.index() as u32;
        world.spawn(task, work);
    }

    /// Makes the task's next [`FrontEnd::settle`] wait until it is unparked.
    pub fn park(&self) -> Parked {
        Parked(self.0.state().block())
    }

    /// Lets a task of any rank go on.
    pub fn unpark(&self, Parked(task): Parked) {
        self.0.state().unblock(task);
    }

    /// Has `last_resort` called whenever nothing more can happen. If it gives work, the run goes on with that.
    ///
    /// It must not use a rank, and must not own one, which would keep the world alive.
    pub fn set_last_resort(&self, last_resort: impl Fn() -> Option<Work> + 'static) {
        self.0.state().tasks.last_resort = Some(Box::new(last_resort));
    }
}

impl World {
    /// Returns whether a task will go on.
    #[cold]
    pub(crate) fn try_last_resort(&mut self) -> bool {
        let work = self.tasks.last_resort.as_ref().and_then(|last_resort| last_resort());
        let Some(work) = work else { return false };
        let task = self.new_task();
        self.spawn(task, work);
        true
    }
}
