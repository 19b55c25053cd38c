//! Finds the source of a persistent receive, which SimGrid leaves out of its `Start` line.
//!
//! A later `wait` or `test` names it. Where one line collects a whole batch of such receives, the sends tell: each
//! sender has the share of the batch that it has of all those messages. Failing that, any source may match.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::numbering::find;
use super::{Action, Gap, Peer, Reader, RequestKey, Tag, Trace};
use crate::input::InputError;

pub(super) struct Sources<'a> {
    /// Runs ahead of the replay, as far as the lines that collect the receives.
    ahead: Reader<'a>,
    /// By receiver and tag.
    inboxes: FxHashMap<(u32, Tag), Inbox>,
    ranks: FxHashMap<u32, Lookahead>,
}

/// The persistent receives of one rank with one tag, over the whole trace.
#[derive(Default)]
struct Inbox {
    starts: u64,
    /// The largest of their sizes. The order within a batch is not known, so each has room for that.
    bytes: u64,
    /// By sender: its messages, less those that other receives ask it for.
    messages: BTreeMap<u32, i64>,
}

/// One rank, as far as it has been read ahead.
#[derive(Default)]
struct Lookahead {
    /// The receives that the replay has yet to start, each with its source once that is known.
    starts: VecDeque<(Tag, Option<Peer>)>,
    /// Open receives whose source is known, so that their waits name no other.
    open: FxHashMap<RequestKey, u32>,
    /// Persistent receives that a test has named, and that may have ended there.
    tested: Vec<(Tag, Peer)>,
}

impl<'a> Sources<'a> {
    #[cold]
    pub(super) fn new(trace: &'a Trace, ranks: u32, ahead: Reader<'a>) -> Sources<'a> {
        let mut inboxes = FxHashMap::<_, Inbox>::default();
        trace.scan(ranks, &|| None, |rank, line| {
            if let Action::Receive { gap: Some(Gap::Source), tag, count, .. } = line.action {
                let inbox = inboxes.entry((rank, tag)).or_default();
                inbox.starts += 1;
                inbox.bytes = inbox.bytes.max(count.unwrap_or(0));
            }
            ControlFlow::Continue(())
        });
        trace.scan(ranks, &|| None, |rank, line| {
            let (sender, receiver, tag, change) = match line.action {
                Action::Send { peer: Peer::Rank(peer), tag, .. } => (rank, peer, Tag::Exactly(tag), 1),
                Action::Receive { peer: Peer::Rank(peer), tag, .. } => (peer, rank, tag, -1),
                _ => return ControlFlow::Continue(()),
            };
            if let Some(inbox) = inboxes.get_mut(&(receiver, tag)) {
                *inbox.messages.entry(sender).or_default() += change;
            }
            ControlFlow::Continue(())
        });
        inboxes.values_mut().for_each(|inbox| inbox.messages.retain(|_, count| *count > 0));
        Sources { ahead, inboxes, ranks: FxHashMap::default() }
    }

    /// Fills in `action`, the next persistent receive of `rank`. `at_line` places an error at its line.
    pub(super) fn complete(
        &mut self,
        rank: u32,
        action: &mut Action,
        at_line: impl Fn(String) -> InputError,
    ) -> Result<(), InputError> {
        let Action::Receive { peer, tag, count, gap, .. } = action else { return Ok(()) };
        let Some(inbox) = self.inboxes.get(&(rank, *tag)) else { return Ok(()) };
        if *tag != Tag::Any && inbox.message_count() < inbox.starts {
            return Err(at_line(format!(
                "the rank starts {} persistent receives with this tag, and {} messages are sent for them; \
                 SimGrid records a persistent send to oneself like a receive, so write that one as `isend`",
                inbox.starts,
                inbox.message_count()
            )));
        }
        let lookahead = self.ranks.entry(rank).or_default();
        while !matches!(lookahead.starts.front(), Some((_, Some(_)))) {
            let line = self.ahead.next(rank)?;
            let has_ended = line.is_none();
            if line.is_none_or(|line| lookahead.read(rank, &line.action)) {
                lookahead.share_out(|tag| self.inboxes.get(&(rank, tag)));
            }
            if has_ended {
                break;
            }
        }
        *peer = lookahead.starts.pop_front().and_then(|(_, source)| source).unwrap_or(Peer::Any);
        *count = Some(inbox.bytes);
        gap.take_if(|_| *peer != Peer::Any);
        Ok(())
    }
}

impl Inbox {
    fn message_count(&self) -> u64 {
        self.messages.values().sum::<i64>() as u64
    }

    /// The sources of a batch of `size` receives, if every sender's share of it is whole.
    fn sources_of(&self, size: u64) -> Option<Vec<Peer>> {
        let mut sources = Vec::new();
        for (&sender, &count) in &self.messages {
            let share = size.checked_mul(count as u64).filter(|share| share.is_multiple_of(self.starts))?;
            sources.extend((0..share / self.starts).take(size as usize + 1).map(|_| Peer::Rank(sender)));
        }
        (sources.len() as u64 == size).then_some(sources)
    }
}

impl Lookahead {
    /// Returns whether the line ends a batch, by collecting requests without naming them.
    fn read(&mut self, rank: u32, action: &Action) -> bool {
        let own = Peer::Rank(rank);
        match *action {
            Action::Receive { gap: Some(Gap::Source), tag, .. } => {
                self.tested.retain(|&(tested, _)| tested != tag);
                self.starts.push_back((tag, None));
            }
            Action::Receive { blocking: false, peer, tag, .. } => {
                *self.open.entry(RequestKey::Message { source: peer, destination: own, tag }).or_default() +=
                    1;
            }
            Action::Send { blocking: false, peer, tag, .. } if peer == own => {
                let key = RequestKey::Message { source: own, destination: own, tag: Tag::Exactly(tag) };
                *self.open.entry(key).or_default() += 1;
            }
            Action::Wait(key @ RequestKey::Message { source, destination, tag })
            | Action::Test(key @ RequestKey::Message { source, destination, tag })
                if destination == own =>
            {
                let collects = matches!(action, Action::Wait(_));
                if !find(&mut self.open, key, collects)
                    && !self.tested.contains(&(tag, source))
                    && let Some((_, unknown)) = self.starts.iter_mut().find(|start| **start == (tag, None))
                {
                    *unknown = Some(source);
                    self.tested.extend((!collects).then_some((tag, source)));
                }
            }
            Action::WaitAll { .. } => {
                self.open.clear();
                return true;
            }
            Action::WaitAny | Action::TestAll | Action::TestAny | Action::TestSome => return true,
            _ => {}
        }
        false
    }

    /// Gives a source to each receive that has none.
    fn share_out<'a>(&mut self, inbox: impl Fn(Tag) -> Option<&'a Inbox>) {
        let mut batches = FxHashMap::<Tag, Vec<&mut Option<Peer>>>::default();
        for (tag, source) in self.starts.iter_mut().filter(|(_, source)| source.is_none()) {
            batches.entry(*tag).or_default().push(source);
        }
        for (tag, batch) in batches {
            let sources = inbox(tag).and_then(|inbox| inbox.sources_of(batch.len() as u64));
            let mut sources = sources.into_iter().flatten();
            batch.into_iter().for_each(|source| *source = Some(sources.next().unwrap_or(Peer::Any)));
        }
    }
}
