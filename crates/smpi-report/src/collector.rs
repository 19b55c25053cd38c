//! The one place where findings are told apart, summed and ordered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::{Check, Finding, Frame, Kind, Label, Note, Owner, Place, Share, counted, noun};

/// The most notes that a finding keeps, since each rank may bring its own.
const MOST_NOTES: usize = 8;

/// What makes two findings the same one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    site: Site,
    check: Check,
    kind: Kind,
}

/// A call by the user's code, whatever it left behind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Site {
    place: Place,
    call: String,
    frames: Vec<Frame>,
    inside: Option<Place>,
    owner: Owner,
}

/// What adds up over the occurrences of one finding. `N` is a note, perhaps with its place still unresolved.
#[derive(Clone, Debug)]
pub struct Sum<N> {
    /// Objects or times.
    pub count: u64,
    /// The bytes that they hold.
    pub bytes: u64,
    /// The ranks that have any.
    pub ranks: BTreeSet<u32>,
    /// The first few different notes.
    pub notes: Vec<N>,
}

/// Merges the findings of ranks and runs, and orders them, the worst first.
#[derive(Default)]
pub struct Collector {
    merged: BTreeMap<Identity, Merged>,
}

struct Merged {
    /// The largest part, whose message and history stand for all.
    largest: Finding,
    most_live: u64,
    piles_up: bool,
    jobs: Vec<Share>,
    sum: Sum<Note>,
}

impl Finding {
    /// Findings with equal identities have one cause. A library's own frames do not tell them apart.
    pub fn identity(&self) -> Identity {
        let site = Site {
            place: self.place.clone(),
            call: self.call.clone(),
            frames: self.identifying_frames().to_vec(),
            inside: self.note(&Label::Inside).and_then(|note| note.place.clone()),
            owner: self.owner,
        };
        Identity { site, check: self.check, kind: self.kind }
    }
}

impl Identity {
    pub(crate) fn is_at_same_call(&self, other: &Identity) -> bool {
        self.site == other.site
    }
}

impl<N> Default for Sum<N> {
    fn default() -> Self {
        Sum { count: 0, bytes: 0, ranks: BTreeSet::new(), notes: Vec::new() }
    }
}

impl<N: PartialEq> Sum<N> {
    /// Adds `count` occurrences.
    pub fn add(&mut self, count: u64, bytes: u64, ranks: impl IntoIterator<Item = u32>, notes: Vec<N>) {
        self.count = self.count.saturating_add(count);
        self.bytes = self.bytes.saturating_add(bytes);
        self.ranks.extend(ranks);
        for note in notes {
            if self.notes.len() < MOST_NOTES && !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }
}

impl Collector {
    /// Adds a part of a finding, such as one rank's.
    pub fn add(&mut self, mut finding: Finding) {
        let identity = finding.identity();
        let ranks = std::mem::take(&mut finding.ranks);
        let jobs = std::mem::take(&mut finding.jobs);
        // A job's notes have its own figures, so those of the largest stand for all.
        let notes = if jobs.is_empty() { std::mem::take(&mut finding.notes) } else { Vec::new() };
        let merged = self.merged.entry(identity).or_insert_with(|| Merged {
            largest: finding.clone(),
            most_live: 0,
            piles_up: false,
            jobs: Vec::new(),
            sum: Sum::default(),
        });
        merged.sum.add(finding.count, finding.bytes, ranks, notes);
        merged.most_live = merged.most_live.max(finding.most_live);
        merged.piles_up = merged.piles_up || finding.is_rising();
        merged.jobs.extend(jobs);
        if finding.count > merged.largest.count {
            merged.largest = finding;
        }
    }

    /// Takes back so many objects of `symptom`, whose cause is reported instead.
    pub fn withdraw(&mut self, symptom: &Finding) {
        let identity = symptom.identity();
        let Some(Merged { sum, .. }) = self.merged.get_mut(&identity) else { return };
        sum.count = sum.count.saturating_sub(symptom.count);
        if sum.count == 0 {
            self.merged.remove(&identity);
        }
    }

    /// Adds `notes` to the finding with this identity, if there is one.
    pub fn annotate(&mut self, identity: &Identity, notes: Vec<Note>) {
        if let Some(merged) = self.merged.get_mut(identity) {
            merged.sum.add(0, 0, [], notes);
        }
    }

    /// Whether it has a finding with this identity.
    pub fn has(&self, identity: &Identity) -> bool {
        self.merged.contains_key(identity)
    }

    /// Whether it has a leak or growth that says all that `remark` would.
    pub fn explains(&self, remark: &Finding) -> bool {
        let Identity { site, kind, .. } = remark.identity();
        let first = Identity { site, check: Check::Misuse, kind: Kind::ALL[0] };
        let mut at_site = self.merged.range(&first..).take_while(|(other, _)| other.site == first.site);
        at_site.any(|(other, _)| {
            is_about_live_objects(other.check) && (other.kind == kind || remark.is_through_library())
        })
    }

    /// The findings, the worst first.
    pub fn finish(self) -> Vec<Finding> {
        let mut by_site = BTreeMap::<Site, Vec<Finding>>::new();
        for (identity, Merged { largest, most_live, piles_up, mut jobs, sum }) in self.merged {
            let Sum { count, bytes, ranks, notes } = sum;
            jobs.sort_by_cached_key(|it| (it.job.ranks, it.amount.count, it.job.clone(), it.stack.clone()));
            let rerun = jobs.iter().find_map(|share| share.job.rerun.clone());
            let ranks = Vec::from_iter(ranks);
            let mut finding =
                Finding { count, bytes, most_live, piles_up: false, ranks, jobs, rerun, ..largest };
            finding.piles_up = piles_up && !finding.is_rising();
            finding.notes.extend(notes);
            by_site.entry(identity.site).or_default().push(finding);
        }
        let mut findings: Vec<_> = by_site.into_values().flat_map(one_for_each_cause).collect();
        findings.sort_by_key(severity);
        findings
    }
}

impl Extend<Finding> for Collector {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.add(finding));
    }
}

