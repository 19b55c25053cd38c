//! Epochs: which operations a rank may start, the calls for post, start, complete and wait, and all waiting.

use rustc_hash::FxHashSet;

use super::transit::Action;
use super::{Win, WinState, Window};
use crate::ledger::{ObjectId, Ref};
use crate::mpi::{GroupState, Poller, Subject, World};
use crate::{Error, Group, Kind, PROC_NULL, Rank, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fence {
    Closed,
    /// A fence has come, which starts an epoch only if an operation follows.
    Open,
    Used,
}

pub(super) enum AccessEpoch {
    None,
    Started {
        group: Ref,
        targets: Vec<usize>,
    },
    /// The targets, of which there is at least one.
    Locked(FxHashSet<usize>),
    LockedAll,
}

pub(super) struct Exposure {
    group: Ref,
    /// The origins that have yet to complete.
    pub(super) origins: FxHashSet<usize>,
}

/// What a rank waits for: a change in a side of the window, and the words for a deadlock report.
pub(super) type Obstacle = (ObjectId, String);

impl Window {
    /// Whether a lock covers `target`, or any lock at all if that is `PROC_NULL`.
    pub(super) fn has_locked(&self, target: usize) -> bool {
        match &self.access {
            AccessEpoch::Locked(locks) => target == PROC_NULL || locks.contains(&target),
            AccessEpoch::LockedAll => true,
            AccessEpoch::None | AccessEpoch::Started { .. } => false,
        }
    }

    pub(super) fn may_access(&self, target: usize) -> bool {
        match &self.access {
            AccessEpoch::None => self.fence != Fence::Closed,
            AccessEpoch::Started { targets, .. } => target == PROC_NULL || targets.contains(&target),
            _ => self.has_locked(target),
        }
    }

    pub(super) fn note_operation(&mut self) {
        if matches!(self.access, AccessEpoch::None) {
            self.fence = Fence::Used;
        }
    }

    /// Checks that no access epoch is open, as another begins.
    pub(super) fn begin_access(&mut self) -> Result<()> {
        if self.fence == Fence::Used || !matches!(self.access, AccessEpoch::None) {
            return Err(Error::RmaSync);
        }
        self.fence = Fence::Closed;
        Ok(())
    }

    pub(crate) fn check_fence(&self) -> Result<()> {
        let is_idle = matches!(self.access, AccessEpoch::None) && self.exposure.is_none();
        if is_idle { Ok(()) } else { Err(Error::RmaSync) }
    }

    pub(crate) fn pass_fence(&mut self, is_last: bool) {
        self.fence = if is_last { Fence::Closed } else { Fence::Open };
    }

    pub(crate) fn check_no_epoch(&self) -> Result<()> {
        if self.fence == Fence::Used { Err(Error::RmaSync) } else { self.check_fence() }
    }
}

/// An epoch holds its group. MPI's assertions are hints that change nothing here, so these calls take none.
impl Rank {
    /// `MPI_Win_post`.
    #[track_caller]
    pub fn win_post(&self, origins: Group, win: Win) -> Result<()> {
        self.call(&"MPI_Win_post", win, |world| {
            let (ranks, window) = (world.ranks_in_window(origins, win)?, world.window(win)?);
            if window.exposure.is_some() || window.fence == Fence::Used {
                return Err(Error::RmaSync);
            }
            let group = world.hold_for_epoch(origins, win)?;
            world.window(win)?.exposure = Some(Exposure { group, origins: ranks.iter().copied().collect() });
            ranks.into_iter().try_for_each(|origin| world.signal(win, origin, Action::Post))
        })
    }

    /// `MPI_Win_start`. It waits until every target has posted.
    #[track_caller]
    pub fn win_start(&self, targets: Group, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_start", win, async move {
            let ranks = self.state().ranks_in_window(targets, win)?;
            self.state().window(win)?.begin_access()?;
            for &target in &ranks {
                let has_posted = |window: &mut Window| (!window.posted.remove(&target)).then_some(target);
                self.wait_for_peers(win, "post", has_posted).await?;
            }
            let mut world = self.state();
            let group = world.hold_for_epoch(targets, win)?;
            world.window(win)?.access = AccessEpoch::Started { group, targets: ranks };
            Ok(())
        })
    }

    /// `MPI_Win_complete`.
    #[track_caller]
    pub fn win_complete(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_complete", win, async move {
            self.state().end_access(win)?;
            self.finish_operations(win, None).await
        })
    }

    /// `MPI_Win_wait`.
    #[track_caller]
    pub fn win_wait(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_wait", win, async move {
            let missing = |window: &mut Window| window.exposure.as_ref()?.origins.iter().min().copied();
            self.wait_for_peers(win, "complete", missing).await?;
            self.state().end_exposure(win).map(drop)
        })
    }

    /// `MPI_Win_test`: whether the exposure epoch has ended. It takes time, as [`Rank::test`] does.
    #[track_caller]
    pub fn win_test(&self, win: Win) -> impl Future<Output = Result<bool>> {
        self.blocking_call(&"MPI_Win_test", win, async move {
            self.state().pause_for_test();
            self.suspend().await;
            let has_ended = self.state().end_exposure(win)?;
            self.state().test_ended(has_ended, Poller::Program);
            self.suspend().await;
            Ok(has_ended)
        })
    }

    /// Waits for this rank's operations on `target`, or on all, and returns the first error that any has met.
    pub(crate) async fn finish_operations(&self, win: Win, target: Option<usize>) -> Result<()> {
        let busy = |window: &mut Window| match target {
            Some(target) => window.incomplete.contains_key(&target).then_some(target),
            None => window.incomplete.keys().next().copied(),
        };
        self.wait_for_peers(win, "be reached", busy).await?;
        self.state().window(win)?.error.take().map_or(Ok(()), Err)
    }

    /// Waits as long as `missing` names a rank.
    async fn wait_for_peers(
        &self,
        win: Win,
        verb: &str,
        missing: impl Fn(&mut Window) -> Option<usize>,
    ) -> Result<()> {
        self.wait_while(|world| {
            let Some(peer) = missing(world.window(win)?) else { return Ok(None) };
            let what = format!("for rank {} to {verb}", world.member(win, peer)?);
            Ok(Some((world.resolve::<WinState>(win.0)?, what)))
        })
        .await
    }

    pub(super) async fn wait_while(
        &self,
        obstacle: impl Fn(&mut World) -> Result<Option<Obstacle>>,
    ) -> Result<()> {
        loop {
            self.suspend().await;
            let mut world = self.state();
            let task = world.tasks.current;
            world.catch_up();
            world.windows.waits.remove(&task);
            let Some((side, what)) = obstacle(&mut world)? else { return Ok(()) };
            world.side_by_id(side)?.watchers.push(task);
            world.windows.waits.insert(task, what);
            world.block();
        }
    }
}

