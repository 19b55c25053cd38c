//! Collectives in their three forms, and the program's own ops.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{IGNORE, IN_PLACE, OUT, case, duplicate, neighbors};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("overtaking_collectives", overtaking),
        case("collectives", collectives),
        case("neighbor_collectives", neighbor_collectives),
        case("ops", ops),
        case("persistent_collectives", persistent_collectives),
    ]
}

/// Makes a collective in its three forms. After each, the three `int`s of `$received` must start with `$expected`.
macro_rules! each_form {
    ($mpi:ident, $received:ident, $blocking:ident | $immediate:ident | $persistent:ident($($argument:expr),*), $expected:expr) => {{
        let expected: &[i32] = &$expected;
        $mpi.write($received.address(), [-1; 3]);
        call!($mpi, $blocking($($argument),*));
        assert_eq!(&$received.to_vec()[..expected.len()], expected, stringify!($blocking));
        $mpi.write($received.address(), [-1; 3]);
        let [request] = call!($mpi, $immediate($($argument,)* OUT));
        call!($mpi, Wait([request], IGNORE));
        assert_eq!(&$received.to_vec()[..expected.len()], expected, stringify!($immediate));
        let [request] = call!($mpi, $persistent($($argument,)* INFO_NULL, OUT));
        for _ in 0..2 {
            $mpi.write($received.address(), [-1; 3]);
            call!($mpi, Start([request]));
            call!($mpi, Wait([request], IGNORE));
            assert_eq!(&$received.to_vec()[..expected.len()], expected, stringify!($persistent));
        }
        call!($mpi, Request_free([request]));
    }};
}

async fn collectives(mpi: &Mpi) {
    let rank = mpi.rank();
    let comm = duplicate(mpi).await;
    // Rank r sends 10r, 10r + 1 and 10r + 2.
    let sent = mpi.array(&[0, 1, 2].map(|index| 10 * rank + index));
    let got = mpi.array(&[-1; 3]);
    let at_root = |values: [i32; 3]| if rank == 1 { values } else { [-1; 3] };
    let (ones, forward, backward) = ([1; 3], [0, 1, 2], [2, 1, 0]);

    each_form!(mpi, got, Barrier | Ibarrier | Barrier_init(comm), [-1; 3]);
    let buffer = if rank == 1 { sent.address() } else { got.address() };
    each_form!(
        mpi,
        got,
        Bcast | Ibcast | Bcast_init(buffer, 3, INT, 1, comm),
        if rank == 1 { [-1; 3] } else { [10, 11, 12] }
    );
    each_form!(
        mpi,
        got,
        Gather | Igather | Gather_init(sent, 1, INT, got, 1, INT, 1, comm),
        at_root([0, 10, 20])
    );
    each_form!(
        mpi,
        got,
        Gatherv | Igatherv | Gatherv_init(sent, 1, INT, got, ones, backward, INT, 1, comm),
        at_root([20, 10, 0])
    );
    each_form!(mpi, got, Scatter | Iscatter | Scatter_init(sent, 1, INT, got, 1, INT, 1, comm), [10 + rank]);
    each_form!(
        mpi,
        got,
        Scatterv | Iscatterv | Scatterv_init(sent, ones, backward, INT, got, 1, INT, 1, comm),
        [12 - rank]
    );
    each_form!(
        mpi,
        got,
        Allgather | Iallgather | Allgather_init(sent, 1, INT, got, 1, INT, comm),
        [0, 10, 20]
    );
    each_form!(
        mpi,
        got,
        Allgatherv | Iallgatherv | Allgatherv_init(sent, 1, INT, got, ones, backward, INT, comm),
        [20, 10, 0]
    );

    let column = [rank, 10 + rank, 20 + rank];
    let reversed = [20 + rank, 10 + rank, rank];
    each_form!(mpi, got, Alltoall | Ialltoall | Alltoall_init(sent, 1, INT, got, 1, INT, comm), column);
    each_form!(
        mpi,
        got,
        Alltoallv | Ialltoallv | Alltoallv_init(sent, ones, forward, INT, got, ones, backward, INT, comm),
        reversed
    );
    let ints = [INT; 3];
    each_form!(
        mpi,
        got,
        Alltoallw
            | Ialltoallw
            | Alltoallw_init(sent, ones, [0, 4, 8], ints, got, ones, [8, 4, 0], ints, comm),
        reversed
    );

    each_form!(
        mpi,
        got,
        Reduce | Ireduce | Reduce_init(sent, got, 3, INT, SUM, 1, comm),
        at_root([30, 33, 36])
    );
    each_form!(mpi, got, Allreduce | Iallreduce | Allreduce_init(sent, got, 3, INT, MAX, comm), [20, 21, 22]);
    each_form!(
        mpi,
        got,
        Allreduce | Iallreduce | Allreduce_init(IN_PLACE, got, 2, INT, SUM, comm),
        [-3, -3, -1]
    );
    each_form!(
        mpi,
        got,
        Reduce_scatter | Ireduce_scatter | Reduce_scatter_init(sent, got, ones, INT, SUM, comm),
        [30 + 3 * rank]
    );
    each_form!(
        mpi,
        got,
        Reduce_scatter_block
            | Ireduce_scatter_block
            | Reduce_scatter_block_init(sent, got, 1, INT, MIN, comm),
        [rank]
    );
    each_form!(mpi, got, Scan | Iscan | Scan_init(sent, got, 1, INT, SUM, comm), [5 * rank * (rank + 1)]);
    each_form!(
        mpi,
        got,
        Exscan | Iexscan | Exscan_init(sent, got, 1, INT, MAX, comm),
        [if rank == 0 { -1 } else { 10 * (rank - 1) }]
    );
    call!(mpi, Comm_free([comm]));
}

