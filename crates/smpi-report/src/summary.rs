//! A report in a few lines: the verdict, and the account of baselines and suppressions. Every format shows them.

use crate::excuse::{Excuse, Listed, SuppressionUse};
use crate::text::{counted, headline};
use crate::{Check, Finding, Report, Verdict};

const MOST_FIXED: usize = 50;
const MOST_STOPPED: usize = 10;

/// The verdict with its figures, in words that are all our own.
pub(crate) fn summary(report: &Report) -> String {
    let findings = counted(report.findings.len(), "finding");
    let cases = counted(report.cases.len(), "case");
    let runs = counted(report.cases.iter().map(|case| case.runs as usize).sum(), "run");
    let failing = report.cases.iter().filter(|case| case.verdict != Verdict::Clean).count();
    let verdict = match (report.verdict, report.cases.is_empty()) {
        (Verdict::Clean, true) => "clean".to_owned(),
        (Verdict::Findings, true) => findings,
        (Verdict::Failed, true) => format!("the program failed; {findings} so far"),
        (Verdict::Clean, false) => format!("clean: {cases}, {runs}"),
        (_, false) if failing == 0 => format!("{findings} outside the {cases}"),
        (_, false) => format!("{failing} of {cases} failed, in {runs}"),
    };
    let verdict = match report.jobs.len() {
        0 | 1 => verdict,
        jobs if report.verdict == Verdict::Clean => format!("{verdict}: {jobs} jobs"),
        jobs => format!("{verdict} in {jobs} jobs"),
    };
    let excused = |by| report.excused.iter().filter(|excused| excused.by == by).count();
    let besides = [
        (excused(Excuse::Baseline), "in the baseline"),
        (excused(Excuse::Suppression), "suppressed"),
        (excused(Excuse::Ignore), "ignored"),
        (report.fixed.len(), "fixed"),
    ];
    let besides: Vec<_> =
        besides.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
    if besides.is_empty() { verdict } else { format!("{verdict} ({})", besides.join(", ")) }
}

/// What the verdict does not cover, to follow it on its line.
pub(crate) fn reservations(report: &Report) -> String {
    let stopped = stopped_jobs(report).count();
    let stopped =
        (stopped > 0).then(|| format!("the rest of {} that did not end well", counted(stopped, "job")));
    let unchecked = Vec::from_iter(report.unchecked.iter().cloned().chain(stopped)).join("; ");
    if unchecked.is_empty() { unchecked } else { format!("; not checked: {unchecked}") }
}

/// The jobs that did not end well, each with why, unless the report's own failure says it all.
fn stopped_jobs(report: &Report) -> impl Iterator<Item = String> {
    let jobs = if report.jobs.len() > 1 || report.failure.is_none() { &report.jobs[..] } else { &[] };
    jobs.iter().filter_map(|job| Some(format!("{job}: {}", job.failure.as_ref()?)))
}

/// A label and a line for each fixed finding and stopped job, for the remarks, and for each suppression.
pub(crate) fn accounts(report: &Report) -> Vec<(&'static str, String)> {
    let fixed = |Listed { case, finding }: &Listed| {
        let case = case.as_ref().map_or(String::new(), |case| format!("{case}: "));
        // The line may hold something else by now.
        ("fixed", format!("{case}{} in the baseline", one_line(finding)))
    };
    let mut lines: Vec<_> = report.fixed.iter().take(MOST_FIXED).map(fixed).collect();
    if report.fixed.len() > MOST_FIXED {
        lines.push(("fixed", format!("{} more; --json lists them all", report.fixed.len() - MOST_FIXED)));
    }
    lines.extend(stopped_jobs(report).take(MOST_STOPPED).map(|line| ("stopped", line)));
    if let Some(first) = report.remarks.first() {
        let (count, first) = (report.remarks.len(), one_line(first));
        lines.push(("remarks", format!("{count}, which --strict lists and fails on; the first is {first}")));
    }
    if report.remarks.iter().any(|remark| remark.check == Check::Growth) {
        lines.push(("remarks", "--vary NAME=SHORT,LONG tells a slow rise from a long set-up".to_owned()));
    }
    lines.extend(report.suppressions.iter().map(|SuppressionUse { place, reason, matched }| match matched {
        0 => ("unused suppression", format!("{place}: {reason}")),
        _ => ("suppressed", format!("{} by {place}: {reason}", counted(*matched, "finding"))),
    }));
    lines
}

pub(crate) fn one_line(finding: &Finding) -> String {
    let mut line = format!("{}: {}", finding.check, headline(finding));
    if !finding.call.is_empty() {
        line += &format!(", {}", finding.call);
    }
    if !finding.place.file.is_empty() {
        line += &format!(" at {}", finding.place);
    }
    line
}
