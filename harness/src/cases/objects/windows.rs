//! The four sorts of window, and their memory.

use smpi_core::{
    Buf, Check, Datatype, Error, Flavor, Info, Kind, Lock, PROC_NULL, Rank, Remote, Result, Win,
};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::members_of;

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("rma/allocate").case(allocate),
        Scenario::new("rma/allocate_shared").ranks([2, 4]).hosts([0]).case(allocate_shared),
        Scenario::new("rma/dynamic").case(dynamic),
        Scenario::new("error/win_arguments").ranks([2]).case(arguments),
        Scenario::new("error/win_out_of_memory").hosts([0]).case(out_of_memory),
        Scenario::new("error/win_memory_freed").ranks([1, 2]).case(memory_freed),
    ]
}

/// A window of `length` integers on each rank, all zero.
pub(super) async fn integers(rank: &Rank, length: usize) -> Result<(Buf, Win)> {
    rank.win_allocate(4 * length, 4, Info::NULL, rank.world()).await
}

/// The integer at `index` on `rank`.
pub(crate) fn cell(rank: usize, index: i64) -> Remote {
    Remote::new(rank, index, 1, Datatype::I32)
}

/// The ranks are in reverse order, and each has a unit of its own.
async fn allocate(rank: &Rank, expect: &Expect) -> Result<()> {
    let (own, size) = (rank.index(), rank.size());
    let comm = rank.comm_split(rank.world(), Some(0), -(own as i32)).await?.ok_or(Error::Comm)?;
    let (memory, win) = rank.win_allocate(16, 4 * (own + 1), Info::NULL, comm).await?;
    rank.comm_free(comm)?;
    let exposed = rank.win_exposed(win)?;
    expect.equal((exposed.memory, exposed.unit, exposed.flavor), (memory, 4 * (own + 1), Flavor::Allocate));
    expect.equal(members_of(rank, rank.win_get_group(win)?)?, (0..size).rev().collect::<Vec<_>>());
    rank.win_fence(win).await?;
    rank.put(rank.array(&[own as i32 + 1]).buf(), cell(own, 1), win)?;
    rank.win_fence(win).await?;
    let mut expected = [0; 4];
    expected[own + 1] = (size - own) as i32;
    expect.equal(rank.load::<i32>(memory)?, expected);
    rank.win_free(win).await
}

/// Rank `r` has `r` integers, and the last rank watches for rank 0's store.
async fn allocate_shared(rank: &Rank, expect: &Expect) -> Result<()> {
    let (own, last) = (rank.index(), rank.size() - 1);
    let (memory, win) = rank.win_allocate_shared(4 * own, 4, Info::NULL, rank.world()).await?;
    let (lowest, highest) =
        (rank.win_shared_query(win, PROC_NULL)?.memory, rank.win_shared_query(win, last)?.memory);
    expect.equal((lowest.bytes(), highest.bytes()), (4, 4 * last));
    rank.win_lock_all(win).await?;
    if own == 0 {
        let total = last * (last + 1) / 2;
        rank.store(lowest.typed(total, Datatype::I32), &(1..=total as i32).collect::<Vec<_>>())?;
    }
    while own == last && rank.load::<i32>(memory)?[0] == 0 {
        rank.win_sync(win).await?;
    }
    rank.win_unlock_all(win).await?;
    rank.barrier(rank.world()).await?;
    expect
        .equal(rank.load::<i32>(memory)?, ((own * own - own) as i32 / 2 + 1..).take(own).collect::<Vec<_>>());
    rank.win_free(win).await
}

async fn dynamic(rank: &Rank, expect: &Expect) -> Result<()> {
    let win = rank.win_create_dynamic(Info::NULL, rank.world()).await?;
    let (low, high, data) = (rank.array(&[0; 2]), rank.array(&[0; 2]), rank.array(&[5]));
    rank.win_attach(win, low.buf(), 1000)?;
    expect.equal(rank.win_attach(win, high.buf(), 1004), Err(Error::RmaAttach));
    rank.win_attach(win, high.buf(), 1008)?;
    rank.win_detach(win, 1000)?;
    expect.equal(rank.win_detach(win, 1000), Err(Error::Base));
    let right = (rank.index() + 1) % rank.size();
    rank.win_fence(win).await?;
    rank.put(data.buf(), cell(right, 1012), win)?;
    expect.equal(
        [1000, 1013].map(|address| rank.put(data.buf(), cell(right, address), win)),
        [Err(Error::RmaRange); 2],
    );
    rank.win_fence(win).await?;
    expect.equal([low.to_vec(), high.to_vec()], [[0, 0], [0, 5]]);
    rank.win_free(win).await
}

async fn arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let world = rank.world();
    expect.equal(rank.win_create(Buf::NULL, 0, Info::NULL, world).await, Err(Error::Disp));
    expect.equal(rank.win_allocate_shared(4, 1, Info::NULL, world).await, Err(Error::RmaShared));
    expect.equal([rank.win_fence(Win::NULL).await, rank.win_free(Win::NULL).await], [Err(Error::Win); 2]);
    let (memory, win) = integers(rank, 1).await?;
    expect.equal(rank.win_attach(win, Buf::NULL, 0), Err(Error::RmaFlavor));
    expect.equal(rank.win_shared_query(win, 0), Err(Error::RmaFlavor));
    expect.equal(rank.free_mem(memory), Err(Error::Base));
    rank.win_free(win).await?;
    expect.finding_on_next_line(Check::Misuse, Kind::Win);
    expect.equal(rank.win_free(win).await, Err(Error::Win));
    Ok(())
}

/// One rank asks for too much, and no rank gets a window.
async fn out_of_memory(rank: &Rank, expect: &Expect) -> Result<()> {
    let bytes = if rank.index() == rank.size() - 1 { usize::MAX } else { 8 };
    expect.equal(rank.win_allocate(bytes, 1, Info::NULL, rank.world()).await, Err(Error::NoMemory));
    expect.equal(rank.win_allocate_shared(bytes, 1, Info::NULL, rank.world()).await, Err(Error::NoMemory));
    Ok(())
}

async fn memory_freed(rank: &Rank, expect: &Expect) -> Result<()> {
    let win = rank.win_create(rank.array(&[0]).buf(), 4, Info::NULL, rank.world()).await?;
    let data = rank.array(&[1]);
    rank.win_lock(Lock::Shared, 0, win).await?;
    rank.barrier(rank.world()).await?;
    expect.finding_on_next_line(Check::Misuse, Kind::Buffer);
    rank.put(data.buf(), cell(0, 0), win)?;
    expect.equal(rank.win_unlock(0, win).await, Err(Error::Buffer));
    rank.win_free(win).await
}
