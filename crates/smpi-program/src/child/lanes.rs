//! The memory that the simulator shares with a rank, whose other user is `c/lanes.c`.
//!
//! It is a head and then the lanes. In a lane the two take turns: the rank leaves a batch, and the simulator puts its
//! reply in the same place. What does not fit goes in pieces. Each side makes a system call only to wake the other.
//! Only lane 0 has room for a queue, which the simulator may read while the rank adds to it.
#![allow(unsafe_code, reason = "another process writes this memory, and waits on it")]

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::{io, ptr};

use memmap2::MmapRaw;
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};

/// What the memory is called in a process's list of mappings.
pub(super) const NAME: &str = "smpi-lanes";

const HEAD_BYTES: usize = 64;
const FIRST_LANE_END: usize = 136 << 10;
const LANE_BYTES: usize = 4 << 10;
/// The last that a rank takes. One more follows, which is therefore always vacant.
const LAST_LANE: usize = 255;
const SHARED_BYTES: usize = FIRST_LANE_END + (LAST_LANE + 1) * LANE_BYTES;

const RANKS_TURN: u32 = 0;
const SIMULATORS_TURN: u32 = 1;
/// The simulator's turn, and the rank needs waking.
const ASLEEP: u32 = 2;
const STOPPED: u32 = 3;

#[repr(C)]
struct Head {
    /// Whether the simulator sleeps, so that a batch must come with a byte on the socket.
    wants_bell: AtomicU32,
    last_lane: AtomicU32,
    allows_threads: AtomicU32,
    calling_threads: AtomicU32,
    /// The starts and ends of writes to the rank's memory, by which its probe tells those from the program's own.
    writes: AtomicU32,
}

#[repr(C)]
struct LaneHead {
    turn: AtomicU32,
    queued_bytes: AtomicU32,
    /// With the queue.
    batch_bytes: AtomicU32,
    has_more: AtomicU32,
    /// The rank clears it when it has read them.
    reply_bytes: AtomicU32,
    may_spin: AtomicU32,
}

pub(super) struct Lanes {
    memory: MmapRaw,
    /// How much of the queue has been taken.
    taken: Cell<usize>,
    /// By lane, whether its batch has been taken and the turn not given back.
    is_held: RefCell<Vec<bool>>,
}

impl Lanes {
    /// With the file that the rank is to map. The rank waits until lane 0 is released.
    pub(super) fn new() -> io::Result<(Lanes, File)> {
        let file = File::from(memfd_create(NAME, MFdFlags::MFD_CLOEXEC)?);
        file.set_len(SHARED_BYTES as u64)?;
        let lanes = Lanes {
            memory: MmapRaw::map_raw(&file)?,
            taken: Cell::new(0),
            is_held: RefCell::new(vec![true]),
        };
        lanes.lane(0).turn.store(SIMULATORS_TURN, SeqCst);
        Ok((lanes, file))
    }

    /// How many the rank has used.
    pub(super) fn count(&self) -> usize {
        LAST_LANE.min(self.head().last_lane.load(SeqCst) as usize) + 1
    }

    pub(super) fn allows_threads(&self) -> bool {
        self.head().allows_threads.load(Acquire) != 0
    }

    pub(super) fn calling_threads(&self) -> u32 {
        self.head().calling_threads.load(Relaxed)
    }

    pub(super) fn count_write<T>(&self, write: impl FnOnce() -> T) -> T {
        self.head().writes.fetch_add(1, SeqCst);
        let result = write();
        self.head().writes.fetch_add(1, SeqCst);
        result
    }

    pub(super) fn want_bell(&self, wants: bool) {
        self.head().wants_bell.store(wants.into(), SeqCst);
    }

    /// Tells the rank that its next call will be taken at once.
    pub(super) fn allow_spinning(&self, lane: usize) {
        self.lane(lane).may_spin.store(1, Relaxed);
    }

    pub(super) fn is_simulators_turn(&self, lane: usize) -> bool {
        self.lane(lane).turn.load(SeqCst) != RANKS_TURN
    }

    pub(super) fn is_held(&self, lane: usize) -> bool {
        self.is_held.borrow().get(lane) == Some(&true)
    }

    pub(super) fn has_batch(&self, lane: usize) -> bool {
        self.is_simulators_turn(lane) && !self.is_held(lane)
    }

