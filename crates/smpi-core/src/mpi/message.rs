//! Messages on their way: posting, the three protocols, delivery and cancellation.
//!
//! | Protocol | The transfer starts | The send is complete |
//! |---|---|---|
//! | eager | when the send is posted | when it is posted |
//! | detached | when both sides are posted | when it is posted |
//! | rendezvous | when both sides are posted | on delivery |
//!
//! Whatever the protocol, the data is packed when the send is posted, into a staging buffer that the message
//! alone holds. So a message needs neither its sender's request nor its datatype.

mod matched;

pub use matched::Message;

use super::event::Happening;
use super::flow_control::{Charge, Pair};
use super::front_end::{Key, Notice};
use super::matching::Envelope;
use super::memory::Block;
use super::request::{Completion, Phase};
use super::world::Due;
use super::{Channel, Delivery, Error, Halt, Operation, Request, RequestState, Result, SendMode, World};
use crate::ledger::{Fault, Holder, ObjectId, Ref, Site};
use crate::platform::HostId;
use crate::{Cause, Check, Kind, Label, Owner};
use smpi_report::Advice;

pub(crate) struct MessageState {
    pub(super) staging: Option<Ref>,
    /// Held once a matched probe has taken the message.
    pub(super) comm: Option<Ref>,
    /// The transfer's reference, which delivery releases.
    own: Ref,
    envelope: Envelope,
    /// The world rank that sent it.
    sender: u32,
    bytes: u64,
    signature: Option<u8>,
    delivery: Delivery,
    /// The send that completes on delivery. A detached message has none.
    send: Option<ObjectId>,
    receive: Option<ObjectId>,
    travel: Travel,
    charge: Charge,
}

#[derive(Clone, Copy, PartialEq)]
enum Travel {
    NotStarted,
    UnderWay,
    Arrived,
}

impl MessageState {
    /// What a probe or a receive learns of it.
    #[inline]
    pub(super) fn completion(&self) -> Completion {
        Completion {
            bytes: self.bytes,
            source: self.envelope.source,
            tag: self.envelope.tag,
            ..Completion::EMPTY
        }
    }

    pub(super) fn explain(&self, fault: Fault) -> Fault {
        let Envelope { destination, tag, context, .. } = self.envelope;
        let mut fault = Fault { bytes: self.bytes, ..fault };
        if fault.owner == Owner::Runtime {
            return fault;
        }
        if fault.cause == Cause::NeverFreed {
            fault = fault.with_advice(Advice::ReceiveMatched);
        }
        fault.message = "never received".to_owned();
        fault.cause = Cause::Unstated;
        if Channel::of(context) == Channel::Program {
            fault.cause = Cause::NeverReceived;
            return fault.with_note(Label::SentTo, None, format!("rank {destination} with tag {tag}"));
        }
        // A trace that leaves a collective's message over has mismatched collectives; elsewhere, suspect the algorithm.
        if let Site::Rust(_) = fault.origin.site {
            fault.owner = Owner::Runtime;
        }
        fault.with_note(Label::SentTo, None, format!("rank {destination}, inside the collective"))
    }
}

impl World {
    #[inline]
    pub(super) fn is_detached(&self, delivery: Delivery, bytes: u64) -> bool {
        match delivery {
            Delivery::BySize | Delivery::Ready => bytes < self.settings.detached_below,
            Delivery::OnReceipt => false,
            Delivery::Buffered | Delivery::Detached => true,
        }
    }

    /// Shows a request that `task` has started to the other side.
    pub(super) fn post(&mut self, task: u32, id: ObjectId) {
        self.polling.note_progress();
        let Ok(&mut RequestState { operation, envelope: Some(envelope), .. }) = self.request(id) else {
            return;
        };
        match operation {
            Operation::Send(delivery) => {
                if let Err(error) = self.post_send(task, id, envelope, delivery) {
                    self.complete_with(id, Err(error));
                }
            }
            _ => {
                if envelope.source == Envelope::ANY_SOURCE {
                    self.expose_holds();
                }
                self.notice_in(envelope.context, move |_| {
                    let is_wildcard = envelope.source == Envelope::ANY_SOURCE;
                    let wildcard = is_wildcard.then_some(envelope.topic());
                    Some(Notice::Posted { request: Key(id), wildcard })
                });
                let message = self.mailboxes.offer_receive(envelope, id, self.schedule.as_mut());
                if self.has_held() {
                    self.posted_among_holds(task, envelope.source, message.is_some());
                }
                if let Some(message) = message {
                    self.matched(message, id);
                }
            }
        }
    }

