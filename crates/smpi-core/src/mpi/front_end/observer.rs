//! Tells a front end which of the program's calls have met, so that it can ask what another MPI might have done.

use std::cell::RefCell;
use std::rc::Rc;

use super::{CollectiveIdentity, FrontEnd};
use crate::ledger::{ObjectId, Site};
use crate::mpi::{ANY_TAG, Channel, Comm, SendMode, World};
use smpi_report::StackId;

/// Hears of each [`Notice`], in the simulator's order. It must not use or own a rank.
pub trait Observer {
    /// `call` is the call that is being carried out, and its stack.
    fn notice(&mut self, notice: Notice, call: (&'static str, StackId));
}

/// A request or a message. No two that live at once have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(pub(crate) ObjectId);

/// What a message is matched by, besides its ranks.
#[derive(Clone, Copy)]
pub struct Topic {
    pub(crate) context: u32,
    pub(crate) tag: i32,
}

impl Topic {
    /// Whether a receive with this topic takes a message with that one.
    pub fn accepts(self, message: Topic) -> bool {
        self.context == message.context && (self.tag == ANY_TAG || self.tag == message.tag)
    }
}

/// What has happened. Transfers inside collectives are left out, though their keys may be collected and may end.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the fields are what their names say")]
pub enum Notice {
    /// A send to a world rank, with the `receive` that was waiting for it, if one was.
    Sent { request: Key, message: Key, to: u32, topic: Topic, mode: SendMode, receive: Option<Key> },
    /// A receive. One from any source has a `wildcard`.
    Posted { request: Key, wildcard: Option<Topic> },
    /// A message and a receive have been paired. The `rival` is a waiting message of another sender that it accepts.
    Matched { message: Key, receive: Key, rival: Option<Key> },
    /// A probe has found a message. `is_sure` if it would have waited for that very one.
    Probed { message: Key, is_sure: bool, rival: Option<Key> },
    /// A collective on an intracommunicator has begun. One that does not block has a request.
    Joined { collective: CollectiveIdentity, request: Option<Key> },
    /// A call that could have returned without the request has told of it, or has cancelled it.
    Polled(Key),
    /// A request has been collected.
    Collected(Key),
    /// A request or a message is gone.
    Ended(Key),
}

impl FrontEnd<'_> {
    /// Has `observer` hear of all ranks.
    pub fn observe(&self, observer: Rc<RefCell<dyn Observer>>) {
        self.0.state().observer = Some(observer);
    }
}

impl World {
    #[inline(always)]
    pub(crate) fn notice(&mut self, notice: impl FnOnce(&mut World) -> Option<Notice>) {
        if self.observer.is_some() {
            self.tell_observer(notice);
        }
    }

    /// For a notice of the program's own messages.
    #[inline(always)]
    pub(crate) fn notice_in(&mut self, context: u32, notice: impl FnOnce(&mut World) -> Option<Notice>) {
        self.notice(move |world| if Channel::of(context) == Channel::Program { notice(world) } else { None });
    }

    #[inline]
    pub(crate) fn notice_collective(&mut self, comm: Comm, request: Option<ObjectId>) {
        let request = request.map(Key);
        self.notice(|world| {
            Some(Notice::Joined { collective: world.next_collective(comm, request.is_none())?, request })
        });
    }

    #[inline(never)]
    fn tell_observer(&mut self, notice: impl FnOnce(&mut World) -> Option<Notice>) {
        let origin = self.ledger.origin;
        let number = if let Site::Native { stack, .. } = origin.site { stack } else { 0 };
        if let (Some(notice), Some(observer)) = (notice(self), &self.observer) {
            observer.borrow_mut().notice(notice, (origin.call, StackId { rank: origin.rank, number }));
        }
    }
}
