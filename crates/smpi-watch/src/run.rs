//! The jobs of one folder, each judged, and the one report that they make.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use smpi_probe::{Judge, Record, Sources};
use smpi_report::{Check, Failure, Job, Place, Report, Verdict};

use crate::failure::{self, Suspect};
use crate::folder::{self, Ended, Folder};
use crate::jobs::{self, Rank, Ranks};
use crate::{Stop, WatchError, copies, deadlocks, simulated, unwatched};

/// One run of a command.
#[derive(Debug)]
#[non_exhaustive]
pub struct Run {
    /// Its MPI jobs.
    pub jobs: Vec<Watched>,
    /// How the command ended. `None` while it runs, and if each rank was watched on its own.
    pub status: Option<ExitStatus>,
    /// Why the watch ended it.
    pub stop: Option<Stop>,
    /// Whether the command is a runner, whose status says which jobs were meant to fail, rather than a job itself.
    pub is_suite: bool,
    pub(crate) command: Vec<OsString>,
    pub(crate) unwatched: BTreeSet<String>,
    pub(crate) folder: Folder,
}

/// One MPI job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Watched {
    /// What ran.
    pub job: Job,
    /// The records of its ranks, ascending. A job on the simulator has none.
    pub rank_files: Vec<PathBuf>,
    /// What was found, and how it failed. It does not yet name the job.
    pub report: Report,
}

impl Run {
    /// The jobs that write to `folder`, which may still be running. `own` is as in [`Sources`].
    ///
    /// # Errors
    /// If a rank's file is missing, cut or incomplete, or a rank could not be watched.
    pub fn open(folder: &Path, own: &[String]) -> Result<Run, WatchError> {
        let folder = Folder::at(folder);
        let ended = folder.ended();
        Run::read(folder, own, ended.as_ref(), drop)
    }

    /// As [`Run::open`], for a command that has just ended here. A folder that stays gets copies of its modules.
    pub(crate) fn judge(folder: Folder, own: &[String], ended: &Ended) -> Result<Run, WatchError> {
        let mut modules = BTreeSet::new();
        let run = Run::read(folder, own, Some(ended), |of_rank| modules.extend(of_rank))?;
        for module in modules.iter().filter(|_| !run.folder.is_temporary()) {
            copies::keep(&run.folder.path, module).map_err(|it| folder::unwritable(&run.folder.path, it))?;
        }
        Ok(run)
    }

    /// One report, which names the jobs unless the command was a single one.
    ///
    /// # Errors
    /// If no job ran.
    pub fn report(&self) -> Result<Report, WatchError> {
        self.merged(self.is_suite || self.jobs.len() > 1)
    }

    /// As [`Run::report`], but fit to be merged with others: it names even a single job.
    pub fn named_report(&self) -> Result<Report, WatchError> {
        self.merged(true)
    }

    fn merged(&self, is_named: bool) -> Result<Report, WatchError> {
        // A job that was ended for its deadlock has not failed as well.
        let is_deadlocked = |job: &Watched| job.report.findings.iter().any(|it| it.check == Check::Deadlock);
        let is_excused = !self.is_suite && self.jobs.iter().any(is_deadlocked);
        let failed = self.status.filter(|status| !status.success() && !is_excused);
        if self.jobs.is_empty() {
            let error = unwatched::no_job(&self.folder, &self.command, &self.unwatched);
            return Err(if let Some(status) = failed { error.after(status) } else { error });
        }
        // Of many jobs that failed, only the runner knows which were meant to.
        let is_tolerant = self.is_suite && (failed.is_none() || self.jobs.len() > 1);
        let named = |Watched { job, report, .. }: &Watched| {
            let mut report = report.clone().of_job(job.clone());
            if is_tolerant {
                report.tolerate_failure();
            }
            report
        };
        let mut report =
            if is_named { Report::merge(self.jobs.iter().map(named)) } else { self.jobs[0].report.clone() };
        if let (Some(status), None) = (failed, &report.failure) {
            report.failure = Some(Failure::new(0, Place::default(), failure::of_command(status)));
            report.verdict = Verdict::Failed;
        }
        self.unwatched.iter().for_each(|what| report.leave_unchecked(what.clone()));
        Ok(report)
    }

