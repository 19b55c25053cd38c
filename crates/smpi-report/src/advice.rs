//! What to do about a finding.

use std::fmt;

use crate::{Cause, Check, Finding, Kind, Label, Owner};

/// A remedy that the check, owner and kind of a finding do not tell. Whoever makes the finding adds it as a note.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// For a persistent request.
    FreeRequest,
    /// For a message that a probe has matched.
    ReceiveMatched,
    /// For `MPI_Alloc_mem`.
    FreeMem,
    /// For a region of a dynamic window.
    Detach,
    /// For C++'s `new`.
    Delete,
    /// For Fortran's `allocate`.
    Deallocate,
    /// For what this function of the C library made.
    Release(String),
    /// For what this function of a library made.
    Destroy(String),
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Advice::FreeRequest => "call MPI_Request_free after its last use",
            Advice::ReceiveMatched => "receive it with MPI_Mrecv or MPI_Imrecv",
            Advice::FreeMem => "call MPI_Free_mem",
            Advice::Detach => "call MPI_Win_detach once no rank needs the region",
            Advice::Delete => "delete it, or give it to a smart pointer or a container",
            Advice::Deallocate => "deallocate it",
            Advice::Release(function) => return write!(f, "free or close what {function} returned"),
            Advice::Destroy(function) => {
                return write!(f, "give what {function} made back to its library, with the matching call");
            }
        })
    }
}

/// The usual remedy, unless the finding brings its own.
pub(crate) fn help(finding: &Finding) -> Option<&'static str> {
    if finding.note(&Label::Help).is_some() {
        return None;
    }
    Some(match (finding.check, finding.owner, finding.kind) {
        _ if finding.cause == Cause::NeverMatched => {
            "cancel it with MPI_Cancel and wait for it, or send what it waits for"
        }
        _ if finding.cause == Cause::BusyBuffer => "wait for the operation first, or use another buffer",
        _ if finding.cause == Cause::Conflict => "end the epoch between the two, or make both accumulates",
        (Check::Leak, _, Kind::Message) => "post a receive that matches it, or do not send it",
        (Check::Leak, Owner::Runtime, _) if finding.note(&Label::Inside).is_none() => return None,
        (Check::Leak, Owner::Runtime, Kind::Buffer) => {
            "release what the `inside` line took; in an algorithm, call `free_scratch` or use `temporary`"
        }
        (Check::Leak, Owner::Runtime, _) => {
            "the reference was taken at the `inside` line; its holder must release it"
        }
        (Check::Leak, _, Kind::Request) => "complete it with a wait or a successful test",
        (Check::Leak, _, Kind::Datatype) => "call MPI_Type_free",
        (Check::Leak, _, Kind::Comm) => "call MPI_Comm_free",
        (Check::Leak, _, Kind::Group) => "call MPI_Group_free",
        (Check::Leak, _, Kind::Op) => "call MPI_Op_free",
        (Check::Leak, _, Kind::Win) => "call MPI_Win_free",
        (Check::Leak, _, Kind::Info) => "call MPI_Info_free",
        (Check::Leak, _, Kind::Keyval) => "call MPI_Comm_free_keyval, or its twin for datatypes or windows",
        (Check::Leak, _, Kind::Errhandler) => "call MPI_Errhandler_free",
        (Check::Leak, _, Kind::File) => "call MPI_File_close",
        (Check::Leak, _, Kind::Session) => "call MPI_Session_finalize",
        (Check::Leak, _, Kind::Tool) => {
            "call the MPI_T function that frees it, such as MPI_T_cvar_handle_free"
        }
        (Check::Leak, _, Kind::Memory) => "call free, or the matching function of the library that made it",
        (Check::Growth, Owner::Runtime, _) if finding.cause == Cause::InsideMpi => {
            "the program frees its own handles, so report this to the makers of the MPI"
        }
        (Check::Growth, _, Kind::Message) => "receive in each step all that the step sends",
        (Check::Growth, ..) => "free what each step creates within that step, or bound the cache",
        _ => return None,
    })
}
