//! What only a platform of the user's can bring: a host's own overheads, and hosts with no route between them.

use smpi_core::{Buf, Datatype, Info, Platform, Rank, Remote, Result, Sim, SimError};
use smpi_leakcheck::{Case, Run};

/// `a` reaches both of the others, and they do not reach each other.
const STAR: &str = "<platform version='4.1'><zone id='star' routing='Full'>
    <host id='a' speed='1Gf'><prop id='smpi/os' value='0:5:0'/></host>
    <host id='b' speed='1Gf'/><host id='c' speed='1Gf'/>
    <link id='wire' bandwidth='1GBps' latency='1us'/>
    <route src='a' dst='b'><link_ctn id='wire'/></route>
    <route src='a' dst='c'><link_ctn id='wire'/></route>
</zone></platform>";

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::new("p2p/host_overheads", |_| vec![host_overheads()]),
        Case::new("error/no_route", |_| vec![no_route("send", send), no_route("put", put)]),
    ]
}

fn on_star(sim: Sim) -> Result<Sim, SimError> {
    Ok(sim.platform(Platform::from_xml("star.xml", STAR)?))
}

fn host_overheads() -> Run {
    let run = Run::new("ranks=3", |sim, expect| {
        let outcome = on_star(sim)?.run(async |rank| send(rank, (0, 1)).await)?;
        expect.that((5.0..5.1).contains(&outcome.simulated_seconds), "the sender pays its host's overhead");
        Ok(outcome)
    });
    run.in_snapshot(true)
}

/// The run that is refused must leave the heap clean. The one along a route gives the figures.
fn no_route(name: &str, transfer: impl AsyncFn(&Rank, (usize, usize)) -> Result<()> + 'static) -> Run {
    let run = Run::new(name, move |sim, expect| {
        let sim = on_star(sim)?;
        let refusal = sim.run(async |rank| transfer(rank, (1, 2)).await).err().map(|error| error.to_string());
        expect.that(refusal.is_some_and(|text| text.contains("no route from b to c")), "the hosts are named");
        sim.run(async |rank| transfer(rank, (1, 0)).await)
    });
    run.in_snapshot(true)
}

async fn send(rank: &Rank, (from, to): (usize, usize)) -> Result<()> {
    if rank.index() == from {
        rank.send(Buf::NULL, to, 0, rank.world()).await?;
    } else if rank.index() == to {
        rank.recv(Buf::NULL, from, 0, rank.world()).await?;
    }
    Ok(())
}

async fn put(rank: &Rank, (from, to): (usize, usize)) -> Result<()> {
    let (value, (_, win)) = (rank.array(&[1]), rank.win_allocate(4, 4, Info::NULL, rank.world()).await?);
    rank.win_lock_all(win).await?;
    if rank.index() == from {
        rank.put(value.buf(), Remote::new(to, 0, 1, Datatype::I32), win)?;
    }
    rank.win_unlock_all(win).await?;
    rank.win_free(win).await
}
