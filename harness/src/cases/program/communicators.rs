//! Groups, communicators and infos.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::call::text_in;
use super::sessions::take_value;
use super::{IGNORE, OUT, case, duplicate};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("groups", groups),
        case("communicators", communicators),
        case("hinted_communicators", hinted),
        case("intercommunicators", intercommunicators),
        case("infos", infos),
    ]
}

async fn groups(mpi: &Mpi) {
    let [all] = call!(mpi, Comm_group(COMM_WORLD, OUT));
    let [ends] = call!(mpi, Group_incl(all, 2, [0, 2], OUT));
    let [middle] = call!(mpi, Group_excl(all, 2, [0, 2], OUT));
    let [last] = call!(mpi, Group_range_excl(all, 1, [0, 1, 1], OUT));
    assert_eq!(call!(mpi, Group_size(ends, OUT)), [2]);
    assert_eq!(call!(mpi, Group_rank(middle, OUT)), [if mpi.rank() == 1 { 0 } else { UNDEFINED }]);
    let translated = mpi.array(&[-1; 3]);
    call!(mpi, Group_translate_ranks(all, 3, [0, 1, 2], ends, translated));
    assert_eq!(translated.to_vec(), [0, UNDEFINED, 1]);

    for ([built], like, comparison) in [
        (call!(mpi, Group_union(ends, middle, OUT)), all, SIMILAR),
        (call!(mpi, Group_intersection(ends, last, OUT)), last, IDENT),
        (call!(mpi, Group_difference(all, ends, OUT)), middle, IDENT),
        (call!(mpi, Group_range_incl(all, 1, [0, 2, 2], OUT)), ends, IDENT),
    ] {
        assert_eq!(call!(mpi, Group_compare(built, like, OUT)), [comparison]);
        call!(mpi, Group_free([built]));
    }
    for group in [all, ends, middle, last] {
        call!(mpi, Group_free([group]));
    }
}

async fn communicators(mpi: &Mpi) {
    let rank = mpi.rank();
    let comm = duplicate(mpi).await;
    let [group] = call!(mpi, Comm_group(comm, OUT));
    let [copy, request] = call!(mpi, Comm_idup(comm, OUT, OUT));
    call!(mpi, Wait([request], IGNORE));
    for ([built], comparison, index) in [
        ([copy], CONGRUENT, rank),
        (call!(mpi, Comm_dup_with_info(comm, INFO_NULL, OUT)), CONGRUENT, rank),
        (call!(mpi, Comm_create(comm, group, OUT)), CONGRUENT, rank),
        (call!(mpi, Comm_create_group(comm, group, 7, OUT)), CONGRUENT, rank),
        (call!(mpi, Comm_split(comm, 0, -rank, OUT)), SIMILAR, 2 - rank),
        (call!(mpi, Comm_split_type(comm, COMM_TYPE_SHARED, 0, INFO_NULL, OUT)), UNEQUAL, 0),
    ] {
        assert_eq!(call!(mpi, Comm_compare(built, comm, OUT)), [comparison]);
        assert_eq!(call!(mpi, Comm_rank(built, OUT)), [index]);
        call!(mpi, Comm_free([built]));
    }
    assert_eq!(call!(mpi, Comm_split(comm, UNDEFINED, 0, OUT)), [COMM_NULL]);

    let name = mpi.string("");
    call!(mpi, Comm_set_name(comm, "copy"));
    assert_eq!(call!(mpi, Comm_get_name(comm, name, OUT)), [4]);
    assert_eq!(text_in(&name), "copy");
    call!(mpi, Group_free([group]));
    call!(mpi, Comm_free([comm]));
}

