//! Windows, through every sort of epoch and operation.

use smpi_core::{Array, Flavor, Info, Lock, Op, PROC_NULL, Rank, Remote, Result, Win};
use smpi_leakcheck::{Case, Expect};

use super::{repeat, scenario};
use crate::cases::objects::group_of;
use crate::cases::objects::windows::cell;
use crate::cases::ring::Ring;

/// Ways to synchronize. Each has a run of its own, since one may clear what another leaves.
#[derive(Clone, Copy, Debug)]
enum Epochs {
    Fence,
    PostStart,
    Lock,
    LockAll,
    /// A single one for all the steps.
    Endless,
}

pub(super) fn cases() -> Vec<Case> {
    let epochs = [Epochs::Fence, Epochs::PostStart, Epochs::Lock, Epochs::LockAll, Epochs::Endless];
    let flavors = [Flavor::Create, Flavor::Allocate, Flavor::Shared, Flavor::Dynamic];
    vec![
        scenario("win_epochs").case_for_each(epochs, in_epochs),
        scenario("win_flavors").hosts([0]).case_for_each(flavors, of_flavor),
    ]
}

/// A rank's access to six integers on its right neighbour.
struct Origin<'a> {
    ring: Ring<'a>,
    win: Win,
    operands: Array<i32>,
    results: Array<i32>,
}

impl<'a> Origin<'a> {
    async fn new(rank: &'a Rank, win: Win) -> Result<Origin<'a>> {
        Ok(Origin {
            ring: Ring::new(rank).await?,
            win,
            operands: rank.array(&[1, 1]),
            results: rank.array(&[0; 4]),
        })
    }

    /// Adds two to integer 3.
    fn operate(&self) -> Result<()> {
        let (rank, to, win, one) =
            (self.ring.rank, self.ring.right, self.win, self.operands.buf().slice(..1));
        let result = |index| self.results.buf().slice(index..=index);
        rank.put(self.operands.buf(), Remote::new(to, 0, 1, self.ring.vector), win)?;
        rank.put(one, cell(PROC_NULL, 0), win)?;
        rank.get(result(0), cell(to, 1), win)?;
        rank.accumulate(one, cell(to, 3), Op::SUM, win)?;
        rank.fetch_and_op(one, result(1), cell(to, 3), Op::SUM, win)?;
        rank.get_accumulate(one, result(2), cell(to, 4), Op::MAX, win)?;
        rank.compare_and_swap(one, self.operands.buf().slice(1..), result(3), cell(to, 5), win)
    }

    /// As `operate`, with all that only a lock allows.
    async fn operate_under_lock(&self) -> Result<()> {
        let (rank, to, win, one) =
            (self.ring.rank, self.ring.right, self.win, self.operands.buf().slice(..1));
        let result = self.results.buf().slice(..1);
        rank.wait(&mut rank.rput(one, cell(to, 0), win)?).await?;
        rank.win_flush_local(to, win).await?;
        rank.wait(&mut rank.rget(result, cell(to, 1), win)?).await?;
        rank.win_flush_local_all(win).await?;
        rank.wait(&mut rank.raccumulate(one, cell(to, 4), Op::MAX, win)?).await?;
        rank.wait(&mut rank.rget_accumulate(one, result, cell(to, 4), Op::MAX, win)?).await?;
        rank.win_flush_all(win).await?;
        rank.win_sync(win).await?;
        self.operate()?;
        rank.win_flush(to, win).await
    }

    async fn operate_in(&self, epochs: Epochs, step: i32) -> Result<()> {
        let (Ring { rank, comm, left, right, .. }, win) = (&self.ring, self.win);
        match epochs {
            Epochs::Fence => {
                rank.win_fence(win).await?;
                self.operate()?;
                if step % 2 == 0 { rank.win_fence(win).await } else { rank.win_fence_last(win).await }
            }
            Epochs::PostStart => {
                let (origins, targets) =
                    (group_of(rank, *comm, &[*left])?, group_of(rank, *comm, &[*right])?);
                rank.win_post(origins, win)?;
                rank.win_start(targets, win).await?;
                rank.group_free(origins).and(rank.group_free(targets))?;
                self.operate()?;
                rank.win_complete(win).await?;
                while step % 2 == 0 && !rank.win_test(win).await? {}
                if step % 2 == 0 { Ok(()) } else { rank.win_wait(win).await }
            }
            Epochs::Lock => {
                // All ranks want this one, so they queue for it.
                rank.win_lock(Lock::Exclusive, 0, win).await?;
                rank.win_unlock(0, win).await?;
                rank.win_lock(Lock::Shared, *right, win).await?;
                rank.win_lock(Lock::Shared, PROC_NULL, win).await?;
                self.operate_under_lock().await?;
                rank.win_unlock(PROC_NULL, win).await?;
                rank.win_unlock(*right, win).await
            }
            Epochs::LockAll => {
                rank.win_lock_all(win).await?;
                self.operate_under_lock().await?;
                rank.win_unlock_all(win).await
            }
            Epochs::Endless => self.operate_under_lock().await,
        }
    }

    async fn free(self) -> Result<()> {
        self.ring.rank.win_free(self.win).await?;
        self.ring.free()
    }
}

async fn in_epochs(rank: &Rank, expect: &Expect, epochs: Epochs) -> Result<()> {
    let memory = rank.array(&[0; 6]);
    let win = rank.win_create(memory.buf(), 4, Info::NULL, rank.world()).await?;
    let (origin, is_endless) = (Origin::new(rank, win).await?, matches!(epochs, Epochs::Endless));
    if is_endless {
        rank.win_lock_all(win).await?;
    }
    repeat(rank, async |step| origin.operate_in(epochs, step).await).await?;
    if is_endless {
        rank.win_unlock_all(win).await?;
    }
    origin.free().await?;
    expect.equal(memory.to_vec()[3], 2 * super::STEPS);
    Ok(())
}

async fn of_flavor(rank: &Rank, expect: &Expect, flavor: Flavor) -> Result<()> {
    let (own, passing, info, world) =
        (rank.array(&[0; 8]), rank.array(&[0]), rank.info_create()?, rank.world());
    let win = match flavor {
        Flavor::Create => rank.win_create(own.buf(), 4, info, world).await?,
        Flavor::Allocate => rank.win_allocate(24, 4, info, world).await?.1,
        Flavor::Shared => rank.win_allocate_shared(24, 4, info, world).await?.1,
        _ => rank.win_create_dynamic(info, world).await?,
    };
    if flavor == Flavor::Dynamic {
        rank.win_attach(win, own.buf(), 0)?;
    }
    let origin = Origin::new(rank, win).await?;
    repeat(rank, async |step| {
        rank.info_set(info, "accumulate_ordering", &step.to_string())?;
        rank.win_set_info(win, info)?;
        rank.info_free(rank.win_get_info(win)?)?;
        rank.group_free(rank.win_get_group(win)?)?;
        rank.win_set_name(win, &step.to_string())?;
        expect.equal(rank.win_exposed(win)?.flavor, flavor);
        if flavor == Flavor::Shared {
            expect.equal(rank.win_shared_query(win, 1)?.memory.bytes(), 24);
        } else if flavor == Flavor::Dynamic {
            let address = 1000 + i64::from(step);
            rank.win_attach(win, passing.buf(), address).and_then(|()| rank.win_detach(win, address))?;
        }
        for epochs in [Epochs::Fence, Epochs::PostStart, Epochs::Lock] {
            origin.operate_in(epochs, step).await?;
        }
        Ok(())
    })
    .await?;
    rank.info_free(info)?;
    origin.free().await
}
