//! Generalized requests, matched messages, and the send and receive that share a buffer.

use smpi_core::{
    ANY_SOURCE, ANY_TAG, Buf, Check, Datatype, Error, Kind, Message, PROC_NULL, Rank, Request, Result,
};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::Log;
use crate::cases::ring::{COUNTS, Ring, SMALL_AND_LARGE, vectors_of};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("request/generalized").ranks([1]).case(generalized),
        Scenario::new("request/generalized_freed").ranks([1]).case(generalized_freed),
        Scenario::new("request/generalized_never_completed").ranks([1]).once().case(never_completed),
        Scenario::new("error/generalized_callback_fails").ranks([1]).case(callback_fails),
        Scenario::new("message/mrecv").case_for_each(SMALL_AND_LARGE, mrecv),
        Scenario::new("message/imrecv").case_for_each(SMALL_AND_LARGE, imrecv),
        Scenario::new("message/no_proc").ranks([1]).case(no_proc),
        Scenario::new("error/message").case(refused_messages),
        Scenario::new("message/sendrecv_replace").case_for_each(COUNTS, sendrecv_replace),
    ]
}

/// A request whose callbacks log their names, and whose query and free give `answers`.
fn logged(rank: &Rank, calls: &Log<&'static str>, answers: [Result<()>; 2]) -> Result<Request> {
    let (query, free, cancel) = (calls.writer(), calls.writer(), calls.writer());
    rank.grequest_start(
        move |rank, status| {
            query("query");
            status.tag = 5;
            rank.status_set_elements(status, Datatype::I32, 3).and(answers[0])
        },
        move |_| {
            free("free");
            answers[1]
        },
        move |_, is_complete| {
            cancel(if is_complete { "late cancel" } else { "cancel" });
            Ok(())
        },
    )
}

async fn generalized(rank: &Rank, expect: &Expect) -> Result<()> {
    let calls = Log::new();
    let mut request = logged(rank, &calls, [Ok(()); 2])?;
    expect.equal(rank.test(&mut request).await?, None);
    rank.cancel(request)?;
    rank.grequest_complete(request)?;
    rank.cancel(request)?;
    expect.equal(rank.request_get_status(request).await?.map(|status| status.tag), Some(5));
    let status = rank.wait(&mut request).await?;
    expect.equal((status.tag, status.bytes, request), (5, 12, Request::NULL));
    expect.equal(calls.take(), ["cancel", "late cancel", "query", "query", "free"]);
    Ok(())
}

/// The free callback runs at the later of the two calls.
async fn generalized_freed(rank: &Rank, expect: &Expect) -> Result<()> {
    let calls = Log::new();
    let orders =
        [[Rank::request_free, Rank::grequest_complete], [Rank::grequest_complete, Rank::request_free]];
    for [first, second] in orders {
        let request = logged(rank, &calls, [Ok(()); 2])?;
        first(rank, request)?;
        expect.equal(calls.take().len(), 0);
        second(rank, request)?;
        expect.equal(calls.take(), ["free"]);
    }
    Ok(())
}

/// Its callback holds the rank, which must not keep the simulation's memory alive.
async fn never_completed(rank: &Rank, expect: &Expect) -> Result<()> {
    let held = rank.clone();
    let mut request =
        rank.grequest_start(|_, _| Ok(()), move |_| held.type_commit(Datatype::I32), |_, _| Ok(()))?;
    expect.finding_on_next_line(Check::Deadlock, Kind::Request);
    rank.wait(&mut request).await.map(drop)
}

async fn callback_fails(rank: &Rank, expect: &Expect) -> Result<()> {
    let calls = Log::new();
    for answers in [[Err(Error::Arg), Ok(())], [Ok(()), Err(Error::Arg)]] {
        let request = logged(rank, &calls, answers)?;
        rank.grequest_complete(request)?;
        expect.equal(rank.grequest_complete(request), Err(Error::Request));
        expect.equal(rank.wait_all(&mut [request]).await.map_err(Error::from), Err(Error::Arg));
        expect.equal(calls.take(), ["query", "free"]);
    }
    Ok(())
}

async fn mrecv(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    let mut sends = [
        rank.isend(ring.buf(&outgoing), ring.right, 1, ring.comm)?,
        rank.isend(Buf::NULL, ring.right, 2, ring.comm)?,
    ];
    let (message, probed) = rank.mprobe(ANY_SOURCE, ANY_TAG, ring.comm).await?;
    expect.equal((probed.source, probed.tag, probed.count(ring.vector)), (ring.left, 1, Some(count)));
    // The matched message has left the queue, so a wildcard finds the next.
    expect.equal(rank.recv(Buf::NULL, ANY_SOURCE, ANY_TAG, ring.comm).await?.tag, 2);
    rank.comm_free(ring.comm)?;
    expect.equal(rank.mrecv(ring.buf(&incoming), message).await?, probed);
    rank.type_free(ring.vector)?;
    expect.equal(incoming.to_vec(), vectors_of(ring.left, count));
    Ok(rank.wait_all(&mut sends).await.map(drop)?)
}

async fn imrecv(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    expect.equal(rank.improbe(ring.left, 9, ring.comm).await?, None);
    let send = rank.isend(ring.buf(&outgoing), ring.right, 1, ring.comm)?;
    let message = loop {
        if let Some((message, _)) = rank.improbe(ring.left, 1, ring.comm).await? {
            break message;
        }
    };
    let receive = rank.imrecv(ring.buf(&incoming), message)?;
    ring.free()?;
    // It is matched, so it is too late to cancel.
    rank.cancel(receive)?;
    expect.equal(rank.wait_all(&mut [receive, send]).await?[0].is_cancelled, false);
    expect.equal(incoming.to_vec(), vectors_of(ring.left, count));
    Ok(())
}

async fn no_proc(rank: &Rank, expect: &Expect) -> Result<()> {
    let (message, status) = rank.mprobe(PROC_NULL, 0, rank.world()).await?;
    expect.equal((message, status.source, status.tag), (Message::NO_PROC, PROC_NULL, ANY_TAG));
    expect.equal(rank.mrecv(Buf::NULL, message).await?, status);
    Ok(())
}

async fn refused_messages(rank: &Rank, expect: &Expect) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(2);
    let mut send = rank.isend(ring.buf(&outgoing), ring.right, 0, ring.comm)?;
    let (message, _) = rank.mprobe(ring.left, 0, ring.comm).await?;
    expect.equal(rank.imrecv(incoming.buf().typed(1, Datatype::NULL), message), Err(Error::Type));
    expect.equal(rank.mrecv(ring.buf(&incoming).slice(..1), message).await, Err(Error::Truncate));
    expect.finding_on_next_line(Check::Misuse, Kind::Message);
    expect.equal(rank.imrecv(ring.buf(&incoming), message), Err(Error::Request));
    expect.equal(rank.imrecv(Buf::NULL, Message::NULL), Err(Error::Request));
    rank.wait(&mut send).await?;
    ring.free()
}

async fn sendrecv_replace(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (data, _) = ring.arrays(count);
    let replace =
        async |from| rank.sendrecv_replace(ring.buf(&data), (ring.right, 1), (from, 1), ring.comm).await;
    expect.equal(replace(rank.size()).await, Err(Error::Rank));
    expect.equal(replace(ring.left).await?.count(ring.vector), Some(count));
    expect.equal(data.to_vec(), vectors_of(ring.left, count));
    ring.free()
}
