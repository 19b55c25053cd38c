//! `external32` and a program's own representation, in packed data and in files.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::call::text_in;
use super::{IGNORE, OUT, case, single_case};

const EXTERNAL: &str = "external32";
const MODE: i32 = MODE_CREATE | MODE_RDWR | MODE_DELETE_ON_CLOSE;

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("external_packing", packing),
        case("external_files", external_files),
        case("view_datatypes", view_datatypes),
        // MPI has no call that takes a representation back, so this step cannot be repeated.
        single_case("registered_representation", "smpi/errors-are-fatal:yes", false, registered),
    ]
}

async fn packing(mpi: &Mpi) {
    let long_double = if cfg!(target_arch = "x86_64") { 0xbfff_c000 << 48 } else { 0xbfff_8000_u128 << 96 };
    let [real] = call!(mpi, Type_create_f90_real(6, UNDEFINED, OUT));
    let [mixed] = call!(mpi, Type_create_struct(2, [1, 2], mpi.array(&[0i64, 4]), [CHAR, SHORT], OUT));
    call!(mpi, Type_commit([mixed]));
    let samples: [(i32, u128, &[u8]); 9] = [
        (INT, 0x0102_0304, &[1, 2, 3, 4]),
        (LONG, -2i64 as u64 as u128, &[255, 255, 255, 254]),
        (UNSIGNED_LONG, 0xffff_fffe, &[255, 255, 255, 254]),
        (WCHAR, 0x20ac, &[0x20, 0xac]),
        (real, 0x3fc0_0000, &[0x3f, 0xc0, 0, 0]),
        (C_FLOAT_COMPLEX, 0x4000_0000_3f80_0000, &[0x3f, 0x80, 0, 0, 0x40, 0, 0, 0]),
        (LONG_INT, 7 << 64 | 5, &[0, 0, 0, 5, 0, 0, 0, 7]),
        (LONG_DOUBLE, long_double, &[0xbf, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        (mixed, 0x0405_0203_0000_0001, &[1, 2, 3, 4, 5]),
    ];
    for (datatype, value, external) in samples {
        let size = external.len() as i32;
        assert_eq!(call!(mpi, Pack_external_size(EXTERNAL, 3, datatype, OUT)), [3 * size]);
        let (native, packed) = (mpi.array(&value.to_le_bytes()), mpi.array(&vec![0u8; 1 + external.len()]));
        let position = mpi.array(&[1i64]);
        call!(mpi, Pack_external(EXTERNAL, native, 1, datatype, packed, 1 + size, position));
        assert_eq!((&packed.to_vec()[1..], position.to_vec()), (external, vec![1 + i64::from(size)]));
        let unpacked = mpi.array(&[0u8; 16]);
        call!(mpi, Unpack_external(EXTERNAL, packed, 1 + size, mpi.array(&[1i64]), unpacked, 1, datatype));
        assert_eq!(unpacked.to_vec(), native.to_vec());
    }
    call!(mpi, Type_free([mixed]));

    // Errors that have no object go to this one, while the world's would end the run.
    call!(mpi, Comm_set_errhandler(COMM_SELF, ERRORS_RETURN));
    call!(mpi, Pack_external("ebcdic", [1], 1, INT, OUT, 4, OUT) => ERR_UNSUPPORTED_DATAREP);
    call!(mpi, Pack_external(EXTERNAL, [1], 1, INT, OUT, 3, OUT) => ERR_TRUNCATE);
    call!(mpi, Unpack_external(EXTERNAL, [1], 3, OUT, OUT, 1, INT) => ERR_TRUNCATE);
    call!(mpi, Pack_external_size(EXTERNAL, 1, DATATYPE_NULL, OUT) => ERR_TYPE);
    call!(mpi, Type_commit([DATATYPE_NULL]) => ERR_TYPE);
}

/// A `long` takes four bytes in the file, and so does each step of a vector of them.
async fn external_files(mpi: &Mpi) {
    let rank = mpi.rank();
    let [file] = call!(mpi, File_open(COMM_WORLD, "data", MODE, INFO_NULL, OUT));
    call!(mpi, File_set_view(file, 0, INT, INT, "ebcdic", INFO_NULL) => ERR_UNSUPPORTED_DATAREP);
    let [column] = call!(mpi, Type_vector(2, 1, 3, LONG, OUT));
    call!(mpi, Type_commit([column]));
    call!(mpi, File_set_view(file, 4 * rank, LONG, column, EXTERNAL, INFO_NULL));
    assert_eq!(call!(mpi, File_get_type_extent(file, column, OUT)), [16]);
    call!(mpi, Type_free([column]));
    let status = mpi.array(&[0; 5]);
    call!(mpi, File_write_all(file, mpi.array(&[i64::from(rank), -1]), 2, LONG, status));
    assert_eq!(call!(mpi, Get_count(status, LONG, OUT)), [2]);
    assert_eq!(call!(mpi, File_get_position(file, OUT)), [2]);

    call!(mpi, File_set_view(file, 0, BYTE, BYTE, "internal", INFO_NULL));
    let words = mpi.array(&[0; 6]);
    call!(mpi, File_read_at_all(file, 0, words, 6, INT, IGNORE));
    assert_eq!(words.to_vec(), [0, 1 << 24, 2 << 24, -1, -1, -1]);

    // The file ends inside the third.
    call!(mpi, File_set_size(file, 10));
    call!(mpi, File_set_view(file, 0, LONG, LONG, EXTERNAL, INFO_NULL));
    let longs = mpi.array(&[9i64; 3]);
    call!(mpi, File_read_at_all(file, 0, longs, 3, LONG, status));
    assert_eq!((longs.to_vec(), call!(mpi, Get_count(status, LONG, OUT))), (vec![0, 1, 9], [2]));
    call!(mpi, File_write_ordered(file, longs, 1, LONG, IGNORE));
    assert_eq!(call!(mpi, File_get_size(file, OUT)), [12]);
    call!(mpi, File_close([file, 0]));
}

/// A view gives back each sort of datatype, and scales it where its displacements count in elements.
async fn view_datatypes(mpi: &Mpi) {
    let [file] = call!(mpi, File_open(COMM_WORLD, "data", MODE, INFO_NULL, OUT));
    let offsets = mpi.array(&[0i64, 16]);
    let [pair] = call!(mpi, Type_contiguous(2, LONG, OUT));
    for ([datatype], stored_extent) in [
        (call!(mpi, Type_dup(pair, OUT)), 8),
        (call!(mpi, Type_indexed(2, [1, 2], [0, 2], LONG, OUT)), 16),
        (call!(mpi, Type_create_indexed_block(2, 1, [0, 2], pair, OUT)), 24),
        (call!(mpi, Type_create_subarray(2, [2, 3], [2, 1], [0, 1], ORDER_FORTRAN, LONG, OUT)), 24),
        (call!(mpi, Type_create_darray(2, 1, 1, [5], [DISTRIBUTE_CYCLIC], [2], [2], ORDER_C, LONG, OUT)), 20),
        (call!(mpi, Type_create_hvector(2, 1, 16, LONG, OUT)), 20),
        (call!(mpi, Type_create_hindexed(2, [1, 2], offsets, LONG, OUT)), 24),
        (call!(mpi, Type_create_hindexed_block(2, 1, offsets, LONG, OUT)), 20),
        (call!(mpi, Type_create_struct(2, [1, 1], offsets, [LONG, pair], OUT)), 24),
        (call!(mpi, Type_create_resized(LONG, 0, 40, OUT)), 40),
    ] {
        call!(mpi, Type_commit([datatype]));
        call!(mpi, File_set_view(file, 0, LONG, datatype, EXTERNAL, INFO_NULL));
        let name = mpi.string("");
        let [_, element, tile] = call!(mpi, File_get_view(file, OUT, OUT, OUT, name));
        assert_eq!((element, &*text_in(&name)), (LONG, EXTERNAL));
        assert_eq!(call!(mpi, File_get_type_extent(file, tile, OUT)), [stored_extent]);
        let (numbers, [picked, again]) =
            (mpi.array(&[1i64, 2, 3, 4, 5, 6]), [(); 2].map(|()| mpi.array(&[0i64; 6])));
        call!(mpi, Pack(numbers, 1, datatype, picked, 48, OUT, COMM_WORLD));
        call!(mpi, Pack(numbers, 1, tile, again, 48, OUT, COMM_WORLD));
        assert_eq!(picked.to_vec(), again.to_vec());
        call!(mpi, Type_free([tile]));
        call!(mpi, Type_free([datatype]));
    }
    call!(mpi, Type_free([pair]));
    call!(mpi, File_close([file, 0]));
}

/// It stores an `int` in eight bytes, with its negative. Its functions may block.
async fn registered(mpi: &Mpi) {
    let extent = mpi.callback(async |mpi, [datatype, extent, bytes, ..]| {
        mpi.write(extent, if datatype as i32 == DOUBLE { UNDEFINED.into() } else { bytes });
        if datatype as i32 == FLOAT { ERR_OTHER } else { SUCCESS }
    });
    let write = mpi.callback(async |mpi, [buffer, _, count, stored, ..]| {
        call!(mpi, Barrier(COMM_WORLD));
        (0..count)
            .for_each(|at| mpi.write(stored + 8 * at, [1, -1].map(|sign| sign * mpi.read(buffer + 4 * at))));
        SUCCESS
    });
    let read = mpi.callback(async |mpi, [buffer, datatype, count, stored, ..]| {
        (0..count).for_each(|at| mpi.write(buffer + 4 * at, -mpi.read(stored + 8 * at + 4)));
        if datatype as i32 == INT { SUCCESS } else { ERR_OTHER }
    });
    call!(mpi, Register_datarep("twice", read, write, extent, 8));
    call!(mpi, Register_datarep_c("plain", 0, 0, extent, 4));
    for name in ["twice", EXTERNAL] {
        call!(mpi, Register_datarep(name, 0, 0, extent, 8) => ERR_DUP_DATAREP);
    }
    call!(mpi, Register_datarep("sizeless", 0, 0, 0, 0) => ERR_ARG);

    let [file] = call!(mpi, File_open(COMM_WORLD, "data", MODE, INFO_NULL, OUT));
    call!(mpi, File_set_view(file, 0, INT, INT, "twice", INFO_NULL));
    call!(mpi, File_write_at_all(file, mpi.rank(), [1 + mpi.rank()], 1, INT, IGNORE));
    let got = mpi.array(&[9; 6]);
    call!(mpi, File_read_at(file, 0, got, 6, INT, IGNORE));
    assert_eq!(got.to_vec(), [1, 2, 3, 9, 9, 9]);
    call!(mpi, File_read_at(file, 0, got, 1, UNSIGNED, IGNORE) => ERR_CONVERSION);
    call!(mpi, File_get_type_extent(file, FLOAT, OUT) => ERR_CONVERSION);
    call!(mpi, File_get_type_extent(file, DOUBLE, OUT) => ERR_VALUE_TOO_LARGE);

    call!(mpi, File_set_view(file, 0, INT, INT, "plain", INFO_NULL));
    call!(mpi, File_write_at_all(file, 0, [7], 1, INT, IGNORE));
    call!(mpi, File_read_at(file, 0, got, 6, INT, IGNORE));
    assert_eq!(got.to_vec(), [7, -1, 2, -2, 3, -3]);
    call!(mpi, File_write_at(file, 0, got, 1, SHORT, IGNORE) => ERR_CONVERSION);
    call!(mpi, File_read_at(file, 0, got, 1, SHORT, IGNORE) => ERR_CONVERSION);
    call!(mpi, File_close([file, 0]));
}
