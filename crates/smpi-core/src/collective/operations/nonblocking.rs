//! Non-blocking and persistent collectives: a task beside the rank runs the collective, and completes a request.
//!
//! The task takes its own references to the communicator, datatypes and op, so the program may free its handles
//! as soon as the call returns.

use crate::collective::Invocation;
use crate::collective::toolkit::call::Scope;
use crate::ledger::{Holder, ObjectId, Ref};
use crate::mpi::{CommState, Operation, Plan, World};
use crate::{Buf, Comm, Kind, Rank, Request, Result};

/// What each start of a persistent collective runs.
pub(crate) struct PlannedCollective {
    pub(crate) invocation: Invocation,
    /// Drawn once, since the ranks may start their persistent collectives in any order.
    pub(crate) tag: i32,
    pub(crate) held: Held,
}

/// The references that keep an invocation's datatypes and op alive.
pub(crate) struct Held {
    datatypes: Vec<Ref>,
    op: Option<Ref>,
}

impl World {
    /// Builds a persistent collective, and returns the program's handle to it.
    pub(crate) fn plan_collective(&mut self, comm: Comm, mut invocation: Invocation) -> Result<Request> {
        let (request, id, tag) = self.request_for(comm, &mut invocation)?;
        let held = self.hold_arguments(&mut invocation, Holder::Object(id, Kind::Request))?;
        self.add_plan(id, Plan::Collective(PlannedCollective { invocation, tag, held }))?;
        Ok(request)
    }

    pub(crate) fn release_arguments(&mut self, held: Held) {
        for datatype in held.datatypes {
            self.release(Kind::Datatype, datatype);
        }
        self.release(Kind::Op, held.op);
    }

    /// Checks `invocation`, and gives it a request and a tag.
    fn request_for(&mut self, comm: Comm, invocation: &mut Invocation) -> Result<(Request, ObjectId, i32)> {
        invocation.check(self, comm)?;
        // Another operation than the blocking form's, since the two must not match.
        let tag =
            self.next_collective_tag(comm, invocation.operation() + Invocation::OTHER_OPERATIONS / 2, false)?;
        let (request, id) =
            self.create_request(Operation::Collective, Buf::NULL, None, comm, Holder::Program)?;
        Ok((request, id, tag))
    }

    fn hold_arguments(&mut self, invocation: &mut Invocation, holder: Holder) -> Result<Held> {
        let mut datatypes = Vec::new();
        let op = invocation.map_datatypes(|datatype| {
            // `check` found them live.
            let held = self.use_datatype(datatype, holder).unwrap_or(datatype);
            datatypes.push(held.reference);
            held
        });
        let op = match op {
            Some(op) => {
                *op = self.use_op(*op, holder)?;
                Some(op.reference)
            }
            None => None,
        };
        Ok(Held { datatypes, op })
    }
}

impl Rank {
    /// Starts a non-blocking collective, and returns the program's handle to it.
    pub(crate) fn start_collective(&self, comm: Comm, mut invocation: Invocation) -> Result<Request> {
        let (request, id, tag) = self.state().request_for(comm, &mut invocation)?;
        invocation.notice(&mut self.state(), comm, Some(id));
        self.launch_collective(comm, invocation, tag, id).map(|()| request)
    }

    /// Starts the task that completes the request `id`.
    pub(crate) fn launch_collective(
        &self,
        comm: Comm,
        mut invocation: Invocation,
        tag: i32,
        id: ObjectId,
    ) -> Result<()> {
        let mut world = self.state();
        world.trace_collective(comm, &invocation, Some(id));
        let task = world.new_task();
        let holder = Holder::Call(task);
        let comm = Comm(world.acquire::<CommState>(comm.0, holder)?);
        let held = world.hold_arguments(&mut invocation, holder)?;

        let rank = self.clone();
        let operation = async move {
            let scope = Scope::new(&rank);
            let call = scope.begin_tagged(comm, tag);
            match &call {
                Ok(call) if call.is_across() => invocation.run_across(call).await,
                Ok(call) => {
                    invocation.resolve_buffers(call);
                    invocation.run_as_burst(call).await;
                }
                Err(_) => {}
            }
            let result = call.and(scope.end());
            let mut world = rank.state();
            world.release_arguments(held);
            world.release(Kind::Comm, comm.0);
            world.collective_returned();
            world.complete_with(id, result);
        };
        world.spawn(task, Box::pin(operation));
        Ok(())
    }
}
