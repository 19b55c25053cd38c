//! Baselines of release 0.1.0, whose findings have no `cause`.
//!
//! They have a finding for each stack, named after its innermost frame, which may be a library's. One finding today
//! stands for all of those whose stacks pass through its line, so they vouch for it together.

use std::collections::{BTreeMap, BTreeSet};

use super::likeness::functions;
use super::{Member, Pairing, Standing};
use crate::finding::file_name;
use crate::output::lookup::source_text;
use crate::{Amount, Cause, Check, Finding, Frame, Kind, Label, Report};

/// Settles those of today's findings that no single old one has.
pub(super) fn vouch(
    [(old, old_report), (new, report)]: [(&[Member<'_>], &Report); 2],
    pairing: &mut Pairing,
) {
    let is_spare = |it: &&Member<'_>| pairing.partners[it.position] != Some(Standing::Known);
    let spare = old.iter().filter(is_spare).filter(|it| is_of_objects(it.finding) && !has_cause(it.finding));
    let spare: Vec<_> = spare.collect();
    let mut by_function = BTreeMap::<_, Vec<_>>::new();
    for &member in &spare {
        for function in BTreeSet::from_iter(member.finding.stack.iter().map(Frame::steady_name)) {
            by_function.entry(function).or_default().push(member);
        }
    }
    let behind = |finding: &Finding| -> Vec<&Member<'_>> {
        let function = finding.own_frames().next().filter(|_| is_of_objects(finding) && has_cause(finding));
        let candidates = function.and_then(|frame| by_function.get(frame.steady_name()));
        let candidates = candidates.into_iter().flatten().copied();
        candidates.filter(|old| passes_through((old.finding, old_report), (finding, report))).collect()
    };

    // Findings that the same old ones stand behind share what those allow, within each job.
    let mut used = BTreeMap::<_, (usize, u64)>::new();
    for member in new {
        let behind = behind(member.finding);
        if behind.is_empty() {
            continue;
        }
        behind.iter().for_each(|old| pairing.partners[old.position] = Some(Standing::Known));
        if pairing.standings[member.position] == Standing::Known {
            continue;
        }
        let (findings, count) = used.entry((behind[0].position, member.finding.job())).or_default();
        if *findings < behind.len() {
            let allowed = allowed(member, &behind);
            let left = Amount { count: allowed.count.saturating_sub(*count), ..allowed };
            pairing.standings[member.position] = member.against(left);
            *findings += 1;
            *count = count.saturating_add(member.amount.count);
        }
    }

    // What is now a remark, or is listed under another leak, is not fixed.
    let may_hold_others = report
        .findings
        .iter()
        .chain(&report.remarks)
        .filter(|it| has_cause(it))
        .any(|it| it.is_through_library() || it.note(&Label::Holds).is_some());
    let held = spare.iter().copied().filter(|old| may_hold_others && may_be_held(old.finding));
    for old in report.remarks.iter().flat_map(behind).chain(held) {
        pairing.partners[old.position] = Some(Standing::Known);
    }
}

fn is_of_objects(finding: &Finding) -> bool {
    matches!(finding.check, Check::Leak | Check::Growth) && !finding.stack.is_empty()
}

fn has_cause(finding: &Finding) -> bool {
    finding.cause != Cause::Unstated
}

/// Whether it is a heap block, or was made in a library.
fn may_be_held(old: &Finding) -> bool {
    old.kind == Kind::Memory || old.stack.iter().any(|frame| frame.module != old.stack[0].module)
}

/// Whether the stack of `old` has the call of `new`, from the same callers.
fn passes_through((old, old_report): (&Finding, &Report), (new, report): (&Finding, &Report)) -> bool {
    let own: Vec<_> = new.own_frames().collect();
    let is_same_function = |frame: &Frame| {
        frame.steady_name() == own[0].steady_name()
            && file_name(&frame.place.file) == file_name(&own[0].place.file)
    };
    let Some(depth) = old.stack.iter().position(is_same_function) else { return false };
    let (inner, frame) = (&old.stack[..depth], &old.stack[depth]);
    let is_in_library = new.stack[0].is_dependency;
    if old.check == Check::Growth && new.check == Check::Leak {
        return false;
    }
    let is_same_object = old.kind == new.kind && (old.call == new.call || new.kind == Kind::Memory);
    let is_same_call =
        if is_in_library { !inner.is_empty() || is_same_object } else { inner.is_empty() && is_same_object };

    let paths =
        old_report.checkout_paths.get(&frame.place.file).zip(report.checkout_paths.get(&new.place.file));
    let old_text = source_text(old, old_report).filter(|_| old.place == frame.place);
    let is_same_line = match old_text.zip(source_text(new, report)) {
        Some((old, new)) => {
            old.split_whitespace().flat_map(str::chars).eq(new.split_whitespace().flat_map(str::chars))
        }
        // A library with lines has all its frames in the stack, so the last of them is the call.
        None => inner.last().is_none_or(|called| {
            called.place.file.is_empty()
                || frame.place.line == new.place.line
                || called.function.contains(&new.call)
        }),
    };

    // An old stack does not say which frames are the user's, and a deep one is cut short.
    let is_own = |it: &&Frame| {
        it.module == frame.module || own.iter().any(|own| own.module_name() == it.module_name())
    };
    let is_foreign =
        |it: &&Frame| new.stack.iter().any(|new| new.is_dependency && new.function == it.function);
    let old_callers = functions(old.stack[depth..].iter().filter(|it| is_own(it) && !is_foreign(it)));
    is_same_call
        && is_same_line
        && paths.is_none_or(|(old, new)| old == new)
        && functions(own.iter().copied()).starts_with(&old_callers)
}

/// What the old findings `behind` allow `new`. They cannot bound what they did not count in the same way.
fn allowed(new: &Member<'_>, behind: &[&Member<'_>]) -> Amount {
    let alike: Vec<_> = behind.iter().filter(|old| old.finding.kind == new.finding.kind).collect();
    if alike.is_empty() {
        return new.amount;
    }
    let sum =
        |figure: fn(&Amount) -> u64| alike.iter().map(|old| figure(&old.amount)).fold(0, u64::saturating_add);
    let holds_others = new.finding.is_through_library() || new.finding.note(&Label::Holds).is_some();
    Amount {
        count: sum(|it| it.count),
        bytes: if holds_others { new.amount.bytes } else { sum(|it| it.bytes) },
        most_live: sum(|it| it.most_live),
        piles_up: behind.iter().any(|old| old.amount.piles_up),
    }
}
