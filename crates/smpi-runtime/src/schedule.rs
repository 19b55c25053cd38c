//! Packs runs into jobs, one rank count after another, and starts the rest again when a run ends its job.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use smpi_leakcheck::Options;
use smpi_report::{CaseReport, Check, Finding, Label, Note, Report, Verdict};

use crate::catalogue::{Case, Run};
use crate::job::{Job, Task};
use crate::library::{Family, Library, Refusal};
use crate::plans::Plans;
use crate::verdict::Judge;
use crate::{Result, reproducer};

/// A case that has ended this many jobs of one size goes on with the next size.
const MOST_CRASHES: usize = 3;

/// What checking some cases gives.
#[non_exhaustive]
pub struct Checked {
    /// One entry for each case.
    pub report: Report,
    /// The name of a failing case, and a C program that shows its finding. A leak is preferred.
    pub reproducer: Option<(String, String)>,
}

/// How far one case has come.
struct Progress<'a> {
    case: &'a Case,
    report: CaseReport,
    /// The run behind each finding.
    failing: Vec<&'a Run>,
    /// The runs that have been reported as begun.
    begun: usize,
    /// What the library lacks to run it.
    lacks: Option<String>,
}

/// Indices of cases, each with one of its runs.
type Batch<'a> = Vec<(usize, &'a Run)>;

/// Is told a case's name, and how many more runs are behind.
type Advance<'a> = &'a (dyn Fn(&str, usize) + Sync);

impl Library {
    /// Checks `cases`. `advance` is told the name of the present case, and how many more runs are behind.
    pub fn check(&self, cases: &[Case], options: &Options, advance: Advance<'_>) -> Result<Checked> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        cases.iter().for_each(|case| groups.entry(case.settings()).or_default().push(case));
        let groups = Vec::from_iter(groups.into_values());
        let check = |cases| self.check_group(cases, advance);
        // Only a simulated job leaves a core free.
        let checked: Result<Vec<_>> = match self.family {
            Family::SimGrid => groups.into_par_iter().with_max_len(1).map(check).collect(),
            _ => groups.into_iter().map(check).collect(),
        };
        let mut all = Vec::from_iter(checked?.into_iter().flatten());
        all.sort_by_key(|it| it.case.name());

        let shown = all
            .iter()
            .flat_map(|it| it.failing.iter().zip(&it.report.findings).map(move |found| (it.case, found)));
        let shown = shown.min_by_key(|(_, (_, finding))| finding.check != Check::Growth);
        let reproducer = match shown {
            Some((case, (run, finding))) => {
                Some((case.name().to_owned(), reproducer::write(self, case, run, finding)?))
            }
            None => None,
        };
        let lacking = all
            .iter()
            .filter_map(|it| Some(format!("{}, for want of {}", it.case.name(), it.lacks.as_ref()?)));
        let lacking = Vec::from_iter(lacking);
        let mut report = Report::of_cases(all.into_iter().map(|it| it.finish(options)).collect());
        lacking.into_iter().for_each(|what| report.leave_unchecked(what));
        Ok(Checked { report, reproducer })
    }

    /// The cases have the same settings.
    fn check_group<'a>(&self, cases: Vec<&'a Case>, advance: Advance<'_>) -> Result<Vec<Progress<'a>>> {
        let sizes = BTreeSet::from_iter(cases.iter().flat_map(|case| &case.runs).map(|run| run.ranks));
        let start = |case: &'a Case| Progress {
            case,
            report: CaseReport::new(case.name()),
            failing: Vec::new(),
            begun: 0,
            lacks: None,
        };
        let mut all = Vec::from_iter(cases.into_iter().map(start));
        let mut judge = Judge::new(self);
        for ranks in sizes {
            // A case that is known to go wrong could spoil the others.
            let mut batches = BTreeMap::<_, Batch<'_>>::new();
            for (index, progress) in all.iter().enumerate().filter(|(_, it)| !it.is_closed()) {
                for run in progress.case.runs.iter().filter(|run| run.ranks == ranks) {
                    batches
                        .entry((!progress.failing.is_empty()).then_some(index))
                        .or_default()
                        .push((index, run));
                }
            }
            let plans = Plans::write(self, batches.values().flatten().filter_map(|(_, run)| run.call))?;
            let mut batches = Vec::from_iter(batches.into_values());
            let mut crashes = vec![0; all.len()];
            while let Some(batch) = batches.pop() {
                let (at, job) = self.run_batch(&batch, &plans, &mut all, advance)?;
                let (index, run) = batch[at];
                let refusal = if job.is_done() { None } else { self.refusal_in(&job.printed()) };
                let findings = if refusal.is_none() { judge.findings(&job, run)? } else { Vec::new() };
                let has_failed = refusal.is_some() || !findings.is_empty();
                crashes[index] += usize::from(has_failed);
                if let Some(Refusal::Lacks(function)) = refusal {
                    all[index].lacks = Some(function);
                }
                findings.into_iter().for_each(|finding| all[index].add(run, finding));
                let (own, others): (Batch<'_>, _) =
                    batch[at + 1..].iter().partition(|it| has_failed && it.0 == index);
                let goes_on = !all[index].is_closed() && crashes[index] < MOST_CRASHES;
                batches.extend(
                    [others, if goes_on { own } else { Vec::new() }].into_iter().filter(|it| !it.is_empty()),
                );
            }
            for progress in &mut all {
                let behind = progress.case.runs.iter().filter(|run| run.ranks <= ranks).count();
                advance(progress.case.name(), behind.saturating_sub(progress.begun));
                progress.begun = behind;
            }
        }
        Ok(all)
    }

