//! Grids and graphs, and the collectives along their edges.

use smpi_core::collective::Blocks;
use smpi_core::{Buf, Comm, Datatype, Error, PROC_NULL, Rank, Result, Topology};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::communicators::check;
use crate::cases::ring::{Ring, SMALL_AND_LARGE, UNTOUCHED, vectors_of};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("topo/dims_create").ranks([1]).once().fixed_schedule().case(dims_create),
        Scenario::new("topo/cartesian").ranks([6, 7]).case(cartesian),
        Scenario::new("topo/graph").ranks([3, 4]).case(graph),
        Scenario::new("topo/dist_graph").ranks([1, 2, 4]).case(dist_graph),
        Scenario::new("topo/neighbor_alltoall").case(neighbor_alltoall),
        Scenario::new("topo/ineighbor_allgather").case_for_each(SMALL_AND_LARGE, ineighbor_allgather),
        Scenario::new("error/topo_arguments").ranks([2]).case(arguments),
    ]
}

async fn dims_create(rank: &Rank, expect: &Expect) -> Result<()> {
    let filled = |nodes, mut lengths: Vec<usize>| rank.dims_create(nodes, &mut lengths).map(|()| lengths);
    expect.equal(filled(6, vec![0, 3, 0])?, [2, 3, 1]);
    expect.equal(filled(1, vec![]), Ok(vec![]));
    expect.equal(filled(1 << 30, vec![0; 40])?, [vec![2; 30], vec![1; 10]].concat());
    expect.equal(filled(2_095_133_040, vec![0; 8])?.iter().product::<usize>(), 2_095_133_040);
    expect.equal(
        [filled(7, vec![0, 3]), filled(6, vec![3]), filled(0, vec![0])],
        [const { Err(Error::Dims) }; 3],
    );
    for nodes in 1..400 {
        let lengths = filled(nodes as u32, vec![0; 3])?;
        let triples = (1..=nodes).flat_map(|a| (1..=a).map(move |b| (a, b, nodes / (a * b))));
        let best = triples.filter(|&(a, b, c)| c <= b && a * b * c == nodes).min_by_key(|&(a, _, c)| a - c);
        expect.equal(Some((lengths[0], lengths[1], lengths[2])), best);
    }
    Ok(())
}

async fn cartesian(rank: &Rank, expect: &Expect) -> Result<()> {
    let (own, dimensions) = (rank.index(), [(2, false), (3, true)]);
    expect.equal(rank.cart_map(rank.world(), &dimensions)?, (own < 6).then_some(own));
    let Some(first) = rank.cart_create(rank.world(), &dimensions).await? else {
        expect.equal(own, 6);
        return Ok(());
    };
    let (grid, part) = (rank.comm_dup(first).await?, rank.comm_split(first, Some(0), 0).await?);
    rank.comm_free(first)?;
    expect.equal(rank.topo_test(grid)?, Some(Topology::Cartesian));
    expect.equal(rank.topo_test(part.ok_or(Error::Comm)?)?, None);
    check(rank, expect, part, &[0, 1, 2, 3, 4, 5]).await?;

    let (row, column) = (own / 3, own % 3);
    expect.equal(rank.cart_coords(grid, own)?, [row, column]);
    expect.equal([rank.cart_rank(grid, &[1, -1]), rank.cart_rank(grid, &[2, 0])], [Ok(5), Err(Error::Arg)]);
    expect.equal(
        rank.cart_shift(grid, 0, 1)?,
        if row == 0 { (PROC_NULL, own + 3) } else { (column, PROC_NULL) },
    );
    expect.equal(rank.cart_shift(grid, 1, 4)?, (row * 3 + (column + 2) % 3, row * 3 + (column + 1) % 3));
    let (line, point) = (rank.cart_sub(grid, &[true, false]).await?, rank.cart_sub(grid, &[false; 2]).await?);
    rank.comm_free(grid)?;
    expect.equal([rank.cart_get(line)?, rank.cart_get(point)?], [vec![(2, false)], vec![]]);
    check(rank, expect, Some(line), &[column, column + 3]).await?;
    check(rank, expect, Some(point), &[own]).await
}

async fn graph(rank: &Rank, expect: &Expect) -> Result<()> {
    let (own, nodes) = (rank.index(), [vec![2, 1, 1], vec![0, 0], vec![0]]);
    expect.equal(rank.graph_map(rank.world(), &nodes)?, (own < 3).then_some(own));
    let graph = rank.graph_create(rank.world(), &nodes).await?;
    if let Some(graph) = graph {
        expect.equal(rank.graph_get(graph)?, &nodes);
        expect.equal(rank.graph_neighbors(graph, 1)?, [0, 0]);
        let heard = rank.array(&vec![9; nodes[own].len()]);
        let blocks = Blocks::packed(heard.buf(), vec![1; nodes[own].len()]);
        rank.neighbor_allgatherv(rank.array(&[own as u64]).buf(), blocks, graph).await?;
        expect.equal(heard.to_vec(), nodes[own].iter().map(|&node| node as u64).collect::<Vec<_>>());
    }
    check(rank, expect, graph, &[0, 1, 2]).await
}

