//! The kinds of handle.

use std::fmt;

/// A kind of handle that calls create and free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// `MPI_Message`.
    Message,
    /// `MPI_File`.
    File,
    /// A block from `MPI_Alloc_mem`.
    Memory,
    /// `MPI_Session`.
    Session,
    /// A handle or a session of the tool interface.
    Tool,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Kind] = {
        use Kind::*;
        &[
            Request, Datatype, Comm, Group, Op, Win, Info, Keyval, Errhandler, Message, File, Memory,
            Session, Tool,
        ]
    };
}

/// Its name in lower case.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
