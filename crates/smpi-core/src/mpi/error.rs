//! MPI's error classes.

/// The result of an MPI call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An MPI error class. Errors are returned, as under `MPI_ERRORS_RETURN`.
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
    /// Any other error, such as that of a user's callback.
    #[error("MPI_ERR_OTHER: the call failed")]
    Other,
}
