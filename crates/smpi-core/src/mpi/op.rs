//! Reduction ops: handles, users' ops, and the one place where any op is applied.

use std::rc::Rc;

use super::datatype::DatatypeState;
use super::front_end::{ForeignOp, TypeIdentity, apply_laid_out};
use super::memory::Access;
use super::predefined_ops::Predefined;
use super::rank::ErrorsTo;
use super::{Buf, Datatype, Element, Error, Rank, Result, World};
use crate::Kind;
use crate::ledger::{Holder, Ref};

/// `MPI_Op`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    pub(crate) reference: Ref,
    is_commutative: bool,
}

type UserFunction = dyn Fn(&[u8], &mut [u8]);

#[derive(Clone)]
pub(crate) enum OpState {
    Predefined(Predefined),
    User { function: Rc<UserFunction>, element_size: usize },
    LaidOut(Rc<dyn ForeignOp>),
}

macro_rules! predefined {
    ($($doc:literal $name:ident: $op:ident;)*) => {
        impl Op {
            $(#[doc = $doc]
            pub const $name: Op = Op {
                reference: Ref::nth(Datatype::PREDEFINED.len() as u32 + Predefined::$op as u32),
                is_commutative: true,
            };)*

            pub(super) const PREDEFINED: &[(Op, Predefined)] = &[$((Op::$name, Predefined::$op)),*];
        }
    };
}

predefined! {
    "`MPI_MAX`." MAX: Max;
    "`MPI_MIN`." MIN: Min;
    "`MPI_SUM`. Integers wrap round." SUM: Sum;
    "`MPI_PROD`. Integers wrap round." PROD: Product;
    "`MPI_LAND`." LAND: LogicalAnd;
    "`MPI_LOR`." LOR: LogicalOr;
    "`MPI_LXOR`." LXOR: LogicalXor;
    "`MPI_BAND`." BAND: BitAnd;
    "`MPI_BOR`." BOR: BitOr;
    "`MPI_BXOR`." BXOR: BitXor;
    "`MPI_MAXLOC`." MAXLOC: MaxLocation;
    "`MPI_MINLOC`." MINLOC: MinLocation;
    "`MPI_REPLACE`, for one-sided operations only." REPLACE: Replace;
    "`MPI_NO_OP`, for one-sided operations that fetch." NO_OP: Nothing;
}

impl Op {
    /// `MPI_OP_NULL`.
    pub const NULL: Op = Op { reference: Ref::NULL, is_commutative: true };

    /// The same op, taken as not commutative.
    pub(crate) fn ordered(self) -> Op {
        Op { is_commutative: false, ..self }
    }

    /// `MPI_Op_commutative`.
    pub fn is_commutative(self) -> bool {
        self.is_commutative
    }
}

impl Rank {
    /// `MPI_Op_create`. `function(left, right)` stores `left ∘ right` in `right`.
    ///
    /// It is given whole elements of the reduction's datatype, packed: the holes are left out.
    #[track_caller]
    pub fn op_create<T: Element>(
        &self,
        is_commutative: bool,
        function: impl Fn(&[T], &mut [T]) + 'static,
    ) -> Result<Op> {
        let on_bytes = move |left: &[u8], right: &mut [u8]| {
            let mut result: Vec<T> = bytemuck::pod_collect_to_vec(right);
            function(&bytemuck::pod_collect_to_vec(left), &mut result);
            right.copy_from_slice(bytemuck::cast_slice(&result));
        };
        let state = OpState::User { function: Rc::new(on_bytes), element_size: size_of::<T>() };
        self.create_op(state, is_commutative)
    }

    #[track_caller]
    pub(super) fn create_op(&self, state: OpState, is_commutative: bool) -> Result<Op> {
        self.call(&"MPI_Op_create", ErrorsTo::World, |world| {
            Ok(Op { reference: world.create(state, Holder::Program), is_commutative })
        })
    }

    /// `MPI_Op_free`. Pending operations keep the op alive.
    #[track_caller]
    pub fn op_free(&self, op: Op) -> Result<()> {
        self.call(&"MPI_Op_free", ErrorsTo::World, |world| {
            world.check_free::<OpState>(op.reference)?;
            world.release(Kind::Op, op.reference);
            Ok(())
        })
    }

    /// `MPI_Reduce_local`: stores `left ∘ right` in `right`.
    #[track_caller]
    pub fn reduce_local(&self, left: Buf, right: Buf, op: Op) -> Result<()> {
        self.call_unborrowed(&"MPI_Reduce_local", ErrorsTo::World, || self.combine(op, left, right, right))
    }

    /// Stores `left ∘ right` in `result`, which is one of the two.
    pub(crate) fn combine(&self, op: Op, left: Buf, right: Buf, result: Buf) -> Result<()> {
        let mut world = self.state();
        if !world.has_payloads {
            return Ok(());
        }
        world.check_op(op, right.datatype())?;
        if left.bytes() != right.bytes() {
            return Err(Error::Count);
        }
        for operand in [left, right] {
            world.check_buf(operand, if operand == result { Access::Write } else { Access::Read })?;
        }
        world.check_disjoint(left, right)?;
        let layout = world.layout(right.datatype())?;
        let identity = TypeIdentity(world.resolve::<DatatypeState>(right.datatype().reference)?);
        let (left, mut right) = (world.pack(left)?, world.pack(right)?);
        let state = world.get::<OpState>(op.reference)?.clone();
        drop(world);
        match state {
            _ if right.is_empty() => {}
            OpState::User { function, .. } => function(&left, &mut right),
            OpState::LaidOut(function) => {
                self.without_blocking(|| apply_laid_out(&*function, (identity, &layout), &left, &mut right))?
            }
            OpState::Predefined(op) => {
                layout.primitive.and_then(|on| op.apply(on, &left, &mut right)).ok_or(Error::Op)?
            }
        }
        self.state().unpack(&right, result)
    }
}

impl World {
    pub(super) fn predefine_ops(&mut self) {
        for &(op, predefined) in Op::PREDEFINED {
            let reference = self.create(OpState::Predefined(predefined), Holder::Permanent);
            debug_assert_eq!(reference, op.reference);
        }
    }

    /// Checks that `op` is live and defined on `datatype`.
    pub(crate) fn check_op(&mut self, op: Op, datatype: Datatype) -> Result<()> {
        let primitive = self.committed(datatype)?.layout.primitive;
        let has_data = self.has_payloads && datatype.size() > 0;
        let applies = match self.get::<OpState>(op.reference)? {
            OpState::Predefined(op) => primitive.and_then(|on| op.apply(on, &[], &mut [])).is_some(),
            OpState::User { element_size, .. } => datatype.size().is_multiple_of(*element_size),
            OpState::LaidOut(_) => true,
        };
        if applies || !has_data { Ok(()) } else { Err(Error::Op) }
    }

    /// The same op, under a reference of `holder`'s own.
    #[track_caller]
    pub(crate) fn use_op(&mut self, op: Op, holder: Holder) -> Result<Op> {
        Ok(Op { reference: self.acquire::<OpState>(op.reference, holder)?, ..op })
    }
}
