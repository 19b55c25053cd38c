//! Blocks of memory, and every access to them: checked against their bounds and against pending requests.

use std::rc::Rc;

use super::front_end::AddressSpace;
use super::layout::Layout;
use super::ownership::State;
use super::{Buf, Error, Result, World};
use crate::ledger::{Fault, Holder, ObjectId, Ref, Site};
use crate::{Check, Kind, Label};

/// The largest block. An overcommitting system would grant more, then kill the process for touching it.
pub(super) const LARGEST_BLOCK: u64 = 8 << 30;
/// The most bytes in one buffer, which leaves room for sums and signs.
pub(crate) const LARGEST_MESSAGE: u64 = 1 << 62;
/// What new scratch memory holds, so that an algorithm that counts on zeros gives a wrong result.
const POISON: u8 = 0xa5;
/// No process has memory in its first page.
const LOWEST_ADDRESS: i64 = 4096;

pub(crate) struct Block {
    /// Empty in a run without payloads.
    pub(super) bytes: Vec<u8>,
    pub(super) length: u64,
    /// The rank whose scratch memory this is, if it is.
    scratch_of: Option<u32>,
    loans: Vec<Loan>,
    /// Where the bytes are, if it is all the memory of another process.
    foreign: Option<Rc<dyn AddressSpace>>,
}

impl Block {
    pub(super) fn foreign(memory: Rc<dyn AddressSpace>) -> Block {
        Block { foreign: Some(memory), ..Block::elsewhere(u64::MAX) }
    }

    /// A block without its bytes.
    pub(super) fn elsewhere(length: u64) -> Block {
        Block { bytes: Vec::new(), length, scratch_of: None, loans: Vec::new(), foreign: None }
    }

    /// Its size on the heap, spare capacity included; or what that would be, in a run without payloads.
    fn allocated_bytes(&self) -> u64 {
        self.length.max(self.bytes.capacity() as u64)
    }
}

/// A region that belongs to a request until the request is collected.
struct Loan {
    request: ObjectId,
    access: Access,
    region: Region,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// A buffer that lies within its block.
struct Region {
    block: ObjectId,
    offset: i64,
    count: usize,
    layout: Rc<Layout>,
    span: (i64, i64),
}

impl Region {
    fn runs(&self) -> Vec<(i64, i64)> {
        let mut runs = Vec::new();
        self.layout.for_each_run(self.offset, self.count, &mut |start, length| {
            runs.push((start, start + length as i64))
        });
        runs.sort_unstable();
        runs
    }

    /// The addresses and lengths that hold the first `bytes` of data.
    fn first_runs(&self, mut bytes: usize) -> Vec<(u64, usize)> {
        let mut runs: Vec<(u64, usize)> = Vec::new();
        let elements = self.count.min(bytes.div_ceil(self.layout.size));
        self.layout.for_each_run(self.offset, elements, &mut |start, length| {
            let length = length.min(bytes);
            bytes -= length;
            match runs.last_mut() {
                Some(last) if last.0.wrapping_add(last.1 as u64) == start as u64 => last.1 += length,
                _ => runs.extend((length > 0).then_some((start as u64, length))),
            }
        });
        runs
    }

    fn overlaps(&self, other: &Region) -> bool {
        if self.block != other.block || self.span.1 <= other.span.0 || other.span.1 <= self.span.0 {
            return false;
        }
        // Types with holes may interleave, as the columns of a matrix do.
        let (ours, theirs) = (self.runs(), other.runs());
        let (mut i, mut j) = (0, 0);
        while let (Some(a), Some(b)) = (ours.get(i), theirs.get(j)) {
            match (a.1 <= b.0, b.1 <= a.0) {
                (true, _) => i += 1,
                (_, true) => j += 1,
                _ => return true,
            }
        }
        false
    }
}

pub(super) fn allocate(length: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let fits = length <= LARGEST_BLOCK && bytes.try_reserve_exact(length as usize).is_ok();
    if fits { Ok(bytes) } else { Err(Error::NoMemory) }
}

impl World {
    /// Enters `bytes` in the ledger, as the program's `Kind::Memory` or the runtime's `Kind::Buffer`.
    #[track_caller]
    pub(super) fn create_block(&mut self, kind: Kind, bytes: Vec<u8>, holder: Holder) -> Ref {
        let block = Block { length: bytes.len() as u64, bytes, ..Block::elsewhere(0) };
        let id = self.ledger.reserve();
        self.ledger.create(id, kind, block.wrap(), holder)
    }

