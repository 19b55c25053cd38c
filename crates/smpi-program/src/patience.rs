//! Decides when a program that does nothing but poll is deadlocked. A loop with a bound may take very many polls.

use std::cell::Cell;
use std::time::Duration;

use smpi_core::front_end::FrontEnd;

use crate::link::Link;

/// The CPU time that the ranks together may take with no progress.
const LONGEST_STALL: Duration = Duration::from_secs(10);
/// Reading another process's clock is a system call.
const POLLS_BETWEEN_READINGS: u32 = 256;

/// A job's present stall, and the CPU time that it has taken.
#[derive(Default)]
pub(crate) struct Stall(Cell<(u64, Duration)>);

/// One rank's part in that.
#[derive(Default)]
pub(crate) struct Patience {
    polls: u32,
    /// The stall and the rank's CPU time at the last reading.
    reading: Option<(u64, Duration)>,
}

impl Patience {
    /// To be called after each batch, unless a rank that the run goes on without may yet end the stall.
    pub(crate) fn check(&mut self, front_end: &FrontEnd<'_>, link: &dyn Link, total: &Stall) {
        let Some(stall) = front_end.stall() else { return };
        self.polls = (self.polls + 1) % POLLS_BETWEEN_READINGS;
        if self.polls != 0 {
            return;
        }
        let Some(now) = link.cpu_time() else { return front_end.give_up() };
        let of_this_stall = |(number, time): (u64, Duration)| (number == stall).then_some(time);
        let before = self.reading.replace((stall, now)).and_then(of_this_stall).unwrap_or(now);
        let taken = of_this_stall(total.0.get()).unwrap_or_default() + now.saturating_sub(before);
        total.0.set((stall, taken));
        if taken > LONGEST_STALL {
            front_end.give_up();
        }
    }
}
