//! The start and end of a rank: `MPI_Init` and `MPI_Finalize`.

use super::attached_buffer::BufferScope;
use super::event::Happening;
use super::front_end::FrontEnd;
use super::rank::ErrorsTo;
use super::{Error, Rank, Result, Subject, World};
use crate::Kind;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Running,
    Finalizing,
    Finalized,
}

impl Rank {
    /// `MPI_Finalize`, for a rank that has more to do after it. Any other is finalized when its body ends.
    ///
    /// It deletes the attributes of [`Rank::comm_self`], the latest first, and then those of [`Rank::world`].
    /// Their callbacks may make any MPI call. Then it waits for buffered sends. It frees nothing of the program's.
    #[track_caller]
    pub fn finalize(&self) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Finalize", ErrorsTo::World, self.run_finalize())
    }

    /// `MPI_Finalized`. It is false in the callbacks that finalizing runs.
    pub fn is_finalized(&self) -> bool {
        self.state().ranks[self.index()].stage == Stage::Finalized
    }

    pub(crate) async fn initialize(&self) {
        let seconds = self.state().settings.init_seconds;
        self.state().sleep(seconds);
        self.suspend().await;
    }

    /// Ends the rank with the `result` of its body. One that gives up is finalized too, so that what is left is its own.
    pub(crate) async fn end(&self, result: Result<()>) {
        self.state().note_failure(result);
        self.state().ledger.origin.call = &"MPI_Finalize";
        if !self.is_finalized() && !self.is_aborted() {
            let finalized = self.run_finalize().await;
            self.state().note_failure(finalized);
        }
        let mut world = self.state();
        world.trace(|_| Happening::End);
        (world.last_rank, world.last_rank_ended) = (world.caller(), world.engine.now());
    }

    /// The part of finalizing that the program takes part in.
    async fn begin_finalize(&self) -> Result<()> {
        let mut result = Ok(());
        while let Some(subject) = self.next_with_attributes() {
            // Boxed, or the future of every rank would have room for it.
            result = result.and(Box::pin(self.discard_attributes(subject)).await);
        }
        result.and(self.drain_attached_buffer(BufferScope::Rank).await.map(drop))
    }

    async fn run_finalize(&self) -> Result<()> {
        if self.state().ranks[self.index()].stage != Stage::Running {
            return Err(Error::Other);
        }
        self.state().ranks[self.index()].stage = Stage::Finalizing;
        let result = self.begin_finalize().await;
        let mut world = self.state();
        world.destroy_predefined_caches();
        let state = &mut world.ranks[self.index()];
        state.stage = Stage::Finalized;
        let (comm_self, comm_world) = (state.comm_self, state.world);
        world.release(Kind::Comm, comm_self.map(|comm| comm.0));
        world.release(Kind::Comm, comm_world.0);
        result
    }

    fn next_with_attributes(&self) -> Option<Subject> {
        let mut world = self.state();
        let state = &world.ranks[self.index()];
        let predefined = state.comm_self.into_iter().chain([state.world]);
        predefined.map(Subject::Comm).find(|&subject| world.has_attributes(subject))
    }
}

impl FrontEnd<'_> {
    /// As [`Rank::finalize`], but the predefined communicators last until the rank ends, for sessions to build on.
    pub async fn finalize(&self) -> Result<()> {
        self.0.blocking_call(&"MPI_Finalize", ErrorsTo::World, self.0.begin_finalize()).await
    }
}

impl World {
    fn note_failure(&mut self, result: Result<()>) {
        if let Err(error) = result {
            let failed_call = self.last_failed_call.filter(|call| call.rank == self.caller());
            self.failure = self.failure.or(Some((failed_call.unwrap_or(self.ledger.origin), error)));
        }
    }
}
