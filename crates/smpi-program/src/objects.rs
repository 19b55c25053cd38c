//! The core's handles as C sees them: the null and predefined values of each kind.

use smpi_calls::constants::{self as c, Format};
use smpi_calls::handle;
use smpi_core::front_end::FrontEnd;
use smpi_core::{
    Buf, Comm, Datatype, Errhandler, Group, Info, Keyval, Kind, Message, Op, Rank, Request, Win,
};

use crate::process::Process;

/// An error handler, with the program's function if it has one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Handler {
    pub(crate) core: Errhandler,
    pub(crate) function: u64,
}

/// A file, which to the core is a communicator.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct File(pub(crate) Comm);

/// A session, which to the core is an info.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Session(pub(crate) Info);

pub(crate) trait Handle: Copy + PartialEq {
    const KIND: Kind;
    /// The C value of the null handle.
    const NULL: i32;
    /// The error class for a bad one.
    const INVALID: i32;
    fn wrap(self) -> Object;
    fn of(object: Object) -> Option<Self>;
    /// What `handle` stands for, if it is null or predefined.
    fn predefined(handle: i32, rank: &Rank, process: &Process) -> Option<Self>;
    /// The reverse.
    fn as_predefined(self, rank: &Rank, process: &Process) -> Option<i32>;
}

/// A handle as a call's argument, whose type tells what it stands for.
pub(crate) trait CHandle: Copy + Into<i32> {
    type Object: Handle;
}

macro_rules! objects {
    ($($variant:ident($type:ty), $invalid:ident, |$rank:pat_param, $process:pat_param| $constants:expr $(, $more:ident)?;)*) => {
        /// What a C handle stands for.
        #[derive(Clone, Copy, PartialEq)]
        pub(crate) enum Object { $($variant($type),)* Memory(Buf) }

        $(impl CHandle for handle::$variant {
            type Object = $type;
        })*

        $(impl Handle for $type {
            const KIND: Kind = Kind::$variant;
            const NULL: i32 = c::null_handle(smpi_calls::Kind::$variant).unwrap();
            const INVALID: i32 = c::$invalid;
            fn wrap(self) -> Object { Object::$variant(self) }
            fn of(object: Object) -> Option<Self> {
                if let Object::$variant(handle) = object { Some(handle) } else { None }
            }
            fn predefined(handle: i32, rank: &Rank, process: &Process) -> Option<Self> {
                let ($rank, $process) = (rank, process);
                let found = $constants.into_iter().find(|constant| constant.0 == handle).map(|constant| constant.1);
                found$(.or_else(|| $more::get(handle, rank, process)))?
            }
            fn as_predefined(self, rank: &Rank, process: &Process) -> Option<i32> {
                let ($rank, $process) = (rank, process);
                let found = $constants.into_iter().find(|constant| constant.1 == self).map(|constant| constant.0);
                found$(.or_else(|| $more::find(self, process)))?
            }
        })*
    };
}

objects! {
    Request(Request), ERR_REQUEST, |_, _| [(c::REQUEST_NULL, Request::NULL)];
    Datatype(Datatype), ERR_TYPE, |_, _| [(c::DATATYPE_NULL, Datatype::NULL)], basic_types;
    Comm(Comm), ERR_COMM,
        |rank, _| [(c::COMM_WORLD, rank.world()), (c::COMM_SELF, rank.comm_self()), (c::COMM_NULL, Comm::NULL)];
    Group(Group), ERR_GROUP, |_, _| [(c::GROUP_NULL, Group::NULL), (c::GROUP_EMPTY, Group::EMPTY)];
    Op(Op), ERR_OP, |_, _| OPS;
    Win(Win), ERR_WIN, |_, _| [(c::WIN_NULL, Win::NULL)];
    Info(Info), ERR_INFO, |_, _| [(c::INFO_NULL, Info::NULL), (c::INFO_ENV, Info::ENV)];
    Keyval(Keyval), ERR_KEYVAL, |_, _| KEYVALS;
    Errhandler(Handler), ERR_ARG, |_, _| HANDLERS;
    Message(Message), ERR_REQUEST,
        |_, _| [(c::MESSAGE_NULL, Message::NULL), (c::MESSAGE_NO_PROC, Message::NO_PROC)];
    File(File), ERR_FILE, |_, _| [(c::FILE_NULL, File(Comm::NULL))];
    Session(Session), ERR_SESSION, |_, _| [(c::SESSION_NULL, Session(Info::NULL))];
}

