//! One rank's open requests, in first-in, first-out queues by source, destination and tag.
//!
//! Which line collects a request depends on timing, since a `test` may succeed in the replay and not in the
//! recorded run, or the other way round. Whether a trace is at fault must not. So each queue also counts how
//! many of its requests no line can account for, whichever tests succeeded.

use std::collections::VecDeque;

use super::small_map::SmallMap;
use crate::Request;
use crate::trace::{Peer, RequestKey, Tag};

/// Left by a successful `test`, for the `wait` that follows if the test failed in the recorded run.
const MARKER: Request = Request::NULL;

#[derive(Default)]
pub(super) struct OpenRequests {
    queues: SmallMap<PackedKey, Queue>,
    /// Requests that a `waitall` or a test of many took, and whose own `wait` may still come.
    taken_early: u64,
    /// The same for `waitany`. If that `wait` comes, the recorded `waitany` took another request.
    taken_by_waitany: u64,
    /// How many requests may stay open for that reason.
    swapped: u64,
    /// The first `waitall` that found more untested requests open than its count names.
    short_waitall_line: Option<u32>,
}

struct Queue {
    /// Apart from the rest, so that the usual queue of one allocates nothing.
    first: Option<Request>,
    later: VecDeque<Request>,
    /// Requests that no `wait` or `test` has named.
    unclaimed: u32,
    /// Requests that a test has named and no `wait` has.
    tested: u32,
    /// The line since which `unclaimed` has not been zero.
    behind_since: u32,
}

/// A `wait` or `test` that nothing in the trace explains.
pub(super) struct NoSuchRequest;

/// A request that is open after the rank's last line.
pub(super) struct Leftover {
    pub(super) request: Request,
    /// Unless some line may have collected it: the line since which requests with its key have outnumbered waits.
    pub(super) forgotten_since: Option<u32>,
}

impl OpenRequests {
    #[inline]
    pub(super) fn add(&mut self, key: RequestKey, request: Request, line: u32) {
        let queue = self.queues.get_or_insert(pack(key), || Queue::EMPTY);
        if queue.unclaimed == 0 {
            queue.behind_since = line;
        }
        queue.unclaimed += 1;
        queue.push(request);
    }

    /// The request that a `wait` collects. It is null if there is nothing left to wait for.
    #[inline]
    pub(super) fn take_for_wait(&mut self, key: RequestKey) -> Result<Request, NoSuchRequest> {
        let Some(place) = self.queues.place(pack(key)) else { return self.explain_wait() };
        let queue = self.queues.at(place);
        let request = queue.pop(key).unwrap_or(Request::NULL);
        let is_explained = queue.claim();
        if queue.is_spent() {
            self.queues.remove(place);
        }
        if is_explained || request != MARKER { Ok(request) } else { self.explain_wait() }
    }

    fn explain_wait(&mut self) -> Result<Request, NoSuchRequest> {
        if !take_one(&mut self.taken_early) {
            if !take_one(&mut self.taken_by_waitany) {
                return Err(NoSuchRequest);
            }
            self.swapped += 1;
        }
        Ok(Request::NULL)
    }

    /// The request that a `test` looks at, if any. It must be handed to [`OpenRequests::put_back`].
    pub(super) fn take_for_test(&mut self, key: RequestKey) -> Option<Request> {
        let queue = self.queues.at(self.queues.place(pack(key))?);
        if queue.unclaimed > 0 {
            (queue.unclaimed, queue.tested) = (queue.unclaimed - 1, queue.tested.saturating_add(1));
        }
        queue.pop(key).filter(|&request| request != MARKER)
    }

    /// Files a tested request behind the others. One that was collected is null by now, and so a marker.
    pub(super) fn put_back(&mut self, key: RequestKey, request: Request) {
        self.queues.get_or_insert(pack(key), || Queue::EMPTY).push(request);
    }

    /// Every open request.
    #[inline]
    pub(super) fn requests(&self) -> impl Iterator<Item = Request> {
        self.queues.values().flat_map(Queue::requests)
    }

    /// Forgets all requests and markers, after a `waitall` that was recorded with `count` requests.
    pub(super) fn clear(&mut self, count: Option<u64>, line: u32) {
        if count
            .is_some_and(|count| count < self.queues.values().map(|queue| u64::from(queue.unclaimed)).sum())
        {
            self.short_waitall_line.get_or_insert(line);
        }
        let expected = self.queues.drain().map(|queue| u64::from(queue.unclaimed) + u64::from(queue.tested));
        self.taken_early += expected.sum::<u64>().saturating_sub(count.unwrap_or(u64::MAX));
    }

