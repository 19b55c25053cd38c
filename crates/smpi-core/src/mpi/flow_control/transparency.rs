//! Keeps holds from changing the times of a replay.
//!
//! What a held rank has yet to do matters to nobody until another rank waits for it: with a receive that names it,
//! or with a message for it. So a rank runs on while that is so, and a hold ends at the instant when it becomes so.
//! Only past a larger limit does memory come first, and then a note says so.
//!
//! A program needs none of this, since a real MPI holds it back too.

use rustc_hash::FxHashMap;

use crate::Kind;
use crate::mpi::World;
use crate::platform::HostId;

/// The multiple of `smpi/backlog-limit` up to which the time comes before memory.
const LIMITS_FOR_EXACT_TIME: u64 = 8;

const LATE: &str = "a rank that ran far ahead of its peer was held back, which may have changed the simulated \
                    time; raise --cfg=smpi/backlog-limit to spend memory instead";

#[derive(Default)]
pub(super) struct Transparency {
    /// Whether any hold could be noticed, whoever waits for whom.
    are_holds_exposed: bool,
    /// Counted on first use.
    ranks_by_host: FxHashMap<HostId, u32>,
}

impl World {
    /// The run does something that tells when each message was sent: it polls, say, or takes from any source.
    #[inline]
    pub(crate) fn expose_holds(&mut self) {
        self.flow_control.transparency.are_holds_exposed = true;
        if self.has_held() {
            self.note_lateness();
        }
    }

    /// Whether `rank`, which is due to be held, must run on for the sake of the time.
    pub(super) fn must_run_on(&mut self, rank: u32) -> bool {
        let is_noticed =
            self.are_holds_exposed() || self.mailboxes.is_awaited(rank) || self.shares_a_core(rank);
        is_noticed && self.can_afford_exact_time()
    }

    /// `task` has posted a send to `peer` or a receive from it, in a run that has held some task.
    #[inline(never)]
    pub(in crate::mpi) fn posted_among_holds(&mut self, task: u32, peer: u32, is_matched: bool) {
        let hold = self.flow_control.held.get(&peer).copied();
        let lags = |task: u32| self.tasks.all.get(task as usize).is_some_and(|task| task.lag > 0.0);
        // Two ranks that are both behind the clock would have met earlier.
        if self.are_holds_exposed() || (lags(task) && (hold.is_some() || lags(peer))) {
            self.note_lateness();
        }
        if let Some((pair, _)) = hold
            && !is_matched
            && self.can_afford_exact_time()
            && let Some(mut hold) = self.flow_control.holds.remove(&pair)
        {
            self.flow_control.released.append(&mut hold.tasks);
        }
    }

    /// If not, the note is made.
    fn can_afford_exact_time(&mut self) -> bool {
        let limit = self.settings.backlog_limit.saturating_mul(LIMITS_FOR_EXACT_TIME);
        let can_afford = !self.has_payloads && self.flow_control.backlog_bytes <= limit;
        if !can_afford {
            self.note_lateness();
        }
        can_afford
    }

    fn are_holds_exposed(&self) -> bool {
        self.flow_control.transparency.are_holds_exposed
            || self.settings.eager_below > 0
            || self.events.is_some()
            // In another communicator than the world, a receive names its source by another number.
            || self.ledger.tally.of(Kind::Comm).created > 0
    }

    fn shares_a_core(&mut self, rank: u32) -> bool {
        let counts = &mut self.flow_control.transparency.ranks_by_host;
        if counts.is_empty() {
            self.ranks.iter().for_each(|rank| *counts.entry(rank.host).or_default() += 1);
        }
        let host = self.ranks[rank as usize].host;
        counts[&host] > self.platform.host(host).cores
    }

    #[cold]
    pub(super) fn note_lateness(&mut self) {
        if !self.has_payloads && !self.notes.contains(LATE) {
            self.notes.insert(LATE.to_owned());
        }
    }
}
