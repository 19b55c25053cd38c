//! What a run found, as data. Text, JSON and exit statuses are views of it.

use std::fmt;
use std::panic::Location;

use serde::{Deserialize, Serialize};

/// One fault: one check, kind and creating place, summed over the ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check that failed.
    pub check: Check,
    /// The kind of object concerned.
    pub kind: Kind,
    /// How many objects, or how many times.
    pub count: u64,
    /// The bytes that those objects hold.
    pub bytes: u64,
    /// World ranks, ascending.
    pub ranks: Vec<u32>,
    /// The MPI call made at `place`.
    pub call: String,
    /// The innermost place in the user's code or trace.
    #[serde(flatten)]
    pub place: Place,
    /// Whose fault it is.
    #[serde(default)]
    pub owner: Owner,
    /// What went wrong, in a few words.
    #[serde(default)]
    pub message: String,
    /// Other places and facts that explain it.
    #[serde(default)]
    pub notes: Vec<Note>,
    /// The calls that led to `place` in a compiled program, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    /// How the live count went over the run, on the rank with the highest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
}

impl Finding {
    /// A single fault of the program, on no rank in particular.
    pub fn new(check: Check, kind: Kind, place: Place, message: impl Into<String>) -> Self {
        Self {
            check,
            kind,
            count: 1,
            bytes: 0,
            ranks: Vec::new(),
            call: String::new(),
            place,
            owner: Owner::Program,
            message: message.into(),
            notes: Vec::new(),
            stack: Vec::new(),
            history: None,
        }
    }
}

/// A line of source code or of a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Place {
    /// The path, as the compiler or the trace's index gave it. Empty if unknown.
    pub file: String,
    /// The line, from 1. Zero if unknown.
    pub line: u32,
}

impl Place {
    /// Line `line` of `file`.
    pub fn new(file: impl Into<String>, line: u32) -> Self {
        Self { file: file.into(), line }
    }
}

impl From<&Location<'_>> for Place {
    fn from(location: &Location<'_>) -> Self {
        Self::new(location.file(), location.line())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One call in a stack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// The calling function, or its offset in the module if that has no symbols.
    pub function: String,
    /// The path of the executable, library or script.
    pub module: String,
    /// The line of the call. Empty without debug information.
    #[serde(flatten)]
    pub place: Place,
}

impl Frame {
    /// A call at `place`, in `function` of `module`.
    pub fn new(function: impl Into<String>, module: impl Into<String>, place: Place) -> Self {
        Self { function: function.into(), module: module.into(), place }
    }
}

/// The live objects of one creating stack over a rank's communication steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// How many steps each point covers. The last may cover fewer.
    pub steps_per_point: u64,
    /// The lowest live count within each point's steps.
    pub live: Vec<u64>,
}

impl History {
    /// The counts `live`, `steps_per_point` steps apart.
    pub fn new(steps_per_point: u64, live: Vec<u64>) -> Self {
        Self { steps_per_point, live }
    }
}

/// A labelled line under a finding's headline, such as `held by`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// One or two words.
    pub label: String,
    /// The place it speaks of, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The rest of the line.
    pub text: String,
}

impl Note {
    /// A note reading `label  place  text`.
    pub fn new(label: impl Into<String>, place: Option<Place>, text: impl Into<String>) -> Self {
        Self { label: label.into(), place, text: text.into() }
    }
}

/// The six checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Check {
    /// A double free, a use after free, or overlapping or overrun buffers.
    Misuse,
    /// No rank can proceed, or polling makes no progress.
    Deadlock,
    /// An object, reference or message is live when it is due.
    Leak,
    /// The heap's net bytes over the whole run are not zero.
    Heap,
    /// Live objects or bytes rise with the number of steps.
    Growth,
    /// Output differs from the reference, or a guard changed.
    Result,
}

/// The kinds of object that the ledger holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// `MPI_Request`.
    Request,
    /// `MPI_Datatype`.
    Datatype,
    /// `MPI_Comm`.
    Comm,
    /// `MPI_Group`.
    Group,
    /// `MPI_Op`.
    Op,
    /// `MPI_Win`.
    Win,
    /// `MPI_Info`.
    Info,
    /// An attribute key.
    Keyval,
    /// `MPI_Errhandler`.
    Errhandler,
    /// A message that was sent and not yet received.
    Message,
    /// `MPI_File`.
    File,
    /// The program's heap, and `MPI_Alloc_mem`.
    Memory,
    /// The runtime's staging and scratch buffers.
    Buffer,
}

impl Kind {
    /// Every kind, in the order of reports.
    pub const ALL: &[Kind] = {
        use Kind::*;
        &[Request, Datatype, Comm, Group, Op, Win, Info, Keyval, Errhandler, Message, File, Memory, Buffer]
    };
}

/// Who has to change their code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Owner {
    /// The program or trace: a handle that it was given is behind the finding.
    #[default]
    Program,
    /// The simulator, or a collective algorithm.
    Runtime,
}

// These print as they are spelt in JSON.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
