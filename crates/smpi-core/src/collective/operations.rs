//! The collective operations as a program calls them, from the check of their arguments to an algorithm.

mod across;
mod api;
pub(super) mod invocation;
pub(super) mod neighbors;
pub(super) mod nonblocking;
mod traced;
