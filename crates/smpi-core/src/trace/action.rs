//! What a trace line asks for. Ranks and roots are in range, amounts are finite and not negative, and
//! every size in bytes, summed over peers, fits an `i64`.

use super::TypeCode;

/// An action and where it was written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Line {
    /// For [`Trace::file_name`](super::Trace::file_name).
    pub file: u32,
    pub number: u32,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Init,
    Finalize,
    /// `comm_size`, `comm_split`, `comm_dup` and `location`.
    Nothing,
    Compute {
        flops: f64,
    },
    Sleep {
        seconds: f64,
    },
    /// `peer` is never `Any`.
    Send {
        mode: SendMode,
        blocking: bool,
        peer: Peer,
        tag: u32,
        count: u64,
        datatype: TypeCode,
    },
    Receive {
        blocking: bool,
        peer: Peer,
        tag: Tag,
        /// `None` asks for a blocking probe to learn the size.
        count: Option<u64>,
        datatype: TypeCode,
        /// Why `peer` is `Any` though the program may have named a source.
        gap: Option<Gap>,
    },
    /// Both tags are 0.
    SendReceive {
        destination: Peer,
        send_count: u64,
        send_type: TypeCode,
        source: Peer,
        receive_count: u64,
        receive_type: TypeCode,
    },
    Wait(RequestKey),
    Test(RequestKey),
    // These five act on all open requests of the rank, since the line does not list any.
    WaitAll {
        /// How many requests the recorded call was given, if the line says.
        count: Option<u64>,
    },
    WaitAny,
    TestAll,
    TestAny,
    TestSome,
    Collective {
        blocking: bool,
        collective: Collective,
    },
}

const _: () = assert!(size_of::<Action>() <= 48);

/// What SimGrid's recorder leaves out of a receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    /// It writes an `irecv` from `MPI_PROC_NULL` like one from any source.
    NullOrAny,
    /// It writes no source for a persistent receive.
    Source,
}

impl Gap {
    pub(crate) fn note(self) -> &'static str {
        match self {
            Gap::NullOrAny => {
                "an `irecv` from -333 is replayed as from any source; \
                 if the program received from MPI_PROC_NULL, write -666 there and in its `wait`"
            }
            Gap::Source => {
                "the `Start` of a receive is replayed as from any source, since neither its wait nor the sends \
                 tell which; if the program named one, write `irecv SRC TAG BYTES 6` there"
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendMode {
    Standard,
    Synchronous,
    Buffered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Peer {
    Rank(u32),
    Any,
    Null,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    Exactly(u32),
    Any,
}

/// The open request that a `wait` or `test` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum RequestKey {
    Message {
        source: Peer,
        destination: Peer,
        tag: Tag,
    },
    /// Equal to [`Collective::request_key`] of the collective that it collects.
    Collective(CollectiveTag),
    /// The tagless dialect's bare `wait` and `test`.
    Newest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Elements {
    pub count: u64,
    pub datatype: TypeCode,
}

/// A count for each rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Counts {
    pub counts: Vec<u64>,
    pub datatype: TypeCode,
}

/// Counts are per peer. A side that matters only at the root is as written, and may be empty, elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Collective {
    Barrier,
    Bcast { data: Elements, root: u32 },
    Reduce { data: Elements, flops: f64, root: u32 },
    Allreduce { data: Elements, flops: f64 },
    Scan { data: Elements, flops: f64 },
    Exscan { data: Elements, flops: f64 },
    ReduceScatter { receive: Box<Counts>, flops: f64 },
    Gather { send: Elements, receive: Elements, root: u32 },
    Scatter { send: Elements, receive: Elements, root: u32 },
    Allgather { send: Elements, receive: Elements },
    Alltoall { send: Elements, receive: Elements },
    Gatherv { send: Elements, receive: Box<Counts>, root: u32 },
    Scatterv { send: Box<Counts>, receive: Elements, root: u32 },
    Allgatherv { send: Elements, receive: Box<Counts> },
    Alltoallv { send: Box<Counts>, receive: Box<Counts> },
}

impl Collective {
    /// The key under which the non-blocking form is waited for. `iscan` and `iexscan` share one.
    pub(crate) fn request_key(&self) -> RequestKey {
        RequestKey::Collective(match self {
            Collective::Barrier => CollectiveTag::Barrier,
            Collective::Bcast { .. } => CollectiveTag::Bcast,
            Collective::Reduce { .. } => CollectiveTag::Reduce,
            Collective::Allreduce { .. } => CollectiveTag::Allreduce,
            Collective::Scan { .. } | Collective::Exscan { .. } => CollectiveTag::Scan,
            Collective::ReduceScatter { .. } => CollectiveTag::ReduceScatter,
            Collective::Gather { .. } => CollectiveTag::Gather,
            Collective::Scatter { .. } => CollectiveTag::Scatter,
            Collective::Allgather { .. } => CollectiveTag::Allgather,
            Collective::Alltoall { .. } => CollectiveTag::Alltoall,
            Collective::Gatherv { .. } => CollectiveTag::Gatherv,
            Collective::Scatterv { .. } => CollectiveTag::Scatterv,
            Collective::Allgatherv { .. } => CollectiveTag::Allgatherv,
            Collective::Alltoallv { .. } => CollectiveTag::Alltoallv,
        })
    }
}

/// The recorder names a non-blocking collective in a `wait` only by the tag of its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CollectiveTag {
    Barrier = -779,
    Bcast = -3335,
    Reduce = -113,
    Allreduce = -4446,
    Scan = -889,
    ReduceScatter = -890,
    Gather = -446,
    Scatter = -224,
    Allgather = -557,
    Alltoall = -1113,
    Gatherv = -2224,
    Scatterv = -335,
    Allgatherv = -668,
    Alltoallv = -1001,
}

impl CollectiveTag {
    pub(super) fn from_recorded(tag: i64) -> Option<CollectiveTag> {
        use CollectiveTag::*;
        [
            Barrier,
            Bcast,
            Reduce,
            Allreduce,
            Scan,
            ReduceScatter,
            Gather,
            Scatter,
            Allgather,
            Alltoall,
            Gatherv,
            Scatterv,
            Allgatherv,
            Alltoallv,
        ]
        .into_iter()
        .find(|&known| known as i64 == tag)
    }
}
