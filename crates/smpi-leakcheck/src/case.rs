//! A named list of runs, and how it is checked.

use std::collections::BTreeMap;
use std::path::Path;

use smpi_alloc::{Frame, Profile, ProfileError};
use smpi_core::{Failure, Place, Sim};

use crate::{CaseReport, Report, Run, Verdict, snapshot};

/// The part of the core that algorithms call.
const TOOLKIT: &str = "src/collective/toolkit";

/// A named list of runs. The runs are built only when the case is checked, so listing cases is cheap.
pub struct Case {
    name: String,
    runs: Box<dyn Fn(Grid) -> Vec<Run> + Send + Sync>,
}

/// How many runs a case makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grid {
    /// Boundaries and pairs of choices.
    #[default]
    Quick,
    /// More ranks, sizes and seeds.
    Full,
}

/// How to check a case.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The grid to sweep.
    pub grid: Grid,
    /// The name of the one run to check, in place of all.
    pub only_run: Option<String>,
    /// The command that takes a case's name and `--run`, for [`CaseReport::rerun`].
    pub command: Option<String>,
    /// Whether to fill [`Checked::release_sites`].
    pub lists_release_sites: bool,
    /// A release in the core to leave out, which a case must then notice.
    pub skipped_release: Option<Place>,
}

/// All that checking a case gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The verdict and findings.
    pub report: CaseReport,
    /// The text to compare with the reviewed snapshot. Only a clean case has one, so none can bless a leak.
    pub snapshot: Option<String>,
    /// Each release site that was reached, with the first run to reach it.
    pub release_sites: BTreeMap<Place, String>,
}

impl Options {
    pub(crate) fn prepare<'a>(&self, sim: Sim<'a>) -> Sim<'a> {
        let probes = self.lists_release_sites || self.skipped_release.is_some();
        if probes { sim.probe_release_sites(self.skipped_release.clone()) } else { sim }
    }

    /// The command that repeats one run, if a `command` is set.
    pub fn rerun(&self, case: &str, run: &str) -> Option<String> {
        let grid = if self.grid == Grid::Full { " --full" } else { "" };
        let [case, run] = [case, run].map(|word| shlex::try_quote(word).unwrap_or_default());
        Some(format!("{} {case}{grid} --run {run}", self.command.as_ref()?))
    }
}

impl Case {
    /// A case whose `runs` come smallest first. Its name is a path, such as `p2p/persistent`.
    pub fn new(name: impl Into<String>, runs: impl Fn(Grid) -> Vec<Run> + Send + Sync + 'static) -> Case {
        Case { name: name.into(), runs: Box::new(runs) }
    }

    /// Its path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// These runs, then those of `other`.
    #[must_use]
    pub fn and(self, other: Case) -> Case {
        Case::new(self.name, move |grid| (self.runs)(grid).into_iter().chain((other.runs)(grid)).collect())
    }

    /// The names of its runs.
    pub fn run_names(&self, grid: Grid) -> Vec<String> {
        (self.runs)(grid).into_iter().map(|run| run.name).collect()
    }

    /// Checks every run of the quick grid. It fails, rather than passes, without the tracking allocator.
    pub fn report(&self) -> Report {
        Report::of_cases(vec![self.check(&Options::default()).report])
    }

    /// Checks the runs in order, up to the first that fails.
    pub fn check(&self, options: &Options) -> Checked {
        let mut report = CaseReport::new(&self.name);
        let cannot_check = |message: String| Some(Failure::new(0, Place::default(), message));
        let (mut tables, mut release_sites) = (Vec::new(), BTreeMap::new());
        for run in self.selected_runs(options) {
            let judged = match run.judge(options) {
                Ok(judged) => judged,
                Err(error) => {
                    report.failure = cannot_check(error.to_string());
                    break;
                }
            };
            report.runs += 1;
            let Some(outcome) =
                judged.outcome.filter(|_| judged.findings.is_empty() && judged.failure.is_none())
            else {
                (report.findings, report.failure) = (judged.findings, judged.failure);
                report.rerun = options.rerun(&self.name, &run.name);
                report.failing_run = Some(run.name);
                break;
            };
            if run.is_in_snapshot {
                tables.push(snapshot::table(&run.name, &outcome, &judged.caught));
            }
            for site in outcome.release_sites {
                release_sites.entry(site).or_insert_with(|| run.name.clone());
            }
        }
        if report.runs == 0 {
            report.failure = report.failure.or(cannot_check("the case has no run to check".to_owned()));
        }
        report.verdict = Verdict::of(&report.findings, report.failure.as_ref());
        let is_whole = report.verdict == Verdict::Clean && options.only_run.is_none();
        let has_snapshot = is_whole && !tables.is_empty();
        Checked { report, snapshot: has_snapshot.then(|| tables.join("\n")), release_sites }
    }

    /// Runs `options.only_run`, or else the runs of the snapshot, under dhat. What an algorithm asks of its
    /// [`CollectiveCall`](smpi_core::collective::CollectiveCall) is charged to the algorithm's line.
    pub fn profile(&self, options: &Options) -> Result<Profile, ProfileError> {
        let runs: Vec<_> = self
            .selected_runs(options)
            .filter(|run| run.is_in_snapshot || options.only_run.is_some())
            .collect();
        let profile = smpi_alloc::profile(|| runs.iter().for_each(Run::run_unchecked))?;
        let is_in_toolkit =
            |frame: &Frame| Path::new(&frame.file).ancestors().any(|it| it.ends_with(TOOLKIT));
        Ok(profile.charged_to_callers_of(is_in_toolkit))
    }

    fn selected_runs(&self, options: &Options) -> impl Iterator<Item = Run> {
        let only = options.only_run.as_ref();
        (self.runs)(options.grid).into_iter().filter(move |run| only.is_none_or(|name| *name == run.name))
    }
}
