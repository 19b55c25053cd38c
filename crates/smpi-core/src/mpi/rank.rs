//! One rank's way into the world, and the frame that every MPI call runs in.

use std::any::Any;
use std::cell::{RefCell, RefMut};
use std::future::poll_fn;
use std::panic::Location;
use std::rc::Rc;
use std::task::Poll;

use super::event::Happening;
use super::{Comm, Error, Request, Result, Win, World};
use crate::ledger::{CallName, Origin, Site};

/// One MPI process. Its methods are MPI's calls, and handles are plain `Copy` values, as in C.
///
/// Dropping a handle frees nothing: the forgotten free is what a run reports. Calls that can block are async,
/// and a rank awaits one at a time.
#[derive(Clone)]
pub struct Rank {
    shared: Rc<Shared>,
    index: u32,
}

struct Shared {
    world: RefCell<World>,
    /// What the collectives, which lie above this layer, keep for the run.
    collectives: Box<dyn Any>,
}

/// Where errors of a call go: to the error handler of this object.
#[derive(Clone, Copy)]
pub(crate) enum ErrorsTo {
    /// That of the world communicator, or of `MPI_COMM_SELF`: see `comm_for_errors`.
    World,
    Comm(Comm),
    Win(Win),
    /// That of the request's communicator.
    Request(Request),
}

impl From<Comm> for ErrorsTo {
    fn from(comm: Comm) -> Self {
        ErrorsTo::Comm(comm)
    }
}

impl From<Win> for ErrorsTo {
    fn from(win: Win) -> Self {
        ErrorsTo::Win(win)
    }
}

impl Rank {
    /// The rank in the world communicator.
    pub fn index(&self) -> usize {
        self.index as usize
    }

    /// The size of the world communicator.
    pub fn size(&self) -> usize {
        self.state().ranks.len()
    }

    /// `MPI_Wtime`: the simulated clock, in seconds.
    pub fn time(&self) -> f64 {
        let mut world = self.state();
        world.engine.now() - world.tasks.running().lag
    }

    /// Lets `seconds` of simulated time pass.
    pub async fn sleep(&self, seconds: f64) {
        self.state().trace_state(&"sleeping", Happening::Enter);
        self.state().pause(seconds.min(f64::MAX));
        self.suspend().await;
        self.state().trace_state(&"sleeping", Happening::Leave);
    }

    /// Runs `flops` floating-point operations on the rank's host.
    pub async fn compute(&self, flops: f64) {
        self.state().trace_state(&"computing", Happening::Enter);
        self.state().work(flops.min(f64::MAX), 1.0);
        self.suspend().await;
        self.state().trace_state(&"computing", Happening::Leave);
    }

    /// Marks the end of a step for the growth check: waits until nothing else can happen in the simulation,
    /// so that what is live can be counted. It sends no message.
    pub async fn checkpoint(&self) {
        self.state().wait_at_checkpoint();
        self.suspend().await;
    }

    /// Rank 0 of `world`.
    pub(crate) fn first(world: World, collectives: Box<dyn Any>) -> Rank {
        Rank { shared: Rc::new(Shared { world: RefCell::new(world), collectives }), index: 0 }
    }

    pub(crate) fn sibling(&self, index: u32) -> Rank {
        Rank { shared: Rc::clone(&self.shared), index }
    }

    /// The world. Never hold it over an `await` or a user's callback.
    #[inline]
    pub(crate) fn state(&self) -> RefMut<'_, World> {
        self.shared.world.borrow_mut()
    }

    pub(crate) fn collectives<T: Any>(&self) -> &T {
        self.shared.collectives.downcast_ref().expect("the run was set up with the collectives' state")
    }

    /// Waits until the current task has neither steps nor blockers left.
    #[inline]
    pub(crate) fn suspend(&self) -> impl Future<Output = ()> {
        poll_fn(|_| if self.state().may_proceed() { Poll::Ready(()) } else { Poll::Pending })
    }

    /// Runs an MPI call that cannot block.
    #[track_caller]
    pub(crate) fn call<T>(
        &self,
        name: CallName,
        errors_to: impl Into<ErrorsTo>,
        body: impl FnOnce(&mut World) -> Result<T>,
    ) -> Result<T> {
        self.call_unborrowed(name, errors_to, || body(&mut self.state()))
    }

    /// Runs an MPI call that cannot block, but may run a user's callback.
    #[track_caller]
    pub(crate) fn call_unborrowed<T>(
        &self,
        name: CallName,
        errors_to: impl Into<ErrorsTo>,
        body: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let outer = self.enter(name, Location::caller());
        let result = body();
        self.leave(outer, errors_to.into(), result.as_ref().err().copied());
        result
    }

    /// Runs an MPI call that waits only if one of its callbacks does.
    pub(crate) async fn call_with_callbacks<T>(
        &self,
        name: CallName,
        errors_to: impl Into<ErrorsTo>,
        body: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let outer = self.enter(name, Location::caller());
        let result = body.await;
        self.leave(outer, errors_to.into(), result.as_ref().err().copied());
        result
    }

    /// Runs an MPI call that can block. Not an `async fn`, which would lose the caller's line.
    #[track_caller]
    pub(crate) fn blocking_call<T, E: AsRef<Error> + From<Error>>(
        &self,
        name: CallName,
        errors_to: impl Into<ErrorsTo>,
        body: impl Future<Output = Result<T, E>>,
    ) -> impl Future<Output = Result<T, E>> {
        let (code, errors_to) = (Location::caller(), errors_to.into());
        async move {
            let outer = self.enter(name, code);
            let may_block = !self.state().cannot_block;
            let result = if may_block { body.await } else { Err(self.state().refuse_to_block().into()) };
            self.leave(outer, errors_to, result.as_ref().err().map(|error| *error.as_ref()));
            result
        }
    }

    /// Makes `name` the current call, and returns the one that it is nested in.
    fn enter(&self, name: CallName, code: &'static Location<'static>) -> Origin {
        let mut world = self.state();
        let origin = &mut world.ledger.origin;
        // A trace's line outranks the line of the interpreter that replays it.
        let site = if let Site::Rust(_) = origin.site { Site::Rust(code) } else { origin.site };
        // A C function may be made of several calls, and keeps its own name.
        let call = if let Site::Native { .. } = site { origin.call } else { name };
        let outer = std::mem::replace(origin, Origin { rank: self.index, call, site, code: None });
        world.trace(|_| Happening::Enter);
        outer
    }

    fn leave(&self, outer: Origin, errors_to: ErrorsTo, error: Option<Error>) {
        if let Some(error) = error {
            self.raise(errors_to, error);
        }
        let mut world = self.state();
        world.trace(|_| Happening::Leave);
        world.ledger.origin = outer;
    }
}

impl AsRef<Error> for Error {
    fn as_ref(&self) -> &Error {
        self
    }
}
