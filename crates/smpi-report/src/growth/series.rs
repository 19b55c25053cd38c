//! A bounded series of levels over a rank's steps.

use crate::History;

/// How many points a series keeps. When they run out, neighbours merge.
pub const POINTS: usize = 64;

/// The lowest level in each stretch of steps. The lowest, because a sawtooth then reads as flat at any period.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub(super) steps: u64,
    /// Each point covers two to this power of steps.
    pub(super) shift: u32,
    pub(super) floors: Vec<u64>,
}

impl Series {
    /// A series of `steps` whose points cover two to the power of `shift` steps, unless the parts disagree.
    pub fn from_parts(steps: u64, shift: u64, floors: impl IntoIterator<Item = u64>) -> Option<Series> {
        let shift = u32::try_from(shift).ok().filter(|&shift| shift < 56)?;
        let points = steps.div_ceil(1 << shift).try_into().ok().filter(|&points| points <= POINTS)?;
        let floors: Vec<_> = floors.into_iter().take(points).collect();
        (floors.len() == points).then_some(Series { steps, shift, floors })
    }

    /// Notes that the level was `level` at the end of every step since the last call, up to `steps` in all.
    pub fn hold(&mut self, level: u64, steps: u64) {
        while self.steps < steps {
            let point = (self.steps >> self.shift) as usize;
            if point == POINTS {
                self.coarsen();
                continue;
            }
            match self.floors.get_mut(point) {
                Some(floor) => *floor = level.min(*floor),
                None => self.floors.push(level),
            }
            self.steps = steps.min((point as u64 + 1).saturating_mul(1 << self.shift));
        }
    }

    /// How many steps it covers.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Its highest point.
    pub fn peak(&self) -> u64 {
        self.floors.iter().copied().max().unwrap_or(0)
    }

    /// Adds the levels of another series of the same steps.
    pub fn add(&mut self, other: &Series) {
        self.combine(other, u64::saturating_add);
    }

    /// Takes them away, down to zero.
    pub fn subtract(&mut self, other: &Series) {
        self.combine(other, u64::saturating_sub);
    }

    /// Its points, if it has any.
    pub fn history(&self) -> Option<History> {
        (!self.floors.is_empty()).then(|| History::new(1 << self.shift, self.floors.clone()))
    }

    /// The points that lie within the first `steps`.
    pub(super) fn until(&self, steps: u64) -> Series {
        let steps = steps.min(self.steps);
        let points = steps.div_ceil(1 << self.shift) as usize;
        Series { steps, shift: self.shift, floors: self.floors[..points].to_vec() }
    }

    fn combine(&mut self, other: &Series, operation: fn(u64, u64) -> u64) {
        let mut other = other.clone();
        let steps = self.steps.max(other.steps);
        for series in [&mut *self, &mut other] {
            series.hold(series.floors.last().copied().unwrap_or(0), steps);
        }
        while self.shift != other.shift {
            if self.shift < other.shift { self.coarsen() } else { other.coarsen() }
        }
        self.floors.iter_mut().zip(other.floors).for_each(|(own, other)| *own = operation(*own, other));
    }

    fn coarsen(&mut self) {
        self.floors = self.floors.chunks(2).map(|pair| pair[0].min(pair[pair.len() - 1])).collect();
        self.shift += 1;
    }
}

impl FromIterator<u64> for Series {
    /// From the level at the end of each step.
    fn from_iter<I: IntoIterator<Item = u64>>(levels: I) -> Series {
        let mut series = Series::default();
        (1..).zip(levels).for_each(|(steps, level)| series.hold(level, steps));
        series
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_few_points_however_it_is_fed() {
        let mut at_once = Series::default();
        at_once.hold(3, 70_000);
        at_once.hold(9, 100_000);
        assert_eq!(at_once, (0..100_000).map(|step| if step < 70_000 { 3 } else { 9 }).collect());
        assert_eq!(at_once.history(), Some(History::new(2048, [vec![3; 35], vec![9; 14]].concat())));
    }

    #[test]
    fn series_add_up_point_by_point() {
        let mut sum = Series::default();
        sum.add(&(0..100).collect());
        sum.add(&(0..100).map(|_| 5).collect());
        assert_eq!(sum, (5..105).collect());
    }
}
