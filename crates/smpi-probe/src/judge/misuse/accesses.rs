//! One-sided calls: whether each has one signature at both ends, and whether two that nothing orders conflict.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smpi_report::{Cause, Finding, Kind, Label, Note};

use super::signatures::Payload;
use super::{Caller, Found};
use crate::layout::{Access, Mode, Side, Unchecked};
use crate::stacks::{Resolver, View};

/// A set of ranks, and one of them.
type Target = (u64, u64);

struct Line {
    caller: Caller,
    access: Access,
    at_target: Payload,
}

/// So many earlier accesses are searched for one that conflicts, since all ranks may accumulate to one place.
const MOST_COMPARED: usize = 64;

#[derive(Default)]
pub(super) struct Accesses {
    lines: BTreeMap<Target, Vec<Line>>,
    is_partial: bool,
    /// Of all its windows.
    units: BTreeMap<Target, BTreeSet<u32>>,
}

impl Accesses {
    pub(super) fn add(&mut self, view: &View<'_>, resolver: &mut Resolver, found: &mut Found) {
        let record = view.record;
        self.is_partial |= record.is_unchecked(Unchecked::Accesses);
        for window in &record.windows {
            self.units.entry((window.members, window.rank)).or_default().insert(window.unit as u32);
        }
        for &access in &record.accesses {
            let caller = Caller::new(view, resolver, access.stack, access.call);
            let [origin, target] =
                [access.at_origin, access.at_target].map(|payload| Payload::of(record, payload));
            if let Some(mismatch) = origin.mismatch(&target) {
                let message =
                    format!("the origin has {}, and the target {}", mismatch.names[0], mismatch.names[1]);
                found.add_mismatch(
                    &mismatch,
                    caller.against(&caller, Kind::Win, Cause::Mismatch, message, resolver),
                );
            }
            let line = Line { caller, access, at_target: target };
            if access.is_repeated != 0 && access.mode == Mode::Write {
                found.findings.push(conflict(&line, &line, false, resolver));
            }
            self.lines.entry((access.members, access.target)).or_default().push(line);
        }
    }

    pub(super) fn finish(mut self, resolver: &Resolver, found: &mut Found) {
        for (target, mut lines) in self.lines {
            let units = self.units.remove(&target).unwrap_or_default();
            // The largest keeps the targets furthest apart, but does not tell their bytes.
            let unit = Unit { bytes: units.last().copied().unwrap_or(u32::MAX), is_exact: units.len() == 1 };
            lines.retain(|line| unit.is_exact || line.access.side == Side::Target);
            lines.sort_by_key(|line| line.bytes(unit).start);
            drop_explained_changes(&mut lines, unit, self.is_partial);
            // By epoch or stretch, with whether it is the second.
            let mut concurrent = BTreeMap::<(u64, bool), Vec<usize>>::new();
            for (index, Line { access, .. }) in
                lines.iter().enumerate().filter(|(_, it)| it.access.is_dense != 0)
            {
                let times =
                    [(access.first_epoch, false), (access.last_epoch, false), (access.lone_stretch, true)];
                for time in BTreeSet::from(times).into_iter().filter(|time| time.0 != 0) {
                    concurrent.entry(time).or_default().push(index);
                }
            }
            let mut blamed = BTreeMap::new();
            for ((_, is_stretch), indices) in concurrent {
                for (line, other) in clashes(&lines, &indices, unit, is_stretch) {
                    blamed
                        .entry(line)
                        .or_insert_with(|| conflict(&lines[line], &lines[other], is_stretch, resolver));
                }
            }
            found.findings.extend(blamed.into_values());
        }
    }
}

/// That of the displacements at a target.
#[derive(Clone, Copy)]
struct Unit {
    bytes: u32,
    is_exact: bool,
}

impl Line {
    /// Of one with gaps, all that may follow its start.
    fn bytes(&self, unit: Unit) -> Range<i128> {
        let Access { displacement, offset, is_dense, at_origin, at_target, .. } = self.access;
        let start = i128::from(displacement as i64) * i128::from(unit.bytes) + i128::from(offset as i64);
        start..start + i128::from(if is_dense != 0 { at_origin.bytes.min(at_target.bytes) } else { u64::MAX })
    }

