//! Whether the two ranks of a `wait` count from 0, like all others, or from 1, as older SimGrid releases wrote them.
//!
//! One line may fit both: on rank 1, `wait 1 2 7` is a send to rank 2 or a receive from rank 0. So a trace counts from
//! 1 only if some wait finds its request that way alone, and none finds it only when counted from 0.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::{Action, Line, Peer, RequestKey, Tag, Trace};

/// A file and a line in it.
type Position = (u32, u32);

#[derive(Clone, Copy, Debug)]
pub(super) enum Numbering {
    FromZero,
    FromOne(Position),
    /// Read from 0: every wait that finds a request finds one both ways.
    Either(Position),
    /// Read from 0: the waits disagree.
    Mixed {
        from_zero: Position,
        from_one: Position,
    },
}

impl Numbering {
    /// Most traces settle it at their first wait. Only a `thorough` search then goes on, to find waits that disagree.
    #[cold]
    pub(super) fn of(trace: &Trace, ranks: u32, thorough: bool) -> Numbering {
        // The open requests by rank, as each numbering would leave them.
        let mut open: [FxHashMap<u32, FxHashMap<RequestKey, u32>>; 2] = Default::default();
        let (mut from_zero, mut from_one, mut either) = (None, None, None);
        trace.scan(ranks, &|| None, |rank, Line { file, number, action }| {
            let own = Peer::Rank(rank);
            let mut add = |source, destination, tag| {
                let key = RequestKey::Message { source, destination, tag };
                open.iter_mut().for_each(|open| *open.entry(rank).or_default().entry(key).or_default() += 1);
            };
            match action {
                Action::Send { blocking: false, peer, tag, .. } => add(own, peer, Tag::Exactly(tag)),
                Action::Receive { blocking: false, peer, tag, .. } => add(peer, own, tag),
                Action::WaitAll { .. } => open.iter_mut().for_each(|open| drop(open.remove(&rank))),
                Action::Wait(written) | Action::Test(written) => {
                    let collects = matches!(action, Action::Wait(_));
                    let fits = [0, 1].map(|first| {
                        let requests = open[first as usize].entry(rank).or_default();
                        counted_from(first, written).is_some_and(|key| find(requests, key, collects))
                    });
                    match fits {
                        [true, false] => from_zero = from_zero.or(Some((file, number))),
                        [false, true] => from_one = from_one.or(Some((file, number))),
                        [true, true] => either = either.or(Some((file, number))),
                        [false, false] => {}
                    }
                }
                _ => {}
            }
            if from_zero.is_some() && (!thorough || from_one.is_some()) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        match (from_zero, from_one, either) {
            (Some(from_zero), Some(from_one), _) => Numbering::Mixed { from_zero, from_one },
            (None, Some(from_one), _) => Numbering::FromOne(from_one),
            (None, None, Some(either)) => Numbering::Either(either),
            _ => Numbering::FromZero,
        }
    }

    /// How a `wait` writes rank 0.
    #[inline]
    pub(super) fn first_rank(self) -> u32 {
        u32::from(matches!(self, Numbering::FromOne(_)))
    }

    /// What the user should know of it.
    pub(super) fn note(self, trace: &Trace) -> Option<String> {
        let place = |(file, line): Position| format!("{}:{line}", trace.file_name(file));
        Some(match self {
            Numbering::FromZero => return None,
            Numbering::FromOne(first) => format!(
                "the `wait` lines count ranks from 1, as older SimGrid releases record them, and are read so (see {})",
                place(first)
            ),
            Numbering::Either(first) => format!(
                "the `wait` lines are read as counting ranks from 0, but they also fit from 1, \
                 as older SimGrid releases record them (see {})",
                place(first)
            ),
            Numbering::Mixed { from_zero, from_one } => format!(
                "the `wait` at {} counts ranks from 1 and the one at {} from 0; all are read as counting from 0",
                place(from_one),
                place(from_zero)
            ),
        })
    }
}

/// The request that `written` means if rank 0 is written as `first`.
fn counted_from(first: u32, written: RequestKey) -> Option<RequestKey> {
    let RequestKey::Message { source, destination, tag } = written else { return None };
    let shift = |peer| match peer {
        Peer::Rank(rank) => rank.checked_sub(first).map(Peer::Rank),
        other => Some(other),
    };
    Some(RequestKey::Message { source: shift(source)?, destination: shift(destination)?, tag })
}

/// Whether one of `requests`, which are counted by key, has `key`. If the line `collects` it, it is open no more.
pub(super) fn find(requests: &mut FxHashMap<RequestKey, u32>, key: RequestKey, collects: bool) -> bool {
    let Some(count) = requests.get_mut(&key) else { return false };
    *count -= u32::from(collects);
    if *count == 0 {
        requests.remove(&key);
    }
    true
}
