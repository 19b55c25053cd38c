//! What the world tells a tracer.

use super::World;
use crate::ledger::{CallName, ObjectId, Origin};
use crate::trace::{Action, Collective, Peer, SendMode, Tag};

pub(crate) struct Event {
    pub(crate) time: f64,
    /// The call in which it happened.
    pub(crate) origin: Origin,
    pub(crate) happening: Happening,
}

pub(crate) enum Happening {
    /// The rank starts the call of the event's origin, which may be nested in another.
    Enter,
    Leave,
    /// The rank has ended.
    End,
    /// A replayed line, which needs no describing by the events that follow.
    Line(Action),
    Compute(f64),
    Sleep(f64),
    /// A collective, described if a line can express it. A non-blocking one has a request.
    Collective(Option<Collective>, Option<ObjectId>),
    Started(ObjectId, Transfer),
    Collected(ObjectId),
    /// A request is freed without being collected, which no line expresses.
    Abandoned(ObjectId),
    /// The rank has done something that no line expresses.
    Inexpressible,
    /// Between world ranks. A collective's message has no tag of the program's.
    MessagePosted {
        message: ObjectId,
        from: u32,
        to: u32,
        tag: Option<i32>,
        bytes: u64,
    },
    MessageDelivered(ObjectId),
    /// Delivered or cancelled.
    MessageEnded(ObjectId),
}

/// A send or a receive, in world ranks.
pub(crate) struct Transfer {
    /// `None` for a receive.
    pub(crate) mode: Option<SendMode>,
    pub(crate) is_blocking: bool,
    pub(crate) peer: Peer,
    pub(crate) tag: Tag,
    pub(crate) count: u64,
    pub(crate) bytes: u64,
}

impl World {
    /// Traces what a rank's own task does. The tasks that run beside it have no timeline.
    #[inline]
    pub(crate) fn trace(&mut self, happening: impl FnOnce(&mut World) -> Happening) {
        if self.events.is_some() && (self.tasks.current as usize) < self.ranks.len() {
            self.queue_event(happening);
        }
    }

    /// Traces what happens to a message, whichever task is running.
    #[inline]
    pub(crate) fn trace_message(&mut self, happening: impl FnOnce(&mut World) -> Happening) {
        if self.events.is_some() {
            self.queue_event(happening);
        }
    }

    /// Traces the start or end of a state that is no MPI call.
    pub(crate) fn trace_state(&mut self, name: CallName, happening: Happening) {
        let outer = std::mem::replace(&mut self.ledger.origin.call, name);
        self.trace(|_| happening);
        self.ledger.origin.call = outer;
    }

    #[cold]
    fn queue_event(&mut self, happening: impl FnOnce(&mut World) -> Happening) {
        let event = Event { time: self.engine.now(), origin: self.ledger.origin, happening: happening(self) };
        self.events.get_or_insert_default().push(event);
    }
}
