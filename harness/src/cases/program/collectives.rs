//! Collectives in both forms, and the program's own ops.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{IGNORE, IN_PLACE, OUT, case, duplicate, neighbors};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("collectives", collectives),
        case("neighbor_collectives", neighbor_collectives),
        case("ops", ops),
    ]
}

/// Makes a collective in both forms. After each, the three `int`s of `$received` must start with `$expected`.
macro_rules! both {
    ($mpi:ident, $received:ident, $blocking:ident | $immediate:ident($($argument:expr),*), $expected:expr) => {{
        let expected: &[i32] = &$expected;
        $mpi.write($received.address(), [-1; 3]);
        call!($mpi, $blocking($($argument),*));
        assert_eq!(&$received.to_vec()[..expected.len()], expected, stringify!($blocking));
        $mpi.write($received.address(), [-1; 3]);
        let [request] = call!($mpi, $immediate($($argument,)* OUT));
        call!($mpi, Wait([request], IGNORE));
        assert_eq!(&$received.to_vec()[..expected.len()], expected, stringify!($immediate));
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

    both!(mpi, got, Barrier | Ibarrier(comm), [-1; 3]);
    let buffer = if rank == 1 { sent.address() } else { got.address() };
    both!(mpi, got, Bcast | Ibcast(buffer, 3, INT, 1, comm), if rank == 1 { [-1; 3] } else { [10, 11, 12] });
    both!(mpi, got, Gather | Igather(sent, 1, INT, got, 1, INT, 1, comm), at_root([0, 10, 20]));
    both!(
        mpi,
        got,
        Gatherv | Igatherv(sent, 1, INT, got, ones, backward, INT, 1, comm),
        at_root([20, 10, 0])
    );
    both!(mpi, got, Scatter | Iscatter(sent, 1, INT, got, 1, INT, 1, comm), [10 + rank]);
    both!(mpi, got, Scatterv | Iscatterv(sent, ones, backward, INT, got, 1, INT, 1, comm), [12 - rank]);
    both!(mpi, got, Allgather | Iallgather(sent, 1, INT, got, 1, INT, comm), [0, 10, 20]);
    both!(mpi, got, Allgatherv | Iallgatherv(sent, 1, INT, got, ones, backward, INT, comm), [20, 10, 0]);

    let column = [rank, 10 + rank, 20 + rank];
    let reversed = [20 + rank, 10 + rank, rank];
    both!(mpi, got, Alltoall | Ialltoall(sent, 1, INT, got, 1, INT, comm), column);
    both!(
        mpi,
        got,
        Alltoallv | Ialltoallv(sent, ones, forward, INT, got, ones, backward, INT, comm),
        reversed
    );
    let ints = [INT; 3];
    both!(
        mpi,
        got,
        Alltoallw | Ialltoallw(sent, ones, [0, 4, 8], ints, got, ones, [8, 4, 0], ints, comm),
        reversed
    );

    both!(mpi, got, Reduce | Ireduce(sent, got, 3, INT, SUM, 1, comm), at_root([30, 33, 36]));
    both!(mpi, got, Allreduce | Iallreduce(sent, got, 3, INT, MAX, comm), [20, 21, 22]);
    both!(mpi, got, Allreduce | Iallreduce(IN_PLACE, got, 2, INT, SUM, comm), [-3, -3, -1]);
    both!(mpi, got, Reduce_scatter | Ireduce_scatter(sent, got, ones, INT, SUM, comm), [30 + 3 * rank]);
    both!(mpi, got, Reduce_scatter_block | Ireduce_scatter_block(sent, got, 1, INT, MIN, comm), [rank]);
    both!(mpi, got, Scan | Iscan(sent, got, 1, INT, SUM, comm), [5 * rank * (rank + 1)]);
    both!(
        mpi,
        got,
        Exscan | Iexscan(sent, got, 1, INT, MAX, comm),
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

    both!(
        mpi,
        got,
        Neighbor_allgather | Ineighbor_allgather(sent, 1, INT, got, 1, INT, ring),
        [from_left, from_right]
    );
    both!(
        mpi,
        got,
        Neighbor_allgatherv | Ineighbor_allgatherv(sent, 1, INT, got, [1, 1], [2, 0], INT, ring),
        [from_right, -1, from_left]
    );
    let crossed = [from_left + 1, from_right];
    both!(mpi, got, Neighbor_alltoall | Ineighbor_alltoall(sent, 1, INT, got, 1, INT, ring), crossed);
    let (ones, places, ints) = ([1, 1], [0, 1], [INT; 2]);
    both!(
        mpi,
        got,
        Neighbor_alltoallv | Ineighbor_alltoallv(sent, ones, places, INT, got, ones, places, INT, ring),
        crossed
    );
    let offsets = mpi.array(&[0i64, 4]);
    both!(
        mpi,
        got,
        Neighbor_alltoallw | Ineighbor_alltoallw(sent, ones, offsets, ints, got, ones, offsets, ints, ring),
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
    both!(mpi, got, Allreduce | Iallreduce(sent, got, 1, pair, op, COMM_WORLD), [123, -1, 456]);
    call!(mpi, Reduce_local([7, 0, 8], got, 1, pair, op));
    assert_eq!(got.to_vec(), [7123, -1, 8456]);
    call!(mpi, Op_free([op]));
    call!(mpi, Type_free([pair]));
}
