//! MPI's constants with the values of MPICH's ABI, for the header and for the decoder.

use crate::Kind;

/// A constant of `mpi.h` that is not a datatype with contents.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    /// Its C type.
    pub c_type: &'static str,
    /// Its name without `MPI_`.
    pub name: &'static str,
    /// Its value.
    pub value: i32,
}

/// A predefined datatype.
#[derive(Clone, Copy, Debug)]
pub struct NamedDatatype {
    /// Its name without `MPI_`. `X_` stands for `MPIX_`.
    pub name: &'static str,
    /// Its handle.
    pub value: i32,
    /// What one element is.
    pub format: Format,
}

impl NamedDatatype {
    /// Its name in C.
    pub fn c_name(&self) -> String {
        crate::table::prefixed(self.name)
    }
}

/// The null handle of a kind. Memory and the tool interface have null pointers.
pub const fn null_handle(kind: Kind) -> Option<i32> {
    Some(match kind {
        Kind::Request => REQUEST_NULL,
        Kind::Datatype => DATATYPE_NULL,
        Kind::Comm => COMM_NULL,
        Kind::Group => GROUP_NULL,
        Kind::Op => OP_NULL,
        Kind::Win => WIN_NULL,
        Kind::Info => INFO_NULL,
        Kind::Keyval => KEYVAL_INVALID,
        Kind::Errhandler => ERRHANDLER_NULL,
        Kind::Message => MESSAGE_NULL,
        Kind::File => FILE_NULL,
        Kind::Session => SESSION_NULL,
        Kind::Memory | Kind::Tool => return None,
    })
}

macro_rules! constants {
    ($($c_type:literal { $($name:ident = $value:literal,)* })*) => {
        $($(
            #[doc = concat!("`MPI_", stringify!($name), "`.")]
            pub const $name: i32 = $value;
        )*)*

        /// All but the datatypes with contents.
        pub const ALL: &[Constant] =
            &[$($(Constant { c_type: $c_type, name: stringify!($name), value: $name },)*)*];
    };
}

/// A name that is no Rust identifier follows `as`.
macro_rules! datatypes {
    (@name $name:ident) => { stringify!($name) };
    (@name $name:ident $c_name:literal) => { $c_name };
    ($($format:ident { $($name:ident $(as $c_name:literal)? = $value:literal,)* })*) => {
        /// How the elements of a predefined datatype are stored. C has several names for most.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Format {
            $(#[doc = concat!("That of", $(" `MPI_", datatypes!(@name $name $($c_name)?), "`",)* ".")] $format,)*
        }

        $($(
            #[doc = concat!("`MPI_", datatypes!(@name $name $($c_name)?), "`.")]
            pub const $name: i32 = u32::cast_signed($value);
        )*)*

        /// Every predefined datatype. Of those with one value, the first gives it its name.
        pub const DATATYPES: &[NamedDatatype] = &[$($(
            NamedDatatype { name: datatypes!(@name $name $($c_name)?), value: $name, format: Format::$format },
        )*)*];
    };
}

