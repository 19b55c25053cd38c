//! The life of a request: built, started, completed, collected and destroyed.
//!
//! A request acquires its communicator and datatype once, when it is built, and releases them once, when it is
//! destroyed. It packs at each start, so a persistent send carries fresh data.

use super::event::{Happening, Transfer};
use super::front_end::{Key, Notice};
use super::matching::Envelope;
use super::memory::Access;
use super::task::Step;
use super::{ANY_SOURCE, ANY_TAG, Buf, Channel, Comm, CommState, Error, PROC_NULL, Result, Status, World};
use crate::ledger::{Fault, Holder, ObjectId, Ref};
use crate::trace::{Peer, SendMode, Tag};
use crate::{Cause, Kind, Label, Owner};
use smpi_report::Advice;

/// `MPI_Request`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "a request leaks unless it is waited for, tested to completion or freed"]
pub struct Request(pub(crate) Ref);

impl Request {
    /// `MPI_REQUEST_NULL`.
    pub const NULL: Request = Request(Ref::NULL);
}

pub(crate) struct RequestState {
    pub(super) comm: Ref,
    pub(super) operation: Operation,
    /// With the request's own reference to its datatype.
    pub(super) buf: Buf,
    /// `None` where no message is involved, as with `PROC_NULL`.
    pub(super) envelope: Option<Envelope>,
    pub(super) phase: Phase,
    pub(super) is_persistent: bool,
    pub(super) result: Completion,
    /// The message of the latest start of a send, which may be gone.
    pub(super) message: Option<ObjectId>,
    waiter: Option<Waiter>,
    /// Stands in for the handle of a request that was freed while active.
    self_reference: Option<Ref>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Send(Delivery),
    Receive,
    /// A non-blocking collective, which a task of its own completes, or a one-sided operation.
    Collective,
    /// One that the program completes.
    Generalized,
}

impl Operation {
    #[inline]
    fn has_buffer(self) -> bool {
        matches!(self, Operation::Send(_) | Operation::Receive)
    }
}

/// When a send is complete.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Delivery {
    /// At once below the detached threshold, else on delivery.
    BySize,
    /// As `BySize`, and the receive must have been posted.
    Ready,
    OnReceipt,
    /// At once, with room taken in the attached buffer.
    Buffered,
    /// At once.
    Detached,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Inactive,
    Active,
    Complete,
}

/// How an operation ended: a [`Status`] in fewer bytes.
#[derive(Clone, Copy)]
pub(super) struct Completion {
    pub(super) bytes: u64,
    pub(super) source: u32,
    pub(super) tag: i32,
    pub(super) error: Option<Error>,
    pub(super) is_cancelled: bool,
    /// Whether the receiver has yet to pay the overhead of a detached message.
    pub(super) owes_overhead: bool,
}

impl Completion {
    pub(super) const EMPTY: Completion = Completion {
        bytes: 0,
        source: Envelope::ANY_SOURCE,
        tag: ANY_TAG,
        error: None,
        is_cancelled: false,
        owes_overhead: false,
    };
    pub(super) const FROM_NOBODY: Completion =
        Completion { source: Envelope::ANY_SOURCE - 1, ..Completion::EMPTY };

    pub(super) fn status(self, index: usize) -> Status {
        let source = match Envelope::ANY_SOURCE - self.source {
            0 => ANY_SOURCE,
            1 => PROC_NULL,
            _ => self.source as usize,
        };
        let Completion { tag, error, is_cancelled, .. } = self;
        Status { index, source, tag, bytes: self.bytes as usize, is_cancelled, error }
    }
}

#[derive(Clone, Copy)]
struct Waiter {
    task: u32,
    /// Whether the task is sure to collect this request, and so pays its overhead as soon as it completes.
    collects: bool,
}

impl RequestState {
    pub(super) fn datatype(&self) -> Option<Ref> {
        self.operation.has_buffer().then_some(self.buf.datatype().reference)
    }

    pub(super) fn is_unfinished_generalized(&self) -> bool {
        self.operation == Operation::Generalized && self.phase == Phase::Active
    }