    pub(super) fn has_queued(&self) -> bool {
        !self.is_held(0) && !self.untaken(0, &self.lane(0).queued_bytes).is_empty()
    }

    pub(super) fn has_unread_reply(&self, lane: usize) -> bool {
        self.lane(lane).reply_bytes.load(Acquire) != 0
    }

    /// Adds the lane's piece of a batch to `batch`, and returns whether more is to come.
    pub(super) fn take_piece(&self, lane: usize, batch: &mut Vec<u8>) -> bool {
        let head = self.lane(lane);
        self.read(lane, self.untaken(lane, &head.batch_bytes), batch);
        self.set_held(lane, true);
        head.queued_bytes.store(0, Relaxed);
        if lane == 0 {
            self.taken.set(0);
        }
        head.has_more.load(Relaxed) != 0
    }

    /// The calls that have been queued since the last time.
    pub(super) fn take_queued(&self) -> Vec<u8> {
        let mut calls = Vec::new();
        let range = self.untaken(0, &self.lane(0).queued_bytes);
        self.taken.set(range.end);
        self.read(0, range, &mut calls);
        calls
    }

    pub(super) fn room(lane: usize) -> usize {
        Lanes::span(lane).len() - HEAD_BYTES
    }

    /// Leaves a reply, or a piece of one, which the rank reads when the lane is released.
    pub(super) fn put(&self, lane: usize, piece: &[u8]) {
        assert!(piece.len() <= Lanes::room(lane));
        // SAFETY: the piece fits in the lane, and no reference to the lane's data exists.
        unsafe { ptr::copy_nonoverlapping(piece.as_ptr(), self.data(lane), piece.len()) };
        self.lane(lane).reply_bytes.store(piece.len() as u32, Relaxed);
    }

    pub(super) fn release(&self, lane: usize) {
        self.set_held(lane, false);
        self.lane(lane).may_spin.store(0, Relaxed);
        self.pass(lane, RANKS_TURN);
    }

    /// Has the thread that waits in `lane` flush the output and end the process.
    pub(super) fn stop(&self, lane: usize) {
        self.pass(lane, STOPPED);
    }

    fn pass(&self, lane: usize, next: u32) {
        let turn = &self.lane(lane).turn;
        if turn.swap(next, SeqCst) == ASLEEP {
            // SAFETY: a wake only looks up the address, which is that of a live word.
            unsafe { libc::syscall(libc::SYS_futex, turn.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
        }
    }

    fn set_held(&self, lane: usize, is_held: bool) {
        let mut all = self.is_held.borrow_mut();
        if all.len() <= lane {
            all.resize(lane + 1, false);
        }
        all[lane] = is_held;
    }

    /// It stays within the lane, whatever a stray write has made of `end`.
    fn untaken(&self, lane: usize, end: &AtomicU32) -> Range<usize> {
        let start = if lane == 0 { self.taken.get() } else { 0 };
        start..(end.load(Acquire) as usize).clamp(start, Lanes::room(lane))
    }

    fn read(&self, lane: usize, range: Range<usize>, bytes: &mut Vec<u8>) {
        assert!(range.start <= range.end && range.end <= Lanes::room(lane));
        bytes.reserve(range.len());
        // SAFETY: the range lies in the lane, the vector has room for it, and any bytes are valid.
        unsafe {
            let end = bytes.as_mut_ptr().add(bytes.len());
            ptr::copy_nonoverlapping(self.data(lane).add(range.start), end, range.len());
            bytes.set_len(bytes.len() + range.len());
        }
    }

    fn span(lane: usize) -> Range<usize> {
        assert!(lane <= LAST_LANE + 1);
        match lane {
            0 => HEAD_BYTES..FIRST_LANE_END,
            _ => FIRST_LANE_END + (lane - 1) * LANE_BYTES..FIRST_LANE_END + lane * LANE_BYTES,
        }
    }

    fn data(&self, lane: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(Lanes::span(lane).start + HEAD_BYTES)
    }

    fn head(&self) -> &Head {
        // SAFETY: the mapping is aligned and lives as long as `self`, and a head is all atomics.
        unsafe { &*self.memory.as_ptr().cast() }
    }

    fn lane(&self, lane: usize) -> &LaneHead {
        // SAFETY: as for `head`, and `span` lies within the mapping.
        unsafe { &*self.memory.as_ptr().add(Lanes::span(lane).start).cast() }
    }
}
