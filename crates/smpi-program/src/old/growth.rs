//! Growth in one run: a bounded series of live counts over communication steps, and the rule that judges it.
//!
//! A step ends when a call completes communication that began after the previous step. So a blocking call is a step,
//! and so is the first wait after some non-blocking calls; polling, or draining a list of requests, adds none.

use smpi_core::History;

/// How many points a series keeps. When they run out, neighbours merge.
pub(crate) const POINTS: usize = 64;
/// A shorter rise is taken for set-up.
const FEWEST_STEPS: u64 = 32;

/// The lowest live count in each stretch of steps. The lowest, because a sawtooth then reads as flat at any period.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Series {
    steps: u64,
    /// Each point covers two to this power of steps.
    shift: u32,
    floors: Vec<u64>,
}

/// What the rule found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rise {
    pub(crate) peak: u64,
    pub(crate) steps: u64,
}

impl Series {
    /// A series as `record.c` keeps it, unless the parts disagree.
    pub(crate) fn from_parts(steps: u64, shift: u64, floors: impl Iterator<Item = u64>) -> Option<Series> {
        let shift = u32::try_from(shift).ok().filter(|&shift| shift < 56)?;
        let points = steps.div_ceil(1 << shift);
        (points <= POINTS as u64).then(|| Series {
            steps,
            shift,
            floors: floors.take(points as usize).collect(),
        })
    }

    /// Notes that `live` objects were live at the end of every step since the last call, up to `steps` in all.
    /// Call it before each change of the count, and once at the end.
    pub(crate) fn hold(&mut self, live: u64, steps: u64) {
        while self.steps < steps {
            let point = (self.steps >> self.shift) as usize;
            if point == POINTS {
                self.floors = self.floors.chunks(2).map(|pair| pair[0].min(pair[1])).collect();
                self.shift += 1;
                continue;
            }
            match self.floors.get_mut(point) {
                Some(floor) => *floor = live.min(*floor),
                None => self.floors.push(live),
            }
            self.steps = steps.min((point as u64 + 1).saturating_mul(1 << self.shift));
        }
    }

    /// The rise, if the count kept rising for most of the run and until its end. `docs/growth.md` has the rule.
    pub(crate) fn rise(&self) -> Option<Rise> {
        // Under teeth wider than a point, only the level that the count never again falls below shows a rise.
        let mut lasting = self.floors.clone();
        (1..lasting.len())
            .rev()
            .for_each(|point| lasting[point - 1] = lasting[point - 1].min(lasting[point]));
        self.rise_of(&self.floors).or_else(|| self.rise_of(&lasting))
    }

    fn rise_of(&self, floors: &[u64]) -> Option<Rise> {
        let peak = *floors.iter().max()?;
        let start = floors.iter().position(|&floor| floor > 0)?;
        let top = floors.iter().position(|&floor| floor == peak)?;
        let climb = &floors[start..=top];
        let steps = ((climb.len() as u64) << self.shift).min(self.steps);
        // A teardown may communicate as it frees, so steps in which the count falls are left out.
        let idle_after = floors[top..].windows(2).filter(|pair| pair[1] >= pair[0]).count();
        let longest_pause = climb.chunk_by(|a, b| a >= b).map(<[u64]>::len).max()?;
        let at_peak = floors[top..].iter().take_while(|&&floor| floor == peak).count();

        let fills_the_run = steps >= FEWEST_STEPS && 2 * climb.len() >= 3 * (start + idle_after);
        let lasts_to_the_end = idle_after <= longest_pause.max(climb.len() / 8);
        (fills_the_run && lasts_to_the_end && keeps_pace(&floors[start..top + at_peak]))
            .then_some(Rise { peak, steps })
    }

    pub(crate) fn history(&self) -> Option<History> {
        (!self.floors.is_empty()).then(|| History::new(1 << self.shift, self.floors.clone()))
    }
}

