//! A link with two flows or more: its members, and running sums that tell when it will be full.

use super::{Flow, FlowId, Hop, Link, State};
use crate::engine::float::{higher, lower};

pub(super) struct Contest {
    bandwidth: f64,
    /// The bandwidth that flows with a level leave unused. On a fat pipe, all of it.
    room: f64,
    /// The sum of the rising flows' coefficients. On a fat pipe, an upper bound on the largest.
    load: f64,
    /// `load` is not trusted below this, because rounding has eaten too many of its digits.
    least_load: f64,
    /// The level at which the link holds flows back, or infinity.
    pub(super) level: f64,
    /// The level under which the contest is in the queue, or infinity.
    pub(super) queued_at: f64,
    rising: u32,
    pub(super) fat_pipe: bool,
    pub(super) touched: bool,
    pub(super) members: Vec<Member>,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) flow: FlowId,
    /// The link's place among the flow's hops.
    pub(super) hop: u32,
    pub(super) coefficient: f64,
}

/// What a pass over the members finds.
pub(super) struct Survey {
    /// The level at which the rising flows fill the link.
    pub(super) full_at: f64,
    pub(super) highest_settled_level: f64,
    pub(super) lowest_rising_ceiling: f64,
}

const KEPT_CAPACITY: usize = 8;
/// Relative differences below this are taken for rounding, so that ties do not spread a change.
pub(super) const TOLERANCE: f64 = 1e-12;
/// The part of a sum that can be left after subtractions with enough digits intact.
const TRUSTED_REMAINDER: f64 = 1e-5;

pub(super) fn just_above(level: f64) -> f64 {
    level * (1.0 + TOLERANCE)
}

impl Contest {
    /// A closed contest, which needs no visit.
    pub(super) fn new() -> Self {
        Self {
            bandwidth: 0.0,
            room: 0.0,
            load: 0.0,
            least_load: 0.0,
            level: f64::INFINITY,
            queued_at: f64::INFINITY,
            rising: 0,
            fat_pipe: false,
            touched: false,
            members: Vec::new(),
        }
    }

    /// Starts with the flow that had the link to itself, at `level`.
    pub(super) fn open(&mut self, link: &Link, first: Member, level: f64) {
        (self.bandwidth, self.room, self.fat_pipe) = (link.bandwidth, link.bandwidth, link.fat_pipe);
        if !self.fat_pipe {
            self.room -= first.coefficient * level;
        } else if level >= self.bandwidth / first.coefficient {
            self.level = level;
        }
        self.members.push(first);
    }

    pub(super) fn close(&mut self) {
        self.members.clear();
        // Closed contests are reused for any link, so in time each would keep the largest list of all.
        self.members.shrink_to(KEPT_CAPACITY);
        self.level = f64::INFINITY;
    }

    pub(super) fn binds(&self) -> bool {
        self.level < f64::INFINITY
    }

    /// Removes a member that is at `level`. The last member takes its place.
    pub(super) fn remove(&mut self, hop: &Hop, level: f64) {
        self.members.swap_remove(hop.place as usize);
        if !self.fat_pipe {
            self.room += hop.coefficient * level;
        }
    }

    /// Counts a member that was at `level` as rising.
    pub(super) fn lift(&mut self, coefficient: f64, level: f64) {
        if self.fat_pipe {
            self.load = higher(self.load, coefficient);
            return;
        }
        self.rising += 1;
        self.room += coefficient * level;
        self.load += coefficient;
    }

    /// Counts every member as rising.
    pub(super) fn lift_all(&mut self) {
        let coefficients = self.members.iter().map(|member| member.coefficient);
        (self.room, self.level, self.least_load) = (self.bandwidth, f64::INFINITY, 0.0);
        if self.fat_pipe {
            self.load = coefficients.fold(0.0, higher);
        } else {
            (self.load, self.rising) = (coefficients.sum(), self.members.len() as u32);
        }
    }

