//! The record that a rank keeps of itself: the one description of it. The probe's `layout.h` is made from this file.
//!
//! A record is a [`Header`] and a list of entries, all in 64-bit words. An entry starts with a word that has its length,
//! the length of its head and its [`Sort`]. A head is one of the structures below, and some sorts have a tail after it.
//! Entries refer to each other by the offset of their head, which is their *number*; 0 is none.
//!
//! Stored records must open for ever. So add a field only at the end of a head, where an older record reads as 0, and a
//! variant only at the end of its enum. Any other change needs a new [`MAGIC`].

macro_rules! constants {
    ($($(#[$meaning:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$meaning])* pub(crate) const $name: u64 = $value;)*
        pub(crate) const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name)),*];
    };
}

macro_rules! enums {
    ($($(#[$meaning:meta])* $name:ident { $($(#[$of_variant:meta])* $variant:ident,)* })*) => {
        $(
            $(#[$meaning])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub enum $name { $($(#[$of_variant])* $variant,)* }

            impl $name {
                pub(crate) const ALL: &[$name] = &[$($name::$variant),*];
            }

            impl Words for $name {
                fn take(words: &mut &[u64]) -> Option<$name> {
                    $name::ALL.get(usize::try_from(u64::take(words)?).ok()?).copied()
                }
            }
        )*
        pub(crate) const ENUMS: &[(&str, &[&str])] = &[$((stringify!($name), &[$(stringify!($variant)),*])),*];
    };
}

macro_rules! structs {
    ($($(#[$meaning:meta])* $name:ident { $($(#[$of_field:meta])* $field:ident: $type:ident,)* })*) => {
        $(
            $(#[$meaning])*
            #[derive(Clone, Copy, Debug)]
            pub(crate) struct $name { $($(#[$of_field])* pub(crate) $field: $type,)* }

            impl Words for $name {
                fn take(words: &mut &[u64]) -> Option<$name> {
                    Some($name { $($field: Words::take(words)?),* })
                }
            }
        )*
        pub(crate) const STRUCTS: &[(&str, &[(&str, &str)])] =
            &[$((stringify!($name), &[$((stringify!($field), stringify!($type))),*])),*];
    };
}

/// What is stored as whole words.
pub(crate) trait Words: Sized {
    /// Takes one off the front of `words`, with 0 for any word that is missing. `None` if it is no valid value.
    fn take(words: &mut &[u64]) -> Option<Self>;
}

impl Words for u64 {
    fn take(words: &mut &[u64]) -> Option<u64> {
        Some(words.split_off_first().copied().unwrap_or(0))
    }
}

constants! {
    /// The first word, which is also the version.
    MAGIC = u64::from_le_bytes(*b"SMPIREC2");
    /// In bytes.
    LARGEST_RECORD = 4 << 30;
    /// A frame has its module's position, from 1, above this many bits of offset or line.
    MODULE_SHIFT = 48;
    /// The tail of a series has this many floors of 32 bits.
    SERIES_POINTS = 64;
    /// A series of bytes leaves out this many low bits.
    BYTES_SHIFT = 10;
    /// A channel is for the tags that are equal modulo this prime.
    TAG_CLASSES = 127;
    /// And for the communicators whose ids are equal modulo this one. The world has a class of its own.
    COMM_CLASSES = 31;
    /// The class of all communicators that have no id.
    UNNAMED_COMMS = 1;
    /// The most pairs of a line that calls a collective and a set of ranks.
    MOST_COLLECTIVES = 1 << 14;
    /// The most ranges of windows that one line is checked on.
    MOST_RANGES = 256;
    /// The most channels of a rank.
    MOST_CHANNELS = 1 << 16;
    /// How long a rank has to be in one call before it counts as blocked.
    SECONDS_TO_BLOCK = 4;
    /// In place of the number of a keeper.
    KEPT_BY_ROOT = 1;
}

/// A channel's peer or class of tags, for a wildcard.
pub(crate) const ANY: i32 = -1;

enums! {
    /// What an entry is.
    Sort {
        /// No head. The tail is the name of a call.
        Text,
        /// The tail is a build id or a script's function, and then a path.
        Module,
        /// The tail is its frames, innermost first.
        Stack,
        /// The tail is its floors.
        Series,
        Tally,
        Hold,
        Channel,
        /// The tail is its text.
        Fact,
        /// The tail is its runs.
        Signature,
        Collective,
        Access,
        Window,
        Team,
    }
    /// What a fact tells, as in the fields of `Start`. A list has a fact for each item.
    About { Job, Test, Argument, Folder, Launcher, Launched, Spawned, Time, }
    /// How far a rank has come.
    Phase {
        /// Before the end of `MPI_Init`.
        Starting,
        /// After it.
        Running,
        /// Inside `MPI_Finalize`.
        Finalizing,
        /// After it.
        Finalized,
    }
    /// The first sign that a process was ending. One that is killed gives none.
    Ending { None, Exit, Abort, Crash, }
    /// The bits of the header's `unchecked`.
    Unchecked { StaticAllocator, NoProc, Thread, Channels, Signal, Collectives, Accesses, Misuse, Changes, }
    /// The bits of the header's `asked`: what a sweep wants to know of a run.
    Asked {
        /// How it ended.
        Ending,
        /// The peak of every line.
        Peaks,
        /// The calls that can fail.
        Sites,
        /// What it leaks when one does.
        Fault,
    }
    /// As in the report's `Kind::ALL`.
    Kind { Request, Datatype, Comm, Group, Op, Win, Info, Keyval, Errhandler, Message, File, Memory, Session, Tool, }
    /// What a tally counts.
    Counted {
        /// The program's blocks on the heap.
        Blocks,
        Handles,
        /// Regions that are attached to a window; in a meter, mappings.
        Regions,
        DoubleFrees,
        UsesAfterFree,
        /// What the MPI allocates during one of its functions.
        MpisBlocks,
        /// What the loader allocates, all of which is reachable.
        LoadersBlocks,
        /// The blocks of a language's runtime, and the handles that the MPI makes for itself.
        RuntimesObjects,
        /// Calls whose buffer met that of a pending operation, where one of the two writes.
        Overlaps,
        /// Sends whose buffer changed while they were pending.
        ChangedBuffers,
        /// Frees of a pending operation's buffer.
        FreedBuffers,
        /// Buffers that run past the end of their heap block.
        Overruns,
        /// Blocks that each took the place of a smaller one from another stack. `Blocks` has them too.
        Regrown,
        /// How often a call that can fail was made.
        Sites,
        /// Calls of a function of the MPI that the table lacks.
        UnknownCalls,
        /// Windows that have a size but no memory.
        NullWindows,
    }
    /// Whose code a module holds.
    Layer {
        Unknown,
        Executable,
        /// A library of the program or of its dependencies.
        Library,
        Script,
        Interpreter,
        Mpi,
        /// MPI's Fortran, C++ and Python interfaces, which act for the program.
        MpiBinding,
        Libc,
        CppRuntime,
        /// The runtimes of Fortran and OpenMP.
        OtherRuntime,
        Loader,
        Allocator,
        Probe,
    }
    /// How an entry of `LAYER_NAMES` is compared with a path.
    Match {
        /// The start of a library's file name.
        Library,
        /// The name of an executable, apart from a version.
        Executable,
        /// A part of a library's path.
        Folder,
    }
    /// What the bits of a basic datatype mean.
    Form { Integer, Real, Complex, Byte, Packed, }
    /// What a one-sided call does at its target.
    Mode {
        Read,
        Write,
        /// An accumulate.
        Update,
        /// One that gives a result, and may change nothing.
        Fetch,
    }
    /// What a blocked call needs in order to return.
    Needs {
        /// Something of which the record does not tell.
        Unknown,
        /// All of its operations, some of which may be unknown.
        All,
        /// Any one of them.
        Any,
        /// It is `MPI_Finalize`, and the rank will start nothing more.
        Nothing,
    }
    /// What meets the memory of a window.
    Side {
        /// A one-sided call, at its target.
        Target,
        /// The same, whose own buffer is in the window.
        Origin,
        /// The program, by a store that has changed bytes.
        Store,
        /// The same, unless some call has changed them.
        Change,
    }
    /// What a channel counts.
    Way {
        Sent,
        Received,
        /// Receives that may have taken any message that fits them.
        Open,
        /// Receives that were freed before they were known to be complete.
        Abandoned,
    }
}

structs! {
    /// The send or the receive of a blocking call, as in a channel.
    Half {
        is_there: u64,
        peer: u64,
        tag: u64,
        comm_class: u64,
        bytes: u64,
    }
    /// How far a rank has come on a communicator or window.
    Team {
        /// 0 if the entry is not in use.
        id: u64,
        members: u64,
        /// Those that it has entered.
        collectives: u64,
        /// The number, from 1, of the one that it waits in. For the end of a window, the highest of all.
        awaited: u64,
    }
    /// The call that a rank is in, if it may wait there for others.
    Blocked {
        /// Counts such calls.
        turn: u64,
        stack: u64,
        /// 0 if it is in none.
        call: u64,
        needs: Needs,
        send: Half,
        receive: Half,
        team: Team,
        /// The turn for which the watchdog has written the seconds, the teams and the channels' requests.
        watched_turn: u64,
        /// For how long no thread of the program has done anything else.
        seconds: u64,
        /// Whether it waits for a request of which nothing is known.
        has_unknown_request: u64,
    }
    Header {
        magic: u64,
        header_words: u64,
        used_words: u64,
        /// The most bytes that the record could have had.
        largest_bytes: u64,
        /// The errno value with which something could not be recorded.
        error: u64,
        rank: u64,
        size: u64,
        phase: Phase,
        is_in_mpi: u64,
        /// Whether the fates of the tallies are filled in.
        is_scanned: u64,
        unchecked: u64,
        steps: u64,
        /// The collectives so far in which all ranks waited for each other.
        synchronizations: u64,
        ending: Ending,
        /// An exit status, an error code or a signal.
        ending_code: u64,
        ending_stack: u64,
        asked: u64,
        blocked: Blocked,
    }
    /// Something about how the rank was started.
    Fact {
        about: About,
        number: u64,
    }
    Module {
        layer: Layer,
        id_bytes: u64,
    }
    Stack {
        depth: u64,
        /// The first and the last step that a call from here has ended.
        first_step: u64,
        last_step: u64,
        /// The same in every rank and run of one build.
        key: u64,
    }
    /// The lowest value in each stretch of two to the power of `shift` ticks.
    Series {
        ticks: u64,
        shift: u64,
    }
    /// A value that has not changed `since` a tick. Without a series, it was 0 at the end of each tick before.
    Level {
        value: u64,
        since: u64,
        series: u64,
    }
    /// How a tally came to its peak.
    Climb {
        peak: u64,
        peak_bytes: u64,
        /// The steps with a new peak, and the last of them.
        rises: u64,
        last_rise: u64,
        /// The stack and the peer of the step before that one.
        step_stack: u64,
        last_peer: u64,
        /// How often that peer was another than at the rise before.
        peer_changes: u64,
        /// How often the tally has left 0.
        fills: u64,
        completions_at_fill: u64,
        /// Whether nothing was completed from the latest fill to the peak.
        is_one_batch: u64,
        /// The last step in which a call was given one of its handles.
        last_use: u64,
    }
    /// What the scan made of a tally's live objects. Those that are in no field here and in no hold are kept.
    Fate {
        /// Roots, and what hangs on the roots of this same tally.
        lost: u64,
        lost_bytes: u64,
        /// Those of them whose root was in a local variable at `MPI_Finalize`.
        local_at_finalize: u64,
        /// Those of them that are open streams.
        streams: u64,
        /// What libc and the C++ library keep for themselves.
        systems: u64,
        systems_bytes: u64,
        /// The tally of the block that first led to one of these.
        keeper: u64,
    }
    /// What was live at the end of checks inside a test, and the stack of the last such end.
    Checked {
        objects: u64,
        bytes: u64,
        stack: u64,
    }
    /// The other call of a misuse.
    Partner {
        stack: u64,
        call: u64,
    }
    /// A sequence of basic datatypes that repeats without end.
    Signature {
        runs: u64,
        /// Of one turn.
        bytes: u64,
    }
    Run {
        name: u64,
        form: Form,
        size: u64,
        count: u64,
    }
    /// So many bytes of a signature, which is 0 if it is unknown.
    Payload {
        signature: u64,
        bytes: u64,
    }
    /// A sum of hashes of one argument and its call's position. All ranks of a communicator must come to the same.
    Digest {
        sum: u64,
        /// Whether that argument was ever unknown.
        is_blind: u64,
    }
    /// The collectives that one stack has called among one set of ranks. All but the digests are of the first.
    Collective {
        /// A hash of the set.
        members: u64,
        stack: u64,
        call: u64,
        form: u64,
        /// How many collectives the rank had called before.
        order: u64,
        /// A hash of the communicator and of how many had been called on that.
        position: u64,
        root: u64,
        op: u64,
        has_equal_sizes: u64,
        input: Payload,
        output: Payload,
        forms: Digest,
        roots: Digest,
        ops: Digest,
        sizes: Digest,
        types: Digest,
        /// Of the communicators alone, and not the positions.
        comms: Digest,
        calls: u64,
    }
    /// The accesses of one stack to one range of a window.
    Access {
        members: u64,
        stack: u64,
        call: u64,
        mode: Mode,
        target: u64,
        /// In the target's units, and then in bytes.
        displacement: u64,
        offset: u64,
        is_dense: u64,
        at_origin: Payload,
        at_target: Payload,
        first_epoch: u64,
        last_epoch: u64,
        last_origin: u64,
        /// Whether two with different buffers were in one epoch.
        is_repeated: u64,
        side: Side,
        /// The first stretch between two synchronisations in which nothing ordered it with other ranks, or 0.
        lone_stretch: u64,
    }
    /// The unit of displacements in a window of this rank.
    Window {
        members: u64,
        rank: u64,
        unit: u64,
    }
    /// The live objects that one call has made from one stack, over the steps.
    Tally {
        counted: Counted,
        kind: Kind,
        stack: u64,
        call: u64,
        objects: Level,
        bytes: Level,
        climb: Climb,
        freed_in_finalize: u64,
        /// A stack that was given the same handle, when a free could not be told to be of one or the other.
        confused_with: u64,
        fate: Fate,
        checked: Checked,
        /// The tally of a handle that was misused.
        created: u64,
        partner: Partner,
    }
    /// The objects of one tally that hang on the lost roots of another.
    Hold {
        root: u64,
        held: u64,
        objects: u64,
        bytes: u64,
    }
    /// A count of messages to or from one world rank.
    Channel {
        way: Way,
        peer: u64,
        tag_class: u64,
        stack: u64,
        call: u64,
        /// The count, over the header's synchronizations.
        by_synchronizations: Level,
        /// The same, over the messages that go the other way.
        by_replies: Level,
        bytes: u64,
        latest_tag: u64,
        /// Orders the channels of a rank by their last use.
        latest_send: u64,
        comm_class: u64,
        /// All have this signature.
        largest: Payload,
        /// Its active requests that a blocked call waits for, the tag of one, and the others.
        awaited: u64,
        awaited_tag: u64,
        not_awaited: u64,
    }
}

/// The variables in which launchers tell a process how many they have started. The first that is set counts.
pub const SIZE_VARIABLES: &[&str] =
    &["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"];

/// If it is set, the probe makes no check for misuse.
pub const NO_MISUSE_VARIABLE: &str = "SMPI_NO_MISUSE";

/// The file that a rank leaves beside its record now and then while it is blocked.
pub const BLOCKED_FILE: &str = "blocked";
/// A rank ends when a file has its record's name and this extension.
pub const DEADLOCKED_EXTENSION: &str = "deadlocked";

/// Those that name the running test.
pub const TEST_VARIABLES: &[&str] = &["SMPI_TEST", "PYTEST_CURRENT_TEST"];

/// The modules that lie under a program. The first match counts.
pub(crate) const LAYER_NAMES: &[(Layer, Match, &[&str])] = &[
    (Layer::MpiBinding, Match::Folder, &["/mpi4py/"]),
    (Layer::MpiBinding, Match::Library, &["libmpichfort.", "libmpichcxx.", "libmpifort.", "libmpicxx."]),
    (Layer::MpiBinding, Match::Library, &["libmpi_mpifh.", "libmpi_usempi", "libmpi_cxx."]),
    // Cray's have the compiler in their names, and Intel's for 64-bit integers is a layer over its own.
    (Layer::MpiBinding, Match::Library, &["libmpifort_", "libmpichcxx_", "libmpi_ilp64."]),
    (Layer::Mpi, Match::Library, &["libmpi.", "libmpich.", "libopen-pal.", "libopen-rte.", "libpmix."]),
    (Layer::Mpi, Match::Library, &["libmca_", "mca_", "libmpi_abi.", "libopen_mpi.", "libsmpi_stubs."]),
    (Layer::Mpi, Match::Library, &["libsmpi_forward."]),
    (Layer::Libc, Match::Library, &["libc.", "libc-", "libm.", "libm-", "libdl.", "libdl-"]),
    (Layer::Libc, Match::Library, &["libpthread.", "libpthread-"]),
    (Layer::CppRuntime, Match::Library, &["libstdc++.", "libc++.", "libc++abi.", "libgcc_s."]),
    (Layer::OtherRuntime, Match::Library, &["libgfortran.", "libgomp.", "libomp.", "libiomp5."]),
    (Layer::Loader, Match::Library, &["ld-linux", "ld-2."]),
    (Layer::Interpreter, Match::Library, &["libpython"]),
    (
        Layer::Interpreter,
        Match::Executable,
        &["python", "pypy", "perl", "ruby", "julia", "R", "tclsh", "lua"],
    ),
];
