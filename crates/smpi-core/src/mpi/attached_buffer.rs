//! The room that a program attaches for buffered sends: to a communicator, to a session or to the whole rank.

use rustc_hash::FxHashMap;

use super::front_end::FrontEnd;
use super::rank::ErrorsTo;
use super::{Buf, Comm, CommState, Error, Info, Operation, Rank, Request, Result, Subject, World};
use crate::ledger::{Holder, ObjectId};

/// `MPI_BSEND_OVERHEAD`: the room that a buffered message takes besides its data.
pub const BSEND_OVERHEAD: usize = 96;

/// The sends that a buffer serves. A send uses the narrowest scope that has one.
#[derive(Clone, Copy)]
pub enum BufferScope {
    /// Those on a communicator.
    Comm(Comm),
    /// Those on the communicators that have [joined](FrontEnd::join_session) a session.
    Session(Info),
    /// All of the rank's.
    Rank,
}

/// A scope as every rank can name it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Comm(ObjectId),
    Session(Info),
    Rank(u32),
}

#[derive(Default)]
pub(super) struct AttachedBuffers {
    buffers: FxHashMap<Key, AttachedBuffer>,
    /// By message, or by request until that has been posted.
    rooms: FxHashMap<ObjectId, Room>,
    rooms_given: u64,
}

#[derive(Default)]
struct AttachedBuffer {
    /// Only for giving back to the program.
    address: u64,
    size: u64,
    taken: u64,
    detaching_task: Option<u32>,
    flushes: Vec<Flush>,
}

/// What one message takes.
struct Room {
    buffer: Key,
    bytes: u64,
    number: u64,
}

/// A request that waits for the messages that were in the buffer when it began.
struct Flush {
    request: ObjectId,
    last_room: u64,
    bytes_left: u64,
}

impl Rank {
    /// `MPI_Buffer_attach`: gives buffered sends `bytes` of room.
    #[track_caller]
    pub fn buffer_attach(&self, bytes: usize) -> Result<()> {
        FrontEnd(self).attach_buffer(BufferScope::Rank, 0, bytes)
    }

    /// `MPI_Buffer_detach`: waits until every buffered message has left, and returns the size that was attached.
    #[track_caller]
    pub fn buffer_detach(&self) -> impl Future<Output = Result<usize>> {
        self.blocking_call(&"MPI_Buffer_detach", ErrorsTo::World, async {
            Ok(self.drain_attached_buffer(BufferScope::Rank).await?.1)
        })
    }

    pub(super) async fn drain_attached_buffer(&self, scope: BufferScope) -> Result<(u64, usize)> {
        let key = self.state().buffer_key(scope)?;
        self.state().await_attached_room(key);
        self.suspend().await;
        let buffer = self.state().attached.buffers.remove(&key).unwrap_or_default();
        Ok((buffer.address, buffer.size as usize))
    }
}

impl FrontEnd<'_> {
    /// `MPI_Buffer_attach`, and its twins for communicators and sessions.
    #[track_caller]
    pub fn attach_buffer(&self, scope: BufferScope, address: u64, bytes: usize) -> Result<()> {
        self.0.call(&"MPI_Buffer_attach", scope, |world| {
            let key = world.buffer_key(scope)?;
            if world.attached.buffers.contains_key(&key) {
                return Err(Error::Buffer);
            }
            let buffer = AttachedBuffer { address, size: bytes as u64, ..AttachedBuffer::default() };
            world.attached.buffers.insert(key, buffer);
            Ok(())
        })
    }

    /// Whether [`FrontEnd::attach_buffer`] has been called for a session.
    pub fn has_buffer(&self, session: Info) -> bool {
        self.0.state().attached.buffers.contains_key(&Key::Session(session))
    }

    /// As [`Rank::buffer_detach`]. It gives the address too.
    pub async fn detach_buffer(&self, scope: BufferScope) -> Result<(u64, usize)> {
        self.0.blocking_call(&"MPI_Buffer_detach", scope, self.0.drain_attached_buffer(scope)).await
    }

    /// `MPI_Buffer_iflush`: the request is complete once the messages that are in the buffer now have left.
    pub fn iflush_buffer(&self, scope: BufferScope) -> Result<Request> {
        let comm = if let BufferScope::Comm(comm) = scope { comm } else { self.0.world() };
        self.0.call(&"MPI_Buffer_iflush", scope, |world| {
            let key = world.buffer_key(scope)?;
            let (request, id) =
                world.create_request(Operation::Collective, Buf::NULL, None, comm, Holder::Program)?;
            let last_room = world.attached.rooms_given;
            match world.attached.buffers.get_mut(&key).filter(|buffer| buffer.taken > 0) {
                Some(buffer) => {
                    buffer.flushes.push(Flush { request: id, last_room, bytes_left: buffer.taken })
                }
                None => world.complete_with(id, Ok(())),
            }
            Ok(request)
        })
    }

    /// Lets the buffer of `session` serve `comm`.
    pub fn join_session(&self, comm: Comm, session: Info) -> Result<()> {
        self.0.state().cache(Subject::Comm(comm)).map(|cache| cache.session = Some(session))
    }
}