async fn neighbor_collectives(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let [ring] = call!(mpi, Cart_create(COMM_WORLD, 1, [3], [1], 0, OUT));
    let sent = mpi.array(&[10 * mpi.rank(), 10 * mpi.rank() + 1]);
    let got = mpi.array(&[-1; 3]);
    let (from_left, from_right) = (10 * left, 10 * right);

    each_form!(
        mpi,
        got,
        Neighbor_allgather | Ineighbor_allgather | Neighbor_allgather_init(sent, 1, INT, got, 1, INT, ring),
        [from_left, from_right]
    );
    each_form!(
        mpi,
        got,
        Neighbor_allgatherv
            | Ineighbor_allgatherv
            | Neighbor_allgatherv_init(sent, 1, INT, got, [1, 1], [2, 0], INT, ring),
        [from_right, -1, from_left]
    );
    let crossed = [from_left + 1, from_right];
    each_form!(
        mpi,
        got,
        Neighbor_alltoall | Ineighbor_alltoall | Neighbor_alltoall_init(sent, 1, INT, got, 1, INT, ring),
        crossed
    );
    let (ones, places, ints) = ([1, 1], [0, 1], [INT; 2]);
    each_form!(
        mpi,
        got,
        Neighbor_alltoallv
            | Ineighbor_alltoallv
            | Neighbor_alltoallv_init(sent, ones, places, INT, got, ones, places, INT, ring),
        crossed
    );
    let offsets = mpi.array(&[0i64, 4]);
    each_form!(
        mpi,
        got,
        Neighbor_alltoallw
            | Ineighbor_alltoallw
            | Neighbor_alltoallw_init(sent, ones, offsets, ints, got, ones, offsets, ints, ring),
        crossed
    );
    call!(mpi, Comm_free([ring]));
}

async fn ops(mpi: &Mpi) {
    let [pair] = call!(mpi, Type_vector(2, 1, 2, INT, OUT));
    call!(mpi, Type_commit([pair]));
    // Appends the right operand's digits to the left's, in both `int`s of a pair.
    let append = mpi.callback(async move |mpi, [left, right, count, datatype, ..]| {
        assert_eq!([mpi.read(count), mpi.read(datatype)], [1, pair]);
        for offset in [0, 8] {
            let digits = format!("{}{}", mpi.read(left + offset), mpi.read(right + offset));
            mpi.write(right + offset, digits.parse::<i32>().expect("digits are a number"));
        }
        SUCCESS
    });
    let [op] = call!(mpi, Op_create(append, 0, OUT));
    assert_eq!(call!(mpi, Op_commutative(op, OUT)), [0]);
    let sent = mpi.array(&[1 + mpi.rank(), 0, 4 + mpi.rank()]);
    let got = mpi.array(&[-1; 3]);
    each_form!(
        mpi,
        got,
        Allreduce | Iallreduce | Allreduce_init(sent, got, 1, pair, op, COMM_WORLD),
        [123, -1, 456]
    );
    call!(mpi, Reduce_local([7, 0, 8], got, 1, pair, op));
    assert_eq!(got.to_vec(), [7123, -1, 8456]);
    call!(mpi, Op_free([op]));
    call!(mpi, Type_free([pair]));
}

/// They outlive the handles that they were built from, and each rank may start them in its own order.
async fn persistent_collectives(mpi: &Mpi) {
    let comm = duplicate(mpi).await;
    let [single] = call!(mpi, Type_contiguous(1, INT, OUT));
    call!(mpi, Type_commit([single]));
    let add = mpi.callback(async |mpi, [left, right, ..]| {
        mpi.write(right, mpi.read(left) + mpi.read(right));
        SUCCESS
    });
    let [op] = call!(mpi, Op_create_c(add, 1, OUT));
    let (sum, most) = (mpi.array(&[mpi.rank() + 1]), mpi.array(&[10 * mpi.rank()]));
    let mut requests = [
        call!(mpi, Allreduce_init(IN_PLACE, sum, 1, single, op, comm, INFO_NULL, OUT))[0],
        call!(mpi, Allreduce_init(IN_PLACE, most, 1, INT, MAX, comm, INFO_NULL, OUT))[0],
    ];
    call!(mpi, Op_free([op]));
    call!(mpi, Type_free([single]));
    call!(mpi, Comm_free([comm]));
    requests.rotate_left(mpi.rank() as usize % 2);
    for expected in [6, 18] {
        call!(mpi, Startall(2, requests));
        call!(mpi, Waitall(2, requests, IGNORE));
        assert_eq!([sum.to_vec(), most.to_vec()], [[expected], [20]]);
    }
    for request in requests {
        call!(mpi, Request_free([request]));
    }
}

/// MPI forbids this order, which real MPIs run all the same.
async fn overtaking(mpi: &Mpi) {
    let comm = duplicate(mpi).await;
    let sum = mpi.array(&[mpi.rank()]);
    if mpi.rank() == 0 {
        call!(mpi, Barrier(comm));
    }
    let [request] = call!(mpi, Iallreduce(IN_PLACE, sum, 1, INT, SUM, comm, OUT));
    if mpi.rank() != 0 {
        call!(mpi, Barrier(comm));
    }
    call!(mpi, Wait([request], IGNORE));
    assert_eq!(sum.to_vec(), [3]);
    call!(mpi, Comm_free([comm]));
}
