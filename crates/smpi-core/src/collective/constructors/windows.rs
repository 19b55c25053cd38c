//! The collective calls on windows: the constructors, which return a handle for [`Rank::win_free`], and the fence.

use super::agreement::Purpose;
use crate::collective::{Barrier, CollectiveCall};
use crate::ledger::CallName;
use crate::mpi::{Subject, WinState};
use crate::{Buf, Comm, Error, Exposed, Flavor, Info, Kind, Rank, Result, Win};

/// Displacements into a rank's side count in its `unit` of bytes. A new window returns its errors.
impl Rank {
    /// `MPI_Win_create`. The memory stays the program's.
    #[track_caller]
    pub fn win_create(
        &self,
        memory: Buf,
        unit: usize,
        info: Info,
        comm: Comm,
    ) -> impl Future<Output = Result<Win>> {
        self.win_create_as(Flavor::Create, memory, unit, info, comm)
    }

    /// `MPI_Win_create_dynamic`.
    #[track_caller]
    pub fn win_create_dynamic(&self, info: Info, comm: Comm) -> impl Future<Output = Result<Win>> {
        self.win_create_as(Flavor::Dynamic, Buf::NULL, 1, info, comm)
    }

    /// Any constructor, for a front end that allocates the memory itself.
    #[track_caller]
    pub fn win_create_as(
        &self,
        flavor: Flavor,
        memory: Buf,
        unit: usize,
        info: Info,
        comm: Comm,
    ) -> impl Future<Output = Result<Win>> {
        self.blocking_call(constructor(flavor), comm, async move {
            self.build_window(Exposed::new(memory, unit, flavor), info, comm, async |_, _| Ok(()))
                .await
                .map(|built| built.1)
        })
    }

    /// `MPI_Win_allocate`: a window and its zeroed memory, which ends with it.
    #[track_caller]
    pub fn win_allocate(
        &self,
        bytes: usize,
        unit: usize,
        info: Info,
        comm: Comm,
    ) -> impl Future<Output = Result<(Buf, Win)>> {
        let allocate = async move |_: &CollectiveCall, win| self.state().allocate_window_memory(win, bytes);
        let exposed = Exposed::new(Buf::NULL, unit, Flavor::Allocate);
        self.blocking_call(
            constructor(exposed.flavor),
            comm,
            self.build_window(exposed, info, comm, allocate),
        )
    }

    /// `MPI_Win_allocate_shared`, among ranks on one host. Their memory is contiguous, in rank order.
    #[track_caller]
    pub fn win_allocate_shared(
        &self,
        bytes: usize,
        unit: usize,
        info: Info,
        comm: Comm,
    ) -> impl Future<Output = Result<(Buf, Win)>> {
        let allocate = async move |call: &CollectiveCall, win| {
            let sizes = call.share(&[bytes.try_into().unwrap_or(i64::MAX)]).await?;
            let total = |sizes: &[i64]| sizes.iter().copied().fold(0, i64::saturating_add);
            let whole =
                (call.rank() == 0).then(|| self.state().allocate_window_memory(win, total(&sizes) as usize));
            call.barrier(Barrier).await;
            whole.transpose()?;
            self.state().share_window_memory(win, total(&sizes[..call.rank()]), bytes)
        };
        let exposed = Exposed::new(Buf::NULL, unit, Flavor::Shared);
        self.blocking_call(
            constructor(exposed.flavor),
            comm,
            self.build_window(exposed, info, comm, allocate),
        )
    }

    /// `MPI_Win_fence`.
    #[track_caller]
    pub fn win_fence(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_fence", win, self.fence(win, false))
    }

    /// `MPI_Win_fence` with `MPI_MODE_NOSUCCEED`: no operation may follow it.
    #[track_caller]
    pub fn win_fence_last(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_fence", win, self.fence(win, true))
    }

    /// `MPI_Win_free`, with no epoch open. Its attributes are deleted first; if a callback fails, it is not freed.
    #[track_caller]
    pub fn win_free(&self, win: Win) -> impl Future<Output = Result<()>> {
        self.blocking_call(&"MPI_Win_free", win, async move {
            self.state().check_free::<WinState>(win.0)?;
            self.state().window(win)?.check_no_epoch()?;
            self.delete_attributes(Subject::Win(win)).await?;
            // A callback may have opened one.
            self.state().window(win)?.check_no_epoch()?;
            let synchronized = self.synchronize(win, Purpose::FreeWindow).await;
            self.state().release(Kind::Win, win.0);
            synchronized
        })
    }

    /// Creates every rank's side, or none if `furnish` fails on any.
    async fn build_window<T>(
        &self,
        exposed: Exposed,
        info: Info,
        comm: Comm,
        furnish: impl AsyncFn(&CollectiveCall, Win) -> Result<T>,
    ) -> Result<(T, Win)> {
        let members = self.state().intra_members(comm)?;
        let hints = self.state().hints_in(info)?;
        let host_of = |rank: u32| self.state().ranks[rank as usize].host;
        // Memory that a front end brings is shared already, whatever the simulated hosts are.
        if exposed.flavor == Flavor::Shared
            && exposed.memory.block().is_none()
            && members.iter().any(|member| host_of(member) != host_of(self.index() as u32))
        {
            return Err(Error::RmaShared);
        }
        if exposed.unit == 0 {
            return Err(Error::Disp);
        }
        let build = async |call: &CollectiveCall| {
            let context = call.agree_on_context().await?;
            let win = self.state().create_window(comm, context, exposed, &hints)?;
            let furnished = furnish(call, win).await;
            let is_whole = call.share(&[furnished.is_ok().into()]).await.is_ok_and(|all| !all.contains(&0));
            let built =
                furnished.and_then(|value| if is_whole { Ok((value, win)) } else { Err(Error::NoMemory) });
            built.inspect_err(|_| self.state().release(Kind::Win, win.0))
        };
        self.together(comm, Purpose::Window, build).await
    }

    async fn fence(&self, win: Win, is_last: bool) -> Result<()> {
        self.state().window(win)?.check_fence()?;
        let synchronized = self.synchronize(win, Purpose::Fence).await;
        self.state().window(win)?.pass_fence(is_last);
        synchronized
    }

    /// Waits until every rank's operations have ended.
    async fn synchronize(&self, win: Win, purpose: Purpose) -> Result<()> {
        let finished = self.finish_operations(win, None).await;
        let comm = self.state().window(win)?.comm;
        let barrier = async |call: &CollectiveCall| {
            call.barrier(Barrier).await;
            finished
        };
        self.together(comm, purpose, barrier).await
    }
}

fn constructor(flavor: Flavor) -> CallName {
    match flavor {
        Flavor::Create => &"MPI_Win_create",
        Flavor::Allocate => &"MPI_Win_allocate",
        Flavor::Shared => &"MPI_Win_allocate_shared",
        Flavor::Dynamic => &"MPI_Win_create_dynamic",
    }
}
