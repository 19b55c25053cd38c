//! `MPI_Status`, as MPICH's ABI lays it out.

use smpi_core::Status;

use crate::call::{Call, Result, peer_of, rank_of};
use crate::codes::code_of;
use crate::constants as c;

/// The bytes' low half, their high half above a bit for cancellation, the source, the tag and the error.
pub(super) type Fields = [i32; 5];

const IGNORE: u64 = 1;

pub(super) fn encode(status: &Status) -> Fields {
    let high = (status.bytes >> 32 << 1) as i32 | i32::from(status.is_cancelled);
    [status.bytes as i32, high, rank_of(status.source), status.tag, status.error.map_or(c::SUCCESS, code_of)]
}

pub(super) fn decode([low, high, source, tag, _]: Fields) -> Status {
    let mut status = Status::default();
    status.bytes = (high as u32 as usize) >> 1 << 32 | low as u32 as usize;
    (status.is_cancelled, status.source, status.tag) = (high & 1 == 1, peer_of(source), tag);
    status
}

/// A call that gives one status leaves its error field alone.
pub(super) fn write(call: &Call, address: u64, status: &Status) -> Result {
    if address == IGNORE { Ok(()) } else { call.write(address, &encode(status)[..4]) }
}

/// Writes through the next argument.
pub(super) fn put(call: &Call, status: &Status) -> Result {
    write(call, call.address(), status)
}

pub(super) fn put_all(call: &Call, statuses: &[Status]) -> Result {
    match call.address() {
        IGNORE => Ok(()),
        address => call.write(address, &statuses.iter().map(encode).collect::<Vec<_>>()),
    }
}
