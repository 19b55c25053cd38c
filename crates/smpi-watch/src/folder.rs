//! The folder that a job's ranks write to, and the report that it holds.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use object::{Object, ReadCache};
use smpi_probe::{Ending, Judge, Phase, Record, Sources, copy_name};
use smpi_report::{Failure, Place, Report};

use crate::{WatchError, program};

/// Where a rank leaves the reason that it cannot be watched.
const ERROR_FILE: &str = "error";
const COPIES: &str = "modules";
const MOST_NAMED_RANKS: usize = 8;

/// How a job's command ended.
pub(crate) struct Ended {
    pub(crate) status: ExitStatus,
    /// See [`Deaths`](crate::deaths::Deaths).
    pub(crate) closed_files: Vec<OsString>,
}

/// The report of the job whose ranks write to `folder`. It may still be running. `own` is as in [`Sources`].
///
/// # Errors
/// If a rank's file is missing, cut or incomplete, or the folder holds more than one job.
pub fn report(folder: &Path, own: &[String]) -> Result<Report, WatchError> {
    report_after(folder, own, None)
}

/// As [`report`], with how the job's command ended, if that is known.
pub(crate) fn report_after(
    folder: &Path,
    own: &[String],
    ended: Option<&Ended>,
) -> Result<Report, WatchError> {
    let mut sources = Sources::default();
    (sources.own, sources.copies) = (own.to_vec(), vec![folder.join(COPIES)]);
    let (mut judge, status) = (Judge::new(&sources), ended.map(|ended| ended.status));
    let (mut ranks, mut failures) = (Vec::new(), Vec::new());
    for path in rank_files(folder)? {
        let record = Record::read(&path)?;
        judge.add(&record);
        ranks.push((record.rank(), record.size()));
        if let Some((blame, message)) = failure_of(&record, status) {
            let death =
                ended.and_then(|ended| ended.closed_files.iter().rposition(|name| path.ends_with(name)));
            // Of ranks that vanished, the first took the others along. On another node, those were waiting for it.
            let is_silent = record.ending().is_none();
            let evidence = is_silent.then_some((death.map(Reverse), !record.is_in_mpi()));
            let place = judge.place(&record, record.ending_stack());
            failures.push(((blame, evidence), Failure::new(record.rank(), place, message)));
        }
    }
    ranks.sort_unstable();
    let refuse = |problem| WatchError(format!("{}: {problem}", folder.display()));
    let missing = missing_ranks(&ranks, size_of_one_job(&ranks).map_err(refuse)?);
    let failure = failures.into_iter().max_by_key(|(blame, failure)| (*blame, Reverse(failure.rank)));
    // A rank that fails right after MPI_Init may bring the others down before they have a file.
    let has_cause = failure.as_ref().is_some_and(|((blame, _), _)| {
        *blame >= Blame::Exited || status.is_some_and(|status| !status.success())
    });
    if let Some(missing) = missing.as_ref().filter(|_| !has_cause) {
        return Err(refuse(format!(
            "{missing}; every node must be able to write to the folder given with --out"
        )));
    }
    let of_command = status.filter(|status| !status.success()).map(launcher_failure);
    let mut report = judge.finish().into_report(failure.map(|(_, failure)| failure).or(of_command));
    report.notes.extend(missing);
    Ok(report)
}

/// How likely it is that a rank's ending brought the others down, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Blame {
    VanishedWhileFinalizing,
    Vanished,
    Exited,
    Aborted,
    Crashed,
}

/// The files of the ranks, by name.
pub(crate) fn rank_files(folder: &Path) -> Result<Vec<PathBuf>, WatchError> {
    let unreadable = |error| WatchError(format!("cannot read {}: {error}", folder.display()));
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(unreadable)?;
    if let Some(message) = fs::read(folder.join(ERROR_FILE)).ok().filter(|message| !message.is_empty()) {
        return Err(WatchError(String::from_utf8_lossy(&message).replace(char::is_control, " ")));
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "rank"));
    paths.sort();
    Ok(paths)
}

