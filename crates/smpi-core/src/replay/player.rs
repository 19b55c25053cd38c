//! One rank's interpreter.
//!
//! There may be a million of them, so the common actions share one small future: a line starts its work in the
//! world, the rank suspends, and then it collects what it waited for. Rarer actions box a future of their own.

use smallvec::SmallVec;

use super::Replay;
use super::collectives::{call_names, flops_of};
use super::open_requests::{Leftover, NoSuchRequest, OpenRequests};
use crate::ledger::{CallName, Fault, Holder, Origin, Site};
use crate::mpi::{Delivery, Halt, LARGEST_MESSAGE, Operation, Poller, Target, TaskFuture, World};
use crate::trace::{Action, Collective, Dialect, Elements, Line, Peer, RequestKey, SendMode, Tag};
use crate::tracing::Happening;
use crate::{ANY_SOURCE, ANY_TAG, Buf, Check, Comm, Error, Kind, PROC_NULL, Rank, Request, Result};

pub(super) struct Player<'a> {
    rank: Rank,
    replay: &'a Replay<'a>,
    comm: Comm,
    open: OpenRequests,
    /// What the current line collects once the rank is resumed.
    awaited: SmallVec<[Request; 2]>,
}

/// What is left of a line that takes a future of its own.
enum Rest {
    Test(RequestKey, Request),
    Long(Action),
}

impl<'a> Player<'a> {
    pub(super) fn new(rank: Rank, replay: &'a Replay<'a>) -> Self {
        let comm = rank.world();
        Player { rank, replay, comm, open: OpenRequests::default(), awaited: SmallVec::new() }
    }

    pub(super) async fn play(mut self) {
        self.rank.initialize().await;
        loop {
            let rest = match self.replay.next_line(self.rank.index() as u32) {
                Ok(Some(line)) => self.start(line),
                Ok(None) => break,
                Err(error) => return halt(&mut self.rank.state(), Halt::Input(error)),
            };
            if let Some(rest) = rest {
                self.continuation(rest).await;
            }
            self.rank.suspend().await;
            if !self.finish_line() {
                return;
            }
        }
        Box::pin(self.end()).await;
    }

