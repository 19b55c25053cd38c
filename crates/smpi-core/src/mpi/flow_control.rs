//! Holds back a rank that runs ahead of its peer, so that memory does not follow the length of a run.
//!
//! The *backlog* is the messages whose send is complete and that have no receive yet, and the one-sided operations
//! under way. What is added while it is past `smpi/backlog-limit` is *excess*, and is counted for its pair of ranks.
//! A task that takes its pair past an allowance is held until half of that has drained.
//!
//! A hold that nothing would end is lifted, and the allowance doubles, so no hold causes a deadlock.
//! The time that a task was held is its *lag*, which its next sleeps and computations make up for.
//! `transparency` keeps holds from changing the times of a replay.

mod transparency;

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use self::transparency::Transparency;
use super::World;
use super::task::Step;

/// About what the simulator keeps for a message, besides its data.
const BYTES_PER_MESSAGE: u64 = 512;
/// One pair may have this part of the limit in excess, or less if there are more ranks.
const PAIRS_PER_LIMIT: u64 = 64;
/// However large they are, this many messages of a pair hold nobody back.
const FREE_MESSAGES: u32 = 8;
const LEAST_TURNS_PER_REVIEW: usize = 1024;
/// A hold outlasts this many reviews that find no progress, and one more for each such number of messages.
const PATIENCE: u32 = 16;

#[derive(Default)]
pub(super) struct FlowControl {
    backlog_bytes: u64,
    excess: FxHashMap<Pair, Excess>,
    holds: FxHashMap<Pair, Hold>,
    /// By task, until it goes on: its pair, and the time at which its hold began.
    held: FxHashMap<u32, (Pair, f64)>,
    /// Tasks whose hold has ended.
    released: Vec<u32>,
    /// Most runs never do, and so need look no further.
    has_held: bool,
    turns_since_review: usize,
    transparency: Transparency,
}

/// The world ranks of a sender and its peer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pair(pub(super) u32, pub(super) u32);

/// How a message or operation counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Charge {
    None,
    Backlog,
    Excess,
}

struct Excess {
    messages: u32,
    bytes: u64,
    allowed_bytes: u64,
}

#[derive(Default)]
struct Hold {
    tasks: Vec<u32>,
    reviews_without_progress: u32,
}

impl Excess {
    fn is_too_much(&self) -> bool {
        self.messages > FREE_MESSAGES && self.bytes > self.allowed_bytes
    }
}

impl FlowControl {
    /// Lifts the holds that `selects` picks.
    fn lift(&mut self, mut selects: impl FnMut(Pair, &mut Hold, &Excess) -> bool) {
        self.holds.retain(|&pair, hold| {
            let Some(excess) = self.excess.get_mut(&pair).filter(|excess| selects(pair, hold, excess)) else {
                return true;
            };
            excess.allowed_bytes = excess.bytes.saturating_mul(2);
            self.released.append(&mut hold.tasks);
            false
        });
    }

    /// Lifts the holds, on `peer` or on any rank, that have long seen no progress.
    fn review(&mut self, peer: Option<u32>) {
        self.lift(|pair, hold, excess| {
            hold.reviews_without_progress += u32::from(peer.is_none_or(|peer| peer == pair.1));
            hold.reviews_without_progress > PATIENCE + excess.messages / PATIENCE
        });
    }

    #[inline(never)]
    fn drain(&mut self, pair: Pair, charge: Charge, bytes: u64) {
        let Entry::Occupied(mut entry) = self.excess.entry(pair) else { return };
        let excess = entry.get_mut();
        if charge == Charge::Excess {
            excess.messages -= 1;
            excess.bytes -= bytes;
        }
        let has_room = excess.messages <= FREE_MESSAGES / 2 || excess.bytes <= excess.allowed_bytes / 2;
        if excess.messages == 0 {
            entry.remove();
        }
        if let Entry::Occupied(mut hold) = self.holds.entry(pair) {
            hold.get_mut().reviews_without_progress = 0;
            if has_room {
                self.released.append(&mut hold.remove().tasks);
            }
        }
    }
}