impl World {
    pub(super) fn wake_watchers(&mut self, side: ObjectId) {
        self.polling.note_progress();
        let watchers = self.side_by_id(side).map(|side| std::mem::take(&mut side.watchers));
        watchers.into_iter().flatten().for_each(|task| self.unblock(task));
    }

    fn ranks_in_window(&mut self, group: Group, win: Win) -> Result<Vec<usize>> {
        let comm = self.window(win)?.comm;
        let all = self.local_members(comm)?;
        self.members(group)?.iter().map(|member| all.rank_of(member).ok_or(Error::Group)).collect()
    }

    fn hold_for_epoch(&mut self, group: Group, win: Win) -> Result<Ref> {
        self.acquire::<GroupState>(group.0, self.cache_holder(Subject::Win(win)))
    }

    fn end_access(&mut self, win: Win) -> Result<()> {
        let access = &mut self.window(win)?.access;
        let AccessEpoch::Started { group, targets } = access else { return Err(Error::RmaSync) };
        let (group, targets) = (*group, std::mem::take(targets));
        *access = AccessEpoch::None;
        self.release(Kind::Group, group);
        targets.into_iter().try_for_each(|target| self.signal(win, target, Action::Complete))
    }

    /// Ends the exposure epoch if every origin has completed, and says whether it did.
    fn end_exposure(&mut self, win: Win) -> Result<bool> {
        let exposure = &mut self.window(win)?.exposure;
        exposure.as_ref().ok_or(Error::RmaSync)?;
        let group = exposure.take_if(|exposure| exposure.origins.is_empty()).map(|exposure| exposure.group);
        self.release(Kind::Group, group);
        Ok(group.is_some())
    }
}
