//! A baseline: an earlier report, whose findings are paired with today's.
//!
//! Each old finding vouches for one new finding at most. Line numbers only break ties.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use crate::Label;
use crate::{Check, Finding, Frame, InputError};
use serde::Deserialize;

use super::lookup::source_line;
use super::{input, topic};
use crate::excuse::{Excuse, Listed};
use crate::report::FORMAT;
use crate::{CaseReport, Report};

const MOST_MEBIBYTES: u64 = 512;

pub(super) struct Baseline {
    pub(super) file: String,
    report: Box<Report>,
}

/// How a finding stands against the baseline.
#[derive(Clone, Copy)]
pub(super) enum Standing {
    Known,
    Larger { old_count: u64, old_bytes: u64 },
    New,
}

/// A finding of either report, with what tells it from others of the same call in a file of the same name.
struct Member<'a> {
    /// Its position in today's report. The baseline's findings have none.
    position: Option<usize>,
    finding: &'a Finding,
    /// The path in the checkout, the stack's functions and the source line, where the report has them.
    details: [Option<String>; 3],
}

impl Baseline {
    pub(super) fn read(path: &Path) -> Result<Baseline, InputError> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object with a `format`")]
        struct Version {
            format: u64,
        }
        let text = input::read(path, MOST_MEBIBYTES)?;
        let refuse = |error: serde_json::Error| {
            let cause = error.to_string().replace(&format!(" at line {} column", error.line()), " at column");
            input::error(path, Some(error.line()), &format!("not a report as --json writes it: {cause}"))
        };
        let Version { format } = serde_json::from_str(&text).map_err(refuse)?;
        if !(1..=u64::from(FORMAT)).contains(&format) {
            let advice =
                if format == 0 { "" } else { "; a newer smpi wrote it, so upgrade or make a new baseline" };
            let cause =
                format!("the report has format {format}, but this smpi reads format {FORMAT}{advice}");
            return Err(input::error(path, None, &cause));
        }
        let report = serde_json::from_str(&text).map_err(refuse)?;
        Ok(Baseline { file: path.display().to_string(), report })
    }

    /// The standing of each of `report.listed()`, and the old findings that are gone.
    pub(super) fn compare(&self, report: &Report) -> (Vec<Standing>, Vec<Listed>) {
        let old = self.known().map(|listed| (None, listed, &*self.report));
        let new = report.listed().enumerate().map(|(position, listed)| (Some(position), listed, report));
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for (position, (case, finding), report) in old.chain(new) {
            let family = (case, finding.check, finding.kind, &finding.call, file_name(&finding.place.file));
            families.entry(family).or_default().push(Member::new(position, finding, report));
        }

        let (mut standings, mut fixed) = (vec![Standing::New; report.listed().count()], Vec::new());
        for ((case, ..), family) in families {
            let gone: Vec<_> =
                split_by_details(family).flat_map(|alike| pair(alike, &mut standings)).collect();
            if !gone.is_empty() && self.would_have_shown(case, report) {
                let listed =
                    |finding: &Finding| Listed { case: case.map(str::to_owned), finding: finding.clone() };
                fixed.extend(gone.into_iter().map(listed));
            }
        }
        (standings, fixed)
    }

    /// Whether `report` may take this one's place, which needs a run that got as far.
    pub(super) fn is_covered_by(&self, report: &Report) -> bool {
        let program = report.cases.is_empty().then_some(None);
        self.known().map(|(case, _)| case).chain(program).all(|case| self.would_have_shown(case, report))
    }

    /// The findings that it vouches for, each with its case.
    fn known(&self) -> impl Iterator<Item = (Option<&str>, &Finding)> {
        let carried = self.report.excused.iter().filter(|excused| excused.by == Excuse::Baseline);
        let carried = carried.map(|excused| (excused.listed.case.as_deref(), &excused.listed.finding));
        self.report.listed().chain(carried).filter(|(_, finding)| topic::is_excusable(finding))
    }

    /// A run that stopped early, or a case that was left out, says nothing of what is fixed.
    fn would_have_shown(&self, case: Option<&str>, report: &Report) -> bool {
        let is_stuck = |findings: &[Finding]| findings.iter().any(|finding| finding.check == Check::Deadlock);
        let Some(name) = case else {
            return report.cases.is_empty() && report.failure.is_none() && !is_stuck(&report.findings);
        };
        let [old, new] =
            [&*self.report, report].map(|report| report.cases.iter().find(|case| case.name == name));
        new.is_some_and(|CaseReport { failure, findings, failing_run, .. }| {
            let stops_as_before = old.is_some_and(|old| old.failing_run == *failing_run);
            failure.is_none() && !is_stuck(findings) && (failing_run.is_none() || stops_as_before)
        })
    }
}

