//! Packs runs into jobs, one rank count after another, and starts the rest again when a run ends its job.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rayon::prelude::*;
use smpi_leakcheck::Options;
use smpi_report::{Check, Report};

use crate::catalogue::Case;
use crate::ending::{Ending, Fault};
use crate::job::{Job, Task};
use crate::leaks::Judge;
use crate::library::Library;
use crate::plans::Plans;
use crate::progress::Progress;
use crate::{Error, Result, reproducer};

/// How many jobs run at once, if there are cores for them.
const MOST_LANES: usize = 8;
/// Fewer cases than this do not pay for the starts of jobs of their own.
const FEWEST_CASES_OF_SHARE: usize = 16;
/// A job that ends sooner tells too little of a leak.
const FEWEST_CYCLES_BEFORE_END: i64 = 256;

/// What checking some cases gives.
#[non_exhaustive]
pub struct Checked {
    /// One entry for each case.
    pub report: Report,
    /// The name of a failing case, and a C program that shows its finding. A leak is preferred.
    pub reproducer: Option<(String, String)>,
}

/// Is told a case's name, and how many more runs are behind.
type Advance<'a> = &'a (dyn Fn(&str, usize) + Sync);

/// The runs of a job, each as the positions of a case in its share and of a run in that case.
type Batch = Vec<(usize, usize)>;

/// Cases with the same settings, whose jobs come one after another.
struct Share<'a> {
    finalize_fails: &'a AtomicBool,
    library: &'a Library,
    cases: Vec<Progress<'a>>,
    judge: Judge<'a>,
    advance: Advance<'a>,
}

impl Library {
    /// Checks `cases`. `advance` is told the name of the present case, and how many more runs are behind.
    pub fn check(&mut self, cases: &[Case], options: &Options, advance: Advance<'_>) -> Result<Checked> {
        self.build_for(cases)?;
        let library = &*self;
        let runs = || cases.iter().flat_map(|case| &case.runs);
        let plans = BTreeMap::from_iter(runs().map(|run| (run.ranks, OnceLock::new())));
        let finalize_fails = AtomicBool::new(false);
        let check = |share: Vec<_>| {
            let mut share = Share {
                library,
                cases: share,
                judge: Judge::new(library),
                advance,
                finalize_fails: &finalize_fails,
            };
            let own = share.cases.iter().flat_map(|it| &it.case.runs);
            for ranks in BTreeSet::from_iter(own.map(|run| run.ranks)) {
                let calls = runs().filter(|run| run.ranks == ranks).filter_map(|run| run.call());
                let plans = plans[&ranks].get_or_init(|| Plans::write(library, calls));
                share.check(ranks, plans.as_ref().map_err(Error::clone)?)?;
            }
            Ok(share.cases)
        };
        let lanes = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_LANES);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(lanes).build();
        let pool = pool.map_err(|error| Error(error.to_string()))?;
        let checked: Result<Vec<_>> =
            pool.install(|| shares(cases, lanes).into_iter().par_bridge().map(check).collect());
        let mut all = Vec::from_iter(checked?.into_iter().flatten());
        all.sort_by_key(|it| it.case.name());

        let findings = all.iter().flat_map(|it| it.findings().map(|(run, finding)| (it.case, run, finding)));
        let reproducer = match findings.min_by_key(|(.., finding)| finding.check != Check::Growth) {
            Some((case, run, finding)) => {
                Some((case.name().to_owned(), reproducer::write(library, case, run, finding)?))
            }
            None => None,
        };
        let unchecked = Vec::from_iter(all.iter().filter_map(Progress::unchecked));
        let notes = Vec::from_iter(all.iter().filter_map(Progress::note));
        let mut report = Report::of_cases(all.into_iter().map(|it| it.finish(options)).collect());
        unchecked.into_iter().for_each(|what| report.leave_unchecked(what));
        report.notes.extend(notes);
        // No one case can be blamed, since many share a job.
        if finalize_fails.into_inner() {
            report.notes.push("MPI_Finalize crashed or hung in a job whose runs had all ended".to_owned());
        }
        Ok(Checked { report, reproducer })
    }
}

/// The largest come first.
fn shares(cases: &[Case], lanes: usize) -> Vec<Vec<Progress<'_>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    cases.iter().enumerate().for_each(|it| groups.entry(it.1.settings()).or_default().push(it));
    let mut shares = Vec::new();
    for group in groups.into_values() {
        let parts = (group.len() / FEWEST_CASES_OF_SHARE).clamp(1, lanes);
        let part = |first| {
            group.iter().skip(first).step_by(parts).map(|&(number, case)| Progress::new(number, case))
        };
        shares.extend((0..parts).map(|first| Vec::from_iter(part(first))));
    }
    shares.sort_by_key(|share| Reverse(share.len()));
    shares
}

