//! Carries out the runs of a sweep, several at once.

use std::io::{self, Read, Seek};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use indicatif::ProgressBar;
use rayon::prelude::*;
use smpi_report::{Failure, Job, Place, Report};
use smpi_watch::{Setup, Stop, Watch};

use super::Sweep;
use super::input::Input;
use super::plan::{Plan, Subject, Twist};

/// A twisted run may take this many times as long as the plain one, and some seconds more.
const SLOWDOWN: u32 = 10;
/// To run out of time is a failure under a seed, which also needs the time to tell endless polling.
const SPARE_UNDER_SEED: Duration = Duration::from_secs(60);
const SPARE_AFTER_FAULT: Duration = Duration::from_secs(3);

pub(super) struct Runner<'a> {
    subject: Subject,
    sweep: &'a Sweep,
    watch: Watch,
    input: Input,
    bar: ProgressBar,
    /// The cores that one run keeps busy.
    width: usize,
    is_interrupted: AtomicBool,
}

pub(super) struct Done {
    pub(super) plan: Plan,
    pub(super) job: Job,
    pub(super) report: Report,
    /// Whether the program refuses this number of ranks.
    pub(super) is_rejected: bool,
    time: Duration,
}

impl<'a> Runner<'a> {
    pub(super) fn new(subject: Subject, sweep: &'a Sweep) -> Result<Runner<'a>> {
        let mut watch = Watch::new(Plan::plain(None, 0).command(&subject, sweep.vary.as_ref())?)?;
        watch.own.clone_from(&subject.own);
        watch.ignores_misuse = subject.ignores_misuse;
        let (bar, is_interrupted) = (ProgressBar::hidden(), AtomicBool::new(false));
        Ok(Runner { subject, sweep, watch, input: Input::default(), bar, width: 1, is_interrupted })
    }

    /// The first runs alone, and only its output is shown. None has a time limit, since each may rightly take longer.
    pub(super) fn run_plain(&mut self, mut plans: Vec<Plan>) -> Result<Vec<Done>> {
        let mut done = vec![self.run(plans.remove(0), None, true)?];
        if self.subject.flags.is_none() {
            self.width = done[0].job.ranks as usize;
        }
        self.bar = smpi_harness::progress_bar(0);
        done.extend(
            self.run_all(plans.into_iter().map(|plan| (plan, None)).collect())?.into_iter().flatten(),
        );
        Ok(done)
    }

    /// For each plain run, those with its `twists`.
    pub(super) fn run_twisted(&self, plain: &[Done], twists: Vec<Vec<Twist>>) -> Result<Vec<Vec<Done>>> {
        let counts = Vec::from_iter(twists.iter().map(Vec::len));
        let mut plans = Vec::new();
        for (done, twists) in plain.iter().zip(twists) {
            plans.extend(twists.into_iter().map(|twist| {
                let spare =
                    if matches!(twist, Twist::Seed(_)) { SPARE_UNDER_SEED } else { SPARE_AFTER_FAULT };
                (Plan { twist: Some(twist), ..done.plan.clone() }, Some(done.time * SLOWDOWN + spare))
            }));
        }
        let mut all = self.run_all(plans)?.into_iter();
        Ok(counts.into_iter().map(|count| all.by_ref().take(count).flatten().collect()).collect())
    }

    /// Returns whether a signal has cut the sweep short.
    pub(super) fn finish(self) -> bool {
        self.bar.finish_and_clear();
        self.is_interrupted.into_inner()
    }

    /// `None` for each that an interrupt has left out.
    fn run_all(&self, plans: Vec<(Plan, Option<Duration>)>) -> Result<Vec<Option<Done>>> {
        let cores = thread::available_parallelism()?.get();
        let threads = self.sweep.jobs.map_or((cores / self.width).max(1), usize::from);
        let goes_on = || !self.is_interrupted.load(Ordering::Relaxed);
        let run = |(plan, limit)| {
            let done = goes_on().then(|| self.run(plan, limit, false)).transpose();
            self.bar.inc(1);
            if goes_on() { done } else { Ok(None) }
        };
        self.bar.inc_length(plans.len() as u64);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.min(plans.len()).max(1)).build()?;
        pool.install(|| plans.into_par_iter().with_max_len(1).map(run).collect())
    }

    fn run(&self, plan: Plan, time_limit: Option<Duration>, is_shown: bool) -> Result<Done> {
        let Sweep { vary, faults, .. } = self.sweep;
        let (vary, is_plain) = (vary.as_ref(), plan.twist.is_none());
        let mut watch = self.watch.clone();
        watch.command = plan.command(&self.subject, vary)?;
        let sampling = smpi_probe::sweep::sampling(is_plain && vary.is_some(), is_plain && *faults);
        let variables = plan.variables(vary).into_iter().chain([sampling]);
        let (mut setup, mut errors) = (Setup::default(), tempfile::tempfile()?);
        setup.variables = variables.map(|(name, value)| (name, value.into())).collect();
        setup.time_limit = time_limit;
        let (input, _feeder) = self.input.for_one_run()?;
        setup.input = Some(input);
        if is_shown {
            setup.output = self.subject.diverts_output.then(|| io::stderr().into());
        } else {
            (setup.output, setup.errors) = (Some(Stdio::null()), Some(errors.try_clone()?.into()));
        }

        let start = Instant::now();
        let run = watch.run(setup);
        let time = start.elapsed();
        let stop = run.as_ref().ok().and_then(|run| run.stop);
        self.is_interrupted.fetch_or(stop == Some(Stop::Interrupted), Ordering::Relaxed);
        let (job, mut report) = match run.map_err(anyhow::Error::from).and_then(|run| only_job(run, is_plain))
        {
            Ok(found) => found,
            // The program may end before MPI_Init, or with too few ranks.
            Err(_) if matches!(plan.twist, Some(Twist::Fault { .. })) || stop.is_some() => {
                (Job::new("", 0), Report::new(Vec::new(), None))
            }
            Err(error) => {
                let mut said = Vec::new();
                errors.rewind().and_then(|()| errors.read_to_end(&mut said))?;
                bail!("{}{error}", String::from_utf8_lossy(&said));
            }
        };
        if let (Some(Stop::TimedOut), Some(limit)) = (stop, time_limit) {
            let message = format!("the run timed out after {} seconds", limit.as_secs());
            report = Report::new(Vec::new(), Some(Failure::new(0, Place::default(), message)));
        }
        Ok(Done { job: plan.name(job, &self.subject, vary), plan, report, is_rejected: false, time })
    }
}

fn only_job(mut run: smpi_watch::Run, is_plain: bool) -> Result<(Job, Report)> {
    let whole = run.report()?;
    let count = run.jobs.len();
    let only = run.jobs.pop().filter(|_| count == 1);
    let only = only
        .ok_or_else(|| anyhow!("a sweep takes a command that starts one MPI job, and this starts {count}"))?;
    let mut report = only.report;
    if is_plain && report.failure.is_none() {
        report.failure = whole.failure;
    }
    Ok((only.job, report))
}
