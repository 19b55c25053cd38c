//! Error paths of messages and collectives: the right error, and nothing of the runtime's left behind.

use smpi_core::collective::Blocks;
use smpi_core::{
    ANY_SOURCE, ANY_TAG, Buf, Check, Comm, Datatype, Error, Kind, Op, Rank, Request, Result, SendMode,
};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::ring::{Ring, SMALL_AND_LARGE, vectors_of};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("error/p2p_arguments").ranks([1, 2]).case(p2p_arguments),
        Scenario::new("error/collective_arguments").case(collective_arguments),
        Scenario::new("error/local_arguments").ranks([1]).case(local_arguments),
        Scenario::new("error/truncation").case_for_each(SMALL_AND_LARGE, truncation),
        Scenario::new("error/truncation_in_collective").ranks([2, 5]).case(truncation_in_collectives),
        Scenario::new("error/rank_gives_up").once().case(rank_gives_up),
        Scenario::new("error/rank_leaves_collective").ranks([2, 3]).once().case(rank_leaves_collective),
    ]
}

async fn p2p_arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let Ring { comm, vector, right, .. } = Ring::new(rank).await?;
    let (array, other) = (rank.array(&[0; 3]), rank.array(&[0; 3]));
    let buf = array.buf().typed(1, vector);
    let uncommitted = rank.type_contiguous(1, vector)?;

    expect.equal(rank.isend(buf, rank.size(), 0, comm), Err(Error::Rank));
    expect.equal(rank.isend(buf, ANY_SOURCE, 0, comm), Err(Error::Rank));
    expect.equal(rank.isend(buf, right, ANY_TAG, comm), Err(Error::Tag));
    expect.equal(rank.irecv(buf, right, -2, comm), Err(Error::Tag));
    expect.equal(rank.irecv(buf, right, 0, Comm::NULL), Err(Error::Comm));
    expect.equal(rank.send(buf.typed(1, uncommitted), right, 0, comm).await, Err(Error::Type));
    expect.equal(rank.send(buf.typed(1, Datatype::NULL), right, 0, comm).await, Err(Error::Type));
    expect.equal(rank.send(buf.typed(usize::MAX, vector), right, 0, comm).await, Err(Error::Count));
    expect.equal(rank.send(Buf::IN_PLACE, right, 0, comm).await, Err(Error::Buffer));
    expect.equal(rank.send_with(SendMode::Buffered, buf, right, 0, comm).await, Err(Error::Buffer));
    // The send half must not start when the receive half is invalid.
    expect.equal(rank.sendrecv((buf, right, 0), (other.buf(), rank.size(), 0), comm).await, Err(Error::Rank));
    expect.equal(rank.request_free(Request::NULL), Err(Error::Request));

    let mut persistent = rank.recv_init(buf, right, 0, comm)?;
    expect.equal(rank.cancel(persistent), Err(Error::Request));
    rank.start(persistent)?;
    expect.equal(rank.start(persistent), Err(Error::Request));
    rank.cancel(persistent)?;
    rank.wait(&mut persistent).await?;
    rank.request_free(persistent)?;

    let mut barrier = rank.ibarrier(comm)?;
    expect.equal([rank.cancel(barrier), rank.request_free(barrier)], [Err(Error::Request); 2]);
    rank.wait(&mut barrier).await?;
    [uncommitted, vector].into_iter().try_for_each(|datatype| rank.type_free(datatype))?;
    rank.comm_free(comm)
}

async fn collective_arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let ((input, output), comm) = (ring.arrays(rank.size()), ring.comm);
    let (send, receive) = (ring.buf(&input).slice(..1), ring.buf(&output).slice(..1));
    let too_many = Blocks::packed(receive, vec![1; rank.size() + 1]);

    expect.equal(rank.bcast(send, rank.size(), comm).await, Err(Error::Root));
    expect.equal(rank.ireduce(send, receive, Op::SUM, rank.size(), comm), Err(Error::Root));
    expect.equal(rank.bcast(Buf::IN_PLACE, 0, comm).await, Err(Error::Buffer));
    expect.equal(rank.allreduce(send, receive, Op::NULL, comm).await, Err(Error::Op));
    expect.equal(rank.iallreduce(send, receive, Op::MAXLOC, comm), Err(Error::Op));
    expect.equal(rank.allreduce(send, receive.slice(..0), Op::SUM, comm).await, Err(Error::Count));
    expect.equal(rank.allgatherv(send, too_many, comm).await, Err(Error::Count));
    expect.equal(rank.reduce_scatter(send, receive, &[], Op::SUM, comm).await, Err(Error::Count));
    expect.equal(rank.alltoall(send.typed(1, Datatype::NULL), receive, comm).await, Err(Error::Type));
    expect.equal(rank.barrier(Comm::NULL).await, Err(Error::Comm));
    // None of them counted as a call, so the ranks still agree on the next.
    rank.barrier(comm).await?;
    ring.free()
}

