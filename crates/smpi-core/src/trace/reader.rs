//! Hands each rank its next action, in whatever order the ranks ask.

use std::cell::OnceCell;

use super::adjustment::Locations;
use super::fields::Fields;
use super::lines::Lines;
use super::merged::Scout;
use super::numbering::Numbering;
use super::parser::Parser;
use super::recent::RecentLines;
use super::sources::Sources;
use super::storage::Loader;
use super::{Action, Gap, Line, Trace, TypeCode};
use crate::input::InputError;

/// One pass over a trace.
pub(crate) struct Reader<'a> {
    trace: &'a Trace,
    ranks: u32,
    loader: Loader<'a>,
    /// One for each rank that the trace has.
    cursors: Vec<Cursor>,
    scout: Option<Scout<'a>>,
    /// One for all ranks, as in SimGrid: the latest `init` read sets it.
    default_type: TypeCode,
    recent: RecentLines,
    /// The latest line, if it is asked for.
    latest_text: Option<Vec<u8>>,
    locations: Locations,
    actions_read: u64,
    sampled_bytes: OnceCell<u64>,
    /// Found out at the first `wait` that names ranks.
    numbering: OnceCell<Numbering>,
    /// Made at the first `Start` of a receive.
    sources: Option<Box<Sources<'a>>>,
    /// False for the reader that `sources` itself uses.
    finds_sources: bool,
}

struct Cursor {
    lines: Lines,
    actions_read: u32,
}