/// Each rank has a host of its own.
async fn hinted(mpi: &Mpi) {
    let comm = duplicate(mpi).await;
    call!(mpi, Comm_set_errhandler(comm, ERRORS_RETURN));
    for (sort, key, value, size) in [
        (COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "mpi_shared_memory", Some(1)),
        (COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "socket", None),
        (COMM_TYPE_RESOURCE_GUIDED, "mpi_hw_resource_type", "mpi_shared_memory", Some(1)),
        (COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD", Some(3)),
        (COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF", Some(1)),
        (COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://NOBODY", None),
        (COMM_TYPE_HW_UNGUIDED, "colour", "green", Some(1)),
    ] {
        let [info] = call!(mpi, Info_create(OUT));
        call!(mpi, Info_set(info, key, value));
        let [part] = call!(mpi, Comm_split_type(comm, sort, 0, info, OUT));
        call!(mpi, Info_free([info]));
        assert_eq!(part == COMM_NULL, size.is_none());
        if let Some(size) = size {
            assert_eq!(call!(mpi, Comm_size(part, OUT)), [size]);
            call!(mpi, Comm_free([part]));
        }
    }
    assert_eq!(call!(mpi, Comm_split_type(COMM_SELF, COMM_TYPE_HW_UNGUIDED, 0, INFO_NULL, OUT)), [COMM_NULL]);
    call!(mpi, Comm_split_type(comm, 99, 0, INFO_NULL, OUT) => ERR_ARG);

    let [copy, request] = call!(mpi, Comm_idup_with_info(comm, INFO_ENV, OUT, OUT));
    call!(mpi, Wait([request], IGNORE));
    let [hints] = call!(mpi, Comm_get_info(copy, OUT));
    assert_eq!(take_value(mpi, hints, "maxprocs").await, "3");
    call!(mpi, Comm_free([copy]));
    call!(mpi, Comm_free([comm]));
}

/// Rank 0 on one side, and the other two on the other.
async fn intercommunicators(mpi: &Mpi) {
    let side = mpi.rank().min(1);
    let [local] = call!(mpi, Comm_split(COMM_WORLD, side, 0, OUT));
    let [inter] = call!(mpi, Intercomm_create(local, 0, COMM_WORLD, 1 - side, 7, OUT));
    assert_eq!(call!(mpi, Comm_test_inter(inter, OUT)), [1]);
    assert_eq!(call!(mpi, Comm_size(inter, OUT)), [1 + side]);
    assert_eq!(call!(mpi, Comm_remote_size(inter, OUT)), [2 - side]);
    let [remote] = call!(mpi, Comm_remote_group(inter, OUT));
    assert_eq!(call!(mpi, Group_size(remote, OUT)), [2 - side]);

    // Rank 2 takes no part, so its datatype is not looked at.
    let (root, datatype) = [(0, INT), (ROOT, INT), (PROC_NULL, 12345)][mpi.rank() as usize];
    let [sum] = call!(mpi, Reduce([5], OUT, 1, datatype, SUM, root, inter));
    assert_eq!(sum, if root == ROOT { 5 } else { 0 });

    let [merged] = call!(mpi, Intercomm_merge(inter, 1 - side, OUT));
    assert_eq!(call!(mpi, Comm_rank(merged, OUT)), [(mpi.rank() + 2) % 3]);
    call!(mpi, Group_free([remote]));
    for comm in [local, inter, merged] {
        call!(mpi, Comm_free([comm]));
    }
}

async fn infos(mpi: &Mpi) {
    let [info] = call!(mpi, Info_create(OUT));
    call!(mpi, Info_set(info, "colour", "green"));
    call!(mpi, Info_set(info, "shape", "round"));
    let [copy] = call!(mpi, Info_dup(info, OUT));
    call!(mpi, Info_delete(copy, "colour"));
    assert_eq!(call!(mpi, Info_get_nkeys(copy, OUT)), [1]);
    assert_eq!(call!(mpi, Info_get_valuelen(copy, "colour", OUT, OUT)), [0, 0]);
    let text = mpi.string("");
    call!(mpi, Info_get_nthkey(copy, 0, text));
    assert_eq!(text_in(&text), "shape");

    let comm = duplicate(mpi).await;
    call!(mpi, Comm_set_info(comm, info));
    let [hints] = call!(mpi, Comm_get_info(comm, OUT));
    assert_eq!(call!(mpi, Info_get_valuelen(hints, "colour", OUT, OUT)), [5, 1]);
    assert_eq!(call!(mpi, Info_get(hints, "colour", 3, text, OUT)), [1]);
    assert_eq!(text_in(&text), "gre");
    for info in [info, copy, hints] {
        call!(mpi, Info_free([info]));
    }
    call!(mpi, Comm_free([comm]));
}
