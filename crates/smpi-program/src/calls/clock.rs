//! `MPI_Wtime`. Computation takes no simulated time, so a loop that waits on the clock needs help to end.

use std::time::Duration;

use smpi_core::front_end::FrontEnd;

use crate::caller::Caller;

/// After this many readings in a row the clock moves ever faster.
const STEADY_READINGS: u64 = 100;
const SPEED_UP: f64 = 1.02;
const LONGEST_READING: f64 = 1.0;
/// A rank that has computed this long between its readings may be working until some time has passed.
const LONGEST_UNCOUNTED: Duration = Duration::from_secs(3);
/// Not if the simulated clock moves at least this fast by itself, since its wait then ends soon enough.
const SLOWEST_CLOCK: f64 = 0.25;
/// Reading another process's clock is a system call.
const READINGS_BETWEEN_LOOKS: u64 = 16;

#[derive(Default)]
pub(crate) struct Clock {
    /// The readings since any other call.
    pub(crate) in_a_row: u64,
    readings: u64,
    /// The simulated time and the rank's CPU time at the first reading.
    first: Option<(f64, Duration)>,
    /// Once its computation counts, the CPU time up to which it has been counted.
    counted: Option<Duration>,
}

pub(super) async fn read(caller: &Caller<'_>) -> f64 {
    let Caller { rank, process, .. } = *caller;
    let front_end = FrontEnd(rank);
    let mut computed = None;
    if front_end.measured_speed().is_none() {
        computed = process.state.borrow_mut().clock.computed(rank.time(), || process.link.cpu_time());
    }
    if let Some(computed) = computed {
        process.job.outside.note_real_time(process, "kept reading the clock while it computed");
        rank.sleep(computed.as_secs_f64()).await;
    }
    let time = rank.time();
    let pause = process.state.borrow_mut().clock.pause();
    rank.sleep(pause.max(front_end.clock_seconds())).await;
    time
}

impl Clock {
    /// The computation since the last reading, if it is to take simulated time.
    fn computed(&mut self, time: f64, cpu_time: impl Fn() -> Option<Duration>) -> Option<Duration> {
        self.readings += 1;
        if let Some(counted) = &mut self.counted {
            let now = cpu_time()?;
            return Some(now.saturating_sub(std::mem::replace(counted, now)));
        }
        if self.readings == 1 {
            self.first = Some((time, cpu_time()?));
        }
        if self.readings > STEADY_READINGS && self.readings.is_multiple_of(READINGS_BETWEEN_LOOKS) {
            let ((start, cpu_start), now) = (self.first?, cpu_time()?);
            let computed = now.saturating_sub(cpu_start);
            if computed > LONGEST_UNCOUNTED && time - start < SLOWEST_CLOCK * computed.as_secs_f64() {
                self.counted = Some(now);
            }
        }
        None
    }

    fn pause(&mut self) -> f64 {
        self.in_a_row += 1;
        let beyond = self.in_a_row.checked_sub(STEADY_READINGS);
        beyond.map_or(0.0, |beyond| LONGEST_READING.min(1e-8 * SPEED_UP.powf(beyond as f64)))
    }
}