    pub(super) fn explain(&self, fault: Fault) -> Fault {
        if self.phase == Phase::Inactive && !self.is_persistent {
            let help = format!("a wait or a test collected it, so `collect` in {} must release it", file!());
            let fault = Fault { owner: Owner::Runtime, message: "never released".to_owned(), ..fault };
            return fault.with_note(Label::Help, None, help);
        }
        if self.is_unfinished_generalized() && fault.owner == Owner::Program {
            return Fault { message: "never completed".to_owned(), cause: Cause::NeverFreed, ..fault };
        }
        if self.is_persistent && fault.cause == Cause::NeverFreed {
            return fault.with_advice(Advice::FreeRequest);
        }
        fault
    }

    pub(super) fn blocked_task(&self) -> Option<u32> {
        self.waiter.map(|waiter| waiter.task)
    }

    /// What a rank does while it waits for this request.
    pub(super) fn describe(&self) -> String {
        if self.operation == Operation::Generalized {
            return "for a generalized request to be completed".to_owned();
        }
        let Some(Envelope { destination, source, tag, context }) = self.envelope else {
            return "for a non-blocking collective".to_owned();
        };
        let tag = match (Channel::of(context), tag) {
            (Channel::Collective, _) => "inside the collective".to_owned(),
            (_, ANY_TAG) => "with any tag".to_owned(),
            _ => format!("with tag {tag}"),
        };
        match (self.operation, source) {
            (Operation::Send(_), _) => {
                format!("to send {} bytes to rank {destination} {tag}", self.buf.bytes())
            }
            (_, Envelope::ANY_SOURCE) => format!("to receive from any rank {tag}"),
            _ => format!("to receive from rank {source} {tag}"),
        }
    }
}

