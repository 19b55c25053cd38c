//! Buffers that lie outside the simulator.

use std::rc::Rc;

use super::FrontEnd;
use crate::Kind;
use crate::ledger::Holder;
use crate::mpi::memory::Block;
use crate::mpi::ownership::State;
use crate::mpi::rank::ErrorsTo;
use crate::mpi::{Buf, Datatype, Info, Result};

/// The memory of another process. A run is an address and a length, and the runs together are as long as the bytes.
pub trait AddressSpace {
    /// Fills `bytes` from `runs`, or gives an address that cannot be read.
    fn gather(&self, runs: &[(u64, usize)], bytes: &mut [u8]) -> Result<(), u64>;
    /// Spreads `bytes` over `runs`, or gives an address that cannot be written.
    fn scatter(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64>;
}

impl FrontEnd<'_> {
    /// Address zero of `memory`, from which [`Buf::moved_by`] reaches the rest.
    pub fn map(&self, memory: Rc<dyn AddressSpace>) -> Buf {
        let block = self.0.state().create(Block::foreign(memory), Holder::Permanent);
        Buf::in_block(block, 0, 0, Datatype::BYTE)
    }

    /// `MPI_Alloc_mem` for memory that the process allocates itself. The result is only for [`Rank::free_mem`].
    pub fn note_allocation(&self, bytes: u64, info: Info) -> Result<Buf> {
        self.0.call(&"MPI_Alloc_mem", ErrorsTo::World, |world| {
            world.hints_in(info)?;
            let id = world.ledger.reserve();
            let block =
                world.ledger.create(id, Kind::Memory, Block::elsewhere(bytes).wrap(), Holder::Program);
            world.allocated.insert(block);
            Ok(Buf::in_block(block, 0, 0, Datatype::BYTE))
        })
    }
}
