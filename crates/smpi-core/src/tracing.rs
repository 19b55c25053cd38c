//! Writes what a run does as a Paje trace, for a viewer, or as a time-independent trace, for a replay.
//!
//! The world only queues events, and only if tracing is on. The executor hands them to the [`Tracer`] after
//! each step, so both formats stream and the world knows neither.

mod lines;
mod paje;
mod recorder;
#[cfg(test)]
mod tests;

use std::{fmt, io};

use paje::Paje;
use recorder::Recorder;

use crate::ledger::Site;
use crate::mpi::World;
use crate::{Place, TraceFormat};

/// Takes the text of a trace as the run produces it. See [`Sim::trace_to`](crate::Sim::trace_to).
pub trait TraceOutput {
    /// Appends one line, with its newline. `rank` says whose action a line of a time-independent trace is, so
    /// that each rank can have a file. It is `None` in a Paje trace.
    fn write_line(&self, rank: Option<u32>, line: &str) -> io::Result<()>;
}

pub(crate) struct Tracer<'a> {
    format: Format<'a>,
    out: Out<'a>,
}

enum Format<'a> {
    Paje(Box<Paje<'a>>),
    TimeIndependent(Recorder),
}

impl<'a> Tracer<'a> {
    /// Turns tracing on in `world`, and writes the start of the trace.
    pub(crate) fn start(
        world: &mut World,
        output: &'a dyn TraceOutput,
        locate: &'a dyn Fn(Site) -> Place,
    ) -> Self {
        world.events = Some(Vec::new());
        let mut out = Out { output, line: String::new(), first_error: None };
        let format = match world.settings.tracing.format() {
            TraceFormat::Paje => Format::Paje(Box::new(Paje::start(world, locate, &mut out))),
            TraceFormat::TimeIndependent => {
                Format::TimeIndependent(Recorder::start(world.ranks.len(), &mut out))
            }
        };
        Tracer { format, out }
    }

    /// Writes the events that `world` has queued.
    pub(crate) fn drain(&mut self, world: &mut World) {
        for event in world.events.iter_mut().flat_map(|events| events.drain(..)) {
            match &mut self.format {
                Format::Paje(paje) => paje.write(event, &mut self.out),
                Format::TimeIndependent(recorder) => recorder.write(event, &mut self.out),
            }
        }
    }

    /// Ends the trace, however the run ended.
    pub(crate) fn finish(mut self, world: &mut World) -> io::Result<()> {
        self.drain(world);
        match self.format {
            Format::Paje(paje) => paje.finish(world.engine.now(), &mut self.out),
            Format::TimeIndependent(recorder) => world.notes.extend(recorder.finish(&mut self.out)),
        }
        self.out.first_error.map_or(Ok(()), Err)
    }
}

struct Out<'a> {
    output: &'a dyn TraceOutput,
    line: String,
    /// Nothing is written after it.
    first_error: Option<io::Error>,
}

impl Out<'_> {
    fn line(&mut self, rank: Option<u32>, text: fmt::Arguments<'_>) {
        if self.first_error.is_none() {
            self.line.clear();
            let formatted = fmt::write(&mut self.line, format_args!("{text}\n")).map_err(io::Error::other);
            self.first_error = formatted.and_then(|()| self.output.write_line(rank, &self.line)).err();
        }
    }
}
