//! The numbers by which traces name predefined datatypes.

/// A predefined datatype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TypeCode(u8);

impl TypeCode {
    pub(crate) const COUNT: usize = TYPES.len();
    /// Code -1, which the recorder also writes for every derived datatype.
    pub(crate) const NULL: TypeCode = TypeCode(0);
    pub(crate) const DOUBLE: TypeCode = TypeCode(1);
    pub(crate) const BYTE: TypeCode = TypeCode(7);
    const PACKED: TypeCode = TypeCode(58);

    pub(crate) fn from_code(code: i64) -> Option<TypeCode> {
        (-1..TypeCode::COUNT as i64 - 1).contains(&code).then(|| TypeCode((code + 1) as u8))
    }

    /// Every type, by index.
    pub(crate) fn all() -> impl Iterator<Item = TypeCode> {
        (0..TypeCode::COUNT as u8).map(TypeCode)
    }

    /// In `0..COUNT`; one more than the code.
    pub(crate) fn index(self) -> usize {
        usize::from(self.0)
    }

    /// In bytes, padding included.
    pub(crate) fn size(self) -> u64 {
        u64::from(TYPES[self.index()].1)
    }

    pub(crate) fn name(self) -> &'static str {
        TYPES[self.index()].0
    }

    /// Whether the other side of a message may have any datatype.
    pub(crate) fn matches_anything(self) -> bool {
        self == TypeCode::BYTE || self == TypeCode::PACKED
    }
}

/// Names and sizes from code -1 up. The sizes are SimGrid's on x86-64 Linux, even the odd ones of
/// `MPI_INTEGER1` and `MPI_COMPLEX32`, so that simulated times agree.
const TYPES: [(&str, u8); 61] = [
    ("MPI_DATATYPE_NULL", 0),
    ("MPI_DOUBLE", 8),
    ("MPI_INT", 4),
    ("MPI_CHAR", 1),
    ("MPI_SHORT", 2),
    ("MPI_LONG", 8),
    ("MPI_FLOAT", 4),
    ("MPI_BYTE", 1),
    ("MPI_LONG_LONG", 8),
    ("MPI_SIGNED_CHAR", 1),
    ("MPI_UNSIGNED_CHAR", 1),
    ("MPI_UNSIGNED_SHORT", 2),
    ("MPI_UNSIGNED", 4),
    ("MPI_UNSIGNED_LONG", 8),
    ("MPI_UNSIGNED_LONG_LONG", 8),
    ("MPI_LONG_DOUBLE", 16),
    ("MPI_WCHAR", 4),
    ("MPI_C_BOOL", 1),
    ("MPI_INT8_T", 1),
    ("MPI_INT16_T", 2),
    ("MPI_INT32_T", 4),
    ("MPI_INT64_T", 8),
    ("MPI_UINT8_T", 1),
    ("MPI_UINT16_T", 2),
    ("MPI_UINT32_T", 4),
    ("MPI_UINT64_T", 8),
    ("MPI_C_FLOAT_COMPLEX", 8),
    ("MPI_C_DOUBLE_COMPLEX", 16),
    ("MPI_C_LONG_DOUBLE_COMPLEX", 32),
    ("MPI_AINT", 8),
    ("MPI_OFFSET", 8),
    ("MPI_FLOAT_INT", 8),
    ("MPI_LONG_INT", 16),
    ("MPI_DOUBLE_INT", 16),
    ("MPI_SHORT_INT", 8),
    ("MPI_2INT", 8),
    ("MPI_2FLOAT", 8),
    ("MPI_2DOUBLE", 16),
    ("MPI_2LONG", 16),
    ("MPI_REAL", 4),
    ("MPI_REAL4", 4),
    ("MPI_REAL8", 8),
    ("MPI_REAL16", 16),
    ("MPI_COMPLEX8", 8),
    ("MPI_COMPLEX16", 16),
    ("MPI_COMPLEX32", 16),
    ("MPI_INTEGER1", 4),
    ("MPI_INTEGER2", 2),
    ("MPI_INTEGER4", 4),
    ("MPI_INTEGER8", 8),
    ("MPI_INTEGER16", 16),
    ("MPI_LONG_DOUBLE_INT", 32),
    ("MPI_CXX_BOOL", 1),
    ("MPI_CXX_FLOAT_COMPLEX", 8),
    ("MPI_CXX_DOUBLE_COMPLEX", 16),
    ("MPI_CXX_LONG_DOUBLE_COMPLEX", 32),
    ("MPI_UB", 0),
    ("MPI_LB", 0),
    ("MPI_PACKED", 1),
    ("MPI_PTR", 8),
    ("MPI_COUNT", 8),
];
