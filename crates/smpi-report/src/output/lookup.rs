//! What every format looks up in a report.

use crate::{Finding, Frame, Label, Report};

impl Report {
    /// The findings that count, each with its case: the program's own first, then those of the cases in order.
    pub(super) fn listed(&self) -> impl Iterator<Item = (Option<&str>, &Finding)> {
        let of_cases =
            self.cases.iter().flat_map(|case| case.findings.iter().map(|it| (Some(case.name.as_str()), it)));
        self.findings.iter().map(|finding| (None, finding)).chain(of_cases)
    }
}

impl Finding {
    /// The frame of its line, or else the innermost of the user's.
    pub(super) fn frame(&self) -> Option<&Frame> {
        self.stack
            .iter()
            .find(|it| it.place == self.place && !it.place.file.is_empty())
            .or(self.own_frames().next())
    }
}

impl Frame {
    /// Without symbols a function is an offset, which moves with every build.
    pub(super) fn has_name(&self) -> bool {
        !self.function.starts_with("0x")
    }

    /// The function, or else the module.
    pub(super) fn steady_name(&self) -> &str {
        if self.has_name() { &self.function } else { self.module_name() }
    }
}

/// The text of the finding's line, from the run or as `report` read it later.
pub(super) fn source_text<'a>(finding: &'a Finding, report: &'a Report) -> Option<&'a str> {
    source_line(finding).or_else(|| report.source_lines.get(&finding.place.to_string()).map(String::as_str))
}

/// The text of the finding's line when the program ran.
pub(super) fn source_line(finding: &Finding) -> Option<&str> {
    finding.notes.iter().find(|note| note.label == Label::Source).map(|note| note.text.as_str())
}
