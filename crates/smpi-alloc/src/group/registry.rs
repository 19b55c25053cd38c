//! The groups of the process, and what a call of the allocator does to them.
//!
//! A block leaves the tables before it is freed and enters them after it is allocated, so an address that another
//! thread reuses is never confused. dhat and the unwinder have locks of their own, and are never called under ours.

use std::alloc::Layout;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, PoisonError};
use std::thread;

use rustc_hash::{FxHashMap, FxHashSet};

use super::GroupUse;
use crate::allocator::{THREAD, unwatched};
use crate::stack;

static GROUPS: Mutex<Vec<Group>> = Mutex::new(Vec::new());
static IS_EMPTY: AtomicBool = AtomicBool::new(true);
static CALLS_IN_DHAT: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub(crate) struct Group {
    pub(super) id: u64,
    /// The thread that started it.
    leader: u64,
    pub(super) workers: FxHashSet<u64>,
    pub(super) heap: GroupUse,
    pub(crate) is_profiled: bool,
    round: u64,
    /// By address.
    blocks: FxHashMap<usize, Block>,
}

#[derive(Clone, Copy)]
struct Block {
    counted_bytes: usize,
    /// The round that allocated it. Rounds count from 1.
    round: u64,
}

/// A call of the allocator.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    old: Option<(usize, Layout)>,
    new_size: Option<usize>,
}

impl Request {
    pub(crate) fn allocate(layout: Layout) -> Request {
        Request { old: None, new_size: Some(layout.size()) }
    }

    pub(crate) fn resize(block: *mut u8, layout: Layout, new_size: usize) -> Request {
        Request { old: Some((block.addr(), layout)), new_size: Some(new_size) }
    }

    pub(crate) fn free(block: *mut u8, layout: Layout) -> Request {
        Request { old: Some((block.addr(), layout)), new_size: None }
    }
}

/// What a call of the allocator returns.
pub(crate) trait Reply: Copy {
    fn address(self) -> Option<usize>;
}

impl Reply for *mut u8 {
    fn address(self) -> Option<usize> {
        (!self.is_null()).then(|| self.addr())
    }
}

impl Reply for () {
    fn address(self) -> Option<usize> {
        None
    }
}

#[inline]
pub(crate) fn is_empty() -> bool {
    IS_EMPTY.load(Relaxed)
}

/// Books `request`, which `call` carries out: through dhat if it is told so.
///
/// dhat aborts if a block that it knows is freed behind its back, so a profiled group's blocks always go through it.
#[cold]
pub(crate) fn serve<R: Reply>(request: Request, call: impl FnOnce(bool) -> R) -> R {
    unwatched(|| {
        let Taken { blocks, is_profiled, may_be_output } = take_out(request);
        let reply = call(is_profiled);
        if let Some(new_size) = request.new_size
            && !blocks.is_empty()
        {
            match (reply.address(), request.old) {
                (Some(address), _) => {
                    let is_output = may_be_output && stack::is_capturing_output(&stack::current());
                    put_in(&blocks, address, (!is_output).then_some(new_size));
                }
                (None, Some((address, _))) => put_in(&blocks, address, None),
                (None, None) => {}
            }
        }
        if is_profiled {
            CALLS_IN_DHAT.fetch_sub(1, Release);
        }
        reply
    })
}

#[derive(Default)]
struct Taken {
    /// Each group that the new block will belong to, and what it has counted for it so far.
    blocks: Vec<(u64, Block)>,
    is_profiled: bool,
    /// Whether a byte buffer from before the round is resized. That is rare enough to look at its stack.
    may_be_output: bool,
}

fn take_out(request: Request) -> Taken {
    let thread = this_thread();
    let mut taken = Taken::default();
    lock(|groups| {
        // A parallel check that evicts one of our blocks from a shared cache does not work for us.
        let may_join = groups.iter().all(|group| group.leader != thread);
        for group in groups {
            let known = request.old.and_then(|(address, _)| group.blocks.remove(&address));
            if known.is_some() && may_join {
                group.workers.insert(thread);
            }
            let block = match (known, request.old) {
                (Some(block), _) => block,
                (None, _) if !group.has(thread) => continue,
                (None, Some((_, layout))) => {
                    group.heap.foreign_bytes_freed += layout.size() as u64;
                    Block { counted_bytes: 0, round: 0 }
                }
                (None, None) => {
                    group.heap.allocations += 1;
                    Block { counted_bytes: 0, round: group.round }
                }
            };
            taken.is_profiled |= group.is_profiled;
            if request.new_size.is_some() {
                let is_bytes = request.old.is_some_and(|(_, layout)| layout.align() == 1);
                taken.may_be_output |= is_bytes && block.round < group.round;
                taken.blocks.push((group.id, block));
            } else {
                group.heap.net_bytes -= block.counted_bytes as i64;
            }
        }
        if taken.is_profiled {
            CALLS_IN_DHAT.fetch_add(1, Relaxed);
        }
    });
    taken
}

/// Without `new_size`, the block counts for as much as before.
fn put_in(blocks: &[(u64, Block)], address: usize, new_size: Option<usize>) {
    lock(|groups| {
        for group in groups {
            let Some(&(_, block)) = blocks.iter().find(|(id, _)| *id == group.id) else { continue };
            let counted_bytes = new_size.unwrap_or(block.counted_bytes);
            group.blocks.insert(address, Block { counted_bytes, ..block });
            group.heap.net_bytes += counted_bytes as i64 - block.counted_bytes as i64;
            group.heap.peak_bytes = group.heap.peak_bytes.max(group.heap.net_bytes.max(0) as u64);
        }
    });
}

impl Group {
    pub(super) fn begin_round(&mut self) {
        self.round += 1;
        self.heap = GroupUse::default();
    }

    fn has(&self, thread: u64) -> bool {
        self.leader == thread || self.workers.contains(&thread)
    }
}

pub(super) fn add() -> u64 {
    let id = fresh_number();
    lock(|groups| {
        groups.push(Group { id, leader: this_thread(), round: 1, ..Group::default() });
        IS_EMPTY.store(false, Relaxed);
    });
    id
}

pub(super) fn remove(id: u64) {
    lock(|groups| {
        groups.retain(|group| group.id != id);
        IS_EMPTY.store(groups.is_empty(), Relaxed);
    });
}

pub(crate) fn with<T>(id: u64, work: impl FnOnce(&mut Group) -> T) -> T {
    lock(|groups| work(groups.iter_mut().find(|group| group.id == id).expect("a group outlives its handle")))
}

pub(crate) fn any_of_this_thread(condition: impl Fn(&Group) -> bool) -> bool {
    lock(|groups| groups.iter().any(|group| group.has(this_thread()) && condition(group)))
}

/// Returns once no call that was sent to dhat can still end up in the next profile.
pub(crate) fn stop_profiling(id: u64) {
    with(id, |group| group.is_profiled = false);
    while CALLS_IN_DHAT.load(Acquire) > 0 {
        thread::yield_now();
    }
}

fn lock<T>(work: impl FnOnce(&mut Vec<Group>) -> T) -> T {
    unwatched(|| work(&mut GROUPS.lock().unwrap_or_else(PoisonError::into_inner)))
}

/// `std::thread::current` may allocate, and is gone while a thread exits.
fn this_thread() -> u64 {
    THREAD.with(|thread| {
        if thread.number.get() == 0 {
            thread.number.set(fresh_number());
        }
        thread.number.get()
    })
}

fn fresh_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}
