//! The buffers of a rank, a communicator and a session, and their flushes.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{IGNORE, OUT, case, duplicate, neighbors};

/// `MPI_BUFFER_AUTOMATIC`.
const AUTOMATIC: i32 = -2;
/// Room for one `int`, at an address that is only given back.
const ROOM: [i32; 2] = [4096, 4 + BSEND_OVERHEAD];

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("flushes", flushes),
        case("communicator_buffers", of_communicators),
        case("session_buffers", of_sessions),
    ]
}

/// A flush does not wait for a message that was sent after it.
async fn flushes(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    call!(mpi, Buffer_attach(AUTOMATIC, 0));
    for tag in 0..2 {
        call!(mpi, Bsend([mpi.rank()], 1, INT, right, tag, COMM_WORLD));
    }
    let [flush] = call!(mpi, Buffer_iflush(OUT));
    for tag in 2..4 {
        call!(mpi, Bsend([mpi.rank()], 1, INT, right, tag, COMM_WORLD));
    }
    assert_eq!(call!(mpi, Recv(OUT, 1, INT, left, 2, COMM_WORLD, IGNORE)), [left]);
    assert_eq!(call!(mpi, Recv(OUT, 1, INT, left, 0, COMM_WORLD, IGNORE)), [left]);
    call!(mpi, Barrier(COMM_WORLD));
    assert_eq!(call!(mpi, Request_get_status(flush, OUT, IGNORE)), [0]);
    call!(mpi, Barrier(COMM_WORLD));
    assert_eq!(call!(mpi, Recv(OUT, 1, INT, left, 1, COMM_WORLD, IGNORE)), [left]);
    call!(mpi, Wait([flush], IGNORE));
    call!(mpi, Barrier(COMM_WORLD));
    assert_eq!(call!(mpi, Recv(OUT, 1, INT, left, 3, COMM_WORLD, IGNORE)), [left]);
    call!(mpi, Buffer_flush());
    assert_eq!(call!(mpi, Buffer_detach(OUT, OUT)), [AUTOMATIC, 0]);
}

/// The rank's buffer serves until the communicator has its own, and the last one is never detached.
async fn of_communicators(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let comm = duplicate(mpi).await;
    call!(mpi, Comm_set_errhandler(comm, ERRORS_RETURN));
    call!(mpi, Buffer_attach(AUTOMATIC, 0));
    call!(mpi, Bsend([0], 1, INT, right, 0, comm));
    call!(mpi, Comm_attach_buffer(comm, ROOM[0], ROOM[1]));
    call!(mpi, Comm_attach_buffer(comm, ROOM[0], ROOM[1]) => ERR_BUFFER);
    call!(mpi, Bsend([1], 1, INT, right, 1, comm));
    call!(mpi, Bsend([2], 1, INT, right, 2, comm) => ERR_BUFFER);
    let [flush] = call!(mpi, Comm_iflush_buffer(comm, OUT));
    call!(mpi, Barrier(comm));
    assert_eq!(call!(mpi, Recv(OUT, 1, INT, left, 1, comm, IGNORE)), [1]);
    call!(mpi, Wait([flush], IGNORE));
    call!(mpi, Comm_flush_buffer(comm));
    assert_eq!(call!(mpi, Comm_detach_buffer(comm, OUT, OUT)), ROOM);
    assert_eq!(call!(mpi, Recv(OUT, 1, INT, left, 0, comm, IGNORE)), [0]);
    call!(mpi, Buffer_detach(OUT, OUT));

    call!(mpi, Comm_attach_buffer(comm, AUTOMATIC, 0));
    if mpi.rank() == 0 {
        call!(mpi, Bsend([3], 1, INT, 1, 3, comm));
        call!(mpi, Comm_free([comm]));
    }
    call!(mpi, Barrier(COMM_WORLD));
    if mpi.rank() == 1 {
        assert_eq!(call!(mpi, Recv(OUT, 1, INT, 0, 3, comm, IGNORE)), [3]);
    }
    if mpi.rank() != 0 {
        call!(mpi, Comm_free([comm]));
    }
}

/// It serves what is made from the session's groups, and nothing else.
async fn of_sessions(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let [session] = call!(mpi, Session_init(INFO_NULL, ERRORS_RETURN, OUT));
    let [all] = call!(mpi, Group_from_session_pset(session, "mpi://WORLD", OUT));
    let [same] = call!(mpi, Group_incl(all, 3, [0, 1, 2], OUT));
    let [parent] = call!(mpi, Comm_create_from_group(same, "all", INFO_NULL, ERRORS_RETURN, OUT));
    let [comm] = call!(mpi, Comm_dup(parent, OUT));
    let other = duplicate(mpi).await;
    call!(mpi, Comm_set_errhandler(other, ERRORS_RETURN));

    call!(mpi, Session_attach_buffer(session, ROOM[0], ROOM[1]));
    call!(mpi, Session_attach_buffer(session, ROOM[0], ROOM[1]) => ERR_BUFFER);
    call!(mpi, Bsend([0], 1, INT, right, 0, other) => ERR_BUFFER);
    call!(mpi, Bsend([1], 1, INT, right, 0, comm));
    let [flush] = call!(mpi, Session_iflush_buffer(session, OUT));
    assert_eq!(call!(mpi, Recv(OUT, 1, INT, left, 0, comm, IGNORE)), [1]);
    call!(mpi, Wait([flush], IGNORE));
    call!(mpi, Session_flush_buffer(session));
    assert_eq!(call!(mpi, Session_detach_buffer(session, OUT, OUT)), ROOM);

    call!(mpi, Session_attach_buffer(session, AUTOMATIC, 0));
    for group in [all, same] {
        call!(mpi, Group_free([group]));
    }
    for comm in [parent, comm, other] {
        call!(mpi, Comm_free([comm]));
    }
    call!(mpi, Session_finalize([session]));
}
