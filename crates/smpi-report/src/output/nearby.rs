//! Names files from the working folder for people to read, as a compiler does. JSON keeps whole paths.

use std::env;
use std::path::Path;

use crate::{Job, Report};

/// `report`, with the paths of a program's findings and failure shortened where they lie under the working folder.
pub(super) fn with_short_paths(report: &Report) -> Report {
    let mut report = report.clone();
    let Ok(here) = env::current_dir() else { return report };
    // The reader has just typed the command of a lone job.
    if let [Job { test: None, .. }] = report.jobs[..] {
        for finding in &mut report.findings {
            finding.jobs.clear();
            finding.rerun = None;
        }
    }
    let set_aside = report.excused.iter_mut().map(|excused| &mut excused.listed).chain(&mut report.fixed);
    let findings = report
        .findings
        .iter_mut()
        .chain(&mut report.remarks)
        .chain(set_aside.map(|listed| &mut listed.finding));
    let of_findings = findings.flat_map(|finding| {
        let of_jobs = finding.jobs.iter_mut().flat_map(|share| &mut share.stack);
        let frames = finding.stack.iter_mut().chain(of_jobs).map(|frame| &mut frame.place);
        let notes = finding.notes.iter_mut().filter_map(|note| note.place.as_mut());
        frames.chain(notes).chain([&mut finding.place])
    });
    for place in of_findings.chain(report.failure.iter_mut().map(|failure| &mut failure.place)) {
        if let Ok(path) = Path::new(&place.file).strip_prefix(&here) {
            place.file = path.display().to_string();
        }
    }
    report
}
