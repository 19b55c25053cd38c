//! The collectives that build communicators with a topology. Ranks keep their order.

use super::agreement::Purpose;
use crate::collective::CollectiveCall;
use crate::mpi::{Grid, Shape, graph_size};
use crate::{Comm, Error, Neighbors, Rank, Result};

impl Rank {
    /// `MPI_Cart_create`: each dimension is its length and whether it is periodic. Ranks left over get `None`.
    #[track_caller]
    pub fn cart_create(
        &self,
        comm: Comm,
        dimensions: &[(usize, bool)],
    ) -> impl Future<Output = Result<Option<Comm>>> {
        self.blocking_call(&"MPI_Cart_create", comm, async move {
            let grid = Grid::new(dimensions)?;
            self.shape_first_ranks(comm, grid.size(), Shape::Cartesian(grid)).await
        })
    }

    /// `MPI_Cart_sub`: the grid through this rank along the dimensions that are kept.
    #[track_caller]
    pub fn cart_sub(&self, comm: Comm, keeps: &[bool]) -> impl Future<Output = Result<Comm>> {
        self.blocking_call(&"MPI_Cart_sub", comm, async move {
            let rank = self.state().comm(comm)?.rank as usize;
            let (grid, ranks) = self.state().grid(comm)?.part(rank, keeps)?;
            let context = self.new_context(comm).await?;
            let mut world = self.state();
            let parent = world.intra_members(comm)?;
            let child = world.create_child(comm, context, parent.select(&ranks)?)?;
            world.give_shape(child, Shape::Cartesian(grid)).map(|()| child)
        })
    }

    /// `MPI_Graph_create`, from each node's neighbours. Ranks left over get `None`.
    #[track_caller]
    pub fn graph_create(
        &self,
        comm: Comm,
        nodes: &[Vec<usize>],
    ) -> impl Future<Output = Result<Option<Comm>>> {
        self.blocking_call(&"MPI_Graph_create", comm, async move {
            self.shape_first_ranks(comm, graph_size(nodes)?, Shape::Graph(nodes.to_vec())).await
        })
    }

    /// `MPI_Dist_graph_create_adjacent`: each edge is the rank at its other end and its weight.
    #[track_caller]
    pub fn dist_graph_create_adjacent(
        &self,
        comm: Comm,
        sources: &[(usize, u32)],
        destinations: &[(usize, u32)],
        is_weighted: bool,
    ) -> impl Future<Output = Result<Comm>> {
        self.blocking_call(&"MPI_Dist_graph_create_adjacent", comm, async move {
            self.check_ranks(comm, sources.iter().chain(destinations).map(|edge| edge.0))?;
            let (sources, destinations) = (sources.to_vec(), destinations.to_vec());
            self.distribute(comm, Neighbors { sources, destinations, is_weighted }).await
        })
    }

    /// `MPI_Dist_graph_create`: any rank may give any edge, as its source, its destination and its weight.
    #[track_caller]
    pub fn dist_graph_create(
        &self,
        comm: Comm,
        edges: &[(usize, usize, u32)],
        is_weighted: bool,
    ) -> impl Future<Output = Result<Comm>> {
        self.blocking_call(&"MPI_Dist_graph_create", comm, async move {
            self.check_ranks(comm, edges.iter().flat_map(|edge| [edge.0, edge.1]))?;
            let find_own = async |call: &CollectiveCall| {
                let most = call.share(&[edges.len() as i64]).await?.into_iter().max().unwrap_or(0);
                let mut given: Vec<_> =
                    edges.iter().map(|edge| [edge.0 as i64, edge.1 as i64, edge.2.into()]).collect();
                // Padded with edges that touch no rank.
                given.resize(most as usize, [-1; 3]);
                let all = call.share(given.as_flattened()).await?;
                let touching = |end: usize| {
                    let own = all.chunks(3).filter(|edge| edge[end] == call.rank() as i64);
                    own.map(|edge| (edge[1 - end] as usize, edge[2] as u32)).collect()
                };
                Ok(Neighbors { sources: touching(1), destinations: touching(0), is_weighted })
            };
            self.distribute(comm, self.together(comm, Purpose::Communicator, find_own).await?).await
        })
    }

    async fn shape_first_ranks(&self, comm: Comm, nodes: usize, shape: Shape) -> Result<Option<Comm>> {
        let rank = self.state().rank_among_first(comm, nodes)?;
        let context = self.new_context(comm).await?;
        let mut world = self.state();
        let parent = world.intra_members(comm)?;
        let child = match rank {
            None => return Ok(None),
            Some(_) if nodes == parent.len() => world.create_twin(comm, context)?,
            Some(_) => world.create_child(comm, context, parent.iter().take(nodes).collect())?,
        };
        world.give_shape(child, shape).map(|()| Some(child))
    }

    async fn distribute(&self, comm: Comm, neighbors: Neighbors) -> Result<Comm> {
        let context = self.new_context(comm).await?;
        let mut world = self.state();
        let child = world.create_twin(comm, context)?;
        world.give_shape(child, Shape::Distributed(neighbors)).map(|()| child)
    }

    fn check_ranks(&self, comm: Comm, mut ranks: impl Iterator<Item = usize>) -> Result<()> {
        let size = self.state().intra_members(comm)?.len();
        if ranks.all(|rank| rank < size) { Ok(()) } else { Err(Error::Rank) }
    }
}
