//! `MPI_Status`, as MPICH's ABI lays it out.

use smpi_calls::{Pointer, StatusFields, constants as c};
use smpi_core::Status;

use crate::caller::{Caller, Result, peer_of, rank_of};
use crate::codes::code_of;

/// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
const IGNORE: u64 = 1;

pub(super) fn encode(status: &Status) -> StatusFields {
    let high = (status.bytes >> 32 << 1) as i32 | i32::from(status.is_cancelled);
    [status.bytes as i32, high, rank_of(status.source), status.tag, status.error.map_or(c::SUCCESS, code_of)]
}

pub(super) fn decode([low, high, source, tag, _]: StatusFields) -> Status {
    let mut status = Status::default();
    status.bytes = (high as u32 as usize) >> 1 << 32 | low as u32 as usize;
    status.is_cancelled = high & 1 == 1;
    status.source = peer_of(source);
    status.tag = tag;
    status
}

pub(super) fn read(caller: &Caller, from: Pointer<StatusFields>) -> Result<Status> {
    caller.read(from).map(decode)
}

/// Lets `change` set a status's size and cancellation, and leaves its public fields alone.
pub(super) fn update(
    caller: &Caller,
    pointer: Pointer<StatusFields>,
    change: impl FnOnce(&mut Status) -> Result,
) -> Result {
    let mut status = read(caller, pointer)?;
    change(&mut status)?;
    caller.write(pointer.address, &encode(&status)[..2])
}

/// A call that gives one status leaves its error field alone.
pub(super) fn put(caller: &Caller, to: Pointer<StatusFields>, status: &Status) -> Result {
    if to.address == IGNORE { Ok(()) } else { caller.write(to.address, &encode(status)[..4]) }
}

/// For a call that had no active request. The error field is a part of this one.
pub(super) fn put_empty(caller: &Caller, to: Pointer<StatusFields>) -> Result {
    put_all(caller, to, &[Status::default()])
}

/// Sets `flag` to whether there is a status, and writes it if so.
pub(super) fn put_if_found(
    caller: &Caller,
    flag: Pointer<i32>,
    to: Pointer<StatusFields>,
    found: Option<Status>,
) -> Result {
    caller.put_flag(flag, found.is_some())?;
    found.map_or(Ok(()), |found| put(caller, to, &found))
}

pub(super) fn put_all(caller: &Caller, to: Pointer<StatusFields>, statuses: &[Status]) -> Result {
    if to.address == IGNORE { Ok(()) } else { caller.put_all(to, statuses.iter().map(encode)) }
}