/// Whether each quarter lies above the one before, and the second half gains at least a third of what the first did.
fn keeps_pace(climb: &[u64]) -> bool {
    let quarter = |index: usize| &climb[index * climb.len() / 4..(index + 1) * climb.len() / 4];
    let [first, second, third, fourth] =
        [0, 1, 2, 3].map(|index| quarter(index).iter().copied().min().unwrap_or(0));
    let last = climb[climb.len() - 1];
    [first, second, third, fourth].is_sorted_by(|a, b| a < b)
        && (last - third).saturating_mul(3) >= third - first
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(counts: impl IntoIterator<Item = u64>) -> Series {
        let mut series = Series::default();
        (1..).zip(counts).for_each(|(steps, live)| series.hold(live, steps));
        series
    }

    /// Checks 500 seeded shapes, each over a random number of steps from 50 up.
    #[track_caller]
    fn check(grows: bool, shape: impl Fn(&mut fastrand::Rng, u64) -> Vec<u64>) {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let steps = 50 + random.u64(..1 << (seed % 13));
            let series = series(shape(&mut random, steps));
            assert_eq!(series.rise().is_some(), grows, "seed {seed}, {steps} steps: {series:?}");
        }
    }

    #[test]
    fn a_steady_rise_is_growth_whatever_comes_before_and_after() {
        check(true, |random, steps| {
            let (base, each, period) = (random.u64(..1000), random.u64(1..5), random.u64(1..=steps / 8));
            let set_up = vec![0; random.usize(..steps as usize / 3)];
            let rise: Vec<_> = (0..steps).map(|step| base + each * (1 + step / period)).collect();
            let peak = rise[rise.len() - 1];
            let last_calls = vec![peak; random.usize(..if period == 1 { 5 } else { 1 })];
            let teardown =
                (0..if period == 1 && random.bool() { peak / each } else { 0 }).rev().map(|left| left * each);
            [set_up, rise, last_calls, teardown.take(steps as usize).collect()].concat()
        });
    }

    #[test]
    fn a_sawtooth_whose_floor_rises_is_growth() {
        check(true, |random, steps| {
            let period = random.u64(2..=steps / 12);
            (0..steps).map(|step| 1 + step / period + step % period).collect()
        });
    }

    #[test]
    fn a_cache_that_fills_is_silent_however_large() {
        check(false, |random, steps| {
            let (filled, each) = (random.u64(1..steps * 4 / 5), random.u64(1..1000));
            (1..=steps).map(|step| each * step.min(filled)).collect()
        });
    }

    #[test]
    fn a_cache_that_fills_by_chance_is_silent() {
        check(false, |random, steps| {
            let mut is_cached = vec![false; random.usize(1..=steps as usize / 8)];
            let mut live = 0;
            let step = |_| {
                let key = random.usize(..is_cached.len());
                live += u64::from(!std::mem::replace(&mut is_cached[key], true));
                live
            };
            (0..steps).map(step).collect()
        });
    }

    #[test]
    fn a_sawtooth_is_silent_at_any_period_and_phase() {
        check(false, |random, steps| {
            let (base, period) = (random.u64(..50), random.u64(1..=steps / 2));
            let phase = random.u64(..period);
            (0..steps).map(|step| base + (step + phase) % period).collect()
        });
    }

    #[test]
    fn a_burst_at_either_end_of_the_run_is_silent() {
        check(false, |random, steps| {
            let (burst, rest): (Vec<_>, _) = ((1..steps / 2).collect(), vec![0; steps as usize]);
            if random.bool() { [burst, rest].concat() } else { [rest, burst].concat() }
        });
    }

    #[test]
    fn a_long_run_keeps_few_points_however_it_is_fed() {
        let mut at_once = Series::default();
        at_once.hold(3, 70_000);
        at_once.hold(9, 100_000);
        assert_eq!(at_once, series((0..100_000).map(|step| if step < 70_000 { 3 } else { 9 })));
        assert_eq!(at_once.history(), Some(History::new(2048, [vec![3; 35], vec![9; 14]].concat())));
    }
}
