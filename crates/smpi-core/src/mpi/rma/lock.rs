//! Passive target epochs: locks, flushes and sync. The target makes no call.
//!
//! A lock is granted as soon as no holder conflicts with it, and the call waits until then.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Win;
use super::epoch::{AccessEpoch, Obstacle};
use super::transit::Action;
use crate::ledger::CallName;
use crate::mpi::World;
use crate::{Error, PROC_NULL, Rank, Result};

/// What a call takes that needs no message, so that a loop of them lets the other ranks run.
const LOCAL_SECONDS: f64 = 1e-6;

/// The sorts of lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lock {
    /// `MPI_LOCK_EXCLUSIVE`.
    Exclusive,
    /// `MPI_LOCK_SHARED`.
    Shared,
}

impl Rank {
    /// `MPI_Win_lock`. It takes a round trip to the target.
    #[track_caller]
    pub fn win_lock(&self, lock: Lock, target: usize, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_lock", win, async move {
            self.state().check_lock(target, win)?;
            if target != PROC_NULL {
                self.state().signal(win, target, Action::RoundTrip)?;
                self.finish_operations(win, Some(target)).await?;
                self.take_locks(lock, target..target + 1, win).await?;
            }
            match &mut self.state().window(win)?.access {
                AccessEpoch::Locked(locks) => drop(locks.insert(target)),
                access => *access = AccessEpoch::Locked(FxHashSet::from_iter([target])),
            }
            Ok(())
        })
    }

    /// `MPI_Win_unlock`.
    #[track_caller]
    pub fn win_unlock(&self, target: usize, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_unlock", win, async move {
            self.state().forget_lock(target, win)?;
            let finished = self.finish_operations(win, Some(target)).await;
            if target != PROC_NULL {
                self.state().give_up_lock(target, win)?;
            }
            finished
        })
    }

    /// `MPI_Win_lock_all`: a shared lock on every rank, all taken at one moment.
    #[track_caller]
    pub fn win_lock_all(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_lock_all", win, async move {
            self.state().window(win)?.begin_access()?;
            self.state().sleep(LOCAL_SECONDS);
            let size = self.state().window(win)?.size;
            self.take_locks(Lock::Shared, 0..size, win).await?;
            self.state().window(win)?.access = AccessEpoch::LockedAll;
            Ok(())
        })
    }

    /// `MPI_Win_unlock_all`.
    #[track_caller]
    pub fn win_unlock_all(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_unlock_all", win, async move {
            if !matches!(self.state().window(win)?.access, AccessEpoch::LockedAll) {
                return Err(Error::RmaSync);
            }
            let finished = self.finish_operations(win, None).await;
            let mut world = self.state();
            world.window(win)?.access = AccessEpoch::None;
            (0..world.window(win)?.size).try_for_each(|target| world.give_up_lock(target, win)).and(finished)
        })
    }

    /// `MPI_Win_flush`.
    #[track_caller]
    pub fn win_flush(&self, target: usize, win: Win) -> impl Future<Output = Result<()>> {
        self.flush(&"MPI_Win_flush", Some(target), win)
    }

    /// `MPI_Win_flush_all`.
    #[track_caller]
    pub fn win_flush_all(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.flush(&"MPI_Win_flush_all", None, win)
    }

    /// `MPI_Win_flush_local`, which here completes the operations at the target too.
    #[track_caller]
    pub fn win_flush_local(&self, target: usize, win: Win) -> impl Future<Output = Result<()>> {
        self.flush(&"MPI_Win_flush_local", Some(target), win)
    }

    /// `MPI_Win_flush_local_all`, which here completes the operations at the targets too.
    #[track_caller]
    pub fn win_flush_local_all(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.flush(&"MPI_Win_flush_local_all", None, win)
    }

    /// `MPI_Win_sync`. It only takes time, so that a rank can watch its memory in a loop.
    #[track_caller]
    pub fn win_sync(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.flush(&"MPI_Win_sync", Some(PROC_NULL), win)
    }

    #[track_caller]
    fn flush(&self, name: CallName, target: Option<usize>, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(name, win, async move {
            let covered = target.unwrap_or(PROC_NULL);
            self.state().check_target(covered, win)?;
            if !self.state().window(win)?.has_locked(covered) {
                return Err(Error::RmaSync);
            }
            self.state().sleep(LOCAL_SECONDS);
            self.finish_operations(win, target).await
        })
    }

    async fn take_locks(&self, lock: Lock, targets: Range<usize>, win: Win) -> Result<()> {
        self.wait_while(|world| world.conflict(lock, targets.clone(), win)).await?;
        let mut world = self.state();
        let rank = world.window(win)?.rank;
        for target in targets {
            world.side(win, target)?.lockers.insert(rank, lock);
        }
        Ok(())
    }
}

impl World {
    pub(super) fn check_target(&mut self, target: usize, win: Win) -> Result<()> {
        if target < self.window(win)?.size || target == PROC_NULL { Ok(()) } else { Err(Error::Rank) }
    }

    fn check_lock(&mut self, target: usize, win: Win) -> Result<()> {
        self.check_target(target, win)?;
        let window = self.window(win)?;
        match &window.access {
            AccessEpoch::Locked(locks) if !locks.contains(&target) => Ok(()),
            _ => window.begin_access(),
        }
    }

    fn conflict(&mut self, lock: Lock, targets: Range<usize>, win: Win) -> Result<Option<Obstacle>> {
        for target in targets {
            // An exclusive lock is the only one, so any holder speaks for all.
            let holder = self.side(win, target)?.lockers.iter().next().map(|(&holder, &held)| (holder, held));
            if let Some((holder, _)) = holder.filter(|&(_, held)| [held, lock].contains(&Lock::Exclusive)) {
                let (owner, holder) = (self.member(win, target)?, self.member(win, holder)?);
                let what = format!("for the lock on rank {owner}, which rank {holder} holds");
                return Ok(Some((self.side_id(win, target)?, what)));
            }
        }
        Ok(None)
    }

    /// The origin's half of an unlock.
    fn forget_lock(&mut self, target: usize, win: Win) -> Result<()> {
        self.check_target(target, win)?;
        let access = &mut self.window(win)?.access;
        let AccessEpoch::Locked(locks) = access else { return Err(Error::RmaSync) };
        locks.take(&target).ok_or(Error::RmaSync)?;
        if locks.is_empty() {
            *access = AccessEpoch::None;
        }
        Ok(())
    }

    /// The target's half of an unlock.
    fn give_up_lock(&mut self, target: usize, win: Win) -> Result<()> {
        let (rank, side) = (self.window(win)?.rank, self.side_id(win, target)?);
        self.side_by_id(side)?.lockers.remove(&rank);
        self.wake_watchers(side);
        Ok(())
    }
}
