//! Progressive filling, applied only to the flows that a change can affect.
//!
//! Picture water rising from level 0. *Rising* flows rise with it, until a link is full or they meet their
//! cap; at first only the new flows do. The others stay *settled* at their old level, and are *lifted* to
//! rise again only on evidence: their bottleneck is no longer full at its old level, or a link of theirs is
//! full below their level. So a change spreads only upwards, and stops at links that come out as before.
//!
//! Invariants: links are visited in order of level, so all levels below the water are final. Fixing a flow
//! can only put off a link's visit, so the queue is corrected lazily; lifting one can bring it forward, so
//! it touches the link. A flow is lifted at most once in a solve, which therefore ends however it rounds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::link::{Link, just_above};
use super::{Flow, FlowId, LinkSlot, NO_LINK, Sharing, State};

/// The links that need a visit. It is empty after a solve.
#[derive(Default)]
pub(super) struct LinkQueue {
    /// Links whose place in the heap has yet to be worked out.
    touched: Vec<LinkSlot>,
    /// Levels are not negative, so their bits sort as they do. An entry counts if it matches `queued_at`.
    heap: BinaryHeap<Reverse<(u64, LinkSlot)>>,
}

impl Sharing {
    /// Fixes every rising flow, and every flow that has to make way for them or can use freed room.
    pub(super) fn fill(&mut self) {
        let mut water = 0.0;
        while let Some((slot, queued_at)) = self.queue.pop(&mut self.links) {
            self.visit(slot, queued_at, &mut water);
        }
    }

    /// Makes a settled flow rise.
    pub(super) fn lift(&mut self, id: FlowId) {
        let flow = &mut self.flows[id];
        flow.state = State::Rising;
        for hop in &flow.hops {
            let link = &mut self.links[hop.link as usize];
            link.lift(hop.coefficient, flow.level);
            self.queue.touch(hop.link, link);
        }
        self.revised.push(id);
    }

    fn visit(&mut self, slot: LinkSlot, queued_at: f64, water: &mut f64) {
        let link = &mut self.links[slot as usize];
        if link.binds() && !link.fat_pipe && !link.is_full_at_its_level() {
            return self.unbind(slot);
        }
        let survey = link.survey(&self.flows);
        let due_at = survey.full_at.min(link.level);
        if due_at > just_above(queued_at) {
            return self.queue.push(slot, link, due_at);
        }
        if link.binds() && survey.full_at != link.level {
            return self.unbind(slot);
        }
        // Rounding must not leave a flow with less than those fixed before it, or with nothing.
        let level = if link.fat_pipe { survey.full_at } else { survey.full_at.max(*water) };
        if survey.highest_settled_level > just_above(level) {
            self.lift_members(slot, |flow| flow.level > just_above(level));
        } else if survey.lowest_rising_cap < level {
            self.queue.touch(slot, link);
            self.fix_members(slot, |flow| (flow.cap_level < level).then_some((flow.cap_level, NO_LINK)));
        } else {
            self.fix_members(slot, |_| Some((level, slot)));
            self.links[slot as usize].bind_at(level);
            *water = level;
        }
    }

    /// Lifts the flows that a link held back at a level that no longer applies.
    fn unbind(&mut self, slot: LinkSlot) {
        self.links[slot as usize].level = f64::INFINITY;
        self.lift_members(slot, |flow| flow.bottleneck == slot);
    }

    fn lift_members(&mut self, slot: LinkSlot, selects: impl Fn(&Flow) -> bool) {
        self.queue.touch(slot, &mut self.links[slot as usize]);
        for place in 0..self.links[slot as usize].members.len() {
            let id = self.links[slot as usize].members[place].flow;
            let flow = &self.flows[id];
            if flow.state == State::Settled && selects(flow) {
                self.lift(id);
            }
        }
    }

    /// Fixes each rising member for which `outcome` gives a level and a bottleneck.
    fn fix_members(&mut self, slot: LinkSlot, outcome: impl Fn(&Flow) -> Option<(f64, LinkSlot)>) {
        for place in 0..self.links[slot as usize].members.len() {
            let flow = &mut self.flows[self.links[slot as usize].members[place].flow];
            if flow.state == State::Rising
                && let Some((level, bottleneck)) = outcome(flow)
            {
                (flow.state, flow.level, flow.bottleneck) = (State::Fixed, level, bottleneck);
                for hop in &flow.hops {
                    self.links[hop.link as usize].fix(hop.coefficient, level);
                }
            }
        }
    }
}

impl LinkQueue {
    pub(super) fn is_untouched(&self) -> bool {
        self.touched.is_empty()
    }

    pub(super) fn touch(&mut self, slot: LinkSlot, link: &mut Link) {
        if !link.touched {
            link.touched = true;
            self.touched.push(slot);
        }
    }

    fn push(&mut self, slot: LinkSlot, link: &mut Link, level: f64) {
        if level < link.queued_at {
            link.queued_at = level;
            self.heap.push(Reverse((level.to_bits(), slot)));
        }
    }

    /// Takes the link whose visit is due at the lowest level.
    fn pop(&mut self, links: &mut [Link]) -> Option<(LinkSlot, f64)> {
        while let Some(slot) = self.touched.pop() {
            let link = &mut links[slot as usize];
            link.touched = false;
            self.push(slot, link, link.next_visit());
        }
        loop {
            let Reverse((bits, slot)) = self.heap.pop()?;
            let (link, queued_at) = (&mut links[slot as usize], f64::from_bits(bits));
            if link.queued_at != queued_at {
                continue;
            }
            link.queued_at = f64::INFINITY;
            let next_visit = link.next_visit();
            if next_visit <= just_above(queued_at) {
                return Some((slot, queued_at));
            }
            self.push(slot, link, next_visit);
        }
    }
}
