//! Packing into and out of a program's own bytes. The packed form is the data without its holes.

use crate::mpi::World;
use crate::{Buf, Comm, Datatype, Error, Rank, Result};

impl Rank {
    /// `MPI_Pack`: copies `data` into `packed` from byte `position`, and moves that on.
    #[track_caller]
    pub fn pack(&self, data: Buf, packed: Buf, position: &mut usize, comm: Comm) -> Result<()> {
        self.call(&"MPI_Pack", comm, |world| {
            let room = world.packed_part(data, packed, *position, comm)?;
            world.copy(data, room).map(|()| *position += data.bytes())
        })
    }

    /// `MPI_Unpack`: fills `data` from `packed`, starting at byte `position`, and moves that on.
    #[track_caller]
    pub fn unpack(&self, packed: Buf, position: &mut usize, data: Buf, comm: Comm) -> Result<()> {
        self.call(&"MPI_Unpack", comm, |world| {
            let part = world.packed_part(data, packed, *position, comm)?;
            world.copy(part, data).map(|()| *position += data.bytes())
        })
    }

    /// `MPI_Pack_size`.
    #[track_caller]
    pub fn pack_size(&self, count: usize, datatype: Datatype, comm: Comm) -> Result<usize> {
        self.call(&"MPI_Pack_size", comm, |world| {
            world.comm(comm)?;
            count.checked_mul(world.layout(datatype)?.size).ok_or(Error::Count)
        })
    }
}

impl World {
    /// The bytes of `packed` that stand for `data`.
    fn packed_part(&mut self, data: Buf, packed: Buf, position: usize, comm: Comm) -> Result<Buf> {
        self.comm(comm)?;
        self.check_shape(data)?;
        let end = position.checked_add(data.bytes()).filter(|&end| end <= packed.bytes());
        Ok(packed.typed(packed.bytes(), Datatype::PACKED).slice(position..end.ok_or(Error::Truncate)?))
    }
}
