//! The one table of actions: names, usage and parsers.

use super::SendMode::{Buffered, Standard, Synchronous};
use super::fields::quote;
use super::parser::{Parsed, Parser};
use super::{Action, Collective};

/// The 31 actions that SimGrid replays, in lower case.
pub fn action_names() -> impl Iterator<Item = &'static str> {
    REPLAYED.iter().map(|row| row.name)
}

/// The further actions that SimGrid records and that only this reader accepts, in lower case.
pub fn recorded_action_names() -> impl Iterator<Item = &'static str> {
    RECORDED.iter().map(|row| row.name)
}

/// The arguments of an action in the tagged dialect, such as `DST TAG COUNT [TYPE]`.
#[cfg(test)]
pub(super) fn action_usage(name: &str) -> Option<&'static str> {
    find(name.as_bytes()).map(|row| row.usage)
}

pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) usage: &'static str,
    pub(super) parse: Parse,
}

type Parse = fn(&mut Parser<'_>) -> Parsed<Action>;

const fn row(name: &'static str, usage: &'static str, parse: Parse) -> Row {
    Row { name, usage, parse }
}

const SEND: &str = "DST TAG COUNT [TYPE]";
const RECEIVE: &str = "SRC TAG COUNT [TYPE]";
const REQUEST: &str = "SRC DST TAG";
const BCAST: &str = "COUNT [ROOT [TYPE]]";
const REDUCE: &str = "COUNT FLOPS [ROOT [TYPE]]";
const ALLREDUCE: &str = "COUNT FLOPS [TYPE]";
const REDUCE_SCATTER: &str = "RCOUNT×N FLOPS [TYPE]";
const GATHER: &str = "SCOUNT RCOUNT [ROOT [STYPE [RTYPE]]]";
const ALLGATHER: &str = "SCOUNT RCOUNT [STYPE [RTYPE]]";
const GATHERV: &str = "SCOUNT RCOUNT×N [ROOT [STYPE [RTYPE]]]";
const SCATTERV: &str = "SCOUNT×N RCOUNT [ROOT [STYPE [RTYPE]]]";
const ALLGATHERV: &str = "SCOUNT RCOUNT×N [STYPE [RTYPE]] [DISPL×N]";
const ALLTOALLV: &str = "STOTAL SCOUNT×N RTOTAL RCOUNT×N [STYPE [RTYPE]]";

const REPLAYED: &[Row] = &[
    row("init", "[ANYTHING]", |line| Ok(line.init())),
    row("finalize", "", |_| Ok(Action::Finalize)),
    row("comm_size", "", |_| Ok(Action::Nothing)),
    row("comm_split", "", |_| Ok(Action::Nothing)),
    row("comm_dup", "", |_| Ok(Action::Nothing)),
    row("compute", "FLOPS", |line| Ok(Action::Compute { flops: line.amount("FLOPS")? })),
    row("sleep", "SECONDS", |line| Ok(Action::Sleep { seconds: line.amount("SECONDS")? })),
    row("location", "FILE LINE", |line| line.location()),
    row("send", SEND, |line| line.send(Standard, true)),
    row("isend", SEND, |line| line.send(Standard, false)),
    row("recv", RECEIVE, |line| line.receive(true)),
    row("irecv", RECEIVE, |line| line.receive(false)),
    row("sendrecv", "SCOUNT DST RCOUNT SRC STYPE RTYPE", |line| line.send_receive()),
    row("wait", REQUEST, |line| line.request_key().map(Action::Wait)),
    row("test", REQUEST, |line| line.request_key().map(Action::Test)),
    row("waitall", "[COUNT]", |line| Ok(Action::WaitAll { count: line.fields.digits() })),
    row("barrier", "", |_| Ok(blocking(Collective::Barrier))),
    row("bcast", BCAST, |line| line.bcast().map(blocking)),
    row("reduce", REDUCE, |line| line.reduce().map(blocking)),
    row("allreduce", ALLREDUCE, |line| line.allreduce().map(blocking)),
    row("scan", ALLREDUCE, |line| line.scan().map(blocking)),
    row("exscan", ALLREDUCE, |line| line.exscan().map(blocking)),
    row("reducescatter", REDUCE_SCATTER, |line| line.reduce_scatter().map(blocking)),
    row("gather", GATHER, |line| line.gather().map(blocking)),
    row("scatter", GATHER, |line| line.scatter().map(blocking)),
    row("allgather", ALLGATHER, |line| line.allgather().map(blocking)),
    row("alltoall", ALLGATHER, |line| line.alltoall().map(blocking)),
    row("gatherv", GATHERV, |line| line.gatherv().map(blocking)),
    row("scatterv", SCATTERV, |line| line.scatterv().map(blocking)),
    row("allgatherv", ALLGATHERV, |line| line.allgatherv().map(blocking)),
    row("alltoallv", ALLTOALLV, |line| line.alltoallv().map(blocking)),
];

const RECORDED: &[Row] = &[
    row("ssend", SEND, |line| line.send(Synchronous, true)),
    row("issend", SEND, |line| line.send(Synchronous, false)),
    row("bsend", SEND, |line| line.send(Buffered, true)),
    row("ibsend", SEND, |line| line.send(Buffered, false)),
    row("start", "DST TAG BYTES", |line| line.start()),
    row("waitany", "", |_| Ok(Action::WaitAny)),
    row("testall", "", |_| Ok(Action::TestAll)),
    row("testany", "", |_| Ok(Action::TestAny)),
    row("testsome", "", |_| Ok(Action::TestSome)),
    row("ibarrier", "", |_| Ok(immediate(Collective::Barrier))),
    row("ibcast", BCAST, |line| line.bcast().map(immediate)),
    row("ireduce", REDUCE, |line| line.reduce().map(immediate)),
    row("iallreduce", ALLREDUCE, |line| line.allreduce().map(immediate)),
    row("iscan", ALLREDUCE, |line| line.scan().map(immediate)),
    row("iexscan", ALLREDUCE, |line| line.exscan().map(immediate)),
    row("ireducescatter", REDUCE_SCATTER, |line| line.reduce_scatter().map(immediate)),
    row("igather", GATHER, |line| line.gather().map(immediate)),
    row("iscatter", GATHER, |line| line.scatter().map(immediate)),
    row("iallgather", ALLGATHER, |line| line.allgather().map(immediate)),
    row("ialltoall", ALLGATHER, |line| line.alltoall().map(immediate)),
    row("igatherv", GATHERV, |line| line.gatherv().map(immediate)),
    row("iscatterv", SCATTERV, |line| line.scatterv().map(immediate)),
    row("iallgatherv", ALLGATHERV, |line| line.allgatherv().map(immediate)),
    row("ialltoallv", ALLTOALLV, |line| line.alltoallv().map(immediate)),
];

fn blocking(collective: Collective) -> Action {
    Action::Collective { blocking: true, collective }
}

fn immediate(collective: Collective) -> Action {
    Action::Collective { blocking: false, collective }
}

/// The row for a name in any letter case.
#[inline]
pub(super) fn find(name: &[u8]) -> Option<&'static Row> {
    let slots = &SLOTS;
    let mut slot = first_slot(name);
    loop {
        let row = slots[usize::from(slot)]?;
        if row.name.as_bytes() == name || row.name.as_bytes().eq_ignore_ascii_case(name) {
            return Some(row);
        }
        slot = slot.wrapping_add(1);
    }
}

