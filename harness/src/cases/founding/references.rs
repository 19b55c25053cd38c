//! Faults in what a request holds, and in who releases it.

use smpi_core::collective::Blocks;
use smpi_core::{ANY_SOURCE, ANY_TAG, Datatype, Error, Info, Op, Rank, Remote, Result, SendMode, Settings};
use smpi_leakcheck::{Case, Expect};

use super::founding;
use crate::cases::ring::{Ring, SMALL_AND_LARGE, vectors_of};
use crate::cases::{p2p, planted};

pub(super) fn cases() -> Vec<Case> {
    vec![
        founding("send-unuse-without-use")
            .case(async |rank, expect| one_way(rank, expect, SendMode::Synchronous, 1).await),
        founding("refs-taken-at-start").case_for_each([1], p2p::persistent),
        founding("detached-send-ref-leak").case_for_each(SMALL_AND_LARGE, standard_one_way),
        founding("probe-request-refs").ranks([1]).case(failing_probes),
        founding("rma-send-not-detached")
            .case(async |rank, expect| between_fences(rank, expect, None, 16384).await),
        founding("staging-free-owner").case_for_each([8191, 8192], standard_one_way),
        founding("accumulate-staging-leak")
            .case(async |rank, expect| between_fences(rank, expect, Some(Op::SUM), 1).await),
        founding("persistent-staging-reuse").case_for_each(SMALL_AND_LARGE, p2p::persistent),
        founding("undelivered-detached-send").once().fixed_schedule().case(planted::leak_message),
        founding("zero-size-type-divide").case(of_an_empty_type),
        founding("global-index-as-rank").ranks([4]).case(on_the_upper_half),
        founding("threshold-key-rename")
            .fixed_schedule()
            .settings("smpi/send_is_detached_thresh:10")
            .case(old_keys),
    ]
}

/// Two sends of a vector on a duplicate, both freed before the receiver has the data.
async fn one_way(rank: &Rank, expect: &Expect, mode: SendMode, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (outgoing, incoming) = ring.arrays(count);
    for tag in 0..2 {
        if rank.index() == 0 {
            rank.send_with(mode, ring.buf(&outgoing), 1, tag, ring.comm).await?;
        } else {
            rank.sleep(0.01).await;
            rank.recv(ring.buf(&incoming), 0, tag, ring.comm).await?;
            expect.that(incoming.to_vec() == vectors_of(0, count), "the message arrives");
        }
    }
    ring.free()
}

async fn standard_one_way(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    one_way(rank, expect, SendMode::Standard, count).await
}

async fn failing_probes(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = rank.comm_dup(rank.world()).await?;
    for _ in 0..100 {
        expect.equal(rank.iprobe(ANY_SOURCE, ANY_TAG, comm).await?, None);
    }
    rank.comm_free(comm)
}

/// Rank 0 puts, or accumulates with `op`, `count` ints on rank 1.
async fn between_fences(rank: &Rank, expect: &Expect, op: Option<Op>, count: usize) -> Result<()> {
    let (exposed, data) = (rank.array(&vec![10; count]), rank.array(&vec![5; count]));
    let win = rank.win_create(exposed.buf(), 4, Info::NULL, rank.world()).await?;
    let target = Remote::new(1, 0, count, Datatype::I32);
    rank.win_fence(win).await?;
    match op {
        _ if rank.index() > 0 => {}
        Some(op) => rank.accumulate(data.buf(), target, op, win)?,
        None => rank.put(data.buf(), target, win)?,
    }
    rank.win_fence(win).await?;
    let expected = [10, if op.is_some() { 15 } else { 5 }][rank.index()];
    expect.that(exposed.to_vec() == vec![expected; count], "only the target's window changes");
    rank.win_free(win).await
}

async fn of_an_empty_type(rank: &Rank, expect: &Expect) -> Result<()> {
    let empty = rank.type_contiguous(0, Datatype::I32)?;
    rank.type_commit(empty)?;
    let (outgoing, incoming, peer) = (rank.array(&[1]), rank.array(&[2]), 1 - rank.index());
    let (send, receive) = (outgoing.buf().typed(1, empty), incoming.buf().typed(1, empty));
    let status = rank.sendrecv((send, peer, 0), (receive, peer, 0), rank.world()).await?;
    expect.equal((status.count(empty), incoming.to_vec()), (Some(0), vec![2]));
    rank.type_free(empty)
}

/// On world ranks 2 and 3, counts and roots go by the ranks 0 and 1 that they have in their half.
async fn on_the_upper_half(rank: &Rank, expect: &Expect) -> Result<()> {
    let Some(half) = rank.comm_split(rank.world(), Some(rank.index() as u32 / 2), 0).await? else {
        return Err(Error::Comm);
    };
    let own = rank.comm_rank(half)?;
    let (operand, block, whole) =
        (rank.array(&[1, 2, 3]), rank.array(&vec![0; own + 1]), rank.array(&[0; 3]));
    rank.reduce_scatter(operand.buf(), block.buf(), &[1, 2], Op::SUM, half).await?;
    expect.equal(block.to_vec(), [&[2][..], &[4, 6]][own]);
    rank.gatherv(block.buf(), Blocks::packed(whole.buf(), [1, 2]), 0, half).await?;
    expect.equal(whole.to_vec(), [[2, 4, 6], [0; 3]][own]);
    rank.comm_free(half)
}

/// The old spelling takes effect, and a key that nobody knows is refused with the nearest.
async fn old_keys(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.equal(Settings::default().apply("smpi/async_small_thresh:10"), Ok(()));
    let refusal = Settings::default().apply("smpi/async-small-tresh:10").map_err(|error| error.to_string());
    expect
        .that(refusal.is_err_and(|message| message.contains("smpi/async-small-thresh")), "a typo is refused");

    let (data, start) = (rank.array(&[0u8; 10]), rank.time());
    if rank.index() == 0 {
        rank.send(data.buf(), 1, 0, rank.world()).await?;
        expect.that(rank.time() - start > 0.5, "a send of 10 bytes waits for its receive");
        return Ok(());
    }
    rank.sleep(1.0).await;
    rank.recv(data.buf(), 0, 0, rank.world()).await.map(drop)
}
