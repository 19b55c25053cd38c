//! The communication inside the collectives that build objects: agreeing on a context, and sharing a few numbers.

use crate::collective::algorithms::bursts;
use crate::collective::toolkit::call::Scope;
use crate::collective::{Bcast, Blocks, CollectiveCall, Gather, Invocation};
use crate::mpi::{Channel, World};
use crate::{Buf, Comm, Datatype, Kind, Rank, Result};

/// What tells these calls' messages from each other's and from those of an [`Invocation`].
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Communicator,
    /// Among the members of a group, under a tag of the program's.
    Group,
    /// Between the leaders of two groups, under a tag of the program's.
    Bridge,
    Window,
    Fence,
    FreeWindow,
    /// A communicator that is built beside the rank.
    LaterCommunicator,
}

impl Purpose {
    pub(crate) fn operation(self) -> u8 {
        Invocation::OTHER_OPERATIONS + self as u8
    }

    pub(crate) fn with_tag(self, tag: i32) -> i32 {
        (tag << 8 | i32::from(self.operation())) & i32::MAX
    }
}

impl Rank {
    /// A new context, the same on every member of `comm`.
    pub(crate) async fn new_context(&self, comm: Comm) -> Result<u32> {
        self.together(comm, Purpose::Communicator, async |call| call.agree_on_context().await).await
    }

    /// Runs `body` as the next collective of `comm`, whose ranks are `World::all_members`.
    ///
    /// Not `AsyncFnOnce`: rustc gives that form of a closure no line counters, so `cargo xtask reach` could not see it run.
    pub(crate) async fn together<T>(
        &self,
        comm: Comm,
        purpose: Purpose,
        body: impl AsyncFn(&CollectiveCall) -> Result<T>,
    ) -> Result<T> {
        let tag = self.state().next_collective_tag(comm, purpose.operation(), true)?;
        self.state().notice_collective(comm, None);
        self.together_tagged(comm, tag, body).await
    }

    pub(crate) async fn together_tagged<T>(
        &self,
        comm: Comm,
        tag: i32,
        body: impl AsyncFn(&CollectiveCall) -> Result<T>,
    ) -> Result<T> {
        let union = self.state().union_of_groups(comm)?;
        let result = self.under_tag(union.unwrap_or(comm), tag, body).await;
        self.state().release(Kind::Comm, union.map(|union| union.0));
        result
    }

    /// Runs `body` on the ranks that `comm` sends to.
    pub(crate) async fn under_tag<T>(
        &self,
        comm: Comm,
        tag: i32,
        body: impl AsyncFn(&CollectiveCall) -> Result<T>,
    ) -> Result<T> {
        let scope = Scope::new(self);
        let result = body(&scope.begin_tagged(comm, tag)?).await;
        scope.end().and(result)
    }
}

impl World {
    /// For an intercommunicator, an intracommunicator of both groups. It borrows the context: the tag sets it apart.
    fn union_of_groups(&mut self, comm: Comm) -> Result<Option<Comm>> {
        let state = self.comm(comm)?;
        if !state.is_inter() {
            return Ok(None);
        }
        let (context, members) = (state.context(Channel::Program), self.all_members(comm)?);
        self.create_comm(context, members, self.this_call()).map(Some)
    }
}

impl CollectiveCall<'_> {
    /// A new context, the same on every rank.
    pub(crate) async fn agree_on_context(&self) -> Result<u32> {
        let data = self.temporary(Buf::NULL.typed(1, Datatype::U32));
        if self.rank() == 0 {
            let mut world = self.process().state();
            let context = world.new_context();
            world.unpack(&context.to_ne_bytes(), data)?;
        }
        if self.size() > 1 {
            self.bcast(Bcast { data, root: 0 }).await;
        }
        Ok(bytemuck::pod_read_unaligned(&self.process().state().pack(data)?))
    }

    /// Every rank's `values`, in rank order. Through rank 0, so that messages grow with the ranks, not their square.
    pub(crate) async fn share(&self, values: &[i64]) -> Result<Vec<i64>> {
        let send = self.numbers(values)?;
        let all: Blocks = self.temporary_blocks(send, self.size());
        let data = all.span(0..self.size());
        bursts::gather(self, Gather { send, receive: all, root: 0 }).await;
        bursts::bcast(self, Bcast { data, root: 0 }).await;
        self.read_numbers(data)
    }

    /// The root's `values`, whose number the others do not know.
    pub(crate) async fn announce(&self, values: &[i64], root: usize) -> Result<Vec<i64>> {
        let length = self.numbers(&[values.len() as i64])?;
        bursts::bcast(self, Bcast { data: length, root }).await;
        let data = if self.rank() == root { self.numbers(values)? } else { self.room_for(length)? };
        bursts::bcast(self, Bcast { data, root }).await;
        self.read_numbers(data)
    }

    /// What `peer` gives for `values`.
    pub(crate) async fn trade(&self, values: &[i64], peer: usize) -> Result<Vec<i64>> {
        let (ours, theirs) = (self.numbers(&[values.len() as i64])?, self.numbers(&[0])?);
        self.wait_all([self.isend(ours, peer), self.irecv(theirs, peer)]).await;
        let (ours, theirs) = (self.numbers(values)?, self.room_for(theirs)?);
        self.wait_all([self.isend(ours, peer), self.irecv(theirs, peer)]).await;
        self.read_numbers(theirs)
    }

    /// A temporary that holds `values`.
    pub(crate) fn numbers(&self, values: &[i64]) -> Result<Buf> {
        let temporary = self.temporary(Buf::NULL.typed(values.len(), Datatype::I64));
        self.process().state().unpack(bytemuck::cast_slice(values), temporary)?;
        Ok(temporary)
    }

    pub(crate) fn read_numbers(&self, buf: Buf) -> Result<Vec<i64>> {
        Ok(bytemuck::pod_collect_to_vec(&self.process().state().pack(buf)?))
    }

    /// A temporary for as many numbers as the one in `length` says.
    fn room_for(&self, length: Buf) -> Result<Buf> {
        Ok(self.temporary(Buf::NULL.typed(self.read_numbers(length)?[0] as usize, Datatype::I64)))
    }
}
