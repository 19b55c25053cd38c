//! What a run found, as data. Text, JSON and exit statuses are views of it.

use std::fmt;
use std::panic::Location;

use serde::{Deserialize, Serialize};

use crate::growth::{Rule, Series};
use crate::{Label, Note, Share};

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
    /// In a compiled program, the most that one rank had live at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub most_live: u64,
    /// Whether its objects pile up, on some rank or in some job, though nothing else here shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub piles_up: bool,
    /// World ranks, ascending.
    pub ranks: Vec<u32>,
    /// The function called at `place`.
    pub call: String,
    /// The innermost place in the user's code or trace.
    #[serde(flatten)]
    pub place: Place,
    /// Whose fault it is.
    #[serde(default)]
    pub owner: Owner,
    /// What went wrong.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Cause,
    /// The same, in a few words.
    #[serde(default)]
    pub message: String,
    /// Other places and facts that explain it.
    #[serde(default)]
    pub notes: Vec<Note>,
    /// The calls of a compiled program, innermost first: those inside a library, that at `place`, and its callers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    /// How the live count went over the run, on the rank with the highest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// The jobs that show it, the smallest first. `count` and `bytes` are their sums.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<Share>,
    /// A command that repeats the smallest of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
}

impl Finding {
    /// A single fault of the program, on no rank in particular.
    pub fn new(check: Check, kind: Kind, place: Place, message: impl Into<String>) -> Self {
        Self {
            check,
            kind,
            count: 1,
            bytes: 0,
            most_live: 0,
            piles_up: false,
            cause: Cause::Unstated,
            ranks: Vec::new(),
            call: String::new(),
            place,
            owner: Owner::Program,
            message: message.into(),
            notes: Vec::new(),
            stack: Vec::new(),
            history: None,
            jobs: Vec::new(),
            rerun: None,
        }
    }

    /// Its first note with `label`.
    pub fn note(&self, label: &Label) -> Option<&Note> {
        self.notes.iter().find(|note| note.label == *label)
    }

    /// The frames from the user's line outwards. If no line of the user's is known, all of them.
    pub fn identifying_frames(&self) -> &[Frame] {
        let own = self.stack.iter().position(|frame| !frame.is_dependency);
        &self.stack[own.filter(|&own| !self.stack[own].place.file.is_empty()).unwrap_or(0)..]
    }

    /// The user's frames, innermost first. If the stack has none, all of it.
    pub(crate) fn own_frames(&self) -> impl Iterator<Item = &Frame> {
        let has_own = self.stack.iter().any(|frame| !frame.is_dependency);
        self.stack.iter().filter(move |frame| !has_own || !frame.is_dependency)
    }

    /// Whether the user's line called a library, which made the objects.
    pub fn is_through_library(&self) -> bool {
        self.identifying_frames().len() < self.stack.len()
    }

    /// Whether it is a finding only because its objects pile up.
    pub fn is_only_rising(&self) -> bool {
        self.check == Check::Growth || self.cause == Cause::PilingUp
    }

    /// Whether its objects pile up as the program goes on.
    pub fn is_rising(&self) -> bool {
        let rises = |history: &History| {
            let History { steps_per_point, live, .. } = history;
            let steps = steps_per_point.saturating_mul(live.len() as u64);
            let series =
                Series::from_parts(steps, steps_per_point.trailing_zeros().into(), live.iter().copied());
            series.is_some_and(|series| Rule::PILE.rise(&series).is_some())
        };
        self.piles_up || self.is_only_rising() || self.history.as_ref().is_some_and(rises)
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
    /// In a simulation of a compiled program, the stack that has yet to be resolved to a line. No report has one.
    #[serde(skip)]
    pub stack: Option<StackId>,
}

/// A call stack of a rank that is another process, by the number that its record has for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId {
    /// The world rank.
    pub rank: u32,
    /// 0 if the stack is not known.
    pub number: u32,
}

impl Place {
    /// Line `line` of `file`.
    pub fn new(file: impl Into<String>, line: u32) -> Self {
        Self { file: file.into(), line, stack: None }
    }
}

