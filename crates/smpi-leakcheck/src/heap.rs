//! The `heap` check: a run must give back every byte that it took.

use std::backtrace::Backtrace;

use smpi_alloc::{AllocationSite, NotInstalled, Profile, ProfileError};
use smpi_core::{Check, Finding, Kind, Label, Note, Place};

/// The allocating lines that a finding lists besides the first.
const MOST_OTHER_SITES: usize = 4;

/// Runs `work`, and returns its result and the bytes that it left on the heap besides those of the result.
pub(crate) fn net_bytes<T: Clone>(work: impl FnOnce() -> T) -> Result<(T, i64), NotInstalled> {
    let (result, with_result) = smpi_alloc::measure(work)?;
    let copy = result.clone();
    let ((), of_result) = smpi_alloc::measure(|| drop(result))?;
    Ok((copy, with_result.net_bytes + of_result.net_bytes))
}

/// The finding for `net_bytes` left by `work`, which runs again under dhat to name the allocating line.
///
/// The verdict never comes from that run, since dhat's own tables pass through the counters.
pub(crate) fn finding(net_bytes: i64, work: impl FnOnce()) -> Finding {
    finding_from(net_bytes, &smpi_alloc::profile(work))
}

pub(crate) fn finding_from(net_bytes: i64, profile: &Result<Profile, ProfileError>) -> Finding {
    let message = match net_bytes {
        ..0 => format!("the run freed {} bytes that were allocated before it", -net_bytes),
        _ => format!("{net_bytes} bytes were never freed"),
    };
    let mut finding = Finding::new(Check::Heap, Kind::Memory, Place::default(), message);
    finding.bytes = net_bytes.unsigned_abs();
    match profile.as_ref().map(Profile::leaked_sites) {
        Ok(sites) if sites.is_empty() => {
            let text = "a second run left nothing: look for a static that is filled once";
            finding.notes.push(Note::new(Label::Profile, None, text));
        }
        Ok(sites) => name_sites(&mut finding, sites),
        Err(error) => finding.notes.push(Note::new(Label::Profile, None, error.to_string())),
    }
    finding
}

/// Points `finding` at the first of `sites`, and lists a few more.
pub(crate) fn name_sites(finding: &mut Finding, sites: Vec<AllocationSite>) {
    let mut sites = sites.into_iter();
    let Some(largest) = sites.next() else { return };
    (finding.place, finding.call, finding.count) =
        (Place::new(largest.file, largest.line), largest.function, largest.blocks);
    finding.notes.extend(sites.take(MOST_OTHER_SITES).map(|site| {
        Note::new(
            Label::Also,
            Some(Place::new(site.file, site.line)),
            format!("{} bytes in {}", site.bytes, site.function),
        )
    }));
    if finding.place.line == 0 && !build_has_lines() {
        let text = "for the line, build with CARGO_PROFILE_RELEASE_DEBUG=line-tables-only";
        finding.notes.push(Note::new(Label::Profile, None, text));
    }
}

/// False after `cargo install` from a package, which does not carry the workspace's profile.
///
/// It asks the standard library, so that a fault in our own naming of lines cannot excuse itself.
pub(crate) fn build_has_lines() -> bool {
    Backtrace::force_capture().to_string().contains("src/heap.rs:")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_checkout_holds_planted_heap_faults_to_their_lines() {
        assert!(super::build_has_lines());
    }
}
