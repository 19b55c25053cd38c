//! Compares what each rank has sent with what its peers have received.

mod waits;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use smpi_report::growth::{Rise, Rule, Series};
use smpi_report::{Cause, Check, Collector, Finding, Kind, Label, Note};

use super::misuse::signatures::Payload;
use super::misuse::{Caller, Found};
use crate::layout::{ANY, Channel, Unchecked, Way};
use crate::stacks::{Resolver, View};

/// A destination, a source, and classes of tags and communicators.
type Envelope = (u32, i32, i32, i32);

#[derive(Default)]
pub(super) struct Messages {
    lanes: BTreeMap<Envelope, Lane>,
    /// The receives that have matched something unknown or nothing.
    open: Vec<Line>,
    is_incomplete: bool,
    ignores_misuse: bool,
    /// In a deadlock, the ranks that may be waiting for their requests.
    waiting: BTreeSet<u32>,
}

#[derive(Default)]
struct Lane {
    sends: Vec<Line>,
    receives: Vec<Line>,
    /// Whether some were taken by receives of which nothing is known.
    has_unknown_receives: bool,
    received: u64,
    received_over: [Series; 2],
}

/// One line's channel.
#[derive(Clone)]
struct Line {
    channel: Channel,
    caller: Caller,
    largest: Payload,
    /// The count over the two clocks that both ends have.
    over: [Series; 2],
}

const SYNCHRONIZATIONS: usize = 0;
const REPLIES: usize = 1;

impl Messages {
    pub(super) fn add(&mut self, view: &View<'_>, resolver: &mut Resolver) {
        let record = view.record;
        self.is_incomplete |= record.is_unchecked(Unchecked::Channels);
        self.ignores_misuse |= record.is_unchecked(Unchecked::Misuse);
        let mut totals = BTreeMap::<(Way, u64), u64>::new();
        for channel in &record.channels {
            let total = totals.entry((channel.way, channel.peer)).or_default();
            *total = total.saturating_add(channel.by_replies.value);
        }
        for &channel in &record.channels {
            let back = if channel.way == Way::Sent { Way::Received } else { Way::Sent };
            let over = [
                record.series(channel.by_synchronizations, 0, record.header.synchronizations),
                record.series(channel.by_replies, 0, totals.get(&(back, channel.peer)).copied().unwrap_or(0)),
            ];
            let caller = Caller::new(view, resolver, channel.stack, channel.call);
            self.insert(Line { channel, caller, largest: Payload::of(record, channel.largest), over });
        }
    }

    fn insert(&mut self, line: Line) {
        let (channel, rank) = (line.channel, line.caller.rank);
        let [peer, tag_class, comm_class] =
            [channel.peer, channel.tag_class, channel.comm_class].map(|it| it as i32);
        match channel.way {
            Way::Sent => self
                .lanes
                .entry((peer as u32, rank as i32, tag_class, comm_class))
                .or_default()
                .sends
                .push(line),
            Way::Received => {
                let lane = self.lanes.entry((rank, peer, tag_class, comm_class)).or_default();
                lane.received = lane.received.saturating_add(count_of(&channel));
                lane.received_over.iter_mut().zip(&line.over).for_each(|(sum, part)| sum.add(part));
                lane.receives.push(line);
            }
            Way::Open | Way::Abandoned => self.open.push(line),
        }
    }

    /// For each sending line and peer, the most messages that stayed queued across a synchronisation.
    pub(super) fn peaks(&self, resolver: &Resolver) -> Vec<Finding> {
        let peak = |lane: &Lane| {
            let line = lane.sends.iter().max_by_key(|line| count_of(&line.channel))?;
            let most = lane.queued(SYNCHRONIZATIONS).peak();
            (most > 0).then(|| line.finding(Check::Growth, Kind::Message, most, resolver))
        };
        self.lanes.values().filter_map(peak).collect()
    }

    /// Gives each open receive the messages that fit it. Returns the lines of all receives that are left without one, and
    /// for each how many.
    fn match_open_receives(&mut self) -> Vec<(Line, u64)> {
        // The narrowest receives take their messages first, and those that can be blamed before those that cannot.
        self.open.sort_by_key(|Line { channel, .. }| {
            (channel.peer as i32 == ANY, channel.tag_class as i32 == ANY, Reverse(channel.way))
        });
        let latest = |lane: &Lane| {
            let line = lane.receives.iter().max_by_key(|line| line.channel.latest_send)?;
            (lane.received > lane.sent()).then(|| (line.clone(), lane.received - lane.sent()))
        };
        let mut left = Vec::from_iter(self.lanes.values().filter_map(latest));
        for line in &self.open {
            let mut unmatched = count_of(&line.channel);
            for (_, lane) in
                self.lanes.range_mut(to(line.caller.rank)).filter(|(envelope, _)| line.takes(envelope))
            {
                let taken = unmatched.min(lane.unreceived());
                lane.received += taken;
                lane.has_unknown_receives |= taken > 0;
                unmatched -= taken;
            }
            left.extend((unmatched > 0).then(|| (line.clone(), unmatched)));
        }
        left
    }