impl World {
    /// Adds to the backlog what `task` has just sent, for which the simulator keeps `data_bytes`.
    #[inline]
    pub(super) fn charge(&mut self, task: u32, pair: Pair, data_bytes: u64) -> Charge {
        let bytes = BYTES_PER_MESSAGE + data_bytes;
        self.flow_control.backlog_bytes += bytes;
        if self.flow_control.backlog_bytes <= self.settings.backlog_limit {
            return Charge::Backlog;
        }
        self.add_excess(task, pair, bytes);
        Charge::Excess
    }

    #[inline(never)]
    fn add_excess(&mut self, task: u32, pair: Pair, bytes: u64) {
        let allowed_bytes = self.settings.backlog_limit / PAIRS_PER_LIMIT.max(self.ranks.len() as u64);
        let none = Excess { messages: 0, bytes: 0, allowed_bytes };
        let excess = self.flow_control.excess.entry(pair).or_insert(none);
        excess.messages += 1;
        excess.bytes += bytes;
        if excess.is_too_much() && !self.cannot_block {
            self.add_step(task, Step::Hold(pair));
        }
    }

    /// Undoes [`World::charge`].
    #[inline]
    pub(super) fn discharge(&mut self, charge: Charge, pair: Pair, data_bytes: u64) {
        if charge == Charge::None {
            return;
        }
        let bytes = BYTES_PER_MESSAGE + data_bytes;
        self.flow_control.backlog_bytes -= bytes;
        if !self.flow_control.excess.is_empty() {
            self.flow_control.drain(pair, charge, bytes);
        }
    }

    /// Begins a [`Step::Hold`], unless the excess has drained while the step was queued.
    #[cold]
    pub(super) fn hold(&mut self, task: u32, pair: Pair) {
        if !self.flow_control.excess.get(&pair).is_some_and(Excess::is_too_much) {
            return;
        }
        if self.must_run_on(pair.0) {
            // A hold that comes later then ends long before all of this has drained.
            self.flow_control.excess.entry(pair).and_modify(|excess| excess.allowed_bytes = excess.bytes);
            return;
        }
        let control = &mut self.flow_control;
        control.has_held = true;
        control.holds.entry(pair).or_default().tasks.push(task);
        control.held.insert(task, (pair, self.engine.now()));
        self.tasks.all[task as usize].is_busy = true;
    }

    /// Lets released tasks go on. The executor calls it at every turn.
    #[inline]
    pub(crate) fn tend_holds(&mut self) {
        if self.flow_control.has_held {
            self.resume_released();
        }
    }

    #[inline(never)]
    fn resume_released(&mut self) {
        let control = &mut self.flow_control;
        // The ranks that still run may be spinning until a held one acts.
        control.turns_since_review += 1;
        if control.turns_since_review > LEAST_TURNS_PER_REVIEW + self.ranks.len() {
            control.turns_since_review = 0;
            control.review(None);
        }
        while let Some(task) = self.flow_control.released.pop()
            && let Some((_, since)) = self.flow_control.held.remove(&task)
        {
            self.tasks.all[task as usize].lag += self.engine.now() - since;
            self.step_ended(task);
        }
    }

    /// Lifts every hold, since nothing else can happen. Returns whether a task will go on.
    pub(crate) fn lift_holds(&mut self) -> bool {
        self.flow_control.lift(|_, _, _| true);
        !self.flow_control.released.is_empty()
    }

    /// The calling rank has polled in vain, perhaps for what a held task has yet to send.
    pub(super) fn review_holds_on_caller(&mut self) {
        if !self.flow_control.holds.is_empty() {
            self.flow_control.review(Some(self.ledger.origin.rank));
        }
    }

    /// Whether any task has been held in this run.
    #[inline]
    pub(super) fn has_held(&self) -> bool {
        self.flow_control.has_held
    }

    /// The current task learns of the others as they are now, so it can lag no longer.
    #[inline]
    pub(super) fn catch_up(&mut self) {
        if self.has_held() && std::mem::take(&mut self.tasks.running().lag) > 0.0 {
            self.note_lateness();
        }
    }
}
