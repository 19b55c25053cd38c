//! The collectives that build communicators. Each returns a handle for [`Rank::comm_free`].

use super::algorithms::bursts;
use super::call::Scope;
use super::{Bcast, Blocks, CollectiveCall, Gather, Invocation};
use crate::ledger::Holder;
use crate::mpi::{Members, World};
use crate::{Buf, Comm, Datatype, Error, Group, Rank, Result};

/// What stands for `MPI_UNDEFINED` among the colours.
const NO_COLOUR: i64 = -1;

impl Rank {
    /// `MPI_Comm_dup`.
    #[track_caller]
    pub fn comm_dup(&self, comm: Comm) -> impl Future<Output = Result<Comm>> {
        self.blocking_call(&"MPI_Comm_dup", comm, async move {
            let context = self.building(comm, async |call| call.agree_on_context().await).await?;
            let mut world = self.state();
            let state = world.comm(comm)?;
            let (group, rank) = (Group(state.group), state.rank);
            world.create_comm_on(context, group, rank, Holder::Program)
        })
    }

    /// `MPI_Comm_split`. A rank with no colour gets `None`. Ranks are ordered by `key`, then as in `comm`.
    #[track_caller]
    pub fn comm_split(
        &self,
        comm: Comm,
        colour: Option<u32>,
        key: i32,
    ) -> impl Future<Output = Result<Option<Comm>>> {
        self.blocking_call(&"MPI_Comm_split", comm, async move {
            let own = [colour.map_or(NO_COLOUR, i64::from), key.into()];
            // The parts share a context, which is safe because they share no member.
            let share =
                async |call: &CollectiveCall| Ok((call.share(&own).await?, call.agree_on_context().await?));
            let (all, context) = self.building(comm, share).await?;
            if colour.is_none() {
                return Ok(None);
            }
            let mut world = self.state();
            let parent = world.local_members(comm)?;
            let mut alike: Vec<_> =
                all.chunks(2).zip(parent.iter()).filter(|(theirs, _)| theirs[0] == own[0]).collect();
            alike.sort_by_key(|(theirs, _)| theirs[1]);
            let members: Members = alike.into_iter().map(|(_, member)| member).collect();
            world.create_comm(context, members, Holder::Program).map(Some)
        })
    }

    /// `MPI_Comm_create`. A rank that is not in `group` gets `None`.
    #[track_caller]
    pub fn comm_create(&self, comm: Comm, group: Group) -> impl Future<Output = Result<Option<Comm>>> {
        self.blocking_call(&"MPI_Comm_create", comm, async move {
            let rank = self.state().rank_in_subgroup(comm, group)?;
            let context = self.building(comm, async |call| call.agree_on_context().await).await?;
            rank.map(|rank| self.state().create_comm_on(context, group, rank as u32, Holder::Program))
                .transpose()
        })
    }

    /// Runs the communication of a call that builds an object.
    async fn building<T>(
        &self,
        comm: Comm,
        body: impl AsyncFnOnce(&CollectiveCall) -> Result<T>,
    ) -> Result<T> {
        let scope = Scope::new(self);
        let result = body(&scope.begin(comm, Invocation::OTHER_OPERATIONS)?).await;
        scope.end().and(result)
    }
}

impl World {
    fn rank_in_subgroup(&mut self, comm: Comm, group: Group) -> Result<Option<usize>> {
        let (parent, members) = (self.local_members(comm)?.set(), self.members(group)?);
        let is_subset = members.iter().all(|member| parent.contains(&member));
        if is_subset { Ok(members.rank_of(self.caller())) } else { Err(Error::Group) }
    }
}

impl CollectiveCall<'_> {
    /// A new context, the same on every rank.
    async fn agree_on_context(&self) -> Result<u32> {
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
    async fn share(&self, values: &[i64]) -> Result<Vec<i64>> {
        let send = self.temporary(Buf::NULL.typed(values.len(), Datatype::I64));
        self.process().state().unpack(bytemuck::cast_slice(values), send)?;
        let all: Blocks = self.temporary_blocks(send, self.size());
        let data = all.span(0..self.size());
        bursts::gather(self, Gather { send, receive: all, root: 0 }).await;
        bursts::bcast(self, Bcast { data, root: 0 }).await;
        Ok(bytemuck::pod_collect_to_vec(&self.process().state().pack(data)?))
    }
}
