//! Operations on windows, and the epochs that they lie in. Assertions only allow shortcuts, so most are not read.

use smpi_calls::chapter::OneSided as Call;
use smpi_calls::{Buffer, constants as c, handle};
use smpi_core::{Buf, Lock, Remote};

use crate::caller::{Caller, Result, Stop, counted, peer_of};

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    // The target's memory, from any arguments that have these four fields.
    macro_rules! remote {
        ($args:ident) => {
            Remote::new(
                peer_of($args.target),
                $args.disp,
                counted($args.target_count)?,
                caller.get($args.target_type)?,
            )
        };
    }
    match call {
        Call::Put(args) => Ok(rank.put(caller.buf(args.origin)?, remote!(args), caller.get(args.win)?)?),
        Call::Get(args) => Ok(rank.get(caller.buf(args.origin)?, remote!(args), caller.get(args.win)?)?),
        Call::Accumulate(args) => {
            let origin = caller.buf(args.origin)?;
            Ok(rank.accumulate(origin, remote!(args), caller.get(args.op)?, caller.get(args.win)?)?)
        }
        Call::GetAccumulate(args) => {
            let origin = operand(caller, args.origin, args.op)?;
            let result = caller.buf(args.result)?;
            Ok(rank.get_accumulate(
                origin,
                result,
                remote!(args),
                caller.get(args.op)?,
                caller.get(args.win)?,
            )?)
        }
        Call::Rput(args) => {
            let request = rank.rput(caller.buf(args.origin)?, remote!(args), caller.get(args.win)?)?;
            caller.create(args.request, request)
        }
        Call::Rget(args) => {
            let request = rank.rget(caller.buf(args.origin)?, remote!(args), caller.get(args.win)?)?;
            caller.create(args.request, request)
        }
        Call::Raccumulate(args) => {
            let origin = caller.buf(args.origin)?;
            let request =
                rank.raccumulate(origin, remote!(args), caller.get(args.op)?, caller.get(args.win)?)?;
            caller.create(args.request, request)
        }
        Call::RgetAccumulate(args) => {
            let origin = operand(caller, args.origin, args.op)?;
            let result = caller.buf(args.result)?;
            let request = rank.rget_accumulate(
                origin,
                result,
                remote!(args),
                caller.get(args.op)?,
                caller.get(args.win)?,
            )?;
            caller.create(args.request, request)
        }
        Call::FetchAndOp(args) => {
            let remote = Remote::new(peer_of(args.target), args.disp, 1, caller.get(args.result.datatype)?);
            let origin = caller.buf(args.origin)?;
            let result = caller.buf(args.result)?;
            Ok(rank.fetch_and_op(origin, result, remote, caller.get(args.op)?, caller.get(args.win)?)?)
        }
        Call::CompareAndSwap(args) => {
            let remote = Remote::new(peer_of(args.target), args.disp, 1, caller.get(args.result.datatype)?);
            let origin = caller.buf(args.origin)?;
            let expected = caller.buf(args.compare)?;
            let result = caller.buf(args.result)?;
            Ok(rank.compare_and_swap(origin, expected, result, remote, caller.get(args.win)?)?)
        }
        Call::WinFence(args) if args.assertions & c::MODE_NOSUCCEED != 0 => {
            Ok(rank.win_fence_last(caller.get(args.win)?).await?)
        }
        Call::WinFence(args) => Ok(rank.win_fence(caller.get(args.win)?).await?),
        Call::WinStart(args) => Ok(rank.win_start(caller.get(args.group)?, caller.get(args.win)?).await?),
        Call::WinComplete(args) => Ok(rank.win_complete(caller.get(args.win)?).await?),
        Call::WinPost(args) => Ok(rank.win_post(caller.get(args.group)?, caller.get(args.win)?)?),
        Call::WinWait(args) => Ok(rank.win_wait(caller.get(args.win)?).await?),
        Call::WinTest(args) => caller.put_flag(args.flag, rank.win_test(caller.get(args.win)?).await?),
        Call::WinLock(args) => {
            let lock = match args.lock_type {
                c::LOCK_EXCLUSIVE => Lock::Exclusive,
                c::LOCK_SHARED => Lock::Shared,
                _ => return Err(Stop::Invalid(c::ERR_LOCKTYPE)),
            };
            Ok(rank.win_lock(lock, peer_of(args.rank), caller.get(args.win)?).await?)
        }
        Call::WinUnlock(args) => Ok(rank.win_unlock(peer_of(args.rank), caller.get(args.win)?).await?),
        Call::WinLockAll(args) => Ok(rank.win_lock_all(caller.get(args.win)?).await?),
        Call::WinUnlockAll(args) => Ok(rank.win_unlock_all(caller.get(args.win)?).await?),
        Call::WinFlush(args) => Ok(rank.win_flush(peer_of(args.rank), caller.get(args.win)?).await?),
        Call::WinFlushAll(args) => Ok(rank.win_flush_all(caller.get(args.win)?).await?),
        Call::WinFlushLocal(args) => {
            Ok(rank.win_flush_local(peer_of(args.rank), caller.get(args.win)?).await?)
        }
        Call::WinFlushLocalAll(args) => Ok(rank.win_flush_local_all(caller.get(args.win)?).await?),
        Call::WinSync(args) => Ok(rank.win_sync(caller.get(args.win)?).await?),
    }
}

/// `MPI_NO_OP` ignores the origin's buffer.
fn operand(caller: &Caller, origin: Buffer, op: handle::Op) -> Result<Buf> {
    if op.0 == c::NO_OP { Ok(Buf::NULL) } else { caller.buf(origin) }
}
