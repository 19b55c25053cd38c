//! The actions that wait more than once, and the end of a rank's trace. Each takes a future of its own.

use super::{Player, Rest, await_all, collect};
use crate::mpi::{Happening, LARGEST_MESSAGE, Operation, Poller, TaskFuture, World};
use crate::replay::collectives::{flops_of, invocation};
use crate::replay::faults::{creator, fail, line_of, refuse, report_if_forgotten};
use crate::trace::{Action, Collective, Elements, RequestKey};
use crate::{Rank, Request};

impl Player<'_> {
    pub(super) fn continuation<'f>(&'f mut self, rank: &'f Rank, rest: Rest) -> TaskFuture<'f> {
        match rest {
            Rest::Test(key, request) => Box::pin(self.test(rank, key, request)),
            Rest::Long(Action::Collective { blocking: true, collective }) => {
                Box::pin(self.collective(rank, collective))
            }
            Rest::Long(action) => Box::pin(self.rare_action(rank, action)),
        }
    }

    async fn test(&mut self, rank: &Rank, key: RequestKey, mut request: Request) {
        rank.state().pause_for_test();
        rank.suspend().await;
        let world = &mut *rank.state();
        let is_complete = world.is_complete(request);
        world.test_ended(is_complete, Poller::Trace);
        if is_complete {
            collect(world, &mut request);
        }
        self.open.put_back(key, request);
    }

    async fn collective(&mut self, rank: &Rank, collective: Collective) {
        let result = rank.run_collective(self.comm, invocation(&collective)).await;
        let world = &mut *rank.state();
        if let Err(error) = result {
            fail(world, world.ledger.origin, error);
        }
        world.work(flops_of(&collective), 1.0);
    }

    async fn rare_action(&mut self, rank: &Rank, action: Action) {
        match action {
            Action::Receive { blocking, peer, tag, datatype, .. } => {
                if let Err(error) = rank.probe_until_found(self.target(peer, tag)).await {
                    return refuse(&mut rank.state(), error);
                }
                // Room for whatever comes, since a wildcard need not take the message that the probe saw.
                let buf =
                    self.replay.buf(Elements { count: LARGEST_MESSAGE / datatype.size().max(1), datatype });
                self.transfer(&mut rank.state(), Operation::Receive, buf, peer, tag, blocking);
            }
            Action::Collective { collective, .. } => {
                let request = rank.start_collective(self.comm, invocation(&collective));
                self.keep_open(&mut rank.state(), collective.request_key(), request);
                rank.state().work(flops_of(&collective), 1.0);
            }
            Action::WaitAny => {
                let requests: Vec<_> = self.open.requests().collect();
                if let Err(error) = rank.until_any_is_complete(&requests).await {
                    return refuse(&mut rank.state(), error);
                }
                self.collect_complete(&mut rank.state(), requests, 1, true);
            }
            _ => self.test_many(rank, action).await,
        }
    }

    async fn test_many(&mut self, rank: &Rank, action: Action) {
        self.open.mark_all_tested();
        let requests: Vec<_> = self.open.requests().collect();
        if requests.is_empty() {
            return;
        }
        rank.state().pause_for_test();
        rank.suspend().await;
        let complete = requests.iter().filter(|&&request| rank.state().is_complete(request)).count();
        let most = match action {
            Action::TestAll if complete < requests.len() => 0,
            Action::TestAny => complete.min(1),
            _ => complete,
        };
        rank.state().test_ended(most > 0, Poller::Trace);
        self.collect_complete(&mut rank.state(), requests, most, false);
    }

    /// Collects up to `most` of the complete `requests`, oldest first.
    fn collect_complete(
        &mut self,
        world: &mut World,
        mut requests: Vec<Request>,
        most: usize,
        by_waitany: bool,
    ) {
        requests.retain(|&request| world.is_complete(request));
        requests.sort_by_key(|&request| line_of(creator(world, request)));
        requests.iter_mut().take(most).for_each(|request| collect(world, request));
        self.open.remove_collected(by_waitany, |request| world.ledger.target(request.0).is_none());
    }

    /// Waits for what is still open, as SimGrid does, and finalizes.
    pub(super) async fn end(&mut self, rank: &Rank) {
        let leftovers = {
            let world = &mut *rank.state();
            // No finding, since the count of a `waitall` has no effect and traces written by hand may give any.
            if let Some(line) = self.open.unexplained_waitall()
                && !self.replay.has_noted_waitall.replace(true)
            {
                world.notes.insert(format!(
                    "on rank {}, the `waitall` at line {line} finds more requests open than its count; \
                     if the trace was recorded, the program never waited for some that came before it",
                    world.caller()
                ));
            }
            let leftovers = self.open.take_leftovers(|request| line_of(creator(world, request)));
            self.awaited.extend(leftovers.iter().map(|leftover| leftover.request));
            await_all(world, &self.awaited);
            world.ledger.origin.call = &"MPI_Finalize";
            world.end_trace();
            world.trace(|_| Happening::Enter);
            world.trace(|_| Happening::Line(Action::Finalize));
            leftovers
        };
        rank.suspend().await;
        leftovers.iter().for_each(|leftover| report_if_forgotten(&mut rank.state(), leftover));
        self.collect_awaited(&mut rank.state());
        if rank.state().settings.finalization_barrier {
            Box::pin(self.collective(rank, Collective::Barrier)).await;
        }
        if self.finish_line(&mut rank.state()) {
            rank.end(Ok(())).await;
        }
    }
}
