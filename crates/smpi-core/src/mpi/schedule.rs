//! Seeded variation of what MPI leaves open: who arrives first, what a wildcard matches, what is sent eagerly.

use crate::Settings;

pub(crate) struct Schedule(fastrand::Rng);

impl Schedule {
    /// Draws the protocol thresholds into `settings`.
    pub(crate) fn new(seed: u64, settings: &mut Settings) -> Schedule {
        let mut random = fastrand::Rng::with_seed(seed);
        // In turn rather than at random, so that a few seeds in a row cover all of them.
        settings.detached_below = [settings.detached_below, 0, u64::MAX, 64][(seed % 4) as usize];
        settings.eager_below = if random.bool() { settings.detached_below } else { 0 };
        Schedule(random)
    }

    /// How long a task that is ready is held back, if at all: from a microsecond to about ten milliseconds.
    pub(super) fn delay(&mut self) -> Option<f64> {
        (self.0.u8(..3) == 0).then(|| 1e-6 * f64::from(1u32 << self.0.u8(..14)))
    }

    pub(super) fn pick(&mut self, candidates: usize) -> usize {
        self.0.u64(..candidates as u64) as usize
    }
}
