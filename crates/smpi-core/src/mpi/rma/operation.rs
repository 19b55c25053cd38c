//! The one-sided operations, and their checks at the origin.

use super::transit::{Action, Effect, Update};
use super::{Flavor, Win};
use crate::ledger::{Holder, ObjectId};
use crate::mpi::layout::Primitive;
use crate::mpi::op::OpState;
use crate::mpi::{Access, Operation, World};
use crate::{Buf, Datatype, Error, Op, PROC_NULL, Rank, Request, Result};

/// Some elements in another rank's side of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remote {
    rank: usize,
    displacement: i64,
    /// Only its count and datatype matter.
    shape: Buf,
}

impl Remote {
    /// `count` elements of `datatype` on `rank`, at `displacement` times that rank's unit.
    pub const fn new(rank: usize, displacement: i64, count: usize, datatype: Datatype) -> Remote {
        Remote { rank, displacement, shape: Buf::NULL.typed(count, datatype) }
    }
}

/// An operation as the program gave it.
#[derive(Clone, Copy)]
struct Given {
    sent: Option<Buf>,
    fetched: Option<Buf>,
    target: Remote,
    how: How,
}

#[derive(Clone, Copy)]
enum How {
    Copy,
    Accumulate(Op),
    SwapIfEqualTo(Buf),
}

