//! Communicators: as carriers of messages and collectives, and as parents of other objects.

use smpi_core::collective::Blocks;
use smpi_core::{ANY_SOURCE, ANY_TAG, Buf, Comm, Comparison, Error, Info, Op, Rank, Result, SendMode};
use smpi_leakcheck::{Case, Expect};

use super::{repeat, scenario};
use crate::cases::objects::intercommunicators::Halves;
use crate::cases::objects::sum;
use crate::cases::ring::{Ring, vectors_of};

pub(super) fn cases() -> Vec<Case> {
    vec![
        scenario("comm_messages").traced().case(async |rank, expect| on_ring(rank, expect, messages).await),
        scenario("comm_collectives")
            .ranks([4])
            .hosts([0, 0, 1, 1])
            .case(async |rank, expect| on_ring(rank, expect, collectives).await),
        scenario("comm_parent").case(parent),
        scenario("intercomm").case(intercommunicator),
        scenario("topology").case(topologies),
    ]
}

async fn on_ring(
    rank: &Rank,
    expect: &Expect,
    step: impl AsyncFn(&Ring, &Expect, i32) -> Result<()>,
) -> Result<()> {
    let ring = Ring::new(rank).await?;
    repeat(rank, async |number| step(&ring, expect, number).await).await?;
    ring.free()
}

/// Every way to send, match and receive.
pub(crate) async fn messages(ring: &Ring<'_>, expect: &Expect, tag: i32) -> Result<()> {
    let Ring { rank, comm, left, right, .. } = *ring;
    let (outgoing, incoming) = ring.arrays(1);
    let (data, room) = (ring.buf(&outgoing), ring.buf(&incoming));
    for (from, wanted) in [(left, tag), (ANY_SOURCE, tag), (left, ANY_TAG), (ANY_SOURCE, ANY_TAG)] {
        // The receive comes first, then the message does.
        let mut receive = rank.irecv(room, from, wanted, comm)?;
        rank.barrier(comm).await?;
        rank.send_with(SendMode::Ready, data, right, tag, comm).await?;
        rank.wait(&mut receive).await?;
        let mut send = rank.isend_with(SendMode::Synchronous, data, right, tag, comm)?;
        rank.probe(from, wanted, comm).await?;
        expect.equal(rank.recv(room, from, wanted, comm).await?.tag, tag);
        rank.wait(&mut send).await?;
    }
    rank.request_free(rank.isend(data, right, tag, comm)?)?;
    rank.mrecv(room, rank.mprobe(left, tag, comm).await?.0).await?;
    rank.sendrecv((data, right, tag), (room, left, tag), comm).await?;
    expect.equal(incoming.to_vec(), vectors_of(left, 1));
    rank.sendrecv_replace(room, (left, tag), (right, tag), comm).await?;

    let unused = 1000 + tag;
    expect.equal(rank.iprobe(left, unused, comm).await?, None);
    expect.equal(rank.improbe(ANY_SOURCE, unused, comm).await?, None);
    let mut unmatched = [rank.irecv(room, left, unused, comm)?, rank.isend(data, right, 2 * unused, comm)?];
    unmatched.iter().try_for_each(|&request| rank.cancel(request))?;
    Ok(rank.wait_all(&mut unmatched).await.map(drop)?)
}

/// Every collective, blocking and not.
pub(crate) async fn collectives(ring: &Ring<'_>, expect: &Expect, step: i32) -> Result<()> {
    let rank = ring.rank;
    let ((input, output), root) = (ring.arrays(rank.size()), step as usize % rank.size());
    let (send, receive, comm) = (ring.buf(&input).slice(..1), ring.buf(&output).slice(..1), ring.comm);
    let blocks = |first| Blocks::packed(first, vec![1; rank.size()]);
    macro_rules! in_both_forms {
            ($($blocking:ident, $immediate:ident($($argument:expr),*);)*) => {$(
                rank.$blocking($($argument,)* comm).await?;
                rank.wait(&mut rank.$immediate($($argument,)* comm)?).await?;
            )*};
        }
    in_both_forms! {
        barrier, ibarrier();
        bcast, ibcast(receive, root);
        reduce, ireduce(send, receive, Op::MAX, root);
        allreduce, iallreduce(Buf::IN_PLACE, receive, Op::MAX);
        scan, iscan(send, receive, Op::MAX);
        exscan, iexscan(send, receive, Op::MAX);
        reduce_scatter_block, ireduce_scatter_block(send, receive, Op::MAX);
        gather, igather(send, receive, root);
        gatherv, igatherv(send, blocks(receive), root);
        scatter, iscatter(send, receive, root);
        scatterv, iscatterv(blocks(send), receive, root);
        alltoall, ialltoall(send, receive);
        alltoallv, ialltoallv(blocks(send), blocks(receive));
        alltoallw, ialltoallw(blocks(send), blocks(receive));
        allgatherv, iallgatherv(send, blocks(receive));
        allgather, iallgather(send, receive);
    }
    expect.equal(output.to_vec(), Vec::from_iter((0..rank.size()).flat_map(|from| vectors_of(from, 1))));
    Ok(())
}

