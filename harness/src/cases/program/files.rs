//! Files, in the run's temporary folder.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::call::text_in;
use super::{IGNORE, OUT, case};

pub(super) fn cases() -> Vec<Case> {
    vec![case("file_access", access), case("file_properties", properties)]
}

/// Each rank sees every third `int`, and writes eight of them by eight calls.
async fn access(mpi: &Mpi) {
    let mode = MODE_CREATE | MODE_RDWR | MODE_DELETE_ON_CLOSE;
    let [file] = call!(mpi, File_open(COMM_WORLD, "data", mode, INFO_NULL, OUT));
    let [third] = call!(mpi, Type_create_resized(INT, 0, 12, OUT));
    call!(mpi, Type_commit([third]));
    call!(mpi, File_set_view(file, 4 * mpi.rank(), INT, third, "native", INFO_NULL));
    call!(mpi, Type_free([third]));

    let values = [0, 1, 2, 3, 4, 5, 6, 7].map(|index| 10 * mpi.rank() + index);
    let written = mpi.array(&values);
    let at = |index: i64| written.address() + 4 * index;
    call!(mpi, File_write(file, at(0), 1, INT, IGNORE));
    call!(mpi, File_write_all(file, at(1), 1, INT, IGNORE));
    call!(mpi, File_write_at(file, 4, at(4), 1, INT, IGNORE));
    call!(mpi, File_write_at_all(file, 5, at(5), 1, INT, IGNORE));
    let requests = [
        call!(mpi, File_iwrite(file, at(2), 1, INT, OUT))[0],
        call!(mpi, File_iwrite_all(file, at(3), 1, INT, OUT))[0],
        call!(mpi, File_iwrite_at(file, 6, at(6), 1, INT, OUT))[0],
        call!(mpi, File_iwrite_at_all(file, 7, at(7), 1, INT, OUT))[0],
    ];
    call!(mpi, Waitall(4, requests, IGNORE));
    call!(mpi, File_sync(file));
    assert_eq!(call!(mpi, File_get_size(file, OUT)), [96]);
    assert_eq!(call!(mpi, File_get_position(file, OUT)), [4]);
    assert_eq!(call!(mpi, File_get_byte_offset(file, 2, OUT)), [24 + 4 * mpi.rank()]);

    call!(mpi, File_seek(file, -8, SEEK_END));
    let read = mpi.array(&[-1; 8]);
    let at = |index: i64| read.address() + 4 * index;
    call!(mpi, File_read(file, at(0), 1, INT, IGNORE));
    call!(mpi, File_read_all(file, at(1), 1, INT, IGNORE));
    call!(mpi, File_read_at(file, 4, at(4), 1, INT, IGNORE));
    call!(mpi, File_read_at_all(file, 5, at(5), 1, INT, IGNORE));
    let requests = [
        call!(mpi, File_iread(file, at(2), 1, INT, OUT))[0],
        call!(mpi, File_iread_all(file, at(3), 1, INT, OUT))[0],
        call!(mpi, File_iread_at(file, 6, at(6), 1, INT, OUT))[0],
        call!(mpi, File_iread_at_all(file, 7, at(7), 1, INT, OUT))[0],
    ];
    call!(mpi, Waitall(4, requests, IGNORE));
    assert_eq!(read.to_vec(), values);

    let representation = mpi.string("");
    let [start, element, tile] = call!(mpi, File_get_view(file, OUT, OUT, OUT, representation));
    assert_eq!([start, element], [4 * mpi.rank(), INT]);
    assert_eq!(text_in(&representation), "native");
    assert_eq!(call!(mpi, File_get_type_extent(file, tile, OUT)), [12]);
    call!(mpi, Type_free([tile]));
    call!(mpi, File_close([file, 0]));
}

async fn properties(mpi: &Mpi) {
    let mode = MODE_CREATE | MODE_EXCL | MODE_WRONLY;
    let [file] = call!(mpi, File_open(COMM_WORLD, "data", mode, INFO_NULL, OUT));
    assert_eq!(
        call!(mpi, File_open(COMM_WORLD, "data", mode, INFO_NULL, OUT) => ERR_FILE_EXISTS),
        [FILE_NULL]
    );
    call!(mpi, File_read(file, OUT, 1, INT, IGNORE) => ERR_ACCESS);
    assert_eq!(call!(mpi, File_get_amode(file, OUT)), [mode]);
    call!(mpi, File_set_size(file, 64));
    call!(mpi, File_preallocate(file, 16));
    assert_eq!(call!(mpi, File_get_size(file, OUT)), [64]);
    call!(mpi, File_set_atomicity(file, 1));
    assert_eq!(call!(mpi, File_get_atomicity(file, OUT)), [1]);

    let [group] = call!(mpi, File_get_group(file, OUT));
    let [info] = call!(mpi, File_get_info(file, OUT));
    call!(mpi, File_set_info(file, info));
    call!(mpi, Info_free([info]));
    call!(mpi, Group_free([group]));
    call!(mpi, File_close([file, 0]));
    if mpi.rank() == 0 {
        call!(mpi, File_delete("data", INFO_NULL));
        call!(mpi, File_delete("data", INFO_NULL) => ERR_NO_SUCH_FILE);
    }
}
