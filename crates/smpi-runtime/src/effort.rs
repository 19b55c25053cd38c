//! How many cycles a run gets. A leak in one of N calls counts its calls across runs, so most runs can be short.

use smpi_leakcheck::{Cycle, Grid, Plan, Variant};

/// Beyond MPICH's 2,048 communicator ids, and beyond the blocks that pools of handles grow by.
const LONG: usize = 4096;
const FEWEST: usize = 2;
/// A call that moves more than this has fewer cycles.
const BYTES_OF_SMALL_CALL: usize = 32 << 10;
/// A library packs a datatype with holes about so many times slower than it copies.
const COST_OF_HOLES: usize = 8;
/// Life cycles and forced algorithms stop here in the quick grid, and other cases have only their cheap runs.
const MOST_RANKS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    /// A run in which nothing rises ends after these.
    pub(crate) quiet_cycles: usize,
    /// After a rise, it waits this long for the next.
    pub(crate) longest_period: usize,
}

impl Effort {
    /// None if the grid has no time for the run.
    pub(crate) fn for_collective(grid: Grid, plan: Plan, is_forced: bool) -> Option<Effort> {
        let bytes = plan.bytes() * if plan.is_of_words() { 1 } else { COST_OF_HOLES };
        let (ranks, is_on_world) = (plan.ranks(), plan.is_on_world());
        let is_quick = match (is_forced, ranks <= MOST_RANKS) {
            (false, true) => bytes <= 40 << 20,
            (false, false) => is_on_world && bytes <= 2 << 20,
            (true, true) if ranks <= 4 => bytes <= 5 << 20,
            (true, true) => is_on_world && bytes <= 1 << 20,
            (true, false) => false,
        };
        let quiet_cycles = match is_forced {
            false if plan.is_plainest() => 2 * LONG / ranks.next_power_of_two().pow(2).min(64),
            _ if plan.is_long() => 64,
            false if is_on_world && ranks <= MOST_RANKS => 16,
            false => 4,
            true => FEWEST,
        };
        let longest_period = if is_on_world { longest_period(ranks) } else { 256 };
        (is_quick || grid == Grid::Full).then(|| Effort::new(quiet_cycles, longest_period, bytes))
    }

    /// As for a collective. `is_plainest` holds for the first variant.
    pub(crate) fn for_life_cycle(
        grid: Grid,
        cycle: &Cycle,
        variant: &Variant,
        ranks: usize,
        is_plainest: bool,
    ) -> Option<Effort> {
        let quiet_cycles = match (cycle.is_slow, ranks <= 2, is_plainest) {
            (false, true, true) if ranks == cycle.fewest_ranks => LONG,
            (false, true, true) => LONG / 4,
            (false, true, false) | (true, true, true) => 128,
            (false, false, _) | (true, true, false) => 16,
            (true, false, _) => 4,
        };
        let longest_period = if cycle.is_slow { 128 } else { longest_period(ranks) };
        (ranks <= MOST_RANKS || grid == Grid::Full)
            .then(|| Effort::new(quiet_cycles, longest_period, variant.words * ranks))
    }

    fn new(quiet_cycles: usize, longest_period: usize, bytes: usize) -> Effort {
        let weight = bytes.div_ceil(BYTES_OF_SMALL_CALL).max(1);
        let quiet_cycles = (quiet_cycles / weight).max(FEWEST);
        Effort { quiet_cycles, longest_period: (longest_period / weight).max(quiet_cycles) }
    }
}

fn longest_period(ranks: usize) -> usize {
    if ranks <= 4 { LONG } else { LONG / 4 }
}
