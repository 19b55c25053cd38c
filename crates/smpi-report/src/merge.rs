//! One report from those of many jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use crate::excuse::{Excused, Listed};
use crate::{Cause, Collector, Finding, Frame, Job, Report, Share, Verdict};

/// For each file, its path from the top of its checkout.
type CheckoutPaths = BTreeMap<String, String>;

/// A call as any build and machine names it: function, file or else module, and line.
type PortableFrame<'a> = (&'a str, &'a str, u32);

impl Report {
    /// Marks this as the report of `job`, so that it can be merged with others.
    pub fn of_job(mut self, mut job: Job) -> Report {
        let excused = self.excused.iter_mut().filter(|it| it.listed.case.is_none());
        let excused = excused.map(|it| &mut it.listed.finding);
        for finding in self.findings.iter_mut().chain(&mut self.remarks).chain(excused) {
            finding.jobs = vec![Share { job: job.clone(), amount: finding.amount(), stack: Vec::new() }];
            finding.rerun.clone_from(&job.rerun);
        }
        job.failure =
            self.failure.as_ref().map(|failure| format!("rank {} {}", failure.rank, failure.message));
        self.jobs = vec![job];
        self
    }

    /// Leaves the failure to its job, which may have been meant to fail. What was not yet due is then no finding.
    pub fn tolerate_failure(&mut self) {
        if self.failure.take().is_some() {
            self.findings.retain(|finding| finding.cause != Cause::StillLive);
            self.remarks.retain(|remark| remark.cause != Cause::StillLive);
            self.verdict = Verdict::of(&self.findings, None);
        }
    }

    /// One report with each cause once, and the jobs that show it. The order of `reports` does not matter.
    pub fn merge(reports: impl IntoIterator<Item = Report>) -> Report {
        let mut reports = Vec::from_iter(reports);
        reports.sort_by(|a, b| a.jobs.cmp(&b.jobs));
        let mut reports = reports.into_iter();
        let mut all = reports.next().unwrap_or_else(|| Report::new(Vec::new(), None));
        for report in reports {
            all.append(report);
        }
        all.jobs.sort();
        for lines in [&mut all.notes, &mut all.unchecked] {
            let mut seen = BTreeSet::new();
            lines.retain(|line| seen.insert(line.clone()));
        }
        all.split_by_job();
        all.join_jobs();
        all
    }

    fn append(&mut self, other: Report) {
        self.verdict = self.verdict.max(other.verdict);
        self.simulated_seconds = None;
        self.failure = self.failure.take().or(other.failure);
        if self.snapshot_diff.is_none() {
            self.snapshot_diff = other.snapshot_diff;
            self.snapshot_changes = other.snapshot_changes;
        }
        self.baseline = self.baseline.take().or(other.baseline);
        self.findings.extend(other.findings);
        self.remarks.extend(other.remarks);
        self.notes.extend(other.notes);
        self.unchecked.extend(other.unchecked);
        self.jobs.extend(other.jobs);
        self.cases.extend(other.cases);
        self.excused.extend(other.excused);
        self.fixed.extend(other.fixed);
        self.checkout_paths.extend(other.checkout_paths);
        self.source_lines.extend(other.source_lines);
        for new in other.suppressions {
            match self.suppressions.iter_mut().find(|old| old.place == new.place) {
                Some(old) => old.matched = old.matched.max(new.matched),
                None => self.suppressions.push(new),
            }
        }
    }

    /// Gives each job its own findings, so that they can be excused one by one.
    pub(crate) fn split_by_job(&mut self) {
        self.regroup(|findings, _| findings.into_iter().flat_map(Finding::split_by_job).collect());
    }

    /// Undoes [`Report::split_by_job`].
    pub(crate) fn join_jobs(&mut self) {
        self.regroup(join);
    }

    fn regroup(&mut self, regroup: impl Fn(Vec<Finding>, &CheckoutPaths) -> Vec<Finding>) {
        let regroup = |findings| regroup(findings, &self.checkout_paths);
        self.findings = regroup(mem::take(&mut self.findings));
        self.remarks = regroup(mem::take(&mut self.remarks));
        let listed = |findings| regroup(findings).into_iter().map(|finding| Listed { case: None, finding });
        let fixed =
            self.fixed.extract_if(.., |it| !it.finding.jobs.is_empty()).map(|it| it.finding).collect();
        self.fixed.extend(listed(fixed));
        let mut by_excuse = BTreeMap::<_, Vec<_>>::new();
        for Excused { by, reason, listed } in
            self.excused.extract_if(.., |it| !it.listed.finding.jobs.is_empty())
        {
            by_excuse.entry((by, reason)).or_default().push(listed.finding);
        }
        for ((by, reason), findings) in by_excuse {
            self.excused.extend(listed(findings).map(|listed| Excused {
                by,
                reason: reason.clone(),
                listed,
            }));
        }
    }
}

/// Sums the findings of single jobs that have one cause. Each is given the stack of the largest, and keeps its own
/// in its share.
pub(crate) fn join(findings: Vec<Finding>, paths: &CheckoutPaths) -> Vec<Finding> {
    let (mut parts, mut others): (Vec<_>, Vec<_>) = findings.into_iter().partition(|it| it.job().is_some());
    parts.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.job().cmp(&b.job())));
    for (part, lead) in leads(&parts, paths).into_iter().enumerate() {
        if parts[part].identifying_frames() != parts[lead].identifying_frames() {
            parts[part].jobs[0].stack = parts[part].identifying_frames().to_vec();
            parts[part].stack = parts[lead].stack.clone();
        }
        parts[part].place = parts[lead].place.clone();
    }
    others.extend(Collector::from_iter(parts).finish());
    others
}

/// For each of `parts`, the position of the first with the same cause.
///
/// Within one program, another caller is another cause. But the test programs of a library all reach its leak from
/// their own `main`, so between programs the frames in that file do not count.
fn leads(parts: &[Finding], paths: &CheckoutPaths) -> Vec<usize> {
    let stacks: Vec<_> = parts.iter().map(|part| portable_stack(part, paths)).collect();
    let key = |position: usize, depth: usize| {
        let Finding { check, kind, owner, call, place, .. } = &parts[position];
        (check, kind, owner, call, portable(&place.file, paths), place.line, &stacks[position][..depth])
    };
    let driver = |position: usize| stacks[position].last().map(|frame| frame.1);
    let below_driver = |position: usize| {
        let stack = &stacks[position];
        stack.iter().rposition(|frame| Some(frame.1) != driver(position)).map_or(stack.len(), |last| last + 1)
    };
    let mut drivers = BTreeMap::<_, BTreeSet<_>>::new();
    for position in 0..parts.len() {
        drivers.entry(key(position, below_driver(position))).or_default().insert(driver(position));
    }
    let mut firsts = BTreeMap::new();
    let lead = |position: usize| {
        let shared = key(position, below_driver(position));
        let cause = if drivers[&shared].len() > 1 { shared } else { key(position, stacks[position].len()) };
        *firsts.entry(cause).or_insert(position)
    };
    (0..parts.len()).map(lead).collect()
}

fn portable_stack<'a>(finding: &'a Finding, paths: &'a CheckoutPaths) -> Vec<PortableFrame<'a>> {
    let describe = |frame: &'a Frame| {
        let file = portable(&frame.place.file, paths);
        (&*frame.function, if file.is_empty() { frame.module_name() } else { file }, frame.place.line)
    };
    finding.own_frames().map(describe).collect()
}

fn portable<'a>(file: &'a str, paths: &'a CheckoutPaths) -> &'a str {
    paths.get(file).map_or(file, String::as_str)
}
