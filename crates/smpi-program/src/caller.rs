//! The rank that makes a call: what the call's arguments stand for there, and where its results go.

mod handles;
mod memory;

use std::cell::Cell;
use std::rc::Rc;

use smpi_calls::{Buffer, Function, NAMES, Parameter, constants as c, functions};
use smpi_core::{ANY_SOURCE, Buf, Datatype, Error, PROC_NULL, ROOT, Rank};

pub(crate) use self::handles::handle_of;
pub(crate) use self::memory::STRING_STEP;
use crate::codes::code_of;
use crate::process::Process;
use crate::wire::Packet;

/// A rank, for the time of one call.
pub(crate) struct Caller<'a> {
    pub(crate) rank: &'a Rank,
    pub(crate) process: &'a Rc<Process>,
    pub(crate) function: &'static Function,
    pub(crate) name: &'static &'static str,
    pub(crate) stack: u32,
    words: &'a [i64],
    /// If the call was queued, the handle that the library has written as its result.
    queued: Option<i32>,
    /// What the call returns if it succeeds.
    pub(crate) result: Cell<i64>,
}

/// Why a call did not succeed.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    /// An error code that has been through its error handler.
    Handled(i32),
    /// One that has yet to be.
    Invalid(i32),
    /// The run has failed.
    Halt,
}

pub(crate) const INVALID_ARGUMENT: Stop = Stop::Invalid(c::ERR_ARG);

pub(crate) type Result<T = ()> = std::result::Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Handled(code_of(error))
    }
}

impl<'a> Caller<'a> {
    /// `None` if the packet's number is no function's.
    pub(crate) fn new(
        rank: &'a Rank,
        process: &'a Rc<Process>,
        packet: &'a Packet,
        is_queued: bool,
    ) -> Option<Self> {
        Some(Caller {
            rank,
            process,
            function: functions().get(usize::from(packet.function))?,
            name: &NAMES[usize::from(packet.function)],
            stack: packet.stack,
            words: &packet.arguments,
            queued: is_queued.then_some(packet.handle),
            result: Cell::new(0),
        })
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.queued.is_some()
    }

    /// Each parameter with its argument, for the rules that the table gives for every call.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&'static Parameter, i64)> {
        self.function.parameters.iter().zip(self.words.iter().copied())
    }

    pub(crate) fn buf(&self, Buffer { address, count, datatype }: Buffer) -> Result<Buf> {
        if is_in_place(address) {
            return Ok(Buf::IN_PLACE);
        }
        Ok(self.at(address).typed(counted(count)?, self.get(datatype)?))
    }

    /// No elements at `address`.
    pub(crate) fn at(&self, address: u64) -> Buf {
        if is_in_place(address) { Buf::IN_PLACE } else { self.process.origin.moved_by(address as i64) }
    }

    pub(crate) fn bytes_at(&self, address: u64, bytes: usize) -> Buf {
        self.at(address).typed(bytes, Datatype::BYTE)
    }

    /// Ends the run, with this call as the place of its failure.
    pub(crate) fn fail(&self, message: impl Into<String>) -> Stop {
        self.process.fail(self.stack, message);
        Stop::Halt
    }

    pub(crate) fn unsupported(&self, what: &str) -> Stop {
        self.fail(format!(
            "{}{what} is not supported by the simulator; `smpi watch` checks a run on a real MPI",
            self.name
        ))
    }
}

pub(crate) fn is_in_place(address: u64) -> bool {
    address == u64::MAX
}

/// A number that is an error of class `class` if it is negative.
pub(crate) fn natural(number: impl TryInto<usize>, class: i32) -> Result<usize> {
    number.try_into().map_err(|_| Stop::Invalid(class))
}

pub(crate) fn counted(count: impl TryInto<usize>) -> Result<usize> {
    natural(count, c::ERR_COUNT)
}

/// Any other negative rank becomes one that is past every communicator's end.
pub(crate) fn peer_of(rank: i32) -> usize {
    match rank {
        c::ANY_SOURCE => ANY_SOURCE,
        c::PROC_NULL => PROC_NULL,
        c::ROOT => ROOT,
        _ => rank as u32 as usize,
    }
}

pub(crate) fn rank_of(peer: usize) -> i32 {
    match peer {
        ANY_SOURCE => c::ANY_SOURCE,
        PROC_NULL => c::PROC_NULL,
        _ => peer as i32,
    }
}
