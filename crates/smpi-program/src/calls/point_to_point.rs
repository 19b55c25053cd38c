//! Sends, receives and probes.

use smpi_core::{Message, SendMode};

use super::status;
use crate::call::{Call, Result};
use crate::constants as c;

pub(super) async fn call(call: &Call<'_>) -> Result {
    let (rank, stem) = (call.rank, call.function.stem);
    let side = || Result::Ok((call.buf()?, call.peer(), call.int()));
    match stem {
        "Isend" | "Ibsend" | "Issend" | "Irsend" => {
            let (buf, to, tag) = side()?;
            call.create(rank.isend_with(mode(&stem[1..]), buf, to, tag, call.get()?)?)
        }
        "Irecv" => call.create(rank.irecv(call.buf()?, call.peer(), call.int(), call.get()?)?),
        "Send" | "Bsend" | "Ssend" | "Rsend" => {
            Ok(rank.send_with(mode(stem), call.buf()?, call.peer(), call.int(), call.get()?).await?)
        }
        "Recv" => status::put(call, &rank.recv(call.buf()?, call.peer(), call.int(), call.get()?).await?),
        "Sendrecv" => status::put(call, &rank.sendrecv(side()?, side()?, call.get()?).await?),
        "Sendrecv_replace" => {
            let (buf, to, from) = (call.buf()?, (call.peer(), call.int()), (call.peer(), call.int()));
            status::put(call, &rank.sendrecv_replace(buf, to, from, call.get()?).await?)
        }
        "Send_init" | "Bsend_init" | "Ssend_init" | "Rsend_init" => {
            call.create(rank.send_init(mode(stem), call.buf()?, call.peer(), call.int(), call.get()?)?)
        }
        "Recv_init" => call.create(rank.recv_init(call.buf()?, call.peer(), call.int(), call.get()?)?),
        "Probe" => status::put(call, &rank.probe(call.peer(), call.int(), call.get()?).await?),
        "Iprobe" => {
            let found = rank.iprobe(call.peer(), call.int(), call.get()?).await?;
            call.put_flag(found.is_some())?;
            found.map_or(Ok(()), |found| status::put(call, &found))
        }
        "Mprobe" => {
            let (message, found) = rank.mprobe(call.peer(), call.int(), call.get()?).await?;
            call.create(message)?;
            status::put(call, &found)
        }
        "Improbe" => {
            let found = rank.improbe(call.peer(), call.int(), call.get()?).await?;
            call.put_flag(found.is_some())?;
            call.create_or_null(found.map(|(message, _)| message))?;
            found.map_or(Ok(()), |(_, found)| status::put(call, &found))
        }
        "Mrecv" => {
            let (buf, (pointee, message)) = (call.buf()?, call.pointee()?);
            let received = rank.mrecv(buf, message).await;
            if matches!(received, Ok(_) | Err(smpi_core::Error::Truncate)) {
                call.retire::<Message>(pointee)?;
            }
            status::put(call, &received?)
        }
        "Imrecv" => {
            let (buf, (pointee, message)) = (call.buf()?, call.pointee()?);
            call.create(rank.imrecv(buf, message)?)?;
            call.retire::<Message>(pointee)
        }
        "Buffer_attach" => {
            let address = call.address();
            rank.buffer_attach(call.natural(c::ERR_ARG)?)?;
            call.process.state.borrow_mut().attached_buffer = address;
            Ok(())
        }
        "Buffer_detach" => {
            let bytes = rank.buffer_detach().await?;
            call.put(std::mem::take(&mut call.process.state.borrow_mut().attached_buffer))?;
            call.put_int(bytes)
        }
        _ => Err(call.unsupported("")),
    }
}

/// From a name such as `Ssend` or `rsend`.
fn mode(name: &str) -> SendMode {
    match name[..2].to_ascii_lowercase().as_str() {
        "bs" => SendMode::Buffered,
        "ss" => SendMode::Synchronous,
        "rs" => SendMode::Ready,
        _ => SendMode::Standard,
    }
}
