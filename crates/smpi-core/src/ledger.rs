//! The one store of objects and of the references that keep them alive.
//!
//! A reference is an entry of its own, with a holder and the place that took it, and a handle names a
//! reference rather than an object. So one holder can never release another's share: a second release finds
//! a stale handle, and a missing one leaves an entry that says who took it.

mod audit;
mod faults;
mod origin;
mod release_sites;
mod tally;

use std::collections::VecDeque;
use std::panic::Location;

pub(crate) use faults::{Fault, Faults};
pub(crate) use origin::{CallName, Origin, Site};
pub(crate) use release_sites::ReleaseSites;
pub use tally::{Counts, Tally};

use crate::slab::{Key, Slab};
use crate::{Check, Kind, Label, Owner};

/// How many freed handles are remembered, to say where a stale one was created and freed.
const REMEMBERED_FREES: usize = 64;

pub(crate) struct Ledger<T> {
    objects: Slab<Entry<T>>,
    references: Slab<Reference>,
    /// By task, the references that its current MPI call holds.
    held_by_calls: Vec<u32>,
    recent_frees: VecDeque<FreedHandle>,
    /// The call being executed, which is stamped on all that is created, acquired or reported.
    pub(crate) origin: Origin,
    pub(crate) faults: Faults,
    pub(crate) tally: Tally,
    pub(crate) release_sites: Option<ReleaseSites>,
}

/// One reference. Copying it takes no new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ref(Key);

impl Ref {
    pub(crate) const NULL: Ref = Ref(Key::NULL);

    /// The `index`th reference taken in a run.
    pub(crate) const fn nth(index: u32) -> Ref {
        Ref(Key::nth(index))
    }
}

/// Names an object without keeping it alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjectId(Key);

/// Who must release a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    /// The program, which was given it as a handle.
    Program,
    /// The MPI call that this task is in, before it returns.
    Call(u32),
    /// A collective that has returned without doing so.
    ReturnedCall,
    /// Another object, when it is destroyed.
    Object(ObjectId, Kind),
    /// A transfer, when the peer's side has come and the data has moved.
    Transfer,
    /// A rank's own state, at finalize.
    Rank,
    /// Nobody: a predefined handle.
    Permanent,
}

/// In this order, so that most uses read one cache line.
#[repr(C)]
struct Entry<T> {
    references: u32,
    kind: Kind,
    predefined: bool,
    value: T,
    origin: Origin,
}

impl<T: Default> Default for Entry<T> {
    fn default() -> Self {
        Entry {
            references: 0,
            kind: Kind::Buffer,
            predefined: false,
            value: T::default(),
            origin: Origin::here(0, &""),
        }
    }
}

struct Reference {
    target: ObjectId,
    holder: Holder,
    origin: Origin,
}

impl Default for Reference {
    fn default() -> Self {
        Reference { target: ObjectId(Key::NULL), holder: Holder::Permanent, origin: Origin::here(0, &"") }
    }
}

struct FreedHandle {
    handle: Ref,
    created: Origin,
    freed: Origin,
}

impl<T: Default> Ledger<T> {
    pub(crate) fn new(origin: Origin) -> Self {
        Self {
            objects: Slab::default(),
            references: Slab::default(),
            held_by_calls: Vec::new(),
            recent_frees: VecDeque::new(),
            origin,
            faults: Faults::default(),
            tally: Tally::default(),
            release_sites: None,
        }
    }

    /// Names an object ahead of `create`, so that its parts can be acquired in its name.
    #[inline(always)]
    pub(crate) fn reserve(&mut self) -> ObjectId {
        ObjectId(self.objects.reserve())
    }

    #[track_caller]
    #[inline(always)]
    pub(crate) fn create(&mut self, id: ObjectId, kind: Kind, value: T, holder: Holder) -> Ref {
        self.create_in_place(id, kind, || value, holder)
    }

    #[track_caller]
    #[inline(always)]
    pub(crate) fn create_in_place(
        &mut self,
        id: ObjectId,
        kind: Kind,
        value: impl FnOnce() -> T,
        holder: Holder,
    ) -> Ref {
        let predefined = matches!(holder, Holder::Permanent | Holder::Rank);
        if !predefined {
            self.tally.created(kind);
        }
        self.objects.fill(id.0, || Entry {
            value: value(),
            origin: self.origin,
            references: 1,
            kind,
            predefined,
        });
        // An algorithm answers for what its call holds. All else is the concern of the line that creates it.
        let code = match (holder, self.origin.code) {
            (Holder::Call(_), Some(algorithm)) => algorithm,
            _ => Location::caller(),
        };
        self.add_reference(id, holder, Origin { code: Some(code), ..self.origin })
    }

    /// Takes one more reference to the object behind `existing`, unless that is stale.
    #[inline(always)]
    pub(crate) fn acquire(
        &mut self,
        existing: Ref,
        holder: Holder,
        code: &'static Location<'static>,
    ) -> Option<Ref> {
        let target = self.target(existing)?;
        let entry = self.objects.get_mut(target.0)?;
        entry.references += 1;
        self.tally.used(entry.kind);
        Some(self.add_reference(target, holder, Origin { code: Some(code), ..self.origin }))
    }

    #[inline(always)]
    fn add_reference(&mut self, target: ObjectId, holder: Holder, origin: Origin) -> Ref {
        if let Holder::Call(task) = holder {
            let task = task as usize;
            if task >= self.held_by_calls.len() {
                self.held_by_calls.resize(task + 1, 0);
            }
            self.held_by_calls[task] += 1;
        }
        Ref(self.references.insert(Reference { target, holder, origin }))
    }

