//! What a process does between its calls, as far as `/proc` tells: whether it computes, or waits for another.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::libc;
use nix::unistd::Pid;

use super::{TICK, lanes};

/// After this long at something that a waiting rank would do, a rank is taken to wait.
const LONGEST_SPIN: Duration = Duration::from_secs(2);
/// A loop may work a long while between two looks at a file, and then seems to compute.
const LONGEST_ABSENCE: Duration = Duration::from_secs(60);
/// The unit of the times in `/proc`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Adds up how a rank spends one absence from MPI.
pub(super) struct Absence {
    next_look: Instant,
    latest: Option<Usage>,
    computed: Duration,
    /// In system calls, or blocked in one.
    in_kernel: Duration,
    total: Duration,
    maps_shared_memory: Option<bool>,
}

#[derive(PartialEq)]
pub(super) enum Verdict {
    Computes,
    Waits,
    TakesLong,
}

#[derive(Clone, Copy)]
struct Usage {
    is_sleeping: bool,
    page_faults: u32,
    user: Duration,
    system: Duration,
}

impl Absence {
    pub(super) fn since(start: Instant) -> Absence {
        Absence {
            next_look: start + TICK,
            latest: None,
            computed: Duration::ZERO,
            in_kernel: Duration::ZERO,
            total: Duration::ZERO,
            maps_shared_memory: None,
        }
    }

    /// A rank that only computes, in memory that no other can write, cannot be waiting for one.
    pub(super) fn judge(&mut self, pid: Pid, has_windows: bool, record: &Path) -> Verdict {
        if Instant::now() < self.next_look {
            return Verdict::Computes;
        }
        self.next_look = Instant::now() + TICK;
        self.look(pid);
        let may_spin = self.computed >= LONGEST_SPIN
            && (has_windows
                || *self.maps_shared_memory.get_or_insert_with(|| maps_shared_memory(pid, record)));
        if may_spin || self.in_kernel >= LONGEST_SPIN {
            Verdict::Waits
        } else if self.total >= LONGEST_ABSENCE {
            Verdict::TakesLong
        } else {
            Verdict::Computes
        }
    }

    fn look(&mut self, pid: Pid) {
        let Some(now) = Usage::of(pid) else { return self.total += TICK };
        let Some(before) = self.latest.replace(now) else { return };
        let system = now.system.saturating_sub(before.system);
        let computed = system + now.user.saturating_sub(before.user);
        self.computed += computed;
        self.total += computed;
        if now.page_faults == before.page_faults {
            self.in_kernel += system;
        }
        if !now.is_sleeping || computed > TICK / 2 {
            return;
        }
        match system_call(Path::new(&format!("/proc/{pid}"))) {
            // Standard input comes from no rank.
            Some((libc::SYS_read | libc::SYS_readv, [0, ..])) => {}
            Some((libc::SYS_wait4 | libc::SYS_waitid, _)) => self.total += TICK,
            _ => self.in_kernel += TICK,
        }
    }
}

impl Usage {
    fn of(pid: Pid) -> Option<Usage> {
        let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        // The name, which comes first, may hold anything.
        let fields = Vec::from_iter(line.rsplit_once(')')?.1.split_whitespace());
        let number = |index: usize| Some(fields.get(index)?.parse::<u64>().ok()? as u32);
        Some(Usage {
            is_sleeping: fields.first() == Some(&"S"),
            page_faults: number(7)?,
            user: CLOCK_TICK * number(11)?,
            system: CLOCK_TICK * number(12)?,
        })
    }
}

/// Whether every thread waits, with no time limit, for another to wake it.
pub(super) fn is_asleep(pid: Pid) -> bool {
    let waits_for_ever =
        |thread: fs::DirEntry| matches!(system_call(&thread.path()), Some((libc::SYS_futex, [_, _, _, 0])));
    fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|threads| threads.flatten().all(waits_for_ever))
}

/// The number and the first arguments of the call that a thread is blocked in.
fn system_call(thread: &Path) -> Option<(libc::c_long, [u64; 4])> {
    let line = fs::read_to_string(thread.join("syscall")).ok()?;
    let mut words = line.split_whitespace();
    let number = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some((number, [argument()?, argument()?, argument()?, argument()?]))
}

/// Apart from what it shares with the simulator.
fn maps_shared_memory(pid: Pid, record: &Path) -> bool {
    let is_ours = |line: &str| line.contains(lanes::NAME) || line.ends_with(&*record.to_string_lossy());
    let is_shared = |line: &str| line.contains(" rw-s ") || line.contains(" /dev/shm/");
    let mappings = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    String::from_utf8_lossy(&mappings).lines().any(|line| is_shared(line) && !is_ours(line))
}