impl From<BufferScope> for ErrorsTo {
    fn from(scope: BufferScope) -> ErrorsTo {
        if let BufferScope::Comm(comm) = scope { ErrorsTo::Comm(comm) } else { ErrorsTo::World }
    }
}

impl AttachedBuffers {
    /// Hands the room of a request to the message that it has posted.
    pub(super) fn pass_room(&mut self, request: ObjectId, message: ObjectId) {
        let room = self.rooms.remove(&request);
        self.rooms.extend(room.map(|room| (message, room)));
    }

    /// Its messages have their own copies, so they need not leave first.
    pub(super) fn end_with_comm(&mut self, comm: ObjectId) {
        self.buffers.remove(&Key::Comm(comm));
    }
}

impl World {
    fn buffer_key(&mut self, scope: BufferScope) -> Result<Key> {
        Ok(match scope {
            BufferScope::Comm(comm) => Key::Comm(self.resolve::<CommState>(comm.0)?),
            BufferScope::Session(session) => Key::Session(session),
            BufferScope::Rank => Key::Rank(self.caller()),
        })
    }

    fn await_attached_room(&mut self, key: Key) {
        let task = self.tasks.current;
        if let Some(buffer) = self.attached.buffers.get_mut(&key).filter(|buffer| buffer.taken > 0) {
            buffer.detaching_task = Some(task);
            self.block();
        }
    }

    pub(super) fn take_attached_room(&mut self, request: ObjectId, data_bytes: u64) -> Result<()> {
        let comm = Comm(self.request(request)?.comm);
        let session = self.comm(comm)?.cache.as_ref().and_then(|cache| cache.session);
        let narrowest_first = [
            Some(self.buffer_key(BufferScope::Comm(comm))?),
            session.map(Key::Session),
            Some(Key::Rank(self.caller())),
        ];
        let AttachedBuffers { buffers, rooms, rooms_given } = &mut self.attached;
        let key = narrowest_first
            .into_iter()
            .flatten()
            .find(|key| buffers.contains_key(key))
            .ok_or(Error::Buffer)?;
        let bytes = data_bytes + BSEND_OVERHEAD as u64;
        buffers
            .get_mut(&key)
            .filter(|buffer| buffer.size - buffer.taken >= bytes)
            .ok_or(Error::Buffer)?
            .taken += bytes;
        *rooms_given += 1;
        rooms.insert(request, Room { buffer: key, bytes, number: *rooms_given });
        Ok(())
    }

    /// Takes back the room of a message, or of a request that has posted none.
    pub(super) fn return_attached_room(&mut self, taker: ObjectId) {
        let AttachedBuffers { buffers, rooms, .. } = &mut self.attached;
        let found = rooms.remove(&taker).and_then(|room| Some((buffers.get_mut(&room.buffer)?, room)));
        let Some((buffer, room)) = found else { return };
        buffer.taken -= room.bytes;
        for flush in buffer.flushes.iter_mut().filter(|flush| room.number <= flush.last_room) {
            flush.bytes_left -= room.bytes;
        }
        let flushed = Vec::from_iter(buffer.flushes.extract_if(.., |flush| flush.bytes_left == 0));
        if let Some(task) = buffer.detaching_task.filter(|_| buffer.taken == 0) {
            self.unblock(task);
        }
        flushed.into_iter().for_each(|flush| self.complete_with(flush.request, Ok(())));
    }
}
