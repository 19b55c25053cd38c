//! What a test or a probe costs, and how polling that will never succeed is noticed.

use super::{Halt, World};
use crate::ledger::Site;

/// After this many times the limit of failed polls, pauses grow with the clock, so that waiting out a very long computation still ends.
const IMPATIENCE: u32 = 100;
/// The least that a failed poll takes, times the failures so far, when the settings make polls free.
const LEAST_PAUSE: f64 = 1e-6;

#[derive(Default)]
pub(crate) struct Polling {
    /// Failures in a row of tests and of probes. As in SimGrid, all ranks share them.
    failed_tests: u64,
    failed_probes: u64,
    progress: u64,
    /// Tasks whose polling has been endless since the last progress.
    stuck_tasks: usize,
    /// Whether one of them is a compiled program's own loop, which may yet end by itself.
    may_end: bool,
    /// Whether nothing else can happen.
    is_stalled: bool,
}

/// Who repeats a failed poll.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Poller {
    /// A trace, which has only so many lines.
    Trace,
    /// A program or algorithm, which may or may not give up.
    Program,
    /// A blocking probe, which never does.
    BlockingCall,
}

impl Polling {
    /// Something happened that could make a poll succeed, or a task stopped polling.
    #[inline]
    pub(super) fn note_progress(&mut self) {
        self.progress += 1;
        self.stuck_tasks = 0;
        self.may_end = false;
        self.is_stalled = false;
    }

    pub(super) fn stall(&self) -> Option<u64> {
        self.is_stalled.then_some(self.progress)
    }

    pub(super) fn lose_patience(&mut self) {
        self.may_end = false;
    }
}

impl World {
    /// Queues the pause that comes before a test looks.
    pub(crate) fn pause_for_test(&mut self) {
        self.expose_holds();
        self.catch_up();
        self.pause(self.settings.test_seconds * self.backoff(self.polling.failed_tests));
    }

    /// Queues the computation that comes before a probe looks.
    pub(crate) fn pause_for_probe(&mut self) {
        self.expose_holds();
        self.catch_up();
        let speed = self.platform.host(self.ranks[self.caller() as usize].host).speed;
        let usage = self.settings.probe_cpu_usage;
        self.work(
            self.backoff(self.polling.failed_probes) * self.settings.probe_seconds * speed * usage,
            usage,
        );
    }

    fn backoff(&self, failures: u64) -> f64 {
        if self.settings.grow_poll_times { (failures + 1) as f64 } else { 1.0 }
    }

    pub(crate) fn test_ended(&mut self, succeeded: bool, poller: Poller) {
        self.polling.failed_tests = if succeeded { 0 } else { self.polling.failed_tests + 1 };
        self.poll_ended(succeeded, poller, self.settings.test_seconds);
    }

    pub(crate) fn probe_ended(&mut self, succeeded: bool, poller: Poller) {
        self.polling.failed_probes = if succeeded { 0 } else { self.polling.failed_probes + 1 };
        self.poll_ended(succeeded, poller, self.settings.probe_seconds * self.settings.probe_cpu_usage);
    }

    fn poll_ended(&mut self, succeeded: bool, poller: Poller, cost: f64) {
        if succeeded && poller == Poller::BlockingCall {
            return self.polling.note_progress();
        }
        if !succeeded {
            self.review_holds_on_caller();
        }
        if succeeded || poller == Poller::Trace {
            return;
        }
        let (progress, limit) = (self.polling.progress, self.settings.poll_limit());
        let failed_polls = &mut self.tasks.running().failed_polls;
        let earlier = if failed_polls.1 == progress { failed_polls.0 } else { 0 };
        let failures = match poller {
            Poller::BlockingCall => earlier.saturating_add(1).max(limit),
            _ => earlier.saturating_add(1),
        };
        *failed_polls = (failures, progress);
        if failures >= limit {
            self.polling.stuck_tasks += usize::from(earlier < limit);
            let is_compiled =
                poller == Poller::Program && matches!(self.ledger.origin.site, Site::Native { .. });
            self.polling.may_end |= earlier < limit && is_compiled && self.settings.poll_limit.is_none();
            // Each of the other stuck tasks is either pausing or ready; anything beyond them could still help.
            self.polling.is_stalled = self.engine.pending() + self.tasks.ready.len()
                < self.polling.stuck_tasks
                && !self.lift_holds();
            if self.polling.is_stalled && !self.polling.may_end && !self.try_last_resort() {
                self.halt = Some(Halt::Stalled);
                self.block();
                return;
            }
        }
        if failures >= limit.saturating_mul(IMPATIENCE) {
            self.pause(self.engine.now() / 1000.0);
        } else if cost == 0.0 {
            self.pause(LEAST_PAUSE * f64::from(failures % limit + 1));
        }
    }
}