async fn local_arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let (two, one) = (rank.array(&[1, 2]), rank.array(&[3]));
    expect.equal(rank.reduce_local(two.buf(), one.buf(), Op::SUM), Err(Error::Count));
    // Few bytes, but the last of them lies past every address.
    let sparse = rank.type_create_resized(Datatype::I32, 0, i64::MAX / 2)?;
    rank.type_commit(sparse)?;
    expect.equal(rank.isend(two.buf().typed(8, sparse), 0, 0, rank.world()), Err(Error::Count));
    rank.buffer_attach(100)?;
    expect.equal(rank.buffer_attach(100), Err(Error::Buffer));
    rank.buffer_detach().await?;
    rank.type_free(sparse)
}

async fn truncation(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let ((outgoing, _), (_, incoming)) = (ring.arrays(count + 1), ring.arrays(count));
    let receive = rank.irecv(ring.buf(&incoming), ring.left, 0, ring.comm)?;
    let mut requests = [rank.isend(ring.buf(&outgoing), ring.right, 0, ring.comm)?, receive];
    ring.free()?;
    let errors = rank
        .wait_all(&mut requests)
        .await
        .map_err(|failed| failed.statuses.iter().map(|status| status.error).collect());
    expect.equal(errors, Err(vec![None, Some(Error::Truncate)]));
    expect.equal(requests, [Request::NULL; 2]);
    expect.that(incoming.to_vec() == vectors_of(ring.left, count), "what fits arrives");
    Ok(())
}

/// The last rank disagrees on the count. Whoever receives too much gets the error, and nobody hangs.
async fn truncation_in_collectives(rank: &Rank, expect: &Expect) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let ((input, output), comm) = (ring.arrays(3 * rank.size()), ring.comm);
    let (is_first, is_last) = (rank.index() == 0, rank.index() == rank.size() - 1);
    let truncated_if = |condition| if condition { Err(Error::Truncate) } else { Ok(()) };
    let (send, receive) = (ring.buf(&input), ring.buf(&output));
    let (fewer, more) = (2 - usize::from(is_last), 2 + usize::from(is_last));

    expect.equal(rank.bcast(receive.slice(..fewer), 0, comm).await, truncated_if(is_last));
    expect.equal(rank.gather(send.slice(..more), receive.slice(..2), 0, comm).await, truncated_if(is_first));
    expect.equal(
        rank.reduce(send.slice(..more), receive.slice(..2), Op::SUM, 0, comm).await,
        truncated_if(is_first),
    );
    expect.equal(rank.allgather(send.slice(..more), receive.slice(..2), comm).await, Err(Error::Truncate));
    let mut request = rank.iscatter(send.slice(..2), receive.slice(..fewer), 0, comm)?;
    ring.free()?;
    expect.equal(rank.wait(&mut request).await.map(drop), truncated_if(is_last));
    Ok(())
}

/// What it still held is the program's leak, and nothing else is left.
async fn rank_gives_up(rank: &Rank, expect: &Expect) -> Result<()> {
    if rank.index() == 0 {
        expect.failure();
        expect.finding_on_next_line(Check::Leak, Kind::Datatype);
        let datatype = rank.type_contiguous(2, Datatype::I32)?;
        rank.send(Buf::NULL.typed(0, datatype), 0, 0, rank.comm_self()).await?;
    }
    Ok(())
}

async fn rank_leaves_collective(rank: &Rank, expect: &Expect) -> Result<()> {
    if rank.index() == rank.size() - 1 {
        return Ok(());
    }
    expect.finding_at(Default::default(), Check::Deadlock, Kind::Request);
    rank.barrier(rank.world()).await
}
