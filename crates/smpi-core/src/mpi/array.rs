//! A program's own memory.

use std::marker::PhantomData;

use super::memory::Block;
use super::rank::ErrorsTo;
use super::{Buf, Element, Rank};
use crate::Kind;
use crate::ledger::{Holder, Ref};

/// An array in a rank's memory, which MPI calls reach through a [`Buf`].
///
/// It is freed when dropped, like a `Vec`. A receive that completes after that is a use after free.
pub struct Array<T> {
    rank: Rank,
    block: Ref,
    length: usize,
    element: PhantomData<T>,
}

impl Rank {
    /// A new array that holds `values`.
    #[track_caller]
    pub fn array<T: Element>(&self, values: &[T]) -> Array<T> {
        let bytes = bytemuck::cast_slice(values).to_vec();
        let block = self.call(&"array", ErrorsTo::World, |world| {
            Ok(world.create_block(Kind::Memory, bytes, Holder::Program))
        });
        Array {
            rank: self.clone(),
            block: block.unwrap_or(Ref::NULL),
            length: values.len(),
            element: PhantomData,
        }
    }
}

impl<T: Element> Array<T> {
    /// The whole array, with the datatype of its elements.
    pub fn buf(&self) -> Buf {
        Buf::in_block(self.block, 0, self.length, T::DATATYPE)
    }

    /// What the array holds now.
    pub fn to_vec(&self) -> Vec<T> {
        self.with_bytes(|bytes| bytemuck::pod_collect_to_vec(bytes))
    }

    /// Overwrites the array.
    ///
    /// # Panics
    /// If `values` has another length.
    pub fn set(&self, values: &[T]) {
        assert_eq!(values.len(), self.length, "an array keeps its length");
        self.with_bytes(|bytes| bytes.copy_from_slice(bytemuck::cast_slice(values)));
    }

    fn with_bytes<R>(&self, access: impl FnOnce(&mut [u8]) -> R) -> R {
        access(
            &mut self.rank.state().get::<Block>(self.block).expect("an array is used during its run").bytes,
        )
    }
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        self.rank.state().release(Kind::Memory, self.block);
    }
}
