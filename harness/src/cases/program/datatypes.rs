//! Building, decoding and packing datatypes.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::call::text_in;
use super::{OUT, case};

pub(super) fn cases() -> Vec<Case> {
    vec![case("datatype_constructors", constructors), case("datatype_queries", queries)]
}

/// Each datatype picks the first and third of four `int`s.
async fn constructors(mpi: &Mpi) {
    let offsets = mpi.array(&[0i64, 8]);
    let [spaced] = call!(mpi, Type_create_resized(INT, 0, 8, OUT));
    let [vector] = call!(mpi, Type_vector(2, 1, 2, INT, OUT));
    let datatypes = [
        [vector],
        call!(mpi, Type_dup(vector, OUT)),
        call!(mpi, Type_contiguous(2, spaced, OUT)),
        call!(mpi, Type_create_hvector(2, 1, 8, INT, OUT)),
        call!(mpi, Type_hvector(2, 1, 8, INT, OUT)),
        call!(mpi, Type_indexed(2, [1, 1], [0, 2], INT, OUT)),
        call!(mpi, Type_create_hindexed(2, [1, 1], offsets, INT, OUT)),
        call!(mpi, Type_hindexed(2, [1, 1], offsets, INT, OUT)),
        call!(mpi, Type_create_indexed_block(2, 1, [0, 2], INT, OUT)),
        call!(mpi, Type_create_hindexed_block(2, 1, offsets, INT, OUT)),
        call!(mpi, Type_create_struct(2, [1, 1], offsets, [INT, INT], OUT)),
        call!(mpi, Type_struct(3, [1, 1, 1], mpi.array(&[0i64, 8, 16]), [INT, INT, UB], OUT)),
        call!(mpi, Type_create_subarray(2, [2, 2], [2, 1], [0, 0], ORDER_C, INT, OUT)),
        call!(mpi, Type_create_darray(2, 0, 1, [4], [DISTRIBUTE_CYCLIC], [1], [2], ORDER_C, INT, OUT)),
    ];
    call!(mpi, Type_free([spaced]));
    for [datatype] in datatypes {
        call!(mpi, Type_commit([datatype]));
        assert_eq!(call!(mpi, Pack_size(1, datatype, COMM_WORLD, OUT)), [8]);
        let packed = mpi.array(&[0; 2]);
        assert_eq!(call!(mpi, Pack([1, 2, 3, 4], 1, datatype, packed, 8, OUT, COMM_WORLD)), [8]);
        assert_eq!(packed.to_vec(), [1, 3]);
        let unpacked = mpi.array(&[0; 4]);
        assert_eq!(call!(mpi, Unpack(packed, 8, OUT, unpacked, 1, datatype, COMM_WORLD)), [8]);
        assert_eq!(unpacked.to_vec(), [1, 0, 3, 0]);
        call!(mpi, Type_free([datatype]));
    }
}

async fn queries(mpi: &Mpi) {
    let [wide] = call!(mpi, Type_create_resized(INT, -4, 12, OUT));
    assert_eq!(call!(mpi, Type_size(wide, OUT)), [4]);
    assert_eq!(call!(mpi, Type_size_x(wide, OUT)), [4]);
    assert_eq!(call!(mpi, Type_get_extent(wide, OUT, OUT)), [-4, 12]);
    assert_eq!(call!(mpi, Type_get_extent_x(wide, OUT, OUT)), [-4, 12]);
    assert_eq!(call!(mpi, Type_get_true_extent(wide, OUT, OUT)), [0, 4]);
    assert_eq!(call!(mpi, Type_get_true_extent_x(wide, OUT, OUT)), [0, 4]);
    assert_eq!(call!(mpi, Type_extent(wide, OUT)), [12]);
    assert_eq!(call!(mpi, Type_lb(wide, OUT)), [-4]);
    assert_eq!(call!(mpi, Type_ub(wide, OUT)), [8]);
    assert_eq!(call!(mpi, Type_match_size(TYPECLASS_REAL, 8, OUT)), [REAL8]);

    let name = mpi.string("");
    call!(mpi, Type_set_name(wide, "wide"));
    assert_eq!(call!(mpi, Type_get_name(wide, name, OUT)), [4]);
    assert_eq!(text_in(&name), "wide");
    call!(mpi, Type_get_name(TWO_INT, name, OUT));
    assert_eq!(text_in(&name), "MPI_2INT");

    let [part] = call!(mpi, Type_create_subarray(1, [4], [2], [1], ORDER_FORTRAN, wide, OUT));
    call!(mpi, Type_free([wide]));
    assert_eq!(call!(mpi, Type_get_envelope(part, OUT, OUT, OUT, OUT)), [5, 0, 1, COMBINER_SUBARRAY]);
    let integers = mpi.array(&[0; 5]);
    let [inner] = call!(mpi, Type_get_contents(part, 5, 0, 1, integers, 0, OUT));
    assert_eq!(integers.to_vec(), [1, 4, 2, 1, ORDER_FORTRAN]);
    assert_eq!(call!(mpi, Type_extent(inner, OUT)), [12]);
    call!(mpi, Type_free([inner]));
    call!(mpi, Type_free([part]));
}
