//! The objects that a rank has by itself: groups, datatypes, ops, infos, keys, error handlers and memory.

use smpi_core::{Buf, Comparison, Datatype, Errhandler, Error, Info, Rank, Result};
use smpi_leakcheck::{Case, Expect};

use super::{repeat, scenario};
use crate::cases::ring::{Ring, vectors_of};

pub(super) fn cases() -> Vec<Case> {
    vec![
        scenario("group").case(group),
        scenario("datatype").case(datatype),
        scenario("op").case(op),
        scenario("info").case(info),
        scenario("keyval").case(keyvals),
        scenario("errhandler").case(errhandlers),
        scenario("memory").case(memory),
    ]
}

async fn group(rank: &Rank, expect: &Expect) -> Result<()> {
    let all = rank.comm_group(rank.world())?;
    let group = rank.group_incl(all, &[2, 0, 1])?;
    repeat(rank, async |step| {
        let one = step as usize % 3;
        let derived = [
            rank.group_incl(group, &[one])?,
            rank.group_excl(group, &[one])?,
            rank.group_range_incl(group, &[(0, 2, 2)])?,
            rank.group_range_excl(group, &[(0, 2, 2)])?,
            rank.group_union(group, all)?,
            rank.group_intersection(all, group)?,
            rank.group_difference(group, all)?,
        ];
        expect.equal(rank.group_compare(group, all)?, Comparison::Similar);
        expect.equal(rank.group_translate_ranks(all, &[rank.index()], group)?, [rank.group_rank(group)?]);
        rank.comm_free(rank.comm_create(rank.world(), group).await?.ok_or(Error::Comm)?)?;
        derived.into_iter().try_for_each(|group| rank.group_free(group))
    })
    .await?;
    rank.group_free(all).and(rank.group_free(group))
}

async fn datatype(rank: &Rank, expect: &Expect) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let (vector, (data, result), packed) = (ring.vector, ring.arrays(2), rank.array(&[0u8; 16]));
    repeat(rank, async |step| {
        rank.type_set_name(vector, &step.to_string())?;
        rank.type_commit(vector)?;
        let children = [
            rank.type_dup(vector)?,
            rank.type_contiguous(step as usize, vector)?,
            rank.type_vector(2, 1, step.into(), vector)?,
            rank.type_indexed(&[(1, step.into())], vector)?,
            rank.type_create_struct(&[(1, 0, vector), (1, 12, Datatype::I32)])?,
            rank.type_create_resized(vector, 0, step.into())?,
        ];
        for child in children {
            rank.type_commit(child)?;
            rank.type_free(rank.type_get_contents(child)?.datatypes[0])?;
            rank.type_free(child)?;
        }
        rank.pack(ring.buf(&data), packed.buf(), &mut 0, ring.comm)?;
        rank.unpack(packed.buf(), &mut 0, ring.buf(&result), ring.comm)?;
        let status =
            rank.sendrecv_replace(ring.buf(&result), (ring.right, 0), (ring.left, 0), ring.comm).await?;
        expect.equal(rank.get_elements(&status, vector)?, Some(4));
        expect.equal(result.to_vec(), vectors_of(ring.left, 2));
        Ok(())
    })
    .await?;
    ring.free()
}

async fn op(rank: &Rank, expect: &Expect) -> Result<()> {
    let op = rank.op_create(false, |left: &[i32], right| right[0] += left[0])?;
    let (one, total) = (rank.array(&[1]), rank.array(&[0]));
    repeat(rank, async |_| {
        rank.allreduce(one.buf(), total.buf(), op, rank.world()).await?;
        rank.wait(&mut rank.iallreduce(Buf::IN_PLACE, total.buf(), op, rank.world())?).await?;
        rank.reduce_local(one.buf(), total.buf(), op)?;
        expect.equal(total.to_vec(), [10]);
        Ok(())
    })
    .await?;
    rank.op_free(op)
}

async fn info(rank: &Rank, expect: &Expect) -> Result<()> {
    let info = rank.info_create()?;
    repeat(rank, async |step| {
        let key = step.to_string();
        rank.info_set(info, "kept", &key)?;
        rank.info_set(info, &key, "passing")?;
        expect.equal(rank.info_get(info, &key)?.as_deref(), Some("passing"));
        rank.info_free(rank.info_dup(info)?)?;
        rank.free_mem(rank.alloc_mem(8, info)?)?;
        rank.info_delete(info, &key)?;
        expect.equal(rank.info_keys(info)?, ["kept"]);
        Ok(())
    })
    .await?;
    rank.info_free(info)
}

