//! `--write-baseline`: a report cut down to what a comparison reads, in an order that a change to the code keeps.

use std::collections::BTreeMap;

use super::jobs::portable_words;
use super::known;
use crate::finding::file_name;
use crate::merge::join;
use crate::output::lookup::source_text;
use crate::{CaseReport, Finding, Frame, Job, Label, Note, Place, Report, Verdict};

pub(in crate::output) fn render(report: &Report) -> String {
    let mut by_case = BTreeMap::<_, Vec<_>>::new();
    for (case, finding) in known(report) {
        let parts = finding.clone().split_by_job().into_iter().map(|part| cut_down(part, report));
        by_case.entry(case).or_default().extend(parts);
    }
    let mut baseline = Report::new(sorted(by_case.remove(&None).unwrap_or_default()), None);
    for case in &report.cases {
        let Some(findings) = by_case.remove(&Some(&*case.name)).map(sorted) else { continue };
        let (failing_run, verdict) = (case.failing_run.clone(), Verdict::Findings);
        baseline.cases.push(CaseReport { findings, failing_run, verdict, ..CaseReport::new(&case.name) });
        baseline.verdict = verdict;
    }
    baseline.jobs = report.jobs.iter().map(portable_job).collect();
    baseline.jobs.sort();
    let files = known(report).filter_map(|(_, finding)| report.checkout_paths.get(&finding.place.file));
    baseline.checkout_paths = files.map(|path| (path.clone(), path.clone())).collect();
    baseline.to_json()
}

fn sorted(parts: Vec<Finding>) -> Vec<Finding> {
    let mut findings = join(parts, &BTreeMap::new());
    findings.sort_by_cached_key(|it| (it.place.clone(), it.identity(), it.count));
    findings
}

/// The finding of one job or run, without what differs between machines.
fn cut_down(mut finding: Finding, report: &Report) -> Finding {
    let portable = |Place { file, line, .. }: &Place| {
        Place::new(report.checkout_paths.get(file).map_or(file_name(file), String::as_str), *line)
    };
    let frame = |frame: &Frame| Frame {
        function: frame.steady_name().to_owned(),
        module: frame.module_name().to_owned(),
        place: portable(&frame.place),
        is_dependency: frame.is_dependency,
    };
    let source = source_text(&finding, report).map(|text| Note::new(Label::Source, None, text));
    let inside = finding.notes.iter().filter(|note| note.label == Label::Inside);
    let inside = inside.map(|note| Note::new(Label::Inside, note.place.as_ref().map(portable), ""));
    let amount = finding.amount();
    finding.jobs.iter_mut().for_each(|share| share.job = portable_job(&share.job));
    Finding {
        most_live: amount.most_live,
        piles_up: amount.piles_up,
        place: portable(&finding.place),
        message: String::new(),
        notes: source.into_iter().chain(inside).collect(),
        stack: finding.own_frames().map(frame).collect(),
        ranks: Vec::new(),
        history: None,
        rerun: None,
        ..finding
    }
}

fn portable_job(job: &Job) -> Job {
    let command = Vec::from_iter(portable_words(job)).join(" ");
    let failure = job.failure.as_ref().map(|_| "did not end well".to_owned());
    Job { command, failure, rerun: None, ..job.clone() }
}
