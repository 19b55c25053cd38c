//! Growth in one run: whether a series keeps rising. `docs/growth.md` has the rule in words.

use super::Series;

/// What counts as a rise.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rule {
    /// A shorter one is taken for set-up.
    pub fewest_steps: u64,
    /// Whether the level may rise in jumps that double it, as the bytes of a vector do.
    pub may_double: bool,
    /// The last step of the loop in which the level rose, if that is known.
    pub loop_end: Option<u64>,
    /// How long a phase may follow that loop, as a share of the rise. After a longer one, the loop was set-up.
    pub longest_epilogue: f64,
}

/// What a [`Rule`] found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rise {
    /// The level at its end.
    pub peak: u64,
    /// How much higher that is than the level at its start.
    pub gain: u64,
    /// How long it took.
    pub steps: u64,
}

/// The least that a rise after a long pause gains. A cache that fills by chance has its last few misses there.
const LEAST_LATE_GAIN: u64 = 8;

impl Rule {
    /// For what the program frees in the end.
    pub const GROWTH: Rule =
        Rule { fewest_steps: 32, may_double: false, loop_end: None, longest_epilogue: 0.0 };
    /// For what it never frees, where less evidence will do.
    pub const PILE: Rule = Rule { fewest_steps: 8, ..Rule::GROWTH };

    /// The rise in `series`, if it has one.
    pub fn rise(&self, series: &Series) -> Option<Rise> {
        self.rise_to_the_end(series).or_else(|| {
            let loop_end = self.loop_end.filter(|&end| end < series.steps)?;
            let rise = self.rise_to_the_end(&series.until(loop_end))?;
            ((series.steps - loop_end) as f64 <= self.longest_epilogue * rise.steps as f64).then_some(rise)
        })
    }

    fn rise_to_the_end(&self, series: &Series) -> Option<Rise> {
        // Under teeth wider than a point, only the level that the count never again falls below shows a rise.
        let mut lasting = series.floors.clone();
        for point in (1..lasting.len()).rev() {
            lasting[point - 1] = lasting[point - 1].min(lasting[point]);
        }
        [&series.floors, &lasting].into_iter().find_map(|floors| {
            let peak = *floors.iter().max()?;
            let first = floors.iter().position(|&floor| floor > 0)?;
            let top = floors.iter().position(|&floor| floor == peak)?;
            self.rise_between(series, floors, first, top).or_else(|| {
                let after_spin_up = first + end_of_longest_pause(&floors[first..=top]);
                let rise = self.rise_between(series, floors, after_spin_up, top)?;
                (rise.gain >= LEAST_LATE_GAIN && 8 * (after_spin_up - first) >= top).then_some(rise)
            })
        })
    }

    fn rise_between(&self, series: &Series, floors: &[u64], start: usize, top: usize) -> Option<Rise> {
        let (climb, peak) = (&floors[start..=top], floors[top]);
        let at_peak = floors[top..].iter().take_while(|&&floor| floor == peak).count();
        // A teardown may communicate as it frees, so steps in which the level falls are left out.
        let idle_after = floors[top..].windows(2).filter(|pair| pair[1] >= pair[0]).count();
        let longest_pause = pauses(climb).map(<[u64]>::len).max()?;
        let until_next_jump = if self.may_double { 2 * longest_pause + 1 } else { longest_pause };
        let points = if self.may_double { climb.len() + at_peak - 1 } else { climb.len() };
        let steps = (points as u64).saturating_mul(1 << series.shift).min(series.steps);

        let is_long = steps >= self.fewest_steps && 3 * points >= start;
        let lasts = idle_after <= until_next_jump.max(climb.len() / 8);
        // The last tooth of a sawtooth climbs too, but no higher than the others did.
        let is_new = series.floors[..start].iter().all(|&earlier| earlier <= climb[climb.len() / 2]);
        let is_steady = keeps_pace(&floors[start..top + at_peak]) || self.may_double && keeps_doubling(climb);
        (is_long && lasts && is_new && is_steady).then_some(Rise { peak, gain: peak - climb[0], steps })
    }
}

