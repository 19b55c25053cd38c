//! Turns the records of a job into findings and remarks. `docs/verdicts.md` has the rules in words.

mod deadlock;
mod groups;
mod inside_mpi;
mod messages;
mod misuse;
mod rules;
mod samples;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use smpi_report::{
    Cause, Check, Collector, Failure, Finding, Identity, Kind, Label, Note, Owner, Place, Report, Samples,
    counted, noun,
};

use self::deadlock::BlockedRanks;
use self::groups::{Group, Groups};
use self::inside_mpi::InsideMpi;
use self::messages::Messages;
use self::misuse::Misuse;
use self::rules::{Severity, Verdict};
use crate::layout::{self, Counted, Phase, Unchecked};
use crate::record::Record;
use crate::stacks::{Resolver, SourceTexts, Sources, View};

/// Judges one job after another, and reads each module once for all of them.
pub struct Judge {
    resolver: Resolver,
    texts: SourceTexts,
    job: Job,
}

/// What a judge makes of one job.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdicts {
    /// The worst first.
    pub findings: Vec<Finding>,
    /// What one run cannot show to be a fault.
    pub remarks: Vec<Finding>,
    /// What could not be checked.
    pub unchecked: Vec<String>,
    /// What a sweep has asked for.
    pub samples: Option<Samples>,
}

/// Objects and bytes, by kind, line and call.
type Parts = BTreeMap<(Kind, Place, String), (u64, u64)>;

#[derive(Default)]
struct Job {
    findings: Collector,
    remarks: Collector,
    /// What was live at the end of a check inside a test.
    checked: Collector,
    /// What hangs on each finding or remark.
    parts: BTreeMap<Identity, Parts>,
    of_simulator: Vec<Finding>,
    /// What the simulator knows about findings.
    notes: Vec<(Identity, Vec<Note>)>,
    messages: Messages,
    misuse: Misuse,
    blocked: BlockedRanks,
    /// Whether the simulator has found that no rank can go on.
    is_deadlocked: bool,
    inside_mpi: InsideMpi,
    unchecked: BTreeSet<String>,
    samples: Option<Samples>,
    /// The ranks that have finalized, and how many there are in all.
    finalized: u64,
    size: u64,
}

impl Verdicts {
    /// The report of a job that has these verdicts, and perhaps a failure.
    pub fn into_report(self, failure: Option<Failure>) -> Report {
        let mut report = Report::new(self.findings, failure);
        report.remarks = self.remarks;
        report.samples = self.samples;
        self.unchecked.into_iter().for_each(|what| report.leave_unchecked(what));
        report
    }
}

impl Judge {
    /// A judge that has seen no record.
    pub fn new(sources: &Sources) -> Judge {
        Judge { resolver: Resolver::new(sources), texts: SourceTexts::default(), job: Job::default() }
    }

    /// Judges one rank of the job.
    pub fn add(&mut self, record: &Record) {
        let view = self.resolver.view(record);
        let groups = Groups::of(&view, &mut self.resolver, &mut self.texts);
        let verdicts = rules::verdicts(&groups.all, record);
        for (index, group) in groups.all.iter().enumerate() {
            if group.checked.objects > 0 {
                self.add_checked(&view, group);
            }
            let root = groups.root_of(index, &verdicts);
            if let (Some(verdict), None) = (&verdicts[index], root) {
                self.add_verdict(&view, group, verdict);
            }
            for (root, objects, bytes) in
                group.held.iter().copied().chain(root.map(|root| (root, group.live, group.bytes)))
            {
                let root = groups.root_of(root, &verdicts).unwrap_or(root);
                let Some(verdict) = &verdicts[root] else { continue };
                let parts = self
                    .job
                    .parts
                    .entry(groups.all[root].identity(verdict.check, &self.resolver))
                    .or_default();
                let part = parts.entry((group.kind, group.stack.place(), group.call.clone())).or_default();
                *part = (part.0.saturating_add(objects), part.1.saturating_add(bytes));
            }
        }
        samples::add(&mut self.job.samples, &view, &mut self.resolver, &groups, &verdicts);
        self.job.misuse.add(&view, &mut self.resolver);
        self.job.messages.add(&view, &mut self.resolver);
        self.job.inside_mpi.add(record);
        self.job.unchecked.extend(unchecked(record));
        self.job.finalized += u64::from(record.phase() == Phase::Finalized);
        self.job.size = record.header.size;
    }