impl FromIterator<Finding> for Collector {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Collector {
        let mut collector = Collector::default();
        collector.extend(findings);
        collector
    }
}

fn is_about_live_objects(check: Check) -> bool {
    matches!(check, Check::Leak | Check::Growth)
}

/// Of the findings at one site, a leak says all that its growth would, and a call into a library is one finding.
fn one_for_each_cause(mut findings: Vec<Finding>) -> Vec<Finding> {
    // A lost block is the object that the library returned. Otherwise its scarcest handle matters most.
    findings.sort_by_key(|it| (it.check, !it.cause.is_lost(), scarcity(it.kind), it.kind));
    let mut leads: Vec<Finding> = Vec::new();
    for finding in findings {
        let covers = |lead: &&mut Finding| {
            // Within each job this was settled before, and one job's leak says nothing of another's growth.
            finding.jobs.is_empty()
                && is_about_live_objects(lead.check)
                && is_about_live_objects(finding.check)
                && (lead.kind == finding.kind || lead.is_through_library())
        };
        match leads.iter_mut().find(covers) {
            Some(lead) if lead.kind != finding.kind && lead.check == finding.check => {
                let objects = counted(finding.count as usize, noun(finding.kind));
                lead.notes.push(Note::new(Label::Holds, None, format!("{objects} from the same call")));
            }
            Some(lead) if lead.kind == finding.kind => {
                lead.piles_up |= !lead.is_rising();
                lead.most_live = lead.most_live.max(finding.most_live);
            }
            Some(lead) => lead.piles_up |= !lead.is_rising(),
            None => leads.push(finding),
        }
    }
    leads
}

/// An MPI has few communicators, and a window or file takes one. Memory runs out last.
fn scarcity(kind: Kind) -> u8 {
    match kind {
        Kind::Comm | Kind::Win | Kind::File => 0,
        Kind::Memory | Kind::Buffer => 2,
        _ => 1,
    }
}

/// The worst sorts first. Only the findings of compiled programs are weighed; the others keep the order of their lines.
fn severity(finding: &Finding) -> impl Ord + use<> {
    let weight = (!finding.stack.is_empty() && is_about_live_objects(finding.check)).then(|| {
        let size =
            if finding.kind == Kind::Memory { finding.bytes.max(finding.count) } else { finding.count };
        (finding.owner, !finding.is_rising(), scarcity(finding.kind), Reverse(size.checked_ilog10()))
    });
    (finding.check, weight)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cause, History};

    fn leak(kind: Kind, line: u32, rank: u32, count: u64) -> Finding {
        let place = Place::new("a.c", line);
        let stack = vec![Frame::new("main", "a", place.clone())];
        Finding { count, ranks: vec![rank], stack, ..Finding::new(Check::Leak, kind, place, "never freed") }
    }

    fn through(function: &str, mut finding: Finding) -> Finding {
        finding.stack.insert(0, Frame::of_dependency(function, "libsolver.so", Place::default()));
        finding
    }

    fn collected(findings: impl IntoIterator<Item = Finding>) -> Vec<(Kind, u32, u64)> {
        Collector::from_iter(findings).finish().iter().map(|it| (it.kind, it.place.line, it.count)).collect()
    }

    #[test]
    fn ranks_are_summed_and_other_callers_are_not() {
        let mut other_caller = leak(Kind::Comm, 5, 0, 1);
        other_caller.stack.push(Frame::new("caller", "a", Place::new("a.c", 9)));
        let all = Collector::from_iter([leak(Kind::Comm, 5, 1, 2), other_caller, leak(Kind::Comm, 5, 0, 3)]);
        let found: Vec<_> = all.finish().into_iter().map(|it| (it.count, it.ranks)).collect();
        assert_eq!(found, [(5, vec![0, 1]), (1, vec![0])]);
    }

    #[test]
    fn a_call_into_a_library_is_one_finding_about_its_root() {
        let root = Finding { cause: Cause::Lost, ..leak(Kind::Memory, 5, 0, 1) };
        let parts =
            [through("a", leak(Kind::Request, 5, 0, 4)), through("b", root.clone()), through("c", root)];
        assert_eq!(collected(parts), [(Kind::Memory, 5, 2)]);
    }

    #[test]
    fn a_leak_stands_for_its_growth() {
        let growth = Finding { check: Check::Growth, ..leak(Kind::Op, 5, 1, 90) };
        assert_eq!(collected([growth, leak(Kind::Op, 5, 0, 3)]), [(Kind::Op, 5, 3)]);
    }

    #[test]
    fn what_piles_up_comes_first_and_then_what_is_scarce() {
        let history = Some(History::new(1, (1..=40).collect()));
        let rising = Finding { history, ..leak(Kind::Info, 9, 0, 40) };
        let all = [leak(Kind::Memory, 1, 0, 500), leak(Kind::Op, 2, 0, 1), leak(Kind::Comm, 3, 0, 1), rising];
        assert_eq!(Vec::from_iter(collected(all).iter().map(|it| it.1)), [9, 3, 2, 1]);
    }
}
