//! The MPI programs that were started but left no record. Nothing else would tell that they went unchecked.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use crate::WatchError;
use crate::folder::{Folder, Note, Notes};
use crate::jobs::Ranks;
use crate::program::{self, Program};

/// Each as what follows "not checked:".
pub(crate) fn programs(launches: &Notes, sanitized: &Notes, jobs: &[Ranks]) -> BTreeSet<String> {
    let describe = |word: &OsString, why: &str| {
        format!("{}, since {why}", Path::new(word).file_name().unwrap_or(word).display())
    };
    let mut programs = BTreeSet::new();
    for Note { words, .. } in sanitized.values() {
        programs.extend(words.first().map(|word| describe(word, cause(program::SANITIZED))));
    }
    let with_ranks = BTreeSet::from_iter(jobs.iter().flat_map(Ranks::launchers));
    let of_unknown_launch = Vec::from_iter(jobs.iter().filter(|job| job.launch_above(launches).is_none()));
    for (name, Note { working_folder, words }) in launches {
        if with_ranks.contains(name) || of_unknown_launch.iter().any(|job| job.may_be_launched_by(words)) {
            continue;
        }
        for word in words {
            let Some(program) = Program::named(word, working_folder).filter(|it| it.uses_mpi) else {
                continue;
            };
            let why = program.obstacle.map_or("no rank of it got through MPI_Init under watch", cause);
            programs.insert(describe(word, why));
        }
    }
    programs
}

/// An obstacle without its remedy.
fn cause(obstacle: &str) -> &str {
    obstacle.split(';').next().unwrap_or(obstacle)
}

/// The error for a folder without jobs, with what in `command` or among `unwatched` may be the cause.
pub(crate) fn no_job(folder: &Folder, command: &[OsString], unwatched: &BTreeSet<String>) -> WatchError {
    let mut lines = vec![if command.is_empty() {
        let causes = "no process got through MPI_Init under watch, or none could write here";
        format!("{}: there is no rank file; {causes}", folder.path.display())
    } else {
        "no MPI job ran: no process got through MPI_Init under watch".to_owned()
    }];
    lines.extend(unwatched.iter().map(|what| format!("not checked: {what}")));
    if unwatched.is_empty() {
        // A stripped program does not show whether it has an MPI.
        let obstacle = |word: &OsString| {
            Some(program::cannot_watch(word, Program::named(word, Path::new("."))?.obstacle?))
        };
        lines.extend(command.iter().filter_map(obstacle));
    }
    WatchError(lines.join("\n  "))
}
