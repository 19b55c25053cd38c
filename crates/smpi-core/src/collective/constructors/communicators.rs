//! The collectives that build communicators. Each returns a handle for [`Rank::comm_free`].

use super::agreement::Purpose;
use crate::collective::CollectiveCall;
use crate::front_end::FrontEnd;
use crate::ledger::Holder;
use crate::mpi::{CommState, Hints, Members, Operation, Subject, World};
use crate::{Buf, Comm, Error, Group, Info, Kind, Rank, Request, Result};

/// What stands for `MPI_UNDEFINED` among the colours.
const NO_COLOUR: i64 = -1;

/// A new communicator has its parent's error handler. Given an intercommunicator, each makes another, which
/// a rank gets only if both of its groups have a member.
impl Rank {
    /// `MPI_Comm_dup`. It passes on the topology, the hints, and the attributes that their callbacks copy.
    #[track_caller]
    pub fn comm_dup(&self, comm: Comm) -> impl Future<Output = Result<Comm>> {
        self.blocking_call(&"MPI_Comm_dup", comm, async move {
            let hints = self.state().hints_of(Subject::Comm(comm))?;
            self.duplicate(comm, self.new_context(comm).await?, hints).await
        })
    }

    /// `MPI_Comm_dup_with_info`: as [`Rank::comm_dup`], with the hints of `info` alone.
    #[track_caller]
    pub fn comm_dup_with_info(&self, comm: Comm, info: Info) -> impl Future<Output = Result<Comm>> {
        self.blocking_call(&"MPI_Comm_dup_with_info", comm, async move {
            let hints = self.state().hints_in(info)?;
            self.duplicate(comm, self.new_context(comm).await?, hints).await
        })
    }

    /// `MPI_Comm_idup`. Attributes are copied at once, and the duplicate can be used once the request is complete.
    #[track_caller]
    pub fn comm_idup(&self, comm: Comm) -> Result<(Comm, Request)> {
        self.call_unborrowed(&"MPI_Comm_idup", comm, || self.at_once(self.start_duplicate(comm, None)))
    }

    /// `MPI_Comm_split`. A rank with no colour gets `None`. Ranks are ordered by `key`, then as in `comm`.
    #[track_caller]
    pub fn comm_split(
        &self,
        comm: Comm,
        colour: Option<u32>,
        key: i32,
    ) -> impl Future<Output = Result<Option<Comm>>> {
        self.blocking_call(&"MPI_Comm_split", comm, self.split(comm, colour, key))
    }

    /// `MPI_Comm_split_type` with `MPI_COMM_TYPE_SHARED`: a split by host. No `key` stands for `MPI_UNDEFINED`.
    #[track_caller]
    pub fn comm_split_type(
        &self,
        comm: Comm,
        key: Option<i32>,
    ) -> impl Future<Output = Result<Option<Comm>>> {
        let host = self.state().ranks[self.index()].host;
        self.blocking_call(
            &"MPI_Comm_split_type",
            comm,
            self.split(comm, key.map(|_| host), key.unwrap_or(0)),
        )
    }

    /// `MPI_Comm_create`. A rank that is not in `group` gets `None`.
    #[track_caller]
    pub fn comm_create(&self, comm: Comm, group: Group) -> impl Future<Output = Result<Option<Comm>>> {
        self.blocking_call(&"MPI_Comm_create", comm, async move {
            let rank = self.state().rank_in_subgroup(comm, group)?;
            if self.state().comm(comm)?.is_inter() {
                return self.split(comm, rank.map(|_| 0), rank.unwrap_or(0) as i32).await;
            }
            let context = self.new_context(comm).await?;
            rank.map(|rank| self.state().create_child_on(comm, context, group, rank as u32)).transpose()
        })
    }

    /// `MPI_Comm_create_group`: as [`Rank::comm_create`], but collective over `group` alone.
    #[track_caller]
    pub fn comm_create_group(
        &self,
        comm: Comm,
        group: Group,
        tag: i32,
    ) -> impl Future<Output = Result<Option<Comm>>> {
        self.blocking_call(&"MPI_Comm_create_group", comm, async move {
            let parent = self.state().intra_members(comm)?;
            if tag < 0 {
                return Err(Error::Tag);
            }
            let Some(rank) = self.state().rank_in_subgroup(comm, group)? else { return Ok(None) };
            let members = self.state().members(group)?;
            let tell = async |call: &CollectiveCall| {
                let mut in_parent = members.iter().filter_map(|member| parent.rank_of(member));
                let (leader, context) = (in_parent.next().ok_or(Error::Group)?, self.state().new_context());
                let data = call.numbers(&[context.into()])?;
                match rank {
                    0 => call.wait_all(in_parent.map(|peer| call.isend(data, peer))).await,
                    _ => call.recv(data, leader).await,
                }
                Ok(call.read_numbers(data)?[0] as u32)
            };
            let context = self.under_tag(comm, Purpose::Group.with_tag(tag), tell).await?;
            self.state().create_child_on(comm, context, group, rank as u32).map(Some)
        })
    }

