//! Communicators: their state, queries and free. The constructors are collective, and live with the collectives.

use super::caching::Cache;
use super::front_end::FrontEnd;
use super::lifecycle::Stage;
use super::{Comparison, Error, Group, GroupState, HostComms, Members, Rank, Result, Subject, World};
use crate::Kind;
use crate::ledger::{Holder, Ref, Site};

/// `MPI_Comm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comm(pub(crate) Ref);

impl Comm {
    /// `MPI_COMM_NULL`.
    pub const NULL: Comm = Comm(Ref::NULL);
}

/// One rank's side of a communicator.
pub(crate) struct CommState {
    /// The same on every member, and on no other communicator that shares a member.
    context: u32,
    pub(crate) rank: u32,
    pub(crate) group: Ref,
    /// Only an intercommunicator has one.
    pub(super) remote_group: Option<Ref>,
    /// The processes that ranks name in messages.
    pub(crate) peers: Members,
    /// Collective calls so far, which tells the messages of one from those of the next.
    pub(crate) collective_calls: u32,
    /// Those that are [counted apart](World::counts_apart), and not above.
    pub(crate) calls_apart: u32,
    /// Built by the first node-aware collective.
    pub(crate) hosts: Option<Box<HostComms>>,
    pub(super) cache: Option<Box<Cache>>,
}

/// The two kinds of traffic on a communicator. No receive or probe of one matches a message of the other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Channel {
    Program,
    Collective,
}

impl Channel {
    pub(super) fn of(context: u32) -> Channel {
        if context.is_multiple_of(2) { Channel::Program } else { Channel::Collective }
    }
}

impl CommState {
    #[inline]
    pub(crate) fn context(&self, channel: Channel) -> u32 {
        self.context + channel as u32
    }

    pub(crate) fn set_context(&mut self, context: u32) {
        self.context = context;
    }
}

impl Rank {
    /// `MPI_COMM_WORLD`.
    pub fn world(&self) -> Comm {
        self.state().ranks[self.index()].world
    }

    /// `MPI_COMM_SELF`.
    pub fn comm_self(&self) -> Comm {
        let mut world = self.state();
        if let Some(comm) = world.ranks[self.index()].comm_self {
            return comm;
        }
        if world.ranks[self.index()].stage == Stage::Finalized {
            return Comm::NULL;
        }
        let members = Members::Consecutive { first: world.caller(), count: 1 };
        let context = world.new_context();
        let comm = world.create_comm(context, members, Holder::Rank).unwrap_or(Comm::NULL);
        *world.ranks[self.index()].comm_self.insert(comm)
    }

    /// `MPI_Comm_rank`.
    #[track_caller]
    pub fn comm_rank(&self, comm: Comm) -> Result<usize> {
        self.call(&"MPI_Comm_rank", comm, |world| Ok(world.comm(comm)?.rank as usize))
    }

    /// `MPI_Comm_size`.
    #[track_caller]
    pub fn comm_size(&self, comm: Comm) -> Result<usize> {
        self.call(&"MPI_Comm_size", comm, |world| Ok(world.local_members(comm)?.len()))
    }

    /// `MPI_Comm_group`. Each call returns a handle of its own, for [`Rank::group_free`].
    #[track_caller]
    pub fn comm_group(&self, comm: Comm) -> Result<Group> {
        self.call(&"MPI_Comm_group", comm, |world| {
            let group = world.comm(comm)?.group;
            world.acquire::<GroupState>(group, Holder::Program).map(Group)
        })
    }

    /// `MPI_Comm_compare`.
    #[track_caller]
    pub fn comm_compare(&self, a: Comm, b: Comm) -> Result<Comparison> {
        self.call(&"MPI_Comm_compare", a, |world| {
            if world.resolve::<CommState>(a.0)? == world.resolve::<CommState>(b.0)? {
                return Ok(Comparison::Identical);
            }
            let local = world.local_members(a)?.compare(&world.local_members(b)?);
            let remote = match (world.remote_members(a)?, world.remote_members(b)?) {
                (Some(a), Some(b)) => a.compare(&b),
                (None, None) => Comparison::Identical,
                _ => Comparison::Unequal,
            };
            Ok(match (local, remote) {
                (Comparison::Identical, Comparison::Identical) => Comparison::Congruent,
                (Comparison::Unequal, _) | (_, Comparison::Unequal) => Comparison::Unequal,
                _ => Comparison::Similar,
            })
        })
    }

    /// `MPI_Comm_free`. Pending operations keep the communicator alive.
    ///
    /// Its attributes are deleted first. If a callback fails, or makes a call that can block, it is not freed.
    #[track_caller]
    pub fn comm_free(&self, comm: Comm) -> Result<()> {
        self.call_unborrowed(&"MPI_Comm_free", comm, || self.at_once(self.free_comm(comm)))
    }

