//! Sends, receives and probes.

use smpi_calls::chapter::PointToPoint as Call;
use smpi_calls::{Buffer, arguments, constants as c, handle};
use smpi_core::front_end::BufferScope;
use smpi_core::{Buf, Comm, Error, Request, SendMode};

use super::{attached_buffers, status};
use crate::caller::{Caller, Result, counted, natural, peer_of};

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    let on = |comm: handle::Comm| caller.get(comm).map(BufferScope::Comm);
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
        Call::Isendrecv(args) => {
            let send = (caller.buf(args.sendbuf)?, args.dest, args.sendtag);
            let receive = (caller.buf(args.recvbuf)?, args.source, args.recvtag);
            caller.create(args.request, start_exchange(caller, send, receive, caller.get(args.comm)?)?)
        }
        Call::IsendrecvReplace(args) => {
            let buf = caller.buf(args.buf)?;
            let (send, receive) = ((buf, args.dest, args.sendtag), (buf, args.source, args.recvtag));
            caller.create(args.request, start_exchange(caller, send, receive, caller.get(args.comm)?)?)
        }
        Call::PsendInit(args) => {
            caller.get(args.info)?;
            let buf = partitioned(caller, args.buf, args.partitions)?;
            let (partitions, comm) = (counted(args.partitions)?, caller.get(args.comm)?);
            caller.create(args.request, rank.psend_init(buf, partitions, peer_of(args.dest), args.tag, comm)?)
        }
        Call::PrecvInit(args) => {
            caller.get(args.info)?;
            let buf = partitioned(caller, args.buf, args.partitions)?;
            caller.create(
                args.request,
                rank.precv_init(buf, peer_of(args.source), args.tag, caller.get(args.comm)?)?,
            )
        }
        Call::Pready(args) => mark_ready(caller, [args.partition], args.request),
        Call::PreadyRange(args) => mark_ready(caller, args.low..=args.high, args.request),
        Call::PreadyList(args) => {
            mark_ready(caller, caller.array(args.partitions, counted(args.length)?)?, args.request)
        }
        Call::Parrived(args) => {
            caller.put_flag(args.flag, rank.request_get_status(caller.get(args.request)?).await?.is_some())
        }
        Call::BufferAttach(args) => {
            attached_buffers::attach(caller, BufferScope::Rank, args.buffer, args.size)
        }
        Call::BufferDetach(args) => {
            attached_buffers::detach(caller, BufferScope::Rank, args.buffer_addr, args.size).await
        }
        Call::BufferFlush => attached_buffers::flush(caller, BufferScope::Rank).await,
        Call::BufferIflush(args) => attached_buffers::iflush(caller, BufferScope::Rank, args.request),
        Call::CommAttachBuffer(args) => {
            attached_buffers::attach(caller, on(args.comm)?, args.buffer, args.size)
        }
        Call::CommDetachBuffer(args) => {
            attached_buffers::detach(caller, on(args.comm)?, args.buffer_addr, args.size).await
        }
        Call::CommFlushBuffer(args) => attached_buffers::flush(caller, on(args.comm)?).await,
        Call::CommIflushBuffer(args) => attached_buffers::iflush(caller, on(args.comm)?, args.request),
    }
}

/// A send copies its data before this call returns, so the receive's request stands for both.
fn start_exchange(
    caller: &Caller,
    (outgoing, to, send_tag): (Buf, i32, i32),
    (incoming, from, receive_tag): (Buf, i32, i32),
    comm: Comm,
) -> Result<Request> {
    let rank = caller.rank;
    rank.request_free(rank.isend(outgoing, peer_of(to), send_tag, comm)?)?;
    Ok(rank.irecv(incoming, peer_of(from), receive_tag, comm)?)
}

/// All of the partitions, of which `first` is one.
fn partitioned(caller: &Caller, first: Buffer, partitions: i32) -> Result<Buf> {
    counted(first.count)?;
    caller.buf(Buffer { count: first.count.saturating_mul(partitions.into()), ..first })
}

fn mark_ready(
    caller: &Caller,
    partitions: impl IntoIterator<Item = i32>,
    request: handle::Request,
) -> Result {
    let request = caller.get(request)?;
    partitions
        .into_iter()
        .try_for_each(|partition| Ok(caller.rank.pready(natural(partition, c::ERR_ARG)?, request)?))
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