/// Why a rank did not end well.
fn failure_of(record: &Record, ended: Option<ExitStatus>) -> Option<(Blame, String)> {
    let when = match record.phase() {
        Phase::Starting | Phase::Running => "before",
        Phase::Finalizing => "inside",
        Phase::Finalized => "after",
    };
    Some(match record.ending() {
        Some(Ending::Exit(0)) if record.phase() == Phase::Finalized => return None,
        Some(Ending::Crash(signal)) => {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            (Blame::Crashed, format!("crashed with {name} {when} MPI_Finalize"))
        }
        Some(Ending::Abort(code)) => (Blame::Aborted, format!("called MPI_Abort with code {code}")),
        Some(Ending::Exit(status)) => {
            (Blame::Exited, format!("exited with status {status} {when} MPI_Finalize"))
        }
        // `_exit` leaves no note, but the command vouches for it.
        None if record.phase() == Phase::Finalized && ended.is_some_and(|status| status.success()) => {
            return None;
        }
        None => {
            let blame = if record.phase() < Phase::Finalizing {
                Blame::Vanished
            } else {
                Blame::VanishedWhileFinalizing
            };
            let fate =
                if ended.is_some() { "or its MPI ended it for an error" } else { "or is still running" };
            (blame, format!("was last seen {when} MPI_Finalize; it was killed, {fate}"))
        }
    })
}

/// `ranks` has the rank and world size of each file, ascending.
fn size_of_one_job(ranks: &[(u32, u32)]) -> Result<u32, String> {
    let Some(&(_, size)) = ranks.first() else {
        return Err(
            "there is no rank file; no process got through MPI_Init under watch, or none could write here"
                .into(),
        );
    };
    if ranks.len() > 1 && ranks.iter().all(|&rank| rank == (0, 1)) {
        let cause = "the launcher belongs to another MPI than the program, or several jobs wrote here";
        return Err(format!("{} processes were each rank 0 of 1; {cause}", ranks.len()));
    }
    if ranks.iter().any(|&(rank, other)| other != size || rank >= size)
        || ranks.windows(2).any(|it| it[0] == it[1])
    {
        return Err("the rank files are from more than one job; give each job a folder of its own".into());
    }
    Ok(size)
}

fn missing_ranks(ranks: &[(u32, u32)], size: u32) -> Option<String> {
    let count = size as usize - ranks.len();
    let missing = (0..size).filter(|&rank| ranks.binary_search(&(rank, size)).is_err());
    let named: Vec<_> = missing.take(MOST_NAMED_RANKS).map(|rank| rank.to_string()).collect();
    let more = if count > named.len() { ", ..." } else { "" };
    (count > 0).then(|| format!("there is no file for {count} of {size} ranks ({}{more})", named.join(", ")))
}

/// The failure to report when the ranks all ended well, but their launcher did not.
fn launcher_failure(status: ExitStatus) -> Failure {
    Failure::new(0, Place::default(), format!("the command ended with {status}"))
}

/// Copies `executable` and those of its libraries that have debug information into `folder`, so that another machine
/// can name their lines. Of many ranks, the first does it.
pub(crate) fn keep_copies(folder: &Path, executable: &Path) -> io::Result<()> {
    let copies = folder.join(COPIES);
    fs::create_dir_all(&copies)?;
    if keep_copy(&copies, executable, |_| true)? {
        for library in program::dependencies(executable) {
            keep_copy(&copies, &library.path, |has_lines| has_lines)?;
        }
    }
    Ok(())
}

/// Returns whether this call made the copy.
fn keep_copy(copies: &Path, module: &Path, is_wanted: impl Fn(bool) -> bool) -> io::Result<bool> {
    let data = ReadCache::new(File::open(module)?);
    let file = object::File::parse(&data).ok().filter(|file| is_wanted(file.has_debug_symbols()));
    let Some(name) = file.and_then(|file| copy_name(file.build_id().ok()??)) else { return Ok(false) };
    match File::create_new(copies.join(name)) {
        Ok(mut copy) => io::copy(&mut File::open(module)?, &mut copy).map(|_| true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}
