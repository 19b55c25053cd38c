//! One rank's part in one collective call: what an algorithm works with.

use std::cell::{Cell, RefCell, RefMut};
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use smallvec::SmallVec;

use super::views::Numbering;
use crate::collective::{Algorithm, Blocks};
use crate::ledger::Ref;
use crate::mpi::{Channel, Delivery, Operation, Poller, Target, World};
use crate::{Buf, Comm, Datatype, Error, Kind, Op, Rank, Request, Result};

/// An algorithm's view of its communicator: ranks, messages, local work and temporary memory.
///
/// Its messages match nothing outside the call. Its methods return no errors: the first one is kept and returned
/// by the collective, and the algorithm runs on, so that no peer is left waiting and nothing is left behind.
/// Every request must be waited for before the algorithm returns.
#[derive(Clone, Copy)]
pub struct CollectiveCall<'a> {
    scope: &'a Scope<'a>,
    pub(crate) comm: Comm,
    pub(crate) tag: i32,
    pub(crate) rank: u32,
    pub(crate) size: u32,
    /// Whether messages go to the remote group of an intercommunicator.
    pub(crate) is_across: bool,
    /// The view that this one is taken from, unless it is the whole communicator.
    pub(crate) parent: Option<(&'a CollectiveCall<'a>, Numbering<'a>)>,
    /// What `automatic` chose, while that runs.
    pub(crate) chosen: Option<&'static Algorithm>,
    /// Whether it carries what an algorithm left over, for which a fallback is no news.
    pub(crate) is_for_remainder: bool,
}

/// What one call owns until it returns.
pub(crate) struct Scope<'a> {
    process: &'a Rank,
    first_error: Cell<Option<Error>>,
    temporaries: RefCell<SmallVec<[Ref; 2]>>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(process: &'a Rank) -> Self {
        Scope { process, first_error: Cell::new(None), temporaries: RefCell::default() }
    }

    /// Starts the communicator's next collective. `operation` keeps mismatched collectives from matching.
    pub(crate) fn begin(&'a self, comm: Comm, operation: u8) -> Result<CollectiveCall<'a>> {
        let tag = self.process.state().next_collective_tag(comm, operation, true)?;
        self.begin_tagged(comm, tag)
    }

    pub(crate) fn begin_tagged(&'a self, comm: Comm, tag: i32) -> Result<CollectiveCall<'a>> {
        let mut world = self.process.state();
        let state = world.comm(comm)?;
        Ok(CollectiveCall {
            scope: self,
            comm,
            tag,
            rank: state.rank,
            size: state.peers.len() as u32,
            parent: None,
            chosen: None,
            is_for_remainder: false,
            is_across: state.is_inter(),
        })
    }

    /// Frees the temporaries, and returns the first error.
    pub(crate) fn end(&self) -> Result<()> {
        self.free_temporaries_from(0);
        self.process.state().ledger.origin.code = None;
        self.first_error.take().map_or(Ok(()), Err)
    }

    fn free_temporaries_from(&self, first: usize) {
        let mut world = self.process.state();
        for temporary in self.temporaries.borrow_mut().drain(first..) {
            world.release(Kind::Buffer, temporary);
        }
    }

    #[inline]
    fn keep_error<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.first_error.set(self.first_error.get().or(Some(error)))).ok()
    }

    /// After a failed allocation some buffers are missing, so no data moves any more.
    fn is_out_of_memory(&self) -> bool {
        self.first_error.get() == Some(Error::NoMemory)
    }
}

impl World {
    pub(crate) fn next_collective_tag(
        &mut self,
        comm: Comm,
        operation: u8,
        is_blocking: bool,
    ) -> Result<i32> {
        let is_apart = self.counts_apart(is_blocking);
        let state = self.comm(comm)?;
        let calls = if is_apart { &mut state.calls_apart } else { &mut state.collective_calls };
        *calls = calls.wrapping_add(1);
        Ok((*calls << 8 | u32::from(operation)).cast_signed() & i32::MAX)
    }
}

