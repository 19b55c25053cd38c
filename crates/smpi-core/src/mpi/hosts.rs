//! Where a communicator's ranks run, and the communicators that it keeps for node-aware collectives.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Comm, CommState, Members, Result, World};
use crate::Kind;
use crate::ledger::Holder;

/// What a communicator holds once its hosts are known. It dies with the communicator.
#[derive(Clone)]
pub(crate) struct HostComms {
    /// The ranks on this rank's host.
    pub(crate) within: Comm,
    /// The first rank of each host, if this rank is one of them.
    pub(crate) leaders: Option<Comm>,
    pub(crate) placement: Rc<Placement>,
}

/// The ranks of a communicator by host. Hosts are numbered in the order of their first ranks, which lead them.
pub(crate) struct Placement {
    /// By rank.
    pub(crate) host_of: Vec<usize>,
    /// By host.
    pub(crate) ranks_on: Vec<Vec<usize>>,
    /// The number of ranks on each host, if that is the same everywhere.
    pub(crate) ranks_per_host: Option<usize>,
    /// Whether the ranks of each host are consecutive.
    pub(crate) is_blocked: bool,
    leaders: Members,
    contexts: [u32; 2],
}

impl Placement {
    pub(crate) fn leader_of(&self, rank: usize) -> usize {
        self.ranks_on[self.host_of[rank]][0]
    }
}

impl World {
    /// One member works it out, and shares it with the others.
    pub(crate) fn place(&mut self, members: &Members) -> Placement {
        let mut numbers = FxHashMap::default();
        let (mut host_of, mut ranks_on) = (Vec::new(), Vec::<Vec<usize>>::new());
        for (rank, member) in members.iter().enumerate() {
            let host = *numbers.entry(self.ranks[member as usize].host).or_insert(ranks_on.len());
            ranks_on.resize_with(numbers.len(), Vec::new);
            ranks_on[host].push(rank);
            host_of.push(host);
        }
        let on_first = ranks_on.first().map(Vec::len);
        Placement {
            ranks_per_host: on_first.filter(|&count| ranks_on.iter().all(|ranks| ranks.len() == count)),
            is_blocked: host_of.is_sorted(),
            leaders: ranks_on.iter().filter_map(|ranks| members.get(ranks[0])).collect(),
            contexts: [self.new_context(), self.new_context()],
            host_of,
            ranks_on,
        }
    }

    /// Builds the caller's side of the host and leaders communicators, which `comm` then holds.
    pub(crate) fn create_host_comms(&mut self, comm: Comm, placement: Rc<Placement>) -> Result<HostComms> {
        let holder = Holder::Object(self.resolve::<CommState>(comm.0)?, Kind::Comm);
        let (rank, members) = (self.comm(comm)?.rank as usize, self.local_members(comm)?);
        let neighbours = &placement.ranks_on[placement.host_of[rank]];
        // The hosts share a context, which is safe because they share no member.
        let [within, among] = placement.contexts;
        let on_host = neighbours.iter().filter_map(|&rank| members.get(rank)).collect();
        let within = self.create_comm(within, on_host, holder)?;
        let leaders =
            (neighbours[0] == rank).then(|| self.create_comm(among, placement.leaders.clone(), holder));
        let hosts = HostComms { within, leaders: leaders.transpose()?, placement };
        self.comm(comm)?.hosts = Some(Box::new(hosts.clone()));
        Ok(hosts)
    }

    /// Whether `comm` is a host or leaders communicator, given a handle that its parent returned.
    pub(crate) fn is_host_comm(&self, comm: Comm) -> bool {
        matches!(self.ledger.holder(comm.0), Some(Holder::Object(_, Kind::Comm)))
    }
}
