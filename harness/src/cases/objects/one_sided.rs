//! Put, get and the accumulates.

use smpi_core::{Buf, Datatype, Error, Info, Lock, Op, PROC_NULL, Rank, Remote, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::windows::{cell, integers};
use crate::cases::ring::{COUNTS, Ring, SMALL_AND_LARGE, UNTOUCHED, vectors_of};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("rma/put").case_for_each(COUNTS, put),
        Scenario::new("rma/get").case_for_each(SMALL_AND_LARGE, get),
        Scenario::new("rma/accumulate").case(accumulate),
        Scenario::new("rma/accumulate_order").case(accumulate_order),
        Scenario::new("rma/atomics").ranks([1, 4]).case(atomics),
        Scenario::new("rma/requests").case(requests),
        Scenario::new("error/rma_arguments").ranks([2]).case(arguments),
    ]
}

async fn put(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (data, memory) = ring.arrays(count);
    let win = rank.win_create(memory.buf(), 4, Info::NULL, ring.comm).await?;
    rank.win_fence(win).await?;
    for target in [ring.right, PROC_NULL] {
        rank.put(ring.buf(&data), Remote::new(target, 0, count, ring.vector), win)?;
    }
    ring.free()?;
    rank.win_fence_last(win).await?;
    expect.equal(memory.to_vec(), vectors_of(ring.left, count));
    rank.win_free(win).await
}

async fn get(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (memory, result) = ring.arrays(count);
    let win = rank.win_create(memory.buf(), 4, Info::NULL, ring.comm).await?;
    rank.win_lock(Lock::Shared, ring.left, win).await?;
    let start = rank.time();
    rank.get(ring.buf(&result), Remote::new(ring.left, 0, count, ring.vector), win)?;
    ring.free()?;
    expect.equal(result.to_vec()[0], UNTOUCHED);
    rank.win_unlock(ring.left, win).await?;
    expect.that(rank.time() > start, "a get takes time");
    expect.equal(result.to_vec(), vectors_of(ring.left, count));
    rank.win_free(win).await
}

async fn accumulate(rank: &Rank, expect: &Expect) -> Result<()> {
    let (ring, (memory, win)) = (Ring::new(rank).await?, integers(rank, 4).await?);
    let (data, size) = (rank.array(&[1, rank.index() as i32]), rank.size() as i32);
    rank.win_fence(win).await?;
    for target in 0..rank.size() {
        rank.accumulate(data.buf(), Remote::new(target, 0, 1, ring.vector), Op::SUM, win)?;
        rank.accumulate(data.buf().slice(1..), cell(target, 3), Op::MAX, win)?;
    }
    ring.free()?;
    rank.win_fence(win).await?;
    expect.equal(rank.load::<i32>(memory)?, [size, 0, size * (size - 1) / 2, size - 1]);
    rank.win_free(win).await
}

/// The short operations would overtake the long one on the network.
async fn accumulate_order(rank: &Rank, expect: &Expect) -> Result<()> {
    const LONG: usize = 50_000;
    let ((_, win), right) = (integers(rank, LONG).await?, (rank.index() + 1) % rank.size());
    let (long, short, before, after) =
        (rank.array(&vec![5; LONG]), rank.array(&[3]), rank.array(&[0]), rank.array(&[0]));
    rank.win_lock_all(win).await?;
    rank.accumulate(long.buf(), Remote::new(right, 0, LONG, Datatype::I32), Op::REPLACE, win)?;
    rank.get_accumulate(short.buf(), before.buf(), cell(right, 0), Op::PROD, win)?;
    rank.get_accumulate(Buf::NULL.typed(1, Datatype::NULL), after.buf(), cell(right, 0), Op::NO_OP, win)?;
    rank.win_flush(right, win).await?;
    expect.equal([before.to_vec(), after.to_vec()], [[5], [15]]);
    rank.win_unlock_all(win).await?;
    rank.win_free(win).await
}