    /// If the receives of `line` have only missed messages by their tag or by their communicator, reports that, and counts
    /// the messages as received. `is_meant` tells whether a lane's can be the ones.
    fn report_near_miss(
        &mut self,
        line: &Line,
        is_meant: impl Fn(&Lane) -> bool,
        resolver: &Resolver,
        found: &mut Found,
    ) -> Option<()> {
        // Another communicator may also number the ranks in another way.
        let is_near = |(envelope, lane): &(&Envelope, &mut Lane)| {
            matches!(line.fit(envelope), [_, true, false] | [true, false, true])
                && lane.unreceived() > 0
                && is_meant(lane)
        };
        if self.ignores_misuse {
            return None;
        }
        let near = self.lanes.range_mut(to(line.caller.rank)).filter(is_near);
        let (envelope, lane) = near.min_by_key(|(envelope, _)| !line.fit(envelope)[0])?;
        let send = lane.sends.iter().max_by_key(|send| send.channel.latest_send)?;
        let message = if line.fit(envelope)[1] {
            "sent on another communicator than the one that its receive is on".to_owned()
        } else {
            format!(
                "sent with tag {}, and its receive is for tag {}",
                send.channel.latest_tag, line.channel.latest_tag
            )
        };
        let mut finding =
            send.caller.against(&line.caller, Kind::Message, Cause::Mismatch, message, resolver);
        finding.count = lane.unreceived();
        found.add(finding);
        (lane.received, lane.has_unknown_receives) = (lane.sent(), true);
        Some(())
    }

    /// Only for a job whose ranks have all finalized.
    pub(super) fn judge(mut self, resolver: &Resolver, findings: &mut Collector, misuse: &mut Found) {
        if self.is_incomplete {
            return;
        }
        for (line, unmatched) in self.match_open_receives() {
            let mut leak = line.finding(Check::Leak, Kind::Request, unmatched, resolver);
            let is_abandoned = line.channel.way == Way::Abandoned;
            if !is_abandoned && !findings.has(&leak.identity()) {
                continue;
            }
            if self.report_near_miss(&line, |lane| lane.unreceived() == unmatched, resolver, misuse).is_some()
            {
                findings.withdraw(&leak);
            } else if is_abandoned {
                (leak.cause, leak.message) = (Cause::NeverMatched, "never matched".to_owned());
                findings.add(leak);
            }
        }
        for (&(destination, ..), lane) in &mut self.lanes {
            lane.report_unreceived(destination, resolver, findings);
            lane.compare_signatures(resolver, misuse);
        }
        let lanes = Vec::from_iter(&self.lanes);
        for pair in lanes.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)) {
            let &(destination, ..) = pair[0].0;
            let Some((line, backlog, rise)) = backlog(&Vec::from_iter(pair.iter().map(|(_, lane)| *lane)))
            else {
                continue;
            };
            let mut finding = line.finding(Check::Growth, Kind::Message, rise.peak, resolver);
            finding.cause = Cause::Rising;
            finding.message = format!(
                "queued messages keep rising, to {} for one rank over {} synchronisations",
                rise.peak, rise.steps
            );
            finding.history = backlog.history();
            finding.notes.push(Note::new(Label::SentTo, None, format!("rank {destination}")));
            // Sends whose requests pile up are the same cause.
            let mut of_requests = finding.clone();
            of_requests.kind = Kind::Request;
            if !findings.explains(&of_requests) {
                findings.add(finding);
            }
        }
    }
}

impl Lane {
    fn sent(&self) -> u64 {
        self.sends.iter().fold(0, |sum: u64, line| sum.saturating_add(count_of(&line.channel)))
    }

    fn unreceived(&self) -> u64 {
        self.sent().saturating_sub(self.received)
    }