    /// A `waitall` that collected requests for which the trace has no wait of their own, if there was one.
    pub(super) fn unexplained_waitall(&self) -> Option<u32> {
        self.short_waitall_line.filter(|_| self.taken_early > 0)
    }

    /// Notes a test of all requests, any of which may have succeeded in the recorded run.
    pub(super) fn mark_all_tested(&mut self) {
        for queue in self.queues.values_mut() {
            queue.tested = queue.tested.saturating_add(std::mem::take(&mut queue.unclaimed));
        }
    }

    /// Forgets the requests that a line without a key has collected.
    pub(super) fn remove_collected(&mut self, by_waitany: bool, is_collected: impl Fn(Request) -> bool) {
        let taken = if by_waitany { &mut self.taken_by_waitany } else { &mut self.taken_early };
        self.queues.retain(|queue| {
            for _ in 0..queue.later.len() + 1 {
                match queue.pop_front() {
                    Some(request) if request != MARKER && is_collected(request) => {
                        *taken += u64::from(queue.claim())
                    }
                    Some(request) => queue.push(request),
                    None => {}
                }
            }
            !queue.is_spent()
        });
    }

    /// What is open at the rank's end. `line_of` gives the line that made a request.
    pub(super) fn take_leftovers(&mut self, line_of: impl Fn(Request) -> u32) -> Vec<Leftover> {
        let mut leftovers = Vec::new();
        for queue in self.queues.drain() {
            let mut requests: Vec<_> = queue.requests().collect();
            // Waits take the oldest, so the newest are the ones without a wait.
            requests.sort_by_key(|&request| std::cmp::Reverse(line_of(request)));
            leftovers.extend((0..).zip(requests).map(|(newer, request)| {
                let is_forgotten = newer < queue.unclaimed && !take_one(&mut self.swapped);
                Leftover { request, forgotten_since: is_forgotten.then_some(queue.behind_since) }
            }));
        }
        leftovers
    }
}

impl Queue {
    const EMPTY: Queue =
        Queue { first: None, later: VecDeque::new(), unclaimed: 0, tested: 0, behind_since: 0 };

    #[inline]
    fn push(&mut self, request: Request) {
        match self.first {
            None => self.first = Some(request),
            Some(_) => self.later.push_back(request),
        }
    }

    #[inline]
    fn pop(&mut self, key: RequestKey) -> Option<Request> {
        match key {
            RequestKey::Newest => self.later.pop_back().or_else(|| self.first.take()),
            _ => self.pop_front(),
        }
    }

    #[inline]
    fn pop_front(&mut self) -> Option<Request> {
        std::mem::replace(&mut self.first, self.later.pop_front())
    }

    fn requests(&self) -> impl Iterator<Item = Request> {
        self.first.iter().chain(&self.later).copied().filter(|&request| request != MARKER)
    }

    /// Counts a wait against an untested request if it can, since a tested one needs none.
    #[inline]
    fn claim(&mut self) -> bool {
        let count = if self.unclaimed > 0 { &mut self.unclaimed } else { &mut self.tested };
        let had_one = *count > 0;
        *count -= u32::from(had_one);
        had_one
    }

    #[inline]
    fn is_spent(&self) -> bool {
        self.first.is_none() && self.unclaimed == 0 && self.tested == 0
    }
}

/// A [`RequestKey`] in a form that is quick to compare.
type PackedKey = (u64, u64);

#[inline(always)]
fn pack(key: RequestKey) -> PackedKey {
    let word = |peer| match peer {
        Peer::Rank(rank) => u64::from(rank),
        Peer::Any => u64::from(u32::MAX),
        Peer::Null => u64::from(u32::MAX - 1),
    };
    match key {
        RequestKey::Message { source, destination, tag } => {
            let tag = if let Tag::Exactly(tag) = tag { u64::from(tag) } else { 1 << 32 };
            (word(source) << 32 | word(destination), tag)
        }
        RequestKey::Collective(tag) => (tag as u64, 2 << 32),
        RequestKey::Newest => (0, 3 << 32),
    }
}

fn take_one(count: &mut u64) -> bool {
    let had_one = *count > 0;
    *count -= u64::from(had_one);
    had_one
}