impl From<StackId> for Place {
    fn from(stack: StackId) -> Self {
        Self { stack: Some(stack), ..Self::default() }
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
    /// Whether the code is a dependency's, and not the user's.
    #[serde(default, rename = "dependency", skip_serializing_if = "is_default")]
    pub is_dependency: bool,
}

impl Frame {
    /// A call at `place`, in `function` of `module`.
    pub fn new(function: impl Into<String>, module: impl Into<String>, place: Place) -> Self {
        Self { function: function.into(), module: module.into(), place, is_dependency: false }
    }

    /// The same, in a dependency.
    pub fn of_dependency(function: impl Into<String>, module: impl Into<String>, place: Place) -> Self {
        Self { is_dependency: true, ..Self::new(function, module, place) }
    }

    /// The module's file name, without a library's version.
    pub(crate) fn module_name(&self) -> &str {
        let name = file_name(&self.module);
        name.find(".so.").map_or(name, |start| &name[..start + ".so".len()])
    }
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The live objects of one creating stack over a rank's communication steps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// How many steps each point covers. The last may cover fewer.
    pub steps_per_point: u64,
    /// The lowest live count within each point's steps.
    pub live: Vec<u64>,
    /// Whether it counts bytes, and not objects.
    #[serde(default, rename = "bytes", skip_serializing_if = "is_default")]
    pub is_in_bytes: bool,
}

impl History {
    /// The counts `live`, `steps_per_point` steps apart.
    pub fn new(steps_per_point: u64, live: Vec<u64>) -> Self {
        Self { steps_per_point, live, is_in_bytes: false }
    }

    /// The same, where each of its objects stands for `unit` bytes.
    pub fn in_bytes(self, unit: u64) -> Self {
        Self {
            live: self.live.iter().map(|live| live.saturating_mul(unit)).collect(),
            is_in_bytes: true,
            ..self
        }
    }
}

/// A rank that gave up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Its world rank.
    pub rank: u32,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
    /// Why.
    pub message: String,
}

impl Failure {
    /// A failure of `rank` at `place`.
    pub fn new(rank: u32, place: Place, message: impl Into<String>) -> Self {
        Failure { rank, place, message: message.into() }
    }
}

/// Why a leak, growth or misuse is one. Code reads this, and people read the message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// A handle that was never given back.
    NeverFreed,
    /// A heap block that nothing points to.
    Lost,
    /// Still reachable and never freed, and more of them came with every step.
    PilingUp,
    /// Still reachable and never freed, but made once or levelling off.
    Kept,
    /// A stream that was opened once, and that only the C library still has.
    LeftOpen,
    /// Live when the rank was last seen, before it was due.
    StillLive,
    /// Live at the end of a check inside a test.
    LiveAtCheck,
    /// A message that nobody received.
    NeverReceived,
    /// A receive that nothing matched.
    NeverMatched,
    /// More came with every step, and all were freed in the end.
    Rising,
    /// As `Rising`, and only the clean-up inside `MPI_Finalize` freed them.
    FreedByCleanUp,
    /// Requests that were posted with no completion between them.
    OneBatch,
    /// Memory that a real MPI itself keeps, or another fault of its own.
    InsideMpi,
    /// A handle was freed again.
    DoubleFree,
    /// A handle was used after its free.
    UseAfterFree,
    /// The buffer of a pending operation was used by another, changed or freed.
    BusyBuffer,
    /// A buffer is longer than its heap block.
    Overrun,
    /// Calls that have to agree do not.
    Mismatch,
    /// Two one-sided accesses of one epoch meet, and one writes.
    Conflict,
    /// The program would deadlock if a send were not buffered, or if a collective synchronised.
    Unsafe,
    /// A receive from any source could have matched another sender.
    Race,
    /// The check says it all. A cause of a later release reads as this too.
    #[default]
    #[serde(other)]
    Unstated,
}

impl Cause {
    pub(crate) fn is_lost(self) -> bool {
        self == Cause::Lost
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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
    /// `MPI_Session`.
    Session,
    /// A handle or a session of the tool interface, `MPI_T`.
    Tool,
    /// The runtime's staging and scratch buffers.
    Buffer,
}

impl Kind {
    /// Every kind, in the order of reports.
    pub const ALL: &[Kind] = {
        use Kind::*;
        &[
            Request, Datatype, Comm, Group, Op, Win, Info, Keyval, Errhandler, Message, File, Memory,
            Session, Tool, Buffer,
        ]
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
    /// A library that the program uses: the user's code is not on the stack, or the object is the library's own.
    Library,
    /// The MPI: a real one, the simulator, or a collective algorithm.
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
