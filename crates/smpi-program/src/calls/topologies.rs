//! Grids and graphs.

use std::iter::{repeat_n, zip};

use smpi_core::{Comm, Info, Topology};

use crate::call::{Call, Result, Stop, rank_of};
use crate::constants as c;

const INVALID: Stop = Stop::Invalid(c::ERR_ARG);

pub(super) async fn call(call: &Call<'_>) -> Result {
    let rank = call.rank;
    if call.function.stem == "Dims_create" {
        let (nodes, count, address) = (call.natural(c::ERR_ARG)?, call.natural(c::ERR_DIMS)?, call.address());
        let mut lengths = dimension_lengths(call.read_array(address, count)?)?;
        rank.dims_create(nodes as u32, &mut lengths)?;
        return call.write(address, &Vec::from_iter(lengths.into_iter().map(|length| length as i32)));
    }
    let comm = call.get()?;
    let room = || call.natural(c::ERR_ARG);
    match call.function.stem {
        "Topo_test" => call.put(match rank.topo_test(comm)? {
            Some(Topology::Cartesian) => c::CART,
            Some(Topology::Graph) => c::GRAPH,
            Some(_) => c::DIST_GRAPH,
            None => c::UNDEFINED,
        }),
        "Cartdim_get" => call.put_int(rank.cart_get(comm)?.len()),
        "Cart_get" => {
            let (room, dimensions) = (room()?, rank.cart_get(comm)?);
            put_first(call, room, dimensions.iter().map(|dimension| dimension.0))?;
            put_first(call, room, dimensions.iter().map(|dimension| dimension.1.into()))?;
            put_first(call, room, rank.cart_coords(comm, rank.comm_rank(comm)?)?)
        }
        "Cart_rank" => {
            let coordinates = call.array::<i32>(rank.cart_get(comm)?.len())?;
            call.put_int(rank.cart_rank(comm, &Vec::from_iter(coordinates.into_iter().map(i64::from)))?)
        }
        "Cart_coords" => {
            let coordinates = rank.cart_coords(comm, call.peer())?;
            put_first(call, room()?, coordinates)
        }
        "Cart_shift" => {
            let (source, destination) = rank.cart_shift(comm, room()?, call.word())?;
            call.put(rank_of(source)).and_then(|()| call.put(rank_of(destination)))
        }
        "Cart_map" => call.put_int::<usize>(rank.cart_map(comm, &grid(call)?)?),
        "Graphdims_get" => {
            let nodes = rank.graph_get(comm)?;
            call.put_int(nodes.len()).and_then(|()| call.put_int(nodes.concat().len()))
        }
        "Graph_get" => {
            let (nodes, node_room, edge_room) = (rank.graph_get(comm)?, room()?, room()?);
            let ends = nodes
                .iter()
                .scan(0, |end, edges| Some(std::mem::replace(end, *end + edges.len()) + edges.len()));
            put_first(call, node_room, ends).and_then(|()| put_first(call, edge_room, nodes.concat()))
        }
        "Graph_neighbors_count" => call.put_int(rank.graph_neighbors(comm, call.peer())?.len()),
        "Graph_neighbors" => {
            let neighbors = rank.graph_neighbors(comm, call.peer())?;
            put_first(call, room()?, neighbors)
        }
        "Graph_map" => call.put_int::<usize>(rank.graph_map(comm, &graph(call)?)?),
        "Dist_graph_neighbors_count" => {
            let neighbors = rank.dist_graph_neighbors(comm)?;
            [neighbors.sources.len(), neighbors.destinations.len()]
                .into_iter()
                .try_for_each(|count| call.put_int(count))?;
            call.put_flag(neighbors.is_weighted)
        }
        "Dist_graph_neighbors" => {
            let neighbors = rank.dist_graph_neighbors(comm)?;
            for edges in [neighbors.sources, neighbors.destinations] {
                let room = room()?;
                put_first(call, room, edges.iter().map(|edge| edge.0))?;
                if let Some(address) = weights_address(call).filter(|_| neighbors.is_weighted) {
                    call.write(address, &Vec::from_iter(edges.iter().take(room).map(|edge| edge.1)))?;
                }
            }
            Ok(())
        }
        _ => call.create_unless_failed(construct(call, comm).await),
    }
}

