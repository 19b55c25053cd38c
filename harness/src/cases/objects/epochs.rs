//! Epochs: what each allows, who waits for whom, and what a rank that stops early leaves.

use smpi_core::{Check, Error, Group, Info, Kind, Lock, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::group_of;
use super::windows::{cell, integers};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("rma/post_start").case_for_each(["wait", "test"], post_start),
        Scenario::new("rma/exclusive_lock").ranks([1, 4]).case(exclusive_lock),
        Scenario::new("rma/shared_lock").ranks([3]).case(shared_lock),
        Scenario::new("rma/deadlock_on_lock").ranks([2]).once().case(deadlock_on_lock),
        Scenario::new("rma/deadlock_on_post").ranks([2]).once().case(deadlock_on_post),
        Scenario::new("error/rma_epochs").ranks([2]).case(wrong_epochs),
        Scenario::new("error/rank_gives_up_in_epoch").once().case(gives_up_in_epoch),
    ]
}

async fn post_start(rank: &Rank, expect: &Expect, ending: &str) -> Result<()> {
    let (own, size) = (rank.index(), rank.size());
    let ((memory, win), left, right) = (integers(rank, 1).await?, (own + size - 1) % size, (own + 1) % size);
    let (origins, targets) =
        (group_of(rank, rank.world(), &[left])?, group_of(rank, rank.world(), &[right])?);
    // No put may land before the post.
    rank.sleep(own as f64).await;
    rank.store(memory, &[-1])?;
    rank.win_post(origins, win)?;
    rank.group_free(origins)?;
    rank.win_start(targets, win).await?;
    rank.group_free(targets)?;
    rank.put(rank.array(&[own as i32]).buf(), cell(right, 0), win)?;
    rank.win_complete(win).await?;
    match ending {
        "wait" => rank.win_wait(win).await?,
        _ => while !rank.win_test(win).await? {},
    }
    expect.equal(rank.load::<i32>(memory)?, [left as i32]);
    rank.win_free(win).await
}

/// A read, a pause and a write, which would lose updates without exclusion.
async fn exclusive_lock(rank: &Rank, expect: &Expect) -> Result<()> {
    let ((memory, win), value) = (integers(rank, 1).await?, rank.array(&[0]));
    rank.win_lock(Lock::Exclusive, 0, win).await?;
    rank.get(value.buf(), cell(0, 0), win)?;
    rank.win_flush_local(0, win).await?;
    rank.sleep(1.0).await;
    value.set(&[value.to_vec()[0] + 1]);
    rank.put(value.buf(), cell(0, 0), win)?;
    rank.win_unlock(0, win).await?;
    rank.barrier(rank.world()).await?;
    expect.equal(rank.load::<i32>(memory)?, [if rank.index() == 0 { rank.size() as i32 } else { 0 }]);
    rank.win_free(win).await
}

/// Two ranks hold shared locks at once, and the third waits for both.
async fn shared_lock(rank: &Rank, expect: &Expect) -> Result<()> {
    let (_, win) = integers(rank, 1).await?;
    match rank.index() {
        0 => rank.win_lock_all(win).await?,
        1 => rank.win_lock(Lock::Shared, 0, win).await?,
        _ => {}
    }
    rank.barrier(rank.world()).await?;
    let start = rank.time();
    if rank.index() == 2 {
        rank.win_lock(Lock::Exclusive, 0, win).await?;
        expect.that(rank.time() > start + 19.0, "the shared locks have ended");
    }
    rank.sleep(20.0 / (rank.index() + 1) as f64).await;
    if rank.index() == 0 {
        rank.win_unlock_all(win).await?
    } else {
        rank.win_unlock(0, win).await?
    }
    rank.win_free(win).await
}

async fn deadlock_on_lock(rank: &Rank, expect: &Expect) -> Result<()> {
    let (_, win) = integers(rank, 1).await?;
    rank.win_lock(Lock::Exclusive, rank.index(), win).await?;
    rank.barrier(rank.world()).await?;
    expect.finding_on_next_line(Check::Deadlock, Kind::Win);
    rank.win_lock(Lock::Shared, 1 - rank.index(), win).await
}

async fn deadlock_on_post(rank: &Rank, expect: &Expect) -> Result<()> {
    let ((_, win), other) = (integers(rank, 1).await?, group_of(rank, rank.world(), &[1 - rank.index()])?);
    expect.finding_on_next_line(Check::Deadlock, Kind::Win);
    rank.win_start(other, win).await
}

async fn wrong_epochs(rank: &Rank, expect: &Expect) -> Result<()> {
    const REFUSED: Result<()> = Err(Error::RmaSync);
    let ((_, win), data) = (integers(rank, 1).await?, rank.array(&[0]));
    let put = |target| rank.put(data.buf(), cell(target, 0), win);
    expect.equal([put(0), rank.win_complete(win).await, rank.win_wait(win).await], [REFUSED; 3]);
    expect.equal(
        [rank.win_unlock(0, win).await, rank.win_unlock_all(win).await, rank.win_flush_all(win).await],
        [REFUSED; 3],
    );

    rank.win_lock(Lock::Shared, 0, win).await?;
    expect.equal(
        [put(1), rank.win_lock(Lock::Shared, 0, win).await, rank.win_lock_all(win).await],
        [REFUSED; 3],
    );
    expect.equal(
        [rank.win_flush(1, win).await, rank.win_fence(win).await, rank.win_free(win).await],
        [REFUSED; 3],
    );
    rank.win_unlock(0, win).await?;

    rank.win_post(Group::EMPTY, win)?;
    rank.win_start(Group::EMPTY, win).await?;
    expect.equal(
        [put(0), rank.win_post(Group::EMPTY, win), rank.win_start(Group::EMPTY, win).await],
        [REFUSED; 3],
    );
    rank.win_complete(win).await?;
    expect.equal(rank.win_free(win).await, REFUSED);
    rank.win_wait(win).await?;

    rank.win_fence(win).await?;
    put(rank.index())?;
    rank.wait(&mut rank.rput(data.buf(), cell(rank.index(), 0), win)?).await?;
    expect.equal([rank.win_lock_all(win).await, rank.win_free(win).await], [REFUSED; 2]);
    rank.win_fence_last(win).await?;
    expect.equal([put(0), rank.rput(data.buf(), cell(0, 0), win).map(drop)], [REFUSED; 2]);
    rank.win_free(win).await
}

/// The window is the only leak: the put still ends, and the epoch's group is a part of the window.
async fn gives_up_in_epoch(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Check::Leak, Kind::Win);
    let (_, win) = rank.win_allocate(4, 4, Info::NULL, rank.world()).await?;
    let everyone = rank.win_get_group(win)?;
    rank.win_post(everyone, win)?;
    rank.win_start(everyone, win).await?;
    rank.group_free(everyone)?;
    rank.put(rank.array(&[1]).buf(), cell(rank.index(), 0), win)?;
    expect.failure();
    rank.put(rank.array(&[1]).buf(), cell(0, 1), win)
}
