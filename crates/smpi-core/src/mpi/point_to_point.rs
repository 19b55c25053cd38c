//! Sends, receives and probes.

use super::front_end::{Key, Notice};
use super::matching::Envelope;
use super::memory::Access;
use super::message::MessageState;
use super::request::Completion;
use super::{Buf, Channel, Comm, Delivery, Error, Operation, Poller, Rank, Request, Result, Status, World};
use crate::Kind;
use crate::ledger::{CallName, Holder, ObjectId};

/// `MPI_ANY_SOURCE`.
pub const ANY_SOURCE: usize = usize::MAX;
/// `MPI_PROC_NULL`: a peer with whom every operation succeeds at once and moves nothing.
pub const PROC_NULL: usize = usize::MAX - 1;
/// `MPI_ANY_TAG`.
pub const ANY_TAG: i32 = -1;

/// MPI's four send modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendMode {
    /// `MPI_Send`: complete at once below `smpi/send-is-detached-thresh`, else on delivery.
    Standard,
    /// `MPI_Ssend`: complete on delivery.
    Synchronous,
    /// `MPI_Bsend`: complete at once, given room in the attached buffer.
    Buffered,
    /// `MPI_Rsend`: as `Standard`, and a finding unless the receive has been posted.
    Ready,
}

impl SendMode {
    /// The operation, and the names of its blocking, immediate and persistent calls.
    fn describe(self) -> (Operation, [CallName; 3]) {
        let (delivery, names) = match self {
            SendMode::Standard => (Delivery::BySize, [&"MPI_Send", &"MPI_Isend", &"MPI_Send_init"]),
            SendMode::Synchronous => (Delivery::OnReceipt, [&"MPI_Ssend", &"MPI_Issend", &"MPI_Ssend_init"]),
            SendMode::Buffered => (Delivery::Buffered, [&"MPI_Bsend", &"MPI_Ibsend", &"MPI_Bsend_init"]),
            SendMode::Ready => (Delivery::Ready, [&"MPI_Rsend", &"MPI_Irsend", &"MPI_Rsend_init"]),
        };
        (Operation::Send(delivery), names)
    }
}

/// The other end of a send, receive or probe.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) peer: usize,
    pub(crate) tag: i32,
    pub(crate) comm: Comm,
    pub(crate) channel: Channel,
}

impl Target {
    pub(crate) fn new(peer: usize, tag: i32, comm: Comm) -> Target {
        Target { peer, tag, comm, channel: Channel::Program }
    }
}

impl Rank {
    /// `MPI_Send`.
    #[track_caller]
    pub fn send(&self, buf: Buf, to: usize, tag: i32, comm: Comm) -> impl Future<Output = Result<()>> {
        self.send_with(SendMode::Standard, buf, to, tag, comm)
    }

    /// `MPI_Send`, `MPI_Ssend`, `MPI_Bsend` or `MPI_Rsend`.
    #[track_caller]
    pub fn send_with(
        &self,
        mode: SendMode,
        buf: Buf,
        to: usize,
        tag: i32,
        comm: Comm,
    ) -> impl Future<Output = Result<()>> {
        let (operation, [name, ..]) = mode.describe();
        self.blocking_call(name, comm, async move {
            self.transfer(operation, buf, Target::new(to, tag, comm)).await.map(drop)
        })
    }

    /// `MPI_Recv`.
    #[track_caller]
    pub fn recv(&self, buf: Buf, from: usize, tag: i32, comm: Comm) -> impl Future<Output = Result<Status>> {
        self.blocking_call(
            &"MPI_Recv",
            comm,
            self.transfer(Operation::Receive, buf, Target::new(from, tag, comm)),
        )
    }

    /// `MPI_Sendrecv`. Each side is a buffer, a peer and a tag.
    #[track_caller]
    pub fn sendrecv(
        &self,
        (outgoing, to, send_tag): (Buf, usize, i32),
        (incoming, from, receive_tag): (Buf, usize, i32),
        comm: Comm,
    ) -> impl Future<Output = Result<Status>> {
        self.blocking_call(&"MPI_Sendrecv", comm, async move {
            let (to, from) = (Target::new(to, send_tag, comm), Target::new(from, receive_tag, comm));
            let [mut send, mut receive] = self.state().begin_exchange(outgoing, to, incoming, from)?;
            let (sent, received) = (self.finish(&mut send).await, self.finish(&mut receive).await);
            sent.and(received)
        })
    }

