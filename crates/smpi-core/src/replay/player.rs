//! One rank's interpreter.
//!
//! There may be a million of them, so the common actions share one small future: a line starts its work in the
//! world, the rank suspends, and then it collects what it waited for. Rarer actions box a future of their own.

mod long_actions;

use std::future::poll_fn;
use std::mem;
use std::task::Poll;

use smallvec::SmallVec;

use super::Replay;
use super::call_names::call_name;
use super::faults::{fail, halt, line_of, refuse, report_stray_wait};
use super::open_requests::{NoSuchRequest, OpenRequests};
use crate::ledger::{Holder, Site};
use crate::mpi::{Delivery, Halt, Happening, Operation, Target, World};
use crate::trace::{Action, Dialect, Elements, Line, Peer, RequestKey, SendMode, Tag};
use crate::{ANY_SOURCE, ANY_TAG, Buf, Comm, Error, PROC_NULL, Rank, Request, Result};

struct Player<'a> {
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

/// Why a rank stops running lines, other than to wait.
enum Stop {
    Long(Rest),
    Ended,
    Halted,
}

/// Runs all lines of `rank`.
pub(super) async fn play<'a>(rank: Rank, replay: &'a Replay<'a>) {
    let mut player =
        Player { replay, comm: rank.world(), open: OpenRequests::default(), awaited: SmallVec::new() };
    rank.initialize().await;
    let mut is_in_line = false;
    loop {
        match poll_fn(|_| player.run_lines(&mut rank.state(), &mut is_in_line)).await {
            Stop::Long(rest) => player.continuation(&rank, rest).await,
            Stop::Ended => return Box::pin(player.end(&rank)).await,
            Stop::Halted => return,
        }
    }
}

impl Player<'_> {
    /// Finishes the line that it `is_in_line` of, and runs the next ones until the rank has to wait.
    #[inline(always)]
    fn run_lines(&mut self, world: &mut World, is_in_line: &mut bool) -> Poll<Stop> {
        let replay = self.replay;
        let mut reader = replay.reader.borrow_mut();
        loop {
            if mem::replace(is_in_line, true) {
                if !world.may_proceed() {
                    return Poll::Pending;
                }
                if !self.finish_line(world) {
                    return Poll::Ready(Stop::Halted);
                }
            }
            replay.count_line(&reader);
            let parsed;
            let (site, action) = match reader.next_if_repeated(world.caller()) {
                Some((file, line, action)) => ((file, line), action),
                None => {
                    parsed = replay.next_line(&mut reader, world.caller(), world.engine.now());
                    match &parsed {
                        Ok(Some(Line { file, number, action })) => ((*file, *number), action),
                        Ok(None) => return Poll::Ready(Stop::Ended),
                        Err(error) => {
                            halt(world, Halt::Input(error.clone()));
                            return Poll::Ready(Stop::Halted);
                        }
                    }
                }
            };
            if let Some(rest) = self.start(world, site, action) {
                return Poll::Ready(Stop::Long(rest));
            }
        }
    }

    /// Does all of a line that needs no waiting.
    #[inline(always)]
    fn start(&mut self, world: &mut World, (file, number): (u32, u32), action: &Action) -> Option<Rest> {
        world.ledger.origin.site = Site::Trace { file, line: number };
        world.ledger.origin.call = call_name(action);
        world.trace(|_| Happening::Enter);
        // A tagless line is recorded by what it does, as a program's call is, which gives it the tags.
        if self.replay.dialect == Dialect::Tagged {
            world.trace(|_| Happening::Line(action.clone()));
        }
        match *action {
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
            Action::Receive { blocking, peer, tag, count: Some(count), datatype, gap } => {
                if let Some(gap) = gap
                    && !world.notes.contains(gap.note())
                {
                    world.notes.insert(gap.note().to_owned());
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
                self.open.requests().for_each(|request| self.awaited.push(request));
                self.open.clear(count, number);
                await_all(world, &self.awaited);
            }
            _ => return Some(Rest::Long(action.clone())),
        }
        None
    }

    #[inline(always)]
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

    #[inline(always)]
    fn wait_for(&mut self, world: &mut World, request: Result<Request>) {
        match request.and_then(|request| world.await_request(request).map(|()| request)) {
            Ok(request) => self.awaited.push(request),
            Err(error) => refuse(world, error),
        }
    }

    /// Collects what the line waited for. Returns whether the run goes on.
    #[inline(always)]
    fn finish_line(&mut self, world: &mut World) -> bool {
        self.collect_awaited(world);
        world.trace(|_| Happening::Leave);
        if world.engine.now() == f64::MAX {
            halt(world, Halt::Impossible(world.ledger.origin, "the simulated time overflows".to_owned()));
        }
        world.halt.is_none()
    }

    #[inline(always)]
    fn collect_awaited(&mut self, world: &mut World) {
        if !self.awaited.is_empty() {
            self.awaited.iter_mut().for_each(|request| collect(world, request));
            self.awaited.clear();
        }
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
    match world.collect_error(request) {
        Ok(None) => {}
        Ok(Some(error)) => fail(world, world.last_failed_request.unwrap_or(world.ledger.origin), error),
        Err(error) => refuse(world, error),
    }
}
