//! Keyvals and attributes, whose callbacks make calls of their own.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{OUT, case, duplicate};

pub(super) fn cases() -> Vec<Case> {
    vec![case("attributes", on_communicators), case("other_attributes", on_other_objects)]
}

/// A library's private communicator, which is duplicated and freed with the one that it is an attribute of.
async fn on_communicators(mpi: &Mpi) {
    let copy = mpi.callback(async |mpi, [_, _, _, private, value, flag]| {
        call!(mpi, Comm_dup(private, value));
        mpi.write(flag, 1);
        SUCCESS
    });
    let delete = mpi.callback(async |mpi, [_, _, private, ..]| {
        call!(mpi, Comm_free([private as i32]));
        SUCCESS
    });
    let [keyval] = call!(mpi, Comm_create_keyval(copy, delete, OUT, 0));
    let comm = duplicate(mpi).await;
    let private = duplicate(mpi).await;
    call!(mpi, Comm_set_attr(comm, keyval, private));
    let [second] = call!(mpi, Comm_dup(comm, OUT));
    call!(mpi, Comm_free_keyval([keyval]));
    let [copied, is_there] = call!(mpi, Comm_get_attr(second, keyval, OUT, OUT));
    assert_eq!(is_there, 1);
    assert_eq!(call!(mpi, Comm_compare(copied, private, OUT)), [CONGRUENT]);
    call!(mpi, Comm_delete_attr(second, keyval));
    call!(mpi, Comm_free([second]));

    let [old] = call!(mpi, Keyval_create(0, 0, OUT, 0));
    call!(mpi, Attr_put(comm, old, 7));
    assert_eq!(call!(mpi, Attr_get(comm, old, OUT, OUT)), [7, 1]);
    call!(mpi, Attr_delete(comm, old));
    assert_eq!(call!(mpi, Attr_get(comm, old, OUT, OUT)), [0, 0]);
    call!(mpi, Keyval_free([old]));
    call!(mpi, Comm_free([comm]));

    let [limit, _] = call!(mpi, Comm_get_attr(COMM_WORLD, TAG_UB, OUT, OUT));
    assert!(mpi.read(limit.into()) >= 32767);
}

async fn on_other_objects(mpi: &Mpi) {
    let deleted = mpi.array(&[0]);
    let add_up = mpi.callback(async |mpi, [_, _, value, sum, ..]| {
        mpi.write(sum, mpi.read(sum) + value as i32);
        SUCCESS
    });
    let [keyval] = call!(mpi, Type_create_keyval(0, add_up, OUT, deleted));
    let [datatype] = call!(mpi, Type_dup(INT, OUT));
    call!(mpi, Type_set_attr(datatype, keyval, 1));
    assert_eq!(call!(mpi, Type_get_attr(datatype, keyval, OUT, OUT)), [1, 1]);
    call!(mpi, Type_delete_attr(datatype, keyval));
    call!(mpi, Type_set_attr(datatype, keyval, 10));
    call!(mpi, Type_free_keyval([keyval]));
    call!(mpi, Type_free([datatype]));

    let [keyval] = call!(mpi, Win_create_keyval(0, add_up, OUT, deleted));
    let [win] = call!(mpi, Win_create_dynamic(INFO_NULL, COMM_WORLD, OUT));
    call!(mpi, Win_set_attr(win, keyval, 100));
    assert_eq!(call!(mpi, Win_get_attr(win, keyval, OUT, OUT)), [100, 1]);
    call!(mpi, Win_delete_attr(win, keyval));
    call!(mpi, Win_set_attr(win, keyval, 1000));
    call!(mpi, Win_free_keyval([keyval]));
    let free_window = mpi.callback(async |mpi, [_, _, inner, ..]| {
        call!(mpi, Win_free([inner as i32]));
        SUCCESS
    });
    let [keyval] = call!(mpi, Win_create_keyval(0, free_window, OUT, 0));
    let [inner] = call!(mpi, Win_create_dynamic(INFO_NULL, COMM_WORLD, OUT));
    call!(mpi, Win_set_attr(win, keyval, inner));
    call!(mpi, Win_delete_attr(win, keyval));
    call!(mpi, Win_free_keyval([keyval]));
    call!(mpi, Win_free([win]));
    assert_eq!(deleted.to_vec(), [1111]);
}