    fn continuation(&mut self, rest: Rest) -> TaskFuture<'_> {
        match rest {
            Rest::Test(key, request) => Box::pin(self.test(key, request)),
            Rest::Long(Action::Collective { blocking: true, collective }) => {
                Box::pin(self.collective(collective))
            }
            Rest::Long(action) => Box::pin(self.rare_action(action)),
        }
    }

    /// Does all of a line that needs no waiting.
    #[inline]
    fn start(&mut self, Line { file, number, action }: Line) -> Option<Rest> {
        let rank = self.rank.clone();
        let world = &mut *rank.state();
        world.ledger.origin.site = Site::Trace { file, line: number };
        world.ledger.origin.call = call_name(&action);
        world.trace(|_| Happening::Enter);
        // A tagless line is recorded by what it does, as a program's call is, which gives it the tags.
        if self.replay.dialect == Dialect::Tagged {
            world.trace(|_| Happening::Line(action.clone()));
        }
        match action {
            Action::Init | Action::Nothing => {}
            Action::Finalize if self.replay.has_checkpoints => world.wait_at_checkpoint(),
            Action::Finalize => {}
            Action::Compute { flops } if world.settings.simulate_computation => world.work(flops, 1.0),
            Action::Compute { .. } => {}
            Action::Sleep { seconds } => world.pause(seconds),
            Action::Send { mode, blocking, peer, tag, count, datatype } => {
                let (buf, operation) =
                    (self.replay.buf(Elements { count, datatype }), Operation::Send(delivery(mode)));
                self.transfer(world, operation, buf, peer, Tag::Exactly(tag), blocking);
            }
            Action::Receive { blocking, peer, tag, count: Some(count), datatype, maybe_null } => {
                if maybe_null && !world.notes.contains(MAYBE_NULL) {
                    world.notes.insert(MAYBE_NULL.to_owned());
                }
                let buf = self.replay.buf(Elements { count, datatype });
                self.transfer(world, Operation::Receive, buf, peer, tag, blocking);
            }
            Action::SendReceive {
                destination,
                send_count,
                send_type,
                source,
                receive_count,
                receive_type,
            } => {
                let outgoing = self.replay.buf(Elements { count: send_count, datatype: send_type });
                let incoming = self.replay.buf(Elements { count: receive_count, datatype: receive_type });
                self.exchange(world, (outgoing, destination), (incoming, source));
            }
            Action::Wait(key) | Action::Test(key) if names_nobody(key) => {}
            Action::Wait(key) => match self.open.take_for_wait(key) {
                Ok(request) => self.wait_for(world, Ok(request)),
                Err(NoSuchRequest) => report_stray_wait(world),
            },
            Action::Test(key) => {
                return self.open.take_for_test(key).map(|request| Rest::Test(key, request));
            }
            Action::WaitAll { count } => {
                self.awaited.extend(self.open.requests());
                self.open.clear(count);
                await_all(world, &self.awaited);
            }
            action => return Some(Rest::Long(action)),
        }
        None
    }

    #[inline]
    fn transfer(
        &mut self,
        world: &mut World,
        operation: Operation,
        buf: Buf,
        peer: Peer,
        tag: Tag,
        is_blocking: bool,
    ) {
        let target = self.target(peer, tag);
        if is_blocking {
            let request = world.begin_for_call(operation, buf, target, true);
            return self.wait_for(world, request);
        }
        let own = Peer::Rank(world.caller());
        let (source, destination) = if operation == Operation::Receive { (peer, own) } else { (own, peer) };
        if peer != Peer::Null || self.replay.dialect == Dialect::Tagless {
            let request = world.begin(operation, buf, target, Holder::Program, false);
            self.keep_open(world, RequestKey::Message { source, destination, tag }, request);
        }
    }

    fn exchange(&mut self, world: &mut World, (outgoing, to): (Buf, Peer), (incoming, from): (Buf, Peer)) {
        if to == from && to == Peer::Rank(world.caller()) {
            if outgoing.bytes() > incoming.bytes() {
                fail(world, world.ledger.origin, Error::Truncate);
            }
            return;
        }
        let [to, from] = [to, from].map(|peer| self.target(peer, Tag::Exactly(0)));
        match world.begin_exchange(outgoing, to, incoming, from) {
            Ok(requests) => self.awaited.extend(requests),
            Err(error) => refuse(world, error),
        }
    }

    fn target(&self, peer: Peer, tag: Tag) -> Target {
        let peer = match peer {
            Peer::Rank(rank) => rank as usize,
            Peer::Any => ANY_SOURCE,
            Peer::Null => PROC_NULL,
        };
        Target::new(peer, if let Tag::Exactly(tag) = tag { tag as i32 } else { ANY_TAG }, self.comm)
    }

    #[inline]
    fn keep_open(&mut self, world: &mut World, key: RequestKey, request: Result<Request>) {
        let key = if self.replay.dialect == Dialect::Tagless { RequestKey::Newest } else { key };
        match request {
            Ok(request) => self.open.add(key, request, line_of(world.ledger.origin)),
            Err(error) => refuse(world, error),
        }
    }

    #[inline]
    fn wait_for(&mut self, world: &mut World, request: Result<Request>) {
        match request.and_then(|request| world.await_request(request).map(|()| request)) {
            Ok(request) => self.awaited.push(request),
            Err(error) => refuse(world, error),
        }
    }

    /// Collects what the line waited for. Returns whether the run goes on.
    #[inline]
    fn finish_line(&mut self) -> bool {
        self.collect_awaited();
        let world = &mut *self.rank.state();
        world.trace(|_| Happening::Leave);
        if world.engine.now() == f64::MAX {
            halt(world, Halt::Impossible(world.ledger.origin, "the simulated time overflows".to_owned()));
        }
        world.halt.is_none()
    }

    #[inline]
    fn collect_awaited(&mut self) {
        for request in &mut self.awaited {
            collect(&mut self.rank.state(), request);
        }
        self.awaited.clear();
    }

    async fn test(&mut self, key: RequestKey, mut request: Request) {
        self.rank.state().pause_for_test();
        self.rank.suspend().await;
        let world = &mut *self.rank.state();
        let is_complete = world.is_complete(request);
        world.test_ended(is_complete, Poller::Trace);
        if is_complete {
            collect(world, &mut request);
        }
        self.open.put_back(key, request);
    }

    async fn collective(&mut self, collective: Collective) {
        let result = self.rank.run_collective(self.comm, self.replay.invocation(&collective)).await;
        let world = &mut *self.rank.state();
        if let Err(error) = result {
            fail(world, world.ledger.origin, error);
        }
        world.work(flops_of(&collective), 1.0);
    }

    async fn rare_action(&mut self, action: Action) {
        let rank = self.rank.clone();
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
                let request = rank.start_collective(self.comm, self.replay.invocation(&collective));
                self.keep_open(&mut rank.state(), collective.request_key(), request);
                rank.state().work(flops_of(&collective), 1.0);
            }
            Action::WaitAny => {
                let requests: Vec<_> = self.open.requests().collect();
                if let Err(error) = rank.until_any_is_complete(&requests).await {
                    return refuse(&mut rank.state(), error);
                }
                self.collect_complete(requests, 1, true);
            }
            _ => self.test_many(action).await,
        }
    }

    async fn test_many(&mut self, action: Action) {
        self.open.mark_all_tested();
        let requests: Vec<_> = self.open.requests().collect();
        if requests.is_empty() {
            return;
        }
        self.rank.state().pause_for_test();
        self.rank.suspend().await;
        let complete = requests.iter().filter(|&&request| self.rank.state().is_complete(request)).count();
        let most = match action {
            Action::TestAll if complete < requests.len() => 0,
            Action::TestAny => complete.min(1),
            _ => complete,
        };
        self.rank.state().test_ended(most > 0, Poller::Trace);
        self.collect_complete(requests, most, false);
    }

    /// Collects up to `most` of the complete `requests`, oldest first.
    fn collect_complete(&mut self, mut requests: Vec<Request>, most: usize, by_waitany: bool) {
        let world = &mut *self.rank.state();
        requests.retain(|&request| world.is_complete(request));
        requests.sort_by_key(|&request| line_of(creator(world, request)));
        requests.iter_mut().take(most).for_each(|request| collect(world, request));
        self.open.remove_collected(by_waitany, |request| world.ledger.target(request.0).is_none());
    }

    /// Waits for what is still open, as SimGrid does, and finalizes.
    async fn end(&mut self) {
        let leftovers = {
            let world = &mut *self.rank.state();
            let leftovers = self.open.take_leftovers(|request| line_of(creator(world, request)));
            self.awaited.extend(leftovers.iter().map(|leftover| leftover.request));
            await_all(world, &self.awaited);
            world.ledger.origin.call = &"MPI_Finalize";
            world.trace(|_| Happening::Enter);
            world.trace(|_| Happening::Line(Action::Finalize));
            leftovers
        };
        self.rank.suspend().await;
        leftovers.iter().for_each(|leftover| report_if_forgotten(&mut self.rank.state(), leftover));
        self.collect_awaited();
        if self.rank.state().settings.finalization_barrier {
            Box::pin(self.collective(Collective::Barrier)).await;
        }
        if self.finish_line() {
            self.rank.end(Ok(())).await;
        }
    }
}