const OPS: [(i32, Op); 15] = [
    (c::SUM, Op::SUM),
    (c::MAX, Op::MAX),
    (c::MIN, Op::MIN),
    (c::PROD, Op::PROD),
    (c::LAND, Op::LAND),
    (c::LOR, Op::LOR),
    (c::LXOR, Op::LXOR),
    (c::BAND, Op::BAND),
    (c::BOR, Op::BOR),
    (c::BXOR, Op::BXOR),
    (c::MAXLOC, Op::MAXLOC),
    (c::MINLOC, Op::MINLOC),
    (c::REPLACE, Op::REPLACE),
    (c::NO_OP, Op::NO_OP),
    (c::OP_NULL, Op::NULL),
];

const KEYVALS: [(i32, Keyval); 7] = [
    (c::KEYVAL_INVALID, Keyval::INVALID),
    (c::TAG_UB, Keyval::TAG_UB),
    (c::HOST, Keyval::HOST),
    (c::IO, Keyval::IO),
    (c::WTIME_IS_GLOBAL, Keyval::WTIME_IS_GLOBAL),
    (c::APPNUM, Keyval::APPNUM),
    (c::UNIVERSE_SIZE, Keyval::UNIVERSE_SIZE),
];

const HANDLERS: [(i32, Handler); 4] = [
    (c::ERRHANDLER_NULL, Handler { core: Errhandler::NULL, function: 0 }),
    (c::ERRORS_ARE_FATAL, Handler { core: Errhandler::FATAL, function: 0 }),
    (c::ERRORS_ABORT, Handler { core: Errhandler::ABORT, function: 0 }),
    (c::ERRORS_RETURN, Handler { core: Errhandler::RETURN, function: 0 }),
];

/// The core's datatype that is laid out like the predefined `handle`.
pub(crate) fn predefined_model(handle: i32) -> Option<Datatype> {
    Some(match c::DATATYPES.iter().find(|row| row.value == handle)?.format {
        Format::I8 => Datatype::I8,
        Format::I16 => Datatype::I16,
        Format::I32 => Datatype::I32,
        Format::I64 => Datatype::I64,
        Format::I128 => Datatype::I128,
        Format::U8 => Datatype::U8,
        Format::U16 => Datatype::U16,
        Format::U32 => Datatype::U32,
        Format::U64 => Datatype::U64,
        Format::F16 => Datatype::F16,
        Format::BrainF16 => Datatype::BRAIN_F16,
        Format::F32 => Datatype::F32,
        Format::F64 => Datatype::F64,
        Format::F128 => Datatype::F128,
        Format::LongDouble => Datatype::LONG_DOUBLE,
        Format::ComplexF16 => Datatype::COMPLEX_F16,
        Format::ComplexF32 => Datatype::COMPLEX_F32,
        Format::ComplexF64 => Datatype::COMPLEX_F64,
        Format::ComplexF128 => Datatype::COMPLEX_F128,
        Format::ComplexLongDouble => Datatype::COMPLEX_LONG_DOUBLE,
        Format::Bool => Datatype::BOOL,
        Format::Byte => Datatype::BYTE,
        Format::Packed => Datatype::PACKED,
        Format::FloatInt => Datatype::FLOAT_INT,
        Format::DoubleInt => Datatype::DOUBLE_INT,
        Format::LongInt => Datatype::LONG_INT,
        Format::ShortInt => Datatype::SHORT_INT,
        Format::TwoInt => Datatype::TWO_INT,
        Format::TwoF32 => Datatype::TWO_F32,
        Format::TwoF64 => Datatype::TWO_F64,
        Format::LongDoubleInt => Datatype::LONG_DOUBLE_INT,
    })
}

/// The predefined datatypes, each entered in the core when the job first uses it.
mod basic_types {
    use super::{Datatype, FrontEnd, Process, Rank, predefined_model};

    pub(crate) fn get(handle: i32, rank: &Rank, process: &Process) -> Option<Datatype> {
        let mut known = process.job.datatypes.borrow_mut();
        if let Some(&datatype) = known.get(&handle) {
            return Some(datatype);
        }
        let model = predefined_model(handle)?;
        Some(*known.entry(handle).or_insert(FrontEnd(rank).predefine_like(model).ok()?))
    }

    pub(crate) fn find(datatype: Datatype, process: &Process) -> Option<i32> {
        process
            .job
            .datatypes
            .borrow()
            .iter()
            .find(|(_, known)| **known == datatype)
            .map(|(&handle, _)| handle)
    }
}
