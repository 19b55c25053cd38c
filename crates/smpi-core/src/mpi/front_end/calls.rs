//! Tells the core which call a rank is in, and from which of its stacks.

use super::FrontEnd;
use crate::ledger::{Origin, Site};
use crate::mpi::Halt;

/// A call that another is nested in.
pub struct OuterCall(Origin);

impl FrontEnd<'_> {
    /// Puts what the rank does from now on down to the call `name` from `stack`.
    #[inline]
    pub fn enter(&self, name: &'static &'static str, stack: u32) -> OuterCall {
        let origin = &mut self.0.state().ledger.origin;
        let rank = self.0.index() as u32;
        let inner = Origin { rank, call: name, site: Site::Native { rank, stack }, ..*origin };
        OuterCall(std::mem::replace(origin, inner))
    }

    /// Goes back to the call that was current before [`FrontEnd::enter`].
    #[inline]
    pub fn leave(&self, outer: OuterCall) {
        self.0.state().ledger.origin = outer.0;
    }

    /// Waits until the rank has paid the overheads of its calls so far, and so has posted its sends.
    #[inline]
    pub fn settle(&self) -> impl Future<Output = ()> {
        self.0.suspend()
    }

    /// Waits until nothing else can happen, as [`Rank::checkpoint`](crate::Rank::checkpoint) does, but ends no step.
    pub async fn wait_until_idle(&self) {
        self.0.state().tasks.skips_census = true;
        self.0.checkpoint().await;
    }

    /// Ends the run when the rank next waits, with no check for leaks or deadlock.
    pub fn abort(&self) {
        self.0.state().halt.get_or_insert(Halt::Aborted);
    }

    /// If nothing can happen until a rank stops polling, a number that stays the same for as long as that is so. Only
    /// the front end knows how long a program's loop may take, so the run goes on until it calls [`FrontEnd::give_up`].
    pub fn stall(&self) -> Option<u64> {
        self.0.state().polling.stall()
    }

    /// Makes that stall a deadlock.
    pub fn give_up(&self) {
        self.0.state().polling.lose_patience();
    }
}
