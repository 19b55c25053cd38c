//! Memory that piles up inside the MPI while the program's own handles are level.

use smpi_report::growth::{Rule, Series};
use smpi_report::{Cause, Check, Collector, Finding, Kind, Owner, Place};

use super::rules::LEAST_GROWTH_KIBIBYTES;
use crate::layout::{BYTES_SHIFT, Counted, Level, Phase, Tally};
use crate::record::Record;

/// A free list takes a few more blocks now and then, which may look steady by chance.
const LEAST_GAIN: u64 = 32;
/// An MPI sets something up for each peer, so a rise has to last for this many steps for each rank.
const STEPS_FOR_EACH_PEER: u64 = 4;
/// A sender cannot run far ahead if all ranks wait for each other once in so many steps.
const MOST_STEPS_APART: u64 = 16;

/// What the ranks of one job show.
#[derive(Default)]
pub(super) struct InsideMpi {
    /// Each rank's pile, and whether it is large.
    piles: Vec<(Finding, bool)>,
    has_rising_handles: bool,
}

impl InsideMpi {
    pub(super) fn add(&mut self, record: &Record) {
        self.has_rising_handles |= has_rising_handles(record);
        self.piles.extend(pile(record));
    }

    /// Handles and messages that the program piles up on one rank take the MPI's memory on others too.
    pub(super) fn judge(self, findings: &mut Vec<Finding>, remarks: &mut Vec<Finding>) {
        let has_messages =
            findings.iter().chain(&*remarks).any(|it| it.kind == Kind::Message && it.is_rising());
        if self.has_rising_handles || has_messages {
            return;
        }
        let is_large = self.piles.iter().any(|(_, is_large)| *is_large);
        let merged = Collector::from_iter(self.piles.into_iter().map(|(finding, _)| finding)).finish();
        if is_large { findings.extend(merged) } else { remarks.extend(merged) }
    }
}

fn tallies_of<'a>(record: &'a Record, sorts: &[Counted]) -> Vec<&'a Tally> {
    record.tallies.iter().map(|(_, tally)| tally).filter(|tally| sorts.contains(&tally.counted)).collect()
}

fn sum(record: &Record, levels: impl Iterator<Item = Level>, shift: u64) -> Series {
    let mut sum = Series::default();
    levels.for_each(|level| sum.add(&record.series(level, shift, record.header.steps)));
    sum
}

fn has_rising_handles(record: &Record) -> bool {
    let handles = tallies_of(record, &[Counted::Handles, Counted::Regions]);
    let is_rising = |tally: &&Tally| {
        tally.climb.rises >= Rule::PILE.fewest_steps && tally.climb.last_rise > record.header.steps / 4
    };
    handles.iter().any(is_rising)
        || Rule::PILE.rise(&sum(record, handles.iter().map(|it| it.objects), 0)).is_some()
}

fn pile(record: &Record) -> Option<(Finding, bool)> {
    let header = &record.header;
    let tallies = tallies_of(record, &[Counted::MpisBlocks]);
    // One call's blocks may take the place of another's in a cache, so the sum has to rise.
    let blocks = sum(record, tallies.iter().map(|it| it.objects), 0);
    let kibibytes = sum(record, tallies.iter().map(|it| it.bytes), BYTES_SHIFT);
    let rise_of = |series: &Series| {
        let fewest_steps = STEPS_FOR_EACH_PEER * header.size;
        Rule::GROWTH.rise(series).filter(|rise| rise.gain >= LEAST_GAIN && rise.steps >= fewest_steps)
    };
    let (in_blocks, in_kibibytes) = (rise_of(&blocks), rise_of(&kibibytes));
    let steps = in_blocks.or(in_kibibytes)?.steps;

    let rises = |tally: &Tally| {
        let kibibytes = record.series(tally.bytes, BYTES_SHIFT, header.steps);
        let blocks = record.series(tally.objects, 0, header.steps);
        let gain = |series| Rule::GROWTH.rise(series).map_or(0, |rise| rise.gain);
        (gain(&kibibytes), gain(&blocks))
    };
    let ((gain, count), tally) = tallies.into_iter().map(|it| (rises(it), it)).max_by_key(|it| it.0)?;

    // What went before MPI_Finalize belonged to an object of the program. What goes in it may be a free list that
    // messages have stretched, unless the ranks have kept in step.
    let is_in_step = header.synchronizations.saturating_mul(MOST_STEPS_APART) >= header.steps;
    let in_finalize = if is_in_step { tally.freed_in_finalize } else { 0 };
    let is_left = tally.objects.value.saturating_add(in_finalize) > tally.climb.peak / 2;
    if (gain, count) == (0, 0) || !is_left || !is_in_step && header.phase != Phase::Finalized {
        return None;
    }

    let amount = if gain > 0 { format!("{gain} KiB") } else { format!("{count} blocks") };
    let message = format!("memory inside the MPI keeps rising, by {amount} on a rank over {steps} steps");
    let mut finding = Finding::new(Check::Growth, Kind::Memory, Place::default(), message);
    (finding.owner, finding.cause, finding.ranks) = (Owner::Runtime, Cause::InsideMpi, vec![record.rank()]);
    (finding.count, finding.bytes) = (count.max(1), gain << BYTES_SHIFT);
    finding.call = record.text(tally.call).to_owned();
    finding.history = match in_kibibytes {
        Some(_) => kibibytes.history().map(|history| history.in_bytes(1 << BYTES_SHIFT)),
        None => blocks.history(),
    };
    Some((finding, in_kibibytes.is_some_and(|rise| rise.gain >= LEAST_GROWTH_KIBIBYTES)))
}
