//! The memory of a rank that has no process: blocks of the simulator's heap, with gaps between their addresses.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::rc::Rc;

use bytemuck::Pod;

use crate::caller::STRING_STEP;

/// Above null and the other addresses that MPI gives a meaning.
const LOWEST_ADDRESS: u64 = 1 << 16;

#[derive(Default)]
pub(super) struct Blocks(RefCell<BTreeMap<u64, Vec<u8>>>);

/// An array in a rank's memory, which is freed when this is dropped.
pub struct Array<T> {
    blocks: Rc<Blocks>,
    address: u64,
    length: usize,
    element: PhantomData<T>,
}

impl Blocks {
    pub(super) fn allocate(&self, bytes: Vec<u8>) -> u64 {
        let mut blocks = self.0.borrow_mut();
        let end = blocks.last_key_value().map_or(LOWEST_ADDRESS, |(start, block)| start + block.len() as u64);
        let address = (end + 1).next_multiple_of(STRING_STEP);
        blocks.insert(address, bytes);
        address
    }

    pub(super) fn free(&self, address: u64) {
        self.0.borrow_mut().remove(&address).expect("a block is freed once");
    }

    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), u64> {
        self.with(address, bytes.len(), |part| bytes.copy_from_slice(part))
    }

    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> Result<(), u64> {
        self.with(address, bytes.len(), |part| part.copy_from_slice(bytes))
    }

    /// Fails unless the range is empty or lies within one block.
    fn with(&self, address: u64, length: usize, access: impl FnOnce(&mut [u8])) -> Result<(), u64> {
        if length > 0 {
            let mut blocks = self.0.borrow_mut();
            let (start, block) = blocks.range_mut(..=address).next_back().ok_or(address)?;
            let rest = block.get_mut((address - start) as usize..).ok_or(address)?;
            access(rest.get_mut(..length).ok_or(address)?);
        }
        Ok(())
    }
}

impl<T: Pod> Array<T> {
    pub(super) fn new(blocks: &Rc<Blocks>, values: &[T]) -> Array<T> {
        let address = blocks.allocate(bytemuck::cast_slice(values).to_vec());
        Array { blocks: Rc::clone(blocks), address, length: values.len(), element: PhantomData }
    }

    /// Its address, as an argument of a call.
    pub fn address(&self) -> i64 {
        self.address as i64
    }

    /// What it holds now.
    pub fn to_vec(&self) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.length];
        self.blocks.read(self.address, bytemuck::cast_slice_mut(&mut values)).expect("an array is a block");
        values
    }
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        self.blocks.free(self.address);
    }
}
