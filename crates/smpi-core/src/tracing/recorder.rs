//! Writes a time-independent trace.
//!
//! It describes a call by what it does, so every send mode, persistent requests and the whole wait and test
//! family come down to a few actions. A poll becomes the pause that it costs, and a collective that no line
//! expresses becomes its messages.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Out;
use crate::ledger::{CallName, ObjectId};
use crate::mpi::{Event, Happening, Transfer};
use crate::trace::{Action, Peer, RequestKey, Tag, TypeCode};

pub(super) struct Recorder {
    ranks: Vec<RankRecord>,
    /// The key under which the trace holds each open request.
    open: FxHashMap<ObjectId, RequestKey>,
    left_out: BTreeSet<&'static str>,
}

#[derive(Default)]
struct RankRecord {
    /// How many calls it is inside.
    depth: u32,
    /// The depth of a call that is already written, so that what happens inside it is not.
    written_at: Option<u32>,
    open_requests: usize,
    /// Requests collected since the last line, which may make a `waitall`.
    collected: Vec<RequestKey>,
}

impl Recorder {
    pub(super) fn start(ranks: usize, out: &mut Out) -> Recorder {
        (0..ranks as u32).for_each(|rank| write_action(out, rank, &Action::Init));
        let ranks = (0..ranks).map(|_| RankRecord::default()).collect();
        Recorder { ranks, open: FxHashMap::default(), left_out: BTreeSet::new() }
    }

    pub(super) fn write(&mut self, Event { origin, happening, .. }: Event, out: &mut Out) {
        let (rank, record) = (origin.rank, &mut self.ranks[origin.rank as usize]);
        let action = match happening {
            Happening::Enter => {
                record.depth += 1;
                return self.leave_out_if(is_one_sided(origin.call), origin.call);
            }
            Happening::Leave => {
                record.written_at.take_if(|depth| *depth == record.depth);
                record.depth -= 1;
                return record.write_waits(rank, out);
            }
            Happening::End => Action::Finalize,
            _ if record.written_at.is_some() => return,
            Happening::Line(action) => {
                record.written_at = Some(record.depth);
                if matches!(action, Action::Init | Action::Finalize | Action::Nothing) {
                    return;
                }
                action
            }
            Happening::Compute(flops) if flops > 0.0 => Action::Compute { flops },
            Happening::Sleep(seconds) if seconds > 0.0 => Action::Sleep { seconds },
            Happening::Collective(Some(collective), request) => {
                record.written_at = Some(record.depth);
                self.keep_open(rank, request, collective.request_key());
                Action::Collective { blocking: request.is_none(), collective }
            }
            Happening::Started(request, transfer) => {
                self.keep_open(rank, Some(request).filter(|_| !transfer.is_blocking), transfer.key(rank));
                transfer.action()
            }
            Happening::Collected(request) => return record.collected.extend(self.open.remove(&request)),
            Happening::Abandoned(request) => {
                self.open.remove(&request);
                return self.leave_out_if(true, origin.call);
            }
            Happening::Collective(None, Some(_)) | Happening::Inexpressible => {
                return self.leave_out_if(true, origin.call);
            }
            _ => return,
        };
        self.ranks[rank as usize].write_waits(rank, out);
        write_action(out, rank, &action);
    }

    fn keep_open(&mut self, rank: u32, request: Option<ObjectId>, key: RequestKey) {
        if let Some(request) = request {
            self.open.insert(request, key);
            self.ranks[rank as usize].open_requests += 1;
        }
    }

    fn leave_out_if(&mut self, condition: bool, call: CallName) {
        self.left_out.extend(condition.then_some(*call));
    }

    /// Returns a note on the calls that the trace lacks, if any.
    pub(super) fn finish(mut self, out: &mut Out) -> Option<String> {
        (0..).zip(&mut self.ranks).for_each(|(rank, record)| record.write_waits(rank, out));
        let calls = Vec::from_iter(self.left_out).join(", ");
        (!calls.is_empty())
            .then(|| format!("the recorded trace will not replay faithfully: no line expresses {calls}"))
    }
}

impl RankRecord {
    fn write_waits(&mut self, rank: u32, out: &mut Out) {
        let count = self.collected.len();
        if count > 1 && count == self.open_requests {
            self.collected.clear();
            write_action(out, rank, &Action::WaitAll { count: Some(count as u64) });
        }
        self.collected.drain(..).for_each(|key| write_action(out, rank, &Action::Wait(key)));
        self.open_requests -= count;
    }
}

impl Transfer {
    fn key(&self, rank: u32) -> RequestKey {
        let own = Peer::Rank(rank);
        let (source, destination) = if self.mode.is_some() { (own, self.peer) } else { (self.peer, own) };
        RequestKey::Message { source, destination, tag: self.tag }
    }

    /// In bytes, since the two sides may describe the same data by different types.
    fn action(self) -> Action {
        let (Transfer { is_blocking: blocking, peer, bytes: count, .. }, datatype) = (&self, TypeCode::BYTE);
        let (blocking, peer, count) = (*blocking, *peer, *count);
        match (self.mode, self.tag) {
            (Some(mode), Tag::Exactly(tag)) => Action::Send { mode, blocking, peer, tag, count, datatype },
            (_, tag) => Action::Receive { blocking, peer, tag, count: Some(count), datatype, gap: None },
        }
    }
}

fn is_one_sided(call: CallName) -> bool {
    [
        "Put",
        "Rput",
        "Get",
        "Rget",
        "Accumulate",
        "Raccumulate",
        "Get_accumulate",
        "Rget_accumulate",
        "Fetch_and_op",
        "Compare_and_swap",
    ]
    .contains(&call.trim_start_matches("MPI_"))
}

fn write_action(out: &mut Out, rank: u32, action: &Action) {
    out.line(Some(rank), format_args!("{rank} {action}"));
}
