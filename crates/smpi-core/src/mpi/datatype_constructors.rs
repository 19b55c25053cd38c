//! Derived datatypes. Each constructor returns a handle for [`Rank::type_free`], and holds its children.

use std::rc::Rc;

use super::datatype::DatatypeState;
use super::layout::{Layout, Part};
use super::rank::ErrorsTo;
use super::{Datatype, Error, Rank, Result, World};
use crate::ledger::{CallName, Holder};

impl Rank {
    /// `MPI_Type_contiguous`.
    #[track_caller]
    pub fn type_contiguous(&self, count: usize, old: Datatype) -> Result<Datatype> {
        self.derive(&"MPI_Type_contiguous", &[old], |old| {
            Layout::composite(vec![Part::block(0, count, &old[0])])
        })
    }

    /// `MPI_Type_vector`: `count` blocks of `length` elements, `stride` elements apart.
    #[track_caller]
    pub fn type_vector(&self, count: usize, length: usize, stride: i64, old: Datatype) -> Result<Datatype> {
        self.derive(&"MPI_Type_vector", &[old], |layouts| {
            strided(count, length, in_bytes(stride, old)?, &layouts[0])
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
        self.derive(&"MPI_Type_create_hvector", &[old], |old| strided(count, length, stride, &old[0]))
    }

    /// `MPI_Type_indexed`: each block is its length and its displacement, in elements.
    #[track_caller]
    pub fn type_indexed(&self, blocks: &[(usize, i64)], old: Datatype) -> Result<Datatype> {
        self.derive(&"MPI_Type_indexed", &[old], |layouts| {
            let part =
                |&(length, at): &(usize, i64)| Ok(Part::block(in_bytes(at, old)?, length, &layouts[0]));
            Layout::composite(blocks.iter().map(part).collect::<Result<_>>()?)
        })
    }

    /// `MPI_Type_create_struct`: each field is its length, its displacement in bytes and its type.
    #[track_caller]
    pub fn type_create_struct(&self, fields: &[(usize, i64, Datatype)]) -> Result<Datatype> {
        let children: Vec<_> = fields.iter().map(|field| field.2).collect();
        self.derive(&"MPI_Type_create_struct", &children, |layouts| {
            let parts =
                fields.iter().zip(layouts).map(|(field, layout)| Part::block(field.1, field.0, layout));
            Ok(Layout::composite(parts.collect())?.aligned())
        })
    }

    /// `MPI_Type_create_resized`.
    #[track_caller]
    pub fn type_create_resized(&self, old: Datatype, lower_bound: i64, extent: i64) -> Result<Datatype> {
        self.derive(&"MPI_Type_create_resized", &[old], |old| {
            Layout::composite(vec![Part::block(0, 1, &old[0])])?.resized(lower_bound, extent)
        })
    }

    #[track_caller]
    fn derive(
        &self,
        name: CallName,
        children: &[Datatype],
        lay_out: impl FnOnce(&[Rc<Layout>]) -> Result<Layout>,
    ) -> Result<Datatype> {
        self.call(name, ErrorsTo::World, |world| {
            let layouts = children.iter().map(|&child| world.layout(child)).collect::<Result<Vec<_>>>()?;
            world.create_datatype(Rc::new(lay_out(&layouts)?), children)
        })
    }
}

impl World {
    fn create_datatype(&mut self, layout: Rc<Layout>, children: &[Datatype]) -> Result<Datatype> {
        let (handle, _) = self.create_holding(Holder::Program, |world, datatype| {
            let children = children.iter().map(|&child| world.use_datatype(child, datatype));
            let children = children.collect::<Result<_>>()?;
            Ok(DatatypeState { layout: Rc::clone(&layout), children, is_committed: false, signature: None })
        })?;
        Ok(Datatype::new(handle, &layout))
    }
}

fn in_bytes(elements: i64, datatype: Datatype) -> Result<i64> {
    elements.checked_mul(datatype.extent()).ok_or(Error::Count)
}

fn strided(repeats: usize, length: usize, stride: i64, old: &Rc<Layout>) -> Result<Layout> {
    Layout::composite(vec![Part { repeats, stride, ..Part::block(0, length, old) }])
}
