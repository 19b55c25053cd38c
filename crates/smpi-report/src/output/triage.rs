//! Sets aside the findings that flags, suppressions or a baseline excuse, and judges what is left.

use std::mem;

use crate::Label;
use crate::{Finding, Note};

use super::baseline::{Baseline, Standing};
use super::suppressions::Suppression;
use super::topic::{self, Topic};
use crate::excuse::{Excuse, Excused, Listed, SuppressionUse};
use crate::text::counted;
use crate::{Report, Verdict};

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
    pub(super) fn apply(&self, report: &mut Report) {
        report.remarks.retain(|remark| !self.ignored.iter().any(|topic| topic.covers(remark)));
        let excusable =
            || report.listed().map(|(_, finding)| finding).filter(|finding| topic::is_excusable(finding));
        let count_uses = |suppression: &Suppression| SuppressionUse {
            place: suppression.place.clone(),
            reason: suppression.reason.clone(),
            matched: excusable().filter(|finding| suppression.matches(finding)).count(),
        };
        report.suppressions = self.suppressions.iter().map(count_uses).collect();

        let (standings, fixed) = self.baseline.as_ref().map(|old| old.compare(report)).unwrap_or_default();
        report.fixed = fixed;
        report.baseline = self.baseline.as_ref().map(|baseline| baseline.file.clone());

        // The order is that of `Report::listed`.
        let (mut standings, mut excused) = (standings.into_iter(), Vec::new());
        let mut is_cleared_by_sifting = |case: Option<&String>, findings: &mut Vec<Finding>| {
            let had_findings = !findings.is_empty();
            for mut finding in mem::take(findings) {
                match self.excuse(&mut finding, standings.next()) {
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
            if is_cleared_by_sifting(Some(&case.name), &mut case.findings)
                && case.verdict == Verdict::Findings
            {
                case.verdict = Verdict::Clean;
                report.notes.push(format!(
                    "{} stopped at an excused finding, so its later runs went unchecked",
                    case.name
                ));
            }
        }
        if !excused.is_empty() && report.verdict == Verdict::Findings {
            let of_program = Verdict::of(&report.findings, report.failure.as_ref());
            report.verdict = report.cases.iter().map(|case| case.verdict).fold(of_program, Verdict::max);
        }
        report.excused = excused;
    }

    /// What excuses `finding`, and why. If the baseline does not, a note on the finding says so.
    fn excuse(&self, finding: &mut Finding, standing: Option<Standing>) -> Option<(Excuse, String)> {
        if !topic::is_excusable(finding) {
            return None;
        }
        if let Some(topic) = self.ignored.iter().find(|topic| topic.covers(finding)) {
            return Some((Excuse::Ignore, format!("--ignore {topic}")));
        }
        if let Some(suppression) = self.suppressions.iter().find(|suppression| suppression.matches(finding)) {
            return Some((Excuse::Suppression, suppression.reason.clone()));
        }
        let text = match standing? {
            Standing::Known => return Some((Excuse::Baseline, "in the baseline".to_owned())),
            Standing::New => NEW.to_owned(),
            Standing::Larger { old_count, .. } if old_count < finding.count => {
                format!("larger: {}, up from {old_count}", finding.count)
            }
            Standing::Larger { old_bytes, .. } => {
                format!("larger: {}, up from {old_bytes}", counted(finding.bytes as usize, "byte"))
            }
        };
        finding.notes.push(Note::new(Label::Baseline, None, text));
        None
    }
}
