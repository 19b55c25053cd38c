//! The buffers of buffered sends. The calls are the same for a rank, a communicator and a session.

use smpi_calls::{Integers, Pointer, constants as c, handle};
use smpi_core::front_end::{BufferScope, FrontEnd};

use crate::caller::{Caller, Result, Stop, natural};

/// `MPI_BUFFER_AUTOMATIC`.
const AUTOMATIC: u64 = u64::MAX - 1;

pub(super) fn attach(caller: &Caller, scope: BufferScope, address: u64, size: i64) -> Result {
    let front_end = FrontEnd(caller.rank);
    let bytes = if address == AUTOMATIC { usize::MAX } else { natural(size, c::ERR_ARG)? };
    // The core would give this error to a communicator's handler.
    if matches!(scope, BufferScope::Session(session) if front_end.has_buffer(session)) {
        return Err(Stop::Invalid(c::ERR_BUFFER));
    }
    Ok(front_end.attach_buffer(scope, address, bytes)?)
}

pub(super) async fn detach(caller: &Caller<'_>, scope: BufferScope, to: u64, size: Integers) -> Result {
    let (address, bytes) = FrontEnd(caller.rank).detach_buffer(scope).await?;
    caller.write(to, &[address])?;
    caller.put_int(size, if address == AUTOMATIC { 0 } else { bytes })
}

pub(super) async fn flush(caller: &Caller<'_>, scope: BufferScope) -> Result {
    Ok(caller.rank.wait(&mut FrontEnd(caller.rank).iflush_buffer(scope)?).await.map(drop)?)
}

pub(super) fn iflush(caller: &Caller, scope: BufferScope, to: Pointer<handle::Request>) -> Result {
    caller.create(to, FrontEnd(caller.rank).iflush_buffer(scope)?)
}