    /// `MPI_Sendrecv_replace`. Each side is a peer and a tag.
    #[track_caller]
    pub fn sendrecv_replace(
        &self,
        buf: Buf,
        (to, send_tag): (usize, i32),
        (from, receive_tag): (usize, i32),
        comm: Comm,
    ) -> impl Future<Output = Result<Status>> {
        self.blocking_call(&"MPI_Sendrecv_replace", comm, async move {
            let (to, from) = (Target::new(to, send_tag, comm), Target::new(from, receive_tag, comm));
            self.state().check_shape(buf)?;
            let outgoing = self.state().create_scratch(buf.typed(buf.bytes(), crate::Datatype::PACKED))?;
            let exchange = async {
                self.state().copy(buf, outgoing)?;
                let [mut send, mut receive] = self.state().begin_exchange(outgoing, to, buf, from)?;
                let (sent, received) = (self.finish(&mut send).await, self.finish(&mut receive).await);
                sent.and(received)
            };
            let result = exchange.await;
            self.state().release(Kind::Buffer, outgoing.block());
            result
        })
    }

    /// `MPI_Isend`.
    #[track_caller]
    pub fn isend(&self, buf: Buf, to: usize, tag: i32, comm: Comm) -> Result<Request> {
        self.isend_with(SendMode::Standard, buf, to, tag, comm)
    }

    /// `MPI_Isend`, `MPI_Issend`, `MPI_Ibsend` or `MPI_Irsend`.
    #[track_caller]
    pub fn isend_with(&self, mode: SendMode, buf: Buf, to: usize, tag: i32, comm: Comm) -> Result<Request> {
        let (operation, [_, name, _]) = mode.describe();
        self.call(name, comm, |world| {
            world.begin(operation, buf, Target::new(to, tag, comm), Holder::Program, false)
        })
    }

    /// `MPI_Irecv`.
    #[track_caller]
    pub fn irecv(&self, buf: Buf, from: usize, tag: i32, comm: Comm) -> Result<Request> {
        let from = Target::new(from, tag, comm);
        self.call(&"MPI_Irecv", comm, |world| {
            world.begin(Operation::Receive, buf, from, Holder::Program, false)
        })
    }

    /// `MPI_Send_init` and its kin: a persistent request, for [`Rank::start`] and [`Rank::request_free`].
    #[track_caller]
    pub fn send_init(&self, mode: SendMode, buf: Buf, to: usize, tag: i32, comm: Comm) -> Result<Request> {
        let (operation, [.., name]) = mode.describe();
        self.call(name, comm, |world| world.persist(operation, buf, Target::new(to, tag, comm)))
    }

    /// `MPI_Recv_init`: a persistent request, for [`Rank::start`] and [`Rank::request_free`].
    #[track_caller]
    pub fn recv_init(&self, buf: Buf, from: usize, tag: i32, comm: Comm) -> Result<Request> {
        self.call(&"MPI_Recv_init", comm, |world| {
            world.persist(Operation::Receive, buf, Target::new(from, tag, comm))
        })
    }

    /// `MPI_Iprobe`. It takes simulated time, so that a loop of probes lets the other ranks run.
    #[track_caller]
    pub fn iprobe(&self, from: usize, tag: i32, comm: Comm) -> impl Future<Output = Result<Option<Status>>> {
        self.blocking_call(
            &"MPI_Iprobe",
            comm,
            self.probe_once(Target::new(from, tag, comm), Poller::Program),
        )
    }

    /// `MPI_Probe`.
    #[track_caller]
    pub fn probe(&self, from: usize, tag: i32, comm: Comm) -> impl Future<Output = Result<Status>> {
        self.blocking_call(&"MPI_Probe", comm, self.probe_until_found(Target::new(from, tag, comm)))
    }

    /// A blocking send or receive.
    pub(crate) async fn transfer(&self, operation: Operation, buf: Buf, target: Target) -> Result<Status> {
        let mut request = self.state().begin_for_call(operation, buf, target, true)?;
        self.finish(&mut request).await
    }

    pub(crate) async fn probe_once(&self, from: Target, poller: Poller) -> Result<Option<Status>> {
        let Some(pattern) = self.state().envelope(Operation::Receive, from)? else {
            return Ok(Some(Completion::FROM_NOBODY.status(0)));
        };
        self.state().pause_for_probe();
        self.suspend().await;
        let found = self.state().peek(pattern, poller);
        self.suspend().await;
        Ok(found)
    }