/// The stretches in which the level does not rise.
fn pauses(climb: &[u64]) -> impl Iterator<Item = &[u64]> {
    climb.chunk_by(|a, b| a >= b)
}

fn end_of_longest_pause(climb: &[u64]) -> usize {
    let mut points = 0;
    let ends = pauses(climb).map(|pause| {
        points += pause.len();
        (pause.len(), points - 1)
    });
    ends.max().map_or(0, |(_, end)| end)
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

/// Whether it never falls, and its last three jumps each added a quarter or more.
fn keeps_doubling(climb: &[u64]) -> bool {
    let jumps = climb.windows(2).rev().filter(|pair| pair[0] != pair[1]).take(3);
    climb.is_sorted() && jumps.filter(|pair| pair[1] - pair[0] >= pair[0] / 4).count() == 3
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: Rule = Rule { may_double: true, ..Rule::GROWTH };

    /// Checks 500 seeded shapes, each over a random number of steps from 50 up.
    #[track_caller]
    fn check(rule: Rule, grows: bool, shape: impl Fn(&mut fastrand::Rng, u64) -> Vec<u64>) {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let steps = 50 + random.u64(..1 << (seed % 13));
            let series = Series::from_iter(shape(&mut random, steps));
            assert_eq!(rule.rise(&series).is_some(), grows, "seed {seed}, {steps} steps: {series:?}");
        }
    }

    #[test]
    fn a_steady_rise_is_growth_whatever_comes_before_and_after() {
        check(Rule::GROWTH, true, |random, steps| {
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
    fn a_rise_may_start_after_a_spin_up_at_any_level() {
        check(Rule::GROWTH, true, |random, steps| {
            let (base, spin_up) = (random.u64(..3) * 100, random.u64(steps / 2..2 * steps));
            (0..spin_up + steps).map(|step| base + step.saturating_sub(spin_up)).collect()
        });
    }

    #[test]
    fn a_short_phase_may_follow_the_loop_and_a_long_one_makes_it_set_up() {
        let rule = Rule { loop_end: Some(200), longest_epilogue: 1.0, ..Rule::GROWTH };
        let followed_by = |steps: u64| rule.rise(&(1..=200 + steps).map(|step| step.min(200)).collect());
        assert!(followed_by(150).is_some());
        assert_eq!(followed_by(300), None);
    }

    #[test]
    fn a_vector_that_doubles_is_growth_wherever_the_run_ends() {
        check(BYTES, true, |_, steps| (1..=steps).map(|step| 100 * step.next_power_of_two()).collect());
    }

    #[test]
    fn a_vector_that_stops_doubling_early_is_silent() {
        check(BYTES, false, |_, steps| {
            (1..=steps).map(|step| step.min(steps / 5).next_power_of_two()).collect()
        });
    }

    #[test]
    fn a_sawtooth_whose_floor_rises_is_growth() {
        check(Rule::GROWTH, true, |random, steps| {
            let period = random.u64(2..=steps / 12);
            (0..steps).map(|step| 1 + step / period + step % period).collect()
        });
    }

    #[test]
    fn a_cache_that_fills_is_silent_however_large() {
        for rule in [Rule::GROWTH, BYTES] {
            check(rule, false, |random, steps| {
                let (filled, each) = (random.u64(1..steps * 4 / 5), random.u64(1..1000));
                (1..=steps).map(|step| each * step.min(filled)).collect()
            });
        }
    }

    #[test]
    fn a_cache_that_fills_by_chance_is_silent() {
        check(Rule::GROWTH, false, |random, steps| {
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
        check(Rule::GROWTH, false, |random, steps| {
            let (base, period) = (random.u64(..2) * random.u64(..50), random.u64(1..=steps / 2));
            let phase = random.u64(..period);
            (0..steps).map(|step| base + (step + phase) % period).collect()
        });
    }

    #[test]
    fn a_burst_at_either_end_of_the_run_is_silent() {
        check(Rule::GROWTH, false, |random, steps| {
            let (burst, rest): (Vec<_>, _) = ((1..steps / 4).collect(), vec![0; steps as usize]);
            if random.bool() { [burst, rest].concat() } else { [rest, burst].concat() }
        });
    }
}
