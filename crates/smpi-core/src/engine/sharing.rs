//! Which flows cross which links, and the weighted max-min fair shares between them.
//!
//! A flow's *level* is its share times its penalty, so flows held back by one link have the same level.
//! Its *coefficient* on a link is its weight there over its penalty, so it uses `coefficient * level`.
//! Its *ceiling* is the level it would have alone. A link with one flow adds nothing to that, so the solver
//! sees only *contests*: links with two flows or more.
//!
//! This file keeps the books as flows come and go; `filling` brings the levels up to date.
//!
//! Invariants after `solve`, up to rounding:
//! - No shared link carries more than its bandwidth, and the `room` of its contest is what is left.
//! - Every flow that has joined is settled, either at its ceiling or at the `level` of its bottleneck.
//! - A contest with a finite `level` is full, and none of its flows is above that level.

mod contest;
mod filling;

use self::contest::{Contest, Member};
use self::filling::Filling;
use super::float::{higher, lower};
use super::pool::Pool;

/// The solver.
pub(super) struct Sharing {
    links: Vec<Link>,
    contests: Pool<Contest>,
    flows: Pool<Flow>,
    /// Lists every waiting flow, and perhaps some that have been removed since.
    waiting: Vec<FlowId>,
    filling: Filling,
    joined: usize,
    /// Whether the latest solve changed most levels, as the next is then likely to.
    do_changes_spread: bool,
}

pub(super) type FlowId = u32;
pub(super) type LinkSlot = u32;
type ContestId = u32;
/// With fewer flows, or with more unused ids than this for each, solving from nothing does not pay.
const MANY: usize = 8;
const NO_CONTEST: ContestId = ContestId::MAX;

/// What a flow asks of the links, whatever else crosses them.
#[derive(Clone, Copy)]
pub(super) struct Demand<'a> {
    pub(super) ceiling: f64,
    /// Distinct links, each with the flow's coefficient.
    pub(super) hops: &'a [(LinkSlot, f64)],
}

struct Link {
    bandwidth: f64,
    fat_pipe: bool,
    users: Users,
    /// Where the demand being worked out has its hop on this link, if it has one.
    last_hop: u32,
}

#[derive(Clone, Copy)]
enum Users {
    Nobody,
    One { flow: FlowId, hop: u32 },
    Several(ContestId),
}

struct Flow {
    level: f64,
    ceiling: f64,
    /// `NO_CONTEST` for a flow at its ceiling.
    bottleneck: ContestId,
    state: State,
    hops: Vec<Hop>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Has yet to join, or has been removed.
    Absent,
    /// Needs a level from the next solve, because it is new or its bottleneck is no longer a contest.
    Waiting,
    /// Has its level from an earlier solve.
    Settled,
    /// Has no level yet in the present solve, and counts in the `load` of its contests, not their `room`.
    Rising,
    /// Has its level from the present solve.
    Fixed,
}

/// One flow's use of one link. A flow has at most one hop on a link.
#[derive(Clone, Copy)]
struct Hop {
    coefficient: f64,
    link: LinkSlot,
    contest: ContestId,
    /// The flow's place among the contest's members.
    place: u32,
}

/// Keeps a bandwidth or penalty where the product or quotient of two is finite and not zero.
pub(super) fn within_range(value: f64) -> f64 {
    lower(higher(value, 1e-150), 1e150)
}

impl Sharing {
    pub(super) fn new() -> Self {
        Self {
            links: Vec::new(),
            contests: Pool::new(),
            flows: Pool::new(),
            waiting: Vec::new(),
            filling: Filling::default(),
            joined: 0,
            do_changes_spread: false,
        }
    }

    pub(super) fn add_link(&mut self, bandwidth: f64, fat_pipe: bool) -> LinkSlot {
        let bandwidth = within_range(bandwidth);
        self.links.push(Link { bandwidth, fat_pipe, users: Users::Nobody, last_hop: 0 });
        (self.links.len() - 1) as LinkSlot
    }

