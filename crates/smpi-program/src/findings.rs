//! Turns what the core and the ranks' records hold into findings with the program's own lines.

use std::io;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smpi_core::front_end::stack_of;
use smpi_core::{Check, Failure, Finding, Outcome, Place};

use crate::Program;
use crate::old::growth::Series;
use crate::old::record::Record;
use crate::old::stacks::{Resolver, Stack};
use crate::old::tallies::{Live, Tallies};
use crate::process::{Job, Process, Stage};

/// The most notes that a finding keeps, since each rank may bring its own.
const MOST_NOTES: usize = 8;

/// Resolves the stacks in `outcome`, and adds heap blocks, growth and the job's failure.
pub(crate) fn complete(
    mut outcome: Outcome,
    program: &Program,
    job: &Job,
    processes: &[Rc<Process>],
) -> io::Result<Outcome> {
    let failure =
        job.failure.take().or(outcome.failure.take()).or(uninitialized_rank(program, job, processes)?);
    let has_ended =
        processes.iter().all(|process| process.stage.get() == Stage::Finalized) && !job.was_halted.get();
    // What is live in a deadlock would have been freed after it, and would only bury the cause.
    let is_deadlocked = outcome.findings.iter().any(|finding| finding.check == Check::Deadlock);

    let mut by_rank: FxHashMap<u32, Vec<Finding>> = FxHashMap::default();
    for finding in outcome.findings.drain(..).chain(job.checked.take()) {
        let rank = stack_of(&finding.place).map(|(rank, _)| rank).or(finding.ranks.first().copied());
        by_rank.entry(rank.unwrap_or(0)).or_default().push(finding);
    }
    let mut stacks = Stacks { processes, resolver: &mut job.resolver.borrow_mut(), latest: None };
    let (mut tallies, mut merged) = (Tallies::default(), Merged::default());
    for process in processes {
        let mut findings = by_rank.remove(&process.index).unwrap_or_default();
        if process.stage.get() != Stage::Started && !is_deadlocked {
            let record = stacks.record(process.index)?;
            tallies.add_record(process.index, &record, stacks.resolver);
            add_handles(&mut tallies, process, &mut findings, has_ended, |number| {
                stacks.resolver.resolve(&record, number)
            });
        }
        for mut finding in findings {
            let stack = stacks.resolve(&finding.place)?;
            for place in finding.notes.iter_mut().filter_map(|note| note.place.as_mut()) {
                *place = stacks.place(place)?;
            }
            merged.add(finding, stack);
        }
    }
    outcome.findings = merged.into_findings(tallies.into_findings());
    outcome.failure = failure.map(|mut failure| {
        failure.place = stacks.place(&failure.place).unwrap_or_default();
        failure
    });
    Ok(outcome)
}

/// A rank that has exited without calling `MPI_Init`.
fn uninitialized_rank(
    program: &Program,
    job: &Job,
    processes: &[Rc<Process>],
) -> io::Result<Option<Failure>> {
    let is_absent = |process: &&Rc<Process>| process.stage.get() < Stage::Initialized;
    if job.was_halted.get() || program.may_skip_mpi {
        return Ok(None);
    }
    if processes.iter().all(|process| is_absent(&process)) {
        let name = program.name();
        let help = "build it with `smpi cc`, or link it to MPICH's shared library";
        return Err(io::Error::other(format!(
            "`{name}` never called the simulator's MPI_Init, so nothing was checked; {help}"
        )));
    }
    let absent = processes.iter().find(is_absent);
    Ok(absent.map(|process| Failure::new(process.index, Place::default(), "exited without calling MPI_Init")))
}

