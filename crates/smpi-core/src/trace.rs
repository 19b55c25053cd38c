//! Time-independent traces: turns files into validated actions, rank by rank, without running them.

mod action;
mod adjustment;
mod collective;
mod fields;
mod index;
mod lines;
mod merged;
mod numbering;
mod parser;
mod reader;
mod recent;
mod scan;
mod sources;
mod storage;
mod table;
#[cfg(test)]
mod tests;
mod type_code;

use std::{fmt, io};

pub(crate) use action::*;
pub(crate) use reader::Reader;
#[cfg(test)]
use table::action_usage;
pub use table::{action_names, recorded_action_names};
pub(crate) use type_code::TypeCode;

use crate::input::InputError;
use adjustment::Adjustments;
use merged::Survey;
use storage::Storage;

/// The most ranks that a trace may have.
const MAX_RANKS: u32 = 1 << 24;

/// A trace, ready to be read any number of times.
pub struct Trace {
    /// The index or trace as the user named it.
    path: String,
    storage: Storage,
    /// Present if one file holds all ranks.
    merged: Option<Survey>,
    dialect: Dialect,
    adjustments: Adjustments,
}

/// Gives a trace its files. Reads are stateless, so there may be more rank files than a process can
/// hold open.
pub trait TraceFiles {
    /// Reads from `offset` of the file at `path` and returns the number of bytes. It must fill
    /// `buffer` unless the file ends first: a short read marks the end.
    fn read_at(&self, path: &str, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;
}

/// How point-to-point lines are written. Some lines fit both, so it is never guessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// `send DST TAG COUNT` and `wait SRC DST TAG`, as SimGrid 3.32 has them.
    #[default]
    Tagged,
    /// `send DST COUNT` and a bare `wait`, as older releases have them.
    Tagless,
}

impl Trace {
    /// Opens an index, or a merged trace given directly. Index entries are relative to the working
    /// folder or, if the first is not found there, to the index.
    pub fn open(files: impl TraceFiles + 'static, path: &str, dialect: Dialect) -> Result<Trace, InputError> {
        let mut storage = Storage::files(Box::new(files), path);
        index::follow(&mut storage)?;
        Trace::new(path, storage, dialect)
    }

    /// A merged trace in memory, in the tagged dialect. `name` stands for the file in messages.
    pub fn from_text(name: &str, text: impl Into<String>) -> Result<Trace, InputError> {
        Trace::new(name, Storage::text(text.into(), name), Dialect::Tagged)
    }

    fn new(path: &str, storage: Storage, dialect: Dialect) -> Result<Trace, InputError> {
        let merged = (storage.file_count() == 1).then(|| Survey::of(&storage)).transpose()?;
        Ok(Trace { path: path.to_owned(), storage, merged, dialect, adjustments: Adjustments::default() })
    }

    /// The rank count that the trace implies: its index entries, or its highest rank plus one.
    pub fn ranks(&self) -> u32 {
        self.merged.as_ref().map_or(self.storage.file_count(), Survey::ranks)
    }

    /// The paths that it reads: the one that it was opened by, and the entries of an index.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        [&*self.path].into_iter().chain((0..self.storage.file_count()).map(|file| self.file_name(file)))
    }

    /// Applies the text of a `smpi/comp-adjustment-file` to `compute` and `sleep` amounts.
    pub fn adjust_computation(&mut self, file: &str, text: &str) -> Result<(), InputError> {
        self.adjustments = Adjustments::parse(file, text)?;
        Ok(())
    }

    /// Validates every line for a run of `ranks` ranks, without running any, and counts the actions.
    pub fn validate(&self, ranks: u32) -> Result<u64, InputError> {
        let mut reader = self.reader(ranks)?;
        let mut actions = 0;
        for rank in 0..ranks {
            while reader.next(rank)?.is_some() {
                actions += 1;
            }
        }
        Ok(actions)
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The path behind [`Line::file`].
    pub(crate) fn file_name(&self, file: u32) -> &str {
        self.storage.name(file)
    }

    /// Starts at the first line of every rank. Ranks that a merged trace does not mention are idle.
    pub(crate) fn reader(&self, ranks: u32) -> Result<Reader<'_>, InputError> {
        let refuse = |cause| Err(InputError::new(&self.path, None, cause));
        if !(1..=MAX_RANKS).contains(&ranks) {
            return refuse(format!("cannot replay on {ranks} ranks: the range is 1 to {MAX_RANKS}"));
        }
        let own_ranks = self.ranks();
        match &self.merged {
            Some(survey) if ranks < own_ranks => {
                let cause =
                    format!("rank {} is out of range: the run has ranks 0 to {}", own_ranks - 1, ranks - 1);
                Err(self.storage.error(0, survey.first_line_of_highest_rank, cause))
            }
            None if ranks != own_ranks => refuse(format!(
                "the index lists {own_ranks} files, one for each rank, but the rank count is {ranks}"
            )),
            _ => Ok(Reader::new(self, ranks)),
        }
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Trace")
            .field("path", &self.path)
            .field("ranks", &self.ranks())
            .finish_non_exhaustive()
    }
}
