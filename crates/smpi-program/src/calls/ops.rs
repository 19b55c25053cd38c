//! The program's own reduction ops, which run in its process.

use std::collections::VecDeque;
use std::rc::Rc;

use smpi_calls::chapter::Ops as Call;
use smpi_calls::{arguments, constants as c, handle};
use smpi_core::front_end::{ForeignOp, FrontEnd, Operands, TypeIdentity, Work};
use smpi_core::{Datatype, Op, Rank};

use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop, counted};
use crate::objects::Handle;
use crate::process::Process;
use crate::serve::{callback_now, until_in_mpi};
use crate::wire::Reply;

/// More datatypes than a rank has in unfinished reductions.
const REMEMBERED_TYPES: usize = 1024;
/// What `malloc` aligns to, as the program's function may expect of each operand.
const ALIGNMENT: usize = 16;

/// The handles of the datatypes lately given with the program's ops. It may free one before its function has run.
#[derive(Default)]
pub(super) struct ReducedTypes(VecDeque<(TypeIdentity, i32)>);

pub(super) fn carry_out(caller: &Caller, call: Call) -> Result {
    let rank = caller.rank;
    match call {
        Call::OpCreate(args) | Call::OpCreateC(args) => create(caller, args),
        Call::OpFree(args) => caller.free(args.op, |op| rank.op_free(op)),
        Call::OpCommutative(args) => match caller.get(args.op)? {
            Op::NULL => Err(Stop::Invalid(c::ERR_OP)),
            op => caller.put_flag(args.commute, op.is_commutative()),
        },
        Call::ReduceLocal(args) => {
            let count = counted(args.inbuf.count)?;
            let (datatype, op) = datatype_and_op(caller, args.inbuf.datatype, args.op)?;
            let [left, right] =
                [args.inbuf, args.inoutbuf].map(|it| caller.at(it.address).typed(count, datatype));
            Ok(rank.reduce_local(left, right, op)?)
        }
    }
}

/// Looks both up, and remembers the datatype's handle for the program's function.
pub(super) fn datatype_and_op(
    caller: &Caller,
    handle: handle::Datatype,
    op: handle::Op,
) -> Result<(Datatype, Op)> {
    let datatype = caller.get(handle)?;
    let op = caller.get(op)?;
    if op.as_predefined(caller.rank, caller.process).is_none()
        && let Some(identity) = FrontEnd(caller.rank).identity(datatype)
    {
        let ReducedTypes(types) = &mut caller.process.state.borrow_mut().reduced_types;
        types.retain(|known| known.0 != identity);
        types.truncate(REMEMBERED_TYPES - 1);
        types.reserve(REMEMBERED_TYPES - types.len());
        types.push_front((identity, handle.0));
    }
    Ok((datatype, op))
}

fn create(caller: &Caller, args: arguments::OpCreate) -> Result {
    let function = args.function as i64;
    if function == 0 {
        return Err(INVALID_ARGUMENT);
    }
    let op = ProgramsOp { rank: caller.rank.clone(), process: Rc::clone(caller.process), function };
    caller.create(args.op, FrontEnd(caller.rank).op_create(args.commute != 0, op)?)
}

struct ProgramsOp {
    rank: Rank,
    process: Rc<Process>,
    function: i64,
}

impl ForeignOp for ProgramsOp {
    fn until_ready(self: Rc<Self>) -> Work {
        Box::pin(async move { until_in_mpi(&self.rank, &self.process).await })
    }

    fn apply(&self, Operands { datatype, count, start, left, right }: Operands) {
        let &ProgramsOp { ref rank, ref process, function } = self;
        let known = process.state.borrow().reduced_types.0.iter().find(|known| known.0 == datatype).copied();
        let handle = known.map_or(c::DATATYPE_NULL, |known| known.1);
        // Each operand lies as far from an aligned address as it would in the program's own array.
        let lead = start.rem_euclid(ALIGNMENT as i64) as usize;
        let padded = (lead + left.len()).next_multiple_of(ALIGNMENT);
        let words = [function, handle.into(), count as i64, start - lead as i64, padded as i64];
        let (before, after) = (&[0; ALIGNMENT][..lead], &[0; ALIGNMENT][..padded - lead - left.len()]);
        let returned =
            callback_now(rank, process, Reply::Reduce, &words, &[before, left, after, before, right, after]);
        // If the process ends in it, the run has been stopped.
        if let Some(result) =
            returned.as_ref().ok().and_then(|returned| returned.payload.get(lead..lead + right.len()))
        {
            right.copy_from_slice(result);
        }
    }
}
