//! The heap of several threads that work together.

pub(crate) mod registry;

use std::marker::PhantomData;
use std::thread;
use std::time::{Duration, Instant};

use crate::{Gauge, NotInstalled};

/// The calling thread and those that work for it, with the blocks that they have allocated.
///
/// A thread joins when it frees or resizes one of those blocks. A thread that a member spawns does so before it
/// runs its closure, and an older one when it drops a job or a message. A block stays the group's whoever frees it.
/// Other threads are not counted, and neither is the buffer in which `cargo test` keeps what a test prints.
#[derive(Debug)]
pub struct ThreadGroup {
    pub(crate) id: u64,
    not_send: PhantomData<*const ()>,
}

/// What a [`ThreadGroup`] has done to the heap since its round began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupUse {
    /// The change in the bytes that its blocks hold.
    pub net_bytes: i64,
    /// The highest `net_bytes`.
    pub peak_bytes: u64,
    /// New blocks. Resizing a block does not count.
    pub allocations: u64,
    /// The bytes that members freed in blocks that are older than the group, or another thread's.
    pub foreign_bytes_freed: u64,
}

impl ThreadGroup {
    /// A group of the calling thread alone, in its first round.
    pub fn start() -> Result<ThreadGroup, NotInstalled> {
        drop(Gauge::start()?);
        Ok(ThreadGroup { id: registry::add(), not_send: PhantomData })
    }

    /// Counts from zero again. The group keeps its threads and blocks.
    pub fn begin_round(&self) {
        registry::with(self.id, registry::Group::begin_round);
    }

    /// The figures of this round so far. It allocates nothing.
    pub fn heap(&self) -> GroupUse {
        registry::with(self.id, |group| group.heap)
    }

    /// Whether any other thread has joined.
    pub fn has_workers(&self) -> bool {
        registry::with(self.id, |group| !group.workers.is_empty())
    }

    /// Whether the calling thread belongs to another group too.
    pub fn is_nested(&self) -> bool {
        registry::any_of_this_thread(|group| group.id != self.id)
    }

    /// Lets other threads catch up: waits until the figures are `expected`, or have stood still for `quiet`.
    /// It gives up after ten times as long.
    pub fn settle(&self, quiet: Duration, expected: impl Fn(GroupUse) -> bool) {
        let start = Instant::now();
        let mut changed = start;
        let mut heap = self.heap();
        while !expected(heap) && changed.elapsed() < quiet && start.elapsed() < quiet * 10 {
            thread::sleep(Duration::from_millis(1));
            let now = self.heap();
            if now != heap {
                (heap, changed) = (now, Instant::now());
            }
        }
    }
}

impl Drop for ThreadGroup {
    fn drop(&mut self) {
        registry::remove(self.id);
    }
}
