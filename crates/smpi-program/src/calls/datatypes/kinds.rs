//! The datatypes of Fortran's kinds, which a program asks for by precision and range. They count as predefined.

use smpi_calls::constants as c;
use smpi_core::front_end::FrontEnd;

use crate::caller::{Caller, INVALID_ARGUMENT, Result};
use crate::objects::predefined_model;

/// A basic datatype's handle ends in its size and a number. MPICH's own numbers are below these.
const FIRST_HANDLE: i32 = 0x4c00_0080;
const MOST_KINDS: usize = 128;

pub(crate) struct Parameterized {
    handle: i32,
    /// The named datatype that it is stored as.
    like: i32,
    combiner: i32,
    arguments: Vec<i64>,
}

pub(super) fn integer(caller: &Caller, range: i32) -> Result<i32> {
    let like = match range {
        0..=2 => c::INTEGER1,
        3..=4 => c::INTEGER2,
        5..=9 => c::INTEGER4,
        10..=18 => c::INTEGER8,
        19..=38 => c::INTEGER16,
        _ => return Err(INVALID_ARGUMENT),
    };
    handle_for(caller, c::COMBINER_F90_INTEGER, vec![range.into()], like)
}

/// A real or a complex number. One of `precision` and `range` may be undefined.
pub(super) fn float(caller: &Caller, combiner: i32, precision: i32, range: i32) -> Result<i32> {
    let (real, complex) = match (precision, range) {
        (c::UNDEFINED, c::UNDEFINED) => return Err(INVALID_ARGUMENT),
        (..=6, ..=37) => (c::REAL4, c::COMPLEX8),
        (..=15, ..=307) => (c::REAL8, c::COMPLEX16),
        (..=18, ..=4931) => (c::LONG_DOUBLE, c::C_LONG_DOUBLE_COMPLEX),
        (..=33, ..=4931) => (c::REAL16, c::COMPLEX32),
        _ => return Err(INVALID_ARGUMENT),
    };
    let like = if combiner == c::COMBINER_F90_REAL { real } else { complex };
    handle_for(caller, combiner, vec![precision.into(), range.into()], like)
}

/// The combiner and the arguments of `handle`, if it is one of these.
pub(super) fn decode(caller: &Caller, handle: i32) -> Option<(i32, Vec<i64>)> {
    let known = caller.process.job.parameterized_types.borrow();
    known.iter().find(|kind| kind.handle == handle).map(|kind| (kind.combiner, kind.arguments.clone()))
}

/// The named datatype that the predefined `handle` is stored as.
pub(super) fn named(caller: &Caller, handle: i32) -> i32 {
    let known = caller.process.job.parameterized_types.borrow();
    known.iter().find(|kind| kind.handle == handle).map_or(handle, |kind| kind.like)
}

fn handle_for(caller: &Caller, combiner: i32, arguments: Vec<i64>, like: i32) -> Result<i32> {
    let model = predefined_model(like).ok_or(INVALID_ARGUMENT)?;
    let job = &caller.process.job;
    let mut known = job.parameterized_types.borrow_mut();
    if let Some(kind) = known.iter().find(|kind| kind.combiner == combiner && kind.arguments == arguments) {
        return Ok(kind.handle);
    }
    if known.len() == MOST_KINDS {
        return Err(caller.unsupported(&format!(" for more than {MOST_KINDS} kinds")));
    }
    let handle = FIRST_HANDLE + ((model.size() as i32) << 8) + known.len() as i32;
    job.datatypes.borrow_mut().insert(handle, FrontEnd(caller.rank).predefine_like(model)?);
    known.push(Parameterized { handle, like, combiner, arguments });
    Ok(handle)
}
