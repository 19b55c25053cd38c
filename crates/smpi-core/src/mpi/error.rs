//! MPI's error classes.

/// The result of an MPI call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An MPI error class. Errors are returned, unless an [`Errhandler`](crate::Errhandler) says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A buffer is null, freed, too short or in use.
    #[error("MPI_ERR_BUFFER: invalid buffer")]
    Buffer,
    /// A count is too large, or a list has the wrong length.
    #[error("MPI_ERR_COUNT: invalid count")]
    Count,
    /// A datatype is null, freed, uncommitted or does not match.
    #[error("MPI_ERR_TYPE: invalid or mismatched datatype")]
    Type,
    /// A tag is negative.
    #[error("MPI_ERR_TAG: invalid tag")]
    Tag,
    /// A communicator is null, freed or of the wrong sort.
    #[error("MPI_ERR_COMM: invalid communicator")]
    Comm,
    /// A rank is outside its communicator or group.
    #[error("MPI_ERR_RANK: invalid rank")]
    Rank,
    /// A root is outside its communicator.
    #[error("MPI_ERR_ROOT: invalid root")]
    Root,
    /// A group is null or freed, or no subset of the communicator.
    #[error("MPI_ERR_GROUP: invalid group")]
    Group,
    /// An op is null, freed or not defined on the datatype.
    #[error("MPI_ERR_OP: invalid op")]
    Op,
    /// A request is null, freed or in the wrong state.
    #[error("MPI_ERR_REQUEST: invalid request")]
    Request,
    /// Some other argument is invalid.
    #[error("MPI_ERR_ARG: invalid argument")]
    Arg,
    /// A message is longer than its receive.
    #[error("MPI_ERR_TRUNCATE: message longer than its receive")]
    Truncate,
    /// A buffer cannot be allocated.
    #[error("MPI_ERR_NO_MEM: out of memory")]
    NoMemory,
    /// An attribute key is invalid, predefined or for another kind of object.
    #[error("MPI_ERR_KEYVAL: invalid keyval")]
    Keyval,
    /// An info is null, freed or cannot be changed.
    #[error("MPI_ERR_INFO: invalid info")]
    Info,
    /// An info's key is empty or too long.
    #[error("MPI_ERR_INFO_KEY: invalid key")]
    InfoKey,
    /// An info's value is too long.
    #[error("MPI_ERR_INFO_VALUE: value too long")]
    InfoValue,
    /// An info lacks the key.
    #[error("MPI_ERR_INFO_NOKEY: no such key")]
    InfoNoKey,
    /// An address is not the start of memory that was allocated or attached.
    #[error("MPI_ERR_BASE: invalid base address")]
    Base,
    /// A communicator has no topology, or one of another sort.
    #[error("MPI_ERR_TOPOLOGY: invalid topology")]
    Topology,
    /// The dimensions of a grid are invalid.
    #[error("MPI_ERR_DIMS: invalid dimensions")]
    Dims,
    /// A window is null or freed.
    #[error("MPI_ERR_WIN: invalid window")]
    Win,
    /// A displacement or its unit is invalid.
    #[error("MPI_ERR_DISP: invalid displacement")]
    Disp,
    /// A call on a window comes outside its epoch, or inside one that forbids it.
    #[error("MPI_ERR_RMA_SYNC: wrong synchronization of one-sided calls")]
    RmaSync,
    /// The target memory is not part of the window.
    #[error("MPI_ERR_RMA_RANGE: target memory outside the window")]
    RmaRange,
    /// The memory overlaps some that is attached already.
    #[error("MPI_ERR_RMA_ATTACH: memory cannot be attached")]
    RmaAttach,
    /// The ranks of a shared window are on several hosts.
    #[error("MPI_ERR_RMA_SHARED: memory cannot be shared")]
    RmaShared,
    /// The window was made by another constructor than the call needs.
    #[error("MPI_ERR_RMA_FLAVOR: wrong flavour of window")]
    RmaFlavor,
    /// An error code of the program's own, for its callbacks and error handlers.
    #[error("the program's error code {0}")]
    Custom(u16),
    /// Any other error, such as that of a user's callback.
    #[error("MPI_ERR_OTHER: the call failed")]
    Other,
}
