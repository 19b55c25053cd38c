//! Derived datatypes. Each constructor returns a handle for [`Rank::type_free`], and holds its children.

use std::rc::Rc;

use super::DatatypeState;
use super::decoding::{Combiner, Contents};
use crate::ledger::{CallName, Holder};
use crate::mpi::layout::{Layout, Part};
use crate::mpi::rank::ErrorsTo;
use crate::mpi::{Subject, World};
use crate::{Datatype, Error, Kind, Rank, Result};

impl Rank {
    /// `MPI_Type_contiguous`.
    #[track_caller]
    pub fn type_contiguous(&self, count: usize, old: Datatype) -> Result<Datatype> {
        let contents = Contents::new(Combiner::Contiguous, [count as i64], [], [old]);
        self.derive(&"MPI_Type_contiguous", contents, |old| {
            Layout::composite(vec![Part::block(0, count, &old[0])])
        })
    }

    /// `MPI_Type_vector`: `count` blocks of `length` elements, `stride` elements apart.
    #[track_caller]
    pub fn type_vector(&self, count: usize, length: usize, stride: i64, old: Datatype) -> Result<Datatype> {
        let contents = Contents::new(Combiner::Vector, [count as i64, length as i64, stride], [], [old]);
        self.derive(&"MPI_Type_vector", contents, |layouts| {
            strided(count, length, in_bytes(stride, old.extent())?, &layouts[0])
        })
    }

    /// `MPI_Type_create_hvector`: as [`Rank::type_vector`], with the stride in bytes.
    #[track_caller]
    pub fn type_create_hvector(
        &self,
        count: usize,
        length: usize,
        stride: i64,
        old: Datatype,
    ) -> Result<Datatype> {
        let contents = Contents::new(Combiner::Hvector, [count as i64, length as i64], [stride], [old]);
        self.derive(&"MPI_Type_create_hvector", contents, |old| strided(count, length, stride, &old[0]))
    }

    /// `MPI_Type_indexed`: each block is its length and its displacement, in elements.
    #[track_caller]
    pub fn type_indexed(&self, blocks: &[(usize, i64)], old: Datatype) -> Result<Datatype> {
        let integers = counted(blocks.iter().map(|block| block.0)).chain(blocks.iter().map(|block| block.1));
        self.derive(&"MPI_Type_indexed", Contents::new(Combiner::Indexed, integers, [], [old]), |layouts| {
            scattered(blocks.iter().copied(), old.extent(), &layouts[0])
        })
    }

    /// `MPI_Type_create_hindexed`: as [`Rank::type_indexed`], with the displacements in bytes.
    #[track_caller]
    pub fn type_create_hindexed(&self, blocks: &[(usize, i64)], old: Datatype) -> Result<Datatype> {
        let (lengths, addresses) = (blocks.iter().map(|block| block.0), blocks.iter().map(|block| block.1));
        let contents = Contents::new(Combiner::Hindexed, counted(lengths), addresses, [old]);
        self.derive(&"MPI_Type_create_hindexed", contents, |old| {
            scattered(blocks.iter().copied(), 1, &old[0])
        })
    }

    /// `MPI_Type_create_indexed_block`: blocks of one `length`, at displacements in elements.
    #[track_caller]
    pub fn type_create_indexed_block(&self, length: usize, at: &[i64], old: Datatype) -> Result<Datatype> {
        let integers = [at.len() as i64, length as i64].into_iter().chain(at.iter().copied());
        let contents = Contents::new(Combiner::IndexedBlock, integers, [], [old]);
        self.derive(&"MPI_Type_create_indexed_block", contents, |layouts| {
            scattered(at.iter().map(|&at| (length, at)), old.extent(), &layouts[0])
        })
    }

    /// `MPI_Type_create_hindexed_block`: blocks of one `length`, at displacements in bytes.
    #[track_caller]
    pub fn type_create_hindexed_block(&self, length: usize, at: &[i64], old: Datatype) -> Result<Datatype> {
        let integers = [at.len() as i64, length as i64];
        let contents = Contents::new(Combiner::HindexedBlock, integers, at.iter().copied(), [old]);
        self.derive(&"MPI_Type_create_hindexed_block", contents, |old| {
            scattered(at.iter().map(|&at| (length, at)), 1, &old[0])
        })
    }

