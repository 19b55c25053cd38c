//! What a sweep wants to know of a rank, besides its findings.

use nix::sys::signal::Signal;
use smpi_report::{Check, Samples};

use super::groups::{Group, Groups};
use super::rules::Verdict;
use crate::layout::{Asked, Counted, Phase};
use crate::record::Ending;
use crate::stacks::{Resolver, View};

/// Adds one rank to the `samples` of its job. `is_orderly` holds until a rank shows otherwise.
pub(super) fn add(
    samples: &mut Option<Samples>,
    view: &View<'_>,
    resolver: &mut Resolver,
    groups: &Groups<'_>,
    verdicts: &[Option<Verdict>],
) {
    let record = view.record;
    if !record.is_asked(Asked::Ending) {
        return;
    }
    let is_first = samples.is_none();
    let samples = samples.get_or_insert_default();
    let has_exited =
        record.phase() == Phase::Finalized && matches!(record.ending(), Some(Ending::Exit(_)) | None);
    samples.is_orderly = has_exited && (is_first || samples.is_orderly);
    samples.steps = samples.steps.max(record.header.steps);
    samples.has_given_up |= match record.ending() {
        Some(Ending::Exit(status)) => status != 0 || record.phase() < Phase::Finalized,
        // An assertion may be about the number of ranks, if nothing has happened before it.
        Some(Ending::Crash(signal)) => signal == Signal::SIGABRT as i32 && record.header.steps == 0,
        ending => ending.is_some(),
    };

    for (index, group) in groups.all.iter().enumerate().filter(|_| record.is_asked(Asked::Peaks)) {
        let is_part_of_another =
            group.lost == 0 && !group.held.is_empty() || groups.root_of(index, verdicts).is_some();
        if group.stack.has_own_code && group.counted != Counted::Regrown && !is_part_of_another {
            let mut peak = group.finding(Check::Growth, record, resolver);
            (peak.count, peak.bytes, peak.piles_up) = (group.peak, group.peak_bytes, group.climb.rises > 1);
            peak.history = group.objects_over_steps.history();
            samples.peaks.push(peak);
        }
    }
    for (_, tally) in record
        .tallies
        .iter()
        .filter(|(_, tally)| tally.counted == Counted::Sites && record.is_asked(Asked::Sites))
    {
        let group = Group::new(tally, record, resolver.resolve(view, tally.stack));
        if !group.is_through_library {
            let mut site = group.finding(Check::Leak, record, resolver);
            site.count = tally.objects.value;
            let known = samples.sites.entry(format!("{:x}", record.stack(tally.stack).key)).or_insert(site);
            known.count = known.count.max(tally.objects.value);
        }
    }
}
