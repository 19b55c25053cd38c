//! The clock, MPI's own memory, errors, and the ways in which a run is ended.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::call::{text_in, time};
use super::sessions::take_value;
use super::{IGNORE, OUT, case, duplicate, neighbors, single_case};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("environment", environment),
        case("error_handlers", error_handlers),
        case("returned_errors", returned_errors),
        case("error_codes", error_codes),
        single_case("interface", "smpi/errors-are-fatal:no smpi/finalization-barrier:yes", false, interface),
        single_case("abort", "smpi/errors-are-fatal:no", true, abort),
        single_case("fatal_error", "smpi/errors-are-fatal:yes", true, fatal_error),
    ]
}

async fn environment(mpi: &Mpi) {
    let name = mpi.string("");
    let [length] = call!(mpi, Get_processor_name(name, OUT));
    assert!(length > 0 && text_in(&name).len() == length as usize);

    let [block] = call!(mpi, Alloc_mem(16, INFO_NULL, OUT));
    call!(mpi, Allgather([mpi.rank()], 1, INT, block, 1, INT, COMM_WORLD));
    assert_eq!(mpi.read(i64::from(block) + 8), 2);
    call!(mpi, Free_mem(block));

    let start = time(mpi).await;
    assert!(time(mpi).await > start);
}

async fn error_handlers(mpi: &Mpi) {
    // The handle and the code that the handler was last given.
    let seen = mpi.array(&[0; 2]);
    let address = seen.address();
    let note = mpi.callback(async move |mpi, [handle, code, ..]| {
        mpi.write(address, [mpi.read(handle), mpi.read(code)]);
        SUCCESS
    });

    let comm = duplicate(mpi).await;
    let [first] = call!(mpi, Errhandler_create(note, OUT));
    call!(mpi, Errhandler_set(comm, first));
    assert_eq!(call!(mpi, Errhandler_get(comm, OUT)), [first]);
    call!(mpi, Comm_call_errhandler(comm, ERR_OTHER));
    assert_eq!(seen.to_vec(), [comm, ERR_OTHER]);
    let [second] = call!(mpi, Comm_create_errhandler(note, OUT));
    call!(mpi, Comm_set_errhandler(comm, second));
    call!(mpi, Errhandler_free([second]));
    assert_eq!(call!(mpi, Comm_get_errhandler(comm, OUT)), [second]);
    call!(mpi, Send(0, -1, INT, 0, 0, comm) => ERR_COUNT);
    assert_eq!(seen.to_vec(), [comm, ERR_COUNT]);

    let [win] = call!(mpi, Win_create_dynamic(INFO_NULL, comm, OUT));
    assert_eq!(call!(mpi, Win_get_errhandler(win, OUT)), [ERRORS_ARE_FATAL]);
    let [of_windows] = call!(mpi, Win_create_errhandler(note, OUT));
    call!(mpi, Win_set_errhandler(win, of_windows));
    call!(mpi, Win_call_errhandler(win, ERR_DISP));
    assert_eq!(seen.to_vec(), [win, ERR_DISP]);

    let [file] = call!(mpi, File_open(comm, "data", MODE_CREATE | MODE_WRONLY, INFO_NULL, OUT));
    let [of_files] = call!(mpi, File_create_errhandler(note, OUT));
    call!(mpi, File_set_errhandler(file, of_files));
    assert_eq!(call!(mpi, File_get_errhandler(file, OUT)), [of_files]);
    call!(mpi, File_call_errhandler(file, ERR_IO));
    assert_eq!(seen.to_vec(), [file, ERR_IO]);

    // A getter has given a second reference to three of them.
    for handler in [first, first, second, of_windows, of_files, of_files] {
        call!(mpi, Errhandler_free([handler]));
    }
    call!(mpi, File_close([file, 0]));
    call!(mpi, Win_free([win]));
    call!(mpi, Comm_free([comm]));
}