    /// `MPI_Type_create_struct`: each field is its length, its displacement in bytes and its type.
    #[track_caller]
    pub fn type_create_struct(&self, fields: &[(usize, i64, Datatype)]) -> Result<Datatype> {
        let contents = Contents::new(
            Combiner::Struct,
            counted(fields.iter().map(|field| field.0)),
            fields.iter().map(|field| field.1),
            fields.iter().map(|field| field.2),
        );
        self.derive(&"MPI_Type_create_struct", contents, |layouts| {
            let parts =
                fields.iter().zip(layouts).map(|(field, layout)| Part::block(field.1, field.0, layout));
            Ok(Layout::composite(parts.collect())?.aligned())
        })
    }

    /// `MPI_Type_create_resized`.
    #[track_caller]
    pub fn type_create_resized(&self, old: Datatype, lower_bound: i64, extent: i64) -> Result<Datatype> {
        let contents = Contents::new(Combiner::Resized, [], [lower_bound, extent], [old]);
        self.derive(&"MPI_Type_create_resized", contents, |old| {
            Layout::composite(vec![Part::block(0, 1, &old[0])])?.resized(lower_bound, extent)
        })
    }

    /// `MPI_Type_dup`. It is committed if `old` is, and gets the attributes that their callbacks copy.
    #[track_caller]
    pub fn type_dup(&self, old: Datatype) -> Result<Datatype> {
        self.call_unborrowed(&"MPI_Type_dup", ErrorsTo::World, || self.at_once(self.dup_datatype(old)))
    }

    pub(in crate::mpi) async fn dup_datatype(&self, old: Datatype) -> Result<Datatype> {
        let new = self.state().copy_datatype(old, Contents::new(Combiner::Dup, [], [], [old]), &[old])?;
        self.copy_attributes(Subject::Datatype(old), Subject::Datatype(new))
            .await
            .inspect_err(|_| self.state().release(Kind::Datatype, new.reference))?;
        Ok(new)
    }

    #[track_caller]
    pub(super) fn derive(
        &self,
        name: CallName,
        contents: Contents,
        lay_out: impl FnOnce(&[Rc<Layout>]) -> Result<Layout>,
    ) -> Result<Datatype> {
        self.call(name, ErrorsTo::World, |world| {
            let children = contents.datatypes.clone();
            let layouts = children.iter().map(|&child| world.layout(child)).collect::<Result<Vec<_>>>()?;
            world.create_datatype(Rc::new(lay_out(&layouts)?), contents, &children)
        })
    }
}

impl World {
    /// A new datatype with the type map of `model`, committed if that is.
    pub(super) fn copy_datatype(
        &mut self,
        model: Datatype,
        contents: Contents,
        children: &[Datatype],
    ) -> Result<Datatype> {
        let state = self.get::<DatatypeState>(model.reference)?;
        let (layout, is_committed) = (Rc::clone(&state.layout), state.is_committed);
        let copy = self.create_datatype(layout, contents, children)?;
        self.get::<DatatypeState>(copy.reference)?.is_committed = is_committed;
        Ok(copy)
    }

    fn create_datatype(
        &mut self,
        layout: Rc<Layout>,
        contents: Contents,
        children: &[Datatype],
    ) -> Result<Datatype> {
        let (handle, _) = self.create_holding(Holder::Program, |world, datatype| {
            let children = children.iter().map(|&child| world.use_datatype(child, datatype));
            Ok(DatatypeState {
                layout: Rc::clone(&layout),
                children: children.collect::<Result<_>>()?,
                is_committed: false,
                signature: None,
                contents: Some(Box::new(contents)),
                cache: None,
            })
        })?;
        Ok(Datatype::new(handle, &layout))
    }
}

/// The number of `values`, then each of them.
pub(super) fn counted(values: impl ExactSizeIterator<Item = usize>) -> impl Iterator<Item = i64> {
    std::iter::once(values.len()).chain(values).map(|value| value as i64)
}

pub(super) fn in_bytes(elements: impl TryInto<i64>, extent: i64) -> Result<i64> {
    elements.try_into().ok().and_then(|elements| elements.checked_mul(extent)).ok_or(Error::Count)
}

fn strided(repeats: usize, length: usize, stride: i64, old: &Rc<Layout>) -> Result<Layout> {
    Layout::composite(vec![Part { repeats, stride, ..Part::block(0, length, old) }])
}

/// Blocks given by length and displacement, the latter in steps of `unit` bytes.
fn scattered(blocks: impl Iterator<Item = (usize, i64)>, unit: i64, old: &Rc<Layout>) -> Result<Layout> {
    let part = |(length, at)| Ok(Part::block(in_bytes(at, unit)?, length, old));
    Layout::composite(blocks.map(part).collect::<Result<_>>()?)
}
