//! Findings about heap bytes, and the lines that a profile names for them.

use std::backtrace::Backtrace;
use std::path::Path;

use smpi_alloc::{AllocationSite, Profile, ProfileError};
use smpi_report::growth::checkpoints::keeps_rising;
use smpi_report::{Check, Finding, Frame, Kind, Label, Note, Place};

/// Bytes move in jumps, as containers double.
pub(crate) const LEAST_STEPS_FOR_BYTES: usize = 16;
/// The allocating lines that a finding lists besides the first.
const MOST_OTHER_SITES: usize = 4;

/// The finding for `net_bytes` that were left. `profile` is of another run, and only names the lines.
pub(crate) fn leak(net_bytes: i64, profile: &Result<Profile, ProfileError>, check_file: &str) -> Finding {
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
        Ok(sites) => name_sites(&mut finding, sites, check_file),
        Err(error) => finding.notes.push(Note::new(Label::Profile, None, error.to_string())),
    }
    finding
}

/// The finding for a heap that held `levels` at the compared ones of `steps` checkpoints, if that is growth.
pub(crate) fn growth(levels @ [_, middle, late]: [i64; 3], steps: usize) -> Option<Finding> {
    if steps < LEAST_STEPS_FOR_BYTES || !keeps_rising(levels) {
        return None;
    }
    let bytes = late - middle;
    let message = format!("the heap holds {bytes} bytes more after {steps} steps than after {}", steps / 2);
    let mut finding = Finding::new(Check::Growth, Kind::Memory, Place::default(), message);
    finding.bytes = bytes.unsigned_abs();
    Some(finding)
}

/// Points `finding` at the first of `sites`, with its callers up to the check in `check_file`, and lists a few more.
pub(crate) fn name_sites(finding: &mut Finding, sites: Vec<AllocationSite>, check_file: &str) {
    let place = |frame: &smpi_alloc::Frame| Place::new(&frame.file, frame.line);
    let mut sites = sites.iter();
    let Some(largest) = sites.next() else { return };
    finding.place = place(&largest.frame);
    finding.call = largest.frame.function.clone();
    finding.count = largest.blocks;
    let is_check =
        |file: &str| Path::new(file).ends_with(check_file) || Path::new(check_file).ends_with(file);
    let callers = largest.callers.iter().take_while(|frame| !is_check(&frame.file));
    let frames = [&largest.frame].into_iter().chain(callers).filter(|frame| frame.line > 0);
    finding.stack = frames.map(|frame| Frame::new(&frame.function, "", place(frame))).collect();
    finding.notes.extend(sites.take(MOST_OTHER_SITES).map(|site| {
        let text = format!("{} bytes in {}", site.bytes, site.frame.function);
        Note::new(Label::Also, Some(place(&site.frame)), text)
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
