//! The `_c` forms, whose counts have 64 bits, and the datatypes of Fortran's kinds.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{OUT, case};

pub(super) fn cases() -> Vec<Case> {
    vec![case("large_counts", large_counts), case("large_datatypes", large_datatypes), case("kinds", kinds)]
}

async fn large_counts(mpi: &Mpi) {
    let rank = mpi.rank();
    let (sent, got) = (mpi.array(&[0, 1, 2].map(|index| 10 * rank + index)), mpi.array(&[-1; 3]));
    let [ones, forward, backward] = [[1i64; 3], [0, 1, 2], [2, 1, 0]].map(|values| mpi.array(&values));
    call!(mpi, Alltoallv_c(sent, ones, forward, INT, got, ones, backward, INT, COMM_WORLD));
    assert_eq!(got.to_vec(), [20 + rank, 10 + rank, rank]);

    let (packed, position) = (mpi.array(&[0; 4]), mpi.array(&[4i64]));
    call!(mpi, Pack_c(sent, 3, INT, packed, 16, position, COMM_WORLD));
    assert_eq!((&packed.to_vec()[1..], position.to_vec()), (&sent.to_vec()[..], vec![16]));
}

async fn large_datatypes(mpi: &Mpi) {
    let many = 3i64 << 31;
    let [huge] = call!(mpi, Type_contiguous_c(many, INT, OUT));
    let size = mpi.array(&[0i64]);
    call!(mpi, Type_size_c(huge, size));
    assert_eq!(size.to_vec(), [4 * many]);
    assert_eq!(call!(mpi, Type_size(huge, OUT)), [UNDEFINED]);
    assert_eq!(decode(mpi, huge).await, (COMBINER_CONTIGUOUS, vec![], vec![many]));

    let [sizes, parts, starts] = [[8i64, 9], [2, 3], [4, 5]].map(|values| mpi.array(&values));
    let [block] = call!(mpi, Type_create_subarray_c(2, sizes, parts, starts, ORDER_C, INT, OUT));
    assert_eq!(decode(mpi, block).await, (COMBINER_SUBARRAY, vec![2, ORDER_C], vec![8, 9, 2, 3, 4, 5]));
    let [spread] =
        call!(mpi, Type_create_darray_c(2, 1, 1, sizes, [DISTRIBUTE_CYCLIC], [3], [2], ORDER_C, INT, OUT));
    let integers = vec![2, 1, 1, DISTRIBUTE_CYCLIC, 3, 2, ORDER_C];
    assert_eq!(decode(mpi, spread).await, (COMBINER_DARRAY, integers, vec![8]));
    let [strided] = call!(mpi, Type_create_hvector_c(2, 3, 64, INT, OUT));
    assert_eq!(decode(mpi, strided).await, (COMBINER_HVECTOR, vec![], vec![2, 3, 64]));
    let [plain] = call!(mpi, Type_vector(2, 3, 4, INT, OUT));
    assert_eq!(decode(mpi, plain).await, (COMBINER_VECTOR, vec![2, 3, 4], vec![]));
    for datatype in [huge, block, spread, strided, plain] {
        call!(mpi, Type_free([datatype]));
    }
}

async fn kinds(mpi: &Mpi) {
    let [integer] = call!(mpi, Type_create_f90_integer(9, OUT));
    let [real] = call!(mpi, Type_create_f90_real(10, UNDEFINED, OUT));
    let [complex] = call!(mpi, Type_create_f90_complex(6, 37, OUT));
    assert_eq!(call!(mpi, Type_create_f90_integer(9, OUT)), [integer]);
    for (datatype, size) in [(integer, 4), (real, 8), (complex, 8)] {
        assert_eq!(call!(mpi, Type_size(datatype, OUT)), [size]);
    }
    assert_eq!(decode(mpi, real).await, (COMBINER_F90_REAL, vec![10, UNDEFINED], vec![]));
    assert_eq!(call!(mpi, Allreduce([mpi.rank()], OUT, 1, integer, SUM, COMM_WORLD)), [3]);
}

/// The combiner, the integers and the large counts of a datatype that is made of a predefined one.
async fn decode(mpi: &Mpi, datatype: i32) -> (i32, Vec<i32>, Vec<i64>) {
    let [integers, _, counts, _, combiner] =
        call!(mpi, Type_get_envelope_c(datatype, OUT, OUT, OUT, OUT, OUT));
    let (small, large) = (mpi.array(&[0; 8]), mpi.array(&[0i64; 8]));
    call!(mpi, Type_get_contents_c(datatype, 8, 0, 8, 1, small, 0, large, OUT));
    (combiner, small.to_vec()[..integers as usize].to_vec(), large.to_vec()[..counts as usize].to_vec())
}
