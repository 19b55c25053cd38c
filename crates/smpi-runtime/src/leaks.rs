//! The leaks of a run, from the levels that its ranks have logged.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use smpi_probe::{Meter, Record, Sources};
use smpi_report::growth::checkpoints::keeps_rising;
use smpi_report::{Check, Finding, Frame, Kind, counted};

use crate::catalogue::Run;
use crate::job::{Event, Job};
use crate::library::Family;
use crate::{Library, Result, finding, source};

/// Each compared level comes after this many times the cycles of the one before. With 2, a table that grows by half
/// would seem to slow down.
const STRETCH: i64 = 4;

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

/// One stack of one rank, at the three checkpoints.
#[derive(Clone, Copy, Default)]
struct Site<'a> {
    /// None if the driver could not tell.
    call: Option<&'a str>,
    stack: u64,
    objects: [i64; 3],
    bytes: [i64; 3],
    /// The cycle of the latest rise.
    rose_at: [i64; 3],
    /// Whether it has risen often, and of late.
    is_steady: bool,
}

/// What one call keeps for each cycle, on all ranks.
#[derive(Default)]
struct Kept {
    objects: f64,
    bytes: f64,
    ranks: BTreeSet<u32>,
    /// The bytes of each of the library's stacks.
    stacks: BTreeMap<Vec<Frame>, f64>,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(library: &'a Library) -> Judge<'a> {
        let mut sources = Sources::default();
        // SimGrid loads a copy of the driver for each rank, and deletes it.
        sources.copies.push(library.folder.path().to_owned());
        Judge { library, meter: Meter::new(&sources) }
    }

    /// `end` is the event that tells after how many cycles `run` has ended.
    pub(crate) fn leaks(&mut self, job: &Job, run: &Run, end: &Event) -> Result<Vec<Finding>> {
        let cycles = end.number(0);
        let mut all = BTreeMap::<(String, Resource), Kept>::new();
        for ((rank, resource), sites) in sites(job, end.run, cycles) {
            let leaking = leaking(&sites);
            if leaking.is_empty() {
                continue;
            }
            let record = Record::read(&job.path(&format!("{rank}.record")))?;
            for site in leaking {
                let has_stack = resource != Resource::Descriptors;
                let mut frames = if has_stack { self.meter.frames(&record, site.stack) } else { Vec::new() };
                let on_line = self.cut_at_driver(&mut frames);
                let entered = site.call.map(str::to_owned);
                let call = entered.or(on_line).or(run.call().map(|it| it.function())).unwrap_or_default();
                let kept = all.entry((call, resource)).or_default();
                kept.objects += site.for_each_cycle(site.objects, cycles);
                kept.bytes += site.for_each_cycle(site.bytes, cycles);
                // Where ranks share a process, the first measures for all.
                if self.library.family != Family::SimGrid {
                    kept.ranks.insert(rank);
                }
                *kept.stacks.entry(frames).or_default() += site.for_each_cycle(site.bytes, cycles).round();
            }
        }
        let mut findings =
            Vec::from_iter(all.into_iter().map(|((call, resource), it)| it.finding(&call, resource)));
        findings.sort_by_key(|it| std::cmp::Reverse(it.bytes));
        Ok(findings)
    }

    /// Leaves the library's frames, and returns the function that the cycle's line calls.
    fn cut_at_driver(&self, frames: &mut Vec<Frame>) -> Option<String> {
        let folder = self.library.folder.path();
        let cases = folder.join(source::CASES_NAME);
        let depth = frames.iter().position(|it| Path::new(&it.place.file) == cases);
        let line = depth.map(|depth| frames[depth].place.line as usize);
        frames.truncate(depth.unwrap_or(frames.len()));
        frames.retain(|it| !Path::new(&it.place.file).starts_with(folder));
        // A layer that was linked into the driver has a path that changes from run to run.
        for frame in frames.iter_mut().filter(|it| Path::new(&it.module).starts_with(folder)) {
            frame.module = "driver".into();
        }
        let text = fs::read_to_string(cases).ok()?;
        text.lines().nth(line?.checked_sub(1)?).and_then(source::call_in).map(str::to_owned)
    }
}

/// By rank and resource. A level that is not logged is 0.
fn sites(job: &Job, run: usize, cycles: i64) -> BTreeMap<(u32, Resource), Vec<Site<'_>>> {
    let checkpoints = [cycles / STRETCH / STRETCH, cycles / STRETCH, cycles];
    let mut by_number = BTreeMap::<_, Site<'_>>::new();
    for level in job.all("level").filter(|it| it.run == run) {
        let Some(at) = checkpoints.iter().position(|&it| it == level.number(0)) else { continue };
        let resource = match level.text(3) {
            "heap" => Resource::Heap,
            "mappings" => Resource::Mappings,
            _ => Resource::Descriptors,
        };
        let site = by_number.entry((level.rank, resource, level.number(1))).or_default();
        site.call = Some(level.text(2)).filter(|text| !matches!(*text, "" | "?"));
        site.stack = level.number(4) as u64;
        (site.objects[at], site.bytes[at], site.rose_at[at]) =
            (level.number(5), level.number(6), level.number(7));
        site.is_steady = at == 2 && level.number(8) != 0;
    }
    let mut all = BTreeMap::<_, Vec<_>>::new();
    by_number
        .into_iter()
        .for_each(|((rank, resource, _), site)| all.entry((rank, resource)).or_default().push(site));
    all
}

