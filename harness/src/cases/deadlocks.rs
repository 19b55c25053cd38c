//! Runs that cannot end, in each way that a report describes, and a long poll that only looks like one.

use smpi_core::{ANY_SOURCE, ANY_TAG, Buf, Check, Kind, Place, Rank, Result, SendMode};
use smpi_leakcheck::{Case, Expect, Run, Scenario};

pub(super) fn cases() -> Vec<Case> {
    let scenario = |name| Scenario::new(name).ranks([2]).once().fixed_schedule();
    vec![
        scenario("planted/deadlock_in_waitall").case(in_waitall),
        Case::new("planted/deadlock_step_limit", |_| vec![step_limit()]),
        scenario("p2p/long_poll").settings("smpi/poll-limit:2 smpi/grow-injected-times:no").case(long_poll),
    ]
}

async fn in_waitall(rank: &Rank, expect: &Expect) -> Result<()> {
    let world = rank.world();
    if rank.index() == 1 {
        return Ok(());
    }
    let mut requests = [
        rank.isend_with(SendMode::Synchronous, Buf::NULL, 1, 0, world)?,
        rank.irecv(Buf::NULL, ANY_SOURCE, ANY_TAG, world)?,
        rank.ibarrier(world)?,
    ];
    // The barrier's own task is blocked too, so the findings have several lines.
    expect.finding_at(Place::default(), Check::Deadlock, Kind::Request);
    rank.wait_all(&mut requests).await?;
    Ok(())
}

fn step_limit() -> Run {
    let run = Run::new("ranks=1", |sim, expect| {
        expect.finding_at(Place::default(), Check::Deadlock, Kind::Request);
        sim.step_limit(100).run(async |rank| {
            loop {
                rank.sleep(1.0).await;
            }
        })
    });
    run.in_snapshot(true)
}

/// Far past the poll limit, but the sender is only asleep.
async fn long_poll(rank: &Rank, expect: &Expect) -> Result<()> {
    if rank.index() == 0 {
        rank.sleep(0.1).await;
        return rank.send(Buf::NULL, 1, 0, rank.world()).await;
    }
    let (mut request, mut polls) = (rank.irecv(Buf::NULL, 0, 0, rank.world())?, 0);
    while rank.test(&mut request).await?.is_none() {
        polls += 1;
    }
    expect.that((200..1000).contains(&polls), "the pauses grow with the clock");
    Ok(())
}
