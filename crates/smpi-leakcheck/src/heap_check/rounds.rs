//! Measures the steps of a heap check, in as many rounds as its threads call for.
//!
//! Other threads make one reading uncertain: a consumer lags, a channel sets itself up when it first blocks, a pool
//! serves another test too. None of that lasts, and a fault does. So with threads, a fault must show in every round.

use std::sync::{OnceLock, PoisonError, RwLock};
use std::thread;
use std::time::Duration;

use smpi_alloc::{GroupUse, NotInstalled, Profile, ProfileError, ThreadGroup};
use smpi_report::growth::checkpoints::{compared, keeps_rising};

/// How often each round runs all steps, and how long it lets workers catch up before a reading.
/// The runs double, so that a vector that is pushed to for ever is resized in every round.
const ROUNDS: [(usize, Duration); 3] =
    [(1, Duration::from_millis(10)), (2, Duration::from_millis(50)), (4, Duration::from_millis(250))];
/// How long bytes that are left may still be freed by another thread, after the last sign of life.
const GRACE: Duration = Duration::from_millis(500);

/// Checks measure side by side, and confirm a fault alone, since they may share a pool.
static TURN: RwLock<()> = RwLock::new(());

/// Builds the state, runs so many steps, calls back with the number of each, and drops the state.
pub(super) type Work<'a> = dyn FnMut(usize, &mut dyn FnMut(usize)) + 'a;

pub(super) struct Rounds {
    group: ThreadGroup,
    steps: usize,
}

/// What one round saw.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) heap: GroupUse,
    /// The bytes held at the checkpoints that the growth rule compares.
    pub(super) levels: [i64; 3],
    /// Over all runs of the round.
    pub(super) steps: usize,
}

impl Rounds {
    /// Runs all steps once to warm up, and measures them. Then it calls `explain`, which may run them again.
    pub(super) fn run<T>(
        steps: usize,
        work: &mut Work,
        explain: impl FnOnce(&Rounds, Reading, &mut Work) -> T,
    ) -> Result<(Reading, T), NotInstalled> {
        let rounds = Rounds { group: ThreadGroup::start()?, steps };
        let is_outermost = !rounds.group.is_nested();
        let side_by_side = is_outermost.then(|| TURN.read().unwrap_or_else(PoisonError::into_inner));
        rounds.run_steps(Duration::ZERO, work);
        let first = rounds.round(ROUNDS[0], work);
        if first.is_balanced() || !rounds.group.has_workers() {
            return Ok((first, explain(&rounds, first, work)));
        }
        drop(side_by_side);

        let _alone = is_outermost.then(|| TURN.write().unwrap_or_else(PoisonError::into_inner));
        let mut last = first;
        for round in &ROUNDS[1..] {
            last = rounds.round(*round, work);
            if last.is_balanced() {
                break;
            }
        }
        // The last round has the verdict, and the first has the bytes of one run.
        let reading = if last.leaked_bytes() > 0 && first.leaked_bytes() > 0 { first } else { last };
        Ok((reading, explain(&rounds, reading, work)))
    }

    #[inline(always)]
    fn round(&self, (runs, quiet): (usize, Duration), work: &mut Work) -> Reading {
        self.let_workers_catch_up(quiet);
        self.group.begin_round();
        let checkpoints = self.run_steps(quiet, work);
        let one_run = self.group.heap();
        for _ in 1..runs {
            self.run_steps(Duration::ZERO, work);
        }
        self.wait_for_late_frees();

        let mut heap = self.group.heap();
        if runs > 1 {
            (heap.allocations, heap.peak_bytes) = (one_run.allocations, one_run.peak_bytes);
        }
        let offsets = heap.net_bytes != 0 && replaces_older_blocks(heap);
        let level = |at: GroupUse| at.net_bytes - if offsets { at.foreign_bytes_freed as i64 } else { 0 };
        Reading { heap, levels: checkpoints.map(level), steps: runs * self.steps }
    }

    /// Runs all steps, and returns the figures at the compared checkpoints.
    ///
    /// The warm-up takes this path too, because printing a backtrace fills a cache for each new function on the stack.
    #[inline(never)]
    fn run_steps(&self, quiet: Duration, work: &mut Work) -> [GroupUse; 3] {
        let mut checkpoints = [GroupUse::default(); 3];
        work(self.steps, &mut |step| {
            if let Some(position) = compared(self.steps).iter().position(|&wanted| wanted == step) {
                self.let_workers_catch_up(quiet);
                checkpoints[position] = self.group.heap();
            }
        });
        checkpoints
    }

    /// The profile of one more run, to its end.
    pub(super) fn profile_leak(&self, work: &mut Work) -> Result<Profile, ProfileError> {
        self.group.profile_until(|_| {
            work(self.steps, &mut |_| {});
            self.wait_for_late_frees();
        })
    }

    /// The profile of `steps` steps, with their state still alive.
    pub(super) fn profile_held(&self, steps: usize, work: &mut Work) -> Result<Profile, ProfileError> {
        self.group.profile_until(|stop| {
            work(steps, &mut |step| {
                if step + 1 == steps {
                    self.let_workers_catch_up(GRACE);
                    stop();
                }
            });
        })
    }

    fn let_workers_catch_up(&self, quiet: Duration) {
        if self.group.has_workers() {
            self.group.settle(quiet, |_| false);
        }
    }

    fn wait_for_late_frees(&self) {
        self.group.settle(GRACE, |heap| heap.net_bytes == 0 || replaces_older_blocks(heap));
    }
}

impl Reading {
    pub(super) fn leaked_bytes(&self) -> i64 {
        if replaces_older_blocks(self.heap) { 0 } else { self.heap.net_bytes }
    }

    fn is_balanced(&self) -> bool {
        self.leaked_bytes() == 0 && !keeps_rising(self.levels)
    }
}

/// As a cache does that was full before the check. Only an exact match counts: what another thread hands over to be
/// freed must not make up for a leak.
fn replaces_older_blocks(heap: GroupUse) -> bool {
    heap.net_bytes == heap.foreign_bytes_freed as i64
}

/// Whether a new thread has joined its parent's group by the time it runs, which rests on how `std` starts one.
pub(super) fn follows_new_threads() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| {
        let _parent = ThreadGroup::start();
        let probe = thread::Builder::new().spawn(|| ThreadGroup::start().is_ok_and(|own| own.is_nested()));
        probe.map_or(true, |probe| probe.join().unwrap_or(false))
    })
}