constants! {
    "int" {
        SUCCESS = 0, ERR_BUFFER = 1, ERR_COUNT = 2, ERR_TYPE = 3, ERR_TAG = 4, ERR_COMM = 5, ERR_RANK = 6,
        ERR_ROOT = 7, ERR_GROUP = 8, ERR_OP = 9, ERR_TOPOLOGY = 10, ERR_DIMS = 11, ERR_ARG = 12,
        ERR_UNKNOWN = 13, ERR_TRUNCATE = 14, ERR_OTHER = 15, ERR_INTERN = 16, ERR_IN_STATUS = 17,
        ERR_PENDING = 18, ERR_REQUEST = 19, ERR_ACCESS = 20, ERR_AMODE = 21, ERR_BAD_FILE = 22,
        ERR_CONVERSION = 23, ERR_DUP_DATAREP = 24, ERR_FILE_EXISTS = 25, ERR_FILE_IN_USE = 26, ERR_FILE = 27,
        ERR_INFO = 28, ERR_INFO_KEY = 29, ERR_INFO_VALUE = 30, ERR_INFO_NOKEY = 31, ERR_IO = 32,
        ERR_NAME = 33, ERR_NO_MEM = 34, ERR_NOT_SAME = 35, ERR_NO_SPACE = 36, ERR_NO_SUCH_FILE = 37,
        ERR_PORT = 38, ERR_QUOTA = 39, ERR_READ_ONLY = 40, ERR_SERVICE = 41, ERR_SPAWN = 42,
        ERR_UNSUPPORTED_DATAREP = 43, ERR_UNSUPPORTED_OPERATION = 44, ERR_WIN = 45, ERR_BASE = 46,
        ERR_LOCKTYPE = 47, ERR_KEYVAL = 48, ERR_RMA_CONFLICT = 49, ERR_RMA_SYNC = 50, ERR_SIZE = 51,
        ERR_DISP = 52, ERR_ASSERT = 53, ERR_RMA_RANGE = 55, ERR_RMA_ATTACH = 56, ERR_RMA_SHARED = 57,
        ERR_RMA_FLAVOR = 58, ERR_SESSION = 75, ERR_PROC_ABORTED = 76, ERR_VALUE_TOO_LARGE = 77,
        ERR_ERRHANDLER = 80, ERR_ABI = 81, ERR_LASTCODE = 0x3fff_ffff,
    }
    "int" {
        ANY_SOURCE = -2, ANY_TAG = -1, PROC_NULL = -1, ROOT = -3, UNDEFINED = -32766, BSEND_OVERHEAD = 96,
        IDENT = 0, CONGRUENT = 1, SIMILAR = 2, UNEQUAL = 3, COMM_TYPE_SHARED = 1, THREAD_SINGLE = 0,
        THREAD_FUNNELED = 1, THREAD_SERIALIZED = 2, THREAD_MULTIPLE = 3, GRAPH = 1, CART = 2, DIST_GRAPH = 3,
        COMM_TYPE_HW_GUIDED = 2, COMM_TYPE_HW_UNGUIDED = 3, COMM_TYPE_RESOURCE_GUIDED = 4, F_STATUS_SIZE = 5,
        F_SOURCE = 2, F_TAG = 3, F_ERROR = 4,
    }
    "int" {
        MAX_PROCESSOR_NAME = 128, MAX_LIBRARY_VERSION_STRING = 8192, MAX_ERROR_STRING = 512,
        MAX_OBJECT_NAME = 128, MAX_INFO_KEY = 255, MAX_INFO_VAL = 1024, MAX_PORT_NAME = 256,
        MAX_DATAREP_STRING = 128, MAX_STRINGTAG_LEN = 256, MAX_PSET_NAME_LEN = 256,
    }
    "int" {
        KEYVAL_INVALID = 0x2400_0000, TAG_UB = 0x6440_0001, HOST = 0x6440_0003, IO = 0x6440_0005,
        WTIME_IS_GLOBAL = 0x6440_0007, UNIVERSE_SIZE = 0x6440_0009, LASTUSEDCODE = 0x6440_000b,
        APPNUM = 0x6440_000d, WIN_BASE = 0x6600_0001, WIN_SIZE = 0x6600_0003, WIN_DISP_UNIT = 0x6600_0005,
        WIN_CREATE_FLAVOR = 0x6600_0007, WIN_MODEL = 0x6600_0009,
    }
    "int" {
        ORDER_C = 56, ORDER_FORTRAN = 57, DISTRIBUTE_BLOCK = 121, DISTRIBUTE_CYCLIC = 122,
        DISTRIBUTE_NONE = 123, DISTRIBUTE_DFLT_DARG = -49767, TYPECLASS_REAL = 1, TYPECLASS_INTEGER = 2,
        TYPECLASS_COMPLEX = 3, COMBINER_NAMED = 1, COMBINER_DUP = 2, COMBINER_CONTIGUOUS = 3,
        COMBINER_VECTOR = 4, COMBINER_HVECTOR_INTEGER = 5, COMBINER_HVECTOR = 6, COMBINER_INDEXED = 7,
        COMBINER_HINDEXED_INTEGER = 8, COMBINER_HINDEXED = 9, COMBINER_INDEXED_BLOCK = 10,
        COMBINER_STRUCT_INTEGER = 11, COMBINER_STRUCT = 12, COMBINER_SUBARRAY = 13, COMBINER_DARRAY = 14,
        COMBINER_F90_REAL = 15, COMBINER_F90_COMPLEX = 16, COMBINER_F90_INTEGER = 17, COMBINER_RESIZED = 18,
        COMBINER_HINDEXED_BLOCK = 19, COMBINER_VALUE_INDEX = 20,
    }
    "int" {
        LOCK_EXCLUSIVE = 234, LOCK_SHARED = 235, MODE_NOCHECK = 1024, MODE_NOSTORE = 2048, MODE_NOPUT = 4096,
        MODE_NOPRECEDE = 8192, MODE_NOSUCCEED = 16384, WIN_FLAVOR_CREATE = 1, WIN_FLAVOR_ALLOCATE = 2,
        WIN_FLAVOR_DYNAMIC = 3, WIN_FLAVOR_SHARED = 4, WIN_SEPARATE = 1, WIN_UNIFIED = 2,
    }
    "int" {
        MODE_CREATE = 1, MODE_RDONLY = 2, MODE_WRONLY = 4, MODE_RDWR = 8, MODE_DELETE_ON_CLOSE = 16,
        MODE_UNIQUE_OPEN = 32, MODE_EXCL = 64, MODE_APPEND = 128, MODE_SEQUENTIAL = 256, SEEK_SET = 600,
        SEEK_CUR = 602, SEEK_END = 604, DISPLACEMENT_CURRENT = -54278278,
    }
    "int" {
        T_ERR_MEMORY = 59, T_ERR_NOT_INITIALIZED = 60, T_ERR_CANNOT_INIT = 61, T_ERR_INVALID_INDEX = 62,
        T_ERR_INVALID_ITEM = 63, T_ERR_INVALID_HANDLE = 64, T_ERR_OUT_OF_HANDLES = 65,
        T_ERR_OUT_OF_SESSIONS = 66, T_ERR_INVALID_SESSION = 67, T_ERR_CVAR_SET_NOT_NOW = 68,
        T_ERR_CVAR_SET_NEVER = 69, T_ERR_PVAR_NO_STARTSTOP = 70, T_ERR_PVAR_NO_WRITE = 71,
        T_ERR_PVAR_NO_ATOMIC = 72, T_ERR_INVALID_NAME = 73, T_ERR_INVALID = 74, T_VERBOSITY_USER_BASIC = 221,
        T_VERBOSITY_USER_DETAIL = 222, T_VERBOSITY_USER_ALL = 223, T_VERBOSITY_TUNER_BASIC = 224,
        T_VERBOSITY_TUNER_DETAIL = 225, T_VERBOSITY_TUNER_ALL = 226, T_VERBOSITY_MPIDEV_BASIC = 227,
        T_VERBOSITY_MPIDEV_DETAIL = 228, T_VERBOSITY_MPIDEV_ALL = 229, T_BIND_NO_OBJECT = 9700,
        T_BIND_MPI_COMM = 9701, T_BIND_MPI_DATATYPE = 9702, T_BIND_MPI_ERRHANDLER = 9703,
        T_BIND_MPI_FILE = 9704, T_BIND_MPI_GROUP = 9705, T_BIND_MPI_OP = 9706, T_BIND_MPI_REQUEST = 9707,
        T_BIND_MPI_WIN = 9708, T_BIND_MPI_MESSAGE = 9709, T_BIND_MPI_INFO = 9710, T_SCOPE_CONSTANT = 60438,
        T_SCOPE_READONLY = 60439, T_SCOPE_LOCAL = 60440, T_SCOPE_GROUP = 60441, T_SCOPE_GROUP_EQ = 60442,
        T_SCOPE_ALL = 60443, T_SCOPE_ALL_EQ = 60444, T_PVAR_CLASS_STATE = 240, T_PVAR_CLASS_LEVEL = 241,
        T_PVAR_CLASS_SIZE = 242, T_PVAR_CLASS_PERCENTAGE = 243, T_PVAR_CLASS_HIGHWATERMARK = 244,
        T_PVAR_CLASS_LOWWATERMARK = 245, T_PVAR_CLASS_COUNTER = 246, T_PVAR_CLASS_AGGREGATE = 247,
        T_PVAR_CLASS_TIMER = 248, T_PVAR_CLASS_GENERIC = 249, T_ERR_NOT_SUPPORTED = 78,
        T_ERR_NOT_ACCESSIBLE = 79, T_BIND_MPI_SESSION = 9711,
    }
    "MPI_Comm" {
        COMM_NULL = 0x0400_0000, COMM_WORLD = 0x4400_0000, COMM_SELF = 0x4400_0001,
    }
    "MPI_Group" {
        GROUP_NULL = 0x0800_0000, GROUP_EMPTY = 0x4800_0000,
    }
    "MPI_Datatype" {
        DATATYPE_NULL = 0x0c00_0000, LB = 0x4c00_0010, UB = 0x4c00_0011,
    }
    "MPI_Request" {
        REQUEST_NULL = 0x2c00_0000,
    }
    "MPI_Message" {
        MESSAGE_NULL = 0x2c00_0000, MESSAGE_NO_PROC = 0x6c00_0000,
    }
    "MPI_Info" {
        INFO_NULL = 0x1c00_0000, INFO_ENV = 0x5c00_0001,
    }
    "MPI_Win" {
        WIN_NULL = 0x2000_0000,
    }
    "MPI_Session" {
        SESSION_NULL = 0x3800_0000,
    }
    "MPI_File" {
        FILE_NULL = 0,
    }
    "MPI_Errhandler" {
        ERRHANDLER_NULL = 0x1400_0000, ERRORS_ARE_FATAL = 0x5400_0000, ERRORS_RETURN = 0x5400_0001,
        ERRORS_ABORT = 0x5400_0003,
    }
    "MPI_Op" {
        OP_NULL = 0x1800_0000, MAX = 0x5800_0001, MIN = 0x5800_0002, SUM = 0x5800_0003, PROD = 0x5800_0004,
        LAND = 0x5800_0005, BAND = 0x5800_0006, LOR = 0x5800_0007, BOR = 0x5800_0008, LXOR = 0x5800_0009,
        BXOR = 0x5800_000a, MINLOC = 0x5800_000b, MAXLOC = 0x5800_000c, REPLACE = 0x5800_000d,
        NO_OP = 0x5800_000e,
    }
}