    /// As [`Rank::comm_free`], for a communicator whose delete callbacks may block.
    #[track_caller]
    pub fn comm_free_blocking(&self, comm: Comm) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Comm_free", comm, self.free_comm(comm))
    }

    async fn free_comm(&self, comm: Comm) -> Result<()> {
        self.state().check_free::<CommState>(comm.0)?;
        self.delete_attributes(Subject::Comm(comm)).await?;
        self.state().release(Kind::Comm, comm.0);
        Ok(())
    }
}

/// One call of a collective. It is the same on all ranks of the communicator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CollectiveIdentity {
    context: u32,
    first_member: u32,
    /// How many ranks make the call.
    pub members: usize,
    earlier_calls: u32,
    is_apart: bool,
}

impl FrontEnd<'_> {
    /// The blocking collective that the rank calls next on `comm`, if that is an intracommunicator.
    pub fn next_collective(&self, comm: Comm) -> Option<CollectiveIdentity> {
        self.0.state().next_collective(comm, true)
    }

    /// As [`Rank::comm_free_blocking`], and also where no call may block.
    pub async fn comm_free(&self, comm: Comm) -> Result<()> {
        self.0.call_with_callbacks(&"MPI_Comm_free", comm, self.0.free_comm(comm)).await
    }
}

impl World {
    #[inline]
    pub(crate) fn comm(&mut self, comm: Comm) -> Result<&mut CommState> {
        self.get(comm.0)
    }

    /// MPI wants all collectives in one order, but MPICH and Open MPI let those that do not block overtake the others.
    /// So may those of a compiled program, whose probe reports the order.
    #[inline]
    pub(crate) fn counts_apart(&self, is_blocking: bool) -> bool {
        !is_blocking && matches!(self.ledger.origin.site, Site::Native { .. })
    }

    pub(super) fn next_collective(&mut self, comm: Comm, is_blocking: bool) -> Option<CollectiveIdentity> {
        let is_apart = self.counts_apart(is_blocking);
        let state = self.comm(comm).ok().filter(|state| state.remote_group.is_none())?;
        Some(CollectiveIdentity {
            context: state.context,
            first_member: state.peers.get(0)?,
            members: state.peers.len(),
            earlier_calls: if is_apart { state.calls_apart } else { state.collective_calls },
            is_apart,
        })
    }

    pub(crate) fn local_members(&mut self, comm: Comm) -> Result<Members> {
        let group = self.comm(comm)?.group;
        self.members(Group(group))
    }

    /// A context that no communicator has. One member draws it and tells the others.
    pub(crate) fn new_context(&mut self) -> u32 {
        // Contexts come round again only after two billion communicators.
        self.next_context = self.next_context.checked_add(2).unwrap_or(2);
        self.next_context
    }

    /// The caller's side of a new communicator, with a new group.
    #[track_caller]
    pub(crate) fn create_comm(&mut self, context: u32, members: Members, holder: Holder) -> Result<Comm> {
        let rank = members.rank_of(self.caller()).ok_or(Error::Group)? as u32;
        let (handle, _) = self.create_holding(holder, |world, comm| {
            let group = world.create(GroupState { members: members.clone() }, comm);
            Ok(CommState {
                context,
                rank,
                group,
                peers: members,
                collective_calls: 0,
                calls_apart: 0,
                hosts: None,
                remote_group: None,
                cache: None,
            })
        })?;
        Ok(Comm(handle))
    }

    /// One side of a new communicator, which shares an existing group.
    #[track_caller]
    pub(crate) fn create_comm_on(
        &mut self,
        context: u32,
        group: Group,
        rank: u32,
        holder: Holder,
    ) -> Result<Comm> {
        let peers = self.members(group)?;
        let (handle, _) = self.create_holding(holder, |world, comm| {
            let group = world.acquire::<GroupState>(group.0, comm)?;
            Ok(CommState {
                context,
                rank,
                group,
                peers,
                collective_calls: 0,
                calls_apart: 0,
                hosts: None,
                remote_group: None,
                cache: None,
            })
        })?;
        Ok(Comm(handle))
    }

    pub(super) fn predefine_world_comms(&mut self, ranks: usize) -> Vec<Comm> {
        let count = ranks as u32;
        let everyone = GroupState { members: Members::Consecutive { first: 0, count } };
        let group = Group(self.create(everyone, Holder::Permanent));
        let side_of = |rank| {
            self.ledger.origin.rank = rank;
            self.create_comm_on(0, group, rank, Holder::Rank).expect("the world's group is live")
        };
        (0..count).map(side_of).collect()
    }
}
