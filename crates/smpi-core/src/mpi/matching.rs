//! Pairs messages with receives, oldest first, in constant time unless a receive has a wildcard.

mod queues;

use self::queues::{Node, Queues};
use super::front_end::Topic;
use super::{ANY_TAG, Schedule};
use crate::ledger::ObjectId;

const MOST_RIVALS: usize = 64;

/// What a message is matched by. A receive's may hold wildcards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Envelope {
    /// A world rank.
    pub(crate) destination: u32,
    pub(crate) context: u32,
    /// A rank in the communicator.
    pub(crate) source: u32,
    pub(crate) tag: i32,
}

impl Envelope {
    pub(crate) const ANY_SOURCE: u32 = u32::MAX;

    fn has_wildcard(self) -> bool {
        self.source == Self::ANY_SOURCE || self.tag == ANY_TAG
    }

    fn accepts(self, message: Envelope) -> bool {
        self.topic().accepts(message.topic())
            && (self.source == Self::ANY_SOURCE || self.source == message.source)
    }

    pub(super) fn topic(self) -> Topic {
        Topic { context: self.context, tag: self.tag }
    }

    /// The four fields as one word, which hashes in two steps.
    #[inline]
    fn key(self) -> u128 {
        let word = |low: u32, high: u32| u128::from(low) | u128::from(high) << 32;
        word(self.destination, self.context) | word(self.source, self.tag.cast_unsigned()) << 64
    }
}

/// The unmatched messages and receives of all ranks.
pub(super) struct Mailboxes {
    messages: Queues,
    receives: Queues,
    wildcard_receives: u32,
    /// By source, the number of receives that name it.
    receives_from: Vec<u32>,
}

impl Mailboxes {
    pub(super) fn new(ranks: usize) -> Mailboxes {
        Mailboxes {
            messages: Queues::new(ranks),
            receives: Queues::new(ranks),
            wildcard_receives: 0,
            receives_from: vec![0; ranks],
        }
    }

    /// Whether a message waits for `rank`, or a receive that names it.
    pub(super) fn is_awaited(&self, rank: u32) -> bool {
        self.receives_from[rank as usize] > 0 || self.messages.of_rank(rank).next().is_some()
    }

    #[inline]
    fn count_receive(&mut self, pattern: Envelope, change: i32) {
        self.wildcard_receives =
            self.wildcard_receives.wrapping_add_signed(change * i32::from(pattern.has_wildcard()));
        if let Some(count) = self.receives_from.get_mut(pattern.source as usize) {
            *count = count.wrapping_add_signed(change);
        }
    }

    /// Takes the oldest receive that accepts `message`, or else queues the message.
    #[inline(always)]
    pub(super) fn offer_message(&mut self, envelope: Envelope, message: ObjectId) -> Option<ObjectId> {
        let pattern = if self.wildcard_receives == 0 { envelope } else { self.oldest_pattern(envelope) };
        let receive = self.receives.pop(pattern);
        match receive {
            Some(_) => self.count_receive(pattern, -1),
            None => self.messages.push(envelope, message),
        }
        receive
    }

    #[inline(never)]
    fn oldest_pattern(&self, exact: Envelope) -> Envelope {
        let any_source = Envelope { source: Envelope::ANY_SOURCE, ..exact };
        [exact, any_source, Envelope { tag: ANY_TAG, ..exact }, Envelope { tag: ANY_TAG, ..any_source }]
            .into_iter()
            .filter_map(|pattern| self.receives.front(pattern))
            .min_by_key(|node| node.age)
            .map_or(exact, |node| node.envelope)
    }

    /// Takes the oldest message that `pattern` accepts, or else queues the receive.
    #[inline]
    pub(super) fn offer_receive(
        &mut self,
        pattern: Envelope,
        receive: ObjectId,
        schedule: Option<&mut Schedule>,
    ) -> Option<ObjectId> {
        let message = self.take_message(pattern, schedule);
        if message.is_none() {
            self.count_receive(pattern, 1);
            self.receives.push(pattern, receive);
        }
        message
    }

    #[inline(always)]
    pub(super) fn take_message(
        &mut self,
        pattern: Envelope,
        schedule: Option<&mut Schedule>,
    ) -> Option<ObjectId> {
        let exact =
            if pattern.has_wildcard() { self.find_message(pattern, schedule)?.envelope } else { pattern };
        self.messages.pop(exact)
    }

    /// The message that a receive with `pattern` would take.
    pub(super) fn peek_message(
        &self,
        pattern: Envelope,
        schedule: Option<&mut Schedule>,
    ) -> Option<ObjectId> {
        self.find_message(pattern, schedule).map(|node| node.object)
    }

    #[inline(never)]
    fn find_message(&self, pattern: Envelope, schedule: Option<&mut Schedule>) -> Option<&Node> {
        if !pattern.has_wildcard() {
            return self.messages.front(pattern);
        }
        let accepted =
            || self.messages.of_rank(pattern.destination).filter(move |node| pattern.accepts(node.envelope));
        let oldest = accepted().next()?;
        let Some(schedule) = schedule else { return Some(oldest) };
        // Any sender will do, but its messages may not overtake each other.
        let source = accepted().nth(schedule.pick(accepted().count()))?.envelope.source;
        accepted().find(|node| node.envelope.source == source)
    }

    /// A waiting message that `pattern` accepts from another sender than `source`. A long backlog is not searched.
    pub(super) fn rival(&self, pattern: Envelope, source: u32) -> Option<ObjectId> {
        if pattern.source != Envelope::ANY_SOURCE {
            return None;
        }
        let mut oldest = self.messages.of_rank(pattern.destination).take(MOST_RIVALS);
        oldest
            .find(|node| node.envelope.source != source && pattern.accepts(node.envelope))
            .map(|it| it.object)
    }

    /// Returns whether the message was still unmatched.
    pub(super) fn withdraw_message(&mut self, envelope: Envelope, message: ObjectId) -> bool {
        self.messages.remove(envelope, message)
    }

    /// Returns whether the receive was still unmatched.
    pub(super) fn withdraw_receive(&mut self, pattern: Envelope, receive: ObjectId) -> bool {
        let was_queued = self.receives.remove(pattern, receive);
        self.count_receive(pattern, -i32::from(was_queued));
        was_queued
    }
}
