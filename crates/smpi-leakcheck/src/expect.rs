//! The `result` check, and the findings that a faulty program is meant to have.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::panic::Location;

use smpi_core::{Check, Failure, Finding, Kind, Label, Place};

use crate::heap;

/// What a run must see. A miss is a `result` finding, and the run goes on.
#[derive(Clone, Default)]
pub struct Expect {
    misses: RefCell<Vec<Finding>>,
    planted: RefCell<Vec<Finding>>,
    expects_failure: Cell<bool>,
}

impl Expect {
    /// Expects `actual` to equal `expected`.
    #[track_caller]
    pub fn equal<T: PartialEq<U> + Debug, U: Debug>(&self, actual: T, expected: U) {
        if actual != expected {
            self.fail(format!("got {actual:?}, expected {expected:?}"));
        }
    }

    /// Expects `condition`, which `what` describes.
    #[track_caller]
    pub fn that(&self, condition: bool, what: &str) {
        if !condition {
            self.fail(format!("expected that {what}"));
        }
    }

    /// Records a wrong result.
    #[track_caller]
    pub fn fail(&self, message: impl Into<String>) {
        count(&self.misses, Finding::new(Check::Result, Kind::Memory, Location::caller().into(), message));
    }

    /// Plants a fault: the run must have a finding that points at the line after this call.
    ///
    /// For `leak`, `misuse` and `deadlock`, the finding's count must be the number of these calls.
    /// In a build without debug information, a finding of heap bytes has no line and counts wherever it is.
    #[track_caller]
    pub fn finding_on_next_line(&self, check: Check, kind: Kind) {
        let here = Location::caller();
        self.finding_at(Place::new(here.file(), here.line() + 1), check, kind);
    }

    /// As [`Expect::finding_on_next_line`], for any place. The default place stands for anywhere, at any count.
    pub fn finding_at(&self, place: Place, check: Check, kind: Kind) {
        count(&self.planted, Finding::new(check, kind, place, "a planted fault was not found"));
    }

    /// The run must have a rank that gives up with an error.
    pub fn failure(&self) {
        self.expects_failure.set(true);
    }

    pub(crate) fn take_misses(&self) -> Vec<Finding> {
        self.misses.take()
    }

    /// Leaves in `findings` and `failure` what was not expected, and what was expected in vain. Returns the rest.
    pub(crate) fn settle(&self, findings: &mut Vec<Finding>, failure: &mut Option<Failure>) -> Vec<Finding> {
        let (mut caught, mut missed) = (Vec::new(), Vec::new());
        for planted in self.planted.take() {
            let matching: Vec<_> = findings.extract_if(.., |finding| points_at(finding, &planted)).collect();
            let found: u64 = matching.iter().map(|finding| finding.count).sum();
            let is_counted = matches!(planted.check, Check::Leak | Check::Misuse | Check::Deadlock);
            if found == 0 || (is_counted && planted.place != Place::default() && found != planted.count) {
                let Finding { check, kind, count, .. } = planted;
                let message = format!(
                    "expected a {check} finding of kind {kind} with count {count}, but found {found}"
                );
                missed.push(Finding::new(Check::Result, kind, planted.place, message));
            }
            caught.extend(matching);
        }
        if self.expects_failure.get() && failure.take().is_none() {
            missed.push(Finding::new(
                Check::Result,
                Kind::Memory,
                Place::default(),
                "expected a rank to give up",
            ));
        }
        findings.append(&mut missed);
        caught
    }
}

/// Merges by place, so that a miss in a loop does not also read as growth.
fn count(findings: &RefCell<Vec<Finding>>, new: Finding) {
    let mut findings = findings.borrow_mut();
    let identity = new.identity();
    match findings.iter_mut().find(|old| old.identity() == identity) {
        Some(old) => old.count += 1,
        None => findings.push(new),
    }
}

fn points_at(finding: &Finding, planted: &Finding) -> bool {
    let inside = finding
        .notes
        .iter()
        .filter(|note| note.label == Label::Inside)
        .filter_map(|note| note.place.as_ref());
    // A profile shortens paths.
    let is_planted = |place: &Place| {
        let (ours, theirs) = (&planted.place.file, &place.file);
        place.line == planted.place.line && (ours.ends_with(theirs) || theirs.ends_with(ours))
    };
    // Only a profile's places depend on debug information. Without it, a profile still names a function.
    let cannot_have_a_line = || {
        matches!((finding.check, finding.kind), (Check::Heap | Check::Growth, Kind::Memory))
            && finding.place.line == 0
            && !finding.call.is_empty()
            && !heap::build_has_lines()
    };
    (finding.check, finding.kind) == (planted.check, planted.kind)
        && (planted.place == Place::default()
            || inside.chain([&finding.place]).any(is_planted)
            || cannot_have_a_line())
}