datatypes! {
    I8 {
        CHAR = 0x4c00_0101, SIGNED_CHAR = 0x4c00_0118, INT8_T = 0x4c00_0137, CHARACTER = 0x4c00_011a,
        INTEGER1 = 0x4c00_012d, LOGICAL1 = 0x4c00_0147,
    }
    I16 { SHORT = 0x4c00_0203, INT16_T = 0x4c00_0238, INTEGER2 = 0x4c00_022f, LOGICAL2 = 0x4c00_0248, }
    I32 {
        INT = 0x4c00_0405, WCHAR = 0x4c00_040e, INT32_T = 0x4c00_0439, INTEGER = 0x4c00_041b,
        INTEGER4 = 0x4c00_0430, LOGICAL = 0x4c00_041d, LOGICAL4 = 0x4c00_0449,
    }
    I64 {
        LONG = 0x4c00_0807, LONG_LONG_INT = 0x4c00_0809, LONG_LONG = 0x4c00_0809, INT64_T = 0x4c00_083a,
        AINT = 0x4c00_0843, OFFSET = 0x4c00_0844, COUNT = 0x4c00_0845, INTEGER8 = 0x4c00_0831,
        LOGICAL8 = 0x4c00_084a,
    }
    I128 { INTEGER16 = 0x4c00_1032, LOGICAL16 = 0x4c00_104b, }
    U8 { UNSIGNED_CHAR = 0x4c00_0102, UINT8_T = 0x4c00_013b, }
    U16 { UNSIGNED_SHORT = 0x4c00_0204, UINT16_T = 0x4c00_023c, }
    U32 { UNSIGNED = 0x4c00_0406, UINT32_T = 0x4c00_043d, }
    U64 { UNSIGNED_LONG = 0x4c00_0808, UNSIGNED_LONG_LONG = 0x4c00_0819, UINT64_T = 0x4c00_083e, }
    F16 { REAL2 = 0x4c00_0226, X_C_FLOAT16 = 0x4c00_0246, }
    BrainF16 { X_BFLOAT16 = 0x4c00_024c, }
    F32 { FLOAT = 0x4c00_040a, REAL = 0x4c00_041c, REAL4 = 0x4c00_0427, }
    F64 { DOUBLE = 0x4c00_080b, DOUBLE_PRECISION = 0x4c00_081f, REAL8 = 0x4c00_0829, }
    F128 { REAL16 = 0x4c00_102b, }
    LongDouble { LONG_DOUBLE = 0x4c00_100c, }
    ComplexF16 { COMPLEX4 = 0x4c00_042e, }
    ComplexF32 {
        C_FLOAT_COMPLEX = 0x4c00_0840, C_COMPLEX = 0x4c00_0840, CXX_FLOAT_COMPLEX = 0x4c00_0834,
        COMPLEX = 0x4c00_081e, COMPLEX8 = 0x4c00_0828,
    }
    ComplexF64 {
        C_DOUBLE_COMPLEX = 0x4c00_1041, CXX_DOUBLE_COMPLEX = 0x4c00_1035, DOUBLE_COMPLEX = 0x4c00_1022,
        COMPLEX16 = 0x4c00_102a,
    }
    ComplexF128 { COMPLEX32 = 0x4c00_202c, }
    ComplexLongDouble { C_LONG_DOUBLE_COMPLEX = 0x4c00_2042, CXX_LONG_DOUBLE_COMPLEX = 0x4c00_2036, }
    Bool { C_BOOL = 0x4c00_013f, CXX_BOOL = 0x4c00_0133, }
    Byte { BYTE = 0x4c00_010d, }
    Packed { PACKED = 0x4c00_010f, }
    FloatInt { FLOAT_INT = 0x8c00_0000, }
    DoubleInt { DOUBLE_INT = 0x8c00_0001, }
    LongInt { LONG_INT = 0x8c00_0002, }
    ShortInt { SHORT_INT = 0x8c00_0003, }
    TwoInt { TWO_INT as "2INT" = 0x4c00_0816, TWO_INTEGER as "2INTEGER" = 0x4c00_0820, }
    TwoF32 { TWO_REAL as "2REAL" = 0x4c00_0821, }
    TwoF64 { TWO_DOUBLE_PRECISION as "2DOUBLE_PRECISION" = 0x4c00_1023, }
    LongDoubleInt { LONG_DOUBLE_INT = 0x8c00_0004, }
}
