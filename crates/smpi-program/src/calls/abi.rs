//! What MPI 5 tells of its binary interface. Fortran's is fixed here: it is that of gfortran.

use smpi_calls::{Pointer, arguments, constants as c, handle};

use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop};

/// What the calls return that would set Fortran's properties.
pub(super) const SET_ALREADY: Stop = Stop::Invalid(c::ERR_ABI);

const C_SIZES: [(&str, usize); 3] = [("aint", 8), ("count", 8), ("offset", 8)];
const FORTRAN_SIZES: [(&str, usize); 4] =
    [("logical", 4), ("integer", 4), ("real", 4), ("double_precision", 8)];
const OPTIONAL_TYPES: &str = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 \
                              integer16 real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex";

pub(super) fn get_info(caller: &Caller, to: Pointer<handle::Info>) -> Result {
    describe(caller, to, &C_SIZES, "")
}

pub(super) fn get_fortran_info(caller: &Caller, to: Pointer<handle::Info>) -> Result {
    describe(caller, to, &FORTRAN_SIZES, OPTIONAL_TYPES)
}

pub(super) fn get_fortran_booleans(caller: &Caller, args: arguments::AbiGetFortranBooleans) -> Result {
    let size @ (1 | 2 | 4 | 8 | 16) = args.logical_size else { return Err(INVALID_ARGUMENT) };
    for (address, value) in [(args.logical_true, 1u128), (args.logical_false, 0)] {
        caller.write(address, &value.to_le_bytes()[..size as usize])?;
    }
    caller.put_flag(args.is_set, true)
}

fn describe(caller: &Caller, to: Pointer<handle::Info>, sizes: &[(&str, usize)], supported: &str) -> Result {
    let rank = caller.rank;
    let info = rank.info_create()?;
    for (name, size) in sizes {
        rank.info_set(info, &format!("mpi_{name}_size"), &size.to_string())?;
    }
    for name in supported.split_whitespace() {
        rank.info_set(info, &format!("mpi_{name}_supported"), "true")?;
    }
    caller.create(to, info)
}