    #[inline(always)]
    fn post_send(&mut self, task: u32, id: ObjectId, envelope: Envelope, delivery: Delivery) -> Result<()> {
        let buf = &self.request(id)?.buf;
        let (bytes, datatype) = (buf.bytes() as u64, buf.datatype());
        let signature = self.committed(datatype)?.signature.filter(|_| bytes > 0);
        let mut packed = None;
        if self.has_payloads && bytes > 0 {
            let buf = self.request(id)?.buf;
            packed = Some(self.pack(buf)?);
        }
        let is_detached = self.is_detached(delivery, bytes);
        let (own, message) = self.create_holding(
            Holder::Transfer,
            #[inline(always)]
            |world, message| {
                Ok(MessageState {
                    staging: packed.map(|packed| world.stage(packed, message)),
                    comm: None,
                    own: Ref::NULL,
                    envelope,
                    sender: world.caller(),
                    bytes,
                    signature,
                    delivery,
                    send: (!is_detached).then_some(id),
                    receive: None,
                    travel: Travel::NotStarted,
                    charge: Charge::None,
                })
            },
        )?;
        self.state_mut::<MessageState>(message).ok_or(Error::Other)?.own = own;
        self.request(id)?.message = Some(message);
        if delivery == Delivery::Buffered {
            self.attached.pass_room(id, message);
        }
        self.trace_message(move |world| {
            let tag = (Channel::of(envelope.context) == Channel::Program).then_some(envelope.tag);
            Happening::MessagePosted { message, from: world.caller(), to: envelope.destination, tag, bytes }
        });
        self.traffic.messages += 1;
        self.traffic.message_bytes = self.traffic.message_bytes.saturating_add(bytes);

        let receive = self.mailboxes.offer_message(envelope, message);
        self.notice_in(envelope.context, move |_| {
            let mode = match delivery {
                Delivery::Buffered | Delivery::Detached => SendMode::Buffered,
                Delivery::OnReceipt => SendMode::Synchronous,
                Delivery::BySize | Delivery::Ready => SendMode::Standard,
            };
            let (request, message, receive) = (Key(id), Key(message), receive.map(Key));
            Some(Notice::Sent {
                request,
                message,
                to: envelope.destination,
                topic: envelope.topic(),
                mode,
                receive,
            })
        });
        if self.has_held() {
            self.posted_among_holds(task, envelope.destination, receive.is_some());
        }
        match receive {
            Some(receive) => self.matched(message, receive),
            None if delivery == Delivery::Ready => {
                self.ledger.report_misuse(Kind::Message, "a ready send comes before its receive is posted");
            }
            None if is_detached && bytes < self.settings.eager_below => self.start_transfer(message),
            None => {}
        }
        if is_detached && receive.is_none() {
            let pair = Pair(self.caller(), envelope.destination);
            let charge = self.charge(task, pair, self.staged_bytes(bytes));
            self.state_mut::<MessageState>(message).ok_or(Error::Other)?.charge = charge;
        }
        if is_detached {
            self.complete(id, Completion::EMPTY);
        }
        Ok(())
    }

    #[inline]
    fn staged_bytes(&self, payload_bytes: u64) -> u64 {
        if self.has_payloads { payload_bytes } else { 0 }
    }

    pub(super) fn stage(&mut self, packed: Vec<u8>, holder: Holder) -> Ref {
        self.traffic.staged_bytes += packed.len() as u64;
        self.create_block(Kind::Buffer, packed, holder)
    }

    #[inline]
    fn matched(&mut self, id: ObjectId, receive: ObjectId) {
        let Some(message) = self.state_mut::<MessageState>(id) else { return };
        message.receive = Some(receive);
        let (travel, Envelope { context, source, .. }) = (message.travel, message.envelope);
        self.notice_in(context, move |world| {
            let pattern = world.request(receive).ok()?.envelope?;
            let rival = world.mailboxes.rival(pattern, source).map(Key);
            Some(Notice::Matched { message: Key(id), receive: Key(receive), rival })
        });
        match travel {
            Travel::NotStarted => self.start_transfer(id),
            Travel::UnderWay => {}
            Travel::Arrived => self.message_arrived(id),
        }
    }

    #[inline]
    fn start_transfer(&mut self, id: ObjectId) {
        let Some(message) = self.state_mut::<MessageState>(id) else { return };
        message.travel = Travel::UnderWay;
        let (ends, bytes) = ([message.sender, message.envelope.destination], message.bytes);
        let [from, to] = ends.map(|rank| self.ranks[rank as usize].host);
        if self.engine.transfer(from, to, bytes, Due::Arrived(id)).is_err() {
            self.halt_without_route(id, [from, to]);
        }
    }

