//! Requests and messages that stay open, and the buffer of buffered sends.

use smpi_core::{ANY_SOURCE, ANY_TAG, BSEND_OVERHEAD, Buf, Rank, Request, Result, SendMode};
use smpi_leakcheck::{Case, Expect};

use super::{repeat, scenario};
use crate::cases::ring::{Ring, vectors_of};

pub(super) fn cases() -> Vec<Case> {
    let modes = [SendMode::Standard, SendMode::Synchronous, SendMode::Buffered];
    vec![scenario("persistent").case_for_each(modes, persistent), scenario("pending").case(pending)]
}

/// The requests are started once for each call that can complete them.
async fn persistent(rank: &Rank, expect: &Expect, mode: SendMode) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(1);
    rank.buffer_attach(8 * (8 + BSEND_OVERHEAD))?;
    let receive = rank.recv_init(ring.buf(&incoming), ring.left, 0, ring.comm)?;
    let pair = [receive, rank.send_init(mode, ring.buf(&outgoing), ring.right, 0, ring.comm)?];
    let unmatched = rank.recv_init(Buf::NULL, ANY_SOURCE, 1, ring.comm)?;
    repeat(rank, async |_| {
        let started = || rank.start_all(&pair).map(|()| pair);
        rank.wait_all(&mut started()?).await?;
        let mut open = started()?;
        while rank.wait_any(&mut open).await?.is_some() {}
        open = started()?;
        while !rank.wait_some(&mut open).await?.is_empty() {}
        open = started()?;
        while rank.test_all(&mut open).await?.is_none() {}
        open = started()?;
        while rank.test_any(&mut open).await? != Some(None) {}
        open = started()?;
        while rank.test_some(&mut open).await? != Some(vec![]) {}
        for mut request in started()? {
            while rank.test(&mut request).await?.is_none() {}
        }
        expect.equal(incoming.to_vec(), vectors_of(ring.left, 1));
        rank.start(unmatched)?;
        rank.cancel(unmatched)?;
        expect.that(rank.wait(&mut { unmatched }).await?.is_cancelled, "it is cancelled");
        Ok(())
    })
    .await?;
    rank.buffer_detach().await?;
    [pair[0], pair[1], unmatched].into_iter().try_for_each(|request| rank.request_free(request))?;
    ring.free()
}

/// Requests that are polled and passed over in every step, and a message that is probed in every step.
async fn pending(rank: &Rank, expect: &Expect) -> Result<()> {
    let ring @ Ring { comm, left, right, .. } = Ring::new(rank).await?;
    let world = rank.world();
    let generalized = rank.grequest_start(|_, _| Ok(()), |_| Ok(()), |_, _| Ok(()))?;
    let send = rank.isend_with(SendMode::Synchronous, Buf::NULL, right, 1, comm)?;
    let mut open = [generalized, send, rank.irecv(Buf::NULL, ANY_SOURCE, 2, comm)?];
    repeat(rank, async |step| {
        for mut request in open {
            expect
                .equal([rank.test(&mut request).await?, rank.request_get_status(request).await?], [None; 2]);
        }
        expect.equal(rank.test_all(&mut { open }).await?, None);
        expect.equal(rank.test_any(&mut { open }).await?, None);
        expect.equal(rank.test_some(&mut { open }).await?, None);
        expect.equal(rank.probe(ANY_SOURCE, ANY_TAG, comm).await?.tag, 1);
        rank.cancel(generalized)?;
        let passing = [rank.irecv(Buf::NULL, left, step, world)?, rank.isend(Buf::NULL, right, step, world)?];
        let mut all = [open.as_slice(), &passing].concat();
        rank.wait_any(&mut all).await?;
        rank.wait_some(&mut all).await?;
        expect.equal(all, [open.as_slice(), &[Request::NULL; 2]].concat());
        Ok(())
    })
    .await?;
    rank.grequest_complete(generalized)?;
    rank.sendrecv((Buf::NULL, right, 2), (Buf::NULL, left, 1), comm).await?;
    rank.wait_all(&mut open).await?;
    ring.free()
}
