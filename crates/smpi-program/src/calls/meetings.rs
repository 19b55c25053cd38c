//! Lets all ranks of a barrier or an allreduce compute again as soon as the first of them has its result.
//!
//! They leave at different simulated times, and so would compute one group after the other. But by then the result is
//! known. The simulator still plays out the rest, on data that nobody needs, before it takes a rank's next call.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;
use smpi_calls::{Buffer, handle};
use smpi_core::front_end::{AddressSpace, CollectiveIdentity, FrontEnd};
use smpi_core::{Comm, Op};

use crate::caller::{Caller, Result, is_in_place};
use crate::memory::Retired;
use crate::objects::{Handle, predefined_model};
use crate::process::Process;
use crate::serve;

/// A copy of each rank's operand is kept.
const MOST_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Meetings(RefCell<FxHashMap<CollectiveIdentity, Vec<Arrival>>>);

type Arrival = (Weak<Process>, Part);

/// What one rank brings.
#[derive(Clone, Copy, Default)]
pub(super) struct Part {
    send: u64,
    receive: u64,
    /// The bytes, the datatype and the op, which all ranks must agree on.
    shape: (usize, i32, i32),
}

impl Part {
    pub(super) fn of_barrier() -> Option<Part> {
        Some(Part::default())
    }

    /// Only with a predefined op, since the program's own must never see data that is not real.
    pub(super) fn of_allreduce(caller: &Caller, send: Buffer, receive: u64, op: handle::Op) -> Option<Part> {
        Op::predefined(op.0, caller.rank, caller.process)?;
        let model =
            predefined_model(send.datatype.0).filter(|model| model.size() as i64 == model.extent())?;
        let bytes = model.size() * usize::try_from(send.count).ok()?;
        let part = Part { send: send.address, receive, shape: (bytes, send.datatype.0, op.0) };
        (1..=MOST_BYTES).contains(&bytes).then_some(part)
    }
}

/// Runs `collective`, which is the caller's next on `comm`.
pub(super) async fn attend(
    caller: &Caller<'_>,
    comm: Comm,
    part: Option<Part>,
    collective: impl Future<Output = smpi_core::Result<()>>,
) -> Result {
    let Caller { rank, process, .. } = *caller;
    let Meetings(meetings) = &process.job.meetings;
    let entry = FrontEnd(rank).next_collective(comm).zip(part).filter(|_| may_run_ahead(caller));
    if let Some((identity, part)) = entry {
        meetings.borrow_mut().entry(identity).or_default().push((Rc::downgrade(process), part));
    }
    let result = collective.await;
    process.memory.retired.take();
    if let Some((identity, own)) = entry
        && let Some(members) = { meetings.borrow_mut().remove(&identity) }
        && result.is_ok()
        && members.len() == identity.members
        && members.iter().all(|(_, part)| part.shape == own.shape)
    {
        release(process, own, &members);
    }
    Ok(result?)
}

/// Not if a window or a thread may use its buffers again before the collective is over.
fn may_run_ahead(caller: &Caller) -> bool {
    caller.process.link.child().is_some_and(|child| !child.allows_threads())
        && !caller.process.state.borrow().has_windows()
        && FrontEnd(caller.rank).measured_speed().is_none()
}

/// All or none, since each may still pass data on to another. A wild pointer is left for the collective to find.
fn release(first: &Rc<Process>, own: Part, members: &[(Weak<Process>, Part)]) -> Option<()> {
    let bytes = own.shape.0;
    let read = |process: &Process, address| {
        let mut data = vec![0; if is_in_place(address) { 0 } else { bytes }];
        if !data.is_empty() {
            process.memory.gather(&[(address, bytes)], &mut data).ok()?;
        }
        Some(data)
    };
    let result = read(first, own.receive)?;
    let mut others = Vec::new();
    for (process, part) in members.iter().filter(|(process, _)| process.as_ptr() != Rc::as_ptr(first)) {
        let process = process.upgrade()?;
        let results = part.receive..part.receive.checked_add(bytes as u64)?;
        let retired = Retired { operand: (part.send, read(&process, part.send)?), results };
        others.push((process, retired));
    }
    for (process, retired) in others.iter().filter(|_| bytes > 0) {
        process.memory.scatter(&result, &[(retired.results.start, bytes)]).ok()?;
    }
    for (process, retired) in others {
        process.memory.retired.replace(Some(retired));
        serve::answer_early(&process);
    }
    Some(())
}
