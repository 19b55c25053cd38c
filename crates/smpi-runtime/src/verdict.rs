//! What the run was that ended a job: a leak, a wrong result, a crash, a hang, or nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use smpi_leakcheck::Contents;
use smpi_probe::{Levels, Meter, Record, Sources};
use smpi_report::growth::checkpoints::keeps_rising;
use smpi_report::{Cause, Check, Finding, Frame, Kind, Label, Note, Owner, Place, counted};

use crate::catalogue::Run;
use crate::job::{Event, Job};
use crate::{Library, Result, source};

/// Beside a real leak, other levels may rise twice by chance, but not by this many objects or bytes for each cycle.
const LEAST_OBJECTS: i64 = 2;
const LEAST_BYTES_A_CYCLE: i64 = 1;

pub(crate) struct Judge<'a> {
    library: &'a Library,
    meter: Meter,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Resource {
    Heap,
    Mappings,
    Descriptors,
}

/// What one call has kept over the last stretch, on all ranks.
#[derive(Default)]
struct Kept {
    objects: i64,
    bytes: i64,
    ranks: BTreeSet<u32>,
    /// The bytes of each of the library's stacks.
    stacks: BTreeMap<Vec<Frame>, i64>,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(library: &'a Library) -> Judge<'a> {
        let mut sources = Sources::default();
        // SimGrid loads a copy of the driver for each rank, and deletes it.
        sources.copies.push(library.folder.path().to_owned());
        Judge { library, meter: Meter::new(&sources) }
    }

    pub(crate) fn findings(&mut self, job: &Job, run: &Run) -> Result<Vec<Finding>> {
        if let Some(wrong) = job.in_last_run("wrong").min_by_key(|it| it.rank) {
            let word = Contents::difference(
                wrong.number(1) as isize,
                wrong.number(2) as u32,
                wrong.number(3) as u32,
            );
            let message = format!("in the {} buffer, {word}", wrong.text(0));
            let call = run.call.map(|call| call.function()).unwrap_or_default();
            return Ok(vec![finding(Check::Result, message, &call, [wrong.rank])]);
        }
        let is_rising = job.in_last_run("rising").next().is_some();
        if job.is_done() && !is_rising {
            return Ok(Vec::new());
        }
        // A leak that has used something up is the cause of the crash.
        let mut leaks = self.leaks(job)?;
        if is_rising {
            return Ok(leaks);
        }
        if leaks.is_empty() {
            return Ok(vec![self.ending(job)?]);
        }
        let ending = self.ending(job)?;
        leaks[0].notes.push(Note::new(Label::Limit, None, format!("in the end, {}", ending.message)));
        Ok(leaks)
    }

    fn ending(&self, job: &Job) -> Result<Finding> {
        if let Some(error) = job.in_last_run("error").min_by_key(|it| it.rank) {
            let text =
                error.text(1).split('\r').next().unwrap_or_default().trim_end_matches(", error stack:");
            return Ok(finding(Check::Result, format!("a correct call fails: {text}"), error.text(0), []));
        }
        let calls = job.calls()?;
        let call = calls.first().map_or("", |(_, call)| call);
        if job.has_hung {
            let message = format!("no rank ends a cycle in {} seconds", self.library.patience.as_secs());
            let ranks = calls.iter().filter(|it| it.1 == call).map(|it| it.0);
            return Ok(finding(Check::Deadlock, message, call, ranks));
        }
        let mut finding = finding(Check::Result, "a correct call ends the job".into(), call, []);
        finding
            .notes
            .extend(job.first_printed().into_iter().map(|line| Note::new(Label::Printed, None, line)));
        Ok(finding)
    }

    /// Compares each rank's last three records, which are a quarter, half and all of its cycles apart.
    fn leaks(&mut self, job: &Job) -> Result<Vec<Finding>> {
        let mut by_rank = BTreeMap::<u32, Vec<&Event>>::new();
        job.in_last_run("saved").for_each(|event| by_rank.entry(event.rank).or_default().push(event));
        let last = by_rank.values().filter_map(|saved| Some(saved.last()?.number(0))).min().unwrap_or(0);
        let mut all = BTreeMap::<(String, Resource), Kept>::new();
        for (rank, saved) in by_rank {
            let at = |cycles: i64| saved.iter().find(|it| it.number(0) == cycles);
            let (Some(early), Some(middle), Some(late)) = (at(last / 4), at(last / 2), at(last)) else {
                continue;
            };
            let descriptors = [early, middle, late].map(|it| it.number(1));
            if keeps_rising(descriptors) && gain(descriptors) >= LEAST_OBJECTS {
                let kept = all.entry((late.text(2).to_owned(), Resource::Descriptors)).or_default();
                kept.objects += gain(descriptors);
                kept.ranks.insert(rank);
            }
            let read = |cycles: i64| Record::read(&job.path(&format!("{rank}.{cycles}.record")));
            let records = [read(last / 4)?, read(last / 2)?, read(last)?];
            let mut by_call = BTreeMap::<_, Vec<Levels>>::new();
            for mut levels in self.meter.changes(&records) {
                let call = self.cut_at_driver(&mut levels.frames).unwrap_or_else(|| levels.call.clone());
                let resource = if levels.is_mapped { Resource::Mappings } else { Resource::Heap };
                by_call.entry((call, resource)).or_default().push(levels);
            }
            for (key, stacks) in by_call {
                let sum = |of: fn(&Levels) -> [i64; 3]| {
                    [0, 1, 2].map(|at| stacks.iter().map(|it| of(it)[at]).sum())
                };
                let (objects, bytes) = (sum(|it| it.objects), sum(|it| it.bytes));
                if keeps_rising(objects) && gain(objects) >= LEAST_OBJECTS
                    || keeps_rising(bytes) && gain(bytes) >= LEAST_BYTES_A_CYCLE * last / 2
                {
                    let kept = all.entry(key).or_default();
                    (kept.objects, kept.bytes) = (kept.objects + gain(objects), kept.bytes + gain(bytes));
                    kept.ranks.insert(rank);
                    stacks
                        .into_iter()
                        .for_each(|it| *kept.stacks.entry(it.frames).or_default() += gain(it.bytes));
                }
            }
        }
        let mut findings = Vec::from_iter(
            all.into_iter().map(|((call, resource), kept)| kept.finding(&call, resource, last / 2)),
        );
        findings.sort_by_key(|it| std::cmp::Reverse(it.bytes));
        Ok(findings)
    }

    /// Leaves the library's frames, and returns the function that the driver's line calls. Where ranks share a process,
    /// that is surer than the call that was entered last.
    fn cut_at_driver(&self, frames: &mut Vec<Frame>) -> Option<String> {
        let folder = self.library.folder.path();
        let depth = frames.iter().position(|it| Path::new(&it.place.file).starts_with(folder))?;
        let place = frames[depth].place.clone();
        frames.truncate(depth);
        // A layer that was linked into the driver has a path that changes from run to run.
        frames
            .iter_mut()
            .filter(|it| Path::new(&it.module).starts_with(folder))
            .for_each(|it| it.module = "driver".into());
        let text = fs::read_to_string(&place.file).unwrap_or_default();
        let line = text.lines().nth((place.line as usize).saturating_sub(1));
        line.and_then(source::call_in).map(str::to_owned)
    }
}

impl Kept {
    fn finding(self, call: &str, resource: Resource, cycles: i64) -> Finding {
        let for_each_cycle = |amount: i64| amount.max(0) as f64 / cycles as f64;
        let (objects, bytes) = (for_each_cycle(self.objects), for_each_cycle(self.bytes));
        let amount = |amount: f64, noun: &str| match amount.round() {
            whole if whole >= 10.0 || whole >= 1.0 && (whole - amount).abs() < 0.05 => {
                counted(whole as usize, noun)
            }
            _ => format!("{amount:.2} {noun}s"),
        };
        let what = match resource {
            Resource::Heap if self.objects <= 0 => amount(bytes, "byte"),
            Resource::Heap => format!("{} in {}", amount(bytes, "byte"), amount(objects, "block")),
            Resource::Mappings => format!("{} in {}", amount(bytes, "byte"), amount(objects, "mapping")),
            Resource::Descriptors => amount(objects, "file descriptor"),
        };
        let mut finding =
            finding(Check::Growth, format!("the MPI keeps {what} for each cycle"), call, self.ranks);
        finding.kind = if resource == Resource::Descriptors { Kind::File } else { Kind::Memory };
        (finding.count, finding.bytes) = ((objects.round() as u64).max(1), bytes.round() as u64);
        finding.stack = self.stacks.into_iter().max_by_key(|it| it.1).map(|it| it.0).unwrap_or_default();
        finding
    }
}

fn gain([_, middle, late]: [i64; 3]) -> i64 {
    late - middle
}

fn finding(check: Check, message: String, call: &str, ranks: impl IntoIterator<Item = u32>) -> Finding {
    let mut finding = Finding::new(check, Kind::Memory, Place::default(), message);
    finding.cause = Cause::InsideMpi;
    (finding.owner, finding.call, finding.ranks) = (Owner::Runtime, call.to_owned(), Vec::from_iter(ranks));
    finding
}