macro_rules! calls {
    ($($(#[doc = $doc:literal])* $mpi:literal $name:ident, $mpi_request:literal $with_request:ident
        ($($parameter:ident: $type:ty),*) => $given:expr;)*) => {$(
        #[doc = concat!("`", $mpi, "`.")]
        $(#[doc = $doc])*
        #[track_caller]
        pub fn $name(&self, $($parameter: $type,)* win: Win) -> Result<()> {
            self.call(&$mpi, win, |world| world.operate($given, win))
        }

        #[doc = concat!("`", $mpi_request, "`: [`Rank::", stringify!($name), "`], with a request to collect.")]
        #[track_caller]
        pub fn $with_request(&self, $($parameter: $type,)* win: Win) -> Result<Request> {
            self.call(&$mpi_request, win, |world| world.operate_with_request($given, win))
        }
    )*};
}

/// Data is read when the call is made. One origin's operations take effect at a target in order, each atomically.
///
/// A rank with very many under way is held back at its next `await`, so a long loop of them should have one, such as
/// `rank.sleep(0.0).await`.
impl Rank {
    calls! {
        "MPI_Put" put, "MPI_Rput" rput(data: Buf, target: Remote)
            => Given { sent: Some(data), fetched: None, target, how: How::Copy };

        "MPI_Get" get, "MPI_Rget" rget(result: Buf, target: Remote)
            => Given { sent: None, fetched: Some(result), target, how: How::Copy };

        /// `op` is predefined, and may be [`Op::REPLACE`].
        "MPI_Accumulate" accumulate, "MPI_Raccumulate" raccumulate(data: Buf, target: Remote, op: Op)
            => Given { sent: Some(data), fetched: None, target, how: How::Accumulate(op) };

        /// `result` gets what the target held before. With [`Op::NO_OP`], `data` is ignored.
        "MPI_Get_accumulate" get_accumulate, "MPI_Rget_accumulate" rget_accumulate(data: Buf, result: Buf, target: Remote, op: Op)
            => Given::fetching(data, result, target, op);
    }

    /// `MPI_Fetch_and_op`: as [`Rank::get_accumulate`], for one element.
    #[track_caller]
    pub fn fetch_and_op(&self, data: Buf, result: Buf, target: Remote, op: Op, win: Win) -> Result<()> {
        self.call(&"MPI_Fetch_and_op", win, |world| {
            world.operate(Given::fetching(data, result, target, op), win)
        })
    }

    /// `MPI_Compare_and_swap`: stores `data` if the target, one integer, equals `expected`.
    /// `result` gets what it held before.
    #[track_caller]
    pub fn compare_and_swap(
        &self,
        data: Buf,
        expected: Buf,
        result: Buf,
        target: Remote,
        win: Win,
    ) -> Result<()> {
        let given =
            Given { sent: Some(data), fetched: Some(result), target, how: How::SwapIfEqualTo(expected) };
        self.call(&"MPI_Compare_and_swap", win, |world| world.operate(given, win))
    }
}

impl Given {
    fn fetching(data: Buf, result: Buf, target: Remote, op: Op) -> Given {
        Given {
            sent: (op != Op::NO_OP).then_some(data),
            fetched: Some(result),
            target,
            how: How::Accumulate(op),
        }
    }
}

impl World {
    fn operate(&mut self, given: Given, win: Win) -> Result<()> {
        let prepared = self.prepare(given, win)?;
        self.carry_out(prepared, given, win, None)
    }

    fn operate_with_request(&mut self, given: Given, win: Win) -> Result<Request> {
        let prepared = self.prepare(given, win)?;
        // MPI asks for a lock here, but MPICH and Open MPI take any epoch.
        let comm = self.window(win)?.comm;
        let (request, id) =
            self.create_request(Operation::Collective, Buf::NULL, None, comm, Holder::Program)?;
        self.carry_out(prepared, given, win, Some(id)).map(|()| request)
    }

    fn carry_out(
        &mut self,
        prepared: Option<Prepared>,
        given: Given,
        win: Win,
        request: Option<ObjectId>,
    ) -> Result<()> {
        self.window(win)?.note_operation();
        let Some((update, payload)) = prepared else {
            request.into_iter().for_each(|request| self.complete_with(request, Ok(())));
            return Ok(());
        };
        self.launch(win, given.target.rank, Action::Update(update), payload, request)
    }

    /// Checks everything, and packs the data. `None` for `PROC_NULL`.
    fn prepare(&mut self, given: Given, win: Win) -> Result<Option<Prepared>> {
        let Given { sent, fetched, target, how } = given;
        self.check_target(target.rank, win)?;
        [sent, fetched, Some(target.shape)]
            .into_iter()
            .flatten()
            .try_for_each(|buf| self.check_shape(buf))?;
        let effect = self.effect_of(given)?;
        if !self.window(win)?.may_access(target.rank) {
            return Err(Error::RmaSync);
        }
        if target.rank == PROC_NULL {
            return Ok(None);
        }
        let room = target.shape.bytes();
        if sent.is_some_and(|sent| sent.bytes() > room)
            || fetched.is_some_and(|fetched| fetched.bytes() < room)
        {
            return Err(Error::Truncate);
        }
        let at = self.locate(target, win)?;
        fetched.map_or(Ok(()), |fetched| self.check_buf(fetched, Access::Write))?;
        let expected = if let How::SwapIfEqualTo(expected) = how { Some(expected) } else { None };
        let mut payload = Vec::new();
        for buf in sent.into_iter().chain(expected) {
            self.check_buf(buf, Access::Read)?;
            payload.append(&mut self.pack(buf)?);
        }
        let op = if let How::Accumulate(op) = how { Some(op) } else { None };
        Ok(Some((Update { at, effect, sent, fetched, op }, payload)))
    }

    fn effect_of(&mut self, Given { sent, fetched, target, how }: Given) -> Result<Effect> {
        let datatype = target.shape.datatype();
        let primitive = self.layout(datatype)?.primitive;
        let op = match how {
            How::Copy => return Ok(Effect::Replace),
            How::Accumulate(op) => op,
            How::SwapIfEqualTo(expected) => {
                let is_alike = |buf: Buf| (buf.count(), buf.datatype()) == (1, datatype);
                let is_valid =
                    [sent, fetched, Some(expected), Some(target.shape)].into_iter().flatten().all(is_alike)
                        && primitive.is_some_and(Primitive::is_integral);
                return if is_valid { Ok(Effect::Swap) } else { Err(Error::Type) };
            }
        };
        for buf in sent.into_iter().chain(fetched).filter(|buf| buf.bytes() > 0 && target.shape.bytes() > 0) {
            if self.layout(buf.datatype())?.primitive != primitive {
                return Err(Error::Type);
            }
        }
        match (self.get::<OpState>(op.reference)?.clone(), primitive) {
            _ if op == Op::REPLACE || sent.is_none() => Ok(Effect::Replace),
            (OpState::Predefined(_), _) if target.shape.bytes() == 0 => Ok(Effect::Replace),
            (OpState::Predefined(predefined), primitive) if op != Op::NO_OP => {
                self.check_op(op, datatype)?;
                Ok(primitive.map_or(Effect::Replace, |primitive| Effect::Combine(predefined, primitive)))
            }
            _ => Err(Error::Op),
        }
    }

    /// The target's memory that an operation names, which must lie within its window.
    fn locate(&mut self, Remote { rank, displacement, shape }: Remote, win: Win) -> Result<Buf> {
        let layout = self.layout(shape.datatype())?;
        let side = self.side(win, rank)?;
        let is_dynamic = side.exposed.flavor == Flavor::Dynamic;
        if displacement < 0 && !is_dynamic {
            return Err(Error::Disp);
        }
        if shape.bytes() == 0 {
            return Ok(shape);
        }
        let offset = i64::try_from(side.exposed.unit).ok().and_then(|unit| displacement.checked_mul(unit));
        let find = |&(start, memory): &(i64, Buf)| {
            let offset = offset?.checked_sub(start)?;
            let (low, high) = layout.span(offset, shape.count())?;
            (low >= 0 && high as usize <= memory.bytes()).then(|| memory.moved_by(offset))
        };
        let found =
            if is_dynamic { side.attached.iter().find_map(find) } else { find(&(0, side.exposed.memory)) };
        Ok(found.ok_or(Error::RmaRange)?.typed(shape.count(), shape.datatype()))
    }
}

/// An update, and the bytes that travel with it.
type Prepared = (Update, Vec<u8>);
