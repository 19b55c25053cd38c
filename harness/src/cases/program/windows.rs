//! Windows, their epochs and the operations on them.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::call::text_in;
use super::{IGNORE, OUT, case, neighbors};

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("windows", windows),
        case("active_target", active_target),
        case("passive_target", passive_target),
    ]
}

async fn windows(mpi: &Mpi) {
    let [base, shared] = call!(mpi, Win_allocate_shared(8, 4, INFO_NULL, COMM_WORLD, OUT, OUT));
    assert_eq!(call!(mpi, Win_shared_query(shared, mpi.rank(), OUT, OUT, OUT)), [8, 4, base]);
    assert_eq!(call!(mpi, Win_get_attr(shared, WIN_BASE, OUT, OUT)), [base, 1]);
    let [flavor, _] = call!(mpi, Win_get_attr(shared, WIN_CREATE_FLAVOR, OUT, OUT));
    assert_eq!(mpi.read(flavor.into()), WIN_FLAVOR_SHARED);
    call!(mpi, Win_free([shared]));

    let [win] = call!(mpi, Win_create_dynamic(INFO_NULL, COMM_WORLD, OUT));
    let region = mpi.array(&[7, 8]);
    call!(mpi, Win_attach(win, region, 8));
    call!(mpi, Win_lock(LOCK_SHARED, mpi.rank(), 0, win));
    let got = mpi.array(&[0]);
    call!(mpi, Get(got, 1, INT, mpi.rank(), region.address() + 4, 1, INT, win));
    call!(mpi, Win_unlock(mpi.rank(), win));
    assert_eq!(got.to_vec(), [8]);
    call!(mpi, Win_detach(win, region));

    let name = mpi.string("");
    call!(mpi, Win_set_name(win, "halo"));
    call!(mpi, Win_get_name(win, name, OUT));
    assert_eq!(text_in(&name), "halo");
    let [info] = call!(mpi, Win_get_info(win, OUT));
    call!(mpi, Win_set_info(win, info));
    call!(mpi, Info_free([info]));
    call!(mpi, Win_free([win]));
}

async fn active_target(mpi: &Mpi) {
    let (left, right) = neighbors(mpi);
    let own = mpi.array(&[mpi.rank()]);
    let exposed = mpi.array(&[-1, 100]);
    let [win] = call!(mpi, Win_create(exposed, 8, 4, INFO_NULL, COMM_WORLD, OUT));
    call!(mpi, Win_fence(0, win));
    call!(mpi, Put(own, 1, INT, right, 0, 1, INT, win));
    call!(mpi, Win_fence(MODE_NOSUCCEED, win));
    assert_eq!(exposed.to_vec(), [left, 100]);
    assert_eq!(
        call!(mpi, Win_shared_query(win, mpi.rank(), OUT, OUT, OUT)),
        [8, 4, exposed.address() as i32]
    );
    assert_eq!(call!(mpi, Win_shared_query(win, right, OUT, OUT, OUT)), [0, 4, 0]);

    let [group] = call!(mpi, Win_get_group(win, OUT));
    for is_polled in [false, true] {
        call!(mpi, Win_post(group, 0, win));
        call!(mpi, Win_start(group, 0, win));
        call!(mpi, Accumulate(own, 1, INT, right, 1, 1, INT, SUM, win));
        call!(mpi, Win_complete(win));
        if is_polled {
            while call!(mpi, Win_test(win, OUT)) == [0] {}
        } else {
            call!(mpi, Win_wait(win));
        }
    }
    assert_eq!(exposed.to_vec(), [left, 100 + 2 * left]);
    call!(mpi, Group_free([group]));
    call!(mpi, Win_free([win]));
}

/// Each operation leaves a new value at the right neighbour, which the next one finds there.
async fn passive_target(mpi: &Mpi) {
    let (_, right) = neighbors(mpi);
    let [_, win] = call!(mpi, Win_allocate(4, 4, INFO_NULL, COMM_WORLD, OUT, OUT));
    let ten = mpi.array(&[10]);
    let found = mpi.array(&[0]);
    call!(mpi, Win_lock_all(0, win));

    let [request] = call!(mpi, Rput(ten, 1, INT, right, 0, 1, INT, win, OUT));
    call!(mpi, Wait([request], IGNORE));
    call!(mpi, Win_flush(right, win));
    let [request] = call!(mpi, Raccumulate(ten, 1, INT, right, 0, 1, INT, SUM, win, OUT));
    call!(mpi, Wait([request], IGNORE));
    call!(mpi, Win_flush_all(win));
    let [request] = call!(mpi, Rget(found, 1, INT, right, 0, 1, INT, win, OUT));
    call!(mpi, Wait([request], IGNORE));
    assert_eq!(found.to_vec(), [20]);

    call!(mpi, Get_accumulate(ten, 1, INT, found, 1, INT, right, 0, 1, INT, PROD, win));
    call!(mpi, Win_flush_local(right, win));
    assert_eq!(found.to_vec(), [20]);
    call!(mpi, Fetch_and_op(ten, found, INT, right, 0, SUM, win));
    call!(mpi, Win_flush_local_all(win));
    assert_eq!(found.to_vec(), [200]);
    let expected = mpi.array(&[210]);
    call!(mpi, Compare_and_swap(ten, expected, found, INT, right, 0, win));
    call!(mpi, Win_flush(right, win));
    assert_eq!(found.to_vec(), [210]);
    let [request] =
        call!(mpi, Rget_accumulate(0, 0, DATATYPE_NULL, found, 1, INT, right, 0, 1, INT, NO_OP, win, OUT));
    call!(mpi, Wait([request], IGNORE));
    assert_eq!(found.to_vec(), [10]);

    // With no data, the op need not apply to the datatype.
    call!(mpi, Accumulate(ten, 0, BYTE, right, 0, 0, BYTE, SUM, win));
    call!(mpi, Win_sync(win));
    call!(mpi, Win_unlock_all(win));
    call!(mpi, Win_free([win]));
}
