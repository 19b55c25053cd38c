//! What a replay reports, and how it stops.

use super::open_requests::Leftover;
use crate::ledger::{Fault, Origin, Site};
use crate::mpi::{Halt, World};
use crate::{Check, Error, Kind, Label, Request};

/// Reports an error in a message at `origin`, the line of its receive.
#[cold]
pub(super) fn fail(world: &mut World, origin: Origin, error: Error) {
    world.report_failed_receive(origin, error);
    if world.settings.errors_are_fatal {
        world.notes.insert(
            "the replay stopped at its first error; --cfg=smpi/errors-are-fatal:no goes on".to_owned(),
        );
        halt(world, Halt::Aborted);
    }
}

/// Ends the run at a line that the reader accepted and the simulator cannot carry out.
#[cold]
pub(super) fn refuse(world: &mut World, error: Error) {
    halt(world, Halt::Impossible(world.ledger.origin, format!("cannot replay the line: {error}")));
}

pub(super) fn halt(world: &mut World, halt: Halt) {
    world.halt.get_or_insert(halt);
    // The executor sees a halt only once the rank suspends.
    world.block();
}

#[cold]
pub(super) fn report_stray_wait(world: &mut World) {
    let fault =
        Fault::new(Check::Misuse, Kind::Request, world.ledger.origin, "the wait matches no open request");
    let help =
        "`wait SRC DST TAG` names an earlier `isend DST TAG` of rank SRC, or `irecv SRC TAG` of rank DST";
    world.ledger.faults.add(fault.with_note(Label::Help, None, help));
}

pub(super) fn report_if_forgotten(world: &mut World, leftover: &Leftover) {
    let Some(since) = leftover.forgotten_since else { return };
    let origin = creator(world, leftover.request);
    let mut fault = Fault::new(Check::Leak, Kind::Request, origin, "never collected by a wait or a test");
    if let Site::Trace { file, line } = origin.site
        && line != since
    {
        let text = "from here on, requests with this source, destination and tag outnumber their waits";
        fault = fault.with_note(Label::Since, Some(Site::Trace { file, line: since }), text);
    }
    world.ledger.faults.add(fault);
}

/// The line that made `request`.
pub(super) fn creator(world: &World, request: Request) -> Origin {
    world.ledger.target(request.0).and_then(|id| world.ledger.origin_of(id)).unwrap_or(world.ledger.origin)
}

#[inline]
pub(super) fn line_of(origin: Origin) -> u32 {
    origin.site.trace_line().unwrap_or(0)
}
