//! Process topologies, and the queries on graphs. The constructors are collective, and never reorder ranks.

mod balance;
mod cartesian;

use std::rc::Rc;

pub(crate) use cartesian::Grid;

use super::{Comm, Error, Rank, Result, Subject, World};

/// The sorts of topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topology {
    /// `MPI_CART`.
    Cartesian,
    /// `MPI_GRAPH`.
    Graph,
    /// `MPI_DIST_GRAPH`.
    DistributedGraph,
}

/// One rank's edges in a distributed graph, each as the rank at its other end and its weight.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Neighbors {
    /// The edges that end here.
    pub sources: Vec<(usize, u32)>,
    /// The edges that start here.
    pub destinations: Vec<(usize, u32)>,
    /// False for `MPI_UNWEIGHTED`.
    pub is_weighted: bool,
}

/// Shared by a communicator and its duplicates.
pub(crate) enum Shape {
    Cartesian(Grid),
    /// Each node's neighbours.
    Graph(Vec<Vec<usize>>),
    Distributed(Neighbors),
}

/// The peers of a neighbour collective, in the order of its blocks.
#[derive(Clone)]
pub(crate) struct Neighborhood {
    pub(crate) sources: Vec<usize>,
    pub(crate) destinations: Vec<usize>,
    /// Whether they come in pairs, the rank before and the rank after along each dimension.
    pub(crate) is_paired: bool,
}

impl Rank {
    /// `MPI_Topo_test`.
    #[track_caller]
    pub fn topo_test(&self, comm: Comm) -> Result<Option<Topology>> {
        self.call(&"MPI_Topo_test", comm, |world| {
            Ok(world.shape(comm)?.map(|shape| match *shape {
                Shape::Cartesian(_) => Topology::Cartesian,
                Shape::Graph(_) => Topology::Graph,
                Shape::Distributed(_) => Topology::DistributedGraph,
            }))
        })
    }

    /// `MPI_Graph_get` and `MPI_Graphdims_get`: each node's neighbours.
    #[track_caller]
    pub fn graph_get(&self, comm: Comm) -> Result<Vec<Vec<usize>>> {
        self.call(&"MPI_Graph_get", comm, |world| match world.shape(comm)?.as_deref() {
            Some(Shape::Graph(nodes)) => Ok(nodes.clone()),
            _ => Err(Error::Topology),
        })
    }

    /// `MPI_Graph_neighbors` and `MPI_Graph_neighbors_count`.
    #[track_caller]
    pub fn graph_neighbors(&self, comm: Comm, rank: usize) -> Result<Vec<usize>> {
        self.call(&"MPI_Graph_neighbors", comm, |world| match world.shape(comm)?.as_deref() {
            Some(Shape::Graph(nodes)) => nodes.get(rank).cloned().ok_or(Error::Rank),
            _ => Err(Error::Topology),
        })
    }

    /// `MPI_Graph_map`: this process's rank in the graph, if it would be in it.
    #[track_caller]
    pub fn graph_map(&self, comm: Comm, nodes: &[Vec<usize>]) -> Result<Option<usize>> {
        self.call(&"MPI_Graph_map", comm, |world| world.rank_among_first(comm, graph_size(nodes)?))
    }

    /// `MPI_Dist_graph_neighbors` and `MPI_Dist_graph_neighbors_count`.
    #[track_caller]
    pub fn dist_graph_neighbors(&self, comm: Comm) -> Result<Neighbors> {
        self.call(&"MPI_Dist_graph_neighbors", comm, |world| match world.shape(comm)?.as_deref() {
            Some(Shape::Distributed(neighbors)) => Ok(neighbors.clone()),
            _ => Err(Error::Topology),
        })
    }
}

/// The number of nodes, if every edge leads to one.
pub(crate) fn graph_size(nodes: &[Vec<usize>]) -> Result<usize> {
    if nodes.iter().flatten().all(|&node| node < nodes.len()) { Ok(nodes.len()) } else { Err(Error::Rank) }
}

impl World {
    pub(crate) fn shape(&mut self, comm: Comm) -> Result<Option<Rc<Shape>>> {
        Ok(self.existing_cache(Subject::Comm(comm))?.and_then(|cache| cache.shape.clone()))
    }

    pub(crate) fn give_shape(&mut self, comm: Comm, shape: impl Into<Rc<Shape>>) -> Result<()> {
        self.cache(Subject::Comm(comm))?.shape = Some(shape.into());
        Ok(())
    }

    /// The caller's rank in a topology of `nodes` nodes, which the first ranks of `comm` fill.
    pub(crate) fn rank_among_first(&mut self, comm: Comm, nodes: usize) -> Result<Option<usize>> {
        if nodes > self.intra_members(comm)?.len() {
            return Err(Error::Arg);
        }
        Ok(Some(self.comm(comm)?.rank as usize).filter(|&rank| rank < nodes))
    }

    pub(crate) fn neighborhood(&mut self, comm: Comm) -> Result<Neighborhood> {
        let rank = self.comm(comm)?.rank as usize;
        let both_ways = |peers: Vec<usize>, is_paired| Neighborhood {
            sources: peers.clone(),
            destinations: peers,
            is_paired,
        };
        let peers = |edges: &[(usize, u32)]| edges.iter().map(|edge| edge.0).collect();
        Ok(match &*self.shape(comm)?.ok_or(Error::Topology)? {
            Shape::Cartesian(grid) => both_ways(grid.neighbors(rank), true),
            Shape::Graph(nodes) => both_ways(nodes[rank].clone(), false),
            Shape::Distributed(Neighbors { sources, destinations, .. }) => {
                Neighborhood { sources: peers(sources), destinations: peers(destinations), is_paired: false }
            }
        })
    }
}
