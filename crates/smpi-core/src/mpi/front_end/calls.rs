//! Tells the core which call a rank is in, and from which of its stacks.

use super::FrontEnd;
use crate::ledger::{Fault, Origin, Site};
use crate::mpi::Halt;
use crate::{Check, Kind, Place};

/// A call that another is nested in.
pub struct OuterCall(Origin);

/// The rank and the stack number that a finding's place stands for, if it stands for one.
pub fn stack_of(place: &Place) -> Option<(u32, u32)> {
    Some((place.file.strip_prefix(Site::NATIVE_PREFIX)?.parse().ok()?, place.line))
}

/// The place that stands for a rank's stack.
pub fn place_of(rank: u32, stack: u32) -> Place {
    Site::Native { rank, stack }.place(&|_| String::new())
}

impl FrontEnd<'_> {
    /// Puts what the rank does from now on down to the call `name` from `stack`.
    pub fn enter(&self, name: &'static &'static str, stack: u32) -> OuterCall {
        let origin = &mut self.0.state().ledger.origin;
        let rank = self.0.index() as u32;
        let inner = Origin { rank, call: name, site: Site::Native { rank, stack }, ..*origin };
        OuterCall(std::mem::replace(origin, inner))
    }

    /// Goes back to the call that was current before [`FrontEnd::enter`].
    pub fn leave(&self, outer: OuterCall) {
        self.0.state().ledger.origin = outer.0;
    }

    /// Waits until the rank has paid the overheads of its calls so far, and so has posted its sends.
    pub async fn settle(&self) {
        self.0.suspend().await;
    }

    /// Ends the run when the rank next waits, with no check for leaks or deadlock.
    pub fn abort(&self) {
        self.0.state().halt.get_or_insert(Halt::Aborted);
    }

    /// Reports a misuse by the current call, with labelled stacks of this rank and the calls made there.
    pub fn report_misuse(&self, kind: Kind, message: &str, notes: &[(&'static str, u32, &str)]) {
        let mut world = self.0.state();
        let mut fault = Fault::new(Check::Misuse, kind, world.ledger.origin, message);
        for &(label, stack, call) in notes {
            fault = fault.with_note(label.into(), Some(Site::Native { rank: world.caller(), stack }), call);
        }
        world.ledger.faults.add(fault);
    }
}