    /// Returns the position of the run that the job ended in, and the job.
    fn run_batch(
        &self,
        batch: &Batch<'_>,
        plans: &Plans,
        all: &mut [Progress<'_>],
        advance: Advance<'_>,
    ) -> Result<(usize, Job)> {
        let runs = batch.iter().map(|&(index, run)| all[index].line_for(run, plans)).collect();
        let (case, ranks) = (all[batch[0].0].case, batch[0].1.ranks);
        let task = Task { ranks, settings: case.settings(), runs: Some((runs, plans.file.path())) };
        let mut begun = 0;
        let mut note_begun = |last: usize| {
            for &(index, _) in batch.iter().take(last + 1).skip(begun) {
                all[index].begun += 1;
                all[index].report.runs += 1;
                advance(all[index].case.name(), 1);
            }
            begun = begun.max(last + 1);
        };
        let job = Job::run(self, &task, &mut note_begun)?;
        // An algorithm that is forced from the start may fail in MPI_Init.
        let is_forced_at_start = case.algorithm.as_ref().is_some_and(|it| it.variable.is_none());
        let at = job
            .last_run()
            .or(is_forced_at_start.then_some(0))
            .ok_or_else(|| job.failed_to_start(self, ranks))?;
        note_begun(at);
        Ok((at, job))
    }
}

impl<'a> Progress<'a> {
    /// A leak takes thousands of cycles to show, and a hang the whole timeout, so one of either is enough.
    fn is_closed(&self) -> bool {
        self.lacks.is_some()
            || self.report.findings.iter().any(|it| matches!(it.check, Check::Growth | Check::Deadlock))
    }

    /// The line of the driver's `runs`. After one wrong result, the case goes on only to look for leaks.
    fn line_for(&self, run: &Run, plans: &Plans) -> String {
        let choices = run.call.map(|call| call.choices().join(",")).unwrap_or_default()
            + if self.case.algorithm.is_some() { ",forced" } else { "" };
        let variable = self.case.algorithm.as_ref().and_then(|it| it.variable.as_ref());
        let (variable, value) = variable.map_or(("-", 0), |(name, value)| (name, *value));
        let cycle = if run.call.is_some() { "-" } else { self.case.name() };
        let (compares, offset) =
            (u8::from(self.failing.is_empty()), run.call.map_or(0, |call| plans.offset(call)));
        format!("{cycle} ,{choices}, {variable} {value} {} {compares} {offset}\n", run.quiet_cycles)
    }

    fn add(&mut self, run: &'a Run, finding: Finding) {
        let is_known = |known: &Finding| known.check == finding.check && finding.check != Check::Growth;
        if !self.report.findings.iter().any(is_known) {
            self.report.findings.push(finding);
            self.failing.push(run);
        }
    }

    fn finish(self, options: &Options) -> CaseReport {
        let Progress { mut report, failing, .. } = self;
        report.verdict = Verdict::of(&report.findings, None);
        let Some(first) = failing.first() else { return report };
        for (finding, run) in
            report.findings.iter_mut().zip(&failing).filter(|(_, run)| run.name != first.name)
        {
            finding.notes.push(Note::new(Label::Run, None, &run.name));
            finding.rerun = options.rerun(&report.name, &run.name);
        }
        report.rerun = options.rerun(&report.name, &first.name);
        report.failing_run = Some(first.name.clone());
        report
    }
}
