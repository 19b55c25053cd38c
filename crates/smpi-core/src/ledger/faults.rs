//! Faults as they are seen during a run, merged by place so that one in a loop costs no memory.

use std::panic::Location;

use rustc_hash::FxHashMap;
use smpi_report::{Advice, Collector, Sum};

use super::{Origin, Site};
use crate::{Cause, Check, Finding, Kind, Label, Note, Owner};

/// One occurrence of a fault.
pub(crate) struct Fault {
    pub(crate) check: Check,
    pub(crate) kind: Kind,
    pub(crate) origin: Origin,
    pub(crate) owner: Owner,
    pub(crate) bytes: u64,
    pub(crate) cause: Cause,
    pub(crate) message: String,
    pub(crate) notes: Vec<SiteNote>,
}

#[derive(PartialEq)]
pub(crate) struct SiteNote {
    label: Label,
    site: Option<Site>,
    text: String,
}

impl Fault {
    pub(crate) fn new(check: Check, kind: Kind, origin: Origin, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            check,
            kind,
            origin,
            owner: Owner::Program,
            bytes: 0,
            cause: Cause::Unstated,
            message,
            notes: Vec::new(),
        }
    }

    pub(crate) fn with_note(mut self, label: Label, site: Option<Site>, text: impl Into<String>) -> Self {
        self.notes.push(SiteNote { label, site, text: text.into() });
        self
    }

    pub(crate) fn with_advice(self, advice: Advice) -> Self {
        self.with_note(Label::Help, None, advice.to_string())
    }

    pub(crate) fn with_call(self, label: Label, origin: Origin) -> Self {
        self.with_note(label, Some(origin.site), *origin.call)
    }

    /// The line of the runtime or algorithm behind the call, where it adds something to the user's place.
    fn inner_code(&self) -> Option<&'static Location<'static>> {
        let is_in_rust = matches!(self.origin.site, Site::Rust(_));
        let is_relevant = self.owner == Owner::Runtime || (is_in_rust && self.check != Check::Leak);
        if is_relevant { self.origin.code } else { None }
    }
}

type FaultKey = (Check, Kind, Owner, &'static str, Site, Option<&'static Location<'static>>);

#[derive(Default)]
pub(crate) struct Faults {
    merged: Vec<Merged>,
    positions: FxHashMap<FaultKey, usize>,
}

struct Merged {
    first: Fault,
    sum: Sum<SiteNote>,
}

impl Faults {
    #[cold]
    pub(crate) fn add(&mut self, mut fault: Fault) {
        let Origin { rank, call, site, .. } = fault.origin;
        let key = (fault.check, fault.kind, fault.owner, *call, site, fault.inner_code());
        let position = *self.positions.entry(key).or_insert(self.merged.len());
        let (bytes, notes) = (fault.bytes, std::mem::take(&mut fault.notes));
        if position == self.merged.len() {
            self.merged.push(Merged { first: fault, sum: Sum::default() });
        }
        self.merged[position].sum.add(1, bytes, [rank], notes);
    }

    /// The findings. `trace_file` names a trace's files.
    pub(crate) fn into_findings(self, trace_file: &dyn Fn(u32) -> String) -> Vec<Finding> {
        self.merged.into_iter().map(|merged| merged.resolve(trace_file)).collect::<Collector>().finish()
    }
}

impl Merged {
    fn resolve(self, trace_file: &dyn Fn(u32) -> String) -> Finding {
        let inner = self.first.inner_code();
        let Fault { check, kind, origin, owner, cause, message, .. } = self.first;
        let Sum { count, bytes, ranks, notes } = self.sum;
        let inner = inner.map(|code| Note::new(Label::Inside, Some(code.into()), ""));
        let notes = notes
            .into_iter()
            .map(|note| Note::new(note.label, note.site.map(|site| site.place(trace_file)), note.text));
        let mut finding = Finding::new(check, kind, origin.site.place(trace_file), message);
        finding.count = count;
        finding.bytes = bytes;
        finding.ranks = Vec::from_iter(ranks);
        finding.call = (*origin.call).to_owned();
        finding.owner = owner;
        finding.cause = cause;
        finding.notes = inner.into_iter().chain(notes).collect();
        finding
    }
}
