//! Intercommunicators: communicators whose messages go from one group to another.

use super::{Comm, CommState, Error, Group, GroupState, Members, Rank, Result, World};
use crate::Kind;
use crate::ledger::Holder;

/// `MPI_ROOT`: the root that the root itself gives to a collective on an intercommunicator.
///
/// The rest of its group give [`PROC_NULL`](crate::PROC_NULL), and the other group gives its rank.
pub const ROOT: usize = usize::MAX - 2;

impl Rank {
    /// `MPI_Comm_test_inter`.
    #[track_caller]
    pub fn comm_test_inter(&self, comm: Comm) -> Result<bool> {
        self.call(&"MPI_Comm_test_inter", comm, |world| Ok(world.comm(comm)?.is_inter()))
    }

    /// `MPI_Comm_remote_size`.
    #[track_caller]
    pub fn comm_remote_size(&self, comm: Comm) -> Result<usize> {
        self.call(&"MPI_Comm_remote_size", comm, |world| {
            Ok(world.remote_members(comm)?.ok_or(Error::Comm)?.len())
        })
    }

    /// `MPI_Comm_remote_group`. Each call returns a handle of its own, for [`Rank::group_free`].
    #[track_caller]
    pub fn comm_remote_group(&self, comm: Comm) -> Result<Group> {
        self.call(&"MPI_Comm_remote_group", comm, |world| {
            let group = world.comm(comm)?.remote_group.ok_or(Error::Comm)?;
            world.acquire::<GroupState>(group, Holder::Program).map(Group)
        })
    }
}

impl CommState {
    #[inline]
    pub(crate) fn is_inter(&self) -> bool {
        self.remote_group.is_some()
    }
}

impl World {
    /// Turns a communicator that has just been created into an intercommunicator.
    pub(crate) fn add_remote_group(&mut self, comm: Comm, members: Members) -> Result<()> {
        let holder = Holder::Object(self.resolve::<CommState>(comm.0)?, Kind::Comm);
        let group = self.create(GroupState { members: members.clone() }, holder);
        let state = self.comm(comm)?;
        (state.remote_group, state.peers) = (Some(group), members);
        Ok(())
    }

    /// `None` for an intracommunicator.
    pub(crate) fn remote_members(&mut self, comm: Comm) -> Result<Option<Members>> {
        let state = self.comm(comm)?;
        Ok(state.is_inter().then(|| state.peers.clone()))
    }

    /// The members of both groups, in an order that all of them agree on.
    pub(crate) fn all_members(&mut self, comm: Comm) -> Result<Members> {
        let local = self.local_members(comm)?;
        Ok(match self.remote_members(comm)? {
            None => local,
            Some(remote) if local.get(0) < remote.get(0) => local.iter().chain(remote.iter()).collect(),
            Some(remote) => remote.iter().chain(local.iter()).collect(),
        })
    }

    /// The members of a communicator that must not be an intercommunicator.
    pub(crate) fn intra_members(&mut self, comm: Comm) -> Result<Members> {
        let state = self.comm(comm)?;
        if state.is_inter() { Err(Error::Comm) } else { Ok(state.peers.clone()) }
    }
}
