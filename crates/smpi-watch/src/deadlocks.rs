//! Looks at the jobs of a running command when a rank says that it is blocked, and ends those that are deadlocked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use smpi_probe::{BLOCKED_FILE, DEADLOCKED_EXTENSION, Judge, Pulse, Record, Sources};
use smpi_report::Report;

use crate::folder::{self, Folder};
use crate::jobs::{self, Rank};

const PERIOD: Duration = Duration::from_millis(500);
/// A job that cannot be ended is reported after this long: one whose records are stale, and one without a proof.
const PATIENCE_WITH_PROOF: Duration = Duration::from_secs(15);
const PATIENCE_WITHOUT: Duration = Duration::from_secs(30);

pub(crate) struct Deadlocks {
    folder: Folder,
    sources: Sources,
    /// Whether to print what cannot be ended.
    is_shown: bool,
    latest_look: Instant,
    known: BTreeMap<PathBuf, Rank>,
    suspects: Vec<Suspect>,
}

/// A job whose ranks are all blocked or done.
struct Suspect {
    files: Vec<PathBuf>,
    /// From before its records were judged.
    pulses: Vec<Pulse>,
    since: Instant,
    /// Its findings are a proof. Without one it has remarks.
    report: Report,
    is_reported: bool,
    /// Whether all that is left is to forget it once it goes on.
    is_settled: bool,
}

/// The pulses of a job's ranks, if some are blocked and the others done.
pub(crate) fn standstill(files: &[PathBuf]) -> Option<Vec<Pulse>> {
    let pulses = files.iter().map(|file| Some(Pulse::read(file)).filter(|&pulse| pulse != Pulse::Other));
    pulses.collect::<Option<Vec<_>>>().filter(|pulses| pulses.iter().any(|&pulse| pulse != Pulse::Done))
}

/// For a job at a standstill. See [`Judge::add_blocked`].
pub(crate) fn judge(files: &[PathBuf], judge: &mut Judge) -> io::Result<Report> {
    let added = files.iter().try_for_each(|file| Record::read(file).map(|record| judge.add_blocked(&record)));
    let report = judge.finish().into_report(None);
    added.map(|()| report)
}

/// The record as it was when its job was found deadlocked, if it was. Ending a job disturbs its ranks.
pub(crate) fn at_deadlock(file: &Path) -> PathBuf {
    let copy = file.with_extension(DEADLOCKED_EXTENSION);
    if copy.exists() { copy } else { file.to_owned() }
}

impl Deadlocks {
    pub(crate) fn new(folder: &Path, own: &[String], is_shown: bool) -> Deadlocks {
        let mut sources = Sources::default();
        sources.own = own.to_vec();
        let (folder, latest_look) = (Folder::at(folder), Instant::now());
        Deadlocks { folder, sources, is_shown, latest_look, known: BTreeMap::new(), suspects: Vec::new() }
    }

    /// May be called at any rate.
    pub(crate) fn look(&mut self) {
        if self.latest_look.elapsed() < PERIOD {
            return;
        }
        let has_news = fs::remove_file(self.folder.path.join(BLOCKED_FILE)).is_ok();
        self.suspects.retain_mut(|suspect| suspect.is_settled && !has_news || suspect.follow(self.is_shown));
        if has_news {
            self.find_suspects();
        }
        self.latest_look = Instant::now();
    }

    /// What cannot be read is left to the final report, which says why.
    fn find_suspects(&mut self) {
        for file in self.folder.files(folder::RANK).unwrap_or_default() {
            if !self.known.contains_key(&file) {
                self.known.extend(Rank::read(file.clone()).map(|(rank, _)| (file, rank)));
            }
        }
        for ranks in jobs::sort(self.known.values().cloned().collect()).unwrap_or_default() {
            let files = Vec::from_iter(ranks.0.iter().map(|rank| rank.file.clone()));
            if ranks.missing().is_none()
                && self.suspects.iter().all(|suspect| suspect.files != files)
                && let Some(pulses) = standstill(&files)
                && let Ok(report) = judge(&files, &mut Judge::new(&self.sources))
            {
                self.suspects.push(Suspect {
                    files,
                    pulses,
                    since: Instant::now(),
                    report,
                    is_reported: false,
                    is_settled: false,
                });
            }
        }
    }
}

impl Suspect {
    /// Returns whether it still is one.
    fn follow(&mut self, is_shown: bool) -> bool {
        let Some(is_fresh) = self.freshness() else { return false };
        if self.is_settled {
            return true;
        }
        let is_proven = !self.report.findings.is_empty();
        if is_proven && is_fresh && self.end().is_ok() {
            self.is_settled = true;
        } else if !self.is_reported
            && self.since.elapsed() > if is_proven { PATIENCE_WITH_PROOF } else { PATIENCE_WITHOUT }
        {
            (self.is_reported, self.is_settled) = (true, !is_proven);
            let calls = Report::new([&self.report.findings[..], &self.report.remarks].concat(), None);
            let doubt = if is_proven { "some ranks' records are not fresh" } else { "they may only be slow" };
            if is_shown && !calls.findings.is_empty() {
                eprint!("{}", calls.text_of_findings());
                eprintln!("smpi: all ranks of a job are blocked; it is left running, since {doubt}");
            }
        }
        true
    }

    /// Whether each rank has since shown that it is alive and in the same call. `None` if one has gone on.
    fn freshness(&self) -> Option<bool> {
        let mut pairs = self.files.iter().zip(&self.pulses);
        pairs.try_fold(true, |is_fresh, (file, before)| match (*before, Pulse::read(file)) {
            (Pulse::Done, Pulse::Done) => Some(is_fresh),
            (Pulse::Blocked { turn, seconds }, Pulse::Blocked { turn: same, seconds: later })
                if turn == same =>
            {
                Some(is_fresh && later > seconds)
            }
            _ => None,
        })
    }

    /// A rank ends when it sees its copy, so all are made before the first gets its name.
    fn end(&self) -> io::Result<()> {
        let unnamed = |file: &Path| file.with_extension("copy");
        self.files.iter().try_for_each(|file| fs::copy(file, unnamed(file)).map(drop))?;
        self.files
            .iter()
            .try_for_each(|file| fs::rename(unnamed(file), file.with_extension(DEADLOCKED_EXTENSION)))
    }
}
