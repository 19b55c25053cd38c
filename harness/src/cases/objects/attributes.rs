//! Attributes, their keys and their callbacks, and names.

use std::cell::Cell;
use std::rc::Rc;

use smpi_core::{Buf, Check, Comm, Datatype, Error, Info, Keyval, Kind, PROC_NULL, Rank, Result};
use smpi_leakcheck::{Case, Expect, Scenario};

use super::Log;

pub(super) fn cases() -> Vec<Case> {
    vec![
        Scenario::new("attr/comm").case(on_communicators),
        Scenario::new("attr/datatype").case(on_datatypes),
        Scenario::new("attr/win").case(on_windows),
        Scenario::new("attr/predefined_datatype").once().case(on_predefined_datatypes),
        Scenario::new("attr/predefined_keys").case(predefined_keys),
        Scenario::new("attr/calls_in_callbacks").case(calls_in_callbacks),
        Scenario::new("attr/blocking_callback").case(blocking_callback),
        Scenario::new("attr/names").case(names),
        Scenario::new("error/attr_arguments").case(arguments),
        Scenario::new("error/attr_copy_fails").case(copy_fails),
        Scenario::new("error/attr_delete_fails").case(delete_fails),
    ]
}

/// A key whose copies are one higher, and whose deleted values are logged.
pub(super) fn counting_key(rank: &Rank, deleted: &Log<u64>) -> Result<Keyval> {
    let log = deleted.writer();
    rank.comm_create_keyval(
        async |_, _, _, value| Ok(Some(value + 1)),
        async move |_, _, _, value| {
            log(value);
            Ok(())
        },
    )
}

async fn on_communicators(rank: &Rank, expect: &Expect) -> Result<()> {
    let deleted = Log::new();
    let key = counting_key(rank, &deleted)?;
    let private = rank.comm_create_keyval(async |_, _, _, _| Ok(None), async |_, _, _, _| Ok(()))?;
    let comm = rank.comm_dup(rank.world()).await?;
    rank.comm_set_attr(comm, key, 1)?;
    rank.comm_set_attr(comm, key, 10)?;
    rank.comm_set_attr(comm, private, 5)?;
    expect.equal(deleted.take(), [1]);
    [key, private].into_iter().try_for_each(|key| rank.comm_free_keyval(key))?;

    let copy = rank.comm_dup(comm).await?;
    let part = rank.comm_split(comm, Some(0), 0).await?.ok_or(Error::Comm)?;
    expect.equal([rank.comm_get_attr(copy, key)?, rank.comm_get_attr(copy, private)?], [Some(11), None]);
    expect.equal(rank.comm_get_attr(part, key)?, None);
    rank.comm_free(part)?;
    rank.comm_delete_attr(comm, key)?;
    rank.comm_delete_attr(comm, key)?;
    rank.comm_free(comm)?;
    expect.equal(deleted.take(), [10]);

    // The callbacks run at the free, although a request keeps the communicator alive.
    let mut pending = rank.ibarrier(copy)?;
    rank.comm_free(copy)?;
    expect.equal(deleted.take(), [11]);
    rank.wait(&mut pending).await.map(drop)
}

async fn on_datatypes(rank: &Rank, expect: &Expect) -> Result<()> {
    let deleted = Log::new();
    let log = deleted.writer();
    let key = rank.type_create_keyval(
        async |_, _, _, value| Ok(Some(2 * value)),
        async move |_, datatype, _, value| {
            log((datatype, value));
            Ok(())
        },
    )?;
    let pair = rank.type_contiguous(2, Datatype::I32)?;
    rank.type_set_attr(pair, key, 1)?;
    rank.type_set_attr(pair, key, 3)?;
    rank.type_free_keyval(key)?;
    let copy = rank.type_dup(pair)?;
    // The child that decoding returns is an object of its own, whose free deletes nothing of the original's.
    rank.type_free(rank.type_get_contents(copy)?.datatypes[0])?;
    expect.equal([rank.type_get_attr(pair, key)?, rank.type_get_attr(copy, key)?], [Some(3), Some(6)]);
    rank.type_free(pair)?;
    rank.type_delete_attr(copy, key)?;
    expect.equal(deleted.take(), [(pair, 1), (pair, 3), (copy, 6)]);
    rank.type_free(copy)
}

