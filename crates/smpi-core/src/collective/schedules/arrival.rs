//! Serving ranks in the order in which they enter the call.
//!
//! Each rank announces itself to rank 0 with one byte. Rank 0 polls for those, and serves the ranks that it finds as
//! one batch, which a header names. The header's size is fixed, but only its cost depends on that.

use std::rc::Rc;

use super::trees::Node;
use crate::Buf;
use crate::collective::CollectiveCall;

/// The pause after each probe of [`Poll::Patient`].
const PAUSE_SECONDS: f64 = 1e-4;

/// How rank 0 looks for the next batch.
#[derive(Clone, Copy)]
pub(crate) enum Poll {
    /// It probes every rank, served or not. If that finds nobody, it serves the lowest unserved rank anyway.
    Sweep,
    /// It probes each unserved rank, and sleeps after each probe.
    Patient,
    /// It makes `passes` over the unserved ranks, and goes back to rank `restart` after each hit.
    Rescan { passes: usize, restart: usize },
}

/// Rank 0's side.
pub(crate) struct Usher<'c> {
    call: &'c CollectiveCall<'c>,
    poll: Poll,
    announcement: Buf,
    is_served: Vec<bool>,
    /// The ranks that were served before they were heard from.
    unheard: Vec<usize>,
}

impl<'c> Usher<'c> {
    pub(crate) fn new(call: &'c CollectiveCall<'c>, poll: Poll) -> Self {
        let is_served = (0..call.size()).map(|rank| rank == 0).collect();
        Usher { call, poll, announcement: call.temporary_bytes(1), is_served, unheard: Vec::new() }
    }

    /// The next batch, in rank order, or `None` once all ranks have been served and heard from.
    pub(crate) async fn next_batch(&mut self) -> Option<Rc<Vec<usize>>> {
        while let Some(lowest) = self.is_served.iter().position(|is_served| !is_served) {
            let mut batch = match self.poll {
                Poll::Rescan { passes, restart } => self.rescan(passes, restart).await,
                Poll::Sweep | Poll::Patient => self.sweep().await,
            };
            if batch.is_empty() && matches!(self.poll, Poll::Sweep) {
                self.is_served[lowest] = true;
                self.unheard.push(lowest);
                batch.push(lowest);
            }
            if !batch.is_empty() {
                let batch = Rc::new(batch);
                batch.iter().for_each(|&member| self.call.tell(member, batch.clone()));
                return Some(batch);
            }
        }
        for rank in std::mem::take(&mut self.unheard) {
            self.hear(rank).await;
        }
        None
    }

    async fn sweep(&mut self) -> Vec<usize> {
        let is_patient = matches!(self.poll, Poll::Patient);
        let mut found = Vec::new();
        for rank in self.call.others().filter(|&rank| !(is_patient && self.is_served[rank])) {
            if self.call.probe(rank).await && !self.is_served[rank] {
                found.push(rank);
            }
            if is_patient {
                self.call.process().sleep(PAUSE_SECONDS).await;
            }
        }
        for &rank in &found {
            self.hear(rank).await;
        }
        found
    }

    async fn rescan(&mut self, passes: usize, restart: usize) -> Vec<usize> {
        let mut found = Vec::new();
        for _ in 0..passes {
            let mut rank = 1;
            while rank < self.call.size() {
                if self.is_served[rank] || !self.call.probe(rank).await {
                    rank += 1;
                    continue;
                }
                self.hear(rank).await;
                found.push(rank);
                rank = restart;
            }
        }
        found.sort_unstable();
        found
    }

    async fn hear(&mut self, rank: usize) {
        self.call.recv(self.announcement, rank).await;
        self.is_served[rank] = true;
    }
}

/// The side of the other ranks: the batch that a rank is served in, and its position there.
pub(crate) struct Seat {
    pub(crate) batch: Rc<Vec<usize>>,
    pub(crate) position: usize,
}

impl Seat {
    /// Announces this rank, and waits until rank 0 has put it in a batch.
    pub(crate) async fn take(call: &CollectiveCall<'_>) -> Seat {
        call.send_buffered(call.temporary_bytes(1), 0).await;
        let batch = call.listen::<Vec<usize>>(0).await;
        Seat { position: batch.partition_point(|&member| member < call.rank()), batch }
    }

    pub(crate) fn previous(&self) -> Option<usize> {
        self.position.checked_sub(1).map(|position| self.batch[position])
    }

    pub(crate) fn next(&self) -> Option<usize> {
        self.batch.get(self.position + 1).copied()
    }

    /// Its place in the chain from rank 0 through the batch.
    pub(crate) fn in_chain(&self) -> Node {
        Node { parent: self.previous().or(Some(0)), children: self.next().into_iter().collect() }
    }
}