/// A star from rank 0, given once by each end and once by the last rank alone.
async fn dist_graph(rank: &Rank, expect: &Expect) -> Result<()> {
    let (own, size, world) = (rank.index(), rank.size(), rank.world());
    let sources: Vec<_> = (own > 0).then_some((0, own as u32)).into_iter().collect();
    let destinations: Vec<_> = (1..size).filter(|_| own == 0).map(|leaf| (leaf, leaf as u32)).collect();
    let edges: Vec<_> = (1..size).filter(|_| own == size - 1).map(|leaf| (0, leaf, leaf as u32)).collect();
    let adjacent = rank.dist_graph_create_adjacent(world, &sources, &destinations, true).await?;
    for star in [adjacent, rank.dist_graph_create(world, &edges, true).await?] {
        let neighbors = rank.dist_graph_neighbors(star)?;
        expect.equal((&neighbors.sources, &neighbors.destinations), (&sources, &destinations));
        let (gifts, gift) = (rank.array(&[10, 20, 30]), rank.array(&[0]));
        let send = Blocks::separate((0..destinations.len()).map(|edge| gifts.buf().slice(edge..=edge)));
        // A side with no edge is ignored, whatever it is.
        let receive = if own == 0 { Buf::NULL.typed(1, Datatype::NULL) } else { gift.buf() };
        let mut request = rank.ineighbor_alltoallw(send, Blocks::even(receive), star)?;
        rank.comm_free(star)?;
        rank.wait(&mut request).await?;
        expect.equal(gift.to_vec(), [10 * own as i32]);
    }
    Ok(())
}

/// On one or two ranks, both neighbours along the ring are the same rank.
async fn neighbor_alltoall(rank: &Rank, expect: &Expect) -> Result<()> {
    let grid =
        rank.cart_create(rank.world(), &[(rank.size(), true), (1, false)]).await?.ok_or(Error::Comm)?;
    let (left, right) = rank.cart_shift(grid, 0, 1)?;
    let blocks_of = |rank: usize| [0, 1, 2, 3].map(|edge| 10 * rank as i32 + edge);
    let (send, receive) = (rank.array(&blocks_of(rank.index())), rank.array(&[UNTOUCHED; 4]));
    rank.neighbor_alltoall(send.buf().slice(..1), receive.buf().slice(..1), grid).await?;
    expect.equal(receive.to_vec(), [blocks_of(left)[1], blocks_of(right)[0], UNTOUCHED, UNTOUCHED]);
    rank.comm_free(grid)
}

async fn ineighbor_allgather(rank: &Rank, expect: &Expect, count: usize) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let grid = rank.cart_create(ring.comm, &[(rank.size(), true)]).await?.ok_or(Error::Comm)?;
    let (send, receive) = (ring.arrays(count).0, ring.arrays(2 * count).1);
    let mut request = rank.ineighbor_allgather(ring.buf(&send), ring.buf(&receive).slice(..count), grid)?;
    ring.free()?;
    rank.comm_free(grid)?;
    rank.wait(&mut request).await?;
    expect.equal(receive.to_vec(), [vectors_of(ring.left, count), vectors_of(ring.right, count)].concat());
    Ok(())
}

async fn arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let world = rank.world();
    expect.equal(rank.cart_create(world, &[(3, true)]).await, Err(Error::Arg));
    expect.equal(rank.cart_create(world, &[(0, true)]).await, Err(Error::Dims));
    expect.equal(rank.cart_create(Comm::NULL, &[]).await, Err(Error::Comm));
    expect.equal(rank.graph_create(world, &[vec![1]]).await, Err(Error::Rank));
    expect.equal(rank.dist_graph_create(world, &[(0, 2, 1)], true).await, Err(Error::Rank));
    expect.equal(rank.cart_sub(world, &[]).await, Err(Error::Topology));
    expect.equal(rank.ineighbor_allgather(Buf::NULL, Buf::NULL, world), Err(Error::Topology));

    let grid = rank.cart_create(world, &[(2, true)]).await?.ok_or(Error::Comm)?;
    expect.equal(rank.graph_get(grid), Err(Error::Topology));
    expect.equal(rank.cart_shift(grid, 1, 1), Err(Error::Dims));
    expect.equal(rank.cart_coords(grid, 2), Err(Error::Rank));
    expect.equal(
        rank.neighbor_alltoallv(Blocks::NULL, Blocks::packed(Buf::NULL, [0]), grid).await,
        Err(Error::Count),
    );
    let (long, short) = (rank.array(&[1, 2]), rank.array(&[0, 0]));
    expect
        .equal(rank.neighbor_allgather(long.buf(), short.buf().slice(..1), grid).await, Err(Error::Truncate));
    rank.comm_free(grid)
}