    #[cold]
    pub(super) fn halt_without_route(&mut self, id: ObjectId, hosts: [HostId; 2]) {
        let [from, to] = hosts.map(|host| self.platform.host_name(host));
        let origin = self.ledger.origin_of(id).unwrap_or(self.ledger.origin);
        self.halt = Some(Halt::Impossible(origin, format!("the platform has no route from {from} to {to}")));
    }

    /// Delivers the message, if it has been matched.
    pub(super) fn message_arrived(&mut self, id: ObjectId) {
        // An eager message may have been cancelled on the way.
        let Some(message) = self.state_mut::<MessageState>(id) else { return };
        message.travel = Travel::Arrived;
        let Some(receive) = message.receive else { return };
        let result = Completion { owes_overhead: message.send.is_none(), ..message.completion() };
        let &mut MessageState { send, staging, signature, .. } = message;

        self.trace_message(move |_| Happening::MessageDelivered(id));
        let received = self.fill_receive(receive, staging, signature, result);
        self.complete(receive, received.unwrap_or_else(|error| Completion { error: Some(error), ..result }));
        if let Some(send) = send {
            self.complete(send, Completion::EMPTY);
        }
        self.end_message(id);
    }

    #[inline(always)]
    fn fill_receive(
        &mut self,
        receive: ObjectId,
        staging: Option<Ref>,
        signature: Option<u8>,
        result: Completion,
    ) -> Result<Completion> {
        if let Some(staging) = staging {
            self.unstage(staging, receive)?;
        }
        let &mut RequestState { buf, envelope, .. } = self.request(receive)?;
        if result.bytes > buf.bytes() as u64 {
            return Ok(Completion { bytes: buf.bytes() as u64, error: Some(Error::Truncate), ..result });
        }
        let is_checked =
            signature.is_some() && envelope.is_some_and(|e| Channel::of(e.context) == Channel::Program);
        if is_checked && self.committed(buf.datatype())?.signature.is_some_and(|ours| Some(ours) != signature)
        {
            return Err(Error::Type);
        }
        Ok(result)
    }

    #[inline(never)]
    fn unstage(&mut self, staging: Ref, receive: ObjectId) -> Result<()> {
        let buf = self.request(receive)?.buf;
        let packed = std::mem::take(&mut self.get::<Block>(staging)?.bytes);
        let receiver = self.ledger.origin_of(receive).unwrap_or(self.ledger.origin);
        let outer = std::mem::replace(&mut self.ledger.origin, receiver);
        let unpacked = self.unpack(&packed, buf);
        self.ledger.origin = outer;
        unpacked
    }

    #[inline(always)]
    fn end_message(&mut self, id: ObjectId) {
        let Some(&MessageState { own, sender, envelope, bytes, delivery, charge, .. }) = self.state(id)
        else {
            return;
        };
        self.discharge(charge, Pair(sender, envelope.destination), self.staged_bytes(bytes));
        if delivery == Delivery::Buffered {
            self.return_attached_room(id);
        }
        self.trace_message(move |_| Happening::MessageEnded(id));
        self.release(Kind::Message, own);
    }

    /// Completes the request as cancelled if its other side has not come yet.
    pub(super) fn cancel(&mut self, request: Request) -> Result<()> {
        let id = self.resolve::<RequestState>(request.0)?;
        let &mut RequestState { operation, envelope, phase, message, .. } = self.request(id)?;
        if operation == Operation::Collective || phase == Phase::Inactive {
            return Err(Error::Request);
        }
        let Some(envelope) = envelope else { return Ok(()) };
        self.notice(move |_| Some(Notice::Polled(Key(id))));
        if self.tasks.withdraw(self.caller(), id) {
            if operation == Operation::Send(Delivery::Buffered) {
                self.return_attached_room(id);
            }
        } else if let Some(message) =
            message.filter(|&message| self.mailboxes.withdraw_message(envelope, message))
        {
            self.end_message(message);
        } else if !self.mailboxes.withdraw_receive(envelope, id) {
            return Ok(());
        }
        self.trace(|_| Happening::Inexpressible);
        self.complete(id, Completion { is_cancelled: true, ..Completion::EMPTY });
        Ok(())
    }

    /// Reports that the receive behind `origin` ended in `error`, for a caller that has nobody to return it to.
    #[cold]
    pub(crate) fn report_failed_receive(&mut self, origin: crate::ledger::Origin, error: Error) {
        self.ledger.faults.add(Fault::new(Check::Misuse, Kind::Message, origin, error.to_string()));
    }
}
