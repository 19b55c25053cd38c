//! Datatypes for a part of an array of several dimensions: a subarray, or one rank's share of a distributed array.

use std::rc::Rc;

use super::constructors::{counted, in_bytes};
use super::decoding::{Combiner, Contents};
use crate::mpi::layout::{Layout, Part};
use crate::{Datatype, Error, Rank, Result};

/// Which index of an array varies fastest in memory. In [`Contents`] it is its position here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// `MPI_ORDER_C`: the last.
    C,
    /// `MPI_ORDER_FORTRAN`: the first.
    Fortran,
}

/// How one dimension is shared out. A block length of `None` is `MPI_DISTRIBUTE_DFLT_DARG`.
///
/// In [`Contents`] a distribution is its position here, and the default length is -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Distribution {
    /// `MPI_DISTRIBUTE_BLOCK`: at most one block each.
    Block(Option<usize>),
    /// `MPI_DISTRIBUTE_CYCLIC`: blocks dealt in turn.
    Cyclic(Option<usize>),
    /// `MPI_DISTRIBUTE_NONE`.
    Whole,
}

impl Rank {
    /// `MPI_Type_create_subarray`: each dimension is its size, the subarray's size and the subarray's start.
    #[track_caller]
    pub fn type_create_subarray(
        &self,
        dimensions: &[(usize, usize, usize)],
        order: Order,
        old: Datatype,
    ) -> Result<Datatype> {
        let integers = counted(dimensions.iter().map(|dimension| dimension.0))
            .chain(dimensions.iter().map(|dimension| dimension.1 as i64))
            .chain(dimensions.iter().map(|dimension| dimension.2 as i64))
            .chain([order as i64]);
        let contents = Contents::new(Combiner::Subarray, integers, [], [old]);
        self.derive(&"MPI_Type_create_subarray", contents, |old| {
            let select = |&(size, length, start): &(usize, usize, usize)| {
                let fits = size > 0 && start.checked_add(length).is_some_and(|end| end <= size);
                fits.then(|| (size, vec![Blocks::one(start, length)])).ok_or(Error::Arg)
            };
            nest(dimensions.iter().map(select).collect::<Result<_>>()?, order, &old[0])
        })
    }

    /// `MPI_Type_create_darray`: the share of `rank` among `ranks`. Each dimension is its size, its
    /// distribution and the number of ranks along it.
    #[track_caller]
    pub fn type_create_darray(
        &self,
        (rank, ranks): (usize, usize),
        dimensions: &[(usize, Distribution, usize)],
        order: Order,
        old: Datatype,
    ) -> Result<Datatype> {
        let integers = [ranks as i64, rank as i64]
            .into_iter()
            .chain(counted(dimensions.iter().map(|dimension| dimension.0)))
            .chain(dimensions.iter().map(|dimension| dimension.1.encode().0))
            .chain(dimensions.iter().map(|dimension| dimension.1.encode().1))
            .chain(dimensions.iter().map(|dimension| dimension.2 as i64))
            .chain([order as i64]);
        let contents = Contents::new(Combiner::Darray, integers, [], [old]);
        self.derive(&"MPI_Type_create_darray", contents, |old| {
            let grid =
                dimensions.iter().try_fold(1usize, |product, dimension| product.checked_mul(dimension.2));
            if rank >= ranks || grid != Some(ranks) {
                return Err(Error::Arg);
            }
            // The grid of ranks is row-major, whatever the order of the array.
            let mut behind = ranks;
            let select = |&(size, distribution, along): &(usize, Distribution, usize)| {
                behind /= along;
                Ok((size, distribution.share(size, rank / behind % along, along).ok_or(Error::Arg)?))
            };
            nest(dimensions.iter().map(select).collect::<Result<_>>()?, order, &old[0])
        })
    }
}

/// Evenly spaced runs of indices along one dimension.
struct Blocks {
    start: usize,
    length: usize,
    repeats: usize,
    stride: usize,
}

impl Blocks {
    fn one(start: usize, length: usize) -> Blocks {
        Blocks { start, length, repeats: 1, stride: 0 }
    }
}

impl Distribution {
    fn encode(self) -> (i64, i64) {
        let (position, length) = match self {
            Distribution::Block(length) => (0, length),
            Distribution::Cyclic(length) => (1, length),
            Distribution::Whole => (2, None),
        };
        (position, length.map_or(-1, |length| length as i64))
    }

    /// The indices below `size` that go to `position` of `ranks`. `None` if the distribution is invalid.
    fn share(self, size: usize, position: usize, ranks: usize) -> Option<Vec<Blocks>> {
        let length = match self {
            Distribution::Block(None) => size.div_ceil(ranks),
            Distribution::Block(Some(length)) if length.checked_mul(ranks)? >= size => length,
            Distribution::Cyclic(length) => length.unwrap_or(1),
            Distribution::Whole if ranks == 1 => size,
            Distribution::Block(_) | Distribution::Whole => return None,
        };
        let stride = length.checked_mul(ranks).filter(|&stride| stride > 0 && size > 0)?;
        let (start, repeats) = (position * length, size / stride);
        let rest = (size % stride).saturating_sub(start).min(length);
        Some(vec![
            Blocks { start, length, repeats, stride },
            Blocks::one((repeats * stride).checked_add(start)?, rest),
        ])
    }
}

/// Wraps `element` in each dimension in turn, from the fastest. Each is its size and the indices chosen.
fn nest(mut dimensions: Vec<(usize, Vec<Blocks>)>, order: Order, element: &Rc<Layout>) -> Result<Layout> {
    if order == Order::C {
        dimensions.reverse();
    }
    let mut nested = None;
    for (size, chosen) in dimensions {
        let inner = nested.map_or_else(|| Rc::clone(element), Rc::new);
        let extent = inner.extent();
        let part = |Blocks { start, length, repeats, stride }| {
            Ok(Part {
                repeats,
                stride: in_bytes(stride, extent)?,
                ..Part::block(in_bytes(start, extent)?, length, &inner)
            })
        };
        let parts = chosen.into_iter().map(part).collect::<Result<_>>()?;
        nested = Some(Layout::composite(parts)?.resized(0, in_bytes(size, extent)?)?);
    }
    nested.ok_or(Error::Arg)
}
