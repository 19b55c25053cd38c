//! The types of a call's arguments. Nothing in them has been checked, and an address is one in the caller's memory.

use std::marker::PhantomData;

/// No function has more parameters.
pub const MOST_ARGUMENTS: usize = 16;

/// `MPI_Status`: the bytes' low half, their high half above a bit for cancellation, the source, the tag and the error.
pub type StatusFields = [i32; 5];

/// A pointer to one `T`, or to an array of them.
#[derive(Clone, Copy, Debug)]
pub struct Pointer<T> {
    /// Where it points.
    pub address: u64,
    target: PhantomData<T>,
}

impl<T> Pointer<T> {
    /// A pointer to `address`.
    pub fn new(address: u64) -> Pointer<T> {
        Pointer { address, target: PhantomData }
    }
}

/// A buffer, with its count and datatype.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// Its address, or `MPI_IN_PLACE`.
    pub address: u64,
    /// How many elements it has.
    pub count: i32,
    /// Their datatype.
    pub datatype: handle::Datatype,
}

/// A buffer with a count for each rank, as in `MPI_Reduce_scatter`.
#[derive(Clone, Copy, Debug)]
pub struct CountedBuffer {
    /// Its address, or `MPI_IN_PLACE`.
    pub address: u64,
    /// How many elements each block has.
    pub counts: Pointer<i32>,
    /// Their datatype.
    pub datatype: handle::Datatype,
}

/// A buffer with a count and a displacement for each rank, as in `MPI_Alltoallv`.
#[derive(Clone, Copy, Debug)]
pub struct DisplacedBuffer {
    /// Its address, or `MPI_IN_PLACE`.
    pub address: u64,
    /// How many elements each block has.
    pub counts: Pointer<i32>,
    /// Where each block starts, in elements.
    pub displacements: Pointer<i32>,
    /// Their datatype.
    pub datatype: handle::Datatype,
}

/// A buffer with a datatype for each rank too, as in `MPI_Alltoallw`.
#[derive(Clone, Copy, Debug)]
pub struct SeparateBuffer<Offset> {
    /// Its address, or `MPI_IN_PLACE`.
    pub address: u64,
    /// How many elements each block has.
    pub counts: Pointer<i32>,
    /// Where each block starts, in bytes.
    pub displacements: Pointer<Offset>,
    /// Each block's datatype.
    pub datatypes: Pointer<handle::Datatype>,
}

/// C's handles, with a type for each [`Kind`](crate::Kind) but memory.
pub mod handle {
    macro_rules! handles {
        ($($kind:ident),*) => {$(
            #[doc = concat!("A handle of [`Kind::", stringify!($kind), "`](crate::Kind).")]
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub struct $kind(pub i32);

            impl From<$kind> for i32 {
                fn from(handle: $kind) -> i32 {
                    handle.0
                }
            }
        )*};
    }

    handles!(Request, Datatype, Comm, Group, Op, Win, Info, Keyval, Errhandler, Message, File);
}