/// One key lives long and one is new in each step, on objects that live long.
async fn keyvals(rank: &Rank, expect: &Expect) -> Result<()> {
    let ring = Ring::new(rank).await?;
    let win = rank.win_create_dynamic(Info::NULL, ring.comm).await?;
    macro_rules! user_of {
        ($object:expr, $create:ident, $set:ident, $get:ident, $delete:ident, $free:ident) => {{
            let create = || rank.$create(async |_, _, _, value| Ok(Some(value)), async |_, _, _, _| Ok(()));
            let (kept, object) = (create()?, $object);
            let use_keys = move |value: u64| {
                let passing = create()?;
                for key in [kept, passing] {
                    rank.$set(object, key, 0)?;
                    rank.$set(object, key, value)?;
                    expect.equal(rank.$get(object, key)?, Some(value));
                    rank.$delete(object, key)?;
                }
                rank.$set(object, kept, value).and(rank.$free(passing))
            };
            (kept, use_keys)
        }};
    }
    let (comm_key, on_comm) = user_of!(
        ring.comm,
        comm_create_keyval,
        comm_set_attr,
        comm_get_attr,
        comm_delete_attr,
        comm_free_keyval
    );
    let (type_key, on_type) = user_of!(
        ring.vector,
        type_create_keyval,
        type_set_attr,
        type_get_attr,
        type_delete_attr,
        type_free_keyval
    );
    let (win_key, on_win) =
        user_of!(win, win_create_keyval, win_set_attr, win_get_attr, win_delete_attr, win_free_keyval);
    repeat(rank, async |step| {
        on_comm(step as u64).and(on_type(step as u64)).and(on_win(step as u64))?;
        rank.type_free(rank.type_dup(ring.vector)?)?;
        rank.comm_free(rank.comm_dup(ring.comm).await?)
    })
    .await?;
    rank.comm_free_keyval(comm_key)
        .and(rank.type_free_keyval(type_key))
        .and(rank.win_free_keyval(win_key))?;
    rank.win_free(win).await?;
    ring.free()
}

async fn errhandlers(rank: &Rank, expect: &Expect) -> Result<()> {
    let comm = rank.comm_dup(rank.world()).await?;
    let win = rank.win_create_dynamic(Info::NULL, comm).await?;
    let (of_comm, of_win) =
        (rank.comm_create_errhandler(|_, _, _| ())?, rank.win_create_errhandler(|_, _, _| ())?);
    repeat(rank, async |step| {
        rank.comm_set_errhandler(comm, Errhandler::RETURN)?;
        rank.comm_set_errhandler(comm, of_comm)?;
        rank.win_set_errhandler(win, of_win)?;
        rank.errhandler_free(rank.comm_get_errhandler(comm)?)?;
        rank.errhandler_free(rank.win_get_errhandler(win)?)?;
        rank.comm_call_errhandler(comm, Error::Other)?;
        rank.win_call_errhandler(win, Error::Other)?;
        expect.equal(rank.send(Buf::NULL, 0, -5 - step, comm).await, Err(Error::Tag));
        expect.equal(rank.win_unlock(0, win).await, Err(Error::RmaSync));
        let (long, short) = (rank.array(&[1, 2]), rank.array(&[0]));
        let truncated =
            rank.sendrecv((long.buf(), rank.index(), step), (short.buf(), rank.index(), step), comm);
        expect.equal(truncated.await, Err(Error::Truncate));
        rank.comm_free(rank.comm_dup(comm).await?)
    })
    .await?;
    rank.errhandler_free(of_comm).and(rank.errhandler_free(of_win))?;
    rank.win_free(win).await?;
    rank.comm_free(comm)
}

/// Requests borrow a new part of it in each step.
async fn memory(rank: &Rank, expect: &Expect) -> Result<()> {
    let memory = rank.alloc_mem(2 * super::STEPS as usize, Info::NULL)?;
    repeat(rank, async |step| {
        let [from, to] = [0, 1].map(|side| memory.slice(2 * step as usize + side..).slice(..1));
        rank.store(from, &[step as u8])?;
        let own = rank.comm_self();
        rank.wait_all(&mut [rank.irecv(to, 0, 0, own)?, rank.isend(from, 0, 0, own)?]).await?;
        expect.equal(rank.load::<u8>(to)?, [step as u8]);
        rank.win_free(rank.win_create(to, 1, Info::NULL, own).await?).await
    })
    .await?;
    rank.free_mem(memory)
}