    /// Messages are taken in order, so those that are left were sent last, unless one line accounts for just that many.
    fn report_unreceived(&mut self, destination: u32, resolver: &Resolver, findings: &mut Collector) {
        let mut left = self.unreceived();
        self.sends.sort_by_key(|line| (count_of(&line.channel) != left, Reverse(line.channel.latest_send)));
        for line in &self.sends {
            let (sent, tag) = (count_of(&line.channel), line.channel.latest_tag);
            let count = left.min(sent);
            if count > 0 {
                let mut finding = line.finding(Check::Leak, Kind::Message, count, resolver);
                (finding.cause, finding.message) = (Cause::NeverReceived, "never received".to_owned());
                finding.bytes = line.channel.bytes / sent * count;
                finding.notes.push(Note::new(
                    Label::SentTo,
                    None,
                    format!("rank {destination} with tag {tag}"),
                ));
                findings.add(finding);
            }
            left -= count;
        }
    }

    /// Which receive took which message is not known. So a send is at fault only if none of them fits it.
    fn compare_signatures(&self, resolver: &Resolver, found: &mut Found) {
        let used = |line: &&Line| count_of(&line.channel) > 0;
        for send in
            self.sends.iter().filter(used).filter(|_| !self.has_unknown_receives && self.unreceived() == 0)
        {
            let mismatches = self
                .receives
                .iter()
                .filter(used)
                .map(|receive| Some((receive, send.largest.mismatch(&receive.largest)?)));
            let mildest = mismatches
                .collect::<Option<Vec<_>>>()
                .and_then(|all| all.into_iter().min_by_key(|it| !it.1.is_harmless));
            if let Some((receive, mismatch)) = mildest {
                let message = format!("{} is received as {}", mismatch.names[0], mismatch.names[1]);
                let mut finding =
                    send.caller.against(&receive.caller, Kind::Message, Cause::Mismatch, message, resolver);
                finding.count = count_of(&send.channel);
                found.add_mismatch(&mismatch, finding);
            }
        }
    }

    fn queued(&self, clock: usize) -> Series {
        let mut queued = Series::default();
        self.sends.iter().for_each(|line| queued.add(&line.over[clock]));
        queued.subtract(&self.received_over[clock]);
        queued
    }
}

/// If the messages from one rank to another keep piling up: the line that adds the most, the pile and its rise.
fn backlog<'a>(lanes: &[&'a Lane]) -> Option<(&'a Line, Series, Rise)> {
    let sum = |part: &dyn Fn(&Lane) -> Series| {
        let mut sum = Series::default();
        lanes.iter().for_each(|lane| sum.add(&part(lane)));
        sum
    };
    // Replies synchronise two ranks only if the receiver takes a message for each. Otherwise it merely runs ahead.
    let is_in_step = || {
        let taken = sum(&|lane| lane.received_over[REPLIES].clone());
        taken.peak() >= taken.steps() - taken.steps() / 10
    };
    let (clock, queued, rise) = [SYNCHRONIZATIONS, REPLIES].into_iter().find_map(|clock| {
        let queued = sum(&|lane| lane.queued(clock));
        let rise = Rule::GROWTH.rise(&queued).filter(|_| clock == SYNCHRONIZATIONS || is_in_step())?;
        Some((clock, queued, rise))
    })?;
    let fullest = lanes.iter().max_by_key(|lane| lane.queued(clock).peak())?;
    Some((fullest.sends.iter().max_by_key(|line| count_of(&line.channel))?, queued, rise))
}

/// The envelopes of all messages to `rank`.
fn to(rank: u32) -> RangeInclusive<Envelope> {
    (rank, i32::MIN, i32::MIN, i32::MIN)..=(rank, i32::MAX, i32::MAX, i32::MAX)
}

impl Line {
    /// For a receive, whether the source, the tag and the communicator each fit it.
    fn fit(&self, &(_, source, tag, comm): &Envelope) -> [bool; 3] {
        let Channel { peer, tag_class, comm_class, .. } = self.channel;
        [(peer, source), (tag_class, tag), (comm_class, comm)]
            .map(|(wanted, actual)| [ANY, actual].contains(&(wanted as i32)))
    }

    fn takes(&self, envelope: &Envelope) -> bool {
        self.fit(envelope) == [true; 3]
    }

    fn finding(&self, check: Check, kind: Kind, count: u64, resolver: &Resolver) -> Finding {
        let mut finding = self.caller.finding(check, kind, resolver);
        (finding.count, finding.most_live) = (count, count);
        finding
    }
}

fn count_of(channel: &Channel) -> u64 {
    channel.by_synchronizations.value
}
