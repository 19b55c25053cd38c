//! Intercommunicators between the even and the odd ranks.

use smpi_core::collective::Blocks;
use smpi_core::{
    ANY_SOURCE, Buf, Comm, Comparison, Datatype, Error, Info, Op, PROC_NULL, ROOT, Rank, Result,
};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::communicators::check;
use super::{group_of, members_of, sum};

pub(super) fn cases() -> Vec<Case> {
    let scenario = |name| Scenario::new(name).ranks([2, 5]);
    vec![
        scenario("intercomm/messages").case(messages),
        scenario("intercomm/merge").case(merge),
        scenario("intercomm/constructors").ranks([5]).case(constructors),
        scenario("intercomm/barrier").case(barrier),
        scenario("intercomm/rooted").case(rooted),
        scenario("intercomm/unrooted").case(unrooted),
        scenario("intercomm/counted").case(counted),
        scenario("error/intercomm_arguments").case(arguments),
    ]
}

pub(crate) struct Halves {
    pub(crate) comm: Comm,
    /// World ranks.
    local: Vec<usize>,
    pub(crate) remote: Vec<usize>,
}

impl Halves {
    pub(crate) async fn new(rank: &Rank) -> Result<Halves> {
        let parity = rank.index() % 2;
        let half = rank.comm_split(rank.world(), Some(parity as u32), 0).await?.ok_or(Error::Comm)?;
        let (local, remote): (Vec<_>, Vec<_>) = (0..rank.size()).partition(|other| other % 2 == parity);
        let comm = rank
            .intercomm_create((half, local.len() - 1), (rank.world(), remote[remote.len() - 1]), 3)
            .await?;
        rank.comm_free(half).map(|()| Halves { comm, local, remote })
    }

    fn remote_values(&self, value: impl Fn(i32) -> i32) -> Vec<i32> {
        self.remote.iter().map(|&member| value(member as i32)).collect()
    }
}

async fn messages(rank: &Rank, expect: &Expect) -> Result<()> {
    let Halves { comm, local, remote } = Halves::new(rank).await?;
    expect.equal((rank.comm_test_inter(comm)?, rank.comm_rank(comm)?), (true, rank.index() / 2));
    expect.equal((rank.comm_size(comm)?, rank.comm_remote_size(comm)?), (local.len(), remote.len()));
    expect.equal(&members_of(rank, rank.comm_remote_group(comm)?)?, &remote);
    let (own, heard) = (rank.array(&[rank.index() as u64]), rank.array(&[0u64]));
    let mut send = rank.isend(own.buf(), 0, 0, comm)?;
    for _ in remote.iter().filter(|_| rank.index() < 2) {
        let status = rank.recv(heard.buf(), ANY_SOURCE, 0, comm).await?;
        expect.equal(heard.to_vec(), [remote[status.source] as u64]);
    }
    rank.comm_free(comm)?;
    rank.wait(&mut send).await.map(drop)
}

async fn merge(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = Halves::new(rank).await?.comm;
    let (evens, odds): (Vec<_>, Vec<_>) = (0..rank.size()).partition(|other| other % 2 == 0);
    let odds_first = rank.intercomm_merge(comm, evens.contains(&rank.index())).await?;
    let tied = rank.intercomm_merge(comm, true).await?;
    rank.comm_free(comm)?;
    check(rank, expect, Some(odds_first), &[&odds[..], &evens].concat()).await?;
    check(rank, expect, Some(tied), &[evens, odds].concat()).await
}

async fn constructors(rank: &Rank, expect: &Expect) -> Result<()> {
    let Halves { comm, remote, .. } = Halves::new(rank).await?;
    let own = rank.index();
    let (copy, (later, mut request)) = (rank.comm_dup(comm).await?, rank.comm_idup(comm)?);
    expect.equal(
        [rank.comm_compare(comm, copy)?, rank.comm_compare(comm, rank.world())?],
        [Comparison::Congruent, Comparison::Unequal],
    );
    // Rank 4's colour has no member in the other group.
    let pair = rank.comm_split(comm, Some(own as u32 / 2), 0).await?;
    let group = group_of(rank, comm, &[1])?;
    let seconds = rank.comm_create(comm, group).await?;
    rank.group_free(group)?;
    rank.comm_free(comm)?;
    rank.wait(&mut request).await?;

    let everyone = Some(remote.iter().sum());
    let partner = |is_member: bool| is_member.then_some(own ^ 1);
    for (made, total) in [
        (Some(copy), everyone),
        (Some(later), everyone),
        (pair, partner(own < 4)),
        (seconds, partner(own / 2 == 1)),
    ] {
        expect.equal(made.is_some(), total.is_some());
        if let Some(made) = made {
            expect.equal(Some(sum(rank, own, made).await?), total);
            rank.comm_free(made)?;
        }
    }
    Ok(())
}

async fn barrier(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = Halves::new(rank).await?.comm;
    for late in 0..rank.size() {
        let start = rank.time();
        rank.sleep(if rank.index() == late { 10.0 } else { 0.0 }).await;
        rank.barrier(comm).await?;
        expect.that(rank.time() > start + 9.0, "no rank leaves before the last has come");
    }
    rank.comm_free(comm)
}

