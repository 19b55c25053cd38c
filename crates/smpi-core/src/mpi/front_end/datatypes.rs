//! What C can tell about a datatype, and Rust has no need to.

use super::FrontEnd;
use crate::ledger::ObjectId;
use crate::mpi::rank::ErrorsTo;
use crate::mpi::{Datatype, Result};

/// The same for every reference to one datatype.
#[derive(Clone, Copy, PartialEq)]
pub struct TypeIdentity(pub(in crate::mpi) ObjectId);

impl FrontEnd<'_> {
    /// As [`Rank::type_dup`](crate::Rank::type_dup), but the callbacks may block.
    pub async fn type_dup(&self, old: Datatype) -> Result<Datatype> {
        self.0.call_with_callbacks(&"MPI_Type_dup", ErrorsTo::World, self.0.dup_datatype(old)).await
    }

    /// As [`Rank::type_free`](crate::Rank::type_free), but the callbacks may block.
    pub async fn type_free(&self, datatype: Datatype) -> Result<()> {
        self.0.call_with_callbacks(&"MPI_Type_free", ErrorsTo::World, self.0.free_datatype(datatype)).await
    }

    /// One more predefined datatype like `model`, since C has several names for most and tells them apart.
    pub fn predefine_like(&self, model: Datatype) -> Result<Datatype> {
        let mut world = self.0.state();
        let layout = world.layout(model)?;
        Ok(world.predefine_datatype(layout, None))
    }

    /// The identity of a live datatype.
    pub fn identity(&self, datatype: Datatype) -> Option<TypeIdentity> {
        self.0.state().ledger.target(datatype.reference).map(TypeIdentity)
    }

    /// The offset and length of each run of bytes in one element, in the order of the type map.
    pub fn runs(&self, datatype: Datatype) -> Result<Vec<(i64, usize)>> {
        let mut runs = Vec::new();
        let layout = self.0.state().layout(datatype)?;
        layout.for_each_run(0, 1, &mut |start, length| runs.push((start, length)));
        Ok(runs)
    }
}
