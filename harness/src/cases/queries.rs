//! Calls that only answer a question, and their refusals.

use std::ops::Bound;

use smpi_core::{Comm, Comparison, Datatype, Error, PROC_NULL, Rank, Request, Result, Status, Topology};
use smpi_leakcheck::{Case, Expect, Scenario};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("query/objects").ranks([2]).case(objects),
        Scenario::new("query/topologies").ranks([2]).case(topologies),
        Scenario::new("query/after_finalize").ranks([1]).once().case(after_finalize),
    ]
}

async fn objects(rank: &Rank, expect: &Expect) -> Result<()> {
    let world = rank.world();
    let reversed = rank.comm_split(world, Some(0), -(rank.index() as i32)).await?.ok_or(Error::Comm)?;
    expect.equal(rank.comm_compare(world, world)?, Comparison::Identical);
    expect.equal(rank.comm_compare(world, reversed)?, Comparison::Similar);
    let group = rank.comm_group(reversed)?;
    expect.equal(rank.group_translate_ranks(group, &[PROC_NULL], group)?, [Some(PROC_NULL)]);
    let datatype = rank.type_indexed(&[(2, 3)], Datatype::I32)?;
    expect.equal(rank.type_get_true_extent(datatype)?, (12, 8));
    expect.equal(rank.wait(&mut { Request::NULL }).await?, Status::default());
    let array = rank.array(&[1, 2, 3]);
    expect.equal(array.buf().slice((Bound::Excluded(0), Bound::Unbounded)), array.buf().slice(1..));
    rank.type_free(datatype)?;
    rank.group_free(group)?;
    rank.comm_free(reversed)
}

async fn topologies(rank: &Rank, expect: &Expect) -> Result<()> {
    let world = rank.world();
    let comms @ [grid, graph, distributed] = [
        rank.cart_create(world, &[(2, false)]).await?.ok_or(Error::Comm)?,
        rank.graph_create(world, &[vec![1], vec![0]]).await?.ok_or(Error::Comm)?,
        rank.dist_graph_create(world, &[(0, 1, 1)], false).await?,
    ];
    expect.equal(rank.topo_test(graph)?, Some(Topology::Graph));
    expect.equal(rank.topo_test(distributed)?, Some(Topology::DistributedGraph));
    expect.equal(rank.graph_neighbors(grid, 0), Err(Error::Topology));
    expect.equal(rank.dist_graph_neighbors(graph).err(), Some(Error::Topology));
    expect.equal(rank.cart_rank(grid, &[0, 0]), Err(Error::Dims));
    expect.equal(rank.cart_sub(grid, &[]).await, Err(Error::Dims));
    comms.into_iter().try_for_each(|comm| rank.comm_free(comm))
}

/// `MPI_COMM_SELF` is made on first use, and nothing would free it any more.
async fn after_finalize(rank: &Rank, expect: &Expect) -> Result<()> {
    rank.finalize().await?;
    expect.equal(rank.comm_self(), Comm::NULL);
    Ok(())
}
