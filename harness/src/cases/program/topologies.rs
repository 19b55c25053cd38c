//! Grids and graphs.

use smpi_calls::constants::*;
use smpi_leakcheck::Case;
use smpi_program::in_memory::Mpi;

use super::{OUT, case, neighbors};

pub(super) fn cases() -> Vec<Case> {
    vec![case("grids", grids), case("graphs", graphs)]
}

async fn grids(mpi: &Mpi) {
    let rank = mpi.rank();
    let (left, right) = neighbors(mpi);
    let lengths = mpi.array(&[0; 2]);
    call!(mpi, Dims_create(3, 2, lengths));
    assert_eq!(lengths.to_vec(), [3, 1]);
    assert_eq!(call!(mpi, Cart_map(COMM_WORLD, 2, lengths, [1, 0], OUT)), [rank]);
    let [grid] = call!(mpi, Cart_create(COMM_WORLD, 2, lengths, [1, 0], 0, OUT));
    assert_eq!(call!(mpi, Topo_test(grid, OUT)), [CART]);
    assert_eq!(call!(mpi, Cartdim_get(grid, OUT)), [2]);
    assert_eq!(call!(mpi, Cart_get(grid, 2, OUT, OUT, OUT)), [3, 1, rank]);
    assert_eq!(call!(mpi, Cart_rank(grid, [-1, 0], OUT)), [2]);
    assert_eq!(call!(mpi, Cart_coords(grid, right, 2, OUT)), [right]);
    assert_eq!(call!(mpi, Cart_shift(grid, 0, 1, OUT, OUT)), [left, right]);
    let [row] = call!(mpi, Cart_sub(grid, [0, 1], OUT));
    assert_eq!(call!(mpi, Cart_shift(row, 0, 1, OUT, OUT)), [PROC_NULL; 2]);
    call!(mpi, Comm_free([grid]));
    call!(mpi, Comm_free([row]));
}

async fn graphs(mpi: &Mpi) {
    let rank = mpi.rank();
    let (left, right) = neighbors(mpi);
    // A star around rank 0.
    let (index, edges) = ([2, 3, 4], [1, 2, 0, 0]);
    assert_eq!(call!(mpi, Graph_map(COMM_WORLD, 3, index, edges, OUT)), [rank]);
    let [star] = call!(mpi, Graph_create(COMM_WORLD, 3, index, edges, 0, OUT));
    assert_eq!(call!(mpi, Graphdims_get(star, OUT, OUT)), [3, 4]);
    let both = mpi.array(&[-1; 7]);
    call!(mpi, Graph_get(star, 3, 4, both, both.address() + 12));
    assert_eq!(both.to_vec(), [&index[..], &edges].concat());
    assert_eq!(call!(mpi, Graph_neighbors_count(star, 0, OUT)), [2]);
    assert_eq!(call!(mpi, Graph_neighbors(star, 0, 2, OUT)), [1]);
    assert_eq!(
        call!(mpi, Neighbor_allgather([rank + 5], 1, INT, OUT, 1, INT, star)),
        [if rank == 0 { 6 } else { 5 }]
    );

    let [weighted] =
        call!(mpi, Dist_graph_create(COMM_WORLD, 1, [rank], [1], [right], [rank], INFO_NULL, 0, OUT));
    assert_eq!(
        call!(mpi, Dist_graph_neighbors(weighted, 1, OUT, OUT, 1, OUT, OUT)),
        [left, left, right, rank]
    );
    let none = Mpi::UNWEIGHTED;
    let [ring] = call!(
        mpi,
        Dist_graph_create_adjacent(COMM_WORLD, 1, [left], none, 1, [right], none, INFO_NULL, 0, OUT)
    );
    assert_eq!(call!(mpi, Dist_graph_neighbors_count(ring, OUT, OUT, OUT)), [1, 1, 0]);
    assert_eq!(call!(mpi, Neighbor_allgather([rank], 1, INT, OUT, 1, INT, ring)), [left]);
    for comm in [star, weighted, ring] {
        call!(mpi, Comm_free([comm]));
    }
}
