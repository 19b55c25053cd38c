//! Names files from the working folder in the text, as a compiler does. Stored reports keep whole paths.

use std::env;
use std::path::Path;

use crate::Report;

/// Shortens the paths of the findings and the failure of a program, where they lie under the working folder.
pub(super) fn shorten_paths(report: &mut Report) {
    let Ok(here) = env::current_dir() else { return };
    let of_findings = report.findings.iter_mut().flat_map(|finding| {
        let frames = finding.stack.iter_mut().map(|frame| &mut frame.place);
        let notes = finding.notes.iter_mut().filter_map(|note| note.place.as_mut());
        frames.chain(notes).chain([&mut finding.place])
    });
    for place in of_findings.chain(report.failure.iter_mut().map(|failure| &mut failure.place)) {
        if let Ok(path) = Path::new(&place.file).strip_prefix(&here) {
            place.file = path.display().to_string();
        }
    }
}
