//! Which flows cross which links, and the weighted max-min fair shares between them.
//!
//! A flow's *level* is its share times its penalty, so flows held back by one link have the same level.
//! Its *coefficient* on a link is its weight there over its penalty, so it uses `coefficient * level`.
//! This file keeps the books as flows come and go; `filling` brings the levels up to date.
//!
//! Invariants after `solve`, up to rounding:
//! - No shared link carries more than its bandwidth, and its `room` is what is left.
//! - Every flow that has joined is settled, either at its cap or at the `level` of its bottleneck.
//! - A link with a finite `level` is full, and none of its flows is above that level.

mod filling;
mod link;

use smallvec::SmallVec;

use self::filling::LinkQueue;
use self::link::{Link, Member};
use super::pool::Pool;

/// The solver.
pub(super) struct Sharing {
    links: Vec<Link>,
    flows: Pool<Flow>,
    /// The flows that have joined since the last solve.
    joined: Vec<FlowId>,
    /// The flows whose level the present solve works out anew.
    revised: Vec<FlowId>,
    queue: LinkQueue,
}

pub(super) type FlowId = u32;
pub(super) type LinkSlot = u32;

/// What a flow asks for, whatever links it crosses.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    penalty: f64,
    cap_level: f64,
}

struct Flow {
    level: f64,
    cap_level: f64,
    bottleneck: LinkSlot,
    state: State,
    hops: SmallVec<[Hop; 4]>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Has its level from an earlier solve.
    Settled,
    /// Has no level yet, and counts in the `load` of its links instead of their `room`.
    Rising,
    /// Has its level from the present solve.
    Fixed,
}

/// One flow's use of one link. A flow has at most one hop on a link.
#[derive(Clone, Copy)]
struct Hop {
    link: LinkSlot,
    /// The flow's place among the link's members.
    place: u32,
    coefficient: f64,
}

/// The bottleneck of a flow that only its cap holds back.
const NO_LINK: LinkSlot = LinkSlot::MAX;

/// Keeps a bandwidth or penalty where the product or quotient of two is finite and not zero.
fn within_range(value: f64) -> f64 {
    value.clamp(1e-150, 1e150)
}

impl Demand {
    pub(super) fn new(penalty: f64, cap: f64) -> Self {
        let penalty = within_range(penalty);
        Self { penalty, cap_level: within_range(cap) * penalty }
    }

    pub(super) fn penalty(self) -> f64 {
        self.penalty
    }
}

impl Sharing {
    pub(super) fn new() -> Self {
        Self {
            links: Vec::new(),
            flows: Pool::new(),
            joined: Vec::new(),
            revised: Vec::new(),
            queue: LinkQueue::default(),
        }
    }

    pub(super) fn add_link(&mut self, bandwidth: f64, fat_pipe: bool) -> LinkSlot {
        self.links.push(Link::new(within_range(bandwidth), fat_pipe));
        (self.links.len() - 1) as LinkSlot
    }

    /// Adds a flow that takes no bandwidth until it joins. `crossings` gives links with their weights, and
    /// may name a link more than once. Ids count up from 0, and those of removed flows are reused.
    pub(super) fn add_flow(&mut self, demand: Demand, crossings: &[(LinkSlot, f64)]) -> FlowId {
        let id = self.flows.reuse_or(|| Flow {
            level: 0.0,
            cap_level: 0.0,
            bottleneck: NO_LINK,
            state: State::Settled,
            hops: SmallVec::new(),
        });
        let flow = &mut self.flows[id];
        (flow.level, flow.cap_level, flow.bottleneck) = (0.0, demand.cap_level, NO_LINK);
        flow.hops.clear();
        // Until the second loop, a coefficient is only the weight.
        for &(slot, weight) in crossings {
            let link = &mut self.links[slot as usize];
            match flow.hops.get_mut(link.last_hop as usize).filter(|hop| hop.link == slot) {
                Some(hop) if link.fat_pipe => hop.coefficient = hop.coefficient.max(weight),
                Some(hop) => hop.coefficient += weight,
                None => {
                    link.last_hop = flow.hops.len() as u32;
                    flow.hops.push(Hop { link: slot, place: 0, coefficient: weight });
                }
            }
        }
        for hop in &mut flow.hops {
            hop.coefficient /= demand.penalty;
            let link = &self.links[hop.link as usize];
            // A flow that meets its cap first can be slowed by a fat pipe, but never makes it bind.
            if link.fat_pipe && demand.cap_level < link.bandwidth / hop.coefficient {
                hop.coefficient = 0.0;
            }
        }
        id
    }

    /// Lets a flow compete for its links. The next solve gives it a level.
    pub(super) fn join(&mut self, id: FlowId) {
        for (index, hop) in self.flows[id].hops.iter_mut().enumerate() {
            let members = &mut self.links[hop.link as usize].members;
            hop.place = members.len() as u32;
            members.push(Member { flow: id, hop: index as u32, coefficient: hop.coefficient });
        }
        self.joined.push(id);
    }

    /// Removes a flow that has been given a level.
    pub(super) fn remove_flow(&mut self, id: FlowId) {
        for index in 0..self.flows[id].hops.len() {
            let flow = &self.flows[id];
            let hop = flow.hops[index];
            let link = &mut self.links[hop.link as usize];
            link.remove(hop, flow.level);
            if let Some(moved) = link.members.get(hop.place as usize) {
                self.flows[moved.flow].hops[moved.hop as usize].place = hop.place;
            }
            // More room on a link that held nobody back changes nothing.
            if link.binds() {
                self.queue.touch(hop.link, link);
            }
        }
        self.flows.release(id);
    }

    /// Brings the levels up to date, and reports that of every flow that is new or may have changed.
    pub(super) fn solve(&mut self, mut report: impl FnMut(FlowId, f64)) {
        while let Some(id) = self.joined.pop() {
            let flow = &mut self.flows[id];
            if flow.hops.iter().all(|hop| self.links[hop.link as usize].members.len() == 1) {
                flow.settle_alone(&mut self.links);
                report(id, flow.level);
            } else {
                self.lift(id);
            }
        }
        if self.queue.is_untouched() {
            return;
        }
        self.fill();
        for id in self.revised.drain(..) {
            let flow = &mut self.flows[id];
            // A flow is still rising if it crosses only fat pipes, and none of them binds.
            if flow.state == State::Rising {
                (flow.level, flow.bottleneck) = (flow.cap_level, NO_LINK);
            }
            flow.state = State::Settled;
            // Rounding can make a link forget its level after it has fixed a flow.
            if let Some(link) = self.links.get_mut(flow.bottleneck as usize) {
                link.level = flow.level;
            }
            report(id, flow.level);
        }
    }
}

impl Flow {
    /// The shortcut for a new flow that has its links to itself.
    fn settle_alone(&mut self, links: &mut [Link]) {
        self.level = self.cap_level;
        for hop in &self.hops {
            let level = links[hop.link as usize].bandwidth / hop.coefficient;
            if level <= self.level {
                (self.level, self.bottleneck) = (level, hop.link);
            }
        }
        for hop in &self.hops {
            let link = &mut links[hop.link as usize];
            let binds = if link.fat_pipe {
                link.bandwidth / hop.coefficient == self.level
            } else {
                link.room = link.bandwidth - hop.coefficient * self.level;
                hop.link == self.bottleneck
            };
            link.level = if binds { self.level } else { f64::INFINITY };
        }
    }
}
