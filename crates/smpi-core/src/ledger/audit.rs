//! Turns the references that are still live into findings.
//!
//! A leak is a reference that nothing live will release. What its object holds is listed under it.

#[cfg(test)]
mod tests;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fault, Faults, Holder, Ledger, ObjectId, Origin, Ref, Reference};
use crate::{Cause, Check, Kind, Label, Owner};

type Parts<'a> = FxHashMap<ObjectId, Vec<&'a Reference>>;

impl<T: Default> Ledger<T> {
    /// Every live reference as a fault of `check`. `explain` adds what only the object's own module knows.
    pub(crate) fn audit(&self, check: Check, explain: impl Fn(&T, Fault) -> Fault, faults: &mut Faults) {
        let references = || self.references.iter().map(|(_, reference)| reference);
        let permanent: FxHashSet<_> =
            references().filter(|it| it.holder == Holder::Permanent).map(|it| it.target).collect();
        let will_be_destroyed = |id: ObjectId| {
            !permanent.contains(&id) && self.objects.get(id.0).is_some_and(|entry| entry.references > 0)
        };
        let mut parts = Parts::default();
        let mut held_by = FxHashMap::default();
        let mut roots = Vec::new();
        for reference in references() {
            match reference.holder {
                Holder::Permanent => {}
                Holder::Object(holder, _) if will_be_destroyed(holder) => {
                    parts.entry(holder).or_default().push(reference);
                    held_by.insert(reference.target, (holder, reference));
                }
                _ => roots.push(reference),
            }
        }
        let mut seen = FxHashSet::default();
        let mut report = |reference: &Reference, seen: &mut FxHashSet<ObjectId>| {
            let (Some(fault), Some(object)) = (self.leak_of(reference, check), self.object(reference.target))
            else {
                return;
            };
            faults.add(self.list_parts(explain(object, fault), reference.target, &parts, seen));
        };
        for root in roots {
            report(root, &mut seen);
        }
        // What no root reaches lies on a cycle or hangs from one. Going up from it leads onto the cycle.
        for reference in references() {
            let Holder::Object(mut object, _) = reference.holder else { continue };
            if !parts.contains_key(&object) || seen.contains(&object) {
                continue;
            }
            let mut passed = FxHashSet::default();
            while let Some(&(holder, link)) = held_by.get(&object) {
                if !passed.insert(object) {
                    report(link, &mut seen);
                    break;
                }
                object = holder;
            }
        }
    }

    /// Reports one reference now, because it is due although it will be released later.
    #[cold]
    pub(crate) fn report_leak(&mut self, reference: Ref) {
        if let Some(fault) = self.references.get(reference.0).and_then(|it| self.leak_of(it, Check::Leak)) {
            self.faults.add(fault);
        }
    }

    fn leak_of(&self, reference: &Reference, check: Check) -> Option<Fault> {
        let entry = self.objects.get(reference.target.0)?;
        let leak = |origin, message| Fault::new(check, entry.kind, origin, message);
        let holder = match reference.holder {
            // A replay collects all that is open at the end of a trace, and reports what the trace forgot.
            Holder::Program if check == Check::Leak && reference.origin.site.trace_line().is_some() => {
                "the replay, which lost it from the rank's open requests".to_owned()
            }
            Holder::Program => {
                let origin = Origin { code: None, ..reference.origin };
                let fault = Fault { cause: Cause::NeverFreed, ..leak(origin, "never freed") };
                return Some(self.note_attempt_to_free(reference, fault));
            }
            Holder::Transfer => {
                return Some(Fault { cause: Cause::NeverMatched, ..leak(entry.origin, "never matched") });
            }
            Holder::Call(_) => "the call itself, which never released it".to_owned(),
            Holder::ReturnedCall => "the collective, which returned without releasing it".to_owned(),
            Holder::Object(id, kind) => match self.objects.get(id.0) {
                None => format!("a {kind}, which was destroyed without releasing it"),
                Some(holder) if holder.references == 0 => {
                    format!("a {kind}, which was not destroyed when its last reference was released")
                }
                Some(holder) if holder.predefined => {
                    format!("a predefined {kind}, which kept it past MPI_Finalize")
                }
                Some(_) => format!("a {kind}, in a reference cycle"),
            },
            Holder::Rank | Holder::Permanent => "the rank, which finalized without releasing it".to_owned(),
        };
        let mut fault = Fault { owner: Owner::Runtime, ..leak(reference.origin, "never released") };
        if !entry.predefined && entry.origin.site != reference.origin.site {
            fault = fault.with_call(Label::Object, entry.origin);
        }
        Some(fault.with_note(Label::HeldBy, None, holder))
    }

    /// The usual advice would be to make a call that the program has made.
    fn note_attempt_to_free(&self, reference: &Reference, fault: Fault) -> Fault {
        let is_it = |handle: Ref| self.references.get(handle.0).is_some_and(|it| std::ptr::eq(it, reference));
        let Some(free) = self.recent_frees.iter().find(|free| is_it(free.handle)) else { return fault };
        let text = format!("{}, which returned without releasing it", free.freed.call);
        let help = "check that call's error; if it succeeded, the runtime is missing a release there";
        fault.with_note(Label::Freed, Some(free.freed.site), text).with_note(Label::Help, None, help)
    }

    fn list_parts(
        &self,
        mut fault: Fault,
        root: ObjectId,
        parts: &Parts,
        seen: &mut FxHashSet<ObjectId>,
    ) -> Fault {
        let mut pending = if seen.insert(root) { vec![root] } else { Vec::new() };
        while let Some(holder) = pending.pop() {
            for part in parts.get(&holder).into_iter().flatten() {
                let Some(entry) = self.objects.get(part.target.0).filter(|_| seen.insert(part.target)) else {
                    continue;
                };
                pending.push(part.target);
                // A part made by the same call, such as a communicator's group, is the same leak.
                if !entry.predefined && entry.origin.site != fault.origin.site && entry.kind != Kind::Buffer {
                    let text = format!("{}, a {} held by this leak", entry.origin.call, entry.kind);
                    fault = fault.with_note(Label::Holds, Some(entry.origin.site), text);
                }
            }
        }
        fault
    }
}
