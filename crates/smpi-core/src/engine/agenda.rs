//! The clock and the event queue.
//!
//! The queue is a tournament tree rather than a heap, because most operations move a timer: a timer keeps
//! its place, and no stale entry is left behind. The tree is mended only when the clock moves, once for each
//! block of timers that has changed.
//!
//! Invariants: entry `t` of `leaves` is the time of timer `t`, or `UNSET`. Entry `i` of a tier is the earliest
//! time in block `i` of the tier or the leaves below it, unless a changed block lies under it. The root is such a tier,
//! of one block. No set time is before `now`.

use super::float::{higher, lower};
use super::pool::Pool;

/// Timers, each standing for an event of type `E`.
pub(super) struct Agenda<E> {
    now: f64,
    horizon: f64,
    events: Pool<E>,
    leaves: Vec<Block>,
    /// None until there are more leaves than the root has entries.
    tiers: Vec<Vec<Block>>,
    root: Block,
    /// The blocks of `leaves` that have changed since the tiers were mended.
    changed: Vec<u32>,
    is_changed: Vec<bool>,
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
        Self {
            now: 0.0,
            horizon: 0.0,
            events: Pool::new(),
            leaves: Vec::new(),
            tiers: Vec::new(),
            root: [UNSET; WIDTH],
            changed: Vec::new(),
            is_changed: Vec::new(),
        }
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
        if timer as usize == self.leaves.len() * WIDTH {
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
        f64::from_bits(self.leaves.as_flattened()[timer as usize]) - self.now
    }

    /// Removes a timer that has fired and has not been set again.
    pub(super) fn remove(&mut self, timer: Timer) {
        self.events.recycle(timer);
    }

    /// Sets or moves a timer to fire `delay` seconds from now, or at `f64::MAX` if that overflows.
    #[inline(always)]
    pub(super) fn set(&mut self, timer: Timer, delay: f64) {
        self.leaves.as_flattened_mut()[timer as usize] =
            lower(self.now + higher(0.0, delay), f64::MAX).to_bits();
        self.note_change(timer as usize / WIDTH);
    }

    #[inline(always)]
    fn note_change(&mut self, block: usize) {
        if !std::mem::replace(&mut self.is_changed[block], true) {
            self.changed.push(block as u32);
        }
    }

    /// Moves the clock to the earliest timer, then unsets and appends to `fired` all that are less than
    /// `precision` later.
    pub(super) fn advance(&mut self, precision: f64, fired: &mut Vec<Timer>) {
        self.mend_tiers();
        let first = earliest(&self.root);
        assert!(first != UNSET, "a pending activity has no timer set");
        self.now = f64::from_bits(first);
        // Round times are often exactly one precision apart, so the comparison must be exact.
        let limit = self.now + precision;
        self.horizon = if limit - self.now < precision { limit } else { higher(limit.next_down(), self.now) };
        for entry in due(&self.root, self.horizon) {
            self.fire(self.tiers.len(), entry, fired);
        }
    }

    #[inline(always)]
    fn mend_tiers(&mut self) {
        'blocks: for &block in &self.changed {
            let mut index = block as usize;
            self.is_changed[index] = false;
            let mut time = earliest(&self.leaves[index]);
            for tier in &mut self.tiers {
                let parent = &mut tier[index / WIDTH];
                let old_time = std::mem::replace(&mut parent[index % WIDTH], time);
                if time == old_time {
                    continue 'blocks;
                }
                (index, time) = (index / WIDTH, earliest(parent));
            }
            self.root[index % WIDTH] = time;
        }
        self.changed.clear();
    }

    /// Fires the timers up to the horizon under a block that lies `height` above the leaves.
    #[inline(always)]
    fn fire(&mut self, height: usize, block: usize, fired: &mut Vec<Timer>) {
        if height > 0 {
            return self.fire_below(height - 1, block, fired);
        }
        let leaf = &mut self.leaves[block];
        for entry in due(leaf, self.horizon) {
            leaf[entry] = UNSET;
            fired.push((block * WIDTH + entry) as Timer);
        }
        self.note_change(block);
    }

    #[inline(never)]
    fn fire_below(&mut self, tier: usize, block: usize, fired: &mut Vec<Timer>) {
        for entry in due(&self.tiers[tier][block], self.horizon) {
            self.fire(tier, block * WIDTH + entry, fired);
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.leaves.push([UNSET; WIDTH]);
        self.is_changed.push(false);
        let mut entries = self.leaves.len();
        for tier in &mut self.tiers {
            entries = entries.div_ceil(WIDTH);
            tier.resize(entries, [UNSET; WIDTH]);
        }
        if entries > WIDTH {
            let old_root = std::mem::replace(&mut self.root, [UNSET; WIDTH]);
            self.root[0] = earliest(&old_root);
            self.tiers.push(vec![old_root, [UNSET; WIDTH]]);
        }
    }
}

/// The entries up to `horizon`. A mask costs no mispredicted branch per entry.
#[inline(always)]
fn due(block: &Block, horizon: f64) -> impl Iterator<Item = usize> + use<> {
    let horizon = horizon.to_bits();
    let later = (0..WIDTH).fold(0u32, |mask, entry| mask | u32::from(horizon < block[entry]) << entry);
    let mut mask = !later as u8;
    std::iter::from_fn(move || {
        let entry = std::num::NonZero::new(mask)?.trailing_zeros();
        mask &= mask - 1;
        Some(entry as usize)
    })
}

#[inline(always)]
fn earliest(&[a, b, c, d, e, f, g, h]: &Block) -> Time {
    a.min(b).min(c.min(d)).min(e.min(f).min(g.min(h)))
}
