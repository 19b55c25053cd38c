//! Sends, receives and probes, with every handle freed at the earliest legal moment.

use smpi_core::collective::Blocks;
use smpi_core::{ANY_SOURCE, ANY_TAG, BSEND_OVERHEAD, Buf, Datatype, PROC_NULL, Rank, Result, SendMode};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::ring::{COUNTS, Ring, SMALL_AND_LARGE, UNTOUCHED, vectors_of};

const OVERHEADS: &str = "smpi/os:0:1e-5:0 smpi/ois:0:2e-5:0 smpi/or:0:4e-5:0";

pub(super) fn cases() -> Vec<Case> {
    let modes = [
        ("standard", SendMode::Standard),
        ("synchronous", SendMode::Synchronous),
        ("buffered", SendMode::Buffered),
        ("ready", SendMode::Ready),
    ];
    let in_mode = |(name, mode)| {
        let program = async move |rank: &Rank, expect: &Expect, count| send(rank, expect, mode, count).await;
        Scenario::new(format!("p2p/{name}")).case_for_each(COUNTS, program)
    };
    let mut cases = Vec::from(modes.map(in_mode));
    cases.extend([
        Scenario::new("p2p/columns").ranks([1]).settings("smpi/allgatherv:mpich_rdb").case(columns),
        Scenario::new("p2p/cancel_too_late").ranks([1]).case(cancel_too_late),
        Scenario::new("p2p/sendrecv").case_for_each(COUNTS, sendrecv),
        Scenario::new("p2p/eager")
            .settings("smpi/async-small-thresh:65536")
            .case_for_each(SMALL_AND_LARGE, sendrecv),
        Scenario::new("p2p/overheads").settings(OVERHEADS).case_for_each(SMALL_AND_LARGE, persistent),
        Scenario::new("p2p/persistent").case_for_each(SMALL_AND_LARGE, persistent),
        Scenario::new("p2p/free_while_active").case_for_each(SMALL_AND_LARGE, free_while_active),
        Scenario::new("p2p/cancel").case_for_each(SMALL_AND_LARGE, cancel),
        Scenario::new("p2p/cancel_during_overhead")
            .settings(OVERHEADS)
            .case_for_each(SMALL_AND_LARGE, cancel),
        Scenario::new("p2p/wildcards").ranks([1, 2, 5]).case(wildcards),
        Scenario::new("p2p/probe").case_for_each(SMALL_AND_LARGE, probe),
        Scenario::new("p2p/proc_null").ranks([1]).case(proc_null),
        Scenario::new("p2p/protocols").ranks([2]).fixed_schedule().case(protocols),
    ]);
    cases
}

/// The blocking and the immediate form of a send mode.
async fn send(rank: &Rank, expect: &Expect, mode: SendMode, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let ((outgoing, first), (_, second)) = (ring.arrays(count), ring.arrays(count));
    rank.buffer_attach(2 * (8 * count + BSEND_OVERHEAD))?;
    let receives = [&first, &second].map(|incoming| rank.irecv(ring.buf(incoming), ring.left, 7, ring.comm));
    // A ready send needs its receive to be posted.
    rank.barrier(ring.comm).await?;
    rank.send_with(mode, ring.buf(&outgoing), ring.right, 7, ring.comm).await?;
    let immediate = rank.isend_with(mode, ring.buf(&outgoing), ring.right, 7, ring.comm)?;
    ring.free()?;
    rank.wait_all(&mut [immediate, receives[0]?, receives[1]?]).await?;
    expect.equal(rank.buffer_detach().await?, 2 * (8 * count + BSEND_OVERHEAD));
    expect.that(
        [first, second].iter().all(|got| got.to_vec() == vectors_of(ring.left, count)),
        "both messages arrive",
    );
    Ok(())
}

