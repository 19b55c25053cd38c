pub(crate) mod cache;
pub(crate) mod growth;
pub(crate) mod heap;
pub(crate) mod record;
pub(crate) mod stacks;
pub(crate) mod tallies;
pub mod watch;
