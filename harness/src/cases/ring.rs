//! The set-up that many cases share: a rank's neighbours on a communicator and a datatype of its own making.

use smpi_core::{Array, Buf, Comm, Datatype, Rank, Result};

/// Fills the holes of a vector, and buffers that nothing has been received into.
pub(super) const UNTOUCHED: i32 = -1;
/// In vectors: empty, the smallest, and both sides of the default detached threshold.
pub(super) const COUNTS: [usize; 4] = [0, 1, 8191, 8192];
/// One count on each side of that threshold.
pub(super) const SMALL_AND_LARGE: [usize; 2] = [1, 8192];

/// A duplicate of the world and `MPI_Type_vector(2, 1, 2, MPI_INT)`. Both must die in the end, which a reference
/// left on a predefined object would not show.
pub(super) struct Ring<'a> {
    pub(super) rank: &'a Rank,
    pub(super) comm: Comm,
    pub(super) vector: Datatype,
    pub(super) left: usize,
    pub(super) right: usize,
}

impl<'a> Ring<'a> {
    pub(super) async fn new(rank: &'a Rank) -> Result<Ring<'a>> {
        let vector = rank.type_vector(2, 1, 2, Datatype::I32)?;
        rank.type_commit(vector)?;
        let (index, size) = (rank.index(), rank.size());
        let comm = rank.comm_dup(rank.world()).await?;
        Ok(Ring { rank, comm, vector, left: (index + size - 1) % size, right: (index + 1) % size })
    }

    /// `count` vectors of this rank's data, and room for as many.
    pub(super) fn arrays(&self, count: usize) -> (Array<i32>, Array<i32>) {
        (self.rank.array(&vectors_of(self.rank.index(), count)), self.rank.array(&vec![UNTOUCHED; 3 * count]))
    }

    /// An array from `arrays`, as vectors.
    pub(super) fn buf(&self, array: &Array<i32>) -> Buf {
        array.buf().typed(array.buf().count() / 3, self.vector)
    }

    pub(super) fn free(&self) -> Result<()> {
        self.rank.type_free(self.vector)?;
        self.rank.comm_free(self.comm)
    }
}

/// The memory of `count` vectors that `sender` filled.
pub(super) fn vectors_of(sender: usize, count: usize) -> Vec<i32> {
    (0..count as i32).flat_map(|index| [sender as i32, UNTOUCHED, index]).collect()
}
