//! The clock and the event queue.
//!
//! The queue is a tournament tree rather than a heap, because most operations move a timer: a timer keeps
//! its place, moving it seldom touches more than one block, and no stale entry is left behind.
//!
//! Invariants: entry `t` of tier 0 is the time of timer `t`, or `UNSET`. Entry `i` of any other tier is the
//! earliest time in block `i` of the tier below. The last tier is one block. No set time is before `now`.

use super::float::{higher, lower};
use super::pool::Pool;

/// Timers, each standing for an event of type `E`.
pub(super) struct Agenda<E> {
    now: f64,
    horizon: f64,
    events: Pool<E>,
    tiers: Vec<Vec<Block>>,
}

pub(super) type Timer = u32;

/// The bits of a time, which sort as it does. Integers keep the compiler from reading a block with vector
/// loads, which stall on an entry that has just been written.
type Time = u64;
type Block = [Time; WIDTH];
const WIDTH: usize = 8;
const UNSET: Time = Time::MAX;

impl<E: Copy> Agenda<E> {
    pub(super) fn new() -> Self {
        Self { now: 0.0, horizon: 0.0, events: Pool::new(), tiers: vec![vec![[UNSET; WIDTH]]] }
    }

    pub(super) fn now(&self) -> f64 {
        self.now
    }

    /// The latest time that counts as part of the present instant.
    pub(super) fn horizon(&self) -> f64 {
        self.horizon
    }

    /// Adds a timer that is not yet set.
    pub(super) fn add(&mut self, event: E) -> Timer {
        let timer = self.events.insert(event);
        if timer as usize == self.tiers[0].len() * WIDTH {
            self.grow();
        }
        timer
    }

    pub(super) fn event(&self, timer: Timer) -> E {
        self.events[timer]
    }

    /// Makes a timer stand for another event, and returns the old one.
    pub(super) fn replace_event(&mut self, timer: Timer, event: E) -> E {
        std::mem::replace(&mut self.events[timer], event)
    }

    /// The time until a timer fires.
    pub(super) fn delay(&self, timer: Timer) -> f64 {
        f64::from_bits(self.tiers[0][timer as usize / WIDTH][timer as usize % WIDTH]) - self.now
    }

    /// Removes a timer that has fired and has not been set again.
    pub(super) fn remove(&mut self, timer: Timer) {
        self.events.recycle(timer);
    }

    /// Sets or moves a timer to fire `delay` seconds from now, or at `f64::MAX` if that overflows.
    pub(super) fn set(&mut self, timer: Timer, delay: f64) {
        let mut time = lower(self.now + higher(0.0, delay), f64::MAX).to_bits();
        let mut index = timer as usize;
        let Some((leaves, tiers)) = self.tiers.split_first_mut() else { return };
        let mut block = &mut leaves[index / WIDTH];
        let old_time = std::mem::replace(&mut block[index % WIDTH], time);
        for tier in tiers {
            index /= WIDTH;
            let parent = &mut tier[index / WIDTH];
            let entry = &mut parent[index % WIDTH];
            // The block's earliest time gets later only if this timer had it.
            if time >= *entry {
                if old_time != *entry {
                    return;
                }
                time = earliest(block);
                if time == *entry {
                    return;
                }
            }
            *entry = time;
            block = parent;
        }
    }

    /// Moves the clock to the earliest timer, then unsets and appends to `fired` all that are less than
    /// `precision` later.
    pub(super) fn advance(&mut self, precision: f64, fired: &mut Vec<Timer>) {
        let first = earliest(&self.tiers[self.tiers.len() - 1][0]);
        assert!(first != UNSET, "a pending activity has no timer set");
        self.now = f64::from_bits(first);
        // Round times are often exactly one precision apart, so the comparison must be exact.
        let limit = self.now + precision;
        self.horizon = if limit - self.now < precision { limit } else { higher(limit.next_down(), self.now) };
        fire(&mut self.tiers, 0, self.horizon.to_bits(), fired);
    }

    #[cold]
    fn grow(&mut self) {
        let mut entries = self.tiers[0].len() * WIDTH + 1;
        for tier in &mut self.tiers {
            entries = entries.div_ceil(WIDTH);
            tier.resize(entries, [UNSET; WIDTH]);
        }
        if entries > 1 {
            let mut root = [UNSET; WIDTH];
            root[0] = earliest(&self.tiers[self.tiers.len() - 1][0]);
            self.tiers.push(vec![root]);
        }
    }
}

/// Fires the timers up to `horizon` under one block of the last tier, and returns the earliest time left.
fn fire(tiers: &mut [Vec<Block>], block_index: usize, horizon: Time, fired: &mut Vec<Timer>) -> Time {
    let Some((tier, below)) = tiers.split_last_mut() else { return UNSET };
    let block = &mut tier[block_index];
    // A mask costs no mispredicted branch per entry.
    let mut due = (0..WIDTH).fold(0u32, |mask, entry| mask | u32::from(block[entry] <= horizon) << entry);
    while due != 0 {
        let entry = due.trailing_zeros() as usize % WIDTH;
        due &= due - 1;
        let index = block_index * WIDTH + entry;
        block[entry] = if below.is_empty() {
            fired.push(index as Timer);
            UNSET
        } else {
            fire(below, index, horizon, fired)
        };
    }
    earliest(block)
}

fn earliest(&[a, b, c, d, e, f, g, h]: &Block) -> Time {
    a.min(b).min(c.min(d)).min(e.min(f).min(g.min(h)))
}
