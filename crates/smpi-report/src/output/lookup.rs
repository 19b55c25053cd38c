//! What every format looks up in a report.

use crate::Finding;
use crate::Label;

use crate::Report;

impl Report {
    /// The findings that count, each with its case: the program's own first, then those of the cases in order.
    pub(super) fn listed(&self) -> impl Iterator<Item = (Option<&str>, &Finding)> {
        let of_cases =
            self.cases.iter().flat_map(|case| case.findings.iter().map(|it| (Some(case.name.as_str()), it)));
        self.findings.iter().map(|finding| (None, finding)).chain(of_cases)
    }
}

/// The text of the finding's line when the program ran.
pub(super) fn source_line(finding: &Finding) -> Option<&str> {
    finding.notes.iter().find(|note| note.label == Label::Source).map(|note| note.text.as_str())
}