    /// Notes how large the load has become, between lifting flows and fixing any.
    pub(super) fn finish_lifting(&mut self) {
        self.touched = false;
        self.least_load = higher(self.least_load, TRUSTED_REMAINDER * self.load);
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
            (self.load, self.least_load) = (0.0, 0.0);
        }
    }

    /// Records the level at which all rising members have just been fixed.
    pub(super) fn bind_at(&mut self, level: f64) {
        (self.level, self.load, self.least_load) = (level, 0.0, 0.0);
    }

    /// A lower bound on the level at which the contest next needs a visit, or infinity if it needs none.
    ///
    /// One that may well stay as it is comes just after the others of its level. Otherwise each of those
    /// could send the solver back to it, and a backbone has many members to survey.
    pub(super) fn next_visit(&self) -> f64 {
        if self.fat_pipe {
            return just_above(lower(self.bandwidth / self.load, self.level));
        }
        match (self.rising, self.is_full_at_its_level()) {
            (0, true) => f64::INFINITY,
            (0, false) => self.level,
            (_, true) => just_above(self.level),
            (_, false) => lower(higher(self.room, 0.0) / higher(self.load, self.least_load), self.level),
        }
    }

    /// Whether the running sums show that a shared link's level no longer applies.
    pub(super) fn has_lost_its_level(&self) -> bool {
        self.binds() && !self.fat_pipe && !self.is_full_at_its_level()
    }

    /// Whether a shared link binds, and is exactly full once its rising flows reach its level.
    fn is_full_at_its_level(&self) -> bool {
        (self.room - higher(self.load, self.least_load) * self.level).abs() <= TOLERANCE * self.bandwidth
    }

    /// A survey without a pass over the members, after `lift_all`, if the sums can be trusted
    /// and no flow meets its ceiling first.
    pub(super) fn survey_by_sums(&self, lowest_ceiling: f64) -> Option<Survey> {
        let full_at = higher(self.room, 0.0) / self.load;
        let is_sure = !self.fat_pipe
            && !self.binds()
            && self.load > self.least_load
            && just_above(full_at) < lowest_ceiling;
        is_sure.then_some(Survey {
            full_at,
            highest_settled_level: 0.0,
            lowest_rising_ceiling: f64::INFINITY,
        })
    }

    /// Also makes the running sums exact, so that rounding errors do not build up.
    pub(super) fn survey(&mut self, flows: &[Flow]) -> Survey {
        let (mut room, mut load) = (self.bandwidth, 0.0);
        let (mut highest_settled_level, mut lowest_rising_ceiling) = (0.0, f64::INFINITY);
        for member in &self.members {
            let flow = &flows[member.flow as usize];
            if flow.state == State::Rising {
                load += member.coefficient;
                lowest_rising_ceiling = lower(lowest_rising_ceiling, flow.ceiling);
            } else {
                room -= member.coefficient * flow.level;
                if flow.state == State::Settled {
                    highest_settled_level = higher(highest_settled_level, flow.level);
                }
            }
        }
        (self.room, self.load) =
            if self.fat_pipe { (self.bandwidth, self.fat_pipe_load(flows)) } else { (room, load) };
        self.least_load = TRUSTED_REMAINDER * self.load;
        let full_at = if !self.fat_pipe && self.is_full_at_its_level() {
            self.level
        } else if self.load > 0.0 {
            higher(self.room, 0.0) / self.load
        } else {
            f64::INFINITY
        };
        Survey { full_at, highest_settled_level, lowest_rising_ceiling }
    }

    /// A flow that fills the pipe makes it bind, even if another link stops it at that very level.
    fn fat_pipe_load(&self, flows: &[Flow]) -> f64 {
        let may_fill = |member: &&Member| {
            let flow = &flows[member.flow as usize];
            flow.state == State::Rising || flow.level >= self.bandwidth / member.coefficient
        };
        self.members.iter().filter(may_fill).map(|member| member.coefficient).fold(0.0, higher)
    }
}
