//! Starting persistent requests, and the partitioned and collective ones, whose start follows a plan.
//!
//! A partitioned send is one message, which leaves when its last partition is ready.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::matching::Envelope;
use super::rank::ErrorsTo;
use super::request::Phase;
use super::{
    ANY_SOURCE, Buf, Comm, Delivery, Error, Operation, Rank, Request, RequestState, Result, Target, World,
};
use crate::collective::PlannedCollective;
use crate::ledger::ObjectId;

pub(crate) enum Plan {
    Collective(PlannedCollective),
    Partitions { are_ready: Vec<bool>, unready: usize },
}

#[derive(Default)]
pub(super) struct Plans {
    by_request: FxHashMap<ObjectId, Plan>,
    /// The contexts of partitioned requests whose other half is yet to be built, by envelope and whether they send.
    /// The halves pair up in the order of their building, and each pair has a context of its own.
    unpaired: FxHashMap<([u32; 4], bool), VecDeque<u32>>,
}

impl Rank {
    /// `MPI_Start`.
    #[track_caller]
    pub fn start(&self, request: Request) -> Result<()> {
        self.call_unborrowed(&"MPI_Start", ErrorsTo::Request(request), || self.restart(request))
    }

    /// `MPI_Startall`.
    #[track_caller]
    pub fn start_all(&self, requests: &[Request]) -> Result<()> {
        self.call_unborrowed(&"MPI_Startall", ErrorsTo::World, || {
            requests.iter().try_for_each(|&request| self.restart(request))
        })
    }

    /// `MPI_Psend_init`. `buf` is all of the partitions together.
    #[track_caller]
    pub fn psend_init(
        &self,
        buf: Buf,
        partitions: usize,
        to: usize,
        tag: i32,
        comm: Comm,
    ) -> Result<Request> {
        self.call(&"MPI_Psend_init", comm, |world| {
            let (request, id) =
                world.pair_up(Operation::Send(Delivery::BySize), buf, Target::new(to, tag, comm))?;
            world.add_plan(id, Plan::Partitions { are_ready: vec![false; partitions], unready: 0 })?;
            Ok(request)
        })
    }

    /// `MPI_Precv_init`. Its partitions all arrive when the request is complete.
    #[track_caller]
    pub fn precv_init(&self, buf: Buf, from: usize, tag: i32, comm: Comm) -> Result<Request> {
        self.call(&"MPI_Precv_init", comm, |world| {
            Ok(world.pair_up(Operation::Receive, buf, Target::new(from, tag, comm))?.0)
        })
    }

    /// `MPI_Pready`.
    #[track_caller]
    pub fn pready(&self, partition: usize, request: Request) -> Result<()> {
        self.call(&"MPI_Pready", ErrorsTo::Request(request), |world| {
            let id = world.resolve::<RequestState>(request.0)?;
            let Some(Plan::Partitions { are_ready, unready: unready @ 1.. }) =
                world.plans.by_request.get_mut(&id)
            else {
                return Err(Error::Request);
            };
            *are_ready.get_mut(partition).filter(|is_ready| !**is_ready).ok_or(Error::Arg)? = true;
            *unready -= 1;
            if *unready == 0 { world.start(id, false) } else { Ok(()) }
        })
    }

    fn restart(&self, request: Request) -> Result<()> {
        let mut world = self.state();
        let id = world.resolve::<RequestState>(request.0)?;
        let &mut RequestState { is_persistent, phase, comm, .. } = world.request(id)?;
        if !is_persistent || phase != Phase::Inactive {
            return Err(Error::Request);
        }
        match world.plans.by_request.get_mut(&id) {
            Some(Plan::Collective(planned)) => {
                let (invocation, tag) = (planned.invocation.clone(), planned.tag);
                world.request(id)?.phase = Phase::Active;
                drop(world);
                self.launch_collective(Comm(comm), invocation, tag, id)
            }
            Some(Plan::Partitions { are_ready, unready }) if !are_ready.is_empty() => {
                are_ready.fill(false);
                *unready = are_ready.len();
                world.request(id).map(|request| request.phase = Phase::Active)
            }
            _ => world.start(id, false),
        }
    }
}

impl World {
    /// Makes a new request persistent.
    pub(crate) fn add_plan(&mut self, id: ObjectId, plan: Plan) -> Result<()> {
        let request = self.request(id)?;
        request.is_persistent = true;
        request.phase = Phase::Inactive;
        self.plans.by_request.insert(id, plan);
        Ok(())
    }

    #[inline(never)]
    pub(super) fn end_plan(&mut self, id: ObjectId) {
        if let Some(Plan::Collective(planned)) = self.plans.by_request.remove(&id) {
            self.release_arguments(planned.held);
        }
    }

    /// Builds one half of a partitioned transfer.
    fn pair_up(&mut self, operation: Operation, buf: Buf, target: Target) -> Result<(Request, ObjectId)> {
        if target.peer == ANY_SOURCE || target.tag < 0 {
            return Err(if target.tag < 0 { Error::Tag } else { Error::Rank });
        }
        let request = self.persist(operation, buf, target)?;
        let id = self.resolve::<RequestState>(request.0)?;
        if let Some(envelope) = self.request(id)?.envelope {
            let context = self.context_of_pair(envelope, operation != Operation::Receive);
            self.request(id)?.envelope = Some(Envelope { context, ..envelope });
        }
        Ok((request, id))
    }

    fn context_of_pair(&mut self, envelope: Envelope, is_send: bool) -> u32 {
        let key = [envelope.context, envelope.source, envelope.destination, envelope.tag as u32];
        let Some(waiting) = self.plans.unpaired.get_mut(&(key, !is_send)) else {
            let context = self.new_context();
            self.plans.unpaired.entry((key, is_send)).or_default().push_back(context);
            return context;
        };
        let context = waiting.pop_front().expect("an empty queue is removed");
        if waiting.is_empty() {
            self.plans.unpaired.remove(&(key, !is_send));
        }
        context
    }
}
