//! The tasks of a front end whose programs run beside the simulator. A rank in memory never does, so these stand in.

use std::cell::RefCell;
use std::rc::Rc;

use smpi_core::front_end::{FrontEnd, Parked, Work};
use smpi_core::{Buf, Outcome, Rank, Result, Sim, SimError};
use smpi_leakcheck::{Case, Expect, Run};

const STEPS: usize = 32;

type Absent = RefCell<Option<(Rank, Parked)>>;

pub(super) fn cases() -> Vec<Case> {
    vec![Case::new("front_end/tasks", |_| vec![Run::new(format!("steps={STEPS}"), tasks).in_snapshot(true)])]
}

fn tasks(sim: Sim, expect: &Expect) -> Result<Outcome, SimError> {
    let absent = Rc::new(Absent::default());
    let turns = RefCell::new(Vec::with_capacity(4));
    let outcome = sim.ranks(2).run(async |rank| {
        let front_end = FrontEnd(rank);
        turns.borrow_mut().push(rank.index());
        front_end.yield_now().await;
        turns.borrow_mut().push(rank.index());
        let returning = Rc::downgrade(&absent);
        front_end.set_last_resort(move || {
            let (rank, task) = returning.upgrade()?.take()?;
            Some(Box::pin(async move { FrontEnd(&rank).unpark(task) }) as Work)
        });
        for _ in 0..STEPS {
            step(rank, &absent).await?;
            rank.checkpoint().await;
        }
        if rank.index() == 0 {
            go_absent(rank, &absent).await;
        }
        Ok(())
    });
    expect.that(*turns.borrow() == [0, 1, 0, 1], "a yield lets the other rank go first");
    outcome
}

/// Rank 1 polls for a message that a further task of rank 0 sends, once only the last resort can bring that rank back.
async fn step(rank: &Rank, absent: &Absent) -> Result<()> {
    if rank.index() == 1 {
        rank.probe(0, 0, rank.world()).await?;
        return rank.recv(Buf::NULL, 0, 0, rank.world()).await.map(drop);
    }
    go_absent(rank, absent).await;
    let thread = rank.clone();
    FrontEnd(rank).spawn(Box::pin(async move {
        thread.send(Buf::NULL, 1, 0, thread.world()).await.expect("the send is valid");
        FrontEnd(&thread).settle().await;
    }));
    Ok(())
}

async fn go_absent(rank: &Rank, absent: &Absent) {
    absent.replace(Some((rank.clone(), FrontEnd(rank).park())));
    FrontEnd(rank).settle().await;
}
