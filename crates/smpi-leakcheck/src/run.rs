//! One simulation under all six checks.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};

use smpi_alloc::{Gauge, NotInstalled};
use smpi_core::{Census, Check, Failure, Finding, Outcome, Place, Sim, SimError};

use crate::growth::{self, Sample};
use crate::{Expect, Options, heap};

/// Far above any case's needs. A livelock reaches it within seconds.
const STEP_LIMIT: u64 = 20_000_000;
/// The checkpoints that are sampled. The room is taken beforehand, or the samples would themselves grow.
const MOST_CHECKPOINTS: usize = 1024;

type Body = dyn Fn(Sim<'_>, &Expect) -> Result<Outcome, SimError>;

/// One point of a case's grid.
pub struct Run {
    pub(crate) name: String,
    pub(crate) is_in_snapshot: bool,
    body: Box<Body>,
}

/// What the checks made of a run.
pub(crate) struct Judged {
    pub(crate) findings: Vec<Finding>,
    pub(crate) failure: Option<Failure>,
    /// The planted faults that were found.
    pub(crate) caught: Vec<Finding>,
    /// `None` if the run could not be carried out.
    pub(crate) outcome: Option<Outcome>,
}

impl Run {
    /// A run that finishes setting up the simulation that it is given, and runs it. It must do the same each time.
    ///
    /// The name is a word that a shell leaves alone, such as `ranks=3,count=0`.
    pub fn new(
        name: impl Into<String>,
        body: impl Fn(Sim<'_>, &Expect) -> Result<Outcome, SimError> + 'static,
    ) -> Run {
        Run { name: name.into(), is_in_snapshot: false, body: Box::new(body) }
    }

    /// Whether the case's snapshot shows this run's figures.
    #[must_use]
    pub fn in_snapshot(self, is_in_snapshot: bool) -> Run {
        Run { is_in_snapshot, ..self }
    }

    /// Runs it with no check, for a profile.
    pub(crate) fn run_unchecked(&self) {
        drop(self.simulate(Sim::new(), &Expect::default()));
    }

    pub(crate) fn judge(&self, options: &Options) -> Result<Judged, NotInstalled> {
        let samples = RefCell::new(Vec::with_capacity(MOST_CHECKPOINTS));
        let gauge = Gauge::start()?;
        let sample = |census: &Census| {
            let mut samples = samples.borrow_mut();
            if samples.len() < MOST_CHECKPOINTS {
                samples.push(Sample { objects: census.live_count() as i64, heap_bytes: gauge.net_bytes() });
            }
        };
        let ((result, expect), net_bytes) = net_bytes(|| {
            let expect = Expect::default();
            (self.simulate(options.prepare(Sim::new()).observe(&sample), &expect), expect)
        })?;
        let mut outcome = match result {
            Ok(outcome) => outcome,
            Err(message) => {
                let failure = Some(Failure::new(0, Place::default(), message));
                return Ok(Judged { findings: Vec::new(), failure, caught: Vec::new(), outcome: None });
            }
        };

        let (mut findings, mut failure) = (std::mem::take(&mut outcome.findings), outcome.failure.take());
        if net_bytes != 0 {
            findings.push(heap::leak(net_bytes, &smpi_alloc::profile(|| self.run_unchecked()), file!()));
        }
        // A leak in every step grows too, which is no second fault.
        if !findings
            .iter()
            .any(|finding| matches!(finding.check, Check::Leak | Check::Heap | Check::Deadlock))
        {
            findings.extend(self.growth(&samples.borrow()));
        }
        findings.extend(expect.take_misses());
        let caught = expect.settle(&mut findings, &mut failure);
        Ok(Judged { findings, failure, caught, outcome: Some(outcome) })
    }

    fn simulate(&self, sim: Sim<'_>, expect: &Expect) -> Result<Outcome, String> {
        match catch_unwind(AssertUnwindSafe(|| (self.body)(sim.step_limit(STEP_LIMIT), expect))) {
            Ok(result) => result.map_err(|error| error.to_string()),
            Err(panic) => {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(format!("panicked: {}", text.unwrap_or("with no message")))
            }
        }
    }

    /// Naming places allocates, so it waits for further runs.
    fn growth(&self, samples: &[Sample]) -> Vec<Finding> {
        let [_, middle, late] = growth::compared(samples.len());
        if !growth::objects_grow(samples) {
            let Some(mut finding) = growth::of_bytes(samples) else { return Vec::new() };
            let profile = |last| {
                smpi_alloc::profile_until(|stop| {
                    self.run_observed(|step, _| {
                        if step == last {
                            stop()
                        }
                    });
                })
            };
            if let (Ok(middle), Ok(late)) = (profile(middle), profile(late)) {
                heap::name_sites(&mut finding, late.grown_sites(&middle), file!());
            }
            return vec![finding];
        }
        let listed = RefCell::new([Vec::new(), Vec::new()]);
        self.run_observed(|step, census| {
            if let Some(position) = [middle, late].iter().position(|&wanted| wanted == step) {
                listed.borrow_mut()[position] = census.by_place();
            }
        });
        let [middle, late] = listed.take();
        let places = growth::grown_places(&middle, late, samples.len());
        if places.is_empty() { vec![growth::of_parts(samples)] } else { places }
    }

    /// Runs it with no check, and calls `observe` with the number of each checkpoint.
    fn run_observed(&self, observe: impl Fn(usize, &Census)) {
        let step = Cell::new(0);
        let count = |census: &Census| observe(step.replace(step.get() + 1), census);
        drop(self.simulate(Sim::new().observe(&count), &Expect::default()));
    }
}

/// Runs `work`, and returns its result and the bytes that it left on the heap besides those of the result.
fn net_bytes<T: Clone>(work: impl FnOnce() -> T) -> Result<(T, i64), NotInstalled> {
    let (result, with_result) = smpi_alloc::measure(work)?;
    let copy = result.clone();
    let ((), of_result) = smpi_alloc::measure(|| drop(result))?;
    Ok((copy, with_result.net_bytes + of_result.net_bytes))
}
