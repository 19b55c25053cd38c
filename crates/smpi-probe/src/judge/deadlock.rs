//! Whether the blocked ranks of a real job can ever go on.
//!
//! Time does not tell, since a transfer may take any time. A rank is stuck if it needs an operation for which no other rank has
//! posted the counterpart. If all are stuck, none ever will.

use std::collections::BTreeMap;

use smpi_report::{Check, Finding, Kind, Label, Note};

use super::messages::Messages;
use super::misuse::{Caller, Misuse};
use crate::layout::{Blocked, Needs, Team};
use crate::stacks::{Resolver, View};

/// So much is sure to be moved in the time that makes a rank blocked.
const QUICK_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct BlockedRanks {
    calls: Vec<(Caller, Blocked)>,
    /// By id and members.
    teams: BTreeMap<(u64, u64), Vec<(u32, Team)>>,
}

/// Operations of one line that a blocked call waits for.
pub(super) struct Awaited {
    pub(super) note: Note,
    /// Whether one of them has no counterpart, and whether none has.
    pub(super) has_unmatched: bool,
    pub(super) is_unmatched: bool,
    /// A send may complete without its receive.
    pub(super) is_send: bool,
    pub(super) bytes: u64,
}

impl BlockedRanks {
    pub(super) fn add(&mut self, view: &View<'_>, resolver: &mut Resolver) {
        let (record, blocked) = (view.record, view.record.header.blocked);
        if record.ending().is_some() {
            // It has entered no collective that it has not left, and was not watched for long enough to say which.
            self.teams.entry(WORLD).or_default().push((record.rank(), world_of(view)));
            return;
        }
        for &team in record.teams.iter().chain([&blocked.team]).filter(|team| team.id != 0) {
            self.teams.entry((team.id, team.members)).or_default().push((record.rank(), team));
        }
        self.calls.push((Caller::new(view, resolver, blocked.stack, blocked.call), blocked));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// A finding for each call outside `MPI_Finalize`, and whether they are a deadlock.
    pub(super) fn judge(
        self,
        messages: &Messages,
        misuse: &Misuse,
        resolver: &Resolver,
    ) -> (Vec<Finding>, bool) {
        let mut awaited = messages.awaited();
        for (&(_, members), ranks) in &self.teams {
            let mut absent = BTreeMap::new();
            let is_mismatched = misuse.has_mismatched_collectives(members);
            for (rank, team) in ranks.iter().filter(|(_, team)| team.awaited != 0) {
                let absent = *absent.entry(team.awaited).or_insert_with(|| first_absent(ranks, team.awaited));
                awaited.entry(*rank).or_default().push(in_collective(*rank, absent, is_mismatched));
            }
        }
        let (mut findings, mut is_proven) = (Vec::new(), true);
        for (caller, blocked) in self.calls.iter().filter(|(_, blocked)| blocked.needs != Needs::Nothing) {
            let awaited = awaited.remove(&caller.rank).unwrap_or_default();
            is_proven &= is_stuck(blocked, &awaited);
            let mut finding = caller.finding(Check::Deadlock, Kind::Request, resolver);
            finding.notes.extend(awaited.into_iter().filter(|it| it.has_unmatched).map(|it| it.note));
            findings.push(finding);
        }
        is_proven &= !findings.is_empty();
        let message = if is_proven { "blocked for ever" } else { "perhaps blocked for ever" };
        findings.iter_mut().for_each(|finding| message.clone_into(&mut finding.message));
        (findings, is_proven)
    }
}

/// Its id and members, as in `teams.c`.
const WORLD: (u64, u64) = (1, 1);

/// With all the collectives that the rank has called among all ranks, which are no fewer than those on the world.
fn world_of(view: &View<'_>) -> Team {
    let among_all = view.record.collectives.iter().filter(|line| line.members == WORLD.1);
    let collectives = among_all.fold(0, |sum: u64, line| sum.saturating_add(line.calls));
    Team { id: WORLD.0, members: WORLD.1, collectives, awaited: 0 }
}

fn first_absent(ranks: &[(u32, Team)], number: u64) -> Option<u32> {
    ranks.iter().find(|(_, team)| team.collectives < number && team.awaited != number).map(|(rank, _)| *rank)
}

fn in_collective(rank: u32, absent: Option<u32>, is_mismatched: bool) -> Awaited {
    let text = match absent {
        Some(absent) => format!("rank {rank} for rank {absent} to enter the collective"),
        None => format!("rank {rank} inside the collective"),
    };
    let is_unmatched = absent.is_some() || is_mismatched;
    let note = Note::new(Label::Waits, None, text);
    Awaited { note, has_unmatched: is_unmatched, is_unmatched, is_send: false, bytes: u64::MAX }
}

fn is_stuck(blocked: &Blocked, awaited: &[Awaited]) -> bool {
    let is_known = blocked.has_unknown_request == 0 && !awaited.is_empty();
    let has_nothing_to_do = is_known && awaited.iter().all(|it| it.is_unmatched);
    let is_quick =
        is_known && awaited.iter().fold(0, |sum: u64, it| sum.saturating_add(it.bytes)) <= QUICK_BYTES;
    match blocked.needs {
        Needs::All => {
            has_nothing_to_do || awaited.iter().any(|it| it.has_unmatched && (!it.is_send || is_quick))
        }
        Needs::Any => has_nothing_to_do,
        Needs::Unknown | Needs::Nothing => false,
    }
}
