//! The program's own reduction ops, which run in its process.

use std::collections::VecDeque;
use std::rc::Rc;

use smpi_core::front_end::{FrontEnd, Operands, TypeIdentity};
use smpi_core::{Datatype, Op};

use crate::call::{Call, Result, Stop};
use crate::constants as c;
use crate::objects::Handle;
use crate::serve::errand_now;
use crate::wire::Order;

/// More datatypes than a rank has in unfinished reductions.
const REMEMBERED_TYPES: usize = 1024;
/// What `malloc` aligns to, as the program's function may expect of each operand.
const ALIGNMENT: usize = 16;

/// The handles of the datatypes lately given with the program's ops. It may free one before its function has run.
#[derive(Default)]
pub(super) struct ReducedTypes(VecDeque<(TypeIdentity, i32)>);

pub(super) fn call(call: &Call) -> Result {
    let rank = call.rank;
    match call.function.stem {
        "Op_create" => create(call),
        "Op_free" => call.free(|op| rank.op_free(op)),
        "Op_commutative" => {
            let op = Some(call.get::<Op>()?).filter(|&op| op != Op::NULL);
            call.put_flag(op.ok_or(Stop::Invalid(c::ERR_OP))?.is_commutative())
        }
        "Reduce_local" => {
            let (left, right, count) = (call.at(call.address()), call.at(call.address()), call.count()?);
            let (datatype, op) = datatype_and_op(call)?;
            Ok(rank.reduce_local(left.typed(count, datatype), right.typed(count, datatype), op)?)
        }
        _ => Err(call.unsupported("")),
    }
}

/// The next two arguments.
pub(super) fn datatype_and_op(call: &Call) -> Result<(Datatype, Op)> {
    let handle = call.int();
    let (datatype, op): (_, Op) = (call.look_up(handle)?, call.get()?);
    if op.as_predefined(call.rank, call.process).is_none()
        && let Some(identity) = FrontEnd(call.rank).identity(datatype)
    {
        let ReducedTypes(types) = &mut call.process.state.borrow_mut().reduced_types;
        types.retain(|known| known.0 != identity);
        types.truncate(REMEMBERED_TYPES - 1);
        types.push_front((identity, handle));
    }
    Ok((datatype, op))
}

fn create(call: &Call) -> Result {
    let (function, is_commutative) = (call.word(), call.int() != 0);
    if function == 0 {
        return Err(Stop::Invalid(c::ERR_ARG));
    }
    let (rank, process) = (call.rank.clone(), Rc::clone(call.process));
    let apply = move |Operands { datatype, count, start, left, right }: Operands| {
        let known = process.state.borrow().reduced_types.0.iter().find(|known| known.0 == datatype).copied();
        let handle = known.map_or(c::DATATYPE_NULL, |known| known.1);
        // Each operand lies as far from an aligned address as it would in the program's own array.
        let lead = start.rem_euclid(ALIGNMENT as i64) as usize;
        let padded = (lead + left.len()).next_multiple_of(ALIGNMENT);
        let words = [function, handle.into(), count as i64, start - lead as i64, padded as i64];
        let (before, after) = (&[0; ALIGNMENT][..lead], &[0; ALIGNMENT][..padded - lead - left.len()]);
        let returned =
            errand_now(&rank, &process, Order::Reduce, &words, &[before, left, after, before, right, after]);
        // If the process ends in it, the run has been stopped.
        if let Some(result) =
            returned.as_ref().ok().and_then(|returned| returned.payload.get(lead..lead + right.len()))
        {
            right.copy_from_slice(result);
        }
    };
    call.create(FrontEnd(call.rank).op_create(is_commutative, apply)?)
}