    /// The members of both groups that give the caller's colour, in order, and a context for them.
    pub(crate) async fn sort_by_colour(
        &self,
        comm: Comm,
        colour: Option<u32>,
        key: i32,
    ) -> Result<(Members, u32)> {
        let own = [colour.map_or(NO_COLOUR, i64::from), key.into()];
        // The parts share a context, which is safe because they share no member.
        let share =
            async |call: &CollectiveCall| Ok((call.share(&own).await?, call.agree_on_context().await?));
        let (all, context) = self.together(comm, Purpose::Communicator, share).await?;
        let parent = self.state().all_members(comm)?;
        let mut alike: Vec<_> =
            all.chunks(2).zip(parent.iter()).filter(|(theirs, _)| theirs[0] == own[0]).collect();
        alike.sort_by_key(|(theirs, _)| theirs[1]);
        Ok((alike.into_iter().map(|(_, member)| member).collect(), context))
    }

    async fn split(&self, comm: Comm, colour: Option<u32>, key: i32) -> Result<Option<Comm>> {
        let (alike, context) = self.sort_by_colour(comm, colour, key).await?;
        if colour.is_none() {
            return Ok(None);
        }
        let mut world = self.state();
        let Some(remote) = world.remote_members(comm)? else {
            return world.create_child(comm, context, alike).map(Some);
        };
        let local = alike.without(&remote);
        if local.len() == alike.len() {
            return Ok(None);
        }
        let child = world.create_child(comm, context, local.clone())?;
        world.add_remote_group(child, alike.without(&local)).map(|()| Some(child))
    }

    async fn start_duplicate(&self, comm: Comm, info: Option<Info>) -> Result<(Comm, Request)> {
        let inherited = self.state().hints_of(Subject::Comm(comm))?;
        let hints = info.map_or(Ok(inherited), |info| self.state().hints_in(info))?;
        let provisional = self.state().new_context();
        let copy = self.duplicate(comm, provisional, hints).await;
        // The other ranks count on this one, even if a callback has failed.
        let request = self.start_agreement(comm, copy.ok())?;
        copy.map(|copy| (copy, request)).or_else(|error| self.state().free_request(request).and(Err(error)))
    }

    async fn duplicate(&self, comm: Comm, context: u32, hints: Hints) -> Result<Comm> {
        let copy = self.state().create_duplicate(comm, context, hints)?;
        if self.state().has_attributes(Subject::Comm(comm)) {
            Box::pin(self.copy_attributes(Subject::Comm(comm), Subject::Comm(copy)))
                .await
                .inspect_err(|_| self.state().release(Kind::Comm, copy.0))?;
        }
        Ok(copy)
    }

    /// Starts a task that agrees on a context with the other members, and gives it to `copy`.
    fn start_agreement(&self, comm: Comm, copy: Option<Comm>) -> Result<Request> {
        let mut world = self.state();
        let tag = world.next_collective_tag(comm, Purpose::LaterCommunicator.operation(), false)?;
        let (request, id) =
            world.create_request(Operation::Collective, Buf::NULL, None, comm, Holder::Program)?;
        let task = world.new_task();
        let parent = Comm(world.acquire::<CommState>(comm.0, Holder::Call(task))?);
        let copy = copy.and_then(|copy| world.ledger.target(copy.0));
        let rank = self.clone();
        let agreement = async move {
            let context = rank.together_tagged(parent, tag, async |call| call.agree_on_context().await).await;
            let mut world = rank.state();
            if let (Ok(context), Some(copy)) =
                (context, copy.and_then(|copy| world.state_mut::<CommState>(copy)))
            {
                copy.set_context(context);
            }
            world.release(Kind::Comm, parent.0);
            world.complete_with(id, context.map(drop));
        };
        world.spawn(task, Box::pin(agreement));
        Ok(request)
    }
}

impl FrontEnd<'_> {
    /// As [`Rank::comm_idup`], but the callbacks may block. With `info`, it is `MPI_Comm_idup_with_info`.
    pub async fn comm_idup(&self, comm: Comm, info: Option<Info>) -> Result<(Comm, Request)> {
        self.0.call_with_callbacks(&"MPI_Comm_idup", comm, self.0.start_duplicate(comm, info)).await
    }
}

impl World {
    /// The program's handle to a new communicator with a new group.
    pub(crate) fn create_child(&mut self, parent: Comm, context: u32, members: Members) -> Result<Comm> {
        let child = self.create_comm(context, members, Holder::Program)?;
        self.inherit_errhandler(parent, child).map(|()| child)
    }

    /// The program's handle to a new communicator with the local group of `parent`.
    pub(crate) fn create_twin(&mut self, parent: Comm, context: u32) -> Result<Comm> {
        let state = self.comm(parent)?;
        let (group, rank) = (Group(state.group), state.rank);
        self.create_child_on(parent, context, group, rank)
    }

    fn create_child_on(&mut self, parent: Comm, context: u32, group: Group, rank: u32) -> Result<Comm> {
        let child = self.create_comm_on(context, group, rank, Holder::Program)?;
        self.inherit_errhandler(parent, child).map(|()| child)
    }

    fn create_duplicate(&mut self, comm: Comm, context: u32, hints: Hints) -> Result<Comm> {
        let copy = self.create_twin(comm, context)?;
        if let Some(remote) = self.remote_members(comm)? {
            self.add_remote_group(copy, remote)?;
        }
        if let Some(shape) = self.shape(comm)? {
            self.give_shape(copy, shape)?;
        }
        self.give_hints(Subject::Comm(copy), hints).map(|()| copy)
    }

    fn rank_in_subgroup(&mut self, comm: Comm, group: Group) -> Result<Option<usize>> {
        let (parent, members) = (self.local_members(comm)?.set(), self.members(group)?);
        let is_subset = members.iter().all(|member| parent.contains(&member));
        if is_subset { Ok(members.rank_of(self.caller())) } else { Err(Error::Group) }
    }
}
