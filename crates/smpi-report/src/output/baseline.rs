//! A baseline: an earlier report, whose findings are paired with today's, job by job.
//!
//! Each old finding vouches for one new finding at most. Line numbers only break ties.

mod allowance;
mod causeless;
mod jobs;
mod likeness;
mod write;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(super) use self::allowance::Excess;
use self::allowance::excess;
use self::jobs::Classes;
pub(super) use self::likeness::details;
pub(super) use self::write::render;
use super::{input, topic};
use crate::excuse::{Excuse, Listed};
use crate::{Amount, CaseReport, Check, Finding, InputError, Report};

pub(super) struct Baseline {
    pub(super) file: String,
    /// Split by job.
    report: Box<Report>,
}

/// How a finding stands against the baseline.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Known,
    Larger(Excess),
    New,
}

/// A finding of either report.
#[derive(Clone, Copy)]
struct Member<'a> {
    /// Its position among those of its report.
    position: usize,
    case: Option<&'a str>,
    finding: &'a Finding,
    amount: Amount,
}

/// What the comparison has settled so far.
struct Pairing {
    /// For each of today's findings.
    standings: Vec<Standing>,
    /// For each old finding, the standing of the one that it was paired with.
    partners: Vec<Option<Standing>>,
}

impl Baseline {
    pub(super) fn read(path: &Path) -> Result<Baseline, InputError> {
        let mut report = Box::new(input::read_report(path)?);
        report.split_by_job();
        Ok(Baseline { file: path.display().to_string(), report })
    }

    /// The standing of each of `report.listed()`, and the old findings that are gone. `report` is split by job.
    pub(super) fn compare(&self, report: &Report) -> (Vec<Standing>, Vec<Listed>) {
        let (old, new) = (members(known(&self.report)), members(report.listed()));
        let classes = Classes::new(&self.report.jobs, &report.jobs);
        let mut pairing =
            Pairing { standings: vec![Standing::New; new.len()], partners: vec![None; old.len()] };
        for [old, new] in likeness::groups([(&old, &self.report), (&new, report)]) {
            pairing.pair_by_job(old, new, &classes);
        }
        causeless::vouch([(&old, &self.report), (&new, report)], &mut pairing);

        // What one job no longer shows is not fixed while another does.
        let is_paired = |member: &&Member<'_>| pairing.partners[member.position].is_some();
        let of_jobs = old.iter().filter(is_paired).filter(|it| it.finding.job().is_some());
        let still_shown: BTreeSet<_> = of_jobs.map(|it| it.finding.identity()).collect();
        let gone = old.iter().filter(|it| !is_paired(it) && !still_shown.contains(&it.finding.identity()));
        let fixed = gone.filter(|it| classes.missing() == 0 && self.would_have_shown(it.case, report));
        let fixed = fixed.map(|it| Listed { case: it.case.map(str::to_owned), finding: it.finding.clone() });
        let fixed = fixed.collect();
        (pairing.standings, fixed)
    }

    /// How many of its jobs `report` did not run to their end.
    pub(super) fn missing_jobs(&self, report: &Report) -> usize {
        Classes::new(&self.report.jobs, &report.jobs).missing()
    }

    /// Whether `report` may take this one's place, which needs a run that got as far.
    pub(super) fn is_covered_by(&self, report: &Report) -> bool {
        let program = report.cases.is_empty().then_some(None);
        let mut cases = known(&self.report).map(|(case, _)| case).chain(program);
        self.missing_jobs(report) == 0 && cases.all(|case| self.would_have_shown(case, report))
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

/// The findings that `report` vouches for as a baseline, each with its case.
fn known(report: &Report) -> impl Iterator<Item = (Option<&str>, &Finding)> {
    let carried = report.excused.iter().filter(|excused| excused.by == Excuse::Baseline);
    let carried = carried.map(|excused| (excused.listed.case.as_deref(), &excused.listed.finding));
    report.listed().chain(carried).filter(|(_, finding)| topic::fits_baseline(finding))
}

fn members<'a>(listed: impl Iterator<Item = (Option<&'a str>, &'a Finding)>) -> Vec<Member<'a>> {
    let member = |(position, (case, finding)): (usize, (_, &'a Finding))| Member {
        position,
        case,
        finding,
        amount: finding.amount(),
    };
    listed.enumerate().map(member).collect()
}

impl Member<'_> {
    fn against(&self, old: Amount) -> Standing {
        excess(self.finding, self.amount, old).map_or(Standing::Known, Standing::Larger)
    }
}

impl Pairing {
    /// Settles findings that are alike. Each job is held to its own old figures, and a new job to the largest.
    fn pair_by_job(&mut self, old: Vec<Member<'_>>, new: Vec<Member<'_>>, classes: &Classes<'_>) {
        let mut by_class = BTreeMap::<_, [Vec<_>; 2]>::new();
        for (side, members) in [&old, &new].into_iter().enumerate() {
            for &member in members {
                by_class.entry(classes.of(side, member.finding.job())).or_default()[side].push(member);
            }
        }
        for (class, [old_of_class, new]) in by_class {
            if classes.can_pair(class) {
                self.pair(old_of_class, new);
            } else {
                self.hold_to_largest(if old_of_class.is_empty() { &old } else { &old_of_class }, &new);
            }
        }
    }

    fn pair(&mut self, mut old: Vec<Member<'_>>, mut new: Vec<Member<'_>>) {
        // First those that have not changed at all, then those that have only moved.
        for with_line in [true, false] {
            let key = |member: &Member<'_>| (member.amount, with_line.then_some(member.finding.place.line));
            let mut waiting = BTreeMap::<_, Vec<_>>::new();
            old.drain(..).rev().for_each(|member| waiting.entry(key(&member)).or_default().push(member));
            new.retain(|member| self.settle(member, waiting.get_mut(&key(member)).and_then(Vec::pop)));
            old.extend(waiting.into_values().flatten());
        }

        // Then those that shrank or wavered. Whatever fits under no old finding has grown, or is new.
        old.sort_by_key(|member| member.amount);
        new.sort_by_key(|member| Reverse(member.amount));
        new.retain(|member| {
            self.settle(member, old.pop_if(|largest| member.against(largest.amount) == Standing::Known))
        });
        new.retain(|member| self.settle(member, old.pop()));
    }

    /// Pairs `new` with `old`, if there is one. Returns whether `new` is left over.
    fn settle(&mut self, new: &Member<'_>, old: Option<Member<'_>>) -> bool {
        let Some(old) = old else { return true };
        self.standings[new.position] = new.against(old.amount);
        self.partners[old.position] = Some(self.standings[new.position]);
        false
    }

    fn hold_to_largest(&mut self, old: &[Member<'_>], new: &[Member<'_>]) {
        let Some(largest) = old.iter().map(|it| it.amount).reduce(allowance::larger) else { return };
        for member in new {
            let standing = member.against(allowance::for_more_ranks(largest, member.amount));
            self.standings[member.position] = standing;
        }
        if !new.is_empty() {
            old.iter().for_each(|old| self.partners[old.position] = Some(Standing::Known));
        }
    }
}
