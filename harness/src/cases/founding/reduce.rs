//! Faults of the reduce algorithms `scatter_gather` and `arrival_pattern_aware`.

use smpi_core::{ANY_SOURCE, ANY_TAG, Buf, Comm, Datatype, Error, Op, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::founding;
use crate::cases::ops::{self, concatenation, digits_up_to};
use crate::cases::ring::{Ring, UNTOUCHED};

/// Counts that take the short and the pipelined branch of `arrival_pattern_aware`.
const SHORT_AND_PIPELINED: [usize; 2] = [1, 4096];

pub(super) fn scatter_gather(id: &str) -> Scenario {
    founding(id).settings("smpi/reduce:scatter_gather")
}

pub(super) fn arrival_aware(id: &str) -> Scenario {
    founding(id).settings("smpi/reduce:arrival_pattern_aware")
}

pub(super) fn cases() -> Vec<Case> {
    let both = |id| [scatter_gather(id), arrival_aware(id).ranks([3])];
    let [written, also_written] =
        both("nonroot-recvbuf-written").map(|scenario| scenario.case_for_each(OffRoot::BOTH, of_two));
    vec![
        scatter_gather("nonroot-recvbuf-leak").case_for_each([OffRoot::Null], of_two),
        written.and(also_written),
        scatter_gather("padded-count-truncation").ranks([3]).case_for_each([1, 2], on_world),
        scatter_gather("raw-copy-of-user-buffer").case(in_place_and_with_holes),
        arrival_aware("probe-wrong-comm").ranks([2, 4]).case_for_each(SHORT_AND_PIPELINED, on_dup_and_split),
        arrival_aware("collective-tag-clash").case_for_each(SHORT_AND_PIPELINED, beside_user_messages),
        founding("poll-without-time")
            .settings("smpi/reduce:arrival_pattern_aware smpi/iprobe:0")
            .case_for_each(SHORT_AND_PIPELINED, with_late_peer),
        arrival_aware("private-reduction").case(async |rank, expect| {
            ops::predefined(rank, expect).await?;
            in_place_and_with_holes(rank, expect).await
        }),
        arrival_aware("unchecked-allocation").case(beyond_memory),
        arrival_aware("arrival-order-noncommutative").ranks([3]).case_for_each([1, 2], in_rank_order),
        arrival_aware("fixed-algorithm-limits")
            .case(of_long_elements)
            .and(arrival_aware("").ranks([1025]).once().fixed_schedule().case_for_each([1], on_world)),
    ]
}

#[derive(Clone, Copy, Debug)]
enum OffRoot {
    Null,
    Sentinels,
}

impl OffRoot {
    const BOTH: [OffRoot; 2] = [OffRoot::Null, OffRoot::Sentinels];
}

/// Sums `count` ints to rank 0 of `comm`, and checks every rank's receive buffer.
async fn sum(rank: &Rank, expect: &Expect, comm: Comm, count: usize, off_root: OffRoot) -> Result<()> {
    let (own, size) = (rank.comm_rank(comm)? as i32, rank.comm_size(comm)? as i32);
    let (input, output) = (rank.array(&vec![own + 1; count]), rank.array(&vec![UNTOUCHED; count + 1]));
    let receive = match off_root {
        OffRoot::Null if own > 0 => Buf::NULL,
        _ => output.buf().slice(..count),
    };
    rank.reduce(input.buf(), receive, Op::SUM, 0, comm).await?;
    let mut expected = vec![if own == 0 { size * (size + 1) / 2 } else { UNTOUCHED }; count];
    expected.push(UNTOUCHED);
    expect.that(output.to_vec() == expected, "the root has the sum, and no other word is written");
    Ok(())
}

async fn of_two(rank: &Rank, expect: &Expect, off_root: OffRoot) -> Result<()> {
    sum(rank, expect, rank.world(), 2, off_root).await
}

pub(super) async fn on_world(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    sum(rank, expect, rank.world(), count, OffRoot::Sentinels).await
}

async fn in_place_and_with_holes(rank: &Rank, expect: &Expect) -> Result<()> {
    let is_root = rank.index() == 0;
    let number = rank.array(&[20 + rank.index() as i32]);
    rank.reduce(if is_root { Buf::IN_PLACE } else { number.buf() }, number.buf(), Op::SUM, 0, rank.world())
        .await?;
    expect.equal(number.to_vec(), [if is_root { 41 } else { 21 }]);

    let ring = Ring::new(rank).await?;
    let product =
        rank.op_create(true, |left: &[i32], right| left.iter().zip(right).for_each(|(a, b)| *b *= a))?;
    let (input, output) = (rank.array(&[3, 99, 5]), rank.array(&[UNTOUCHED; 3]));
    rank.reduce(ring.buf(&input), ring.buf(&output), product, 0, ring.comm).await?;
    expect.equal(output.to_vec(), if is_root { [9, UNTOUCHED, 25] } else { [UNTOUCHED; 3] });
    rank.op_free(product)?;
    ring.free()
}

async fn on_dup_and_split(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let dup = rank.comm_dup(rank.world()).await?;
    let half = rank.comm_split(rank.world(), Some(rank.index() as u32 % 2), 0).await?;
    for comm in half.into_iter().chain([dup]) {
        sum(rank, expect, comm, count, OffRoot::Null).await?;
        rank.comm_free(comm)?;
    }
    Ok(())
}

/// A user's wildcard receive must not take an announcement, nor a user's message count as one.
async fn beside_user_messages(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let (world, byte) = (rank.world(), rank.array(&[rank.index() as u8 * 42]));
    if rank.index() == 0 {
        let mut early_receive = rank.irecv(byte.buf(), ANY_SOURCE, ANY_TAG, world)?;
        on_world(rank, expect, count).await?;
        expect.equal((rank.wait(&mut early_receive).await?.tag, byte.to_vec()), (50, vec![42]));
        on_world(rank, expect, count).await?;
        return rank.recv(byte.buf(), 1, 50, world).await.map(drop);
    }
    on_world(rank, expect, count).await?;
    rank.send(byte.buf(), 0, 50, world).await?;
    let mut early_send = rank.isend(byte.buf(), 0, 50, world)?;
    rank.sleep(0.01).await;
    on_world(rank, expect, count).await?;
    rank.wait(&mut early_send).await.map(drop)
}

async fn with_late_peer(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let start = rank.time();
    rank.compute(1e9 * rank.index() as f64).await;
    on_world(rank, expect, count).await?;
    expect.that(
        (0.9..1.5).contains(&(rank.time() - start)),
        "polling lets the peer's second pass, and little more",
    );
    Ok(())
}

/// An element that names one word 2^40 times: it fits in the program, but no copy of its data fits in memory.
async fn beyond_memory(rank: &Rank, expect: &Expect) -> Result<()> {
    let word = rank.array(&[1]);
    let huge = rank.type_create_hvector(1 << 40, 1, 0, Datatype::I32)?;
    rank.type_commit(huge)?;
    let output = rank.array(&[0]);
    let result =
        rank.reduce(word.buf().typed(1, huge), output.buf().typed(1, huge), Op::SUM, 0, rank.world()).await;
    expect.equal(result, Err(Error::NoMemory));
    rank.type_free(huge)
}

async fn in_rank_order(rank: &Rank, expect: &Expect, late_rank: usize) -> Result<()> {
    let (op, digit, number) =
        (concatenation(rank)?, rank.array(&[rank.index() as u64 + 1]), rank.array(&[0u64]));
    rank.sleep(if rank.index() == late_rank { 0.1 } else { 0.0 }).await;
    rank.reduce(digit.buf(), number.buf(), op, 0, rank.world()).await?;
    expect.equal(number.to_vec(), [if rank.index() == 0 { digits_up_to(rank.size()) } else { 0 }]);
    rank.op_free(op)
}

/// Each element is longer than a segment.
async fn of_long_elements(rank: &Rank, expect: &Expect) -> Result<()> {
    let long = rank.type_contiguous(2049, Datatype::I32)?;
    rank.type_commit(long)?;
    let (input, output) = (rank.array(&[3; 2 * 2049]), rank.array(&[0; 2 * 2049]));
    rank.reduce(input.buf().typed(2, long), output.buf().typed(2, long), Op::SUM, 0, rank.world()).await?;
    expect.that(rank.index() > 0 || output.to_vec() == [6; 2 * 2049], "the root has the sum");
    rank.type_free(long)
}
