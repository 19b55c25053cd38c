//! Gives the ranks' records to the judge, with what only the simulator knows: deadlocks, and what an object holds.

use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use smpi_core::{Cause, Check, Failure, Finding, Kind, Label, Outcome, Owner, Place};
use smpi_probe::{Judge, Record, Sources};
use smpi_report::{Samples, StackId};

use crate::child::Child;
use crate::process::{Job, Process, Stage};
use crate::{Program, safety};

/// Replaces the findings of `outcome`, whose places are stacks, by the judge's. Adds the job's failure.
pub(crate) fn complete(
    mut outcome: Outcome,
    program: &Program,
    job: &Job,
    processes: &[Rc<Process>],
) -> io::Result<(Outcome, Option<Samples>)> {
    let failure =
        job.failure.take().or(outcome.failure.take()).or(uninitialized_rank(program, job, processes)?);
    // What is live in a deadlock would have been freed after it, and would only bury the cause.
    let is_deadlocked = outcome.findings.iter().any(|finding| finding.check == Check::Deadlock);
    let has_ended = failure.is_none() && outcome.last_to_end.is_some();

    let mut by_rank = BTreeMap::<u32, Vec<Finding>>::new();
    for finding in outcome.findings.drain(..) {
        let rank = finding.place.stack.map(|stack| stack.rank).or(finding.ranks.first().copied());
        by_rank.entry(rank.unwrap_or(0)).or_default().push(finding);
    }
    let mut sources = Sources::default();
    sources.own.clone_from(&program.own);
    let mut records = Records { job, judge: Judge::new(&sources), latest: None };
    for process in processes.iter().filter(|process| process.stage.get() != Stage::Started) {
        let (record, findings) =
            (records.of(process.index)?, by_rank.remove(&process.index).unwrap_or_default());
        debug_assert!(
            !has_ended || agrees_with_ledger(&record, &findings),
            "the probe and the ledger disagree: {findings:?}"
        );
        if is_deadlocked {
            records.judge.add_misuses(&record);
        } else {
            records.judge.add(&record);
        }
        findings.into_iter().try_for_each(|finding| records.add(finding))?;
    }
    by_rank.into_values().flatten().try_for_each(|finding| records.add(finding))?;

    let (unsafe_calls, races) = job.safety.take().finish();
    // One thread's send does not hold up the receive of another.
    let has_threads =
        processes.iter().any(|process| process.link.child().is_some_and(Child::has_calling_threads));
    if has_ended && !has_threads {
        unsafe_calls.into_iter().try_for_each(|finding| records.add(finding))?;
    }
    for mut race in races {
        records.locate(&mut race)?;
        records.judge.add_remark(race);
    }

    outcome.failure = failure.map(|mut failure| {
        failure.place = records.place(&failure.place).unwrap_or_default();
        failure
    });
    let mut verdicts = records.judge.finish();
    safety::drop_symptoms(&mut verdicts.findings);
    (outcome.findings, outcome.remarks, outcome.unchecked) =
        (verdicts.findings, verdicts.remarks, verdicts.unchecked);
    Ok((outcome, verdicts.samples))
}

/// Whether the probe has counted it too, which makes the ledger's finding an oracle and no more.
fn is_seen_by_probe(finding: &Finding) -> bool {
    let causes = [Cause::NeverFreed, Cause::NeverReceived, Cause::NeverMatched];
    (finding.check, finding.owner) == (Check::Leak, Owner::Program) && causes.contains(&finding.cause)
}

/// Whether the ledger has as many of each kind in the program's hands as the probe. The ledger's requests and messages
/// also count those that the program has let go of.
fn agrees_with_ledger(record: &Record, findings: &[Finding]) -> bool {
    // The tool interface never leaves the rank's process.
    Kind::ALL.iter().filter(|&&kind| kind != Kind::Tool).all(|&kind| {
        let held = findings.iter().filter(|finding| finding.kind == kind && is_seen_by_probe(finding));
        let (in_ledger, in_probe) =
            (held.map(|finding| finding.count).sum::<u64>(), record.live_handles(kind));
        in_ledger == in_probe || matches!(kind, Kind::Request | Kind::Message) && in_ledger > in_probe
    })
}

/// A rank that has exited without calling `MPI_Init`.
fn uninitialized_rank(
    program: &Program,
    job: &Job,
    processes: &[Rc<Process>],
) -> io::Result<Option<Failure>> {
    let is_uninitialized = |process: &&Rc<Process>| process.stage.get() < Stage::Initialized;
    if job.was_halted.get() || program.may_skip_mpi {
        return Ok(None);
    }
    if processes.iter().all(|process| is_uninitialized(&process)) {
        let name = program.name();
        let help = "build it with `smpi cc`, or link it to the shared library of MPICH or Open MPI";
        return Err(io::Error::other(format!(
            "`{name}` never called the simulator's MPI_Init, so nothing was checked; {help}"
        )));
    }
    let first = processes.iter().find(is_uninitialized);
    Ok(first.map(|process| Failure::new(process.index, Place::default(), "exited without calling MPI_Init")))
}

/// Resolves the core's stacks, keeping one rank's record at a time.
struct Records<'a> {
    job: &'a Job,
    judge: Judge,
    latest: Option<(u32, Rc<Record>)>,
}

impl Records<'_> {
    fn of(&mut self, rank: u32) -> io::Result<Rc<Record>> {
        if let Some((_, record)) = self.latest.as_ref().filter(|latest| latest.0 == rank) {
            return Ok(Rc::clone(record));
        }
        let record = Rc::new(Record::read(&self.job.record_path(rank))?);
        Ok(Rc::clone(&self.latest.insert((rank, record)).1))
    }

    /// Empty for a place in the simulator's own source, which is where a rank is before its first call.
    fn place(&mut self, place: &Place) -> io::Result<Place> {
        let Some(StackId { rank, number: number @ 1.. }) = place.stack else { return Ok(Place::default()) };
        let record = self.of(rank)?;
        Ok(self.judge.place(&record, number))
    }

    fn locate(&mut self, finding: &mut Finding) -> io::Result<()> {
        if let Some(StackId { rank, number: number @ 1.. }) = std::mem::take(&mut finding.place).stack {
            let record = self.of(rank)?;
            self.judge.locate(&record, number, finding);
        }
        let places = finding.notes.iter_mut().filter_map(|note| note.place.as_mut());
        for place in places.filter(|place| place.stack.is_some()) {
            *place = self.place(place)?;
        }
        Ok(())
    }

    fn add(&mut self, mut finding: Finding) -> io::Result<()> {
        let is_oracle = is_seen_by_probe(&finding);
        finding.notes.retain(|note| !is_oracle || note.label == Label::Holds);
        if is_oracle && finding.notes.is_empty() {
            return Ok(());
        }
        self.locate(&mut finding)?;
        if is_oracle {
            self.judge.annotate(finding.identity(), finding.notes);
        } else {
            self.judge.add_finding(finding);
        }
        Ok(())
    }
}
