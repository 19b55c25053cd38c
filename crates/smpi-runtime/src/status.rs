//! How far the ranks of a job are, and for how long they have got no further.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

/// The size of the driver's `struct status`.
const SLOT_BYTES: usize = 64;

/// One for each rank.
pub(crate) struct Status(Vec<Slot>);

struct Slot {
    runs_begun: u32,
    process: u32,
    cycles: u32,
    call: String,
}

/// A time without progress. What a loaded machine takes from the job does not count.
pub(crate) struct Stall {
    start: Instant,
    processes: BTreeSet<u32>,
    /// Taken a moment after the start, since most stalls end at once.
    times: Option<BTreeMap<u32, Times>>,
}

/// What the scheduler has counted for a process.
#[derive(Clone, Copy)]
struct Times {
    running: Duration,
    waiting_for_core: Duration,
}

impl Status {
    pub(crate) fn create(path: &Path, ranks: usize) -> io::Result<Status> {
        fs::write(path, vec![0; ranks * SLOT_BYTES])?;
        Status::read(path)
    }

    pub(crate) fn read(path: &Path) -> io::Result<Status> {
        let slot = |bytes: &[u8]| {
            let (numbers, call) = bytes.split_at(3 * size_of::<u32>());
            let [runs_begun, process, cycles] =
                [0, 1, 2].map(|at| u32::from_ne_bytes(numbers.as_chunks().0[at]));
            let call = String::from_utf8_lossy(call).trim_end_matches('\0').to_owned();
            Slot { runs_begun, process, cycles, call }
        };
        Ok(Status(fs::read(path)?.as_chunks::<SLOT_BYTES>().0.iter().map(|bytes| slot(bytes)).collect()))
    }

    pub(crate) fn runs_begun(&self) -> usize {
        self.0.iter().map(|slot| slot.runs_begun as usize).max().unwrap_or(0)
    }

    pub(crate) fn is_as_far_as(&self, other: &Status) -> bool {
        let place = |slot: &Slot| (slot.runs_begun, slot.process, slot.cycles);
        self.0.iter().map(place).eq(other.0.iter().map(place))
    }

    /// Each rank that is in a call of a cycle, with that call.
    pub(crate) fn calls(&self) -> impl Iterator<Item = (u32, &str)> {
        (0..).zip(self.0.iter().map(|slot| slot.call.as_str())).filter(|(_, call)| !call.is_empty())
    }
}

impl Stall {
    pub(crate) fn start(status: &Status) -> Stall {
        Stall {
            start: Instant::now(),
            processes: status.0.iter().map(|slot| slot.process).collect(),
            times: None,
        }
    }

    /// Whether the ranks have spun or slept for longer than `patience`.
    pub(crate) fn exceeds(&mut self, patience: Duration) -> bool {
        let elapsed = self.start.elapsed();
        let now = || BTreeMap::from_iter(self.processes.iter().filter_map(|&it| Some((it, Times::of(it)?))));
        if self.times.is_none() && elapsed > patience / 20 {
            self.times = Some(now());
        }
        let Some(before) = self.times.as_ref().filter(|_| elapsed > patience) else { return false };
        let (mut running, mut longest_wait) = (Duration::ZERO, Duration::ZERO);
        for (process, times) in now() {
            let before = before.get(&process).unwrap_or(&times);
            running += times.running.saturating_sub(before.running);
            longest_wait = longest_wait.max(times.waiting_for_core.saturating_sub(before.waiting_for_core));
        }
        running > patience || elapsed > patience + longest_wait
    }
}

impl Times {
    fn of(process: u32) -> Option<Times> {
        let text = fs::read_to_string(format!("/proc/{process}/schedstat")).ok()?;
        let mut times = text.split(' ').map(|word| word.parse().ok().map(Duration::from_nanos));
        Some(Times { running: times.next()??, waiting_for_core: times.next()?? })
    }
}
