//! What the children of one run share: the command, the deadline, and the cores.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::num::NonZero;
use std::rc::{Rc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::Child;
use crate::Program;

/// How long the ranks that are still computing get to reach their next call, when a run has failed.
const LAST_CALL: Duration = Duration::from_secs(2);
/// How long the simulator looks for a call before it sleeps, which is about what sleeping would cost.
const SPIN: Duration = Duration::from_micros(30);
/// After a spin in vain, as on a busy machine, this many waits go without one.
const WAITS_WITHOUT_SPIN: u32 = 32;

pub(crate) struct Launch {
    pub(super) program: Program,
    pub(super) deadline: Option<Instant>,
    /// The reply that is being put together.
    pub(super) outbox: RefCell<Vec<u8>>,
    /// Whether the simulator has ever gone on without a rank, which may then run at any time.
    pub(super) has_strays: Cell<bool>,
    /// On the ranks that run at once, unless the machine has no more cores anyway.
    bound: Option<NonZero<usize>>,
    has_spare_core: bool,
    running: Cell<usize>,
    /// The ranks that have their answer and wait for a core, in the order in which the simulator will come to them.
    held: RefCell<VecDeque<Weak<Child>>>,
    last_call: OnceCell<Instant>,
    waits_without_spin: Cell<u32>,
}

/// Where a rank stands with the bound on cores.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Core {
    Wanted,
    Taken,
    Unneeded,
}

impl Launch {
    pub(crate) fn new(program: &Program) -> Rc<Launch> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let bound = program.jobs.filter(|jobs| jobs.get() < cores.max(2));
        Rc::new(Launch {
            program: program.clone(),
            deadline: program.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            outbox: RefCell::default(),
            has_strays: Cell::new(false),
            bound,
            has_spare_core: bound.map_or(cores, NonZero::get) > 1,
            running: Cell::new(0),
            held: RefCell::default(),
            last_call: OnceCell::new(),
            waits_without_spin: Cell::new(0),
        })
    }

    /// Lets `child` go on once it has a core.
    pub(super) fn admit(&self, child: &Child) {
        child.core.set(Core::Wanted);
        self.held.borrow_mut().push_back(Weak::clone(&child.this));
        // One is kept for the rank that the simulator comes to next.
        self.fill_cores(1);
    }

    /// Lets it go on at once, since the simulator waits for it.
    pub(super) fn hurry(&self, child: &Child) {
        if child.core.get() == Core::Wanted {
            let mut held = self.held.borrow_mut();
            let position = held.iter().position(|other| other.ptr_eq(&child.this));
            position.and_then(|position| held.remove(position));
            self.give_core(child);
        }
        self.fill_cores(0);
    }

    pub(super) fn take_core(&self, child: &Child) {
        if child.core.replace(Core::Unneeded) == Core::Taken {
            self.running.set(self.running.get() - 1);
        }
    }

    pub(super) fn fill_cores(&self, kept: usize) {
        while self.bound.is_none_or(|bound| self.running.get() + kept < bound.get())
            && let Some(next) = self.held.borrow_mut().pop_front()
        {
            if let Some(child) = next.upgrade().filter(|child| child.core.get() == Core::Wanted) {
                self.give_core(&child);
            }
        }
    }

    /// Whether no rank can touch any memory now.
    pub(super) fn is_still(&self) -> bool {
        self.running.get() == 0 && !self.has_strays.get()
    }

    /// Whether a wait for the one running rank should start with a spin.
    pub(super) fn may_spin(&self) -> bool {
        if !self.has_spare_core || self.running.get() != 1 {
            return false;
        }
        let left = self.waits_without_spin.get();
        self.waits_without_spin.set(left.saturating_sub(1));
        left == 0
    }

    pub(super) fn spin_until(&self, is_done: impl Fn() -> bool) {
        let start = Instant::now();
        while !is_done() {
            if start.elapsed() > SPIN {
                return self.waits_without_spin.set(WAITS_WITHOUT_SPIN);
            }
            std::hint::spin_loop();
        }
    }

    /// When the ranks of a stopped run are no longer waited for.
    pub(super) fn last_call(&self) -> Instant {
        *self.last_call.get_or_init(|| Instant::now() + LAST_CALL)
    }

    pub(super) fn give_core(&self, child: &Child) {
        child.core.set(Core::Taken);
        self.running.set(self.running.get() + 1);
        child.lanes.release(0);
    }
}