    /// Scratch memory that can hold what `shape` describes. The current call releases it.
    pub(crate) fn create_scratch(&mut self, shape: Buf) -> Result<Buf> {
        let (low, high) = self.layout(shape.datatype())?.span(0, shape.count()).ok_or(Error::NoMemory)?;
        let length = high.abs_diff(low);
        let mut bytes = Vec::new();
        if self.has_payloads {
            bytes = allocate(length)?;
            bytes.resize(length as usize, POISON);
        }
        let rank = self.caller();
        let block = Block { bytes, scratch_of: Some(rank), ..Block::elsewhere(length) };
        let held = &mut self.ranks[rank as usize].scratch_bytes;
        *held = held.saturating_add(block.allocated_bytes());
        self.traffic.scratch_bytes = self.traffic.scratch_bytes.saturating_add(block.allocated_bytes());
        self.traffic.peak_scratch_bytes = self.traffic.peak_scratch_bytes.max(*held);
        let block = self.create(block, self.this_call());
        Ok(Buf::in_block(block, low.saturating_neg(), shape.count(), shape.datatype()))
    }

    pub(crate) fn free_scratch(&mut self, scratch: Buf) -> Result<()> {
        let block = scratch.block().ok_or(Error::Buffer)?;
        self.check_free::<Block>(block)?;
        self.release(Kind::Buffer, block);
        Ok(())
    }

    pub(super) fn block_destroyed(&mut self, block: &Block) {
        if let Some(rank) = block.scratch_of {
            let held = &mut self.ranks[rank as usize].scratch_bytes;
            *held = held.saturating_sub(block.allocated_bytes());
        }
    }

    /// Checks the count and datatype of `buf`.
    #[inline(always)]
    pub(crate) fn check_shape(&mut self, buf: Buf) -> Result<()> {
        self.committed(buf.datatype())?;
        if buf.bytes() as u64 <= LARGEST_MESSAGE { Ok(()) } else { Err(Error::Count) }
    }

    /// Checks that `buf` may be read or written now.
    #[inline]
    pub(crate) fn check_buf(&mut self, buf: Buf, access: Access) -> Result<()> {
        self.check_shape(buf)?;
        if self.has_payloads { self.free_region(buf, access).map(drop) } else { Ok(()) }
    }

    /// Checks that two buffers of one call share no byte.
    pub(crate) fn check_disjoint(&mut self, a: Buf, b: Buf) -> Result<()> {
        if a.base == b.base
            && let (Some(a), Some(b)) = (self.region(a)?, self.region(b)?)
            && a.overlaps(&b)
        {
            return Err(self.buffer_misuse("the input and output buffers overlap"));
        }
        Ok(())
    }

    /// Keeps others from writing `buf`, and from reading it if it is being written, until `end_loan`.
    pub(super) fn lend(&mut self, buf: Buf, access: Access, request: ObjectId) -> Result<()> {
        // Refused now rather than when it is packed, so that a collective can still answer its peer.
        if access == Access::Read && buf.bytes() as u64 > LARGEST_BLOCK {
            return Err(Error::NoMemory);
        }
        if let Some(region) = self.free_region(buf, access)?
            && let Some(block) = self.state_mut::<Block>(region.block)
            // A process frees and reuses its memory unseen, so a loan could outlive the buffer that it was for.
            && block.foreign.is_none()
        {
            block.loans.push(Loan { request, access, region });
        }
        Ok(())
    }

    #[inline]
    pub(super) fn end_loan(&mut self, buf: Buf, request: ObjectId) {
        if let Some(block) = buf.block().filter(|_| self.has_payloads) {
            self.end_loan_of(block, request);
        }
    }

    fn end_loan_of(&mut self, block: Ref, request: ObjectId) {
        if let Some(block) = self.ledger.target(block).and_then(|block| self.state_mut::<Block>(block))
            && let Some(position) = block.loans.iter().position(|loan| loan.request == request)
        {
            block.loans.swap_remove(position);
        }
    }