const MAYBE_NULL: &str = "an `irecv` from -333 is replayed as from any source; \
                          if the program received from MPI_PROC_NULL, write -666 there and in its `wait`";

fn call_name(action: &Action) -> CallName {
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

/// A trace does not say how large the attached buffer was, so a buffered send always finds room.
fn delivery(mode: SendMode) -> Delivery {
    match mode {
        SendMode::Standard => Delivery::BySize,
        SendMode::Synchronous => Delivery::OnReceipt,
        SendMode::Buffered => Delivery::Detached,
    }
}

fn names_nobody(key: RequestKey) -> bool {
    matches!(
        key,
        RequestKey::Message { source: Peer::Null, .. } | RequestKey::Message { destination: Peer::Null, .. }
    )
}

#[inline]
fn await_all(world: &mut World, requests: &[Request]) {
    if let Err(error) = requests.iter().try_for_each(|&request| world.await_request(request)) {
        refuse(world, error);
    }
}

/// Collects a complete request. An error in it is a finding at the line that made it.
#[inline]
fn collect(world: &mut World, request: &mut Request) {
    let origin = creator(world, *request);
    match world.collect(request, 0) {
        Ok(status) => status.error.into_iter().for_each(|error| fail(world, origin, error)),
        Err(error) => refuse(world, error),
    }
}

#[inline]
fn creator(world: &World, request: Request) -> Origin {
    world.ledger.target(request.0).and_then(|id| world.ledger.origin_of(id)).unwrap_or(world.ledger.origin)
}

#[inline]
fn line_of(origin: Origin) -> u32 {
    origin.site.trace_line().unwrap_or(0)
}

#[cold]
fn fail(world: &mut World, origin: Origin, error: Error) {
    world.report_failed_receive(origin, error);
    if world.settings.errors_are_fatal {
        world.notes.insert(
            "the replay stopped at its first error; --cfg=smpi/errors-are-fatal:no goes on".to_owned(),
        );
        halt(world, Halt::Aborted);
    }
}

/// Ends the run at a line that the reader accepted and the simulator cannot carry out.
#[cold]
fn refuse(world: &mut World, error: Error) {
    halt(world, Halt::Impossible(world.ledger.origin, format!("cannot replay the line: {error}")));
}

fn halt(world: &mut World, halt: Halt) {
    world.halt.get_or_insert(halt);
    // The executor sees a halt only once the rank suspends.
    world.block();
}

#[cold]
fn report_stray_wait(world: &mut World) {
    let fault =
        Fault::new(Check::Misuse, Kind::Request, world.ledger.origin, "the wait matches no open request");
    let help =
        "`wait SRC DST TAG` names an earlier `isend DST TAG` of rank SRC, or `irecv SRC TAG` of rank DST";
    world.ledger.faults.add(fault.with_note("help", None, help));
}

fn report_if_forgotten(world: &mut World, leftover: &Leftover) {
    let Some(since) = leftover.forgotten_since else { return };
    let origin = creator(world, leftover.request);
    let mut fault = Fault::new(Check::Leak, Kind::Request, origin, "never collected by a wait or a test");
    if let Site::Trace { file, line } = origin.site
        && line != since
    {
        let text = "from here on, requests with this source, destination and tag outnumber their waits";
        fault = fault.with_note("since", Some(Site::Trace { file, line: since }), text);
    }
    world.ledger.faults.add(fault);
}