/// Every rank draws a different ticket, and one wins the swap.
async fn atomics(rank: &Rank, expect: &Expect) -> Result<()> {
    let (_, win) = integers(rank, 2).await?;
    let (one, zero, seen) = (rank.array(&[1]), rank.array(&[0]), rank.array(&[9, 9]));
    rank.win_lock_all(win).await?;
    rank.fetch_and_op(one.buf(), seen.buf().slice(..1), cell(0, 0), Op::SUM, win)?;
    rank.compare_and_swap(one.buf(), zero.buf(), seen.buf().slice(1..), cell(0, 1), win)?;
    rank.win_flush_local_all(win).await?;
    let [ticket, found] = [0, 1].map(|index| seen.to_vec()[index] as usize);
    expect.equal(super::sum(rank, 1 << ticket, rank.world()).await?, (1 << rank.size()) - 1);
    expect.equal(super::sum(rank, found, rank.world()).await?, rank.size() - 1);
    rank.win_unlock_all(win).await?;
    rank.win_free(win).await
}

async fn requests(rank: &Rank, expect: &Expect) -> Result<()> {
    let ((_, win), right) = (integers(rank, 1).await?, (rank.index() + 1) % rank.size());
    let (data, before, after) = (rank.array(&[4]), rank.array(&[0]), rank.array(&[0]));
    rank.win_lock(Lock::Exclusive, right, win).await?;
    rank.wait(&mut rank.rput(data.buf(), cell(right, 0), win)?).await?;
    rank.win_flush(right, win).await?;
    let mut requests = [
        rank.raccumulate(data.buf(), cell(right, 0), Op::SUM, win)?,
        rank.rget_accumulate(data.buf(), before.buf(), cell(right, 0), Op::SUM, win)?,
        rank.rput(data.buf(), cell(PROC_NULL, 0), win)?,
    ];
    expect.equal(rank.request_free(requests[0]), Err(Error::Request));
    rank.wait_all(&mut requests).await?;
    expect.equal(before.to_vec(), [8]);
    // The handle outlives the epoch and the window.
    let mut last = rank.rget(after.buf(), cell(right, 0), win)?;
    rank.win_unlock(right, win).await?;
    rank.win_free(win).await?;
    expect.equal(after.to_vec(), [12]);
    rank.wait(&mut last).await.map(drop)
}

async fn arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let (_, win) = integers(rank, 2).await?;
    let (pair, real) = (rank.array(&[1, 2]), rank.array(&[1f32; 3]));
    let (one, uncommitted) = (pair.buf().slice(..1), rank.type_contiguous(1, Datatype::I32)?);
    let own_op = rank.op_create(true, |_: &[i32], _| ())?;
    rank.win_lock_all(win).await?;
    expect.equal(rank.put(one, cell(2, 0), win), Err(Error::Rank));
    expect.equal(rank.put(one, cell(0, -1), win), Err(Error::Disp));
    expect.equal([2, i64::MAX].map(|index| rank.rget(one, cell(0, index), win)), [Err(Error::RmaRange); 2]);
    expect.equal(rank.put(pair.buf(), cell(0, 0), win), Err(Error::Truncate));
    expect.equal(rank.get(one, Remote::new(0, 0, 2, Datatype::I32), win), Err(Error::Truncate));
    expect.equal(rank.put(one, Remote::new(0, 0, 1, uncommitted), win), Err(Error::Type));
    for op in [own_op, Op::NO_OP, Op::NULL, Op::MAXLOC] {
        expect.equal(rank.raccumulate(one, cell(0, 0), op, win), Err(Error::Op));
    }
    let [a, b, c] = [0, 1, 2].map(|index| real.buf().slice(index..=index));
    expect.equal(rank.accumulate(a, cell(0, 0), Op::SUM, win), Err(Error::Type));
    expect.equal(rank.compare_and_swap(a, b, c, Remote::new(0, 0, 1, Datatype::F32), win), Err(Error::Type));
    expect.equal(rank.reduce_local(a, b, Op::REPLACE), Err(Error::Op));
    rank.win_unlock_all(win).await?;
    rank.type_free(uncommitted)?;
    rank.op_free(own_op)?;
    rank.win_free(win).await
}
