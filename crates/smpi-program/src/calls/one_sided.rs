//! Operations on windows, and the epochs that they lie in.

use smpi_core::{Buf, Lock, Remote};

use crate::call::{Call, Result, Stop};
use crate::constants as c;

pub(super) async fn call(call: &Call<'_>) -> Result {
    let rank = call.rank;
    // The assertions that come before the window only allow shortcuts.
    let win = || {
        call.skip_to_last();
        call.get()
    };
    let synchronized = match call.function.stem {
        "Win_fence" if call.int() & c::MODE_NOSUCCEED != 0 => rank.win_fence_last(win()?).await,
        "Win_fence" => rank.win_fence(win()?).await,
        "Win_start" => rank.win_start(call.get()?, win()?).await,
        "Win_complete" => rank.win_complete(win()?).await,
        "Win_post" => rank.win_post(call.get()?, win()?),
        "Win_wait" => rank.win_wait(win()?).await,
        "Win_test" => return call.put_flag(rank.win_test(call.get()?).await?),
        "Win_lock" => {
            let lock = match call.int() {
                c::LOCK_EXCLUSIVE => Lock::Exclusive,
                c::LOCK_SHARED => Lock::Shared,
                _ => return Err(Stop::Invalid(c::ERR_LOCKTYPE)),
            };
            rank.win_lock(lock, call.peer(), win()?).await
        }
        "Win_unlock" => rank.win_unlock(call.peer(), win()?).await,
        "Win_lock_all" => rank.win_lock_all(win()?).await,
        "Win_unlock_all" => rank.win_unlock_all(win()?).await,
        "Win_flush" => rank.win_flush(call.peer(), win()?).await,
        "Win_flush_all" => rank.win_flush_all(win()?).await,
        "Win_flush_local" => rank.win_flush_local(call.peer(), win()?).await,
        "Win_flush_local_all" => rank.win_flush_local_all(win()?).await,
        "Win_sync" => rank.win_sync(win()?).await,
        _ => return operate(call),
    };
    Ok(synchronized?)
}

fn operate(call: &Call) -> Result {
    let rank = call.rank;
    let target = || Result::Ok(Remote::new(call.peer(), call.word(), call.count()?, call.get()?));
    let element = |address, datatype| call.at(address).typed(1, datatype);
    match call.function.stem {
        "Put" => Ok(rank.put(call.buf()?, target()?, call.get()?)?),
        "Get" => Ok(rank.get(call.buf()?, target()?, call.get()?)?),
        "Accumulate" => Ok(rank.accumulate(call.buf()?, target()?, call.get()?, call.get()?)?),
        "Rput" => call.create(rank.rput(call.buf()?, target()?, call.get()?)?),
        "Rget" => call.create(rank.rget(call.buf()?, target()?, call.get()?)?),
        "Raccumulate" => call.create(rank.raccumulate(call.buf()?, target()?, call.get()?, call.get()?)?),
        stem @ ("Get_accumulate" | "Rget_accumulate") => {
            let (data, result, target, op) = (call.raw_buf(), call.buf()?, target()?, call.int());
            let data = if op == c::NO_OP { Buf::NULL } else { call.resolve(data)? };
            match stem {
                "Get_accumulate" => {
                    Ok(rank.get_accumulate(data, result, target, call.look_up(op)?, call.get()?)?)
                }
                _ => {
                    call.create(rank.rget_accumulate(data, result, target, call.look_up(op)?, call.get()?)?)
                }
            }
        }
        "Fetch_and_op" => {
            let (data, result, datatype) = (call.address(), call.address(), call.get()?);
            let target = Remote::new(call.peer(), call.word(), 1, datatype);
            Ok(rank.fetch_and_op(
                element(data, datatype),
                element(result, datatype),
                target,
                call.get()?,
                call.get()?,
            )?)
        }
        "Compare_and_swap" => {
            let (addresses, datatype) = ([(); 3].map(|()| call.address()), call.get()?);
            let [data, expected, result] = addresses.map(|address| element(address, datatype));
            Ok(rank.compare_and_swap(
                data,
                expected,
                result,
                Remote::new(call.peer(), call.word(), 1, datatype),
                call.get()?,
            )?)
        }
        _ => Err(call.unsupported("")),
    }
}
