//! The order of finalize.

use smpi_core::{Check, Error, Info, Kind, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::Log;
use super::attributes::counting_key;

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("finalize/order").once().case(order),
        Scenario::new("finalize/blocking_callback").once().case(blocking_callback),
        Scenario::new("finalize/failing_callback").once().case(failing_callback),
    ]
}

async fn order(rank: &Rank, expect: &Expect) -> Result<()> {
    let deleted = Log::new();
    for (value, comm) in (0..).zip([rank.world(), rank.comm_self(), rank.comm_self(), rank.comm_self()]) {
        let key = counting_key(rank, &deleted)?;
        rank.comm_set_attr(comm, key, value)?;
        rank.comm_free_keyval(key)?;
    }
    rank.finalize().await?;
    expect.equal(deleted.take(), [3, 2, 1, 0]);
    expect.that(rank.is_finalized(), "the rank is finalized");
    expect.equal(rank.finalize().await, Err(Error::Other));
    expect.finding_on_next_line(Check::Misuse, Kind::Comm);
    expect.equal(rank.barrier(rank.world()).await, Err(Error::Comm));
    Ok(())
}

/// The window would leak if the end of the rank's body did not run the callback.
async fn blocking_callback(rank: &Rank, _: &Expect) -> Result<()> {
    let (_, win) = rank.win_allocate(8, 1, Info::NULL, rank.world()).await?;
    let key = rank.comm_create_keyval(
        async |_, _, _, _| Ok(None),
        async move |rank, _, key, _| {
            if rank.is_finalized() {
                return Err(Error::Other);
            }
            rank.barrier(rank.world()).await?;
            rank.win_free(win).await?;
            rank.comm_free_keyval(key)
        },
    )?;
    rank.comm_set_attr(rank.comm_self(), key, 0)
}

async fn failing_callback(rank: &Rank, expect: &Expect) -> Result<()> {
    let deleted = Log::new();
    let failing = rank.comm_create_keyval(async |_, _, _, _| Ok(None), async |_, _, _, _| Err(Error::Arg))?;
    for key in [counting_key(rank, &deleted)?, failing] {
        rank.comm_set_attr(rank.comm_self(), key, 1)?;
        rank.comm_free_keyval(key)?;
    }
    expect.equal(rank.finalize().await, Err(Error::Arg));
    expect.equal(deleted.take(), [1]);
    Ok(())
}
