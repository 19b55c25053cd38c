//! Infos, and the hints that communicators and windows take from them.

use smpi_core::{Error, Info, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("info/entries").ranks([1]).case(entries),
        Scenario::new("info/hints").case(hints),
        Scenario::new("error/info_arguments").ranks([1]).case(arguments),
    ]
}

/// The entries of `info`, which is freed.
fn drain(rank: &Rank, info: Info) -> Result<Vec<String>> {
    let entry = |key: String| Ok(format!("{key}={}", rank.info_get(info, &key)?.unwrap_or_default()));
    let entries = rank.info_keys(info)?.into_iter().map(entry).collect();
    rank.info_free(info).and(entries)
}

async fn entries(rank: &Rank, expect: &Expect) -> Result<()> {
    let info = rank.info_create()?;
    for (key, value) in [("a", "1"), ("b", "2"), ("c", "3"), ("a", "4")] {
        rank.info_set(info, key, value)?;
    }
    let copy = rank.info_dup(info)?;
    rank.info_delete(info, "b")?;
    expect.equal(drain(rank, info)?, ["a=4", "c=3"]);
    expect.equal(drain(rank, copy)?, ["a=4", "b=2", "c=3"]);
    expect.equal(drain(rank, rank.info_dup(Info::ENV)?)?, ["maxprocs=1"]);
    Ok(())
}

async fn hints(rank: &Rank, expect: &Expect) -> Result<()> {
    let info = rank.info_create()?;
    rank.info_set(info, "no_locks", "true")?;
    let comm = rank.comm_dup_with_info(rank.world(), info).await?;
    let win = rank.win_create_dynamic(info, comm).await?;
    rank.info_delete(info, "no_locks")?;
    for value in ["first", "second"] {
        rank.info_set(info, "colour", value)?;
        rank.comm_set_info(comm, info)?;
        rank.win_set_info(win, info)?;
    }
    // No object keeps a tie to the info.
    rank.info_set(info, "colour", "third")?;
    rank.info_free(info)?;

    let (copy, bare) = (rank.comm_dup(comm).await?, rank.comm_dup_with_info(comm, Info::NULL).await?);
    expect.equal(drain(rank, rank.comm_get_info(copy)?)?, ["no_locks=true", "colour=second"]);
    expect.equal(drain(rank, rank.comm_get_info(bare)?)?.len(), 0);
    let used = drain(rank, rank.win_get_info(win)?)?;
    expect.equal((used.len(), used[0].as_str()), (6, "no_locks=true"));
    [comm, copy, bare].into_iter().try_for_each(|comm| rank.comm_free(comm))?;
    rank.win_free(win).await
}

async fn arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let info = rank.info_create()?;
    let (key, value) = ("k".repeat(Info::LONGEST_KEY), "v".repeat(Info::LONGEST_VALUE));
    rank.info_set(info, &key, &value)?;
    expect.equal(rank.info_set(info, &(key + "k"), ""), Err(Error::InfoKey));
    expect.equal(rank.info_set(info, "k", &(value + "v")), Err(Error::InfoValue));
    expect.equal(rank.info_get(info, ""), Err(Error::InfoKey));
    expect.equal(rank.info_delete(info, "absent"), Err(Error::InfoNoKey));
    expect.equal([rank.info_set(Info::ENV, "k", ""), rank.info_free(Info::NULL)], [Err(Error::Info); 2]);
    rank.info_free(info)
}
