//! Misuse that corrupts memory or results: stale handles and busy buffers, and calls of several ranks that disagree.

mod accesses;
mod collectives;
pub(super) mod signatures;

use std::rc::Rc;

use smpi_report::{Cause, Check, Collector, Finding, Kind, Label, Note, Place};

use self::accesses::Accesses;
use self::collectives::Collectives;
use self::signatures::Mismatch;
use crate::layout::{Counted, Tally};
use crate::record::kind_of;
use crate::stacks::{Callee, Resolver, Stack, View};

/// What one job's ranks have shown so far.
#[derive(Default)]
pub(super) struct Misuse {
    collectives: Collectives,
    accesses: Accesses,
    pub(super) found: Found,
}

#[derive(Default)]
pub(super) struct Found {
    findings: Vec<Finding>,
    remarks: Vec<Finding>,
}

/// A call that a rank has made.
#[derive(Clone)]
pub(super) struct Caller {
    pub(super) rank: u32,
    pub(super) stack: Rc<Stack>,
    pub(super) call: String,
}

impl Misuse {
    pub(super) fn add(&mut self, view: &View<'_>, resolver: &mut Resolver) {
        for (_, tally) in &view.record.tallies {
            self.found.findings.extend(of_one_rank(view, resolver, tally));
        }
        self.collectives.add(view, resolver);
        self.accesses.add(view, resolver, &mut self.found);
    }

    pub(super) fn has_mismatched_collectives(&self, members: u64) -> bool {
        self.collectives.has_mismatch(members)
    }

    /// `is_whole` if every rank has finalized. Adds those of the simulator's findings that follow from no mismatch.
    pub(super) fn finish(
        mut self,
        is_whole: bool,
        is_deadlocked: bool,
        resolver: &Resolver,
        mut of_simulator: Vec<Finding>,
        findings: &mut Collector,
        remarks: &mut Collector,
    ) {
        self.collectives.finish(is_whole, is_deadlocked, resolver, &mut self.found);
        self.accesses.finish(resolver, &mut self.found);
        for mismatch in self.found.findings.iter().filter(|it| it.cause == Cause::Mismatch) {
            of_simulator.retain(|finding| !follows_from(finding, mismatch));
        }
        findings.extend(of_simulator);
        findings.extend(self.found.findings);
        remarks.extend(self.found.remarks);
    }
}

impl Found {
    pub(super) fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    /// Equal representations do no harm on one kind of machine.
    pub(super) fn add_mismatch(&mut self, mismatch: &Mismatch, finding: Finding) {
        if mismatch.is_harmless { &mut self.remarks } else { &mut self.findings }.push(finding);
    }
}

impl Caller {
    pub(super) fn new(view: &View<'_>, resolver: &mut Resolver, stack: u64, call: u64) -> Caller {
        Caller {
            rank: view.record.rank(),
            stack: resolver.resolve(view, stack),
            call: view.record.text(call).to_owned(),
        }
    }

    /// One at its line, on its rank.
    pub(super) fn finding(&self, check: Check, kind: Kind, resolver: &Resolver) -> Finding {
        let mut finding = Finding::new(check, kind, Place::default(), "");
        (finding.ranks, finding.call) = (vec![self.rank], self.call.clone());
        resolver.attach(&self.stack, &mut finding);
        finding
    }

    /// A misuse that takes this call and `other`, which may be the same.
    pub(super) fn against(
        &self,
        other: &Caller,
        kind: Kind,
        cause: Cause,
        message: String,
        resolver: &Resolver,
    ) -> Finding {
        let mut finding = self.finding(Check::Misuse, kind, resolver);
        (finding.cause, finding.message) = (cause, message);
        if other.rank != self.rank || !Rc::ptr_eq(&self.stack, &other.stack) {
            let mut note = other.note(Label::Against);
            note.text += &format!(" on rank {}", other.rank);
            finding.notes.push(note);
        }
        finding
    }

    fn note(&self, label: Label) -> Note {
        let call = if let Callee::Library(function) = &self.stack.callee { function } else { &self.call };
        Note::new(label, Some(self.stack.place()), call)
    }
}

/// Calls that do not meet leave the messages of a collective behind, and would block without buffers.
fn follows_from(finding: &Finding, mismatch: &Finding) -> bool {
    let mut places = finding.notes.iter().filter_map(|note| note.place.as_ref()).chain([&finding.place]);
    match (finding.check, finding.kind) {
        (Check::Leak, Kind::Message) => mismatch.kind == Kind::Comm,
        _ => finding.cause == Cause::Unsafe && places.any(|place| *place == mismatch.place),
    }
}

fn of_one_rank(view: &View<'_>, resolver: &mut Resolver, tally: &Tally) -> Option<Finding> {
    let (cause, message, partner) = match tally.counted {
        Counted::DoubleFrees => (Cause::DoubleFree, "double free", Label::Freed),
        Counted::UsesAfterFree => (Cause::UseAfterFree, "use after free", Label::Freed),
        Counted::Overlaps => {
            (Cause::BusyBuffer, "the buffer overlaps that of a pending operation", Label::Pending)
        }
        Counted::ChangedBuffers => {
            (Cause::BusyBuffer, "the buffer was changed before its operation was complete", Label::Until)
        }
        Counted::FreedBuffers => {
            (Cause::BusyBuffer, "freed while it is the buffer of a pending operation", Label::Pending)
        }
        Counted::Overruns => {
            (Cause::Overrun, "the buffer runs past the end of its heap block", Label::Created)
        }
        Counted::NullWindows => (Cause::Overrun, "a window has a size, but its base is null", Label::Created),
        _ => return None,
    };
    let mut finding =
        Caller::new(view, resolver, tally.stack, tally.call).finding(Check::Misuse, kind_of(tally), resolver);
    (finding.count, finding.cause, finding.message) = (tally.objects.value, cause, message.to_owned());
    let created =
        view.record.tally(tally.created).map(|created| (Label::Created, created.stack, created.call));
    let others = created.into_iter().chain([(partner, tally.partner.stack, tally.partner.call)]);
    for (label, stack, call) in others.filter(|(_, stack, _)| *stack != 0) {
        finding.notes.push(Caller::new(view, resolver, stack, call).note(label));
    }
    Some(finding)
}