async fn on_windows(rank: &Rank, expect: &Expect) -> Result<()> {
    let deleted = Log::new();
    let log = deleted.writer();
    let key = rank.win_create_keyval(
        async |_, _, _, _| Ok(None),
        async move |rank, win, _, value| {
            log(value);
            rank.win_fence(win).await
        },
    )?;
    let win = rank.win_create(Buf::NULL, 1, Info::NULL, rank.world()).await?;
    rank.win_set_attr(win, key, 4)?;
    rank.win_free_keyval(key)?;
    expect.equal(rank.win_get_attr(win, key)?, Some(4));
    rank.win_free(win).await?;
    expect.equal(deleted.take(), [4]);
    Ok(())
}

async fn on_predefined_datatypes(rank: &Rank, expect: &Expect) -> Result<()> {
    let key = rank.type_create_keyval(async |_, _, _, value| Ok(Some(value)), async |_, _, _, _| Ok(()))?;
    let own = rank.index() as u64;
    rank.type_set_attr(Datatype::I32, key, 99)?;
    rank.type_set_attr(Datatype::I32, key, own)?;
    rank.type_set_name(Datatype::I32, &own.to_string())?;
    rank.type_free_keyval(key)?;
    rank.barrier(rank.world()).await?;
    let copy = rank.type_dup(Datatype::I32)?;
    expect
        .equal([rank.type_get_attr(copy, key)?, rank.type_get_attr(Datatype::I64, key)?], [Some(own), None]);
    expect.equal(rank.type_get_name(Datatype::I32)?, Some(own.to_string()));
    rank.type_free(copy)
}

async fn predefined_keys(rank: &Rank, expect: &Expect) -> Result<()> {
    let world = rank.world();
    expect.equal(rank.comm_get_attr(world, Keyval::TAG_UB)?, Some(i32::MAX as u64));
    expect.equal(rank.comm_get_attr(world, Keyval::HOST)?, Some(PROC_NULL as u64));
    expect.equal(rank.comm_get_attr(world, Keyval::UNIVERSE_SIZE)?, Some(rank.size() as u64));
    expect.equal(rank.comm_set_attr(world, Keyval::TAG_UB, 1), Err(Error::Keyval));
    expect.equal(rank.comm_delete_attr(world, Keyval::IO), Err(Error::Keyval));
    expect.equal(rank.comm_free_keyval(Keyval::APPNUM), Err(Error::Keyval));
    Ok(())
}

/// A library's way: the callback frees its inner communicator, another attribute, its own, and its key.
async fn calls_in_callbacks(rank: &Rank, expect: &Expect) -> Result<()> {
    let (outer, inner) = (rank.comm_dup(rank.world()).await?, rank.comm_dup(rank.world()).await?);
    let deleted = Log::new();
    let other = counting_key(rank, &deleted)?;
    let key = rank.comm_create_keyval(
        async |_, _, _, _| Ok(None),
        async move |rank, comm, key, _| {
            rank.compute(1e3).await;
            rank.comm_free(inner)?;
            rank.comm_delete_attr(comm, other)?;
            rank.comm_delete_attr(comm, key)?;
            rank.comm_free_keyval(key)
        },
    )?;
    rank.comm_set_attr(inner, other, 1)?;
    rank.comm_set_attr(outer, other, 2)?;
    rank.comm_set_attr(outer, key, 3)?;
    rank.comm_free_keyval(other)?;
    rank.comm_free(outer)?;
    expect.equal(deleted.take(), [1, 2]);
    Ok(())
}

async fn blocking_callback(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = rank.comm_dup(rank.world()).await?;
    expect.finding_on_next_line(Check::Misuse, Kind::Request);
    let barrier = async |rank: &Rank, comm, _, _| rank.barrier(comm).await;
    let key = rank.comm_create_keyval(async |_, _, _, _| Ok(None), barrier)?;
    rank.comm_set_attr(comm, key, 0)?;
    rank.comm_free_keyval(key)?;
    expect.equal(rank.comm_free(comm), Err(Error::Other));
    rank.comm_free_blocking(comm).await
}

