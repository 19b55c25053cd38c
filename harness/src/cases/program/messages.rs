//! Point-to-point calls, and those on requests and statuses.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{IGNORE, OUT, case, duplicate, neighbors};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("sends", sends),
        case("probes", probes),
        case("requests", requests),
        case("persistent", persistent),
        case("generalized", generalized),
    ]
}

async fn sends(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let comm = duplicate(mpi).await;
    let attached = mpi.array(&[0u8; 1024]);
    call!(mpi, Buffer_attach(attached, 1024));

    // A message in each mode, under the mode's own tag.
    let own = mpi.array(&[mpi.rank()]);
    let received = mpi.array(&[-1; 8]);
    let requests = mpi.array(&[REQUEST_NULL; 12]);
    let request = |index: i64| requests.address() + 4 * index;
    for tag in 0..8 {
        call!(mpi, Irecv(received.address() + 4 * tag, 1, INT, left, tag, comm, request(tag)));
    }
    call!(mpi, Barrier(comm));
    call!(mpi, Send(own, 1, INT, right, 0, comm));
    call!(mpi, Bsend(own, 1, INT, right, 1, comm));
    call!(mpi, Ssend(own, 1, INT, right, 2, comm));
    call!(mpi, Rsend(own, 1, INT, right, 3, comm));
    call!(mpi, Isend(own, 1, INT, right, 4, comm, request(8)));
    call!(mpi, Ibsend(own, 1, INT, right, 5, comm, request(9)));
    call!(mpi, Issend(own, 1, INT, right, 6, comm, request(10)));
    call!(mpi, Irsend(own, 1, INT, right, 7, comm, request(11)));
    call!(mpi, Waitall(12, requests, IGNORE));
    assert_eq!(received.to_vec(), [left; 8]);
    assert_eq!(requests.to_vec(), [REQUEST_NULL; 12]);
    assert_eq!(call!(mpi, Buffer_detach(OUT, OUT)), [attached.address() as i32, 1024]);

    let status = mpi.array(&[0; 5]);
    assert_eq!(call!(mpi, Sendrecv(own, 1, INT, left, 8, OUT, 1, INT, ANY_SOURCE, 8, comm, status)), [right]);
    assert_eq!(status.to_vec(), [4, 0, right, 8, 0]);
    call!(mpi, Sendrecv_replace(own, 1, INT, right, 9, left, 9, comm, IGNORE));
    assert_eq!(own.to_vec(), [left]);
    call!(mpi, Comm_free([comm]));
}

async fn probes(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let comm = duplicate(mpi).await;
    let own = mpi.array(&[mpi.rank(); 3]);
    let sends = mpi.array(&[REQUEST_NULL; 3]);
    for tag in 0..3 {
        call!(mpi, Isend(own, tag + 1, INT, right, tag, comm, sends.address() + 4 * tag));
    }
    let status = mpi.array(&[0; 5]);
    call!(mpi, Probe(left, 0, comm, status));
    assert_eq!(call!(mpi, Get_count(status, SHORT, OUT)), [2]);
    assert_eq!(call!(mpi, Iprobe(left, 0, comm, OUT, status)), [1]);
    assert_eq!(call!(mpi, Recv(OUT, 1, INT, left, 0, comm, IGNORE)), [left]);

    let [message] = call!(mpi, Mprobe(left, 1, comm, OUT, status));
    assert_eq!(call!(mpi, Get_elements(status, INT, OUT)), [2]);
    assert_eq!(call!(mpi, Mrecv(OUT, 2, INT, [message], IGNORE)), [left]);

    assert_eq!(call!(mpi, Improbe(left, 9, comm, OUT, OUT, status)), [0, MESSAGE_NULL]);
    call!(mpi, Probe(left, 2, comm, IGNORE));
    let [_, message] = call!(mpi, Improbe(left, 2, comm, OUT, OUT, status));
    assert_eq!(call!(mpi, Get_elements_x(status, INT, OUT)), [3]);
    let received = mpi.array(&[-1; 3]);
    let [request] = call!(mpi, Imrecv(received, 3, INT, [message], OUT));
    call!(mpi, Wait([request], IGNORE));
    assert_eq!(received.to_vec(), [left; 3]);
    call!(mpi, Waitall(3, sends, IGNORE));
    call!(mpi, Comm_free([comm]));
}