    /// Only one record is in memory at a time. `visit` is given the modules of each.
    fn read(
        folder: Folder,
        own: &[String],
        ended: Option<&Ended>,
        mut visit: impl FnMut(Vec<PathBuf>),
    ) -> Result<Run, WatchError> {
        let files = folder.files(folder::RANK)?;
        folder.check()?;
        let rank = |file: PathBuf| {
            let (rank, modules) = Rank::read(file)?;
            visit(modules);
            Ok(rank)
        };
        let ranks = files.into_iter().map(rank).collect::<Result<_, WatchError>>()?;
        let real = jobs::sort(ranks).map_err(WatchError)?;
        let launches = folder.notes(folder::LAUNCH)?;
        let simulated = folder.files(folder::SIMULATED)?;
        let launched = Vec::from_iter(real.iter().filter(|ranks| !ranks.first().is_spawned));
        let is_one_job = |ended: &Ended| {
            simulated.is_empty() && matches!(launched[..], [it] if it.is_all_of(&ended.command, &launches))
        };
        let mut run = Run {
            jobs: Vec::new(),
            status: ended.map(|ended| ended.status),
            stop: None,
            is_suite: ended.is_some_and(|ended| !is_one_job(ended)),
            command: ended.map(|ended| ended.command.clone()).unwrap_or_default(),
            unwatched: unwatched::programs(&launches, &folder.notes(folder::SANITIZED)?, &real),
            folder,
        };
        let mut sources = Sources::default();
        (sources.own, sources.copies) = (own.to_vec(), vec![copies::place_in(&run.folder.path)]);
        let mut judge = Judge::new(&sources);
        for ranks in real {
            let job = ranks.name(&run.folder.path, &launches);
            run.jobs.push(run.judge_job(job, ranks, ended, &mut judge)?);
        }
        for file in simulated {
            run.jobs.push(simulated::read(&file)?);
        }
        Ok(run)
    }

    fn judge_job(
        &self,
        job: Job,
        ranks: Ranks,
        ended: Option<&Ended>,
        judge: &mut Judge,
    ) -> Result<Watched, WatchError> {
        let rank_files = Vec::from_iter(ranks.0.iter().map(|rank| rank.file.clone()));
        let last_seen = Vec::from_iter(rank_files.iter().map(|file| deadlocks::at_deadlock(file)));
        if ranks.missing().is_none() && deadlocks::standstill(&last_seen).is_some() {
            let report = deadlocks::judge(&last_seen, judge)?;
            if !report.findings.is_empty() {
                return Ok(Watched { job, rank_files, report });
            }
        }
        let mut suspects = Vec::new();
        for Rank { file, .. } in &ranks.0 {
            let record = Record::read(file)?;
            judge.add(&record);
            suspects.extend(Suspect::of(&record, file, ended, judge));
        }
        let (suspect, missing) = (Suspect::likeliest(suspects), ranks.missing());
        // A rank that fails right after MPI_Init may bring the others down before they have a file.
        let may_have_failed = self.is_suite || self.status.is_some_and(|status| !status.success());
        if let Some(missing) = &missing
            && !suspect.as_ref().is_some_and(|suspect| suspect.has_ended() || may_have_failed)
        {
            let (folder, variables) = (self.folder.path.display(), "LD_PRELOAD and SMPI_RECORD_FOLDER");
            return Err(WatchError(format!(
                "{job}: {missing}; every node must reach the cache and {folder}, and be passed {variables}"
            )));
        }
        let mut report = judge.finish().into_report(suspect.map(|suspect| suspect.failure));
        report.notes.extend(missing.map(|it| if self.is_suite { format!("{job}: {it}") } else { it }));
        Ok(Watched { job, rank_files, report })
    }
}
