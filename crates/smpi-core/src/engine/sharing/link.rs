//! One link as the solver sees it: its flows, and running sums that tell when it will be full.

use smallvec::SmallVec;

use super::{Flow, FlowId, Hop, State};
use crate::engine::pool::Pool;

pub(super) struct Link {
    pub(super) bandwidth: f64,
    /// The bandwidth that flows with a level leave unused. On a fat pipe, all of it.
    pub(super) room: f64,
    /// The sum of the rising flows' coefficients. On a fat pipe, an upper bound on the largest.
    load: f64,
    /// The highest `load` since it was exact, which bounds its rounding error.
    peak_load: f64,
    /// The level at which the link holds flows back, or infinity.
    pub(super) level: f64,
    /// The level under which the link is in the queue, or infinity.
    pub(super) queued_at: f64,
    rising: u32,
    /// Where the flow being added has its hop on this link, if it has one.
    pub(super) last_hop: u32,
    pub(super) fat_pipe: bool,
    pub(super) touched: bool,
    pub(super) members: SmallVec<[Member; 2]>,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) flow: FlowId,
    /// The link's place among the flow's hops.
    pub(super) hop: u32,
    pub(super) coefficient: f64,
}

/// What a pass over a link's members finds.
pub(super) struct Survey {
    /// The level at which the rising flows fill the link.
    pub(super) full_at: f64,
    pub(super) highest_settled_level: f64,
    pub(super) lowest_rising_cap: f64,
}

/// Relative differences below this are taken for rounding, so that ties do not spread a change.
const TOLERANCE: f64 = 1e-12;
/// A `load` that has fallen below this part of its peak has lost too many digits to be trusted.
const TRUSTED_LOAD: f64 = 1e-5;

pub(super) fn just_above(level: f64) -> f64 {
    level * (1.0 + TOLERANCE)
}

impl Link {
    pub(super) fn new(bandwidth: f64, fat_pipe: bool) -> Self {
        Self {
            bandwidth,
            room: bandwidth,
            load: 0.0,
            peak_load: 0.0,
            level: f64::INFINITY,
            queued_at: f64::INFINITY,
            rising: 0,
            last_hop: 0,
            fat_pipe,
            touched: false,
            members: SmallVec::new(),
        }
    }

    pub(super) fn binds(&self) -> bool {
        self.level < f64::INFINITY
    }

    /// Removes a settled flow. The last member takes its place.
    pub(super) fn remove(&mut self, hop: Hop, level: f64) {
        self.members.swap_remove(hop.place as usize);
        if self.members.is_empty() {
            (self.room, self.level) = (self.bandwidth, f64::INFINITY);
        } else if !self.fat_pipe {
            self.room += hop.coefficient * level;
        }
    }

    /// Counts a member that was at `level` as rising.
    pub(super) fn lift(&mut self, coefficient: f64, level: f64) {
        if self.fat_pipe {
            self.load = self.load.max(coefficient);
            return;
        }
        self.rising += 1;
        self.room += coefficient * level;
        self.load += coefficient;
        self.peak_load += coefficient;
    }

    /// Counts a rising member as fixed at `level`.
    pub(super) fn fix(&mut self, coefficient: f64, level: f64) {
        if self.fat_pipe {
            return;
        }
        self.rising -= 1;
        self.room -= coefficient * level;
        self.load -= coefficient;
        if self.rising == 0 {
            (self.load, self.peak_load) = (0.0, 0.0);
        }
    }

    /// Ends the part that a fat pipe takes in this solve, until another flow is lifted.
    pub(super) fn bind_at(&mut self, level: f64) {
        (self.level, self.load) = (level, 0.0);
    }

    /// A lower bound on the level at which the link next needs a visit, or infinity if it needs none.
    ///
    /// A link that may well stay as it is comes just after the others of its level. Otherwise each of those
    /// could send the solver back to it, and a backbone is a long link to survey.
    pub(super) fn next_visit(&self) -> f64 {
        if self.fat_pipe {
            return just_above(self.level.min(self.bandwidth / self.load));
        }
        match (self.rising, self.is_full_at_its_level()) {
            (0, true) => f64::INFINITY,
            (0, false) => self.level,
            (_, true) => just_above(self.level),
            (_, false) => self.level.min(self.room.max(0.0) / self.cautious_load()),
        }
    }

    /// Whether a shared link that binds is exactly full once its rising flows reach its level.
    pub(super) fn is_full_at_its_level(&self) -> bool {
        (self.room - self.cautious_load() * self.level).abs() <= TOLERANCE * self.bandwidth
    }

    fn cautious_load(&self) -> f64 {
        self.load.max(TRUSTED_LOAD * self.peak_load)
    }

    /// Makes the running sums exact, so that rounding errors do not build up.
    pub(super) fn survey(&mut self, flows: &Pool<Flow>) -> Survey {
        let (mut room, mut load) = (self.bandwidth, 0.0_f64);
        let (mut highest_settled_level, mut lowest_rising_cap) = (0.0_f64, f64::INFINITY);
        for member in &self.members {
            let flow = &flows[member.flow];
            match flow.state {
                State::Rising => lowest_rising_cap = lowest_rising_cap.min(flow.cap_level),
                State::Settled => highest_settled_level = highest_settled_level.max(flow.level),
                State::Fixed => {}
            }
            if self.fat_pipe {
                // A flow that fills the pipe makes it bind, even if another link stops it at that very level.
                if flow.state == State::Rising || flow.level >= self.bandwidth / member.coefficient {
                    load = load.max(member.coefficient);
                }
            } else if flow.state == State::Rising {
                load += member.coefficient;
            } else {
                room -= member.coefficient * flow.level;
            }
        }
        (self.room, self.load) = (room, load);
        self.peak_load = if self.fat_pipe { 0.0 } else { load };
        let full_at = if !self.fat_pipe && self.is_full_at_its_level() {
            self.level
        } else if load > 0.0 {
            room.max(0.0) / load
        } else {
            f64::INFINITY
        };
        Survey { full_at, highest_settled_level, lowest_rising_cap }
    }
}
