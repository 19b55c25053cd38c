//! C's error codes, and the core's errors that they stand for. A code is its own class, unless the program added it.

use smpi_calls::constants as c;
use smpi_core::Error;

/// The program's own codes follow `MPI_ERR_LASTCODE`, and in the core start here.
const FIRST_ADDED: u16 = 1 << 15;
pub(crate) const MOST_ADDED: usize = (u16::MAX - FIRST_ADDED) as usize;

const CLASSES: &[(i32, Error)] = &[
    (c::ERR_BUFFER, Error::Buffer),
    (c::ERR_COUNT, Error::Count),
    (c::ERR_TYPE, Error::Type),
    (c::ERR_TAG, Error::Tag),
    (c::ERR_COMM, Error::Comm),
    (c::ERR_RANK, Error::Rank),
    (c::ERR_ROOT, Error::Root),
    (c::ERR_GROUP, Error::Group),
    (c::ERR_OP, Error::Op),
    (c::ERR_REQUEST, Error::Request),
    (c::ERR_ARG, Error::Arg),
    (c::ERR_TRUNCATE, Error::Truncate),
    (c::ERR_NO_MEM, Error::NoMemory),
    (c::ERR_KEYVAL, Error::Keyval),
    (c::ERR_INFO, Error::Info),
    (c::ERR_INFO_KEY, Error::InfoKey),
    (c::ERR_INFO_VALUE, Error::InfoValue),
    (c::ERR_INFO_NOKEY, Error::InfoNoKey),
    (c::ERR_BASE, Error::Base),
    (c::ERR_TOPOLOGY, Error::Topology),
    (c::ERR_DIMS, Error::Dims),
    (c::ERR_WIN, Error::Win),
    (c::ERR_DISP, Error::Disp),
    (c::ERR_RMA_SYNC, Error::RmaSync),
    (c::ERR_RMA_RANGE, Error::RmaRange),
    (c::ERR_RMA_ATTACH, Error::RmaAttach),
    (c::ERR_RMA_FLAVOR, Error::RmaFlavor),
    (c::ERR_RMA_SHARED, Error::RmaShared),
    (c::ERR_OTHER, Error::Other),
];

pub(crate) fn code_of(error: Error) -> i32 {
    match error {
        Error::Custom(added @ FIRST_ADDED..) => c::ERR_LASTCODE + 1 + i32::from(added - FIRST_ADDED),
        Error::Custom(code) => code.into(),
        _ => CLASSES.iter().find(|class| class.1 == error).map_or(c::ERR_OTHER, |class| class.0),
    }
}

pub(crate) fn error_of(code: i32) -> Error {
    let added = || u16::try_from(code.checked_sub(c::ERR_LASTCODE + 1)?).ok()?.checked_add(FIRST_ADDED);
    let custom =
        || u16::try_from(code).ok().filter(|&code| code < FIRST_ADDED).or_else(added).map(Error::Custom);
    CLASSES.iter().find(|class| class.0 == code).map(|class| class.1).or_else(custom).unwrap_or(Error::Other)
}

/// What a callback's return value means.
pub(crate) fn result_of(code: i64) -> Result<(), Error> {
    if code as i32 == c::SUCCESS { Ok(()) } else { Err(error_of(code as i32)) }
}

/// The text of a predefined code.
pub(crate) fn describe(code: i32) -> Option<String> {
    let is_class = |name: &str| name.trim_start_matches("T_").starts_with("ERR_") || name == "SUCCESS";
    let named = || {
        c::ALL
            .iter()
            .find(|row| row.value == code && is_class(row.name))
            .map(|row| format!("MPI_{}", row.name))
    };
    CLASSES.iter().find(|class| class.0 == code).map(|class| class.1.to_string()).or_else(named)
}
