//! Cartesian grids, whose ranks are in row-major order.

use super::Shape;
use crate::mpi::World;
use crate::{Comm, Error, PROC_NULL, Rank, Result};

/// Each dimension's length, and whether it is periodic.
#[derive(Clone)]
pub(crate) struct Grid(Vec<(usize, bool)>);

impl Rank {
    /// `MPI_Cart_get` and `MPI_Cartdim_get`: each dimension's length, and whether it is periodic.
    #[track_caller]
    pub fn cart_get(&self, comm: Comm) -> Result<Vec<(usize, bool)>> {
        self.call(&"MPI_Cart_get", comm, |world| Ok(world.grid(comm)?.0))
    }

    /// `MPI_Cart_coords`.
    #[track_caller]
    pub fn cart_coords(&self, comm: Comm, rank: usize) -> Result<Vec<usize>> {
        self.call(&"MPI_Cart_coords", comm, |world| {
            let grid = world.grid(comm)?;
            if rank < grid.size() { Ok(grid.coordinates(rank)) } else { Err(Error::Rank) }
        })
    }

    /// `MPI_Cart_rank`. Coordinates wrap round in periodic dimensions.
    #[track_caller]
    pub fn cart_rank(&self, comm: Comm, coordinates: &[i64]) -> Result<usize> {
        self.call(&"MPI_Cart_rank", comm, |world| {
            let grid = world.grid(comm)?;
            if coordinates.len() != grid.0.len() {
                return Err(Error::Dims);
            }
            grid.rank(coordinates.iter().map(|&coordinate| coordinate.into())).ok_or(Error::Arg)
        })
    }

    /// `MPI_Cart_shift`: the source and the destination. Past an edge that does not wrap lies [`PROC_NULL`].
    #[track_caller]
    pub fn cart_shift(&self, comm: Comm, dimension: usize, steps: i64) -> Result<(usize, usize)> {
        self.call(&"MPI_Cart_shift", comm, |world| {
            let (grid, rank) = (world.grid(comm)?, world.comm(comm)?.rank as usize);
            if dimension >= grid.0.len() {
                return Err(Error::Dims);
            }
            Ok((
                grid.shifted(rank, dimension, -i128::from(steps)),
                grid.shifted(rank, dimension, steps.into()),
            ))
        })
    }

    /// `MPI_Cart_map`: this process's rank in the grid, if it would be in it.
    #[track_caller]
    pub fn cart_map(&self, comm: Comm, dimensions: &[(usize, bool)]) -> Result<Option<usize>> {
        self.call(&"MPI_Cart_map", comm, |world| world.rank_among_first(comm, Grid::new(dimensions)?.size()))
    }
}

impl Grid {
    pub(crate) fn new(dimensions: &[(usize, bool)]) -> Result<Grid> {
        let grid = Grid(dimensions.to_vec());
        if grid.size() > 0 { Ok(grid) } else { Err(Error::Dims) }
    }

    pub(crate) fn size(&self) -> usize {
        self.0.iter().fold(1, |size, dimension| size.saturating_mul(dimension.0))
    }

    /// The grid of the dimensions that are kept, and the ranks that share it with `rank`.
    pub(crate) fn part(&self, rank: usize, keeps: &[bool]) -> Result<(Grid, Vec<usize>)> {
        if keeps.len() != self.0.len() {
            return Err(Error::Dims);
        }
        let (mut kept, mut ranks) = (Vec::new(), vec![0]);
        for ((&dimension, &is_kept), own) in self.0.iter().zip(keeps).zip(self.coordinates(rank)) {
            kept.extend(is_kept.then_some(dimension));
            let along = if is_kept { 0..dimension.0 } else { own..own + 1 };
            ranks =
                ranks.iter().flat_map(|rank| along.clone().map(move |at| rank * dimension.0 + at)).collect();
        }
        Ok((Grid(kept), ranks))
    }

    pub(super) fn neighbors(&self, rank: usize) -> Vec<usize> {
        (0..self.0.len())
            .flat_map(|dimension| [-1, 1].map(|steps| self.shifted(rank, dimension, steps)))
            .collect()
    }

    fn coordinates(&self, rank: usize) -> Vec<usize> {
        let mut behind = self.size();
        let coordinate = |&(length, _): &(usize, bool)| {
            behind /= length;
            rank / behind % length
        };
        self.0.iter().map(coordinate).collect()
    }

    fn rank(&self, coordinates: impl Iterator<Item = i128>) -> Option<usize> {
        self.0.iter().zip(coordinates).try_fold(0, |rank, (&(length, is_periodic), coordinate)| {
            let wrapped = coordinate.rem_euclid(length as i128);
            (is_periodic || wrapped == coordinate).then_some(rank * length + wrapped as usize)
        })
    }

    fn shifted(&self, rank: usize, dimension: usize, steps: i128) -> usize {
        let mut coordinates: Vec<_> = self.coordinates(rank).into_iter().map(|at| at as i128).collect();
        coordinates[dimension] += steps;
        self.rank(coordinates.into_iter()).unwrap_or(PROC_NULL)
    }
}

impl World {
    pub(crate) fn grid(&mut self, comm: Comm) -> Result<Grid> {
        match self.shape(comm)?.as_deref() {
            Some(Shape::Cartesian(grid)) => Ok(grid.clone()),
            _ => Err(Error::Topology),
        }
    }
}
