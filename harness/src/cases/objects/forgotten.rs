//! A forgotten free of each kind is one finding, at the line that returned the handle, whatever the object holds.

use smpi_core::Check::Leak;
use smpi_core::{ANY_SOURCE, Datatype, Error, Info, Kind, Lock, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::Log;
use super::attributes::counting_key;
use super::windows::{cell, integers};

pub(super) fn cases() -> Vec<Case> {
    let scenario = |kind| Scenario::new(format!("forgotten/{kind}")).ranks([2, 3]).once();
    vec![
        scenario(Kind::Request).case(requests),
        scenario(Kind::Datatype).case(datatypes),
        scenario(Kind::Comm).case(communicators),
        scenario(Kind::Group).case(groups),
        scenario(Kind::Op).case(op),
        scenario(Kind::Win).case(window),
        scenario(Kind::Info).case(infos),
        scenario(Kind::Keyval).case(keyval),
        scenario(Kind::Errhandler).case(errhandlers),
        // A send that waits for its receive would never end.
        scenario(Kind::Message).fixed_schedule().case(message),
        scenario(Kind::Memory).case(memory),
    ]
}

async fn requests(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Leak, Kind::Request);
    let generalized = rank.grequest_start(|_, _| Ok(()), |_| Ok(()), |_, _| Ok(()))?;
    rank.grequest_complete(generalized)?;
    expect.finding_on_next_line(Leak, Kind::Request);
    let (copy, _) = rank.comm_idup(rank.world())?;
    let (_, win) = integers(rank, 1).await?;
    rank.win_lock(Lock::Shared, rank.index(), win).await?;
    let data = rank.array(&[1]);
    expect.finding_on_next_line(Leak, Kind::Request);
    let _ = rank.rput(data.buf(), cell(rank.index(), 0), win)?;
    rank.win_unlock(rank.index(), win).await?;
    rank.win_free(win).await?;
    rank.comm_free(copy)
}

async fn datatypes(rank: &Rank, expect: &Expect) -> Result<()> {
    let child = rank.type_contiguous(2, Datatype::I32)?;
    expect.finding_on_next_line(Leak, Kind::Datatype);
    let parent = rank.type_create_hindexed_block(1, &[0, 16], child)?;
    expect.finding_on_next_line(Leak, Kind::Datatype);
    rank.type_get_contents(parent)?;
    rank.type_free(child)
}

async fn communicators(rank: &Rank, expect: &Expect) -> Result<()> {
    let (world, own) = (rank.world(), rank.index());
    expect.finding_on_next_line(Leak, Kind::Comm);
    let ring = rank.cart_create(world, &[(rank.size(), true)]).await?.ok_or(Error::Comm)?;
    let key = counting_key(rank, &Log::new())?;
    let errhandler = rank.comm_create_errhandler(|_, _, _| ())?;
    rank.comm_set_attr(ring, key, 1)?;
    rank.comm_set_errhandler(ring, errhandler)?;
    if own < 2 {
        expect.finding_on_next_line(Leak, Kind::Comm);
        rank.intercomm_create((rank.comm_self(), 0), (world, 1 - own), 0).await?;
    }
    rank.comm_free_keyval(key)?;
    rank.errhandler_free(errhandler)
}

async fn groups(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Leak, Kind::Group);
    let all = rank.comm_group(rank.world())?;
    expect.finding_on_next_line(Leak, Kind::Group);
    rank.group_range_excl(all, &[(0, 0, 1)])?;
    let (_, win) = integers(rank, 1).await?;
    expect.finding_on_next_line(Leak, Kind::Group);
    rank.win_get_group(win)?;
    rank.win_free(win).await
}

async fn op(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Leak, Kind::Op);
    rank.op_create(true, |_: &[i32], _| ()).map(drop)
}

async fn window(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = rank.comm_dup(rank.world()).await?;
    expect.finding_on_next_line(Leak, Kind::Win);
    rank.win_allocate(64, 1, Info::NULL, comm).await?;
    rank.comm_free(comm)
}

async fn infos(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Leak, Kind::Info);
    rank.comm_set_info(rank.world(), rank.info_create()?)?;
    expect.finding_on_next_line(Leak, Kind::Info);
    rank.comm_get_info(rank.world()).map(drop)
}

async fn keyval(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Leak, Kind::Keyval);
    let key = rank.comm_create_keyval(async |_, _, _, _| Ok(None), async |_, _, _, _| Ok(()))?;
    rank.comm_set_attr(rank.world(), key, 1)
}

async fn errhandlers(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Leak, Kind::Errhandler);
    rank.comm_get_errhandler(rank.world())?;
    expect.finding_on_next_line(Leak, Kind::Errhandler);
    let errhandler = rank.comm_create_errhandler(|_, _, _| ())?;
    rank.comm_set_errhandler(rank.world(), errhandler)
}

async fn message(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = rank.comm_dup(rank.world()).await?;
    let data = rank.alloc_mem(4, Info::NULL)?;
    rank.send(data, (rank.index() + 1) % rank.size(), 0, comm).await?;
    expect.finding_on_next_line(Leak, Kind::Message);
    let _ = rank.mprobe(ANY_SOURCE, 0, comm).await?;
    rank.free_mem(data)?;
    rank.comm_free(comm)
}

async fn memory(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.finding_on_next_line(Leak, Kind::Memory);
    rank.alloc_mem(100, Info::NULL).map(drop)
}