    pub(crate) async fn probe_until_found(&self, from: Target) -> Result<Status> {
        loop {
            if let Some(status) = self.probe_once(from, Poller::BlockingCall).await? {
                return Ok(status);
            }
        }
    }
}

impl World {
    /// Builds and starts a plain request. Its steps are inlined into this one copy.
    #[track_caller]
    #[inline(never)]
    pub(crate) fn begin(
        &mut self,
        operation: Operation,
        buf: Buf,
        target: Target,
        holder: Holder,
        is_blocking: bool,
    ) -> Result<Request> {
        let (request, id) = self.build(operation, buf, target, holder)?;
        self.start(id, is_blocking).inspect_err(|_| self.release(Kind::Request, request.0))?;
        Ok(request)
    }

    /// As `begin`, for a request that the current call collects itself.
    #[track_caller]
    #[inline]
    pub(crate) fn begin_for_call(
        &mut self,
        operation: Operation,
        buf: Buf,
        target: Target,
        is_blocking: bool,
    ) -> Result<Request> {
        self.begin(operation, buf, target, self.this_call(), is_blocking)
    }

    /// Starts a send, then a receive, and has the current task wait for both. Starts neither if either is invalid.
    pub(crate) fn begin_exchange(
        &mut self,
        outgoing: Buf,
        to: Target,
        incoming: Buf,
        from: Target,
    ) -> Result<[Request; 2]> {
        if self.envelope(Operation::Receive, from)?.is_some() {
            self.check_buf(incoming, Access::Write)?;
            if to.peer != PROC_NULL {
                self.check_disjoint(outgoing, incoming)?;
            }
        }
        self.committed(incoming.datatype())?;
        let send = self.begin_for_call(Operation::Send(Delivery::BySize), outgoing, to, false)?;
        let receive = self.begin_for_call(Operation::Receive, incoming, from, false)?;
        self.await_request(send)?;
        self.await_request(receive)?;
        Ok([send, receive])
    }

    #[track_caller]
    #[inline(always)]
    fn build(
        &mut self,
        operation: Operation,
        buf: Buf,
        target: Target,
        holder: Holder,
    ) -> Result<(Request, ObjectId)> {
        let envelope = self.envelope(operation, target)?;
        self.check_shape(buf)?;
        self.create_request(operation, buf, envelope, target.comm, holder)
    }

    pub(super) fn persist(&mut self, operation: Operation, buf: Buf, target: Target) -> Result<Request> {
        let (request, id) = self.build(operation, buf, target, Holder::Program)?;
        self.request(id)?.is_persistent = true;
        Ok(request)
    }

    /// Checks the target. `None` for `PROC_NULL`.
    #[inline(always)]
    pub(super) fn envelope(&mut self, operation: Operation, target: Target) -> Result<Option<Envelope>> {
        let Target { peer, tag, comm, channel } = target;
        let caller = self.caller();
        let comm = self.comm(comm)?;
        let is_receive = operation == Operation::Receive;
        if tag < 0 && !(is_receive && tag == ANY_TAG) {
            return Err(Error::Tag);
        }
        let (destination, source) = match (peer, comm.peers.get(peer)) {
            (PROC_NULL, _) => return Ok(None),
            (ANY_SOURCE, _) if is_receive => (caller, Envelope::ANY_SOURCE),
            (_, None) => return Err(Error::Rank),
            (_, Some(_)) if is_receive => (caller, peer as u32),
            (_, Some(world_rank)) => (world_rank, comm.rank),
        };
        Ok(Some(Envelope { destination, context: comm.context(channel), source, tag }))
    }

    fn peek(&mut self, pattern: Envelope, poller: Poller) -> Option<Status> {
        let message = self.mailboxes.peek_message(pattern, self.schedule.as_mut());
        self.probe_ended(message.is_some(), poller);
        let found = self.state::<MessageState>(message?)?.completion();
        self.notice_in(pattern.context, |world| {
            let is_sure = poller == Poller::BlockingCall && pattern.source != Envelope::ANY_SOURCE;
            let rival = world.mailboxes.rival(pattern, found.source).map(Key);
            Some(Notice::Probed { message: Key(message?), is_sure, rival })
        });
        Some(found.status(0))
    }
}
