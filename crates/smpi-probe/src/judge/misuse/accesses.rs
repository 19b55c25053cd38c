//! One-sided calls: whether each has one signature at both ends, and whether two in one epoch conflict.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use smpi_report::{Cause, Finding, Kind};

use super::signatures::Payload;
use super::{Caller, Found};
use crate::layout::{Access, Mode};
use crate::stacks::{Resolver, View};

/// A set of ranks, and one of them.
type Target = (u64, u64);
type Line = (Caller, Access);

#[derive(Default)]
pub(super) struct Accesses {
    by_epoch: BTreeMap<(Target, u64), Vec<Rc<Line>>>,
    /// Of several windows the largest, which keeps ranges furthest apart.
    units: BTreeMap<Target, u64>,
}

impl Accesses {
    pub(super) fn add(&mut self, view: &View<'_>, resolver: &mut Resolver, found: &mut Found) {
        let record = view.record;
        for window in &record.windows {
            let unit = self.units.entry((window.members, window.rank)).or_default();
            *unit = window.unit.max(*unit);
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
            if access.is_repeated != 0 && access.mode == Mode::Write {
                found.findings.push(conflict(&caller, &caller, access, resolver));
            }
            let line = Rc::new((caller, access));
            for epoch in BTreeSet::from([access.first_epoch, access.last_epoch])
                .into_iter()
                .filter(|_| access.is_dense != 0)
            {
                self.by_epoch
                    .entry(((access.members, access.target), epoch))
                    .or_default()
                    .push(Rc::clone(&line));
            }
        }
    }

    pub(super) fn finish(self, resolver: &Resolver, found: &mut Found) {
        for ((target, _), mut lines) in self.by_epoch {
            let unit = self.units.get(&target).copied().unwrap_or(u32::MAX.into());
            let start = |access: &Access| {
                i128::from(access.displacement as i64) * i128::from(unit as u32)
                    + i128::from(access.offset as i64)
            };
            lines.sort_by_key(|line| start(&line.1));
            // For each mode, the access so far that reaches furthest.
            let mut furthest = BTreeMap::<Mode, (i128, &Line)>::new();
            for line in &lines {
                let (caller, access) = &**line;
                let meets = |(mode, (end, _)): &(&Mode, &(i128, &Line))| {
                    *end > start(access) && conflicts(**mode, access.mode)
                };
                if let Some((_, (_, other))) = furthest.iter().find(meets) {
                    found.findings.push(conflict(caller, &other.0, *access, resolver));
                }
                let end = start(access) + i128::from(access.at_origin.bytes.min(access.at_target.bytes));
                if furthest.get(&access.mode).is_none_or(|known| known.0 < end) {
                    furthest.insert(access.mode, (end, line));
                }
            }
        }
    }
}

fn conflicts(a: Mode, b: Mode) -> bool {
    matches!((a.min(b), a.max(b)), (Mode::Read, Mode::Write | Mode::Update) | (Mode::Write, _))
}

fn conflict(caller: &Caller, other: &Caller, access: Access, resolver: &Resolver) -> Finding {
    let message = format!(
        "two accesses of one epoch conflict, at displacement {} of rank {}",
        access.displacement, access.target
    );
    caller.against(other, Kind::Win, Cause::Conflict, message, resolver)
}
