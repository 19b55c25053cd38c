//! Reduction ops whose function takes its operands as C's does.

use std::rc::Rc;

use super::{FrontEnd, TypeIdentity, Work};
use crate::mpi::layout::Layout;
use crate::mpi::memory::allocate;
use crate::mpi::op::OpState;
use crate::mpi::{Error, Op, Result, World};

/// The arguments of an op that works on a datatype's own layout, holes and all.
pub struct Operands<'a> {
    /// The reduction's datatype.
    pub datatype: TypeIdentity,
    /// Its elements in each operand.
    pub count: usize,
    /// How far the operands' first byte lies from the address that the datatype is relative to.
    pub start: i64,
    /// The left operand.
    pub left: &'a [u8],
    /// The right operand, and then the result.
    pub right: &'a mut [u8],
}

/// A function of the program, which expects what C's does.
pub trait ForeignOp {
    /// Combines the operands.
    fn apply(&self, operands: Operands);
    /// Waits until it can be applied. A non-blocking reduction may need it while the rank is outside MPI.
    fn until_ready(self: Rc<Self>) -> Work;
}

impl FrontEnd<'_> {
    /// `MPI_Op_create`.
    pub fn op_create(&self, is_commutative: bool, function: impl ForeignOp + 'static) -> Result<Op> {
        self.0.create_op(OpState::LaidOut(Rc::new(function)), is_commutative)
    }
}

impl World {
    /// What to wait for before `op` is applied, if it is a front end's.
    pub(crate) fn wait_for_op(&self, op: Op) -> Option<Work> {
        let OpState::LaidOut(function) = self.state(self.ledger.target(op.reference)?)? else { return None };
        Some(Rc::clone(function).until_ready())
    }
}

/// Runs `function` on two packed operands, and packs its result into `right`.
pub(in crate::mpi) fn apply_laid_out(
    function: &dyn ForeignOp,
    (datatype, layout): (TypeIdentity, &Layout),
    left: &[u8],
    right: &mut Vec<u8>,
) -> Result<()> {
    let count = right.len() / layout.size;
    let (start, end) = layout.span(0, count).ok_or(Error::Count)?;
    let spread = |packed: &[u8]| {
        let mut image = allocate(end.abs_diff(start))?;
        image.resize(end.abs_diff(start) as usize, 0);
        layout.unpack(packed, -start, count, &mut image);
        Ok::<_, Error>(image)
    };
    let mut result = spread(right)?;
    function.apply(Operands { datatype, count, start, left: &spread(left)?, right: &mut result });
    right.clear();
    layout.pack(&result, -start, count, right);
    Ok(())
}
