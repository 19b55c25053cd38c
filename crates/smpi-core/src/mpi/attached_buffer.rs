//! The room that a program attaches for buffered sends.

use super::rank::ErrorsTo;
use super::{Buf, Error, Operation, Rank, Request, Result, World};
use crate::ledger::{Holder, ObjectId};

/// `MPI_BSEND_OVERHEAD`: the room that a buffered message takes besides its data.
pub const BSEND_OVERHEAD: usize = 96;

pub(super) struct AttachedBuffer {
    size: u64,
    taken: u64,
    detaching_task: Option<u32>,
    /// The requests that are complete when no room is taken.
    flushes: Vec<ObjectId>,
}

impl Rank {
    /// `MPI_Buffer_attach`: gives buffered sends `bytes` of room.
    #[track_caller]
    pub fn buffer_attach(&self, bytes: usize) -> Result<()> {
        self.call(&"MPI_Buffer_attach", ErrorsTo::World, |world| {
            if world.attached_buffers.contains_key(&world.caller()) {
                return Err(Error::Buffer);
            }
            let buffer =
                AttachedBuffer { size: bytes as u64, taken: 0, detaching_task: None, flushes: Vec::new() };
            world.attached_buffers.insert(world.caller(), buffer);
            Ok(())
        })
    }

    /// `MPI_Buffer_detach`: waits until every buffered message has left, and returns the size that was attached.
    #[track_caller]
    pub fn buffer_detach(&self) -> impl Future<Output = Result<usize>> {
        self.blocking_call(&"MPI_Buffer_detach", ErrorsTo::World, async {
            Ok(self.drain_attached_buffer().await)
        })
    }

    /// `MPI_Buffer_iflush`: the request is complete once every buffered message has left.
    #[track_caller]
    pub fn buffer_iflush(&self) -> Result<Request> {
        let comm = self.world();
        self.call(&"MPI_Buffer_iflush", ErrorsTo::World, |world| {
            let (request, id) =
                world.create_request(Operation::Collective, Buf::NULL, None, comm, Holder::Program)?;
            let rank = world.caller();
            match world.attached_buffers.get_mut(&rank).filter(|buffer| buffer.taken > 0) {
                Some(buffer) => buffer.flushes.push(id),
                None => world.complete_with(id, Ok(())),
            }
            Ok(request)
        })
    }

    pub(super) async fn drain_attached_buffer(&self) -> usize {
        self.state().await_attached_room();
        self.suspend().await;
        let buffer = self.state().attached_buffers.remove(&(self.index() as u32));
        buffer.map_or(0, |buffer| buffer.size as usize)
    }
}

impl World {
    fn await_attached_room(&mut self) {
        let (rank, task) = (self.caller(), self.tasks.current);
        if let Some(buffer) = self.attached_buffers.get_mut(&rank).filter(|buffer| buffer.taken > 0) {
            buffer.detaching_task = Some(task);
            self.block();
        }
    }

    pub(super) fn take_attached_room(&mut self, bytes: u64) -> Result<()> {
        let needed = bytes + BSEND_OVERHEAD as u64;
        let buffer = self.attached_buffers.get_mut(&self.ledger.origin.rank);
        buffer.filter(|buffer| buffer.size - buffer.taken >= needed).ok_or(Error::Buffer)?.taken += needed;
        Ok(())
    }

    pub(super) fn return_attached_room(&mut self, rank: u32, bytes: u64) {
        let Some(buffer) = self.attached_buffers.get_mut(&rank) else { return };
        buffer.taken -= bytes + BSEND_OVERHEAD as u64;
        if buffer.taken > 0 {
            return;
        }
        let flushes = std::mem::take(&mut buffer.flushes);
        if let Some(task) = buffer.detaching_task {
            self.unblock(task);
        }
        flushes.into_iter().for_each(|flush| self.complete_with(flush, Ok(())));
    }
}