/// World rank 0 is the root. Buffers that do not matter on a rank are invalid there.
async fn rooted(rank: &Rank, expect: &Expect) -> Result<()> {
    let halves = Halves::new(rank).await?;
    let (own, comm) = (rank.index() as i32, halves.comm);
    let root = if own == 0 {
        ROOT
    } else if own % 2 == 0 {
        PROC_NULL
    } else {
        0
    };
    let (one, all) = (rank.array(&[own + 7]), rank.array(&vec![0; halves.remote.len()]));
    let only = |matters: bool, buf: Buf| if matters { buf } else { Buf::NULL.typed(1, Datatype::NULL) };
    let (leaf, blocks) = (only(root == 0, one.buf()), only(root == ROOT, all.buf().slice(..1)));

    rank.reduce(leaf, blocks, if root == PROC_NULL { Op::NULL } else { Op::SUM }, root, comm).await?;
    let total = all.to_vec()[0];
    rank.wait(&mut rank.igather(leaf, blocks, root, comm)?).await?;
    if root == ROOT {
        let given = halves.remote_values(|member| member + 7);
        expect.equal((total, all.to_vec()), (given.iter().sum(), given));
        all.set(&halves.remote_values(|member| -member));
    }
    rank.scatter(blocks, leaf, root, comm).await?;
    expect.equal(one.to_vec(), [if root == 0 { -own } else { own + 7 }]);
    let mut request = rank.ibcast(only(root != PROC_NULL, one.buf()), root, comm)?;
    rank.comm_free(comm)?;
    rank.wait(&mut request).await?;
    expect.equal(one.to_vec(), [if root == PROC_NULL { own + 7 } else { 7 }]);
    Ok(())
}

async fn unrooted(rank: &Rank, expect: &Expect) -> Result<()> {
    let halves = Halves::new(rank).await?;
    let (own, comm, position) = (rank.index() as i32, halves.comm, rank.index() / 2);
    let (send, all) =
        (rank.array(&[0, 1, 2, 3, 4, 5].map(|at| 10 * own + at)), rank.array(&vec![0; halves.remote.len()]));
    let (first, blocks) = (send.buf().slice(..1), all.buf().slice(..1));
    rank.allgather(first, blocks, comm).await?;
    expect.equal(all.to_vec(), halves.remote_values(|member| 10 * member));
    rank.wait(&mut rank.ialltoall(first, blocks, comm)?).await?;
    expect.equal(all.to_vec(), halves.remote_values(|member| 10 * member + position as i32));

    // Each group shares out six sums in its own way.
    let count = 6 / halves.local.len();
    let share = rank.array(&vec![0; count]);
    rank.reduce_scatter_block(send.buf(), share.buf(), Op::SUM, comm).await?;
    let total = |at: usize| halves.remote_values(|member| 10 * member + at as i32).iter().sum();
    expect.equal(share.to_vec(), (position * count..).take(count).map(total).collect::<Vec<i32>>());
    rank.comm_free(comm)
}

/// The forms that take a count for each rank. World rank 0 is the root.
async fn counted(rank: &Rank, expect: &Expect) -> Result<()> {
    let halves = Halves::new(rank).await?;
    let (own, comm, peers) = (rank.index() as i32, halves.comm, halves.remote.len());
    let root = match own {
        0 => ROOT,
        _ if own % 2 == 0 => PROC_NULL,
        _ => 0,
    };
    let (one, all, back) = (rank.array(&[own]), rank.array(&vec![own; peers]), rank.array(&vec![-1; peers]));
    let blocks = |buf| Blocks::packed(buf, vec![1; peers]);
    rank.alltoallv(blocks(all.buf()), blocks(back.buf()), comm).await?;
    expect.equal(back.to_vec(), halves.remote_values(|member| member));
    rank.alltoallw(blocks(back.buf()), blocks(all.buf()), comm).await?;
    expect.equal(all.to_vec(), vec![own; peers]);
    rank.gatherv(one.buf(), blocks(all.buf()), root, comm).await?;
    one.set(&[-1]);
    rank.scatterv(blocks(all.buf()), one.buf(), root, comm).await?;
    expect.equal(one.to_vec(), [if root == 0 { own } else { -1 }]);
    rank.comm_free(comm)
}

async fn arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let (world, Halves { comm, remote, .. }) = (rank.world(), Halves::new(rank).await?);
    let data = rank.array(&[0]);
    expect.equal(rank.isend(Buf::NULL, remote.len(), 0, comm), Err(Error::Rank));
    expect.equal(rank.bcast(data.buf(), remote.len(), comm).await, Err(Error::Root));
    expect.equal(rank.bcast(data.buf(), ROOT, world).await, Err(Error::Root));
    expect.equal(rank.allreduce(Buf::IN_PLACE, data.buf(), Op::SUM, comm).await, Err(Error::Buffer));
    expect.equal(rank.iscan(Buf::NULL, Buf::NULL, Op::SUM, comm), Err(Error::Comm));
    expect.equal(rank.cart_create(comm, &[]).await, Err(Error::Comm));
    expect.equal(rank.win_create_dynamic(Info::NULL, comm).await, Err(Error::Comm));
    expect.equal(rank.intercomm_merge(world, true).await, Err(Error::Comm));
    expect.equal(rank.comm_remote_size(world), Err(Error::Comm));
    // The groups overlap; then the leader alone has a bad argument, and tells the others.
    expect.equal(rank.intercomm_create((world, 0), (world, 0), 0).await, Err(Error::Comm));
    let error = if rank.index() == 0 { Error::Rank } else { Error::Other };
    expect.equal(rank.intercomm_create((world, 0), (world, rank.size()), 0).await, Err(error));
    let error = if rank.index() == 0 { Error::Tag } else { Error::Other };
    expect.equal(rank.intercomm_create((world, 0), (world, 1), -1).await, Err(error));
    rank.comm_free(comm)
}
