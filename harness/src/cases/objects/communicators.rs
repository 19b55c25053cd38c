//! The constructors of groups and intracommunicators.

use smpi_core::{Comm, Comparison, Error, Group, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::attributes::counting_key;
use super::{Log, group_of, members_of, sum};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("comm/group_ranges").ranks([6]).case(group_ranges),
        Scenario::new("comm/split").ranks([1, 2, 5]).case(split),
        Scenario::new("comm/split_type").ranks([1, 5]).hosts([0, 1]).case(split_type),
        Scenario::new("comm/create").ranks([3]).case(create),
        Scenario::new("comm/create_group").ranks([3, 4]).case(create_group),
        Scenario::new("comm/idup").case(idup),
        Scenario::new("error/comm_arguments").ranks([2]).case(arguments),
    ]
}

/// Checks that `comm` has these world ranks and carries messages, and frees it.
pub(super) async fn check(rank: &Rank, expect: &Expect, comm: Option<Comm>, members: &[usize]) -> Result<()> {
    expect.equal(comm.is_some(), members.contains(&rank.index()));
    let Some(comm) = comm else { return Ok(()) };
    expect.equal(members_of(rank, rank.comm_group(comm)?)?, members);
    expect.equal(sum(rank, rank.index(), comm).await?, members.iter().sum::<usize>());
    rank.comm_free(comm)
}

async fn group_ranges(rank: &Rank, expect: &Expect) -> Result<()> {
    let all = rank.comm_group(rank.world())?;
    let ranges = [(5, 0, -2), (0, 1, 2)];
    expect.equal(members_of(rank, rank.group_range_incl(all, &ranges)?)?, [5, 3, 1, 0]);
    expect.equal(members_of(rank, rank.group_range_excl(all, &ranges)?)?, [2, 4]);
    expect.equal(rank.group_range_excl(all, &[(0, 5, 1)])?, Group::EMPTY);
    for (range, error) in [
        ((0, 3, 0), Error::Arg),
        ((3, 0, 1), Error::Arg),
        ((0, i64::MAX, 1), Error::Rank),
        ((-1, 0, 1), Error::Rank),
    ] {
        expect.equal(rank.group_range_incl(all, &[range]), Err(error));
    }
    expect.equal(rank.group_range_incl(all, &[(0, 2, 1), (2, 3, 1)]), Err(Error::Rank));
    rank.group_free(all)
}

async fn split(rank: &Rank, expect: &Expect) -> Result<()> {
    let own = rank.index();
    let colour = (own > 0).then_some(own as u32 % 2);
    let part = rank.comm_split(rank.world(), colour, -(own as i32)).await?;
    let members: Vec<_> = (1..rank.size()).rev().filter(|other| other % 2 == own % 2).collect();
    check(rank, expect, part, &members).await
}

async fn split_type(rank: &Rank, expect: &Expect) -> Result<()> {
    let host = rank.comm_split_type(rank.world(), (rank.index() != 2).then_some(0)).await?;
    let is_beside = |&other: &usize| other != 2 && other % 2 == rank.index() % 2;
    check(rank, expect, host, &(0..rank.size()).filter(is_beside).collect::<Vec<_>>()).await
}

async fn create(rank: &Rank, expect: &Expect) -> Result<()> {
    let group = group_of(rank, rank.world(), &[2, 0])?;
    let comm = rank.comm_create(rank.world(), group).await?;
    rank.group_free(group)?;
    check(rank, expect, comm, &[2, 0]).await
}

/// Two groups that overlap use one tag, and rank 3 takes no part at all.
async fn create_group(rank: &Rank, expect: &Expect) -> Result<()> {
    for members in [[0, 1], [2, 1]].iter().filter(|members| members.contains(&rank.index())) {
        let group = group_of(rank, rank.world(), members)?;
        let comm = rank.comm_create_group(rank.world(), group, 7).await?;
        rank.group_free(group)?;
        check(rank, expect, comm, members).await?;
    }
    expect.equal(rank.comm_create_group(rank.world(), Group::EMPTY, 0).await?, None);
    Ok(())
}

async fn idup(rank: &Rank, expect: &Expect) -> Result<()> {
    let parent = rank.comm_dup(rank.world()).await?;
    let key = counting_key(rank, &Log::new())?;
    rank.comm_set_attr(parent, key, 1)?;
    let (first, second) = (rank.comm_idup(parent)?, rank.comm_idup(parent)?);
    rank.comm_set_attr(parent, key, 8)?;
    rank.comm_free_keyval(key)?;
    rank.barrier(parent).await?;
    rank.comm_free(parent)?;
    rank.wait_all(&mut [second.1, first.1]).await?;
    expect.equal(rank.comm_get_attr(first.0, key)?, Some(2));
    expect.equal(rank.comm_compare(first.0, second.0)?, Comparison::Congruent);
    for comm in [first.0, second.0] {
        check(rank, expect, Some(comm), &(0..rank.size()).collect::<Vec<_>>()).await?;
    }
    Ok(())
}

async fn arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let (world, all) = (rank.world(), rank.comm_group(rank.world())?);
    expect.equal(rank.comm_dup(Comm::NULL).await, Err(Error::Comm));
    expect.equal(rank.comm_idup(Comm::NULL), Err(Error::Comm));
    expect.equal(rank.comm_split(Comm::NULL, None, 0).await, Err(Error::Comm));
    expect.equal(rank.comm_create(rank.comm_self(), all).await, Err(Error::Group));
    expect.equal(rank.comm_create_group(world, Group::NULL, 0).await, Err(Error::Group));
    expect.equal(rank.comm_create_group(world, all, -1).await, Err(Error::Tag));
    rank.group_free(all)
}
