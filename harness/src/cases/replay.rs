//! A case for each action in the reader's table, swept over a grid, and planted faults of traces.

mod endings;
mod faults;
mod many_requests;
mod recorded;
mod scripts;

use std::cell::RefCell;
use std::io;

use scripts::Shape;
use smpi_core::{Outcome, Settings, Sim, SimError, Trace, TraceOutput, action_names, recorded_action_names};
use smpi_leakcheck::{Case, Expect, Grid, PajeBalance, Run};

/// The codes of `MPI_DOUBLE`, `MPI_BYTE`, `MPI_DOUBLE_INT`, and `MPI_UB`, which is empty.
const DATATYPES: [u8; 4] = [0, 6, 32, 55];
const EAGER_BELOW: u64 = 1024;
const DETACHED_BELOW: u64 = 65536;
const OVERHEADS: &str = "smpi/os:0:1e-5:0 smpi/ois:0:2e-5:0 smpi/or:0:4e-5:0 smpi/finalization-barrier:yes";

pub(super) fn cases() -> Vec<Case> {
    let case = |action: &'static str| {
        Case::new(format!("replay/{action}"), move |grid| {
            let points = points(grid, &scripts::script(action).unwrap_or_default());
            points.into_iter().map(|point| point.run(action)).collect()
        })
    };
    action_names()
        .chain(recorded_action_names())
        .map(case)
        .chain([many_requests::case()])
        .chain(recorded::cases())
        .chain(endings::cases())
        .chain(faults::cases())
        .collect()
}

/// A trace in which three ranks run the script of every action, `steps` times over.
pub(super) fn every_action(steps: usize) -> String {
    let scripts = Vec::from_iter(action_names().chain(recorded_action_names()).filter_map(scripts::script));
    steps_text(
        Shape { ranks: 3, rank: 0, count: 3, root: 1, datatype: DATATYPES[0] },
        &scripts.join("; "),
        steps,
    )
}

#[derive(Clone, Copy, PartialEq)]
struct Point {
    shape: Shape,
    steps: usize,
    seed: Option<u64>,
    has_overheads: bool,
    tracing: Tracing,
    is_in_snapshot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tracing {
    Off,
    Paje,
    Recording,
}

/// Every size for each rank count, then each other choice at a small and a large size.
fn points(grid: Grid, script: &str) -> Vec<Point> {
    let (rank_counts, seeds): (&[usize], u64) = match grid {
        Grid::Full => (&[1, 2, 3, 4, 5, 7, 8, 13, 16, 17], 32),
        _ => (&[1, 2, 3, 4, 5], 2),
    };
    let mut points = Vec::new();
    for &ranks in rank_counts {
        let plain = |count, datatype, root| {
            let shape = Shape { ranks, rank: 0, count, root, datatype };
            Point {
                shape,
                steps: 1,
                seed: None,
                has_overheads: false,
                tracing: Tracing::Off,
                is_in_snapshot: false,
            }
        };
        let around = |bytes: u64| [bytes / 8 - 1, bytes / 8];
        let counts = [[0, 1], [ranks as u64 - 1, 1 << 32], around(EAGER_BELOW), around(DETACHED_BELOW)];
        let mut wanted =
            Vec::from_iter(counts.as_flattened().iter().map(|&count| plain(count, DATATYPES[0], 0)));
        for count in [3, DETACHED_BELOW] {
            wanted.extend(DATATYPES.map(|datatype| plain(count, datatype, ranks / 2)));
            let point = plain(count, DATATYPES[0], ranks - 1);
            wanted.push(Point { is_in_snapshot: ranks == 5, ..point });
            for tracing in [Tracing::Off, Tracing::Paje, Tracing::Recording] {
                wanted.push(Point { tracing, has_overheads: true, ..point });
                wanted.push(Point { tracing, steps: 32, ..point });
            }
            wanted.extend((1..=seeds).map(|seed| Point {
                seed: Some(seed),
                steps: 4,
                tracing: Tracing::Paje,
                ..point
            }));
        }
        // Most actions ignore some choices, such as the root, and the same trace need not run twice.
        let mut seen = Vec::new();
        wanted.sort_by_key(|point| !point.is_in_snapshot);
        wanted.retain(|point| {
            let text = Point { steps: 1, ..*point }.text(script);
            let identity = (text, point.steps, point.seed, point.has_overheads, point.tracing);
            let is_new = !seen.contains(&identity);
            seen.push(identity);
            is_new
        });
        wanted.sort_by_key(|point| (point.steps, point.shape.count));
        points.extend(wanted);
    }
    points
}

impl Point {
    fn run(self, action: &'static str) -> Run {
        let run = Run::new(self.name(), move |sim, expect| {
            let text = scripts::script(action).map_or("0 init".to_owned(), |script| self.text(&script));
            let has_action = text.lines().any(|line| line.split(' ').nth(1) == Some(action));
            expect.that(has_action, "the action has a script in harness/src/cases/replay/scripts.rs");
            let outcome = self.replay(sim, &Trace::from_text("trace", text)?, expect)?;
            expect.equal(outcome.traffic.staged_bytes, 0);
            Ok(outcome)
        });
        run.in_snapshot(self.is_in_snapshot)
    }

