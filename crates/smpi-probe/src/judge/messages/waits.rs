//! The messages of a job that stands still: which sends and receives its blocked calls wait for, and why in vain.

use std::collections::BTreeMap;

use smpi_report::{Label, Note};

use super::{Lane, Line, Messages, count_of, to};
use crate::judge::deadlock::Awaited;
use crate::judge::misuse::signatures::Payload;
use crate::judge::misuse::{Caller, Found};
use crate::layout::{ANY, Channel, Half, Phase, TAG_CLASSES, UNNAMED_COMMS, Way, Words};
use crate::stacks::{Resolver, View};

/// In place of the order of a blocked call's own send or receive.
const LATEST: u64 = u64::MAX;

impl Messages {
    /// A blocking call is counted when it returns, so this adds the one that has not.
    pub(in crate::judge) fn add_blocked_call(&mut self, view: &View<'_>, resolver: &mut Resolver) {
        let (record, blocked) = (view.record, view.record.header.blocked);
        let has_own_operation =
            blocked.call != 0 && (blocked.send.is_there | blocked.receive.is_there | blocked.team.id) != 0;
        if !has_own_operation && record.phase() == Phase::Running {
            self.waiting.insert(record.rank());
        }
        for (half, way) in [(blocked.send, Way::Sent), (blocked.receive, Way::Received)] {
            if has_own_operation && half.is_there != 0 {
                let caller = Caller::new(view, resolver, blocked.stack, blocked.call);
                let channel = channel_of(half, way);
                self.insert(Line { channel, caller, largest: Payload::default(), over: Default::default() });
            }
        }
    }

    /// Reports the receives that are waited for, and have only missed a message by its tag or communicator.
    pub(in crate::judge) fn explain_deadlock(mut self, resolver: &Resolver, found: &mut Found) {
        for (line, _) in self.match_open_receives() {
            let Channel { way, latest_send, call, .. } = line.channel;
            let has_request = way != Way::Abandoned && call != 0 && self.waiting.contains(&line.caller.rank);
            if (latest_send == LATEST || has_request) && !self.is_incomplete {
                // Messages that are taken at other times are merely early.
                self.report_near_miss(&line, |lane| lane.received == 0, resolver, found);
            }
        }
    }

    /// By rank, from what the watchdogs have written.
    pub(in crate::judge) fn awaited(&self) -> BTreeMap<u32, Vec<Awaited>> {
        let mut open = BTreeMap::<u32, Vec<&Line>>::new();
        for line in self.open.iter().filter(|line| count_of(&line.channel) > 0) {
            open.entry(line.caller.rank).or_default().push(line);
        }
        let mut all = BTreeMap::<u32, Vec<Awaited>>::new();
        let mut add = |lines: &[Line], unmatched: u64| {
            let sum = |part: fn(&Channel) -> u64| {
                lines.iter().fold(0, |sum: u64, it| sum.saturating_add(part(&it.channel)))
            };
            // Those that the call does not wait for may be the ones without a counterpart.
            let unmatched =
                if self.is_incomplete { 0 } else { unmatched.saturating_sub(sum(|it| it.not_awaited)) };
            for line in lines.iter().filter(|line| line.channel.awaited > 0) {
                all.entry(line.caller.rank).or_default().push(Awaited {
                    note: line.note_on_wait(),
                    has_unmatched: unmatched > 0,
                    is_unmatched: unmatched >= sum(|it| it.awaited),
                    is_send: line.channel.way == Way::Sent,
                    bytes: line.channel.awaited.saturating_mul(line.channel.largest.bytes),
                });
            }
        };
        for (envelope, lane) in &self.lanes {
            let may_be_taken =
                open.get(&envelope.0).is_some_and(|lines| lines.iter().any(|line| line.takes(envelope)));
            add(&lane.sends, if may_be_taken { 0 } else { lane.unreceived() });
            add(&lane.receives, lane.received.saturating_sub(lane.sent()));
        }
        for line in open.into_values().flatten().filter(|line| line.channel.awaited > 0) {
            let is_offered = |(envelope, lane): (_, &Lane)| line.takes(envelope) && lane.unreceived() > 0;
            // Such a communicator may reach outside the job.
            let may_match = line.channel.comm_class == UNNAMED_COMMS
                || self.lanes.range(to(line.caller.rank)).any(is_offered);
            add(std::slice::from_ref(line), if may_match { 0 } else { u64::MAX });
        }
        all
    }
}

fn channel_of(Half { peer, tag, comm_class, bytes, .. }: Half, way: Way) -> Channel {
    let mut channel = Channel::take(&mut &[][..]).expect("every field may be 0");
    let is_open = way == Way::Received && [peer, tag].iter().any(|&it| it as i32 == ANY);
    channel.way = if is_open { Way::Open } else { way };
    channel.tag_class = if tag as i32 == ANY { tag } else { tag % TAG_CLASSES };
    (channel.peer, channel.comm_class, channel.largest.bytes) = (peer, comm_class, bytes);
    (channel.by_synchronizations.value, channel.awaited) = (1, 1);
    (channel.latest_tag, channel.awaited_tag, channel.latest_send) = (tag, tag, LATEST);
    channel
}

impl Line {
    /// In the simulator's words.
    fn note_on_wait(&self) -> Note {
        let Channel { way, peer, awaited_tag, largest, .. } = self.channel;
        let name = |noun: &str, value: u64| {
            if value as i32 == ANY { format!("any {noun}") } else { format!("{noun} {value}") }
        };
        let action = if way == Way::Sent {
            format!("send {} bytes to", largest.bytes)
        } else {
            "receive from".to_owned()
        };
        let text = format!(
            "rank {} to {action} {} with {}",
            self.caller.rank,
            name("rank", peer),
            name("tag", awaited_tag)
        );
        Note::new(Label::Waits, Some(self.caller.stack.place()), text)
    }
}
