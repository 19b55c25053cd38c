//! Objects that wait at ranks, to be taken oldest first by their envelope.

use std::collections::hash_map::Entry;
use std::mem;

use rustc_hash::FxHashMap;

use super::Envelope;
use crate::ledger::ObjectId;

const NONE: u32 = u32::MAX;
/// Walking a list this short costs less than hashing.
const LONGEST_WALK: u32 = 6;

/// Each node is in the list of its destination. From when that grows long until it is empty, each is also in a
/// list of its envelope.
pub(super) struct Queues {
    nodes: Vec<Node>,
    vacant: Vec<u32>,
    by_envelope: FxHashMap<u128, Ends>,
    by_rank: Vec<RankList>,
    pushes: u64,
}

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy)]
struct RankList {
    ends: Ends,
    length: u32,
    is_indexed: bool,
}

pub(super) struct Node {
    pub(super) envelope: Envelope,
    pub(super) object: ObjectId,
    pub(super) age: u64,
    next_alike: u32,
    previous: u32,
    next: u32,
}

impl Queues {
    pub(super) fn new(ranks: usize) -> Queues {
        let empty = RankList { ends: Ends { first: NONE, last: NONE }, length: 0, is_indexed: false };
        Queues {
            nodes: Vec::new(),
            vacant: Vec::new(),
            by_envelope: FxHashMap::default(),
            by_rank: vec![empty; ranks],
            pushes: 0,
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, envelope: Envelope, object: ObjectId) {
        let list = &mut self.by_rank[envelope.destination as usize];
        self.pushes += 1;
        let previous = list.ends.last;
        let node = Node { envelope, object, age: self.pushes, next_alike: NONE, previous, next: NONE };
        let index = self.vacant.pop().unwrap_or(self.nodes.len() as u32);
        match self.nodes.get_mut(index as usize) {
            Some(slot) => *slot = node,
            None => self.nodes.push(node),
        }
        *self.nodes.get_mut(previous as usize).map_or(&mut list.ends.first, |node| &mut node.next) = index;
        list.ends.last = index;
        list.length += 1;
        if list.is_indexed {
            self.index_from(index);
        } else if list.length > LONGEST_WALK {
            self.index_rank(envelope.destination);
        }
    }

    pub(super) fn front(&self, envelope: Envelope) -> Option<&Node> {
        if !self.by_rank[envelope.destination as usize].is_indexed {
            return self.of_rank(envelope.destination).find(|node| node.envelope == envelope);
        }
        self.by_envelope.get(&envelope.key()).map(|alike| &self.nodes[alike.first as usize])
    }

    #[inline(always)]
    pub(super) fn pop(&mut self, envelope: Envelope) -> Option<ObjectId> {
        let list = self.by_rank[envelope.destination as usize];
        let mut index = if list.is_indexed { self.pop_alike(envelope)? } else { list.ends.first };
        while let node = self.nodes.get(index as usize)?
            && node.envelope != envelope
        {
            index = node.next;
        }
        let Node { object, previous, next, .. } = self.nodes[index as usize];
        let RankList { ends, length, is_indexed } = &mut self.by_rank[envelope.destination as usize];
        *self.nodes.get_mut(previous as usize).map_or(&mut ends.first, |node| &mut node.next) = next;
        *self.nodes.get_mut(next as usize).map_or(&mut ends.last, |node| &mut node.previous) = previous;
        *length -= 1;
        *is_indexed &= *length > 0;
        self.vacant.push(index);
        Some(object)
    }

    pub(super) fn remove(&mut self, envelope: Envelope, object: ObjectId) -> bool {
        self.index_rank(envelope.destination);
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

    pub(super) fn of_rank(&self, rank: u32) -> impl Iterator<Item = &Node> {
        let first = self.nodes.get(self.by_rank[rank as usize].ends.first as usize);
        std::iter::successors(first, |node| self.nodes.get(node.next as usize))
    }

    fn index_rank(&mut self, rank: u32) {
        let list = &mut self.by_rank[rank as usize];
        let first = list.ends.first;
        if !mem::replace(&mut list.is_indexed, true) {
            self.index_from(first);
        }
    }

    /// Adds a node, and those after it at its rank, to the lists of their envelopes.
    fn index_from(&mut self, mut index: u32) {
        while let Some(&Node { envelope, next, .. }) = self.nodes.get(index as usize) {
            self.by_envelope
                .entry(envelope.key())
                .and_modify(|alike| {
                    self.nodes[mem::replace(&mut alike.last, index) as usize].next_alike = index
                })
                .or_insert(Ends { first: index, last: index });
            index = next;
        }
    }

    fn pop_alike(&mut self, envelope: Envelope) -> Option<u32> {
        let Entry::Occupied(mut alike) = self.by_envelope.entry(envelope.key()) else { return None };
        let index = alike.get().first;
        match self.nodes[index as usize].next_alike {
            NONE => drop(alike.remove()),
            next_alike => alike.get_mut().first = next_alike,
        }
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::{Ledger, Origin};

    #[test]
    fn queues_agree_with_a_plain_list_as_they_grow_and_drain() {
        let mut ledger = Ledger::<()>::new(Origin::here(0, &"test"));
        let (mut queues, mut plain) = (Queues::new(2), Vec::new());
        let mut random = fastrand::Rng::with_seed(3);
        for step in 0..20_000 {
            let envelope =
                Envelope { destination: random.u32(..2), context: 0, source: 0, tag: random.i32(0..3) };
            let oldest = plain.iter().position(|&(queued, _)| queued == envelope);
            assert_eq!(queues.front(envelope).map(|node| node.object), oldest.map(|at| plain[at].1));
            let pushes_in_ten = if step % 200 < 50 { 8 } else { 2 };
            if random.u32(..10) < pushes_in_ten {
                let object = ledger.reserve();
                queues.push(envelope, object);
                plain.push((envelope, object));
            } else if random.u32(..20) == 0 && !plain.is_empty() {
                let (envelope, object) = plain.remove(random.usize(..plain.len()));
                assert!(queues.remove(envelope, object) && !queues.remove(envelope, object));
            } else {
                assert_eq!(queues.pop(envelope), oldest.map(|at| plain.remove(at).1));
            }
        }
    }
}
