//! Sets aside the findings that flags, suppressions or a baseline excuse, and judges what is left.

use std::mem;

use super::baseline::{Baseline, Standing};
use super::suppressions::{self, Ruling, Suppression};
use super::topic::{self, Topic};
use crate::excuse::{Excuse, Excused, Listed};
use crate::{Cause, Finding, Label, Note, Report, Verdict, counted};

/// The text of the `baseline` note on a finding that is new.
pub(super) const NEW: &str = "new";

#[derive(Default)]
pub(super) struct Triage {
    pub(super) is_strict: bool,
    pub(super) ignored: Vec<Topic>,
    pub(super) suppressions: Vec<Suppression>,
    pub(super) baseline: Option<Baseline>,
}

impl Triage {
    /// Lists as findings all that is to be judged. A report that was read from a file keeps its excuses, unless the
    /// flag that made them is given again.
    pub(super) fn reopen(&self, report: &mut Report) {
        if self.is_strict {
            report.findings.append(&mut report.remarks);
        }
        let is_given = |excuse| match excuse {
            Excuse::Baseline => self.baseline.is_some(),
            Excuse::Suppression => !self.suppressions.is_empty(),
            Excuse::Ignore => !self.ignored.is_empty(),
        };
        for Excused { listed, .. } in report.excused.extract_if(.., |excused| is_given(excused.by)) {
            match report.cases.iter_mut().find(|case| Some(&case.name) == listed.case.as_ref()) {
                Some(case) => {
                    case.findings.push(listed.finding);
                    case.verdict = case.verdict.max(Verdict::Findings);
                }
                None => report.findings.push(listed.finding),
            }
        }
        for finding in
            report.findings.iter_mut().chain(report.cases.iter_mut().flat_map(|it| &mut it.findings))
        {
            finding.notes.retain(|note| match note.label {
                Label::Baseline => !is_given(Excuse::Baseline),
                Label::Suppression => !is_given(Excuse::Suppression),
                _ => true,
            });
        }
        if report.listed().next().is_some() {
            report.verdict = report.verdict.max(Verdict::Findings);
        }
    }

    pub(super) fn apply(&self, report: &mut Report) {
        report.remarks.retain(|remark| !self.ignored.iter().any(|topic| topic.covers(remark)));
        report.split_by_job();
        let (rulings, uses) = suppressions::rule(&self.suppressions, report);
        if !uses.is_empty() {
            report.suppressions = uses;
        }
        let mut standings = Vec::new();
        if let Some(baseline) = &self.baseline {
            (standings, report.fixed) = baseline.compare(report);
            report.baseline = Some(baseline.file.clone());
            let missing = baseline.missing_jobs(report);
            if missing > 0 && report.failure.is_none() {
                let jobs = counted(missing, "job");
                report
                    .notes
                    .push(format!("this run lacks {jobs} of the baseline, so it lists nothing as fixed"));
            }
        }

        // The order is that of `Report::listed`.
        let (mut rulings, mut standings, mut excused) =
            (rulings.into_iter(), standings.into_iter(), Vec::new());
        let is_suite = report.jobs.len() > 1;
        let mut is_cleared_by_sifting = |case: Option<&String>, findings: &mut Vec<Finding>| {
            let had_findings = !findings.is_empty();
            for mut finding in mem::take(findings) {
                match self.excuse(&mut finding, rulings.next().flatten(), standings.next(), is_suite) {
                    Some((by, reason)) => {
                        excused.push(Excused { by, reason, listed: Listed { case: case.cloned(), finding } });
                    }
                    None => findings.push(finding),
                }
            }
            had_findings && findings.is_empty()
        };
        is_cleared_by_sifting(None, &mut report.findings);
        for case in &mut report.cases {
            // On a real MPI a case goes on after a finding.
            let has_stopped = case.findings.iter().any(|finding| finding.cause != Cause::InsideMpi);
            if is_cleared_by_sifting(Some(&case.name), &mut case.findings)
                && case.verdict == Verdict::Findings
            {
                case.verdict = Verdict::Clean;
                let note =
                    format!("{} stopped at an excused finding, so its later runs went unchecked", case.name);
                if has_stopped && !report.notes.contains(&note) {
                    report.notes.push(note);
                }
            }
        }
        if !excused.is_empty() && report.verdict == Verdict::Findings {
            let of_program = Verdict::of(&report.findings, report.failure.as_ref());
            report.verdict = report.cases.iter().map(|case| case.verdict).fold(of_program, Verdict::max);
        }
        report.excused.append(&mut excused);
        report.join_jobs();
    }

    /// What excuses `finding`, and why. If a suppression or the baseline does not, a note on the finding says so.
    fn excuse(
        &self,
        finding: &mut Finding,
        ruling: Option<Ruling<'_>>,
        standing: Option<Standing>,
        is_suite: bool,
    ) -> Option<(Excuse, String)> {
        if !topic::fits_baseline(finding) {
            return None;
        }
        let ignored = self.ignored.iter().find(|topic| topic.covers(finding));
        if let Some(topic) = ignored.filter(|_| topic::is_excusable(finding)) {
            return Some((Excuse::Ignore, format!("--ignore {topic}")));
        }
        let refusal = match ruling {
            Some(Ruling::Excused { reason }) => return Some((Excuse::Suppression, reason.to_owned())),
            Some(Ruling::Refused(note)) => Some(note),
            None => None,
        };
        let job = finding.job().filter(|_| is_suite).map_or(String::new(), |job| format!(", in {job}"));
        let text = match standing {
            Some(Standing::Known) => return Some((Excuse::Baseline, "in the baseline".to_owned())),
            Some(Standing::New) => Some(NEW.to_owned()),
            Some(Standing::Larger(excess)) => Some(format!("larger: {excess}{job}")),
            None => None,
        };
        finding
            .notes
            .extend(refusal.into_iter().chain(text.map(|text| Note::new(Label::Baseline, None, text))));
        None
    }
}
