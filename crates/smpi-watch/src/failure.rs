//! Which rank of a job failed first, and how.

use std::cmp::Reverse;
use std::path::Path;
use std::process::ExitStatus;

use smpi_probe::{Ending, Judge, Phase, Record};
use smpi_report::Failure;

use crate::folder::Ended;

/// A rank that did not end well.
pub(crate) struct Suspect {
    pub(crate) failure: Failure,
    blame: Blame,
    /// Of ranks that vanished, the first took the others along. On another node, those were waiting for it.
    evidence: Option<(Option<Reverse<usize>>, bool)>,
}

impl Suspect {
    pub(crate) fn of(
        record: &Record,
        file: &Path,
        ended: Option<&Ended>,
        judge: &mut Judge,
    ) -> Option<Suspect> {
        let (blame, message) = failure_of(record, ended.map(|ended| ended.status))?;
        let death = ended.and_then(|ended| ended.closed_files.iter().rposition(|name| file.ends_with(name)));
        let evidence = record.ending().is_none().then_some((death.map(Reverse), !record.is_in_mpi()));
        let failure = Failure::new(record.rank(), judge.place(record, record.ending_stack()), message);
        Some(Suspect { failure, blame, evidence })
    }

    pub(crate) fn likeliest(suspects: Vec<Suspect>) -> Option<Suspect> {
        suspects.into_iter().max_by_key(|it| (it.blame, it.evidence, Reverse(it.failure.rank)))
    }

    /// Whether it is known to have ended, rather than only to be silent.
    pub(crate) fn has_ended(&self) -> bool {
        self.blame >= Blame::Exited
    }
}

pub(crate) fn of_command(status: ExitStatus) -> String {
    format!("the command ended with {status}")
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
