//! Non-blocking collectives: a task beside the rank runs the collective, and completes a request.
//!
//! The task takes its own references to the communicator, datatypes and op, so the program may free its handles
//! as soon as the call returns.

use crate::collective::Invocation;
use crate::collective::toolkit::call::Scope;
use crate::ledger::Holder;
use crate::mpi::{CommState, Operation};
use crate::{Buf, Comm, Kind, Rank, Request, Result};

impl Rank {
    /// Starts a non-blocking collective, and returns the program's handle to it.
    pub(crate) fn start_collective(&self, comm: Comm, mut invocation: Invocation) -> Result<Request> {
        let mut world = self.state();
        invocation.check(&mut world, comm)?;
        // Another operation than the blocking form's, since the two must not match.
        let tag =
            world.next_collective_tag(comm, invocation.operation() + Invocation::OTHER_OPERATIONS / 2)?;
        let (request, id) =
            world.create_request(Operation::Collective, Buf::NULL, None, comm, Holder::Program)?;

        world.trace_collective(comm, &invocation, Some(id));
        let task = world.new_task();
        let holder = Holder::Call(task);
        let comm = Comm(world.acquire::<CommState>(comm.0, holder)?);
        let mut datatypes = Vec::new();
        let op = invocation.map_datatypes(|datatype| {
            // `check` found them live.
            let held = world.use_datatype(datatype, holder).unwrap_or(datatype);
            datatypes.push(held.reference);
            held
        });
        let op = match op {
            Some(op) => {
                *op = world.use_op(*op, holder)?;
                Some(op.reference)
            }
            None => None,
        };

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
            for datatype in datatypes {
                world.release(Kind::Datatype, datatype);
            }
            world.release(Kind::Op, op);
            world.release(Kind::Comm, comm.0);
            world.collective_returned();
            world.complete_with(id, result);
        };
        world.spawn(task, Box::pin(operation));
        Ok(request)
    }
}
