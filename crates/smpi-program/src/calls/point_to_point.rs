//! Sends, receives and probes.

use smpi_calls::chapter::PointToPoint as Call;
use smpi_calls::{arguments, constants as c};
use smpi_core::{Error, SendMode};

use super::status;
use crate::caller::{Caller, Result, natural, peer_of};

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    match call {
        Call::Send(args) => send(caller, SendMode::Standard, args).await,
        Call::Bsend(args) => send(caller, SendMode::Buffered, args).await,
        Call::Ssend(args) => send(caller, SendMode::Synchronous, args).await,
        Call::Rsend(args) => send(caller, SendMode::Ready, args).await,
        Call::Isend(args) => isend(caller, SendMode::Standard, args),
        Call::Ibsend(args) => isend(caller, SendMode::Buffered, args),
        Call::Issend(args) => isend(caller, SendMode::Synchronous, args),
        Call::Irsend(args) => isend(caller, SendMode::Ready, args),
        Call::SendInit(args) => send_init(caller, SendMode::Standard, args),
        Call::BsendInit(args) => send_init(caller, SendMode::Buffered, args),
        Call::SsendInit(args) => send_init(caller, SendMode::Synchronous, args),
        Call::RsendInit(args) => send_init(caller, SendMode::Ready, args),
        Call::Recv(args) => {
            let buf = caller.buf(args.buf)?;
            let received = rank.recv(buf, peer_of(args.source), args.tag, caller.get(args.comm)?).await?;
            status::put(caller, args.status, &received)
        }
        Call::Irecv(args) => {
            let buf = caller.buf(args.buf)?;
            let request = rank.irecv(buf, peer_of(args.source), args.tag, caller.get(args.comm)?)?;
            caller.create(args.request, request)
        }
        Call::RecvInit(args) => {
            let buf = caller.buf(args.buf)?;
            let request = rank.recv_init(buf, peer_of(args.source), args.tag, caller.get(args.comm)?)?;
            caller.create(args.request, request)
        }
        Call::Sendrecv(args) => {
            let send = (caller.buf(args.sendbuf)?, peer_of(args.dest), args.sendtag);
            let receive = (caller.buf(args.recvbuf)?, peer_of(args.source), args.recvtag);
            status::put(caller, args.status, &rank.sendrecv(send, receive, caller.get(args.comm)?).await?)
        }
        Call::SendrecvReplace(args) => {
            let to = (peer_of(args.dest), args.sendtag);
            let from = (peer_of(args.source), args.recvtag);
            let received =
                rank.sendrecv_replace(caller.buf(args.buf)?, to, from, caller.get(args.comm)?).await?;
            status::put(caller, args.status, &received)
        }
        Call::Probe(args) => {
            let found = rank.probe(peer_of(args.source), args.tag, caller.get(args.comm)?).await?;
            status::put(caller, args.status, &found)
        }
        Call::Iprobe(args) => {
            let found = rank.iprobe(peer_of(args.source), args.tag, caller.get(args.comm)?).await?;
            status::put_if_found(caller, args.flag, args.status, found)
        }
        Call::Mprobe(args) => {
            let (message, found) =
                rank.mprobe(peer_of(args.source), args.tag, caller.get(args.comm)?).await?;
            caller.create(args.message, message)?;
            status::put(caller, args.status, &found)
        }
        Call::Improbe(args) => {
            let (message, found) =
                rank.improbe(peer_of(args.source), args.tag, caller.get(args.comm)?).await?.unzip();
            caller.create_or_null(args.message, message)?;
            status::put_if_found(caller, args.flag, args.status, found)
        }
        Call::Mrecv(args) => {
            let buf = caller.buf(args.buf)?;
            let (variable, message) = caller.variable(args.message)?;
            let received = rank.mrecv(buf, message).await;
            if matches!(received, Ok(_) | Err(Error::Truncate)) {
                caller.retire(variable)?;
            }
            status::put(caller, args.status, &received?)
        }
        Call::Imrecv(args) => {
            let buf = caller.buf(args.buf)?;
            let (variable, message) = caller.variable(args.message)?;
            caller.create(args.request, rank.imrecv(buf, message)?)?;
            caller.retire(variable)
        }
        Call::BufferAttach(args) => {
            rank.buffer_attach(natural(args.size, c::ERR_ARG)?)?;
            caller.process.state.borrow_mut().attached_buffer = args.buffer;
            Ok(())
        }
        Call::BufferDetach(args) => {
            let bytes = rank.buffer_detach().await?;
            let address = std::mem::take(&mut caller.process.state.borrow_mut().attached_buffer);
            caller.write(args.buffer_addr, &[address])?;
            caller.put_int(args.size, bytes)
        }
    }
}

async fn send(caller: &Caller<'_>, mode: SendMode, args: arguments::Send) -> Result {
    let buf = caller.buf(args.buf)?;
    Ok(caller.rank.send_with(mode, buf, peer_of(args.dest), args.tag, caller.get(args.comm)?).await?)
}

fn isend(caller: &Caller, mode: SendMode, args: arguments::Isend) -> Result {
    let buf = caller.buf(args.buf)?;
    let request = caller.rank.isend_with(mode, buf, peer_of(args.dest), args.tag, caller.get(args.comm)?)?;
    caller.create(args.request, request)
}

fn send_init(caller: &Caller, mode: SendMode, args: arguments::SendInit) -> Result {
    let buf = caller.buf(args.buf)?;
    let request = caller.rank.send_init(mode, buf, peer_of(args.dest), args.tag, caller.get(args.comm)?)?;
    caller.create(args.request, request)
}