    /// Gives a reference back. If it was the last, returns the object, which the caller must `take` or `discard`.
    /// `kind` is for the report of a stale reference.
    #[inline(always)]
    pub(crate) fn give_back(
        &mut self,
        held: Ref,
        kind: Kind,
        code: &'static Location<'static>,
    ) -> Option<ObjectId> {
        if self.release_sites.as_mut().is_some_and(|sites| sites.skips(code)) {
            return None;
        }
        let is_usual = |it: &Reference| !matches!(it.holder, Holder::Permanent | Holder::ReturnedCall);
        let target = match self.references.discard_if(held.0, is_usual) {
            Some(&mut Reference { target, holder, .. }) => {
                if let Holder::Call(task) = holder {
                    self.held_by_calls[task as usize] -= 1;
                }
                target
            }
            None => self.give_back_at_fault(held, kind, code)?,
        };
        let entry = self.objects.get_mut(target.0)?;
        entry.references -= 1;
        if entry.references > 0 {
            self.tally.unused(entry.kind);
            return None;
        }
        if !entry.predefined {
            self.tally.freed(entry.kind);
        }
        Some(target)
    }

    /// Reports a release that comes too late, and returns its target, or one that must not come at all.
    #[cold]
    fn give_back_at_fault(
        &mut self,
        held: Ref,
        kind: Kind,
        code: &'static Location<'static>,
    ) -> Option<ObjectId> {
        if self.holder(held) != Some(Holder::ReturnedCall) {
            self.report_release_without_use(kind, code);
            return None;
        }
        self.report_leak(held);
        self.references.remove(held.0).map(|reference| reference.target)
    }

    pub(crate) fn take(&mut self, id: ObjectId) -> Option<T> {
        self.objects.remove(id.0).map(|entry| entry.value)
    }

    /// As `take`, for an object that needs no dropping.
    #[inline(always)]
    pub(crate) fn discard(&mut self, id: ObjectId) {
        self.objects.discard_if(id.0, |_| true);
    }

    #[inline(always)]
    pub(crate) fn target(&self, reference: Ref) -> Option<ObjectId> {
        self.references.get(reference.0).map(|reference| reference.target)
    }

    /// Counts the new object behind `reference` as one of `kind`.
    pub(crate) fn change_kind(&mut self, reference: Ref, kind: Kind) {
        if let Some(entry) = self.target(reference).and_then(|id| self.objects.get_mut(id.0)) {
            self.tally.moved(std::mem::replace(&mut entry.kind, kind), kind);
        }
    }

    pub(crate) fn holder(&self, reference: Ref) -> Option<Holder> {
        self.references.get(reference.0).map(|reference| reference.holder)
    }

    #[inline(always)]
    pub(crate) fn object(&self, id: ObjectId) -> Option<&T> {
        self.objects.get(id.0).map(|entry| &entry.value)
    }

    #[inline(always)]
    pub(crate) fn object_mut(&mut self, id: ObjectId) -> Option<&mut T> {
        self.objects.get_mut(id.0).map(|entry| &mut entry.value)
    }

    #[inline]
    pub(crate) fn origin_of(&self, id: ObjectId) -> Option<Origin> {
        self.objects.get(id.0).map(|entry| entry.origin)
    }

    pub(crate) fn objects(&self) -> impl Iterator<Item = (&T, &Origin)> {
        self.objects.iter().map(|(_, entry)| (&entry.value, &entry.origin))
    }

    /// Marks what the collective that `task` is leaving still holds: a leak even if someone releases it later.
    #[inline]
    pub(crate) fn collective_returned(&mut self, task: u32) {
        if self.held_by_calls.get_mut(task as usize).map_or(0, std::mem::take) == 0 {
            return;
        }
        for reference in self.references.values_mut().filter(|entry| entry.holder == Holder::Call(task)) {
            reference.holder = Holder::ReturnedCall;
        }
    }

    /// Notes that the current call frees `handle`, for `report_stale`.
    pub(crate) fn remember_free(&mut self, handle: Ref) {
        let Some(reference) = self.references.get(handle.0) else { return };
        // Full size at once, or the first frees would read as growth.
        self.recent_frees.reserve(REMEMBERED_FREES - self.recent_frees.len());
        self.recent_frees.truncate(REMEMBERED_FREES - 1);
        self.recent_frees.push_front(FreedHandle { handle, created: reference.origin, freed: self.origin });
    }

    /// Reports that the current call was given a handle that is no longer live.
    #[cold]
    pub(crate) fn report_stale(&mut self, handle: Ref, kind: Kind, message: &str) {
        let mut fault = Fault::new(Check::Misuse, kind, self.origin, message);
        if let Some(free) = self.recent_frees.iter().find(|free| free.handle == handle) {
            fault = fault.with_call(Label::Created, free.created).with_call(Label::Freed, free.freed);
        }
        self.faults.add(fault);
    }

    /// Reports a misuse by the current call.
    #[cold]
    pub(crate) fn report_misuse(&mut self, kind: Kind, message: impl Into<String>) {
        self.faults.add(Fault::new(Check::Misuse, kind, self.origin, message));
    }

    #[cold]
    fn report_release_without_use(&mut self, kind: Kind, code: &'static Location<'static>) {
        let origin = Origin { code: Some(code), ..self.origin };
        let message = "release without use: the reference was released before, or never taken";
        self.faults.add(Fault { owner: Owner::Runtime, ..Fault::new(Check::Misuse, kind, origin, message) });
    }

    /// Takes every object out, so that the caller can drop them with the ledger unborrowed.
    pub(crate) fn take_objects(&mut self) -> impl Sized + use<T> {
        std::mem::take(&mut self.objects)
    }
}