/// Completes a receive and a send by each call of the wait and test family.
async fn requests(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let own = mpi.array(&[mpi.rank()]);
    let statuses = mpi.array(&[0; 10]);
    for way in 0..8 {
        let received = mpi.array(&[-1]);
        let requests = mpi.array(&[REQUEST_NULL; 2]);
        call!(mpi, Irecv(received, 1, INT, left, way, COMM_WORLD, requests));
        call!(mpi, Isend(own, 1, INT, right, way, COMM_WORLD, requests.address() + 4));
        while let Some(active) = requests.to_vec().iter().position(|&request| request != REQUEST_NULL) {
            let one = requests.address() + 4 * active as i64;
            match way {
                0 => _ = call!(mpi, Wait(one, statuses)),
                1 => _ = call!(mpi, Test(one, OUT, statuses)),
                2 => _ = call!(mpi, Waitall(2, requests, statuses)),
                3 => _ = call!(mpi, Testall(2, requests, OUT, statuses)),
                4 => _ = call!(mpi, Waitany(2, requests, OUT, statuses)),
                5 => _ = call!(mpi, Testany(2, requests, OUT, OUT, statuses)),
                6 => _ = call!(mpi, Waitsome(2, requests, OUT, OUT, statuses)),
                _ => _ = call!(mpi, Testsome(2, requests, OUT, OUT, statuses)),
            }
        }
        assert_eq!(received.to_vec(), [left]);
    }
    assert_eq!(call!(mpi, Testany(1, [REQUEST_NULL], OUT, OUT, IGNORE)), [UNDEFINED, 1]);
    assert_eq!(call!(mpi, Waitsome(1, [REQUEST_NULL], OUT, [0], IGNORE)), [UNDEFINED]);

    let [unmatched] = call!(mpi, Irecv(own, 1, INT, left, 99, COMM_WORLD, OUT));
    assert_eq!(call!(mpi, Request_get_status(unmatched, OUT, IGNORE)), [0]);
    assert_eq!(call!(mpi, Testsome(1, [unmatched], OUT, [0], IGNORE)), [0]);
    call!(mpi, Cancel([unmatched]));
    call!(mpi, Wait([unmatched], statuses));
    assert_eq!(call!(mpi, Test_cancelled(statuses, OUT)), [1]);
}

async fn persistent(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let comm = duplicate(mpi).await;
    let attached = mpi.array(&[0u8; 1024]);
    call!(mpi, Buffer_attach(attached, 1024));
    let own = mpi.array(&[mpi.rank()]);
    let received = mpi.array(&[-1]);
    let [receive] = call!(mpi, Recv_init(received, 1, INT, left, 0, comm, OUT));
    let sends = [
        call!(mpi, Send_init(own, 1, INT, right, 0, comm, OUT)),
        call!(mpi, Bsend_init(own, 1, INT, right, 0, comm, OUT)),
        call!(mpi, Ssend_init(own, 1, INT, right, 0, comm, OUT)),
        call!(mpi, Rsend_init(own, 1, INT, right, 0, comm, OUT)),
    ];
    for [send] in sends {
        mpi.write(received.address(), -1);
        call!(mpi, Start([receive]));
        call!(mpi, Barrier(comm));
        call!(mpi, Startall(1, [send]));
        call!(mpi, Waitall(2, [receive, send], IGNORE));
        assert_eq!(received.to_vec(), [left]);
        call!(mpi, Request_free([send]));
    }
    call!(mpi, Request_free([receive]));
    call!(mpi, Buffer_detach(OUT, OUT));
    call!(mpi, Comm_free([comm]));
}

async fn generalized(mpi: &Mpi) {
    let query = mpi.callback(async |mpi, [_, status, ..]| {
        call!(mpi, Status_set_elements(status, INT, 1));
        call!(mpi, Status_set_elements_x(status, INT, 3));
        call!(mpi, Status_set_cancelled(status, 1));
        SUCCESS
    });
    let count = mpi.callback(async |mpi, [counter, ..]| {
        mpi.write(counter, mpi.read(counter) + 1);
        SUCCESS
    });
    let frees_and_cancels = mpi.array(&[0]);
    let [request] = call!(mpi, Grequest_start(query, count, count, frees_and_cancels, OUT));
    call!(mpi, Cancel([request]));
    call!(mpi, Grequest_complete(request));
    let status = mpi.array(&[0; 5]);
    call!(mpi, Wait([request], status));
    assert_eq!(status.to_vec()[..2], [12, 1]);
    assert_eq!(frees_and_cancels.to_vec(), [2]);
}