async fn returned_errors(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    call!(mpi, Comm_set_errhandler(COMM_WORLD, ERRORS_RETURN));
    assert_eq!(call!(mpi, Comm_split(COMM_WORLD, -5, 0, OUT) => ERR_ARG), [COMM_NULL]);
    assert_eq!(call!(mpi, Type_contiguous(-1, INT, OUT) => ERR_COUNT), [DATATYPE_NULL]);
    call!(mpi, Comm_group(COMM_WORLD, 0) => ERR_ARG);
    call!(mpi, Group_size(COMM_WORLD, OUT) => ERR_GROUP);
    call!(mpi, Alloc_mem(8, 12345, OUT) => ERR_INFO);
    call!(mpi, Free_mem(8) => ERR_BASE);
    call!(mpi, Win_allocate(8, 0, INFO_NULL, COMM_WORLD, OUT, OUT) => ERR_DISP);

    let short = mpi.array(&[0]);
    let [request] = call!(mpi, Irecv(short, 1, INT, left, 0, COMM_WORLD, OUT));
    call!(mpi, Send([1, 2], 2, INT, right, 0, COMM_WORLD));
    let status = mpi.array(&[0; 5]);
    call!(mpi, Waitall(1, [request], status) => ERR_IN_STATUS);
    assert_eq!(status.to_vec()[4], ERR_TRUNCATE);
}

async fn error_codes(mpi: &Mpi) {
    call!(mpi, Comm_set_errhandler(COMM_WORLD, ERRORS_RETURN));
    let [class] = call!(mpi, Add_error_class(OUT));
    let [code] = call!(mpi, Add_error_code(class, OUT));
    call!(mpi, Add_error_string(code, "the solver diverged"));
    assert_eq!(call!(mpi, Error_class(code, OUT)), [class]);
    let text = mpi.string("");
    call!(mpi, Error_string(code, text, OUT));
    assert_eq!(text_in(&text), "the solver diverged");
    call!(mpi, Error_class(code + 1, OUT) => ERR_ARG);
    assert_eq!(call!(mpi, Error_class(ERR_PROC_ABORTED, OUT)), [ERR_PROC_ABORTED]);

    // The text goes first, then the code, then the class.
    call!(mpi, Remove_error_class(class) => ERR_ARG);
    call!(mpi, Remove_error_code(code) => ERR_ARG);
    call!(mpi, Remove_error_string(code));
    call!(mpi, Remove_error_string(code) => ERR_ARG);
    call!(mpi, Remove_error_class(code) => ERR_ARG);
    call!(mpi, Remove_error_code(code));
    call!(mpi, Remove_error_code(class) => ERR_ARG);
    call!(mpi, Remove_error_class(class));
    call!(mpi, Error_class(class, OUT) => ERR_ARG);
}

async fn interface(mpi: &Mpi) {
    let [info] = call!(mpi, Abi_get_info(OUT));
    assert_eq!(take_value(mpi, info, "mpi_count_size").await, "8");
    let [info] = call!(mpi, Abi_get_fortran_info(OUT));
    call!(mpi, Abi_set_fortran_info(info) => ERR_ABI);
    assert_eq!(take_value(mpi, info, "mpi_real16_supported").await, "true");
    assert_eq!(call!(mpi, Abi_get_fortran_booleans(4, OUT, OUT, OUT)), [1, 0, 1]);
    call!(mpi, Abi_get_fortran_booleans(3, OUT, OUT, OUT) => ERR_ARG);
    call!(mpi, Abi_set_fortran_booleans(4, [-1], [0]) => ERR_ABI);

    let name = mpi.string("");
    call!(mpi, Comm_get_name(COMM_NULL, name, OUT));
    assert_eq!(text_in(&name), "MPI_COMM_NULL");
    call!(mpi, Win_get_name(WIN_NULL, name, OUT));
    assert_eq!(text_in(&name), "MPI_WIN_NULL");
    call!(mpi, Type_get_name(DATATYPE_NULL, name, OUT));
    assert_eq!(text_in(&name), "MPI_DATATYPE_NULL");
    call!(mpi, Type_get_name(X_BFLOAT16, name, OUT));
    assert_eq!(text_in(&name), "MPIX_BFLOAT16");
    assert_eq!(call!(mpi, Type_get_value_index(DOUBLE, INT, OUT)), [DOUBLE_INT]);
    assert_eq!(call!(mpi, Type_get_value_index(INT, DOUBLE, OUT)), [DATATYPE_NULL]);
    call!(mpi, Type_get_value_index(INT, DATATYPE_NULL, OUT) => ERR_TYPE);
}

async fn abort(mpi: &Mpi) {
    if mpi.rank() == 1 {
        call!(mpi, Abort(COMM_WORLD, 3));
    }
}

async fn fatal_error(mpi: &Mpi) {
    // A call that came back would pass, and leave the run without the failure that it must have.
    call!(mpi, Recv(0, 0, INT, 7, 0, COMM_WORLD, IGNORE) => ERR_RANK);
}
