//! Grids and graphs. Ranks keep their order, as MPI allows whatever `reorder` says.

use std::iter::{repeat_n, zip};

use smpi_calls::chapter::Topologies as Call;
use smpi_calls::{Pointer, constants as c};
use smpi_core::Topology;

use crate::caller::{Caller, INVALID_ARGUMENT, Result, natural, peer_of, rank_of};

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    match call {
        Call::DimsCreate(args) => {
            let nodes = natural(args.nnodes, c::ERR_ARG)?;
            let mut lengths = dimension_lengths(caller, args.dims, args.ndims)?;
            rank.dims_create(nodes as u32, &mut lengths)?;
            put_first(caller, args.dims, args.ndims, lengths)
        }
        Call::TopoTest(args) => {
            let code = match rank.topo_test(caller.get(args.comm)?)? {
                Some(Topology::Cartesian) => c::CART,
                Some(Topology::Graph) => c::GRAPH,
                Some(_) => c::DIST_GRAPH,
                None => c::UNDEFINED,
            };
            caller.put(args.status, code)
        }
        Call::CartCreate(args) => {
            let comm = caller.get(args.comm)?;
            let grid = grid(caller, args.ndims, args.dims, args.periods)?;
            caller.create_or_null(args.newcomm, rank.cart_create(comm, &grid).await?)
        }
        Call::CartSub(args) => {
            let comm = caller.get(args.comm)?;
            let kept = flags(caller, args.remain_dims, rank.cart_get(comm)?.len())?;
            caller.create(args.newcomm, rank.cart_sub(comm, &kept).await?)
        }
        Call::CartdimGet(args) => caller.put_int(args.ndims, rank.cart_get(caller.get(args.comm)?)?.len()),
        Call::CartGet(args) => {
            let comm = caller.get(args.comm)?;
            let dimensions = rank.cart_get(comm)?;
            put_first(caller, args.dims, args.maxdims, dimensions.iter().map(|dimension| dimension.0))?;
            put_first(
                caller,
                args.periods,
                args.maxdims,
                dimensions.iter().map(|dimension| dimension.1.into()),
            )?;
            put_first(caller, args.coords, args.maxdims, rank.cart_coords(comm, rank.comm_rank(comm)?)?)
        }
        Call::CartRank(args) => {
            let comm = caller.get(args.comm)?;
            let coordinates = caller.offsets(args.coords, rank.cart_get(comm)?.len())?;
            caller.put_int(args.rank, rank.cart_rank(comm, &coordinates)?)
        }
        Call::CartCoords(args) => {
            let coordinates = rank.cart_coords(caller.get(args.comm)?, peer_of(args.rank))?;
            put_first(caller, args.coords, args.maxdims, coordinates)
        }
        Call::CartShift(args) => {
            let comm = caller.get(args.comm)?;
            let (source, dest) =
                rank.cart_shift(comm, natural(args.direction, c::ERR_ARG)?, args.disp.into())?;
            caller.put(args.source, rank_of(source))?;
            caller.put(args.dest, rank_of(dest))
        }
        Call::CartMap(args) => {
            let comm = caller.get(args.comm)?;
            caller.put_int(
                args.newrank,
                rank.cart_map(comm, &grid(caller, args.ndims, args.dims, args.periods)?)?,
            )
        }
        Call::GraphCreate(args) => {
            let comm = caller.get(args.comm)?;
            let graph = graph(caller, args.nnodes, args.index, args.edges)?;
            caller.create_or_null(args.newcomm, rank.graph_create(comm, &graph).await?)
        }
        Call::GraphdimsGet(args) => {
            let nodes = rank.graph_get(caller.get(args.comm)?)?;
            caller.put_int(args.nnodes, nodes.len())?;
            caller.put_int(args.nedges, nodes.concat().len())
        }
        Call::GraphGet(args) => {
            let nodes = rank.graph_get(caller.get(args.comm)?)?;
            let ends = nodes.iter().scan(0, |end, edges| {
                *end += edges.len();
                Some(*end)
            });
            put_first(caller, args.index, args.maxindex, ends)?;
            put_first(caller, args.edges, args.maxedges, nodes.concat())
        }
        Call::GraphNeighborsCount(args) => {
            let neighbors = rank.graph_neighbors(caller.get(args.comm)?, peer_of(args.rank))?;
            caller.put_int(args.nneighbors, neighbors.len())
        }
        Call::GraphNeighbors(args) => {
            let neighbors = rank.graph_neighbors(caller.get(args.comm)?, peer_of(args.rank))?;
            put_first(caller, args.neighbors, args.maxneighbors, neighbors)
        }
        Call::GraphMap(args) => {
            let comm = caller.get(args.comm)?;
            caller.put_int(
                args.newrank,
                rank.graph_map(comm, &graph(caller, args.nnodes, args.index, args.edges)?)?,
            )
        }
        Call::DistGraphCreate(args) => {
            let comm = caller.get(args.comm)?;
            let count = natural(args.n, c::ERR_ARG)?;
            let sources = caller.peers(args.sources, count)?;
            let degrees = caller.counts(args.degrees, count)?;
            let ends = edges(caller, args.destinations, args.weights, degrees.iter().sum())?;
            caller.get(args.info)?;
            let starts = zip(sources, degrees).flat_map(|(source, degree)| repeat_n(source, degree));
            let edges = Vec::from_iter(zip(starts, ends).map(|(start, (end, weight))| (start, end, weight)));
            let graph = rank.dist_graph_create(comm, &edges, has_weights(caller, args.weights)).await?;
            caller.create(args.newcomm, graph)
        }
        Call::DistGraphCreateAdjacent(args) => {
            let comm = caller.get(args.comm)?;
            let sources =
                edges(caller, args.sources, args.sourceweights, natural(args.indegree, c::ERR_ARG)?)?;
            let destinations =
                edges(caller, args.destinations, args.destweights, natural(args.outdegree, c::ERR_ARG)?)?;
            caller.get(args.info)?;
            let is_weighted = has_weights(caller, args.sourceweights);
            let graph = rank.dist_graph_create_adjacent(comm, &sources, &destinations, is_weighted).await?;
            caller.create(args.newcomm, graph)
        }
        Call::DistGraphNeighborsCount(args) => {
            let neighbors = rank.dist_graph_neighbors(caller.get(args.comm)?)?;
            caller.put_int(args.indegree, neighbors.sources.len())?;
            caller.put_int(args.outdegree, neighbors.destinations.len())?;
            caller.put_flag(args.weighted, neighbors.is_weighted)
        }
        Call::DistGraphNeighbors(args) => {
            let neighbors = rank.dist_graph_neighbors(caller.get(args.comm)?)?;
            for (edges, room, ranks, weights) in [
                (neighbors.sources, args.maxindegree, args.sources, args.sourceweights),
                (neighbors.destinations, args.maxoutdegree, args.destinations, args.destweights),
            ] {
                put_first(caller, ranks, room, edges.iter().map(|edge| edge.0))?;
                if neighbors.is_weighted && has_weights(caller, weights) {
                    put_first(caller, weights, room, edges.iter().map(|edge| edge.1 as usize))?;
                }
            }
            Ok(())
        }
    }
}

