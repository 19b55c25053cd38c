//! Names source files from the top of their git checkout, which is the same on every machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::Finding;

/// The path within its checkout of each file that `findings` name and that lies in one.
pub(super) fn paths<'a>(findings: impl Iterator<Item = &'a Finding>) -> BTreeMap<String, String> {
    let mut files = BTreeSet::new();
    for finding in findings {
        files.insert(&finding.place.file);
        let of_jobs = finding.jobs.iter().flat_map(|share| &share.stack);
        files.extend(finding.stack.iter().chain(of_jobs).map(|frame| &frame.place.file));
        files.extend(finding.notes.iter().filter_map(|note| Some(&note.place.as_ref()?.file)));
    }
    files.into_iter().filter_map(|file| Some((file.clone(), within_checkout(Path::new(file))?))).collect()
}

fn within_checkout(file: &Path) -> Option<String> {
    let file = file.canonicalize().ok()?;
    let top = file.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
    Some(file.strip_prefix(top).ok()?.to_string_lossy().into_owned())
}
