//! The start and end of a rank: `MPI_Init` and `MPI_Finalize`.

use super::{Rank, Result};
use crate::Kind;

impl Rank {
    pub(crate) async fn initialize(&self) {
        let seconds = self.state().settings.init_seconds;
        self.sleep(seconds).await;
    }

    /// Ends the rank with the `result` of its body. One that gives up is finalized too, so that what is left is its own.
    pub(crate) async fn end(&self, result: Result<()>) {
        if let Err(error) = result {
            let mut world = self.state();
            let failed_call = world.last_failed_call.filter(|call| call.rank == world.caller());
            world.failure = world.failure.or(Some((failed_call.unwrap_or(world.ledger.origin), error)));
        }
        self.state().ledger.origin.call = &"MPI_Finalize";
        self.drain_attached_buffer().await;
        let mut world = self.state();
        let state = &world.ranks[self.index()];
        let (comm_self, comm_world) = (state.comm_self, state.world);
        world.release(Kind::Comm, comm_self.map(|comm| comm.0));
        world.release(Kind::Comm, comm_world.0);
        world.last_rank_ended = world.engine.now();
    }
}