    /// The data of `buf`, without its holes. The caller has checked or borrowed it.
    pub(crate) fn pack(&mut self, buf: Buf) -> Result<Vec<u8>> {
        let Some(region) = self.region(buf)? else { return Ok(Vec::new()) };
        let mut packed = allocate(buf.bytes() as u64)?;
        let block = self.state::<Block>(region.block).ok_or(Error::Buffer)?;
        match &block.foreign {
            None => region.layout.pack(&block.bytes, region.offset, region.count, &mut packed),
            Some(memory) => {
                packed.resize(buf.bytes(), 0);
                let read = memory.gather(&region.first_runs(packed.len()), &mut packed);
                read.map_err(|address| {
                    self.buffer_misuse(format!("wild pointer: cannot read at {address:#x}"))
                })?;
            }
        }
        self.traffic.pack_buffer_bytes += packed.capacity() as u64;
        Ok(packed)
    }

    /// Spreads as much of `packed` as fits over `buf`. The caller has checked or borrowed it.
    pub(crate) fn unpack(&mut self, packed: &[u8], buf: Buf) -> Result<()> {
        let Some(region) = self.region(buf)? else { return Ok(()) };
        let block = self.state_mut::<Block>(region.block).ok_or(Error::Buffer)?;
        let Some(memory) = &block.foreign else {
            region.layout.unpack(packed, region.offset, region.count, &mut block.bytes);
            return Ok(());
        };
        let fitting = &packed[..packed.len().min(buf.bytes())];
        let written = memory.scatter(fitting, &region.first_runs(fitting.len()));
        written.map_err(|address| self.buffer_misuse(format!("wild pointer: cannot write at {address:#x}")))
    }

    /// Copies through both type maps. What does not fit is left out, and is an error.
    #[inline]
    pub(crate) fn copy(&mut self, from: Buf, to: Buf) -> Result<()> {
        if self.has_payloads {
            self.check_buf(from, Access::Read)?;
            self.check_buf(to, Access::Write)?;
            self.check_disjoint(from, to)?;
            let packed = self.pack(from)?;
            self.unpack(&packed, to)?;
        }
        if from.bytes() > to.bytes() { Err(Error::Truncate) } else { Ok(()) }
    }

    /// Where `buf` lies, or `None` if it holds no bytes.
    fn region(&mut self, buf: Buf) -> Result<Option<Region>> {
        if buf.is_in_place() {
            return Err(Error::Buffer);
        }
        if buf.bytes() == 0 || !self.has_payloads {
            return Ok(None);
        }
        let Some(block) = buf.block() else {
            return Err(self.buffer_misuse("a null buffer is accessed"));
        };
        let layout = self.layout(buf.datatype())?;
        let block = self.resolve::<Block>(block)?;
        let Block { length, ref foreign, .. } = *self.state::<Block>(block).ok_or(Error::Buffer)?;
        match layout.span(buf.offset, buf.count()) {
            Some((low @ ..LOWEST_ADDRESS, _)) if foreign.is_some() => {
                Err(self.buffer_misuse(format!("wild pointer: the data would start at {low:#x}")))
            }
            Some(span) if span.0 >= 0 && span.1.unsigned_abs() <= length => {
                Ok(Some(Region { block, offset: buf.offset, count: buf.count(), layout, span }))
            }
            Some((low, high)) => {
                Err(self.buffer_misuse(format!("overrun: bytes {low} to {high} of a buffer of {length}")))
            }
            None => Err(Error::Count),
        }
    }

    /// As `region`, for a buffer that no pending request may stand in the way of.
    fn free_region(&mut self, buf: Buf, access: Access) -> Result<Option<Region>> {
        let Some(region) = self.region(buf)? else { return Ok(None) };
        let loans = &self.state::<Block>(region.block).ok_or(Error::Buffer)?.loans;
        let conflicts = |loan: &&Loan| {
            (access == Access::Write || loan.access == Access::Write) && loan.region.overlaps(&region)
        };
        let Some(loan) = loans.iter().find(conflicts) else { return Ok(Some(region)) };
        let message = "the buffer overlaps that of a pending request";
        let mut fault = Fault::new(Check::Misuse, Kind::Buffer, self.ledger.origin, message);
        if let Some(origin) = self.ledger.origin_of(loan.request) {
            fault = fault.with_note(
                Label::Pending,
                Some(origin.code.map_or(origin.site, Site::Rust)),
                *origin.call,
            );
        }
        self.ledger.faults.add(fault);
        Err(Error::Buffer)
    }

    #[cold]
    fn buffer_misuse(&mut self, message: impl Into<String>) -> Error {
        self.ledger.report_misuse(Kind::Buffer, message);
        Error::Buffer
    }
}