impl World {
    /// Builds an inactive request. The caller has checked the arguments.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn create_request(
        &mut self,
        operation: Operation,
        buf: Buf,
        envelope: Option<Envelope>,
        comm: Comm,
        holder: Holder,
    ) -> Result<(Request, ObjectId)> {
        let (handle, id) = self.create_holding(
            holder,
            #[inline(always)]
            |world, request| {
                let comm = world.acquire::<CommState>(comm.0, request)?;
                let buf = match operation.has_buffer() {
                    false => buf,
                    true => buf.typed(buf.count(), world.use_datatype(buf.datatype(), request)?),
                };
                Ok(RequestState {
                    comm,
                    operation,
                    buf,
                    envelope,
                    phase: if operation.has_buffer() { Phase::Inactive } else { Phase::Active },
                    is_persistent: false,
                    result: Completion::EMPTY,
                    message: None,
                    waiter: None,
                    self_reference: None,
                })
            },
        )?;
        Ok((Request(handle), id))
    }

    #[inline]
    pub(super) fn request(&mut self, id: ObjectId) -> Result<&mut RequestState> {
        self.state_mut(id).ok_or(Error::Request)
    }

    /// Starts an inactive request: at once, or after the overhead that the calling rank pays first.
    #[inline(always)]
    pub(super) fn start(&mut self, id: ObjectId, is_blocking: bool) -> Result<()> {
        let &mut RequestState { operation, envelope, .. } = self.request(id)?;
        if envelope.is_none() {
            let result =
                if operation == Operation::Receive { Completion::FROM_NOBODY } else { Completion::EMPTY };
            self.complete(id, result);
            return Ok(());
        }
        if self.has_payloads || self.has_overheads || operation == Operation::Send(Delivery::Buffered) {
            self.prepare_start(id, is_blocking)?;
        }
        self.request(id)?.phase = Phase::Active;
        self.trace_start(id, is_blocking);
        self.add_step(self.tasks.current, Step::Post(id));
        Ok(())
    }

    /// Takes the memory and the time that a start needs. In most replays it needs neither.
    #[inline(never)]
    fn prepare_start(&mut self, id: ObjectId, is_blocking: bool) -> Result<()> {
        let &mut RequestState { operation, buf, .. } = self.request(id)?;
        if self.has_payloads {
            self.lend(buf, if operation == Operation::Receive { Access::Write } else { Access::Read }, id)?;
        }
        if let Operation::Send(delivery) = operation {
            let bytes = buf.bytes() as u64;
            if delivery == Delivery::Buffered {
                self.take_attached_room(id, bytes).inspect_err(|_| self.end_loan(buf, id))?;
            }
            let overheads = self.overheads(self.caller());
            match is_blocking {
                _ if !self.has_overheads => {}
                false => self.sleep(overheads.isend.seconds(bytes)),
                true if self.is_detached(delivery, bytes) => self.sleep(overheads.send.seconds(bytes)),
                true => {}
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn trace_start(&mut self, id: ObjectId, is_blocking: bool) {
        self.trace(move |world| world.describe_start(id, is_blocking).unwrap_or(Happening::Inexpressible));
    }

    fn describe_start(&mut self, id: ObjectId, is_blocking: bool) -> Option<Happening> {
        let &RequestState { comm, operation, buf, envelope, .. } = self.state(id)?;
        let Envelope { destination, context, source, tag } = envelope?;
        let (mode, peer) = match (operation, source) {
            (Operation::Send(Delivery::OnReceipt), _) => {
                (Some(SendMode::Synchronous), Peer::Rank(destination))
            }
            (Operation::Send(Delivery::Buffered | Delivery::Detached), _) => {
                (Some(SendMode::Buffered), Peer::Rank(destination))
            }
            (Operation::Send(_), _) => (Some(SendMode::Standard), Peer::Rank(destination)),
            (_, Envelope::ANY_SOURCE) => (None, Peer::Any),
            _ => (None, Peer::Rank(self.comm(Comm(comm)).ok()?.peers.get(source as usize)?)),
        };
        let tag = match u32::try_from(tag) {
            // A trace has no contexts, so a collective's messages keep out of the program's way by their tag.
            _ if Channel::of(context) != Channel::Program => {
                Tag::Exactly(i32::MAX as u32 - context % (1 << 30))
            }
            Ok(tag) => Tag::Exactly(tag),
            Err(_) => Tag::Any,
        };
        let (count, bytes) = (buf.count() as u64, buf.bytes() as u64);
        Some(Happening::Started(id, Transfer { mode, is_blocking, peer, tag, count, bytes }))
    }

    #[inline(always)]
    pub(super) fn complete(&mut self, id: ObjectId, result: Completion) {
        let Ok(request) = self.request(id) else { return };
        request.phase = Phase::Complete;
        request.result = result;
        let (waiter, self_reference) = (request.waiter.take(), request.self_reference.take());
        self.release(Kind::Request, self_reference);
        if let Some(Waiter { task, collects }) = waiter {
            if collects {
                self.charge_overhead(id, task);
            }
            self.unblock(task);
        }
        self.polling.note_progress();
    }

    /// Ends a request that a task has carried out.
    pub(crate) fn complete_with(&mut self, id: ObjectId, result: Result<()>) {
        self.complete(id, Completion { error: result.err(), ..Completion::EMPTY });
    }

    /// Makes the current task wait for `request` as well, with a view to collecting it.
    #[inline(always)]
    pub(crate) fn await_request(&mut self, request: Request) -> Result<()> {
        let Some(id) = self.resolve_request(request)? else { return Ok(()) };
        let task = self.tasks.current;
        let state = self.request(id)?;
        match state.phase {
            Phase::Active if state.waiter.is_none() => {
                state.waiter = Some(Waiter { task, collects: true });
                self.block();
            }
            Phase::Complete => self.charge_overhead(id, task),
            Phase::Active | Phase::Inactive => {}
        }
        Ok(())
    }

    /// Sets or clears the task that is woken when an active request completes, and may not collect it.
    pub(super) fn watch(&mut self, request: Request, task: Option<u32>) {
        if let Some(state) = self.ledger.target(request.0).and_then(|id| self.state_mut::<RequestState>(id)) {
            state.waiter =
                task.filter(|_| state.phase == Phase::Active).map(|task| Waiter { task, collects: false });
        }
    }

    #[inline(always)]
    fn charge_overhead(&mut self, id: ObjectId, task: u32) {
        if self.has_overheads {
            self.charge_owed_overhead(id, task);
        }
    }

    #[inline(never)]
    fn charge_owed_overhead(&mut self, id: ObjectId, task: u32) {
        let Ok(request) = self.request(id) else { return };
        if let Some(envelope) = request.envelope.filter(|_| std::mem::take(&mut request.result.owes_overhead))
        {
            let bytes = request.result.bytes;
            self.delay(task, self.overheads(envelope.destination).receive.seconds(bytes));
        }
    }

    /// The phase of `request`. A null request is inactive.
    #[inline]
    pub(super) fn phase(&mut self, request: Request) -> Result<Phase> {
        self.resolve_request(request)?.map_or(Ok(Phase::Inactive), |id| Ok(self.request(id)?.phase))
    }

    pub(crate) fn is_complete(&mut self, request: Request) -> bool {
        self.phase(request) == Ok(Phase::Complete)
    }

    #[inline]
    pub(super) fn resolve_request(&mut self, request: Request) -> Result<Option<ObjectId>> {
        if request == Request::NULL { Ok(None) } else { self.resolve::<RequestState>(request.0).map(Some) }
    }

    /// Takes the status of a request that is not active. A plain request ends here, and its handle becomes null.
    pub(crate) fn collect(&mut self, request: &mut Request, index: usize) -> Result<Status> {
        self.take_completion(request).map(|result| result.status(index))
    }

    /// As `collect`, for a caller that wants only the status's error.
    pub(crate) fn collect_error(&mut self, request: &mut Request) -> Result<Option<Error>> {
        self.take_completion(request).map(|result| result.error)
    }

    #[inline(always)]
    fn take_completion(&mut self, request: &mut Request) -> Result<Completion> {
        let Some(id) = self.resolve_request(*request)? else { return Ok(Completion::EMPTY) };
        self.charge_overhead(id, self.tasks.current);
        self.trace(move |_| Happening::Collected(id));
        if self.has_payloads || self.has_held() {
            self.return_to_program(id)?;
        }
        let state = self.request(id)?;
        let result = std::mem::replace(&mut state.result, Completion::EMPTY);
        state.phase = Phase::Inactive;
        let is_persistent = state.is_persistent;
        if result.error.is_some() {
            self.last_failed_request = self.ledger.origin_of(id);
            self.note_failed_request(*request);
        }
        if !is_persistent {
            self.release(Kind::Request, std::mem::replace(request, Request::NULL).0);
        }
        Ok(result)
    }

    /// The program gets its buffer back, and learns how far its peer has come.
    #[inline(never)]
    fn return_to_program(&mut self, id: ObjectId) -> Result<()> {
        let &mut RequestState { operation, buf, .. } = self.request(id)?;
        if !matches!(operation, Operation::Send(delivery) if self.is_detached(delivery, buf.bytes() as u64)) {
            self.catch_up();
        }
        self.end_loan(buf, id);
        self.notice(|_| Some(Notice::Collected(Key(id))));
        Ok(())
    }

    /// Gives up the handle. An active request lives on until its transfer ends.
    pub(crate) fn free_request(&mut self, request: Request) -> Result<()> {
        self.check_free::<RequestState>(request.0)?;
        let id = self.resolve::<RequestState>(request.0)?;
        let &mut RequestState { phase, buf, message, .. } = self.request(id)?;
        if phase != Phase::Inactive {
            self.trace(|_| Happening::Abandoned(id));
        }
        if phase == Phase::Active {
            // A send whose message is never received is then listed under that leak, not as a second one.
            let holder = message.map_or(Holder::Transfer, |message| Holder::Object(message, Kind::Message));
            self.request(id)?.self_reference = Some(self.acquire::<RequestState>(request.0, holder)?);
        }
        // The program may reuse the buffer once it knows by other means that the transfer is over.
        self.end_loan(buf, id);
        self.release(Kind::Request, request.0);
        Ok(())
    }
}
