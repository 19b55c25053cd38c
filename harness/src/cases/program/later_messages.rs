//! The point-to-point calls of MPI 4: partitions, exchanges that do not block, and statuses that collect nothing.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{IGNORE, OUT, case, duplicate, neighbors};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("partitions", partitions),
        case("partition_errors", partition_errors),
        case("exchanges", exchanges),
        case("statuses_of_several", statuses),
    ]
}

/// Two transfers with one tag pair up in the order of their building, and neither matches a plain message.
async fn partitions(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let comm = duplicate(mpi).await;
    let [first, second, got_first, got_second] = [(); 4].map(|()| mpi.array(&[-1; 4]));
    let requests = [
        call!(mpi, Psend_init(first, 4, 1, INT, right, 0, comm, INFO_NULL, OUT))[0],
        call!(mpi, Psend_init(second, 2, 2, INT, right, 0, comm, INFO_NULL, OUT))[0],
        call!(mpi, Precv_init(got_first, 2, 2, INT, left, 0, comm, INFO_NULL, OUT))[0],
        call!(mpi, Precv_init(got_second, 1, 4, INT, left, 0, comm, INFO_NULL, OUT))[0],
    ];
    for round in 0..2 {
        call!(mpi, Startall(4, requests));
        assert_eq!(call!(mpi, Parrived(requests[2], 0, OUT)), [0]);
        assert_eq!(call!(mpi, Sendrecv([7], 1, INT, right, 0, OUT, 1, INT, left, 0, comm, IGNORE)), [7]);
        call!(mpi, Barrier(comm));
        mpi.write(second.address(), [100 + mpi.rank(); 4]);
        call!(mpi, Pready_list(2, [1, 0], requests[1]));
        mpi.write(first.address(), [round; 4]);
        call!(mpi, Pready_range(0, 2, requests[0]));
        mpi.write(first.address() + 12, mpi.rank());
        call!(mpi, Pready(3, requests[0]));
        call!(mpi, Waitall(4, requests, IGNORE));
        assert_eq!(call!(mpi, Parrived(requests[2], 1, OUT)), [1]);
        assert_eq!([got_first.to_vec(), got_second.to_vec()], [[round, round, round, left], [100 + left; 4]]);
    }
    for request in requests {
        call!(mpi, Request_free([request]));
    }
    call!(mpi, Comm_free([comm]));
}

async fn partition_errors(mpi: &Mpi) {
    let comm = duplicate(mpi).await;
    call!(mpi, Comm_set_errhandler(comm, ERRORS_RETURN));
    let data = mpi.array(&[0; 2]);
    call!(mpi, Precv_init(data, 2, 1, INT, ANY_SOURCE, 0, comm, INFO_NULL, OUT) => ERR_RANK);
    call!(mpi, Precv_init(data, 2, 1, INT, 0, ANY_TAG, comm, INFO_NULL, OUT) => ERR_TAG);
    let [request] = call!(mpi, Psend_init(data, 2, 1, INT, PROC_NULL, 0, comm, INFO_NULL, OUT));
    call!(mpi, Pready(0, request) => ERR_REQUEST);
    call!(mpi, Start([request]));
    call!(mpi, Pready(0, request));
    call!(mpi, Pready(0, request) => ERR_ARG);
    call!(mpi, Pready(2, request) => ERR_ARG);
    call!(mpi, Pready(1, request));
    call!(mpi, Wait([request], IGNORE));
    call!(mpi, Request_free([request]));
    call!(mpi, Comm_free([comm]));
}

async fn exchanges(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let comm = duplicate(mpi).await;
    // Long enough to wait for its receive.
    const LENGTH: i32 = 20_000;
    let [own, got] = [mpi.rank(), -1].map(|value| mpi.array(&[value; LENGTH as usize]));
    let [request] = call!(mpi, Isendrecv(own, LENGTH, INT, right, 0, got, LENGTH, INT, left, 0, comm, OUT));
    call!(mpi, Wait([request], IGNORE));
    let [request] = call!(mpi, Isendrecv_replace(own, LENGTH, INT, left, 1, right, 1, comm, OUT));
    call!(mpi, Wait([request], IGNORE));
    assert!(got.to_vec() == [left; LENGTH as usize] && own.to_vec() == [right; LENGTH as usize]);
    call!(mpi, Comm_disconnect([comm]));
}

/// The first two receives complete, the second with an error, and the third is cancelled in the end.
async fn statuses(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let comm = duplicate(mpi).await;
    call!(mpi, Comm_set_errhandler(comm, ERRORS_RETURN));
    let got = mpi.array(&[-1; 3]);
    let mut handles = [REQUEST_NULL; 4];
    for tag in 1..4 {
        let place = got.address() + 4 * i64::from(tag - 1);
        [handles[tag as usize]] = call!(mpi, Irecv(place, 1, INT, left, tag, comm, OUT));
    }
    let (requests, indices, statuses) = (mpi.array(&handles), mpi.array(&[-1; 4]), mpi.array(&[0; 20]));
    let [of_any, of_one, of_wait] = [(); 3].map(|()| mpi.array(&[9; 5]));
    assert_eq!(call!(mpi, Request_get_status_any(1, requests, OUT, OUT, of_any)), [UNDEFINED, 1]);
    assert_eq!(call!(mpi, Request_get_status(REQUEST_NULL, OUT, of_one)), [1]);
    call!(mpi, Wait(requests, of_wait));
    assert_eq!(
        [of_any, of_one, of_wait].map(|status| status.to_vec()),
        [[0, 0, ANY_SOURCE, ANY_TAG, SUCCESS]; 3]
    );
    assert_eq!(call!(mpi, Request_get_status_some(1, requests, OUT, indices, IGNORE)), [UNDEFINED]);
    assert_eq!(call!(mpi, Request_get_status_some(4, requests, OUT, indices, IGNORE)), [0]);
    call!(mpi, Barrier(comm));

    call!(mpi, Send([7], 1, INT, right, 1, comm));
    while call!(mpi, Request_get_status_all(2, requests, OUT, statuses)) == [0] {}
    assert_eq!(statuses.to_vec()[..10], [0, 0, ANY_SOURCE, ANY_TAG, 0, 4, 0, left, 1, 0]);
    assert_eq!(call!(mpi, Request_get_status_any(4, requests, OUT, OUT, IGNORE)), [1, 1]);
    assert_eq!(call!(mpi, Request_get_status_all(4, requests, OUT, IGNORE)), [0]);
    call!(mpi, Barrier(comm));

    call!(mpi, Ssend([8, 9], 2, INT, right, 2, comm));
    call!(mpi, Barrier(comm));
    assert_eq!(
        call!(mpi, Request_get_status_some(4, requests, OUT, indices, statuses) => ERR_IN_STATUS),
        [2]
    );
    assert_eq!((&indices.to_vec()[..2], statuses.to_vec()[9]), (&[1, 2][..], ERR_TRUNCATE));
    assert_eq!(requests.to_vec(), handles);
    call!(mpi, Cancel([handles[3]]));
    call!(mpi, Waitall(4, requests, statuses) => ERR_IN_STATUS);
    call!(mpi, Comm_free([comm]));
}
