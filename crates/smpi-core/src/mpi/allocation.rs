//! Memory that MPI allocates for the program, and the program's way to its bytes.

use super::memory::{Block, allocate};
use super::rank::ErrorsTo;
use super::{Access, Buf, Datatype, Element, Error, Info, Rank, Result, World};
use crate::Kind;
use crate::ledger::Holder;

impl Rank {
    /// `MPI_Alloc_mem`: zeroed bytes, for [`Rank::free_mem`].
    #[track_caller]
    pub fn alloc_mem(&self, bytes: usize, info: Info) -> Result<Buf> {
        self.call(&"MPI_Alloc_mem", ErrorsTo::World, |world| {
            world.hints_in(info)?;
            let memory = world.allocate_memory(bytes, Holder::Program)?;
            world.allocated.extend(memory.block());
            Ok(memory)
        })
    }

    /// `MPI_Free_mem`. `memory` starts where [`Rank::alloc_mem`] said.
    #[track_caller]
    pub fn free_mem(&self, memory: Buf) -> Result<()> {
        self.call(&"MPI_Free_mem", ErrorsTo::World, |world| {
            let block = memory.block().filter(|_| memory.offset == 0).ok_or(Error::Base)?;
            if world.ledger.target(block).is_none() {
                world.ledger.report_stale(block, Kind::Memory, "freed twice");
            }
            if !world.allocated.remove(&block) {
                return Err(Error::Base);
            }
            world.check_free::<Block>(block)?;
            world.release(Kind::Memory, block);
            Ok(())
        })
    }

    /// The data of `buf`, without its holes.
    #[track_caller]
    pub fn load<T: Element>(&self, buf: Buf) -> Result<Vec<T>> {
        self.call(&"load", ErrorsTo::World, |world| {
            world.check_buf(buf, Access::Read)?;
            let is_whole = buf.bytes().is_multiple_of(size_of::<T>());
            if is_whole { Ok(bytemuck::pod_collect_to_vec(&world.pack(buf)?)) } else { Err(Error::Count) }
        })
    }

    /// Overwrites the data of `buf`, which must be as large as `values`.
    #[track_caller]
    pub fn store<T: Element>(&self, buf: Buf, values: &[T]) -> Result<()> {
        self.call(&"store", ErrorsTo::World, |world| {
            world.check_buf(buf, Access::Write)?;
            let bytes = bytemuck::cast_slice(values);
            if bytes.len() == buf.bytes() { world.unpack(bytes, buf) } else { Err(Error::Count) }
        })
    }
}

impl World {
    pub(super) fn allocate_memory(&mut self, length: usize, holder: Holder) -> Result<Buf> {
        let mut bytes = allocate(length as u64)?;
        bytes.resize(length, 0);
        Ok(Buf::in_block(self.create_block(Kind::Memory, bytes, holder), 0, length, Datatype::BYTE))
    }
}