    /// Works out a demand from `crossings`, which gives links with their weights and may name a link more
    /// than once. It is rewritten in place to hold the hops.
    pub(super) fn demand<'a>(
        &mut self,
        penalty: f64,
        cap: f64,
        crossings: &'a mut [(LinkSlot, f64)],
    ) -> Demand<'a> {
        let mut hop_count = 0;
        for index in 0..crossings.len() {
            let (slot, weight) = crossings[index];
            let link = &mut self.links[slot as usize];
            match crossings[..hop_count].get_mut(link.last_hop as usize).filter(|hop| hop.0 == slot) {
                Some((_, total)) if link.fat_pipe => *total = higher(*total, weight),
                Some((_, total)) => *total += weight,
                None => {
                    link.last_hop = hop_count as u32;
                    crossings[hop_count] = (slot, weight);
                    hop_count += 1;
                }
            }
        }
        let hops = &mut crossings[..hop_count];
        let mut ceiling = within_range(cap) * penalty;
        for (slot, coefficient) in &mut *hops {
            *coefficient /= penalty;
            ceiling = lower(ceiling, self.links[*slot as usize].bandwidth / *coefficient);
        }
        // A flow that cannot fill a fat pipe can be slowed by it, but never makes it bind.
        for (slot, coefficient) in &mut *hops {
            let link = &self.links[*slot as usize];
            if link.fat_pipe && ceiling < link.bandwidth / *coefficient {
                *coefficient = 0.0;
            }
        }
        Demand { ceiling, hops }
    }

    /// Adds a flow that takes no bandwidth until it joins. Ids count up from 0, and are reused.
    pub(super) fn add_flow(&mut self, demand: Demand) -> FlowId {
        let id = self.flows.reuse_or(|| Flow {
            level: 0.0,
            ceiling: 0.0,
            bottleneck: NO_CONTEST,
            state: State::Absent,
            hops: Vec::new(),
        });
        let flow = &mut self.flows[id];
        (flow.level, flow.ceiling, flow.bottleneck) = (0.0, demand.ceiling, NO_CONTEST);
        flow.hops.clear();
        flow.hops.extend(demand.hops.iter().map(|&(link, coefficient)| Hop {
            coefficient,
            link,
            contest: NO_CONTEST,
            place: 0,
        }));
        id
    }

    /// Lets a flow compete for its links. The next solve gives it a level.
    pub(super) fn join(&mut self, id: FlowId) {
        // The hops are taken out so that other flows can change meanwhile.
        let mut hops = std::mem::take(&mut self.flows[id].hops);
        for (index, hop) in (0..).zip(hops.iter_mut()) {
            let link = &mut self.links[hop.link as usize];
            hop.contest = match link.users {
                Users::Nobody => {
                    link.users = Users::One { flow: id, hop: index };
                    continue;
                }
                Users::One { flow: rival_id, hop: rival_index } => {
                    let contest = self.contests.reuse_or(Contest::new);
                    link.users = Users::Several(contest);
                    let rival = &mut self.flows[rival_id];
                    let rival_hop = &mut rival.hops[rival_index as usize];
                    (rival_hop.contest, rival_hop.place) = (contest, 0);
                    let member =
                        Member { flow: rival_id, hop: rival_index, coefficient: rival_hop.coefficient };
                    self.contests[contest].open(link, member, rival.level);
                    contest
                }
                Users::Several(contest) => contest,
            };
            let members = &mut self.contests[hop.contest].members;
            hop.place = members.len() as u32;
            members.push(Member { flow: id, hop: index, coefficient: hop.coefficient });
        }
        let flow = &mut self.flows[id];
        (flow.hops, flow.state) = (hops, State::Waiting);
        self.waiting.push(id);
        self.joined += 1;
    }

    /// Removes a flow that has joined.
    pub(super) fn remove_flow(&mut self, id: FlowId) {
        let flow = &mut self.flows[id];
        flow.state = State::Absent;
        let (hops, level) = (std::mem::take(&mut flow.hops), flow.level);
        for hop in &hops {
            if hop.contest == NO_CONTEST {
                self.links[hop.link as usize].users = Users::Nobody;
                continue;
            }
            let contest = &mut self.contests[hop.contest];
            contest.remove(hop, level);
            if let [last] = contest.members[..] {
                contest.close();
                self.leave_alone(last, hop);
                continue;
            }
            if let Some(moved) = contest.members.get(hop.place as usize) {
                self.flows[moved.flow].hops[moved.hop as usize].place = hop.place;
            }
            // More room on a link that held nobody back changes nothing.
            if contest.binds() {
                self.filling.touch(hop.contest, contest);
            }
        }
        self.flows[id].hops = hops;
        self.flows.recycle(id);
        self.joined -= 1;
    }

    /// Gives a link to the last member of its contest, after another flow has given up `hop`.
    fn leave_alone(&mut self, last: Member, hop: &Hop) {
        self.contests.recycle(hop.contest);
        self.links[hop.link as usize].users = Users::One { flow: last.flow, hop: last.hop };
        let flow = &mut self.flows[last.flow];
        flow.hops[last.hop as usize].contest = NO_CONTEST;
        if flow.bottleneck == hop.contest {
            (flow.bottleneck, flow.state) = (NO_CONTEST, State::Waiting);
            self.waiting.push(last.flow);
        }
    }

    /// Brings the levels up to date, and reports that of every flow that is new or may have changed.
    #[inline(always)]
    pub(super) fn solve(&mut self, report: impl FnMut(FlowId, f64)) {
        if !self.waiting.is_empty() || self.filling.has_work() {
            self.solve_changes(report);
        }
    }

    #[inline(never)]
    fn solve_changes(&mut self, mut report: impl FnMut(FlowId, f64)) {
        if self.do_changes_spread {
            self.waiting.clear();
            self.filling.lift_all(self.flows.as_mut_slice(), self.contests.as_mut_slice());
        }
        while let Some(id) = self.waiting.pop() {
            let flow = &mut self.flows[id];
            if flow.state != State::Waiting {
                continue;
            }
            if flow.hops.iter().all(|hop| hop.contest == NO_CONTEST) {
                (flow.level, flow.state) = (flow.ceiling, State::Settled);
                report(id, flow.level);
            } else {
                self.filling.lift(id, flow, self.contests.as_mut_slice());
            }
        }
        if self.filling.has_work() || self.do_changes_spread {
            let flows = self.flows.as_mut_slice();
            let changed = self.filling.run(flows, self.contests.as_mut_slice(), report);
            self.do_changes_spread =
                changed >= MANY && 2 * changed > self.joined && MANY * self.joined > flows.len();
        }
    }
}
