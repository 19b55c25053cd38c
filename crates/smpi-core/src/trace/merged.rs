//! Finds each rank's lines in a file that holds all ranks.
//!
//! A scout walks the file once, no further than some rank needs, and notes where each run of one
//! rank's lines lies. Only the places of runs that were passed but not yet read are held, never text.

use std::ops::Range;

use super::fields::Fields;
use super::lines::Lines;
use super::storage::{Loader, Storage};
use crate::input::InputError;

/// What a first pass over the file learns.
pub(super) struct Survey {
    /// The number of actions of each rank, which tells when one has ended without a search.
    pub(super) actions: Vec<u32>,
    pub(super) total_actions: u64,
    pub(super) first_line_of_highest_rank: u32,
}

impl Survey {
    pub(super) fn of(storage: &Storage) -> Result<Survey, InputError> {
        let (mut loader, mut lines) = (Loader::new(storage, 1), Lines::whole_file());
        let mut survey = Survey { actions: Vec::new(), total_actions: 0, first_line_of_highest_rank: 0 };
        while let Some((rank, _)) = next_action(&mut lines, &mut loader)? {
            if rank >= survey.ranks() {
                survey.actions.resize(rank as usize + 1, 0);
                survey.first_line_of_highest_rank = lines.number;
            }
            survey.actions[rank as usize] += 1;
            survey.total_actions += 1;
        }
        if survey.total_actions == 0 {
            return Err(storage.empty_error(0));
        }
        survey.actions.shrink_to_fit();
        Ok(survey)
    }

    pub(super) fn ranks(&self) -> u32 {
        self.actions.len() as u32
    }
}

/// Moves past the next line with an action, and gives its rank and where it starts.
#[inline]
fn next_action(lines: &mut Lines, loader: &mut Loader<'_>) -> Result<Option<(u32, u64)>, InputError> {
    loop {
        let start = lines.offset();
        let Some(line) = lines.next(loader, 0)? else { return Ok(None) };
        if let Some(rank) =
            Fields(line).line_rank().map_err(|cause| loader.storage.error(0, lines.number, cause))?
        {
            return Ok(Some((rank, start)));
        }
    }
}

pub(super) struct Scout<'a> {
    loader: Loader<'a>,
    lines: Lines,
    /// The run that the scout is in, with its rank.
    open_run: Option<(u32, Run)>,
    queues: Vec<Queue>,
    /// The links of all queues, and of the list of free links.
    runs: Vec<Run>,
    first_free: u32,
}

/// Marks the end of a list. A file has fewer lines, and so fewer runs.
const NONE: u32 = u32::MAX;

#[derive(Clone)]
struct Run {
    bytes: Range<u64>,
    first_line: u32,
    next: u32,
}

#[derive(Clone)]
struct Queue {
    first: u32,
    last: u32,
}

impl<'a> Scout<'a> {
    pub(super) fn new(storage: &'a Storage, survey: &Survey) -> Scout<'a> {
        Scout {
            loader: Loader::new(storage, 1),
            lines: Lines::whole_file(),
            open_run: None,
            queues: vec![Queue { first: NONE, last: NONE }; survey.actions.len()],
            runs: Vec::with_capacity(survey.actions.len()),
            first_free: NONE,
        }
    }

    /// Puts `lines` at the next run of a rank that, by the survey, has more actions.
    pub(super) fn lead(&mut self, rank: u32, lines: &mut Lines) -> Result<(), InputError> {
        while self.queues[rank as usize].first == NONE {
            let (owner, run) = self.next_run()?.ok_or_else(|| self.changed())?;
            if owner == rank {
                lines.jump(run.bytes, run.first_line);
                return Ok(());
            }
            self.enqueue(owner, run)?;
        }
        let queue = &mut self.queues[rank as usize];
        let run = &mut self.runs[queue.first as usize];
        lines.jump(run.bytes.clone(), run.first_line);
        (queue.first, run.next, self.first_free) = (run.next, self.first_free, queue.first);
        Ok(())
    }

    fn next_run(&mut self) -> Result<Option<(u32, Run)>, InputError> {
        while let Some((rank, start)) = next_action(&mut self.lines, &mut self.loader)? {
            let end = self.lines.offset();
            match &mut self.open_run {
                Some((owner, run)) if *owner == rank => run.bytes.end = end,
                open_run => {
                    let run = Run { bytes: start..end, first_line: self.lines.number, next: NONE };
                    if let Some(closed) = open_run.replace((rank, run)) {
                        return Ok(Some(closed));
                    }
                }
            }
        }
        Ok(self.open_run.take())
    }

    fn enqueue(&mut self, rank: u32, run: Run) -> Result<(), InputError> {
        let Some(queue) = self.queues.get_mut(rank as usize) else { return Err(self.changed()) };
        let mut link = self.first_free;
        if link == NONE {
            link = self.runs.len() as u32;
            self.runs.push(run);
        } else {
            self.first_free = std::mem::replace(&mut self.runs[link as usize], run).next;
        }
        match queue.first {
            NONE => queue.first = link,
            _ => self.runs[queue.last as usize].next = link,
        }
        queue.last = link;
        Ok(())
    }

    fn changed(&self) -> InputError {
        InputError::new(self.loader.storage.name(0), None, "the file changed while it was being read")
    }
}
