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

/// A pointer to one count or displacement, or to an array of them.
#[derive(Clone, Copy, Debug)]
pub struct Integers {
    /// Where it points.
    pub address: u64,
    /// Whether they have 64 bits, and not 32.
    pub is_large: bool,
}

impl From<Pointer<i32>> for Integers {
    fn from(pointer: Pointer<i32>) -> Integers {
        Integers { address: pointer.address, is_large: false }
    }
}

impl From<Pointer<i64>> for Integers {
    fn from(pointer: Pointer<i64>) -> Integers {
        Integers { address: pointer.address, is_large: true }
    }
}

/// Which of a collective's functions is called, with the arguments that only it has.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// As `MPI_Bcast`.
    Blocking,
    /// As `MPI_Ibcast`.
    Immediate(Pointer<handle::Request>),
    /// As `MPI_Bcast_init`.
    Persistent(handle::Info, Pointer<handle::Request>),
}

/// A buffer, with its count and datatype.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// Its address, or `MPI_IN_PLACE`.
    pub address: u64,
    /// How many elements it has.
    pub count: i64,
    /// Their datatype.
    pub datatype: handle::Datatype,
}

/// A buffer with a count for each rank, as in `MPI_Reduce_scatter`.
#[derive(Clone, Copy, Debug)]
pub struct CountedBuffer {
    /// Its address, or `MPI_IN_PLACE`.
    pub address: u64,
    /// How many elements each block has.
    pub counts: Integers,
    /// Their datatype.
    pub datatype: handle::Datatype,
}

/// A buffer with a count and a displacement for each rank, as in `MPI_Alltoallv`.
#[derive(Clone, Copy, Debug)]
pub struct DisplacedBuffer {
    /// Its address, or `MPI_IN_PLACE`.
    pub address: u64,
    /// How many elements each block has.
    pub counts: Integers,
    /// Where each block starts, in elements.
    pub displacements: Integers,
    /// Their datatype.
    pub datatype: handle::Datatype,
}

/// A buffer with a datatype for each rank too, as in `MPI_Alltoallw`.
#[derive(Clone, Copy, Debug)]
pub struct SeparateBuffer {
    /// Its address, or `MPI_IN_PLACE`.
    pub address: u64,
    /// How many elements each block has.
    pub counts: Integers,
    /// Where each block starts, in bytes.
    pub displacements: Integers,
    /// Each block's datatype.
    pub datatypes: Pointer<handle::Datatype>,
}

/// C's handles, with a type for each [`Kind`](crate::Kind) but memory and those of tools.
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

    handles!(Request, Datatype, Comm, Group, Op, Win, Info, Keyval, Errhandler, Message, File, Session);
}
