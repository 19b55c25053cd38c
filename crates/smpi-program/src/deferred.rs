//! Small writes to a rank's memory, which the rank makes itself when it wakes. That spares a system call for each.

use crate::wire;

/// Past this, the copies through the lane cost more than the system calls.
const MOST_BYTES: usize = 16 << 10;
/// No machine has smaller pages.
const PAGE_BYTES: u64 = 4096;
const REMEMBERED_PAGES: usize = 64;

pub(crate) struct Deferred {
    /// In the form of attachments.
    pub(crate) writes: Vec<u8>,
    /// Pages that a direct write has reached. Only these take deferred ones, so that a wild pointer is the error of the
    /// call that it was given to. Each is stored plus one.
    good_pages: [u64; REMEMBERED_PAGES],
    /// Once the rank has a window or a second thread in MPI, so that others may look at its memory while it waits.
    pub(crate) is_forbidden: bool,
}

impl Default for Deferred {
    fn default() -> Deferred {
        Deferred { writes: Vec::new(), good_pages: [0; REMEMBERED_PAGES], is_forbidden: false }
    }
}

impl Deferred {
    /// Whether it has taken the write.
    pub(crate) fn take(&mut self, mut bytes: &[u8], runs: &[(u64, usize)]) -> bool {
        let can_take = !self.is_forbidden
            && self.writes.len() + room_for(bytes, runs) <= MOST_BYTES
            && pages(runs).all(|page| self.good_pages[page as usize % REMEMBERED_PAGES] == page + 1);
        if can_take {
            for &(address, length) in runs {
                wire::attach(&mut self.writes, address, bytes.split_off(..length).unwrap_or_default());
            }
        }
        can_take
    }

    /// Notes a direct write that has succeeded.
    pub(crate) fn learn(&mut self, bytes: &[u8], runs: &[(u64, usize)]) {
        if room_for(bytes, runs) <= MOST_BYTES {
            pages(runs).for_each(|page| self.good_pages[page as usize % REMEMBERED_PAGES] = page + 1);
        }
    }
}

/// With the head and padding of each run.
fn room_for(bytes: &[u8], runs: &[(u64, usize)]) -> usize {
    bytes.len() + runs.len() * 24
}

fn pages(runs: &[(u64, usize)]) -> impl Iterator<Item = u64> {
    let filled = runs.iter().filter(|run| run.1 > 0);
    filled.flat_map(|&(start, length)| {
        start / PAGE_BYTES..=start.saturating_add(length as u64 - 1) / PAGE_BYTES
    })
}
