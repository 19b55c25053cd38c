//! Sessions, what comes from them, and the infos of MPI 4.

use std::cell::Cell;
use std::rc::Rc;

use smpi_calls::constants::*;
use smpi_leakcheck::{Case, Run};
use smpi_program::in_memory::{self, Mpi};

use super::call::text_in;
use super::{OUT, RANKS, case, parse_the_table};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("sessions", sessions),
        case("session_errors", session_errors),
        case("later_infos", later_infos),
        after_finalize("sessions_after_finalize", false),
        after_finalize("world_after_finalize", true),
    ]
}

/// One session outlives `MPI_Finalize`, and others follow it. None brings the world back.
fn after_finalize(name: &str, uses_world: bool) -> Case {
    let program = async move |mpi: &Mpi| {
        call!(mpi, Init(0, 0));
        let [session] = call!(mpi, Session_init(INFO_NULL, ERRORS_RETURN, OUT));
        let [all] = call!(mpi, Group_from_session_pset(session, "mpi://WORLD", OUT));
        call!(mpi, Finalize());
        let [comm] = call!(mpi, Comm_create_from_group(all, "all", INFO_NULL, ERRORS_RETURN, OUT));
        call!(mpi, Barrier(if uses_world { COMM_WORLD } else { comm }));
        call!(mpi, Bcast(0, -1, INT, 0, comm) => ERR_COUNT);
        call!(mpi, Group_free([all]));
        call!(mpi, Comm_free([comm]));
        call!(mpi, Session_finalize([session]));
        sessions(mpi).await;
    };
    Case::new(format!("program/{name}"), move |_| {
        parse_the_table();
        let run = Run::new("steps=1", move |sim, expect| {
            if uses_world {
                expect.failure();
            }
            in_memory::run(sim.ranks(RANKS as usize), program)
        });
        vec![run.in_snapshot(true)]
    })
}

async fn sessions(mpi: &Mpi) {
    let [session] = call!(mpi, Session_init(INFO_NULL, ERRORS_ARE_FATAL, OUT));
    assert_eq!(call!(mpi, Session_get_num_psets(session, INFO_NULL, OUT)), [2]);
    let (name, length) = (mpi.string(""), mpi.array(&[MAX_PSET_NAME_LEN]));
    call!(mpi, Session_get_nth_pset(session, INFO_NULL, 0, length, name));
    assert_eq!((&*text_in(&name), length.to_vec()), ("mpi://WORLD", vec![12]));
    let [info] = call!(mpi, Session_get_pset_info(session, name, OUT));
    assert_eq!(take_value(mpi, info, "mpi_size").await, "3");
    let [hints] = call!(mpi, Info_create(OUT));
    for key in ["thread_level", "colour"] {
        call!(mpi, Info_set(hints, key, "green"));
    }
    call!(mpi, Session_set_info(session, hints));
    call!(mpi, Info_free([hints]));
    let [info] = call!(mpi, Session_get_info(session, OUT));
    assert_eq!(take_value(mpi, info, "colour").await, "green");
    let [info] = call!(mpi, Session_get_info(session, OUT));
    assert_eq!(take_value(mpi, info, "thread_level").await, "MPI_THREAD_SERIALIZED");

    let [world] = call!(mpi, Group_from_session_pset(session, name, OUT));
    let [comm] = call!(mpi, Comm_create_from_group(world, "all", INFO_NULL, ERRORS_ABORT, OUT));
    assert_eq!(call!(mpi, Comm_get_errhandler(comm, OUT)), [ERRORS_ABORT]);
    assert_eq!(call!(mpi, Allreduce([1], OUT, 1, INT, SUM, comm)), [3]);
    let [last] = call!(mpi, Group_incl(world, 1, [2], OUT));
    let [others] = call!(mpi, Group_excl(world, 1, [2], OUT));
    let (local, remote) = if mpi.rank() == 2 { (last, others) } else { (others, last) };
    let [across] = call!(
        mpi,
        Intercomm_create_from_groups(local, 0, remote, 0, "two", INFO_NULL, ERRORS_ARE_FATAL, OUT)
    );
    assert_eq!(call!(mpi, Allreduce([1], OUT, 1, INT, SUM, across)), [if mpi.rank() == 2 { 2 } else { 1 }]);
    for group in [world, last, others] {
        call!(mpi, Group_free([group]));
    }
    call!(mpi, Comm_disconnect([across]));
    call!(mpi, Comm_disconnect([comm]));
    call!(mpi, Session_finalize([session]));
}

async fn session_errors(mpi: &Mpi) {
    let latest = Rc::new(Cell::new(SUCCESS));
    let noted = Rc::clone(&latest);
    let function = mpi.callback(async move |mpi, [_, code, ..]| {
        noted.set(mpi.read(code));
        SUCCESS
    });
    let [session] = call!(mpi, Session_init(INFO_NULL, ERRORS_RETURN, OUT));
    call!(mpi, Group_from_session_pset(session, "mpi://NOBODY", OUT) => ERR_ARG);
    let [handler] = call!(mpi, Session_create_errhandler(function, OUT));
    call!(mpi, Session_set_errhandler(session, handler));
    assert_eq!(call!(mpi, Session_get_errhandler(session, OUT)), [handler]);
    call!(mpi, Errhandler_free([handler]));
    call!(mpi, Errhandler_free([handler]));
    call!(mpi, Session_call_errhandler(session, ERR_OTHER));
    assert_eq!(latest.get(), ERR_OTHER);
    call!(mpi, Session_finalize([session]));
}

async fn later_infos(mpi: &Mpi) {
    let [hardware] = call!(mpi, Get_hw_resource_info(OUT));
    assert_eq!(call!(mpi, Info_get_nkeys(hardware, OUT)), [0]);
    call!(mpi, Info_free([hardware]));
    let [info] = call!(mpi, Info_create_env(0, 0, OUT));
    call!(mpi, Info_set(info, "key", "longer"));
    let (start, room) = (mpi.string(""), mpi.array(&[5]));
    assert_eq!(call!(mpi, Info_get_string(info, "key", room, start, OUT)), [1]);
    assert_eq!((&*text_in(&start), room.to_vec()), ("long", vec![7]));
    call!(mpi, Info_free([info]));
}

/// The value of a key of `info`, which is then freed.
pub(super) async fn take_value(mpi: &Mpi, info: i32, key: &str) -> String {
    let value = mpi.string("");
    assert_eq!(call!(mpi, Info_get_string(info, key, [64], value, OUT)), [1]);
    call!(mpi, Info_free([info]));
    text_in(&value)
}
