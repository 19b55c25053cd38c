//! Finds the programs that end only because of choices that another MPI may make otherwise.
//!
//! This file pairs the calls that have met. [`lockstep`] plays their waits again with no buffer, and with collectives
//! that synchronise. Neither touches the simulation.

mod lockstep;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smpi_calls::chapter::{PointToPoint, Requests};
use smpi_core::front_end::{Key, Notice, Observer, Topic};
use smpi_core::{Cause, Check, Finding, Kind, Label, Place, SendMode};
use smpi_report::{Note, StackId};

use self::lockstep::{Lockstep, Need, Point};

/// A function's name, and where it was called.
type Call = (&'static str, StackId);

#[derive(Default)]
pub(crate) struct Safety {
    lockstep: Lockstep,
    requests: FxHashMap<Key, Request>,
    messages: FxHashMap<Key, Message>,
    wildcards: FxHashMap<u32, Wildcards>,
    races: Tally,
    pub(crate) world_size: usize,
}

/// An active request.
struct Request {
    posted: Point,
    /// What its wait needs. A receive has no need before its match.
    need: Option<Need>,
    /// That of a send.
    message: Option<Key>,
    /// That of a receive from any source.
    wildcard: Option<Topic>,
    /// Whether the program has learnt how it stands, so that its wait needs nothing.
    is_polled: bool,
}

/// A message that no receive has matched.
struct Message {
    sent: Point,
    request: Key,
    /// The number of the sender's wait, if that is over already.
    wait: Option<u64>,
    is_synchronous: bool,
}

/// One rank's receives from any source.
#[derive(Default)]
struct Wildcards {
    active: u32,
    /// The latest to be matched, for as long as no other rank can know of that. Any message until then is its rival.
    latest: Option<Match>,
}

#[derive(Clone, Copy)]
struct Match {
    receive: Key,
    topic: Topic,
    posted: Point,
    sent: Point,
}

/// One finding for each rank and stack.
#[derive(Default)]
struct Tally(BTreeMap<StackId, Finding>);

impl Tally {
    fn add(&mut self, (name, stack): Call, describe: impl FnOnce() -> (Cause, &'static str, Vec<Note>)) {
        self.0.entry(stack).and_modify(|finding| finding.count += 1).or_insert_with(|| {
            let (cause, message, notes) = describe();
            let mut finding = Finding::new(Check::Misuse, Kind::Message, stack.into(), message);
            (finding.call, finding.cause) = (name.to_owned(), cause);
            (finding.ranks, finding.notes) = (vec![stack.rank], notes);
            finding
        });
    }
}

fn note(label: Label, (name, stack): Call, text: &str) -> Note {
    Note::new(label, Some(stack.into()), format!("{name} on rank {}{text}", stack.rank))
}

/// Drops what follows from a send that is reported as a leak or a backlog.
pub(crate) fn drop_symptoms(findings: &mut Vec<Finding>) {
    let is_unreceived =
        |it: &&Finding| it.kind == Kind::Message && matches!(it.check, Check::Leak | Check::Growth);
    let sends: Vec<Place> = findings.iter().filter(is_unreceived).map(|it| it.place.clone()).collect();
    findings.retain(|finding| {
        let mut places = finding.notes.iter().filter_map(|note| note.place.as_ref()).chain([&finding.place]);
        finding.cause != Cause::Unsafe || !places.any(|place| sends.contains(place))
    });
}

impl Observer for Safety {
    fn notice(&mut self, notice: Notice, call: Call) {
        let rank = call.1.rank;
        match notice {
            Notice::Sent { request, message, to, topic, mode, receive } => {
                let sent = self.lockstep.point(call);
                self.speak(rank);
                self.compete(sent, to, topic, receive);
                let is_synchronous = mode == SendMode::Synchronous;
                self.messages.insert(message, Message { sent, request, wait: None, is_synchronous });
                let need = (mode != SendMode::Buffered).then_some(Need::Receive { by: to });
                self.requests.insert(request, Request { message: Some(message), ..Request::new(sent, need) });
            }
            Notice::Posted { request, wildcard } => {
                let posted = self.lockstep.point(call);
                if wildcard.is_some() {
                    self.wildcards.entry(rank).or_default().active += 1;
                }
                self.requests.insert(request, Request { wildcard, ..Request::new(posted, None) });
            }
            Notice::Matched { message, receive, rival } => drop(self.pair(message, receive, rival)),
            Notice::Probed { message, is_sure, rival } => {
                let Some(sent) = self.sent(message) else { return };
                self.wait(call, Need::Post(sent), is_sure);
                if let Some(rival) = rival.and_then(|rival| self.sent(rival)) {
                    self.race(call, [sent.call, rival.call]);
                }
            }
            Notice::Joined { collective, request } => {
                let joined = self.lockstep.point(call);
                let need = self.lockstep.join(collective, joined);
                match request {
                    Some(request) => drop(self.requests.insert(request, Request::new(joined, Some(need)))),
                    None => {
                        self.wait(call, need, true);
                        if collective.members == self.world_size {
                            self.lockstep.end_phase(rank);
                        }
                    }
                }
            }
            Notice::Polled(key) => {
                let Some(request) = self.requests.get_mut(&key).filter(|it| !it.is_polled) else { return };
                request.is_polled = true;
                // A send that a test has shown complete counts as buffered.
                if let (Some(need), None) = (request.need.clone(), request.message) {
                    self.wait(call, need, false);
                }
            }
            Notice::Collected(key) => drop(self.collect(key)),
            Notice::Ended(key) => {
                self.messages.remove(&key);
                let ended = self.requests.remove(&key);
                ended.inspect(|request| self.retire(request));
            }
        }
    }
}

impl Safety {
    /// To be told of each call before it is carried out.
    pub(crate) fn note_call(&mut self, rank: u32, call: &smpi_calls::Call) {
        use Requests::{Start, Startall, Test, Testall, Testany, Testsome, Waitany, Waitsome};
        use smpi_calls::Call as Chapter;
        match call {
            Chapter::PointToPoint(PointToPoint::Iprobe(_) | PointToPoint::Improbe(_))
            | Chapter::Requests(Test(_) | Testall(_) | Testany(_) | Testsome(_) | Waitany(_) | Waitsome(_))
            | Chapter::Requests(
                Requests::RequestGetStatus(_)
                | Requests::RequestGetStatusAny(_)
                | Requests::RequestGetStatusAll(_)
                | Requests::RequestGetStatusSome(_),
            ) => self.lockstep.note_poll(rank),
            Chapter::Requests(Start(_) | Startall(_))
            | Chapter::Collectives(_)
            | Chapter::Communicators(_)
            | Chapter::Topologies(_)
            | Chapter::Windows(_)
            | Chapter::OneSided(_)
            | Chapter::Files(_) => self.speak(rank),
            _ => {}
        }
    }

    /// The findings and the remarks, with their places still stacks.
    pub(crate) fn finish(self) -> (Vec<Finding>, Vec<Finding>) {
        (self.lockstep.finish().0.into_values().collect(), self.races.0.into_values().collect())
    }

    fn sent(&self, message: Key) -> Option<Point> {
        Some(self.messages.get(&message)?.sent)
    }

    fn pair(&mut self, message: Key, receive: Key, rival: Option<Key>) -> Option<()> {
        let Message { sent, request, wait, is_synchronous } = self.messages.remove(&message)?;
        let receiver = self.requests.get_mut(&receive)?;
        receiver.need = Some(Need::Post(sent));
        let (posted, wildcard) = (receiver.posted, receiver.wildcard);
        if let Some(number) = wait {
            self.lockstep.settle(sent.rank(), number, posted);
        } else if let Some(sender) = self.requests.get_mut(&request).filter(|it| it.message == Some(message))
        {
            sender.need = sender.need.take().map(|_| Need::Post(posted));
        }
        // The end of a synchronous send tells its sender of the match.
        if is_synchronous {
            self.speak(posted.rank());
        }
        let topic = wildcard?;
        let is_secret = rival.is_none() && !is_synchronous;
        self.wildcards.get_mut(&posted.rank())?.latest =
            is_secret.then_some(Match { receive, topic, posted, sent });
        self.race(posted.call, [sent.call, self.sent(rival?)?.call]);
        Some(())
    }

    /// Others hear from `rank`, and so of the receives that it has seen complete.
    fn speak(&mut self, rank: u32) {
        if let Some(wildcards) = self.wildcards.get_mut(&rank) {
            wildcards
                .latest
                .take_if(|latest| self.requests.get(&latest.receive).is_none_or(|it| it.is_polled));
        }
    }

    /// Notes a race if a new message could have come before the one that a wildcard has matched.
    fn compete(&mut self, sent: Point, to: u32, topic: Topic, receive: Option<Key>) -> Option<()> {
        let taker = receive.and_then(|receive| self.requests.get(&receive));
        let latest = self.wildcards.get_mut(&to)?.latest.take_if(|latest| {
            latest.topic.accepts(topic)
                && latest.sent.rank() != sent.rank()
                && taker.is_none_or(|taker| latest.posted.is_before(taker.posted))
        })?;
        self.race(latest.posted.call, [latest.sent.call, sent.call]);
        Some(())
    }

    fn race(&mut self, receive: Call, sends: [Call; 2]) {
        self.races.add(receive, || {
            let help = Note::new(Label::Help, None, "`--explore N` runs the program with other matches");
            let notes = vec![note(Label::Against, sends[0], ""), note(Label::Or, sends[1], ""), help];
            (Cause::Race, "MPI_ANY_SOURCE could match another sender", notes)
        });
    }

    fn collect(&mut self, key: Key) -> Option<()> {
        let mut request = self.requests.remove(&key)?;
        let need = request.need.take().filter(|_| !request.is_polled);
        let number = need.map(|need| self.wait(request.posted.call, need, true));
        self.retire(&request);
        self.messages.get_mut(&request.message?)?.wait = number;
        Some(())
    }

    fn wait(&mut self, call: Call, need: Need, is_sure: bool) -> u64 {
        // With no buffers, a receive from any source may take another message, and so let its sender go on.
        let has_wildcard = self.wildcards.get(&call.1.rank).is_some_and(|it| it.active > 0);
        self.lockstep.add(call, need, is_sure && !has_wildcard)
    }

    fn retire(&mut self, request: &Request) {
        if request.wildcard.is_some() {
            self.wildcards.entry(request.posted.rank()).and_modify(|wildcards| wildcards.active -= 1);
        }
    }
}

impl Request {
    fn new(posted: Point, need: Option<Need>) -> Request {
        Request { posted, need, message: None, wildcard: None, is_polled: false }
    }
}
