//! Progressive filling, applied only to the flows that a change can affect.
//!
//! Picture water rising from level 0. *Rising* flows rise with it, until a link is full or they meet their
//! ceiling; at first only the waiting flows do. The others stay *settled* at their old level, and are
//! *lifted* to rise again only on evidence: their bottleneck is no longer full at its old level, or a link of
//! theirs is full below their level. So a change spreads only upwards, and stops at links that come out as
//! before. Where changes reach most flows anyway, as in an all-to-all, it is cheaper to lift all at once.
//!
//! Invariants: contests are visited in order of level, so all levels below the water are final. Fixing a
//! flow can only put off a visit, so the queue is corrected lazily; lifting one can bring a visit forward, so
//! it touches the contest. A flow is lifted at most once in a solve, which therefore ends however it rounds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use super::contest::{Contest, TOLERANCE, just_above};
use super::{ContestId, Flow, FlowId, NO_CONTEST, State};
use crate::engine::float::{higher, lower};

/// The state of one solve. All its lists are empty afterwards.
#[derive(Default)]
pub(super) struct Filling {
    water: f64,
    /// If all flows were lifted, the lowest of their ceilings.
    lowest_ceiling_of_all: Option<f64>,
    /// The flows that have been fixed at another level than they had.
    changed: usize,
    lifted: Vec<FlowId>,
    /// Contests whose place in the queue has yet to be worked out.
    touched: Vec<ContestId>,
    /// The bits of a level, which sort as it does, above a contest. An entry counts if it matches `queued_at`.
    queue: BinaryHeap<Reverse<u128>>,
}

impl Filling {
    pub(super) fn has_work(&self) -> bool {
        !self.touched.is_empty()
    }

    /// Has a contest looked at again.
    pub(super) fn touch(&mut self, id: ContestId, contest: &mut Contest) {
        if !contest.touched {
            contest.touched = true;
            self.touched.push(id);
        }
    }

    /// Makes a flow rise.
    #[inline(always)]
    pub(super) fn lift(&mut self, id: FlowId, flow: &mut Flow, contests: &mut [Contest]) {
        flow.state = State::Rising;
        for hop in &flow.hops {
            if let Some(contest) = contests.get_mut(hop.contest as usize) {
                contest.lift(hop.coefficient, flow.level);
                self.touch(hop.contest, contest);
            }
        }
        self.lifted.push(id);
    }

    /// Makes every flow rise.
    #[inline(never)]
    pub(super) fn lift_all(&mut self, flows: &mut [Flow], contests: &mut [Contest]) {
        let mut lowest_ceiling = f64::INFINITY;
        for (id, flow) in (0..).zip(flows).filter(|(_, flow)| flow.state != State::Absent) {
            flow.state = State::Rising;
            lowest_ceiling = lower(lowest_ceiling, flow.ceiling);
            self.lifted.push(id);
        }
        self.lowest_ceiling_of_all = Some(lowest_ceiling);
        for (id, contest) in (0..).zip(contests).filter(|(_, contest)| !contest.members.is_empty()) {
            contest.lift_all();
            self.touch(id, contest);
        }
    }

    /// Settles and reports the rising flows, and those that have to make way or can use freed room.
    /// Returns how many of them had a level, and now have another.
    pub(super) fn run(
        &mut self,
        flows: &mut [Flow],
        contests: &mut [Contest],
        mut report: impl FnMut(FlowId, f64),
    ) -> usize {
        self.water = 0.0;
        // A link that has gained or lost a flow is all but sure to change its level, so spare it the queue.
        for index in 0..self.touched.len() {
            let id = self.touched[index];
            if contests[id as usize].has_lost_its_level() {
                self.unbind(id, flows, contests);
            }
        }
        while let Some((id, queued_at)) = self.next_contest(contests) {
            self.visit(id, queued_at, flows, contests);
        }
        for id in self.lifted.drain(..) {
            let flow = &mut flows[id as usize];
            // A flow is still rising if its only contests are fat pipes, and none of them binds.
            if flow.state == State::Rising {
                (flow.level, flow.bottleneck) = (flow.ceiling, NO_CONTEST);
            }
            flow.state = State::Settled;
            // Rounding can make a contest give up its level after it has fixed a flow.
            if let Some(contest) = contests.get_mut(flow.bottleneck as usize) {
                contest.level = flow.level;
            }
            report(id, flow.level);
        }
        self.lowest_ceiling_of_all = None;
        mem::take(&mut self.changed)
    }

