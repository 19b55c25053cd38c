//! Keeps the simulator and the rank that it wakes on one CPU.
//!
//! They take turns, but the kernel wakes each on an idle CPU, which takes several times as long as a switch. A rank
//! is only bound while it waits: it takes its own CPUs back when it wakes, so neither its code nor its threads are held.
//! All of this is a hint, so a refusal is no error.

use std::cell::Cell;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// The simulator's thread gets its CPUs back when this is dropped.
pub(crate) struct Affinity {
    allowed: Option<CpuSet>,
    bound_to: Cell<Option<usize>>,
}

impl Affinity {
    pub(crate) fn of_this_thread() -> Affinity {
        Affinity { allowed: sched_getaffinity(THIS_THREAD).ok(), bound_to: Cell::new(None) }
    }

    /// Goes where a rank has just run. The kernel is free to move a running rank, so two runs do not stay on one CPU.
    pub(crate) fn follow(&self, cpu: usize) {
        let is_allowed = self.allowed.is_some_and(|allowed| allowed.is_set(cpu) == Ok(true));
        if is_allowed && self.bound_to.replace(Some(cpu)) != Some(cpu) {
            self.bring(THIS_THREAD);
        }
    }

    /// Makes `thread` wake on the simulator's CPU.
    pub(crate) fn bring(&self, thread: Pid) {
        let mut only = CpuSet::new();
        if self.bound_to.get().is_some_and(|cpu| only.set(cpu).is_ok()) {
            let _ = sched_setaffinity(thread, &only);
        }
    }

    /// Needed before a process is started, which would inherit the one CPU.
    pub(crate) fn release(&self) {
        if let (Some(_), Some(allowed)) = (self.bound_to.take(), self.allowed) {
            let _ = sched_setaffinity(THIS_THREAD, &allowed);
        }
    }
}

impl Drop for Affinity {
    fn drop(&mut self) {
        self.release();
    }
}
