//! Where an object was created or a reference taken.

use std::panic::Location;

use smpi_report::StackId;

use crate::Place;

/// The name of an MPI call, behind a thin pointer because every ledger entry carries one.
pub(crate) type CallName = &'static &'static str;

/// A place in the user's code or trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Site {
    Rust(&'static Location<'static>),
    Trace {
        file: u32,
        line: u32,
    },
    /// A call stack of a rank that is another process, by the number that the process gave it.
    Native {
        rank: u32,
        stack: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// The world rank that made the call.
    pub(crate) rank: u32,
    pub(crate) call: CallName,
    pub(crate) site: Site,
    /// The line of an algorithm or of the runtime that acted on behalf of the call, if one is known.
    pub(crate) code: Option<&'static Location<'static>>,
}

impl Origin {
    #[track_caller]
    pub(crate) fn here(rank: u32, call: CallName) -> Self {
        Self { rank, call, site: Site::Rust(Location::caller()), code: None }
    }
}

impl Site {
    /// The line, if the place is in a trace.
    #[inline]
    pub(crate) fn trace_line(self) -> Option<u32> {
        if let Site::Trace { line, .. } = self { Some(line) } else { None }
    }

    /// `trace_file` gives the name of a trace's file by its number.
    pub(crate) fn place(self, trace_file: &dyn Fn(u32) -> String) -> Place {
        match self {
            Site::Rust(location) => location.into(),
            Site::Trace { file, line } => Place::new(trace_file(file), line),
            Site::Native { rank, stack } => StackId { rank, number: stack }.into(),
        }
    }
}