/// Adds growth and, if the run was cut short, live handles. The leaks among the core's `findings` get their history.
fn add_handles(
    tallies: &mut Tallies,
    process: &Process,
    findings: &mut [Finding],
    has_ended: bool,
    mut resolve: impl FnMut(u32) -> Rc<Stack>,
) {
    let mut handles = process.handles.borrow_mut();
    let steps = handles.steps;
    for source in &mut handles.sources {
        source.series.hold(source.live, steps);
        let series: &Series = &source.series;
        let is_its_leak = |finding: &Finding| {
            (finding.check, finding.kind, &*finding.call) == (Check::Leak, source.kind, source.call)
                && stack_of(&finding.place) == Some((process.index, source.stack))
        };
        let leak = findings.iter_mut().find(|finding| is_its_leak(finding));
        let count = match leak {
            Some(leak) => {
                leak.history = series.history();
                continue;
            }
            // The core judges leaks only at the end of a run.
            None if has_ended => 0,
            None => source.live,
        };
        if count > 0 || series.rise().is_some() {
            let (stack, is_due) = (&resolve(source.stack), process.stage.get() == Stage::Finalized);
            tallies.add(
                process.index,
                &Live { kind: source.kind, call: source.call, stack, count, bytes: 0, series, is_due },
            );
        }
    }
}

/// Resolves places that stand for stacks, keeping one rank's record at a time.
struct Stacks<'a> {
    processes: &'a [Rc<Process>],
    resolver: &'a mut Resolver,
    latest: Option<(u32, Rc<Record>)>,
}

impl Stacks<'_> {
    fn record(&mut self, rank: u32) -> io::Result<Rc<Record>> {
        if let Some((_, record)) = self.latest.as_ref().filter(|latest| latest.0 == rank) {
            return Ok(Rc::clone(record));
        }
        let position = self.processes.partition_point(|process| process.index < rank);
        let record = Rc::new(Record::read(&self.processes[position].record_path())?);
        Ok(Rc::clone(&self.latest.insert((rank, record)).1))
    }

    /// An empty stack for a place in the simulator's own source, which is where a rank is before its first call.
    fn resolve(&mut self, place: &Place) -> io::Result<Rc<Stack>> {
        let Some((rank, number @ 1..)) = stack_of(place) else { return Ok(Rc::default()) };
        let record = self.record(rank)?;
        Ok(self.resolver.resolve(&record, number))
    }

    fn place(&mut self, place: &Place) -> io::Result<Place> {
        Ok(self.resolve(place)?.place())
    }
}

/// Sums the ranks' findings that have the same check, kind, call and stack.
#[derive(Default)]
struct Merged {
    findings: Vec<(Finding, Rc<Stack>)>,
}

impl Merged {
    fn add(&mut self, finding: Finding, stack: Rc<Stack>) {
        let is_same = |(known, known_stack): &&mut (Finding, Rc<Stack>)| {
            (known.check, known.kind, known.owner, &known.call)
                == (finding.check, finding.kind, finding.owner, &finding.call)
                && (known.check != Check::Leak || known.message == finding.message)
                && known_stack.frames == stack.frames
        };
        let Some((known, _)) = self.findings.iter_mut().find(is_same) else {
            return self.findings.push((finding, stack));
        };
        known.count += finding.count;
        known.bytes = known.bytes.saturating_add(finding.bytes);
        let is_new = |rank: &u32| known.ranks.last() != Some(rank);
        known.ranks.extend(finding.ranks.into_iter().filter(is_new).collect::<Vec<_>>());
        for note in finding.notes {
            if known.notes.len() < MOST_NOTES && !known.notes.contains(&note) {
                known.notes.push(note);
            }
        }
    }

    fn into_findings(self, others: Vec<Finding>) -> Vec<Finding> {
        let attach = |(mut finding, stack): (Finding, Rc<Stack>)| {
            stack.attach_to(&mut finding);
            finding
        };
        let mut findings: Vec<_> = self.findings.into_iter().map(attach).chain(others).collect();
        // What a check has found and was never freed afterwards is one leak, not two.
        let identity = |finding: &Finding| (finding.check, finding.kind, finding.stack.clone());
        let is_checked = |finding: &Finding| finding.message == super::calls::STILL_LIVE;
        let final_ones: Vec<_> =
            findings.iter().filter(|finding| !is_checked(finding)).map(identity).collect();
        findings.retain(|finding| !is_checked(finding) || !final_ones.contains(&identity(finding)));
        findings.sort_by(|a, b| (a.check, &a.place).cmp(&(b.check, &b.place)));
        findings
    }
}
