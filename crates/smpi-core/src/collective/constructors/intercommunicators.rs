//! Joining two groups into an intercommunicator, and merging one into an intracommunicator.

use super::agreement::Purpose;
use crate::collective::CollectiveCall;
use crate::mpi::Members;
use crate::{Comm, Error, Rank, Result};

impl Rank {
    /// `MPI_Intercomm_create`, collective over both groups.
    ///
    /// The second argument matters only at `leader`: a communicator with both leaders in it, and the other's rank.
    #[track_caller]
    pub fn intercomm_create(
        &self,
        (local, leader): (Comm, usize),
        (bridge, remote_leader): (Comm, usize),
        tag: i32,
    ) -> impl Future<Output = Result<Comm>> {
        self.blocking_call(&"MPI_Intercomm_create", local, async move {
            let members = self.state().intra_members(local)?;
            let is_leader = members.get(leader).ok_or(Error::Rank)? == self.index() as u32;
            let met = if is_leader {
                self.meet(&members, bridge, remote_leader, tag).await
            } else {
                Ok(Vec::new())
            };
            // A leader that has failed announces nothing, so that its group is not left waiting.
            let announce =
                async |call: &CollectiveCall| call.announce(met.as_deref().unwrap_or(&[]), leader).await;
            let news = self.together(local, Purpose::Communicator, announce).await;
            let news = met.and(news)?;
            let (&context, remote) = news.split_first().ok_or(Error::Other)?;
            let remote: Members = remote.iter().map(|&member| member as u32).collect();
            if remote.without(&members).len() < remote.len() {
                return Err(Error::Comm);
            }
            let mut world = self.state();
            let comm = world.create_twin(local, context as u32)?;
            world.add_remote_group(comm, remote).map(|()| comm)
        })
    }

    /// `MPI_Intercomm_merge`. A group that says `is_high` comes after one that does not.
    #[track_caller]
    pub fn intercomm_merge(&self, comm: Comm, is_high: bool) -> impl Future<Output = Result<Comm>> {
        self.blocking_call(&"MPI_Intercomm_merge", comm, async move {
            self.state().remote_members(comm)?.ok_or(Error::Comm)?;
            let (members, context) = self.sort_by_colour(comm, Some(0), is_high.into()).await?;
            self.state().create_child(comm, context, members)
        })
    }

    /// A leader's exchange with the other one. Returns a context, then the members of the remote group.
    async fn meet(
        &self,
        members: &Members,
        bridge: Comm,
        remote_leader: usize,
        tag: i32,
    ) -> Result<Vec<i64>> {
        self.state().comm(bridge)?.peers.get(remote_leader).ok_or(Error::Rank)?;
        if tag < 0 {
            return Err(Error::Tag);
        }
        let context = self.state().new_context();
        let ours: Vec<_> = [context].into_iter().chain(members.iter()).map(i64::from).collect();
        let trade = async |call: &CollectiveCall| call.trade(&ours, remote_leader).await;
        let mut theirs = self.under_tag(bridge, Purpose::Bridge.with_tag(tag), trade).await?;
        theirs[0] = theirs[0].max(ours[0]);
        Ok(theirs)
    }
}
