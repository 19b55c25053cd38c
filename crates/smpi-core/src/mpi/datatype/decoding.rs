//! Asking a datatype how it was built, and counting its basic elements.

use super::DatatypeState;
use crate::ledger::Holder;
use crate::mpi::World;
use crate::mpi::rank::ErrorsTo;
use crate::{Datatype, Error, Rank, Result, Status};

/// The constructor of a datatype.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combiner {
    /// None: it is predefined.
    Named,
    /// [`Rank::type_dup`].
    Dup,
    /// [`Rank::type_contiguous`].
    Contiguous,
    /// [`Rank::type_vector`].
    Vector,
    /// [`Rank::type_create_hvector`].
    Hvector,
    /// [`Rank::type_indexed`].
    Indexed,
    /// [`Rank::type_create_hindexed`].
    Hindexed,
    /// [`Rank::type_create_indexed_block`].
    IndexedBlock,
    /// [`Rank::type_create_hindexed_block`].
    HindexedBlock,
    /// [`Rank::type_create_struct`].
    Struct,
    /// [`Rank::type_create_subarray`].
    Subarray,
    /// [`Rank::type_create_darray`].
    Darray,
    /// [`Rank::type_create_resized`].
    Resized,
}

/// The arguments that a datatype was built from, in the order that the standard gives for its combiner.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// The constructor.
    pub combiner: Combiner,
    /// Counts, lengths, and displacements in elements.
    pub integers: Vec<i64>,
    /// Displacements in bytes.
    pub addresses: Vec<i64>,
    /// The children.
    pub datatypes: Vec<Datatype>,
}

impl Contents {
    pub(super) fn new(
        combiner: Combiner,
        integers: impl IntoIterator<Item = i64>,
        addresses: impl IntoIterator<Item = i64>,
        datatypes: impl IntoIterator<Item = Datatype>,
    ) -> Contents {
        Contents {
            combiner,
            integers: integers.into_iter().collect(),
            addresses: addresses.into_iter().collect(),
            datatypes: datatypes.into_iter().collect(),
        }
    }
}

impl Rank {
    /// `MPI_Type_get_envelope`: the combiner, and how many integers, addresses and datatypes it was given.
    #[track_caller]
    pub fn type_get_envelope(&self, datatype: Datatype) -> Result<(Combiner, [usize; 3])> {
        self.call(&"MPI_Type_get_envelope", ErrorsTo::World, |world| {
            Ok(match world.get::<DatatypeState>(datatype.reference)?.contents.as_deref() {
                None => (Combiner::Named, [0; 3]),
                Some(Contents { combiner, integers, addresses, datatypes }) => {
                    (*combiner, [integers.len(), addresses.len(), datatypes.len()])
                }
            })
        })
    }

    /// `MPI_Type_get_contents`. Each child that is not predefined is a new datatype, for [`Rank::type_free`].
    #[track_caller]
    pub fn type_get_contents(&self, datatype: Datatype) -> Result<Contents> {
        self.call(&"MPI_Type_get_contents", ErrorsTo::World, |world| {
            let (mut contents, children) = world.recipe(datatype)?;
            for (given, child) in contents.datatypes.iter_mut().zip(children) {
                if world.ledger.holder(given.reference) != Some(Holder::Permanent) {
                    let (contents, grandchildren) = world.recipe(child)?;
                    *given = world.copy_datatype(child, contents, &grandchildren)?;
                }
            }
            Ok(contents)
        })
    }

    /// `MPI_Get_elements`: the basic elements received, unless the bytes end inside one.
    #[track_caller]
    pub fn get_elements(&self, status: &Status, datatype: Datatype) -> Result<Option<usize>> {
        self.call(&"MPI_Get_elements", ErrorsTo::World, |world| {
            let (bytes, elements) = world.layout(datatype)?.prefix(status.bytes, |layout| layout.size);
            Ok((bytes == status.bytes).then_some(elements))
        })
    }

    /// `MPI_Status_set_elements`.
    #[track_caller]
    pub fn status_set_elements(
        &self,
        status: &mut Status,
        datatype: Datatype,
        elements: usize,
    ) -> Result<()> {
        self.call(&"MPI_Status_set_elements", ErrorsTo::World, |world| {
            status.bytes = world.layout(datatype)?.prefix(elements, |layout| layout.elements).0;
            Ok(())
        })
    }
}

impl World {
    /// The contents with the handles that the constructor was given, and the datatype's own references to them.
    fn recipe(&mut self, datatype: Datatype) -> Result<(Contents, Vec<Datatype>)> {
        let state = self.get::<DatatypeState>(datatype.reference)?;
        Ok((state.contents.as_deref().ok_or(Error::Type)?.clone(), state.children.clone()))
    }
}
