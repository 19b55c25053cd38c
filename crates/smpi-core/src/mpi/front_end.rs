//! For a front end whose ranks are other processes, as `smpi-program`'s are. Not part of the stable interface.
//!
//! Such a rank's call sites are numbered stacks, and its buffers lie in an [`AddressSpace`].

use std::rc::Rc;

use super::layout::Layout;
use super::memory::Block;
use super::op::OpState;
use super::ownership::State;
use super::rank::ErrorsTo;
use super::{Buf, Comm, Datatype, Error, Halt, Info, Op, Rank, Result};
use crate::ledger::{Fault, Holder, ObjectId, Origin, Site};
use crate::{Check, Kind, Place};

/// The memory of another process. A run is an address and a length, and the runs together are as long as the bytes.
pub trait AddressSpace {
    /// Fills `bytes` from `runs`, or gives an address that cannot be read.
    fn gather(&self, runs: &[(u64, usize)], bytes: &mut [u8]) -> Result<(), u64>;
    /// Spreads `bytes` over `runs`, or gives an address that cannot be written.
    fn scatter(&self, bytes: &[u8], runs: &[(u64, usize)]) -> Result<(), u64>;
}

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

/// The same for every reference to one datatype.
#[derive(Clone, Copy, PartialEq)]
pub struct TypeIdentity(pub(super) ObjectId);

/// A call that another is nested in.
pub struct OuterCall(Origin);

/// The rank and the stack number that a finding's place stands for, if it stands for one.
pub fn stack_of(place: &Place) -> Option<(u32, u32)> {
    Some((place.file.strip_prefix(Site::NATIVE_PREFIX)?.parse().ok()?, place.line))
}

/// The place that stands for a rank's stack.
pub fn place_of(rank: u32, stack: u32) -> Place {
    Site::Native { rank, stack }.place(&|_| String::new())
}

/// What a front end can do with a rank besides MPI's calls.
pub struct FrontEnd<'a>(pub &'a Rank);

impl FrontEnd<'_> {
    /// Puts what the rank does from now on down to the call `name` from `stack`.
    pub fn enter(&self, name: &'static &'static str, stack: u32) -> OuterCall {
        let origin = &mut self.0.state().ledger.origin;
        let rank = self.0.index() as u32;
        let inner = Origin { rank, call: name, site: Site::Native { rank, stack }, ..*origin };
        OuterCall(std::mem::replace(origin, inner))
    }

    /// Goes back to the call that was current before [`FrontEnd::enter`].
    pub fn leave(&self, outer: OuterCall) {
        self.0.state().ledger.origin = outer.0;
    }

    /// Waits until the rank has paid the overheads of its calls so far, and so has posted its sends.
    pub async fn settle(&self) {
        self.0.suspend().await;
    }

    /// Ends the run when the rank next waits, with no check for leaks or deadlock.
    pub fn abort(&self) {
        self.0.state().halt.get_or_insert(Halt::Aborted);
    }

    /// Whether a rank is to start with `MPI_ERRORS_ARE_FATAL`.
    pub fn errors_are_fatal(&self) -> bool {
        self.0.state().settings.errors_are_fatal
    }

    /// The flops that a second of the real program stands for, if its computation is to be simulated.
    pub fn measured_speed(&self) -> Option<f64> {
        let settings = &self.0.state().settings;
        settings.measures_computation.then_some(settings.host_speed)
    }

    /// What `MPI_Wtime` takes.
    pub fn clock_seconds(&self) -> f64 {
        self.0.state().settings.clock_seconds
    }

    /// Whether `MPI_Finalize` is to start with a barrier.
    pub fn has_finalization_barrier(&self) -> bool {
        self.0.state().settings.finalization_barrier
    }

    /// The name of the rank's host.
    pub fn host_name(&self) -> String {
        let world = self.0.state();
        world.platform.host_name(world.ranks[self.0.index()].host)
    }

    /// Address zero of `memory`, from which [`Buf::moved_by`] reaches the rest.
    pub fn map(&self, memory: Rc<dyn AddressSpace>) -> Buf {
        let block = self.0.state().create(Block::foreign(memory), Holder::Permanent);
        Buf::in_block(block, 0, 0, Datatype::BYTE)
    }

    /// `MPI_Alloc_mem` for memory that the process allocates itself. The result is only for [`Rank::free_mem`].
    pub fn note_allocation(&self, bytes: u64, info: Info) -> Result<Buf> {
        self.0.call(&"MPI_Alloc_mem", ErrorsTo::World, |world| {
            world.hints_in(info)?;
            let id = world.ledger.reserve();
            let block =
                world.ledger.create(id, Kind::Memory, Block::elsewhere(bytes).wrap(), Holder::Program);
            world.allocated.insert(block);
            Ok(Buf::in_block(block, 0, 0, Datatype::BYTE))
        })
    }

    /// Counts `comm` as a file, which has a group, hints and an error handler just as it does.
    pub fn make_file(&self, comm: Comm) {
        self.0.state().ledger.change_kind(comm.0, Kind::File);
    }

    /// One more predefined datatype like `model`, since C has several names for most and tells them apart.
    pub fn predefine_like(&self, model: Datatype) -> Result<Datatype> {
        let mut world = self.0.state();
        let layout = world.layout(model)?;
        Ok(world.predefine_datatype(layout, None))
    }

    /// The identity of a live datatype.
    pub fn identity(&self, datatype: Datatype) -> Option<TypeIdentity> {
        self.0.state().ledger.target(datatype.reference).map(TypeIdentity)
    }

    /// The offset and length of each run of bytes in one element, in the order of the type map.
    pub fn runs(&self, datatype: Datatype) -> Result<Vec<(i64, usize)>> {
        let mut runs = Vec::new();
        let layout = self.0.state().layout(datatype)?;
        layout.for_each_run(0, 1, &mut |start, length| runs.push((start, length)));
        Ok(runs)
    }

    /// `MPI_Op_create`, for a function that expects what C's does.
    pub fn op_create(&self, is_commutative: bool, function: impl Fn(Operands) + 'static) -> Result<Op> {
        self.0.create_op(OpState::LaidOut(Rc::new(function)), is_commutative)
    }

    /// Reports a misuse by the current call, with labelled stacks of this rank and the calls made there.
    pub fn report_misuse(&self, kind: Kind, message: &str, notes: &[(&'static str, u32, &str)]) {
        let mut world = self.0.state();
        let mut fault = Fault::new(Check::Misuse, kind, world.ledger.origin, message);
        for &(label, stack, call) in notes {
            fault = fault.with_note(label.into(), Some(Site::Native { rank: world.caller(), stack }), call);
        }
        world.ledger.faults.add(fault);
    }
}

/// Runs `function` on two packed operands, and packs its result into `right`.
pub(super) fn apply_laid_out(
    function: &dyn Fn(Operands),
    (datatype, layout): (TypeIdentity, &Layout),
    left: &[u8],
    right: &mut Vec<u8>,
) -> Result<()> {
    let count = right.len() / layout.size;
    let (start, end) = layout.span(0, count).ok_or(Error::Count)?;
    let spread = |packed: &[u8]| {
        let mut image = super::memory::allocate(end.abs_diff(start))?;
        image.resize(end.abs_diff(start) as usize, 0);
        layout.unpack(packed, -start, count, &mut image);
        Ok::<_, Error>(image)
    };
    let mut result = spread(right)?;
    function(Operands { datatype, count, start, left: &spread(left)?, right: &mut result });
    right.clear();
    layout.pack(&result, -start, count, right);
    Ok(())
}