/// Writes as many of `values` as there is room for.
fn put_first(
    caller: &Caller,
    to: Pointer<i32>,
    room: i32,
    values: impl IntoIterator<Item = usize>,
) -> Result {
    caller.put_all(to, values.into_iter().take(natural(room, c::ERR_ARG)?).map(|value| value as i32))
}

fn dimension_lengths(caller: &Caller, lengths: Pointer<i32>, count: i32) -> Result<Vec<usize>> {
    let lengths = caller.array(lengths, natural(count, c::ERR_DIMS)?)?;
    lengths.into_iter().map(|length| natural(length, c::ERR_DIMS)).collect()
}

fn flags(caller: &Caller, flags: Pointer<i32>, count: usize) -> Result<Vec<bool>> {
    Ok(caller.array(flags, count)?.into_iter().map(|flag| flag != 0).collect())
}

fn grid(
    caller: &Caller,
    count: i32,
    lengths: Pointer<i32>,
    periods: Pointer<i32>,
) -> Result<Vec<(usize, bool)>> {
    let lengths = dimension_lengths(caller, lengths, count)?;
    let periods = flags(caller, periods, lengths.len())?;
    Ok(zip(lengths, periods).collect())
}

/// Each node's neighbours.
fn graph(caller: &Caller, nodes: i32, index: Pointer<i32>, edges: Pointer<i32>) -> Result<Vec<Vec<usize>>> {
    let ends = caller.counts(index, natural(nodes, c::ERR_ARG)?)?;
    let edges = caller.peers(edges, ends.last().copied().unwrap_or(0))?;
    let starts = std::iter::once(0).chain(ends.iter().copied());
    zip(starts, &ends)
        .map(|(start, &end)| edges.get(start..end).map(<[usize]>::to_vec).ok_or(INVALID_ARGUMENT))
        .collect()
}

/// Each rank with its weight, which is 1 if there are none.
fn edges(
    caller: &Caller,
    ranks: Pointer<i32>,
    weights: Pointer<i32>,
    count: usize,
) -> Result<Vec<(usize, u32)>> {
    let peers = caller.peers(ranks, count)?;
    let weights = if has_weights(caller, weights) { caller.array(weights, count)? } else { vec![1; count] };
    zip(peers, weights).map(|(peer, weight)| Ok((peer, natural(weight, c::ERR_ARG)? as u32))).collect()
}

fn has_weights(caller: &Caller, weights: Pointer<i32>) -> bool {
    weights.address != caller.process.state.borrow().unweighted
}
