//! The file pointer that all ranks of a file share. It is one cell, since one rank runs at a time.

use std::cell::Cell;
use std::rc::Rc;

use smpi_calls::constants as c;
use smpi_core::{Buf, Comm, Op};

use super::{Data, OpenFile};
use crate::caller::{Caller, Result, Stop};

/// Gives every rank of a new file the pointer of its first.
pub(super) async fn share(caller: &Caller<'_>, comm: Comm, position: u64) -> Result<Rc<Cell<u64>>> {
    let (rank, opening) = (caller.rank, &caller.process.job.opening_files);
    let own = rank.index() as i32;
    if rank.comm_rank(comm)? == 0 {
        opening.borrow_mut().insert(own, Rc::new(Cell::new(position)));
    }
    let first = rank.array(&[own]);
    rank.bcast(first.buf(), 0, comm).await?;
    let pointer = opening.borrow().get(&first.to_vec()[0]).cloned();
    rank.barrier(comm).await?;
    opening.borrow_mut().remove(&own);
    pointer.ok_or(Stop::Invalid(c::ERR_INTERN))
}

/// Moves the pointer past `data`, and returns where it was.
pub(super) fn take(file: &OpenFile, data: &Data) -> i64 {
    let start = file.shared_position.get();
    file.shared_position.set(start.saturating_add(file.elements_in(data.stored_bytes)));
    start as i64
}

/// The same for all ranks together, in their order.
pub(super) async fn take_in_order(caller: &Caller<'_>, file: &OpenFile, data: &Data) -> Result<i64> {
    let rank = caller.rank;
    let own = file.elements_in(data.stored_bytes);
    let [through_own, total] = [(); 2].map(|()| rank.array(&[own]));
    rank.scan(Buf::IN_PLACE, through_own.buf(), Op::SUM, file.comm).await?;
    rank.allreduce(Buf::IN_PLACE, total.buf(), Op::SUM, file.comm).await?;
    let start = update(caller, file, |start| Ok(start.saturating_add(total.to_vec()[0]))).await?;
    Ok(start.saturating_add(through_own.to_vec()[0] - own) as i64)
}

pub(super) async fn seek(caller: &Caller<'_>, file: &OpenFile, offset: i64, whence: i32) -> Result {
    update(caller, file, |current| file.seek(current, offset, whence)).await.map(drop)
}

/// Moves the pointer once for all ranks, after their earlier accesses and before their later ones. Returns where it was.
pub(super) async fn update(
    caller: &Caller<'_>,
    file: &OpenFile,
    next: impl FnOnce(u64) -> Result<u64>,
) -> Result<u64> {
    let rank = caller.rank;
    rank.barrier(file.comm).await?;
    let current = file.shared_position.get();
    let next = next(current);
    rank.barrier(file.comm).await?;
    if let (0, Ok(next)) = (rank.comm_rank(file.comm)?, next) {
        file.shared_position.set(next);
    }
    rank.barrier(file.comm).await?;
    next.map(|_| current)
}