impl<'a> Member<'a> {
    fn new(position: Option<usize>, finding: &'a Finding, report: &Report) -> Member<'a> {
        // Without symbols a function is an offset, which moves with every build.
        let function = |frame: &'a Frame| {
            if frame.function.starts_with("0x") { file_name(&frame.module) } else { frame.function.as_str() }
        };
        let inside = finding.notes.iter().filter(|note| note.label == Label::Inside);
        let inside = inside.filter_map(|note| Some(file_name(&note.place.as_ref()?.file)));
        let functions: Vec<_> = inside.chain(finding.stack.iter().map(function)).collect();
        let read_later = || report.source_lines.get(&finding.place.to_string()).map(String::as_str);
        let details = [
            report.checkout_paths.get(&finding.place.file).cloned(),
            (!functions.is_empty()).then(|| functions.join("\n")),
            source_line(finding).or_else(read_later).map(|line| line.split_whitespace().collect()),
        ];
        Member { position, finding, details }
    }

    fn size(&self) -> (u64, u64) {
        (self.finding.count, self.finding.bytes)
    }
}

/// A detail counts only if all have it, since either report may lack sources, stacks or a checkout.
fn split_by_details(family: Vec<Member<'_>>) -> impl Iterator<Item = Vec<Member<'_>>> {
    let is_shared = [0, 1, 2].map(|detail| family.iter().all(|member| member.details[detail].is_some()));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for mut member in family {
        let details = [0, 1, 2].map(|detail| member.details[detail].take().filter(|_| is_shared[detail]));
        groups.entry(details).or_default().push(member);
    }
    groups.into_values()
}

/// Pairs the old and new among findings that are alike, and returns the old ones left over.
fn pair<'a>(alike: Vec<Member<'a>>, standings: &mut [Standing]) -> Vec<&'a Finding> {
    let (mut new, mut old): (Vec<_>, Vec<_>) =
        alike.into_iter().partition(|member| member.position.is_some());
    let mut set =
        |member: &Member<'_>, standing| member.position.into_iter().for_each(|at| standings[at] = standing);

    // First those that have not changed at all, then those that have only moved.
    for with_line in [true, false] {
        let key = |member: &Member<'_>| (member.size(), with_line.then_some(member.finding.place.line));
        let mut waiting = BTreeMap::<_, Vec<_>>::new();
        old.drain(..).rev().for_each(|member| waiting.entry(key(&member)).or_default().push(member));
        new.extract_if(.., |member| waiting.get_mut(&key(member)).and_then(Vec::pop).is_some())
            .for_each(|member| set(&member, Standing::Known));
        old.extend(waiting.into_values().flatten());
    }

    // Then those that shrank. Whatever fits under no old finding has grown, or is new.
    old.sort_by_key(Member::size);
    new.sort_by_key(|member| Reverse(member.size()));
    let fits =
        |new: &Member<'_>, old: &Member<'_>| new.size().0 <= old.size().0 && new.size().1 <= old.size().1;
    new.extract_if(.., |member| old.pop_if(|largest| fits(member, largest)).is_some())
        .for_each(|member| set(&member, Standing::Known));
    for member in &new {
        let Some(largest) = old.pop() else { break };
        let (old_count, old_bytes) = largest.size();
        set(
            member,
            if fits(member, &largest) { Standing::Known } else { Standing::Larger { old_count, old_bytes } },
        );
    }
    old.into_iter().map(|member| member.finding).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
