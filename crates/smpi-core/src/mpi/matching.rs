//! Pairs messages with receives, oldest first, in constant time unless a receive has a wildcard.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{ANY_TAG, Schedule};
use crate::ledger::ObjectId;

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
        self.context == message.context
            && (self.source == Self::ANY_SOURCE || self.source == message.source)
            && (self.tag == ANY_TAG || self.tag == message.tag)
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
    wildcard_receives: usize,
}

impl Mailboxes {
    pub(super) fn new(ranks: usize) -> Mailboxes {
        Mailboxes { messages: Queues::new(ranks), receives: Queues::new(ranks), wildcard_receives: 0 }
    }

    /// Takes the oldest receive that accepts `message`, or else queues the message.
    #[inline]
    pub(super) fn offer_message(&mut self, envelope: Envelope, message: ObjectId) -> Option<ObjectId> {
        let pattern = if self.wildcard_receives == 0 { envelope } else { self.oldest_pattern(envelope) };
        let receive = self.receives.pop(pattern);
        match receive {
            Some(_) => self.wildcard_receives -= usize::from(pattern.has_wildcard()),
            None => self.messages.push(envelope, message),
        }
        receive
    }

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
            self.wildcard_receives += usize::from(pattern.has_wildcard());
            self.receives.push(pattern, receive);
        }
        message
    }

    #[inline]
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

    /// Returns whether the message was still unmatched.
    pub(super) fn withdraw_message(&mut self, envelope: Envelope, message: ObjectId) -> bool {
        self.messages.remove(envelope, message)
    }

    /// Returns whether the receive was still unmatched.
    pub(super) fn withdraw_receive(&mut self, pattern: Envelope, receive: ObjectId) -> bool {
        let was_queued = self.receives.remove(pattern, receive);
        self.wildcard_receives -= usize::from(was_queued && pattern.has_wildcard());
        was_queued
    }
}

const NONE: u32 = u32::MAX;

/// Each node is in two lists, oldest first: that of its envelope, and that of its destination.
struct Queues {
    nodes: Vec<Node>,
    vacant: Vec<u32>,
    by_envelope: FxHashMap<u128, Ends>,
    by_rank: Vec<Ends>,
    pushes: u64,
}

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

struct Node {
    envelope: Envelope,
    object: ObjectId,
    age: u64,
    next_alike: u32,
    previous: u32,
    next: u32,
}

impl Queues {
    fn new(ranks: usize) -> Queues {
        let by_rank = vec![Ends { first: NONE, last: NONE }; ranks];
        Queues {
            nodes: Vec::new(),
            vacant: Vec::new(),
            by_envelope: FxHashMap::default(),
            by_rank,
            pushes: 0,
        }
    }

    #[inline]
    fn push(&mut self, envelope: Envelope, object: ObjectId) {
        let ends = &mut self.by_rank[envelope.destination as usize];
        self.pushes += 1;
        let node =
            Node { envelope, object, age: self.pushes, next_alike: NONE, previous: ends.last, next: NONE };
        let index = self.vacant.pop().unwrap_or(self.nodes.len() as u32);
        match self.nodes.get_mut(index as usize) {
            Some(slot) => *slot = node,
            None => self.nodes.push(node),
        }
        match std::mem::replace(&mut ends.last, index) {
            NONE => ends.first = index,
            previous => self.nodes[previous as usize].next = index,
        }
        self.by_envelope
            .entry(envelope.key())
            .and_modify(|alike| {
                self.nodes[std::mem::replace(&mut alike.last, index) as usize].next_alike = index
            })
            .or_insert(Ends { first: index, last: index });
    }

    fn front(&self, envelope: Envelope) -> Option<&Node> {
        self.by_envelope.get(&envelope.key()).map(|alike| &self.nodes[alike.first as usize])
    }

    #[inline]
    fn pop(&mut self, envelope: Envelope) -> Option<ObjectId> {
        if self.by_rank[envelope.destination as usize].first == NONE {
            return None;
        }
        let Entry::Occupied(mut alike) = self.by_envelope.entry(envelope.key()) else { return None };
        let index = alike.get().first;
        let Node { object, next_alike, previous, next, .. } = self.nodes[index as usize];
        match next_alike {
            NONE => drop(alike.remove()),
            _ => alike.get_mut().first = next_alike,
        }
        let ends = &mut self.by_rank[envelope.destination as usize];
        *self.nodes.get_mut(previous as usize).map_or(&mut ends.first, |node| &mut node.next) = next;
        *self.nodes.get_mut(next as usize).map_or(&mut ends.last, |node| &mut node.previous) = previous;
        self.vacant.push(index);
        Some(object)
    }

    fn remove(&mut self, envelope: Envelope, object: ObjectId) -> bool {
        let Some(&Ends { first, .. }) = self.by_envelope.get(&envelope.key()) else { return false };
        let (mut before, mut index) = (NONE, first);
        while let Some(node) = self.nodes.get(index as usize).filter(|node| node.object != object) {
            (before, index) = (index, node.next_alike);
        }
        if index == NONE {
            return false;
        }
        // Move it to the front of its envelope's list, from where `pop` takes it.
        if let Some(alike) = self.by_envelope.get_mut(&envelope.key()).filter(|_| before != NONE) {
            self.nodes[before as usize].next_alike = self.nodes[index as usize].next_alike;
            self.nodes[index as usize].next_alike = first;
            *alike = Ends { first: index, last: if alike.last == index { before } else { alike.last } };
        }
        self.pop(envelope).is_some()
    }

    fn of_rank(&self, rank: u32) -> impl Iterator<Item = &Node> {
        let first = self.nodes.get(self.by_rank[rank as usize].first as usize);
        std::iter::successors(first, |node| self.nodes.get(node.next as usize))
    }
}
