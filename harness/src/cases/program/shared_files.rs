//! The shared file pointer, and split collectives.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{IGNORE, OUT, case};

const MODE: i32 = MODE_CREATE | MODE_RDWR | MODE_DELETE_ON_CLOSE;

pub(super) fn cases() -> Vec<Case> {
    vec![case("file_shared_pointer", shared_pointer), case("file_split_collectives", split_collectives)]
}

async fn shared_pointer(mpi: &Mpi) {
    let rank = mpi.rank();
    let [file] = call!(mpi, File_open(COMM_WORLD, "data", MODE, INFO_NULL, OUT));
    call!(mpi, File_set_view(file, 0, INT, INT, "native", INFO_NULL));
    call!(mpi, File_write_ordered(file, [rank; 2], rank, INT, IGNORE));
    call!(mpi, File_write_shared(file, [1 << rank], 1, INT, IGNORE));
    let [request] = call!(mpi, File_iwrite_shared(file, [8 << rank], 1, INT, OUT));
    call!(mpi, Wait([request], IGNORE));
    call!(mpi, File_sync(file));
    assert_eq!(call!(mpi, File_get_position_shared(file, OUT)), [9]);

    call!(mpi, File_seek_shared(file, -9, SEEK_CUR));
    assert_eq!(call!(mpi, File_read_ordered(file, OUT, 1, INT, IGNORE)), [[1, 2, 2][rank as usize]]);
    call!(mpi, File_set_view(file, DISPLACEMENT_CURRENT, INT, INT, "native", INFO_NULL));
    let [first] = call!(mpi, File_read_shared(file, OUT, 1, INT, IGNORE));
    let [second, request] = call!(mpi, File_iread_shared(file, OUT, 1, INT, OUT));
    call!(mpi, Wait([request], IGNORE));
    assert_eq!(call!(mpi, Allreduce([first + second], OUT, 1, INT, SUM, COMM_WORLD)), [63]);
    call!(mpi, File_close([file, 0]));
}

async fn split_collectives(mpi: &Mpi) {
    let rank = mpi.rank();
    let [file] = call!(mpi, File_open(COMM_WORLD, "data", MODE, INFO_NULL, OUT));
    let (own, got) = (mpi.array(&[rank]), mpi.array(&[-1; 3]));
    let status = mpi.array(&[0; 5]);
    call!(mpi, File_write_ordered_begin(file, own, 1, INT));
    call!(mpi, File_write_ordered_end(file, own, status));
    assert_eq!(status.to_vec()[0], 4);
    call!(mpi, File_write_at_all_begin(file, 20 - 4 * rank, own, 1, INT));
    call!(mpi, File_write_all_begin(file, own, 1, INT) => ERR_IO);
    call!(mpi, File_write_at_all_end(file, own, IGNORE));
    call!(mpi, File_seek(file, 24 + 4 * rank, SEEK_SET));
    call!(mpi, File_write_all_begin(file, own, 1, INT));
    call!(mpi, File_write_all_end(file, own, IGNORE));
    call!(mpi, File_write_all_end(file, own, IGNORE) => ERR_IO);

    call!(mpi, File_read_at_all_begin(file, 0, got, 3, INT));
    call!(mpi, File_read_at_all_end(file, got, IGNORE));
    assert_eq!(got.to_vec(), [0, 1, 2]);
    call!(mpi, File_read_ordered_begin(file, got, 1, INT));
    call!(mpi, File_read_ordered_end(file, got, IGNORE));
    assert_eq!(got.to_vec(), [2 - rank, 1, 2]);
    call!(mpi, File_seek(file, -12, SEEK_END));
    call!(mpi, File_read_all_begin(file, got, 3, INT));
    call!(mpi, File_read_all_end(file, got, IGNORE));
    assert_eq!(got.to_vec(), [0, 1, 2]);
    call!(mpi, File_close([file, 0]));
}