/// A hash table with linear probing, filled at compile time.
const SLOTS: [Option<&Row>; 256] = {
    let mut slots = [None; 256];
    let mut index = 0;
    while index < REPLAYED.len() + RECORDED.len() {
        let row = if index < REPLAYED.len() { &REPLAYED[index] } else { &RECORDED[index - REPLAYED.len()] };
        let mut slot = first_slot(row.name.as_bytes());
        while slots[slot as usize].is_some() {
            slot = slot.wrapping_add(1);
        }
        slots[slot as usize] = Some(row);
        index += 1;
    }
    slots
};

#[inline]
const fn first_slot(name: &[u8]) -> u8 {
    // The low five bits of a letter are the same in both cases.
    let [first, second, .., last] = name else { return 0 };
    ((*first & 31) as usize * 7 + (*second & 31) as usize * 29 + (*last & 31) as usize * 3 + name.len() * 53)
        as u8
}

#[cold]
pub(super) fn unknown_action(name: &[u8]) -> String {
    if name.eq_ignore_ascii_case(b"startall") {
        return "cannot replay `Startall`: SimGrid records neither which requests it starts nor their sizes; \
                record the program with `smpi run -trace-ti`, which writes each of them".to_owned();
    }
    let typed = String::from_utf8_lossy(&name[..name.len().min(32)]).to_lowercase();
    let distances = action_names()
        .chain(recorded_action_names())
        .map(|known| (strsim::osa_distance(&typed, known), known));
    match distances.min() {
        Some((..=2, nearest)) => format!("unknown action {}; the nearest is `{nearest}`", quote(name)),
        _ => format!("unknown action {}", quote(name)),
    }
}