async fn parent(rank: &Rank, expect: &Expect) -> Result<()> {
    let (comm, info) = (rank.comm_dup(rank.world()).await?, rank.info_create()?);
    repeat(rank, async |step| {
        rank.info_set(info, "step", &step.to_string())?;
        rank.comm_set_info(comm, info)?;
        rank.info_free(rank.comm_get_info(comm)?)?;
        rank.comm_set_name(comm, &step.to_string())?;
        let group = rank.comm_group(comm)?;
        let children = [
            rank.comm_dup_with_info(comm, info).await.map(Some)?,
            rank.comm_split_type(comm, Some(step)).await?,
            rank.comm_create_group(comm, group, step).await?,
            rank.cart_create(comm, &[(2, true)]).await?,
            rank.graph_create(comm, &[vec![1], vec![0]]).await?,
            rank.dist_graph_create(comm, &[(rank.index(), 0, 1)], true).await.map(Some)?,
        ];
        rank.group_free(group)?;
        children.into_iter().flatten().try_for_each(|child| rank.comm_free(child))?;
        rank.win_free(rank.win_create_dynamic(Info::NULL, comm).await?).await?;
        copy_and_free(rank, expect, comm, step).await
    })
    .await?;
    rank.info_free(info)?;
    rank.comm_free(comm)
}

/// The constructors that any communicator can be the parent of.
async fn copy_and_free(rank: &Rank, expect: &Expect, comm: Comm, step: i32) -> Result<()> {
    let ((later, mut request), group) = (rank.comm_idup(comm)?, rank.comm_group(comm)?);
    rank.wait(&mut request).await?;
    let copies = [
        later,
        rank.comm_dup(comm).await?,
        rank.comm_split(comm, Some(step as u32), 0).await?.ok_or(Error::Comm)?,
        rank.comm_create(comm, group).await?.ok_or(Error::Comm)?,
    ];
    for copy in copies {
        expect.equal(rank.comm_compare(comm, copy)?, Comparison::Congruent);
        rank.comm_free(copy)?;
    }
    rank.group_free(group)
}

async fn intercommunicator(rank: &Rank, expect: &Expect) -> Result<()> {
    let Halves { comm, remote, .. } = Halves::new(rank).await?;
    let (own, bridge) = (rank.comm_dup(rank.comm_self()).await?, rank.comm_dup(rank.world()).await?);
    repeat(rank, async |step| {
        expect.equal(sum(rank, rank.index(), comm).await?, remote.iter().sum::<usize>());
        if rank.index() < 2 {
            rank.sendrecv((Buf::NULL, 0, step), (Buf::NULL, 0, step), comm).await?;
            rank.comm_free(rank.intercomm_create((own, 0), (bridge, 1 - rank.index()), step).await?)?;
        }
        rank.wait(&mut rank.ibarrier(comm)?).await?;
        rank.group_free(rank.comm_remote_group(comm)?)?;
        rank.comm_free(rank.intercomm_merge(comm, false).await?)?;
        copy_and_free(rank, expect, comm, step).await
    })
    .await?;
    [comm, own, bridge].into_iter().try_for_each(|comm| rank.comm_free(comm))
}

/// Each is a ring on three ranks.
async fn topologies(rank: &Rank, expect: &Expect) -> Result<()> {
    let (world, own) = (rank.world(), rank.index());
    let nodes = [vec![2, 1], vec![0, 2], vec![1, 0]];
    let edges = [0, 1].map(|side| (nodes[own][side], 1));
    let comms @ [grid, graph, distributed] = [
        rank.cart_create(world, &[(3, true)]).await?.ok_or(Error::Comm)?,
        rank.graph_create(world, &nodes).await?.ok_or(Error::Comm)?,
        rank.dist_graph_create_adjacent(world, &edges, &edges, true).await?,
    ];
    let (told, heard) = (rank.array(&[own as u64; 2]), rank.array(&[0u64; 2]));
    let (send, receive) = (told.buf().slice(..1), heard.buf().slice(..1));
    repeat(rank, async |step| {
        expect.equal(rank.cart_shift(grid, 0, 1)?, (nodes[own][0], nodes[own][1]));
        expect.equal(rank.cart_rank(grid, &[3 * i64::from(step)])?, 0);
        expect.equal(&rank.graph_neighbors(graph, own)?, &nodes[own]);
        expect.equal(rank.dist_graph_neighbors(distributed)?.sources, edges);
        rank.comm_free(rank.cart_sub(grid, &[true]).await?)?;
        for comm in comms {
            rank.neighbor_allgather(send, receive, comm).await?;
            rank.wait(&mut rank.ineighbor_alltoall(send, receive, comm)?).await?;
            expect.equal(heard.to_vec(), edges.map(|(peer, _)| peer as u64));
            rank.comm_free(rank.comm_dup(comm).await?)?;
        }
        Ok(())
    })
    .await?;
    comms.into_iter().try_for_each(|comm| rank.comm_free(comm))
}