    fn replay(self, sim: Sim, trace: &Trace, expect: &Expect) -> Result<Outcome, SimError> {
        let sim = self.seed.into_iter().fold(sim.settings(self.settings()?), Sim::seed);
        match self.tracing {
            Tracing::Off => sim.replay(trace),
            Tracing::Paje => {
                let balance = PajeBalance::default();
                sim.trace_to(&balance).replay(trace).inspect(|_| balance.check(expect))
            }
            // Text that is kept would read as growth.
            Tracing::Recording if self.steps > 1 => sim.trace_to(&Recording(None)).replay(trace),
            Tracing::Recording => {
                let recording = Recording(Some(RefCell::default()));
                let outcome = sim.trace_to(&recording).replay(trace)?;
                let plain = Sim::new().settings(self.settings()?);
                let recorded = Trace::from_text("recorded", recording.0.unwrap_or_default().take())?;
                let (original, again) = (plain.replay(trace)?, plain.replay(&recorded)?);
                expect.equal(
                    (again.simulated_seconds, again.traffic),
                    (original.simulated_seconds, original.traffic),
                );
                expect.equal(again.findings, []);
                Ok(outcome)
            }
        }
    }

    fn settings(self) -> Result<Settings, SimError> {
        let mut settings = Settings::default();
        settings.set("smpi/async-small-thresh", &EAGER_BELOW.to_string())?;
        settings.apply(if self.has_overheads { OVERHEADS } else { "" })?;
        settings.apply(match self.tracing {
            Tracing::Recording => "tracing/smpi/format:TI",
            _ => "tracing/smpi/internals:yes tracing/smpi/computing:yes tracing/smpi/sleeping:yes",
        })?;
        Ok(settings)
    }

    fn text(self, script: &str) -> String {
        steps_text(self.shape, script, self.steps)
    }

    fn name(self) -> String {
        let Shape { ranks, count, root, datatype, .. } = self.shape;
        let mut parts = vec![format!("ranks={ranks},count={count},type={datatype},root={root}")];
        parts.extend(self.has_overheads.then(|| "overheads".to_owned()));
        parts.extend((self.tracing != Tracing::Off).then(|| format!("{:?}", self.tracing).to_lowercase()));
        parts.extend((self.steps > 1).then(|| format!("steps={}", self.steps)));
        parts.extend(self.seed.map(|seed| format!("seed={seed}")));
        parts.join(",")
    }
}

/// All ranks' lines. Each step ends in `finalize`, where the growth check takes its count.
fn steps_text(shape: Shape, script: &str, steps: usize) -> String {
    let of_rank = |rank| {
        let lines = Shape { rank, ..shape }.fill(script);
        lines.split("; ").chain(["finalize"]).map(|line| format!("{rank} {line}\n")).collect::<String>()
    };
    (0..shape.ranks).map(of_rank).collect::<String>().repeat(steps)
}

/// A time-independent trace, as one merged text or thrown away.
pub(super) struct Recording(pub(super) Option<RefCell<String>>);

impl TraceOutput for Recording {
    fn write_line(&self, _: Option<u32>, line: &str) -> io::Result<()> {
        self.0.iter().for_each(|text| text.borrow_mut().push_str(line));
        Ok(())
    }
}