async fn sendrecv(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    let status = rank
        .sendrecv((ring.buf(&outgoing), ring.right, 7), (ring.buf(&incoming), ring.left, 7), ring.comm)
        .await?;
    expect.equal((status.source, status.tag, status.count(ring.vector)), (ring.left, 7, Some(count)));
    expect.that(incoming.to_vec() == vectors_of(ring.left, count), "the message arrives");
    ring.free()
}

/// Each start carries the data of that moment, although the handles are long gone.
pub(super) async fn persistent(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    let never_started = rank.send_init(SendMode::Standard, ring.buf(&outgoing), ring.right, 0, ring.comm)?;
    let send = rank.send_init(SendMode::Standard, ring.buf(&outgoing), ring.right, 0, ring.comm)?;
    let mut pair = [send, rank.recv_init(ring.buf(&incoming), ring.left, 0, ring.comm)?];
    ring.free()?;
    for round in [100, 200] {
        outgoing.set(&vectors_of(round + rank.index(), count));
        rank.start_all(&pair)?;
        rank.wait_all(&mut pair).await?;
        expect.that(incoming.to_vec() == vectors_of(round + ring.left, count), "each start sends fresh data");
    }
    expect.equal(rank.wait(&mut pair[1]).await?.source, ANY_SOURCE);
    [never_started, pair[0], pair[1]].into_iter().try_for_each(|request| rank.request_free(request))
}

async fn free_while_active(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    rank.request_free(rank.isend_with(
        SendMode::Synchronous,
        ring.buf(&outgoing),
        ring.right,
        0,
        ring.comm,
    )?)?;
    rank.request_free(rank.irecv(ring.buf(&incoming), ring.left, 0, ring.comm)?)?;
    ring.free()?;
    rank.sleep(1.0).await;
    expect.that(incoming.to_vec() == vectors_of(ring.left, count), "a freed request is still delivered");
    Ok(())
}

/// Either the cancel or the transfer succeeds.
async fn cancel(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    rank.buffer_attach(8 * count + BSEND_OVERHEAD)?;
    let mut unmatched = [
        rank.isend(ring.buf(&outgoing), ring.right, 1, ring.comm)?,
        rank.isend_with(SendMode::Buffered, ring.buf(&outgoing), ring.right, 1, ring.comm)?,
        rank.irecv(ring.buf(&incoming), ANY_SOURCE, 2, ring.comm)?,
    ];
    unmatched.iter().rev().try_for_each(|&request| rank.cancel(request))?;
    expect.that(
        rank.wait_all(&mut unmatched).await?.iter().all(|status| status.is_cancelled),
        "all are cancelled",
    );
    expect
        .that(incoming.to_vec().iter().all(|&word| word == UNTOUCHED), "a cancelled receive writes nothing");
    rank.buffer_detach().await?;

    let mut matched = rank.irecv(ring.buf(&incoming), ring.left, 3, ring.comm)?;
    rank.send_with(SendMode::Synchronous, ring.buf(&outgoing), ring.right, 3, ring.comm).await?;
    rank.barrier(ring.comm).await?;
    ring.free()?;
    rank.cancel(matched)?;
    expect.that(!rank.wait(&mut matched).await?.is_cancelled, "a matched receive cannot be cancelled");
    expect.that(incoming.to_vec() == vectors_of(ring.left, count), "its message arrives");
    Ok(())
}

/// Wildcards may take the senders in any order, but not one sender's messages.
async fn wildcards(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = rank.comm_dup(rank.world()).await?;
    let (outgoing, incoming) = (rank.array(&[rank.index() as u64]), rank.array(&[u64::MAX]));
    let mut sends = (0..3).map(|tag| rank.isend(outgoing.buf(), 0, tag, comm)).collect::<Result<Vec<_>>>()?;
    if rank.index() == 0 {
        let mut next_tags = vec![0; rank.size()];
        for _ in 0..3 * rank.size() {
            let status = rank.recv(incoming.buf(), ANY_SOURCE, ANY_TAG, comm).await?;
            expect.equal(
                (incoming.to_vec()[0] as usize, status.tag),
                (status.source, next_tags[status.source]),
            );
            next_tags[status.source] += 1;
        }
    }
    rank.comm_free(comm)?;
    rank.wait_all(&mut sends).await?;
    Ok(())
}