async fn names(rank: &Rank, expect: &Expect) -> Result<()> {
    expect.equal(rank.comm_get_name(rank.world())?.as_deref(), Some("MPI_COMM_WORLD"));
    expect.equal(rank.comm_get_name(rank.comm_self())?.as_deref(), Some("MPI_COMM_SELF"));
    let comm = rank.comm_dup(rank.world()).await?;
    let win = rank.win_create_dynamic(Info::NULL, comm).await?;
    for name in ["first", " second  "] {
        rank.comm_set_name(comm, name)?;
        rank.win_set_name(win, name)?;
    }
    let copy = rank.comm_dup(comm).await?;
    let named = Some(" second".to_owned());
    expect.equal(
        [rank.comm_get_name(comm)?, rank.win_get_name(win)?, rank.comm_get_name(copy)?],
        [named.clone(), named, None],
    );
    [comm, copy].into_iter().try_for_each(|comm| rank.comm_free(comm))?;
    rank.win_free(win).await
}

async fn arguments(rank: &Rank, expect: &Expect) -> Result<()> {
    let key = counting_key(rank, &Log::new())?;
    expect.equal(rank.comm_set_attr(Comm::NULL, key, 0), Err(Error::Comm));
    expect.equal(rank.comm_get_attr(rank.world(), Keyval::INVALID), Err(Error::Keyval));
    expect.equal(rank.type_set_attr(Datatype::I32, key, 0), Err(Error::Keyval));
    expect.equal(rank.win_free_keyval(key), Err(Error::Keyval));
    rank.comm_free_keyval(key)?;
    expect.finding_on_next_line(Check::Misuse, Kind::Keyval);
    expect.equal(rank.comm_set_attr(rank.world(), key, 0), Err(Error::Keyval));
    expect.finding_on_next_line(Check::Misuse, Kind::Keyval);
    expect.equal(rank.comm_free_keyval(key), Err(Error::Keyval));
    Ok(())
}

/// The half-made duplicate ends, with a delete callback for what it had been given.
async fn copy_fails(rank: &Rank, expect: &Expect) -> Result<()> {
    const REFUSAL: Error = Error::Custom(7);
    let deleted = Log::new();
    let refusing = rank.comm_create_keyval(async |_, _, _, _| Err(REFUSAL), async |_, _, _, _| Ok(()))?;
    let comm = rank.comm_dup(rank.world()).await?;
    for key in [counting_key(rank, &deleted)?, refusing] {
        rank.comm_set_attr(comm, key, 1)?;
        rank.comm_free_keyval(key)?;
    }
    expect.equal(rank.comm_dup(comm).await, Err(REFUSAL));
    expect.equal(rank.comm_idup(comm), Err(REFUSAL));
    rank.comm_free(comm)?;
    expect.equal(deleted.take(), [2, 2, 1]);

    let refusing = rank.type_create_keyval(async |_, _, _, _| Err(REFUSAL), async |_, _, _, _| Ok(()))?;
    let pair = rank.type_contiguous(2, Datatype::I32)?;
    rank.type_set_attr(pair, refusing, 1)?;
    rank.type_free_keyval(refusing)?;
    expect.equal(rank.type_dup(pair), Err(REFUSAL));
    rank.type_free(pair)
}

async fn delete_fails(rank: &Rank, expect: &Expect) -> Result<()> {
    let answer = Rc::new(Cell::new(Err(Error::Other)));
    let given = Rc::clone(&answer);
    let key = rank.comm_create_keyval(async |_, _, _, _| Ok(None), async move |_, _, _, _| given.get())?;
    let comm = rank.comm_dup(rank.world()).await?;
    rank.comm_set_attr(comm, key, 1)?;
    expect.equal(
        [rank.comm_set_attr(comm, key, 2), rank.comm_delete_attr(comm, key), rank.comm_free(comm)],
        [Err(Error::Other); 3],
    );
    expect.equal(rank.comm_get_attr(comm, key)?, Some(1));
    rank.comm_free_keyval(key)?;
    answer.set(Ok(()));
    rank.comm_free(comm)
}