impl<'a> CollectiveCall<'a> {
    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The other ranks, in order.
    pub fn others(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.rank()).chain(self.rank() + 1..self.size())
    }

    /// The process, for MPI calls that are not messages, such as building a datatype.
    pub fn process(&self) -> &'a Rank {
        self.scope.process
    }

    /// Starts a send.
    #[track_caller]
    pub fn isend(&self, buf: Buf, to: usize) -> Request {
        self.begin(Operation::Send(Delivery::BySize), buf, to, false)
    }

    /// Starts a receive.
    #[track_caller]
    pub fn irecv(&self, buf: Buf, from: usize) -> Request {
        self.begin(Operation::Receive, buf, from, false)
    }

    /// A blocking send.
    #[track_caller]
    pub fn send(&self, buf: Buf, to: usize) -> impl Future<Output = ()> + use<'a> {
        self.waiting([self.begin(Operation::Send(Delivery::BySize), buf, to, true)])
    }

    /// A blocking send that never waits for its receive, for a few bytes of control data.
    #[track_caller]
    pub(crate) fn send_buffered(&self, buf: Buf, to: usize) -> impl Future<Output = ()> + use<'a> {
        self.waiting([self.begin(Operation::Send(Delivery::Detached), buf, to, true)])
    }

    /// A blocking receive.
    #[track_caller]
    pub fn recv(&self, buf: Buf, from: usize) -> impl Future<Output = ()> + use<'a> {
        self.waiting([self.irecv(buf, from)])
    }

    /// Starts a send and a receive, and waits for both. With oneself it is a copy, which takes no time.
    #[track_caller]
    pub fn exchange(
        &self,
        outgoing: Buf,
        to: usize,
        incoming: Buf,
        from: usize,
    ) -> impl Future<Output = ()> + use<'a> {
        if to == self.rank() && from == to {
            self.copy(outgoing, incoming);
            return self.waiting([]);
        }
        self.waiting([self.isend(outgoing, to), self.irecv(incoming, from)])
    }

    /// Waits for a request, and frees it.
    #[track_caller]
    pub fn wait(&self, request: Request) -> impl Future<Output = ()> + use<'a> {
        self.waiting([request])
    }

    /// Waits for all the requests, and frees them.
    #[track_caller]
    pub fn wait_all<I: IntoIterator<Item = Request>>(
        &self,
        requests: I,
    ) -> impl Future<Output = ()> + use<'a, I> {
        self.waiting(requests)
    }

    /// Whether a message from `from` is waiting. It costs what `MPI_Iprobe` does.
    #[track_caller]
    pub fn probe(&self, from: usize) -> impl Future<Output = bool> + use<'a> {
        drop(self.world());
        let (scope, target) = (self.scope, self.target(from));
        // An error ends the caller's polling, too.
        async move { scope.keep_error(scope.process.probe_once(target, Poller::Program).await) != Some(None) }
    }

    /// Copies within this rank, through both datatypes.
    #[track_caller]
    pub fn copy(&self, from: Buf, to: Buf) {
        if !self.scope.is_out_of_memory() {
            let copied = self.world().copy(from, to);
            self.scope.keep_error(copied);
        }
    }

    /// `accumulator = lower ∘ accumulator`, for an operand that comes from lower ranks.
    #[track_caller]
    pub fn combine_lower(&self, op: Op, lower: Buf, accumulator: Buf) {
        self.combine(op, lower, accumulator, accumulator);
    }

    /// `accumulator = accumulator ∘ higher`, for an operand that comes from higher ranks.
    #[track_caller]
    pub fn combine_higher(&self, op: Op, higher: Buf, accumulator: Buf) {
        self.combine(op, accumulator, higher, accumulator);
    }

    /// Uninitialised memory with the count and datatype of `shape`, freed when the algorithm returns.
    #[track_caller]
    pub fn temporary(&self, shape: Buf) -> Buf {
        let temporary = self.alloc_scratch(shape);
        self.scope.temporaries.borrow_mut().extend(temporary.block());
        temporary
    }

    /// A temporary that holds a copy of `original`.
    #[track_caller]
    pub fn temporary_copy(&self, original: Buf) -> Buf {
        let copy = self.temporary(original);
        self.copy(original, copy);
        copy
    }

    /// A temporary of plain bytes.
    #[track_caller]
    pub(crate) fn temporary_bytes(&self, bytes: usize) -> Buf {
        self.temporary(Buf::NULL.typed(bytes, Datatype::BYTE))
    }

    /// A temporary of `count` blocks like `block`.
    #[track_caller]
    pub fn temporary_blocks(&self, block: Buf, count: usize) -> Blocks {
        Blocks::even(self.temporary(Blocks::even(block).span(0..count)).slice(..block.count()))
    }

    /// As [`CollectiveCall::temporary`], but the algorithm must free it with [`CollectiveCall::free_scratch`].
    #[track_caller]
    pub fn alloc_scratch(&self, shape: Buf) -> Buf {
        let scratch = self.world().create_scratch(shape);
        self.scope.keep_error(scratch).unwrap_or(shape.untouchable())
    }

    /// Frees what [`CollectiveCall::alloc_scratch`] returned.
    #[track_caller]
    pub fn free_scratch(&self, scratch: Buf) {
        if scratch.block().is_some() || !self.scope.is_out_of_memory() {
            let freed = self.world().free_scratch(scratch);
            self.scope.keep_error(freed);
        }
    }

    /// Whether the communicator is an intercommunicator, which no algorithm is given.
    pub(crate) fn is_across(&self) -> bool {
        self.is_across
    }

    /// Keeps the error, if there is one, for the collective to return.
    pub(crate) fn checked<T>(&self, result: Result<T>) -> Option<T> {
        self.scope.keep_error(result)
    }

    /// Runs `algorithm`, then frees the temporaries that it took.
    pub(crate) async fn nested(&self, algorithm: impl Future<Output = ()>) {
        let first = self.scope.temporaries.borrow().len();
        algorithm.await;
        self.scope.free_temporaries_from(first);
    }

    #[track_caller]
    fn combine(&self, op: Op, left: Buf, right: Buf, result: Buf) {
        drop(self.world());
        if !self.scope.is_out_of_memory() {
            self.scope.keep_error(self.process().combine(op, left, right, result));
        }
    }

    /// The world, told which line of the algorithm is acting.
    #[track_caller]
    #[inline]
    pub(crate) fn world(&self) -> RefMut<'a, World> {
        let mut world = self.scope.process.state();
        world.ledger.origin.code = Some(Location::caller());
        world
    }

    fn target(&self, peer: usize) -> Target {
        Target { peer: self.rank_in_comm(peer), tag: self.tag, comm: self.comm, channel: Channel::Collective }
    }

    #[track_caller]
    fn begin(&self, operation: Operation, buf: Buf, peer: usize, is_blocking: bool) -> Request {
        let (mut world, target) = (self.world(), self.target(peer));
        let mut begin =
            |buf| self.scope.keep_error(world.begin_for_call(operation, buf, target, is_blocking));
        let intended = if self.scope.is_out_of_memory() { None } else { begin(buf) };
        // If the buffer is at fault an empty message stands in, since the peer is counting on one.
        intended.or_else(|| begin(Buf::NULL)).unwrap_or(Request::NULL)
    }

    #[track_caller]
    #[inline(always)]
    fn waiting(&self, requests: impl IntoIterator<Item = Request>) -> Waiting<'a> {
        let requests: SmallVec<_> = requests.into_iter().collect();
        let mut world = self.world();
        for &request in &requests {
            self.scope.keep_error(world.await_request(request));
        }
        Waiting { scope: self.scope, requests }
    }
}

/// The one future behind every wait of every algorithm, which keeps their code and their state small.
struct Waiting<'a> {
    scope: &'a Scope<'a>,
    requests: SmallVec<[Request; 2]>,
}

impl Future for Waiting<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        let scope = self.scope;
        let mut world = scope.process.state();
        if !world.may_proceed() {
            return Poll::Pending;
        }
        for request in &mut self.requests {
            scope.keep_error(world.collect_error(request).and_then(|error| error.map_or(Ok(()), Err)));
        }
        Poll::Ready(())
    }
}