impl Share<'_> {
    fn check(&mut self, ranks: usize, plans: &Plans) -> Result<()> {
        // A case that is known to go wrong could spoil those after it.
        let mut order = Vec::from_iter(0..self.cases.len());
        order.sort_by_key(|&case| self.cases[case].has_failed());
        let mut batch = Batch::from_iter(order.into_iter().flat_map(|case| self.runs_of(case, ranks)));
        loop {
            batch.retain(|&(case, run)| self.cases[case].takes(run));
            if batch.is_empty() {
                break;
            }
            batch = self.run(&batch, ranks, plans)?;
        }
        self.cases.iter().for_each(|it| (self.advance)(it.case.name(), it.left_out(ranks)));
        Ok(())
    }

    fn runs_of(&self, case: usize, ranks: usize) -> Batch {
        let runs = self.cases[case].case.runs.iter().enumerate();
        runs.filter(|(_, run)| run.ranks == ranks).map(|(run, _)| (case, run)).collect()
    }

    /// Returns what is left to do.
    fn run(&mut self, batch: &[(usize, usize)], ranks: usize, plans: &Plans) -> Result<Batch> {
        let (job, last) = self.start(batch, ranks, plans)?;
        if job.is_done() && (job.has_hung || job.all("crash").next().is_some()) {
            self.finalize_fails.store(true, Ordering::Relaxed);
        }
        for end in job.all("rising") {
            let (case, run) = batch[end.run];
            let leaks = self.judge.leaks(&job, &self.cases[case].case.runs[run], end)?;
            self.cases[case].add_leaks(run, leaks);
        }
        let (case, position) = batch[last];
        let run = &self.cases[case].case.runs[position];
        let mut rest = batch[last + 1..].to_vec();
        let Some(ending) = Ending::of(self.library, &job, run) else { return Ok(rest) };

        if let Ending::Fault(fault, finding) = &ending {
            let end = job.all("followed").next_back().filter(|it| it.run == last);
            let end =
                end.filter(|it| it.number(0) >= FEWEST_CYCLES_BEFORE_END && *fault != Fault::WrongResult);
            let leaks = end.map(|end| self.judge.leaks(&job, run, end)).transpose()?.unwrap_or_default();
            if !leaks.is_empty() {
                self.cases[case].add_fatal_leaks(position, leaks, finding);
                return Ok(rest);
            }
            // An earlier case may have done the harm, so this one starts the next job.
            if batch[0].0 != case && self.cases[case].is_news(*fault, finding) {
                self.cases[case].suspect(position, finding);
                rest.retain(|it| it.0 != case);
                return Ok([self.runs_of(case, ranks), rest].concat());
            }
        }
        self.cases[case].add_ending(position, ending);
        Ok(rest)
    }

    /// Returns the job, and the position of the run that it has ended in.
    fn start(&mut self, batch: &[(usize, usize)], ranks: usize, plans: &Plans) -> Result<(Job, usize)> {
        let first = self.cases[batch[0].0].case;
        let text = batch.iter().map(|&(case, run)| self.cases[case].line_for(run, plans)).collect();
        let task = Task { ranks, settings: first.settings(), text, plans: Some(plans.file.path()) };
        let mut noted = 0;
        let mut note_begun = |begun: usize| {
            for &(case, run) in batch.iter().take(begun).skip(noted) {
                let is_news = self.cases[case].begin(run);
                (self.advance)(self.cases[case].case.name(), is_news.into());
            }
            noted = noted.max(begun);
        };
        let mut job = Job::run(self.library, &task, &mut note_begun)?;
        // Launchers fail now and then, which should not cost the whole check.
        if job.status.runs_begun() == 0 {
            job = Job::run(self.library, &task, &mut note_begun)?;
        }
        // An algorithm that is forced from the start may fail in MPI_Init.
        let is_forced_at_start = first.algorithm.as_ref().is_some_and(|it| it.variable.is_none());
        let begun = job.status.runs_begun().max(is_forced_at_start.into());
        let last = begun.checked_sub(1).ok_or_else(|| job.failed_to_start(self.library, ranks))?;
        note_begun(begun);
        Ok((job, last))
    }
}
