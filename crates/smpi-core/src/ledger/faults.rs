//! Faults as they are seen during a run, merged by place so that one in a loop costs no memory.

use std::collections::BTreeSet;
use std::panic::Location;

use rustc_hash::FxHashMap;

use super::{Origin, Site};
use crate::{Check, Finding, Kind, Note, Owner};

/// The most notes that a finding keeps, since each rank may bring its own.
const MOST_NOTES: usize = 6;

/// One occurrence of a fault.
pub(crate) struct Fault {
    pub(crate) check: Check,
    pub(crate) kind: Kind,
    pub(crate) origin: Origin,
    pub(crate) owner: Owner,
    pub(crate) bytes: u64,
    pub(crate) message: String,
    pub(crate) notes: Vec<SiteNote>,
}

#[derive(PartialEq)]
pub(crate) struct SiteNote {
    label: &'static str,
    site: Option<Site>,
    text: String,
}

impl Fault {
    pub(crate) fn new(check: Check, kind: Kind, origin: Origin, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { check, kind, origin, owner: Owner::Program, bytes: 0, message, notes: Vec::new() }
    }

    pub(crate) fn with_note(
        mut self,
        label: &'static str,
        site: Option<Site>,
        text: impl Into<String>,
    ) -> Self {
        self.notes.push(SiteNote { label, site, text: text.into() });
        self
    }

    pub(crate) fn with_call(self, label: &'static str, origin: Origin) -> Self {
        self.with_note(label, Some(origin.site), *origin.call)
    }

    /// The line of the runtime or algorithm behind the call, where it adds something to the user's place.
    fn inner_code(&self) -> Option<&'static Location<'static>> {
        let Origin { site, code, .. } = self.origin;
        let is_relevant = match site {
            Site::Rust(location) => location != code,
            Site::Trace { .. } | Site::Native { .. } => self.owner == Owner::Runtime,
        };
        is_relevant.then_some(code).filter(|_| self.owner == Owner::Runtime || self.check != Check::Leak)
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
    count: u64,
    ranks: BTreeSet<u32>,
}

impl Faults {
    #[cold]
    pub(crate) fn add(&mut self, mut fault: Fault) {
        let Origin { rank, call, site, .. } = fault.origin;
        let key = (fault.check, fault.kind, fault.owner, *call, site, fault.inner_code());
        let position = *self.positions.entry(key).or_insert(self.merged.len());
        let Some(merged) = self.merged.get_mut(position) else {
            fault.notes.truncate(MOST_NOTES);
            return self.merged.push(Merged { first: fault, count: 1, ranks: BTreeSet::from([rank]) });
        };
        merged.count += 1;
        merged.ranks.insert(rank);
        merged.first.bytes = merged.first.bytes.saturating_add(fault.bytes);
        for note in fault.notes {
            if merged.first.notes.len() < MOST_NOTES && !merged.first.notes.contains(&note) {
                merged.first.notes.push(note);
            }
        }
    }

    /// The findings, by check and then by place. `trace_file` names a trace's files.
    pub(crate) fn into_findings(self, trace_file: &dyn Fn(u32) -> String) -> Vec<Finding> {
        let mut findings: Vec<_> = self.merged.into_iter().map(|merged| merged.resolve(trace_file)).collect();
        findings.sort_by(|a, b| (a.check, &a.place).cmp(&(b.check, &b.place)));
        findings
    }
}

impl Merged {
    fn resolve(self, trace_file: &dyn Fn(u32) -> String) -> Finding {
        let inner = self.first.inner_code();
        let Fault { check, kind, origin, owner, bytes, message, notes } = self.first;
        let inner = inner.map(|code| Note::new("inside", Some(code.into()), ""));
        let notes = notes
            .into_iter()
            .map(|note| Note::new(note.label, note.site.map(|site| site.place(trace_file)), note.text));
        Finding {
            check,
            kind,
            count: self.count,
            bytes,
            ranks: self.ranks.into_iter().collect(),
            call: (*origin.call).to_owned(),
            place: origin.site.place(trace_file),
            owner,
            message,
            notes: inner.into_iter().chain(notes).collect(),
            stack: Vec::new(),
            history: None,
        }
    }
}
