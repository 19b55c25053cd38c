//! Matched probes and receives: a message that has left the queue and belongs to the program.

use super::MessageState;
use crate::ledger::{Holder, Ref};
use crate::mpi::front_end::{Key, Notice};
use crate::mpi::rank::ErrorsTo;
use crate::mpi::request::Phase;
use crate::mpi::{Access, CommState, Operation, Poller, Target, World};
use crate::{Buf, Comm, Error, Kind, PROC_NULL, Rank, Request, Result, Status};

/// `MPI_Message`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "a matched message leaks unless it is received"]
pub struct Message(Option<Ref>);

impl Message {
    /// `MPI_MESSAGE_NULL`.
    pub const NULL: Message = Message(Some(Ref::NULL));
    /// `MPI_MESSAGE_NO_PROC`: what a probe of [`PROC_NULL`] matches. It holds nothing.
    pub const NO_PROC: Message = Message(None);
}

impl Rank {
    /// `MPI_Mprobe`.
    #[track_caller]
    pub fn mprobe(
        &self,
        from: usize,
        tag: i32,
        comm: Comm,
    ) -> impl Future<Output = Result<(Message, Status)>> {
        self.blocking_call(&"MPI_Mprobe", comm, async move {
            loop {
                if let Some(found) =
                    self.match_once(Target::new(from, tag, comm), Poller::BlockingCall).await?
                {
                    return Ok(found);
                }
            }
        })
    }

    /// `MPI_Improbe`.
    #[track_caller]
    pub fn improbe(
        &self,
        from: usize,
        tag: i32,
        comm: Comm,
    ) -> impl Future<Output = Result<Option<(Message, Status)>>> {
        self.blocking_call(
            &"MPI_Improbe",
            comm,
            self.match_once(Target::new(from, tag, comm), Poller::Program),
        )
    }

    /// `MPI_Mrecv`. The message stays the program's only if `buf` is refused.
    #[track_caller]
    pub fn mrecv(&self, buf: Buf, message: Message) -> impl Future<Output = Result<Status>> {
        let errors_to = self.state().errors_of(message);
        self.blocking_call(&"MPI_Mrecv", errors_to, async move {
            let mut request = self.state().receive_matched(buf, message)?;
            self.finish(&mut request).await
        })
    }

    /// `MPI_Imrecv`, which moves the message into a request.
    #[track_caller]
    pub fn imrecv(&self, buf: Buf, message: Message) -> Result<Request> {
        let errors_to = self.state().errors_of(message);
        self.call(&"MPI_Imrecv", errors_to, |world| world.receive_matched(buf, message))
    }

    async fn match_once(&self, from: Target, poller: Poller) -> Result<Option<(Message, Status)>> {
        let Some(status) = self.probe_once(from, poller).await? else { return Ok(None) };
        let found = Target { peer: status.source, tag: status.tag, ..from };
        Ok(Some((self.state().take_matched(found)?, status)))
    }
}

impl World {
    /// The program's handle takes the place of the transfer's reference, so that a dropped message is one leak.
    fn take_matched(&mut self, from: Target) -> Result<Message> {
        let Some(envelope) = self.envelope(Operation::Receive, from)? else { return Ok(Message::NO_PROC) };
        let id = self.mailboxes.take_message(envelope, None).ok_or(Error::Other)?;
        let own = self.state::<MessageState>(id).ok_or(Error::Other)?.own;
        let handle = self.acquire::<MessageState>(own, Holder::Program)?;
        let comm = self.acquire::<CommState>(from.comm.0, Holder::Object(id, Kind::Message))?;
        self.get::<MessageState>(handle)?.comm = Some(comm);
        self.release(Kind::Message, own);
        // The match is made, so the message stands for its own receive.
        self.notice(|_| Some(Notice::Posted { request: Key(id), wildcard: None }));
        self.notice(|_| Some(Notice::Matched { message: Key(id), receive: Key(id), rival: None }));
        Ok(Message(Some(handle)))
    }

    fn receive_matched(&mut self, buf: Buf, message: Message) -> Result<Request> {
        let Some(handle) = message.0 else {
            let nobody = Target::new(PROC_NULL, 0, self.ranks[self.caller() as usize].world);
            return self.begin(Operation::Receive, buf, nobody, Holder::Program, false);
        };
        let id = self.resolve::<MessageState>(handle)?;
        let &mut MessageState { envelope, comm, .. } = self.get(handle)?;
        let comm = Comm(comm.ok_or(Error::Request)?);
        self.check_buf(buf, Access::Write)?;
        let (request, receive) =
            self.create_request(Operation::Receive, buf, Some(envelope), comm, Holder::Program)?;
        self.lend(buf, Access::Write, receive)?;
        self.request(receive)?.phase = Phase::Active;
        self.trace_start(receive, false);
        self.check_free::<MessageState>(handle)?;
        self.get::<MessageState>(handle)?.own = self.acquire::<MessageState>(handle, Holder::Transfer)?;
        self.release(Kind::Message, handle);
        self.matched(id, receive);
        Ok(request)
    }

    fn errors_of(&self, message: Message) -> ErrorsTo {
        let id = message.0.and_then(|handle| self.ledger.target(handle));
        let comm = id.and_then(|id| self.state::<MessageState>(id)?.comm);
        comm.map_or(ErrorsTo::World, |comm| ErrorsTo::Comm(Comm(comm)))
    }
}