    /// Adds only the misuses of a rank, for a run that is known to be deadlocked.
    pub fn add_misuses(&mut self, record: &Record) {
        self.job.is_deadlocked = true;
        self.add_waits(record);
    }

    /// Adds a rank of a job whose ranks are all [blocked or done](crate::Pulse). If the records prove that none can go on,
    /// the job's findings are that deadlock and its misuses. Otherwise it has none, and the blocked calls are remarks.
    pub fn add_blocked(&mut self, record: &Record) {
        let view = self.resolver.view(record);
        self.job.blocked.add(&view, &mut self.resolver);
        self.add_waits(record);
    }

    fn add_waits(&mut self, record: &Record) {
        let view = self.resolver.view(record);
        self.job.misuse.add(&view, &mut self.resolver);
        self.job.messages.add(&view, &mut self.resolver);
        self.job.messages.add_blocked_call(&view, &mut self.resolver);
    }

    /// The user's line on the stack with this number.
    pub fn place(&mut self, record: &Record, stack: u32) -> Place {
        let view = self.resolver.view(record);
        self.resolver.resolve(&view, stack.into()).place()
    }

    /// Gives `finding` the place and the frames of the stack with this number.
    pub fn locate(&mut self, record: &Record, stack: u32, finding: &mut Finding) {
        let view = self.resolver.view(record);
        let stack = self.resolver.resolve(&view, stack.into());
        self.resolver.attach(&stack, finding);
    }

    /// Adds what only a view of all ranks can find.
    pub fn add_finding(&mut self, finding: Finding) {
        self.job.of_simulator.push(finding);
    }

    /// Adds a remark that only such a view can make.
    pub fn add_remark(&mut self, remark: Finding) {
        self.job.remarks.add(remark);
    }

    /// Adds `notes` to the finding with this identity, if there turns out to be one.
    pub fn annotate(&mut self, identity: Identity, notes: Vec<Note>) {
        self.job.notes.push((identity, notes));
    }

    /// Ends the job. The next record belongs to another.
    pub fn finish(&mut self) -> Verdicts {
        let Job {
            mut findings,
            mut remarks,
            checked,
            parts,
            of_simulator,
            notes,
            messages,
            blocked,
            mut is_deadlocked,
            inside_mpi,
            mut misuse,
            unchecked,
            mut samples,
            finalized,
            size,
        } = mem::take(&mut self.job);
        if let Some(samples) = &mut samples {
            samples.is_orderly &= finalized == size;
            samples.peaks.extend(messages.peaks(&self.resolver));
            samples.peaks.iter_mut().for_each(|peak| self.texts.quote(peak));
        }
        if !blocked.is_empty() {
            let calls;
            (calls, is_deadlocked) = blocked.judge(&messages, &misuse, &self.resolver);
            if !is_deadlocked {
                return Verdicts { remarks: Collector::from_iter(calls).finish(), ..Verdicts::default() };
            }
            findings.extend(calls);
        }
        let is_whole = finalized == size && size > 0;
        if is_deadlocked {
            messages.explain_deadlock(&self.resolver, &mut misuse.found);
        } else if is_whole {
            messages.judge(&self.resolver, &mut findings, &mut misuse.found);
        }
        misuse.finish(is_whole, is_deadlocked, &self.resolver, of_simulator, &mut findings, &mut remarks);
        // What a check has found and was never freed afterwards is one leak, not two.
        let only_checked =
            Vec::from_iter(checked.finish().into_iter().filter(|it| !findings.has(&it.identity())));
        findings.extend(only_checked);
        for (identity, parts) in parts {
            let notes = notes_on(parts);
            remarks.annotate(&identity, notes.clone());
            findings.annotate(&identity, notes);
        }
        notes.into_iter().for_each(|(identity, notes)| findings.annotate(&identity, notes));
        let mut remarks = remarks.finish();
        remarks.retain(|remark| remark.check == Check::Misuse || !findings.explains(remark));
        for remark in remarks.iter_mut().filter(|remark| remark.is_through_library()) {
            remark.owner = Owner::Library;
        }
        let mut findings = findings.finish();
        inside_mpi.judge(&mut findings, &mut remarks);
        findings.iter_mut().chain(&mut remarks).for_each(|finding| self.texts.quote(finding));
        Verdicts { findings, remarks, unchecked: Vec::from_iter(unchecked), samples }
    }