/// One site's blocks may take the place of another's, in a cache or as a table is moved. So the sum has a say.
fn leaking<'a>(sites: &[Site<'a>]) -> Vec<Site<'a>> {
    let sum = |of: fn(&Site<'_>) -> [i64; 3]| [0, 1, 2].map(|at| sites.iter().map(|it| of(it)[at]).sum());
    let (objects, bytes) = (sum(|it| it.objects), sum(|it| it.bytes));
    if gain(objects) <= 0 && gain(bytes) <= 0 {
        return Vec::new();
    }
    let steady = || sites.iter().copied().filter(|it| it.is_steady);
    let rising = Vec::from_iter(steady().filter(|it| keeps_rising(it.objects) || keeps_rising(it.bytes)));
    if !rising.is_empty() || !keeps_rising(bytes) {
        return rising;
    }
    Vec::from_iter(steady().max_by_key(|it| gain(it.bytes)).map(|site| Site { objects, bytes, ..site }))
}

fn gain([_, middle, late]: [i64; 3]) -> i64 {
    late - middle
}

impl Site<'_> {
    /// Measured from one rise to another, so that a leak in one of N calls has the same figure wherever it starts.
    fn for_each_cycle(&self, levels: [i64; 3], cycles: i64) -> f64 {
        let between_rises = gain(self.rose_at);
        gain(levels).max(0) as f64 / if between_rises > 0 { between_rises } else { cycles } as f64
    }
}

impl Kept {
    fn finding(self, call: &str, resource: Resource) -> Finding {
        let Kept { objects, bytes, ranks, stacks } = self;
        let what = match resource {
            Resource::Heap if objects == 0.0 => amount(bytes, "byte"),
            Resource::Heap => format!("{} in {}", amount(bytes, "byte"), amount(objects, "block")),
            Resource::Mappings if objects == 0.0 => amount(bytes, "mapped byte"),
            Resource::Mappings => format!("{} in {}", amount(bytes, "byte"), amount(objects, "mapping")),
            Resource::Descriptors => amount(objects, "file descriptor"),
        };
        let mut finding = finding(Check::Growth, format!("the MPI keeps {what} for each cycle"), call, ranks);
        finding.kind = if resource == Resource::Descriptors { Kind::File } else { Kind::Memory };
        (finding.count, finding.bytes) = ((objects.round() as u64).max(1), bytes.round() as u64);
        finding.stack =
            stacks.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0).unwrap_or_default();
        finding
    }
}

fn amount(amount: f64, noun: &str) -> String {
    match amount.round() {
        whole if whole >= 10.0 || whole >= 1.0 && (whole - amount).abs() < 0.05 => {
            counted(whole as usize, noun)
        }
        _ if amount < 0.005 => format!("{amount:.4} {noun}s"),
        _ => format!("{amount:.2} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaks(sites: &[[i64; 3]]) -> Vec<[i64; 3]> {
        let sites =
            Vec::from_iter(sites.iter().map(|&bytes| Site { bytes, is_steady: true, ..Site::default() }));
        leaking(&sites).iter().map(|site| site.bytes).collect()
    }

    #[test]
    fn a_cache_that_fills_late_hides_no_leak() {
        assert_eq!(leaks(&[[0, 9000, 9500], [16, 64, 256]]), [[16, 64, 256]]);
    }

    #[test]
    fn blocks_that_take_the_place_of_others_are_no_leak() {
        assert!(leaks(&[[16, 64, 256], [-16, -64, -256]]).is_empty());
    }

    #[test]
    fn a_table_that_two_lines_grow_is_a_leak() {
        assert_eq!(leaks(&[[16, 0, 256], [0, 64, 0]]), [[16, 64, 256]]);
    }
}
