//! The two calls behind `smpi_check.h`.

use rustc_hash::FxHashMap;
use smpi_calls::chapter::Checks as Call;
use smpi_core::front_end::place_of;
use smpi_core::{Check, Finding, Kind, Note};

use crate::caller::{Caller, Result};
use crate::old::heap;
use crate::old::record::{Counted, Record, Tally};

pub(crate) const STILL_LIVE: &str = "still live at the end of a check";

/// How things stood at the start of a check.
pub(super) struct Mark {
    created: u64,
    /// The heap's blocks and bytes, by position in the record.
    heap: Vec<(u64, u64)>,
}

pub(super) fn carry_out(caller: &Caller, call: Call) -> Result {
    let process = caller.process;
    let record = Record::read(&process.record_path()).map_err(|error| caller.fail(error.to_string()))?;
    let Call::SmpiCheckEnd(args) = call else {
        let heap = record.tallies.iter().map(|tally| (tally.live, tally.bytes)).collect();
        process.state.borrow_mut().checks.push(Mark { created: process.handles.borrow().created, heap });
        return Ok(());
    };
    let mark = process.state.borrow_mut().checks.pop();
    let mark = mark.ok_or_else(|| caller.fail("smpi_check_end was called without smpi_check_begin"))?;

    let mut live: FxHashMap<(u32, Kind, String), (u64, u64)> = FxHashMap::default();
    for source in process.handles.borrow().live_since(mark.created) {
        live.entry((source.stack, source.kind, source.call.to_owned())).or_default().0 += 1;
    }
    let before = mark.heap.into_iter().chain(std::iter::repeat((0, 0)));
    let has_grown = |(tally, (blocks, _)): &(&Tally, (u64, u64))| {
        tally.counted == Counted::HeapBlocks && tally.live > *blocks
    };
    for (tally, (blocks, bytes)) in record.tallies.iter().zip(before).filter(has_grown) {
        let stack = process.job.resolver.borrow_mut().resolve(&record, tally.stack);
        if let Some(name) = heap::allocating_call(&record, tally, &stack) {
            live.insert(
                (tally.stack, Kind::Memory, name),
                (tally.live - blocks, tally.bytes.saturating_sub(bytes)),
            );
        }
    }

    let total: u64 = live.values().map(|(count, _)| count).sum();
    for ((stack, kind, name), (count, bytes)) in live {
        let mut finding = Finding::new(Check::Leak, kind, place_of(process.index, stack), STILL_LIVE);
        (finding.count, finding.bytes, finding.call, finding.ranks) =
            (count, bytes, name, vec![process.index]);
        finding.notes.push(Note::new(
            "checked",
            Some(place_of(process.index, caller.stack)),
            "smpi_check_end",
        ));
        process.job.checked.borrow_mut().push(finding);
    }
    caller.put(args.live, total as i64)
}
