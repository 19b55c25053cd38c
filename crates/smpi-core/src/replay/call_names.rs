//! The MPI call behind each action, for findings and traces.

use crate::ledger::CallName;
use crate::trace::{Action, Collective, SendMode};

#[inline]
pub(super) fn call_name(action: &Action) -> CallName {
    match *action {
        Action::Init => &"MPI_Init",
        Action::Finalize => &"MPI_Finalize",
        Action::Nothing => &"nothing",
        Action::Compute { .. } => &"computing",
        Action::Sleep { .. } => &"sleeping",
        Action::Send { mode: SendMode::Standard, blocking, .. } => {
            [&"MPI_Isend", &"MPI_Send"][usize::from(blocking)]
        }
        Action::Send { mode: SendMode::Synchronous, blocking, .. } => {
            [&"MPI_Issend", &"MPI_Ssend"][usize::from(blocking)]
        }
        Action::Send { mode: SendMode::Buffered, blocking, .. } => {
            [&"MPI_Ibsend", &"MPI_Bsend"][usize::from(blocking)]
        }
        Action::Receive { blocking, .. } => [&"MPI_Irecv", &"MPI_Recv"][usize::from(blocking)],
        Action::SendReceive { .. } => &"MPI_Sendrecv",
        Action::Wait(_) => &"MPI_Wait",
        Action::Test(_) => &"MPI_Test",
        Action::WaitAll { .. } => &"MPI_Waitall",
        Action::WaitAny => &"MPI_Waitany",
        Action::TestAll => &"MPI_Testall",
        Action::TestAny => &"MPI_Testany",
        Action::TestSome => &"MPI_Testsome",
        Action::Collective { blocking, ref collective } => call_names(collective)[usize::from(blocking)],
    }
}

/// The names of the non-blocking and the blocking call.
fn call_names(collective: &Collective) -> [CallName; 2] {
    match collective {
        Collective::Barrier => [&"MPI_Ibarrier", &"MPI_Barrier"],
        Collective::Bcast { .. } => [&"MPI_Ibcast", &"MPI_Bcast"],
        Collective::Reduce { .. } => [&"MPI_Ireduce", &"MPI_Reduce"],
        Collective::Allreduce { .. } => [&"MPI_Iallreduce", &"MPI_Allreduce"],
        Collective::Scan { .. } => [&"MPI_Iscan", &"MPI_Scan"],
        Collective::Exscan { .. } => [&"MPI_Iexscan", &"MPI_Exscan"],
        Collective::ReduceScatter { .. } => [&"MPI_Ireduce_scatter", &"MPI_Reduce_scatter"],
        Collective::Gather { .. } => [&"MPI_Igather", &"MPI_Gather"],
        Collective::Gatherv { .. } => [&"MPI_Igatherv", &"MPI_Gatherv"],
        Collective::Scatter { .. } => [&"MPI_Iscatter", &"MPI_Scatter"],
        Collective::Scatterv { .. } => [&"MPI_Iscatterv", &"MPI_Scatterv"],
        Collective::Allgather { .. } => [&"MPI_Iallgather", &"MPI_Allgather"],
        Collective::Allgatherv { .. } => [&"MPI_Iallgatherv", &"MPI_Allgatherv"],
        Collective::Alltoall { .. } => [&"MPI_Ialltoall", &"MPI_Alltoall"],
        Collective::Alltoallv { .. } => [&"MPI_Ialltoallv", &"MPI_Alltoallv"],
    }
}