    fn add_verdict(&mut self, view: &View<'_>, group: &Group<'_>, verdict: &Verdict) {
        let mut finding = group.finding(verdict.check, view.record, &self.resolver);
        verdict.describe(group, &mut finding);
        if let Some(other) = group.confused_with.filter(|_| verdict.cause == Cause::NeverFreed) {
            let other = self.resolver.resolve(view, other).place();
            let text = "was given the same handle, and may be the one whose free is missing";
            finding.notes.push(Note::new(Label::Or, Some(other), text));
        }
        match verdict.severity {
            Severity::Finding => self.job.findings.add(finding),
            Severity::Remark => self.job.remarks.add(finding),
        }
    }

    fn add_checked(&mut self, view: &View<'_>, group: &Group<'_>) {
        let mut finding = group.finding(Check::Leak, view.record, &self.resolver);
        let layout::Checked { objects, bytes, stack } = group.checked;
        (finding.count, finding.bytes, finding.cause) = (objects, bytes, Cause::LiveAtCheck);
        finding.message = "still live at the end of a check".to_owned();
        let end = self.resolver.resolve(view, stack).place();
        finding.notes.push(Note::new(Label::Checked, Some(end), "smpi_check_end"));
        finding.notes.extend(group.advice().map(Note::from));
        self.job.checked.add(finding);
    }
}

/// Handles come first, and then the most memory.
fn notes_on(parts: Parts) -> Vec<Note> {
    let mut parts = Vec::from_iter(parts);
    parts.sort_by_key(|&((kind, ..), (_, bytes))| (kind == Kind::Memory, Reverse(bytes)));
    let note = |((kind, place, call), (objects, bytes)): ((Kind, Place, String), (u64, u64))| {
        let size = if bytes > 0 { format!(", {}", counted(bytes as usize, "byte")) } else { String::new() };
        Note::new(
            Label::Holds,
            Some(place),
            format!("{call}: {}{size}", counted(objects as usize, noun(kind))),
        )
    };
    parts.into_iter().map(note).collect()
}

fn unchecked(record: &Record) -> impl Iterator<Item = String> {
    let is_set = |what: &&Unchecked| record.is_unchecked(**what);
    let describe = |what: &Unchecked| match what {
        Unchecked::StaticAllocator => "the heap, since the executable has an allocator of its own".to_owned(),
        Unchecked::NoProc => "lost memory, since /proc cannot be read".to_owned(),
        Unchecked::Thread => "lost memory, since a running thread blocks all signals".to_owned(),
        Unchecked::Changes => "changes to pending buffers, since process_vm_readv is forbidden".to_owned(),
        Unchecked::Signal => {
            "what followed a signal whose handler allocated, exited or called MPI".to_owned()
        }
        Unchecked::Collectives => {
            format!(
                "some collectives, since a rank has over {} kinds by line and ranks",
                layout::MOST_COLLECTIVES
            )
        }
        Unchecked::Accesses => {
            format!("one-sided races beyond the first {} ranges of a line", layout::MOST_RANGES)
        }
        Unchecked::Misuse => "misuse, since the job ran with --ignore misuse".to_owned(),
        Unchecked::Channels => {
            format!(
                "unreceived messages, since a rank has over {} kinds by line, peer and tag",
                layout::MOST_CHANNELS
            )
        }
    };
    let has_skipped_exit = record.phase() == Phase::Finalized && record.ending().is_none();
    let skipped = has_skipped_exit.then(|| "lost memory, since a rank ended without calling exit".to_owned());
    let unknown = record.tallies.iter().filter(|(_, tally)| tally.counted == Counted::UnknownCalls);
    let unknown = unknown.map(|(_, tally)| {
        format!("any handles that {} creates or frees, since smpi does not know it", record.text(tally.call))
    });
    Unchecked::ALL.iter().filter(is_set).map(describe).chain(skipped).chain(unknown)
}