    /// For two that share a byte.
    fn conflicts_with(&self, other: &Line, unit: Unit) -> bool {
        let (own, its) = (self.access.mode, other.access.mode);
        match (own.min(its), own.max(its)) {
            (Mode::Read, Mode::Read | Mode::Fetch) => false,
            (Mode::Read | Mode::Write, _) => true,
            // Accumulates are atomic only element by element, for one type.
            _ => {
                let distance = self.bytes(unit).start - other.bytes(unit).start;
                let size = self.at_target.element_size().filter(|_| unit.is_exact);
                size.is_some_and(|size| {
                    distance % i128::from(size) != 0 && other.at_target.element_size() == Some(size)
                }) || self.at_target.mismatch(&other.at_target).is_some_and(|it| !it.is_harmless)
            }
        }
    }
}

/// The pairs among `concurrent` that conflict, each with the one to blame first. `lines` are sorted by their starts.
fn clashes(lines: &[Line], concurrent: &[usize], unit: Unit, is_stretch: bool) -> Vec<(usize, usize)> {
    // For each mode, those that may reach as far as the next one starts.
    let (mut open, mut pairs) = (BTreeMap::<Mode, Vec<usize>>::new(), Vec::new());
    for &index in concurrent {
        let line = &lines[index];
        let reaches = |&other: &usize| lines[other].bytes(unit).end > line.bytes(unit).start;
        // A rank's calls in a stretch may be in order, and one may put a part of its window onto itself.
        let is_rival = |other: &Line| {
            other.caller.rank != line.caller.rank
                || !is_stretch && [line.access.side, other.access.side] == [Side::Target; 2]
        };
        let clashes = |other: &usize| {
            reaches(other) && is_rival(&lines[*other]) && line.conflicts_with(&lines[*other], unit)
        };
        for others in open.values_mut() {
            others.truncate(others.iter().rposition(reaches).map_or(0, |last| last + 1));
            let other = others.iter().copied().rev().take(MOST_COMPARED).find(clashes);
            pairs.extend(other.map(|other| {
                if lines[other].access.side < line.access.side { (other, index) } else { (index, other) }
            }));
        }
        open.entry(line.access.mode).or_default().push(index);
    }
    pairs
}

/// Changed bytes are the program's stores only if no call ever writes there. `lines` are sorted by their starts.
fn drop_explained_changes(lines: &mut Vec<Line>, unit: Unit, is_partial: bool) {
    let writes = lines.iter().filter(|line| line.access.side < Side::Store && line.access.mode != Mode::Read);
    // Each start, with the furthest end up to it.
    let reach = Vec::from_iter(writes.map(|line| line.bytes(unit)).scan(i128::MIN, |end, bytes| {
        *end = bytes.end.max(*end);
        Some(bytes.start..*end)
    }));
    let is_explained = |bytes: Range<i128>| {
        reach[..reach.partition_point(|it| it.start < bytes.end)]
            .last()
            .is_some_and(|it| it.end > bytes.start)
    };
    lines.retain(|line| line.access.side != Side::Change || !is_partial && !is_explained(line.bytes(unit)));
}

fn conflict(line: &Line, other: &Line, is_stretch: bool, resolver: &Resolver) -> Finding {
    const SYNCHRONISE: &str = "synchronise the two ranks between the accesses";
    let place = format!("displacement {} of rank {}", line.access.displacement, line.access.target);
    let (message, help) = match other.access.side {
        Side::Target if line.access.mode.min(other.access.mode) >= Mode::Update => (
            format!("two accumulates meet with different elements, at {place}"),
            Some("use one basic datatype for these bytes, with the same boundaries"),
        ),
        Side::Target if is_stretch => {
            (format!("two accesses that nothing orders conflict, at {place}"), Some(SYNCHRONISE))
        }
        Side::Target => (format!("two accesses of one epoch conflict, at {place}"), None),
        Side::Origin => (
            format!("an access at {place} conflicts with the buffer of that rank's own call"),
            Some(SYNCHRONISE),
        ),
        Side::Store | Side::Change => (
            format!(
                "an access at {place} conflicts with a store that the program makes there, before the other call"
            ),
            Some(SYNCHRONISE),
        ),
    };
    let mut finding = line.caller.against(&other.caller, Kind::Win, Cause::Conflict, message, resolver);
    finding.notes.extend(help.map(|help| Note::new(Label::Help, None, help)));
    finding
}
