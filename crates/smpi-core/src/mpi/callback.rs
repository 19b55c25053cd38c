//! Users' callbacks inside calls that are plain functions, and so cannot wait.
//!
//! There a blocking MPI call is refused, and the time of a sleep or computation passes once the rank next waits.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use super::{Error, Rank, Result, World};
use crate::Kind;

impl Rank {
    pub(crate) fn without_blocking<T>(&self, callback: impl FnOnce() -> T) -> T {
        let outer = std::mem::replace(&mut self.state().cannot_block, true);
        let result = callback();
        self.state().cannot_block = outer;
        result
    }

    /// Runs to its end a future that waits only if a callback does.
    pub(crate) fn at_once<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        match self.without_blocking(|| pin!(future).poll(&mut Context::from_waker(Waker::noop()))) {
            Poll::Ready(result) => result,
            Poll::Pending => Err(self.state().refuse_to_block()),
        }
    }
}

impl World {
    #[cold]
    pub(super) fn refuse_to_block(&mut self) -> Error {
        let message = "unsupported: a call that can block, in a callback of one that cannot";
        self.ledger.report_misuse(Kind::Request, message);
        Error::Other
    }
}