impl<'a> Reader<'a> {
    pub(super) fn new(trace: &'a Trace, ranks: u32) -> Reader<'a> {
        let start = if trace.merged.is_some() { Lines::default } else { Lines::whole_file };
        Reader {
            trace,
            ranks,
            loader: Loader::new(&trace.storage, trace.ranks()),
            cursors: (0..trace.ranks()).map(|_| Cursor { lines: start(), actions_read: 0 }).collect(),
            scout: trace.merged.as_ref().map(|survey| Scout::new(&trace.storage, survey)),
            default_type: TypeCode::BYTE,
            recent: RecentLines::for_ranks(trace.ranks()),
            latest_text: None,
            locations: Locations::default(),
            actions_read: 0,
            sampled_bytes: OnceCell::new(),
            numbering: OnceCell::new(),
            sources: None,
            finds_sources: true,
        }
    }

    /// The file, number and action of the next line of `rank`, if its loop has made that line easy to guess.
    /// Otherwise nothing is read, and [`Reader::next`] must be asked.
    #[inline(always)]
    pub(crate) fn next_if_repeated(&mut self, rank: u32) -> Option<(u32, u32, &Action)> {
        let Cursor { lines, actions_read } = self.cursors.get_mut(rank as usize)?;
        let (action, length) = self.recent.recognize(rank, lines.window()?)?;
        lines.skip(length);
        *actions_read += 1;
        self.actions_read += 1;
        Some((if self.scout.is_some() { 0 } else { rank }, lines.number, action))
    }

    /// The next action of `rank`, or `None` from its end on. Ask only when the rank is about to run
    /// it, because an `init` changes how the lines of other ranks are read.
    #[inline(always)]
    pub(crate) fn next(&mut self, rank: u32) -> Result<Option<Line>, InputError> {
        let Trace { storage, merged, dialect, adjustments, .. } = self.trace;
        let Some(Cursor { lines, actions_read }) = self.cursors.get_mut(rank as usize) else {
            return Ok(None);
        };
        if merged.as_ref().is_some_and(|survey| survey.actions[rank as usize] == *actions_read) {
            lines.release_buffer();
            return Ok(None);
        }
        let file = if merged.is_some() { 0 } else { rank };
        loop {
            let number = lines.number + 1;
            let Some(text) = lines.next(&mut self.loader, file)? else {
                let Some(scout) = &mut self.scout else {
                    lines.release_buffer();
                    return if *actions_read == 0 { Err(storage.empty_error(file)) } else { Ok(None) };
                };
                scout.lead(rank, lines)?;
                continue;
            };
            if let Some(latest) = &mut self.latest_text {
                text.clone_into(latest);
            }
            let at_line = |cause| storage.error(file, number, cause);
            let mut fields = Fields(text);
            match fields.line_rank().map_err(at_line)? {
                None => continue,
                Some(owner) if owner == rank => {}
                Some(owner) => return Err(at_line(foreign_line(owner, rank))),
            }
            let (ranks, default_type) = (self.ranks, self.default_type);
            let (trace, numbering) = (self.trace, &self.numbering);
            let first_rank =
                &|| Some(numbering.get_or_init(|| Numbering::of(trace, ranks, false)).first_rank());
            let mut parser =
                Parser { fields, rank, ranks, dialect: *dialect, default_type, location: None, first_rank };
            let mut action =
                parser.action().map_err(|cause| at_line(with_numbering(cause, text, trace, ranks)))?;
            if parser.default_type != default_type {
                self.default_type = parser.default_type;
                self.recent.forget();
            }
            if !matches!(action, Action::Receive { gap: Some(Gap::Source), .. }) {
                // A line that is recognised is neither adjusted nor shown.
                if adjustments.is_empty() && self.latest_text.is_none() {
                    self.recent.keep(rank, text, &action);
                }
            } else if self.finds_sources {
                let sources = self.sources.get_or_insert_with(|| Reader::sources(trace, ranks));
                sources.complete(rank, &mut action, at_line)?;
            }
            if !adjustments.is_empty() {
                self.locations.apply(adjustments, rank, parser.location, &mut action).map_err(at_line)?;
            }
            *actions_read += 1;
            self.actions_read += 1;
            return Ok(Some(Line { file, number, action }));
        }
    }

    #[cold]
    fn sources(trace: &'a Trace, ranks: u32) -> Box<Sources<'a>> {
        Box::new(Sources::new(trace, ranks, Reader { finds_sources: false, ..Reader::new(trace, ranks) }))
    }

    /// What the user should know of how the waits were read. A `stray_wait` is worth a second look at them.
    pub(crate) fn note(&self, stray_wait: bool) -> Option<String> {
        let numbering = *self.numbering.get()?;
        if stray_wait { Numbering::of(self.trace, self.ranks, true) } else { numbering }.note(self.trace)
    }

    /// As `next`, with the line's fields, set apart by single spaces.
    pub(crate) fn next_with_text(&mut self, rank: u32) -> Result<Option<(Line, String)>, InputError> {
        self.latest_text = Some(Vec::new());
        let line = self.next(rank)?;
        let fields = Vec::from_iter(Fields(self.latest_text.as_deref().unwrap_or_default()));
        Ok(line.map(|line| (line, String::from_utf8_lossy(&fields.join(&b' ')).into_owned())))
    }

    /// From 0 to 1, for a progress bar. With one file a rank it is estimated from a few of them,
    /// whose sizes the first call looks up.
    pub(crate) fn fraction_read(&self) -> f64 {
        const SAMPLES: usize = 8;
        if let Some(survey) = &self.trace.merged {
            return self.actions_read as f64 / survey.total_actions as f64;
        }
        let samples = || (0..self.cursors.len()).step_by(self.cursors.len().div_ceil(SAMPLES));
        let total = self
            .sampled_bytes
            .get_or_init(|| samples().map(|rank| self.trace.storage.size(rank as u32)).sum());
        let read: u64 = samples().map(|rank| self.cursors[rank].lines.offset()).sum();
        (read as f64 / (*total).max(1) as f64).min(1.0)
    }
}

/// Adds to the `cause` of a malformed wait how the trace's waits were read.
#[cold]
fn with_numbering(cause: String, line: &[u8], trace: &Trace, ranks: u32) -> String {
    let is_wait = Fields(line).nth(1).is_some_and(|name| name.eq_ignore_ascii_case(b"wait"));
    match is_wait.then(|| Numbering::of(trace, ranks, true).note(trace)).flatten() {
        Some(note) => format!("{cause}; {note}"),
        None => cause,
    }
}

#[cold]
fn foreign_line(owner: u32, rank: u32) -> String {
    format!(
        "a line for rank {owner} in the file of rank {rank}; an index lists its files in rank order, or one merged file"
    )
}