    fn visit(&mut self, id: ContestId, queued_at: f64, flows: &mut [Flow], contests: &mut [Contest]) {
        let contest = &mut contests[id as usize];
        if contest.has_lost_its_level() {
            return self.unbind(id, flows, contests);
        }
        let estimate = self.lowest_ceiling_of_all.and_then(|ceiling| contest.survey_by_sums(ceiling));
        let survey = estimate.unwrap_or_else(|| contest.survey(flows));
        let due_at = lower(survey.full_at, contest.level);
        if due_at > just_above(queued_at) {
            return self.enqueue(id, contest, due_at);
        }
        if contest.binds() && survey.full_at != contest.level {
            return self.unbind(id, flows, contests);
        }
        // Rounding must not leave a flow with less than those fixed before it, or with nothing.
        let level = if contest.fat_pipe { survey.full_at } else { higher(survey.full_at, self.water) };
        if survey.highest_settled_level > just_above(level) {
            self.lift_members(id, flows, contests, |flow| flow.level > just_above(level));
        } else if survey.lowest_rising_ceiling < level {
            self.touch(id, contest);
            self.changed += fix_members(id, flows, contests, |flow| {
                (flow.ceiling < level).then_some((flow.ceiling, NO_CONTEST))
            });
        } else {
            self.changed += fix_members(id, flows, contests, |_| Some((level, id)));
            contests[id as usize].bind_at(level);
            self.water = level;
        }
    }

    /// Lifts the flows that a link held back at a level that no longer applies.
    fn unbind(&mut self, id: ContestId, flows: &mut [Flow], contests: &mut [Contest]) {
        contests[id as usize].level = f64::INFINITY;
        self.lift_members(id, flows, contests, |flow| flow.bottleneck == id);
    }

    fn lift_members(
        &mut self,
        id: ContestId,
        flows: &mut [Flow],
        contests: &mut [Contest],
        selects: impl Fn(&Flow) -> bool,
    ) {
        self.touch(id, &mut contests[id as usize]);
        let members = mem::take(&mut contests[id as usize].members);
        for member in &members {
            let flow = &mut flows[member.flow as usize];
            if flow.state == State::Settled && selects(flow) {
                self.lift(member.flow, flow, contests);
            }
        }
        contests[id as usize].members = members;
    }

    fn enqueue(&mut self, id: ContestId, contest: &mut Contest, level: f64) {
        if level < contest.queued_at {
            contest.queued_at = level;
            self.queue.push(Reverse(u128::from(level.to_bits()) << 64 | u128::from(id)));
        }
    }

    /// Takes the contest whose visit is due at the lowest level.
    fn next_contest(&mut self, contests: &mut [Contest]) -> Option<(ContestId, f64)> {
        while let Some(id) = self.touched.pop() {
            let contest = &mut contests[id as usize];
            contest.finish_lifting();
            self.enqueue(id, contest, contest.next_visit());
        }
        loop {
            let Reverse(entry) = self.queue.pop()?;
            let (bits, id) = ((entry >> 64) as u64, entry as ContestId);
            let (contest, queued_at) = (&mut contests[id as usize], f64::from_bits(bits));
            if contest.queued_at != queued_at {
                continue;
            }
            contest.queued_at = f64::INFINITY;
            let next_visit = contest.next_visit();
            if next_visit <= just_above(queued_at) {
                return Some((id, queued_at));
            }
            self.enqueue(id, contest, next_visit);
        }
    }
}

/// Fixes each rising member for which `outcome` gives a level and a bottleneck. Returns how many changed level.
fn fix_members(
    id: ContestId,
    flows: &mut [Flow],
    contests: &mut [Contest],
    outcome: impl Fn(&Flow) -> Option<(f64, ContestId)>,
) -> usize {
    let mut changed = 0;
    let members = mem::take(&mut contests[id as usize].members);
    for member in &members {
        let flow = &mut flows[member.flow as usize];
        if flow.state == State::Rising
            && let Some((level, bottleneck)) = outcome(flow)
        {
            // A new flow is at level 0.
            changed += usize::from((level - flow.level).abs() > TOLERANCE * level && flow.level > 0.0);
            (flow.state, flow.level, flow.bottleneck) = (State::Fixed, level, bottleneck);
            for hop in &flow.hops {
                if let Some(contest) = contests.get_mut(hop.contest as usize) {
                    contest.fix(hop.coefficient, level);
                }
            }
        }
    }
    contests[id as usize].members = members;
    changed
}
