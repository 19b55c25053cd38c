//! Runs a time-independent trace. Each rank interprets its lines through the same layer as a program's calls.

mod action_log;
mod call_names;
mod collectives;
mod faults;
mod open_requests;
mod player;
mod small_map;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};

pub(crate) use self::action_log::ActionListener;
use self::action_log::ActionLog;
use crate::ledger::Origin;
use crate::mpi::{TaskFuture, World};
use crate::trace::{Dialect, Elements, Line, Reader, TypeCode};
use crate::{Buf, Check, Datatype, InputError, Kind, Outcome, Rank, Sim, SimError, Trace};

/// How many lines are read between two reports of progress.
const LINES_PER_REPORT: u32 = 1 << 14;

impl Sim<'_> {
    /// Replays `trace`. Messages have sizes but no contents, and the trace's faults are findings at their lines.
    ///
    /// ```
    /// use smpi_core::{Kind, Sim, Trace};
    ///
    /// let trace = Trace::from_text("halo.txt", "0 isend 1 7 64\n1 recv 0 7 64")?;
    /// let outcome = Sim::new().replay(&trace)?;
    /// assert_eq!((outcome.findings[0].kind, outcome.findings[0].place.line), (Kind::Request, 1));
    /// # Ok::<(), smpi_core::SimError>(())
    /// ```
    pub fn replay(&self, trace: &Trace) -> Result<Outcome, SimError> {
        let ranks = self.ranks.unwrap_or(trace.ranks() as usize);
        let mut world = self.build_world(ranks, Origin::here(0, &"MPI_Init"))?;
        world.has_payloads = false;
        if self.action_listener.is_some() {
            world.expose_holds();
        }
        let replay = Replay {
            reader: RefCell::new(trace.reader(ranks as u32)?),
            datatypes: TypeCode::all().map(|code| predefine(&mut world, code)).collect(),
            dialect: trace.dialect(),
            has_checkpoints: self.observer.is_some(),
            has_noted_waitall: Cell::new(false),
            action_log: self.action_listener.map(|listener| ActionLog::new(listener, ranks)),
            progress: self.progress,
            lines_until_report: Cell::new(LINES_PER_REPORT),
        };
        let start = |rank: Rank| -> TaskFuture { Box::pin(player::play(rank, &replay)) };
        let mut outcome = self.execute(world, &start, &|file| trace.file_name(file).to_owned())?;
        // A run that stopped early must not hide a malformed line further on.
        if !outcome.is_clean() {
            for rank in 0..ranks as u32 {
                while replay.reader.borrow_mut().next(rank)?.is_some() {}
            }
        }
        let stray_wait =
            outcome.findings.iter().any(|found| (found.check, found.kind) == (Check::Misuse, Kind::Request));
        outcome.notes.extend(replay.reader.borrow().note(stray_wait));
        Ok(outcome)
    }
}

/// What all ranks share.
struct Replay<'a> {
    reader: RefCell<Reader<'a>>,
    /// By type code.
    datatypes: Vec<Datatype>,
    dialect: Dialect,
    has_checkpoints: bool,
    has_noted_waitall: Cell<bool>,
    action_log: Option<ActionLog<'a>>,
    progress: Option<&'a dyn Fn(f64)>,
    lines_until_report: Cell<u32>,
}

impl Replay<'_> {
    #[inline(always)]
    fn count_line(&self, reader: &Reader) {
        if let Some(progress) = self.progress {
            if self.lines_until_report.get() == 0 {
                self.lines_until_report.set(LINES_PER_REPORT);
                progress(reader.fraction_read());
            }
            self.lines_until_report.set(self.lines_until_report.get() - 1);
        }
    }

    #[inline(never)]
    fn next_line(&self, reader: &mut Reader, rank: u32, now: f64) -> Result<Option<Line>, InputError> {
        match &self.action_log {
            None => reader.next(rank),
            Some(log) => log.next_line(reader, rank, now),
        }
    }

    #[inline]
    fn buf(&self, Elements { count, datatype }: Elements) -> Buf {
        Buf::NULL.typed(count as usize, self.datatypes[datatype.index()])
    }
}

fn predefine(world: &mut World, code: TypeCode) -> Datatype {
    world.predefine_opaque(code.size() as usize, (!code.matches_anything()).then_some(code.index() as u8))
}
