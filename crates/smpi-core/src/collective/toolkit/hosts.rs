//! Host discovery, which the first node-aware collective on a communicator pays for, and the views that it gives.

use std::rc::Rc;

use crate::collective::{Allgather, Allreduce, Bcast, Blocks, CollectiveCall};
use crate::mpi::{HostComms, Members, Placement};
use crate::{Buf, Comm, Datatype, Op};

/// A call, split by host.
pub(crate) struct Hosts<'a> {
    /// The ranks on this rank's host, its leader first.
    pub(crate) within: CollectiveCall<'a>,
    /// The leaders of all hosts, if this rank is one.
    pub(crate) leaders: Option<CollectiveCall<'a>>,
    pub(crate) placement: Rc<Placement>,
}

impl<'a> CollectiveCall<'a> {
    /// Runs discovery unless an earlier call has.
    pub(crate) async fn hosts(&self) -> Hosts<'a> {
        match self.host_comms() {
            Some(comms) => self.split_by(comms),
            None => {
                let hosts = self.hosts_for_free();
                self.nested(Box::pin(self.send_discovery_messages(&hosts))).await;
                hosts
            }
        }
    }

    /// What an earlier discovery found.
    pub(crate) fn placement(&self) -> Option<Rc<Placement>> {
        self.host_comms().map(|comms| comms.placement)
    }

    /// The size of the groups of consecutive ranks that stand for hosts: 1 unless all hosts have as many ranks.
    pub(crate) fn group_size(&self) -> usize {
        self.placement().and_then(|placement| placement.ranks_per_host).unwrap_or(1)
    }

    /// This rank's group, its leader first.
    pub(crate) fn group(&self) -> CollectiveCall<'_> {
        self.line(1, self.group_size())
    }

    /// The first rank of each group, if this rank is one.
    pub(crate) fn group_leaders(&self) -> Option<CollectiveCall<'_>> {
        let group_size = self.group_size();
        self.rank().is_multiple_of(group_size).then(|| self.line(group_size, self.size() / group_size))
    }

    /// Discovery without its messages.
    pub(crate) fn hosts_for_free(&self) -> Hosts<'a> {
        let placement = self.agree(|| {
            let mut world = self.world();
            let members = world.local_members(self.comm);
            world.place(&members.unwrap_or(Members::Consecutive { first: 0, count: self.size }))
        });
        let comms = self.world().create_host_comms(self.comm, Rc::clone(&placement));
        self.split_by(self.checked(comms).unwrap_or(HostComms {
            within: Comm::NULL,
            leaders: None,
            placement,
        }))
    }

    /// The messages in which ranks would learn their leaders, each host's size, and whether hosts are blocked.
    async fn send_discovery_messages(&self, hosts: &Hosts<'_>) {
        let numbers = Blocks::even(Buf::NULL.typed(1, Datatype::I32));
        let (own, all) =
            (self.temporary(numbers.block(0)), self.temporary_blocks(numbers.block(0), self.size()));
        self.allgather_by("ring", Allgather { send: own, receive: all.clone() }).await;
        if let Some(leaders) = &hosts.leaders {
            leaders.allgather_by("ring", Allgather { send: own, receive: all.clone() }).await;
        }
        hosts.within.bcast_by("scatter_LR_allgather", Bcast { data: own, root: 0 }).await;
        self.allreduce_by("default", Allreduce { send: own, receive: all.block(0), op: Op::LAND }).await;
    }

    fn host_comms(&self) -> Option<HostComms> {
        self.process().state().comm(self.comm).ok()?.hosts.as_deref().cloned()
    }

    fn split_by(&self, HostComms { within, leaders, placement }: HostComms) -> Hosts<'a> {
        Hosts { within: self.on(within), leaders: leaders.map(|leaders| self.on(leaders)), placement }
    }
}

impl Hosts<'_> {
    /// A block for each host, over `whole`, which has `block_count` elements for each rank. The hosts are blocked.
    pub(crate) fn blocks_by_host(&self, whole: Buf, block_count: usize) -> Blocks {
        match self.placement.ranks_per_host {
            Some(ranks) => Blocks::even(whole.slice(..block_count.saturating_mul(ranks))),
            None => {
                let counts =
                    self.placement.ranks_on.iter().map(|ranks| block_count.saturating_mul(ranks.len()));
                Blocks::packed(whole, counts)
            }
        }
    }
}