async fn probe(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    expect.equal(rank.iprobe(ANY_SOURCE, 9, ring.comm).await?, None);
    let mut send = rank.isend(ring.buf(&outgoing), ring.right, 4, ring.comm)?;
    let found = rank.probe(ANY_SOURCE, ANY_TAG, ring.comm).await?;
    expect.equal((found.source, found.tag, found.bytes), (ring.left, 4, 8 * count));
    expect.equal(rank.iprobe(ring.left, 4, ring.comm).await?, Some(found));
    expect.equal(rank.recv(ring.buf(&incoming), found.source, found.tag, ring.comm).await?, found);
    ring.free()?;
    rank.wait(&mut send).await.map(drop)
}

async fn proc_null(rank: &Rank, expect: &Expect) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let nowhere = Buf::NULL.typed(5, ring.vector);
    let status = rank.sendrecv((nowhere, PROC_NULL, 0), (nowhere, PROC_NULL, 0), ring.comm).await?;
    expect.equal((status.source, status.tag, status.bytes), (PROC_NULL, ANY_TAG, 0));
    expect.equal(rank.probe(PROC_NULL, 0, ring.comm).await?, status);
    rank.request_free(rank.isend(nowhere, PROC_NULL, 0, ring.comm)?)?;
    ring.free()
}

/// A send returns before its receive is posted only if it is detached.
async fn protocols(rank: &Rank, expect: &Expect) -> Result<()> {
    let data = rank.array(&vec![0u8; 65536]);
    let sends = [
        (SendMode::Standard, 65535, false),
        (SendMode::Standard, 65536, true),
        (SendMode::Synchronous, 0, true),
    ];
    for (mode, bytes, waits) in sends {
        rank.barrier(rank.world()).await?;
        let start = rank.time();
        if rank.index() == 0 {
            rank.send_with(mode, data.buf().slice(..bytes), 1, 0, rank.world()).await?;
            expect.equal(rank.time() - start > 0.5, waits);
        } else {
            rank.sleep(1.0).await;
            rank.recv(data.buf(), 0, 0, rank.world()).await?;
        }
    }
    Ok(())
}

/// The columns of a matrix interleave, which is no overlap.
async fn columns(rank: &Rank, expect: &Expect) -> Result<()> {
    let (column, world) = (rank.type_vector(2, 1, 2, Datatype::I32)?, rank.world());
    rank.type_commit(column)?;
    let matrix = rank.array(&[1, 0, 2, 0]);
    let [left, right] = [0, 1].map(|index| matrix.buf().slice(index..).typed(1, column));
    rank.sendrecv((left, 0, 0), (right, 0, 0), world).await?;
    expect.equal(matrix.to_vec(), [1, 1, 2, 2]);
    matrix.set(&[0, 3, 0, 4]);
    rank.allgatherv(right, Blocks::separate([left]), world).await?;
    expect.equal(matrix.to_vec(), [3, 3, 4, 4]);
    rank.allgatherv(matrix.buf().slice(2..3), Blocks::separate([matrix.buf().slice(..1)]), world).await?;
    expect.equal(matrix.to_vec(), [4, 3, 4, 4]);
    rank.type_free(column)
}

/// The first receive has its message, so the cancel must not take the second in its place.
async fn cancel_too_late(rank: &Rank, expect: &Expect) -> Result<()> {
    let world = rank.world();
    let mut receives = [rank.irecv(Buf::NULL, 0, 0, world)?, rank.irecv(Buf::NULL, 0, 0, world)?];
    rank.send(Buf::NULL, 0, 0, world).await?;
    rank.cancel(receives[0])?;
    rank.send(Buf::NULL, 0, 0, world).await?;
    let statuses = rank.wait_all(&mut receives).await?;
    expect.that(statuses.iter().all(|status| !status.is_cancelled), "both receives complete");
    Ok(())
}