/// Ranks keep their order, as MPI allows whatever `reorder` says.
async fn construct(call: &Call<'_>, comm: Comm) -> Result<Option<Comm>> {
    let rank = call.rank;
    Ok(match call.function.stem {
        "Cart_create" => rank.cart_create(comm, &grid(call)?).await?,
        "Cart_sub" => Some(rank.cart_sub(comm, &flags(call, rank.cart_get(comm)?.len())?).await?),
        "Graph_create" => rank.graph_create(comm, &graph(call)?).await?,
        "Dist_graph_create_adjacent" => {
            let side = || edges(call, call.natural(c::ERR_ARG)?);
            let ((sources, is_weighted), (destinations, _), _): (_, _, Info) =
                (side()?, side()?, call.get()?);
            Some(rank.dist_graph_create_adjacent(comm, &sources, &destinations, is_weighted).await?)
        }
        "Dist_graph_create" => {
            let count = call.natural(c::ERR_ARG)?;
            let (sources, degrees) = (call.peers(count)?, call.counts(count)?);
            let ((ends, is_weighted), _): (_, Info) = (edges(call, degrees.iter().sum())?, call.get()?);
            let starts = zip(sources, degrees).flat_map(|(source, degree)| repeat_n(source, degree));
            let edges = Vec::from_iter(zip(starts, ends).map(|(start, (end, weight))| (start, end, weight)));
            Some(rank.dist_graph_create(comm, &edges, is_weighted).await?)
        }
        _ => return Err(call.unsupported("")),
    })
}

fn put_first(call: &Call, room: usize, values: impl IntoIterator<Item = usize>) -> Result {
    call.put_ints(values.into_iter().take(room).map(|value| value as i32))
}

fn dimension_lengths(lengths: Vec<i32>) -> Result<Vec<usize>> {
    lengths.into_iter().map(|length| length.try_into().map_err(|_| Stop::Invalid(c::ERR_DIMS))).collect()
}

fn flags(call: &Call, count: usize) -> Result<Vec<bool>> {
    Ok(call.array::<i32>(count)?.into_iter().map(|flag| flag != 0).collect())
}

fn grid(call: &Call) -> Result<Vec<(usize, bool)>> {
    let count = call.natural(c::ERR_DIMS)?;
    Ok(zip(dimension_lengths(call.array(count)?)?, flags(call, count)?).collect())
}

fn graph(call: &Call) -> Result<Vec<Vec<usize>>> {
    let ends = call.counts(call.natural(c::ERR_ARG)?)?;
    let edges = call.peers(ends.last().copied().unwrap_or(0))?;
    let starts = std::iter::once(0).chain(ends.iter().copied());
    zip(starts, &ends)
        .map(|(start, &end)| edges.get(start..end).map(<[usize]>::to_vec).ok_or(INVALID))
        .collect()
}

/// Ranks and then their weights, and whether there are weights.
fn edges(call: &Call, count: usize) -> Result<(Vec<(usize, u32)>, bool)> {
    let (peers, address) = (call.peers(count)?, weights_address(call));
    let weights = address.map_or(Ok(vec![1i32; count]), |address| call.read_array(address, count))?;
    let weights = weights
        .into_iter()
        .map(|weight| weight.try_into().map_err(|_| INVALID))
        .collect::<Result<Vec<_>>>()?;
    Ok((zip(peers, weights).collect(), address.is_some()))
}

fn weights_address(call: &Call) -> Option<u64> {
    Some(call.address()).filter(|&address| address != call.process.state.borrow().unweighted)
}
