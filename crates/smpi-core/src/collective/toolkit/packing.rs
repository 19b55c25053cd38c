//! Buffers in the forms that schedules need: plain bytes, blocks in a row, padded vectors.
//!
//! Ranks may describe the same data with different datatypes, so only bytes can be cut the same way everywhere.

use crate::collective::{Bcast, Blocks, CollectiveCall};
use crate::ledger::Holder;
use crate::{Buf, Datatype};

/// The data of a broadcast as plain bytes: the caller's own memory where that is possible, else a temporary.
pub(crate) struct Packed {
    pub(crate) bytes: Buf,
    unpack_to: Option<Buf>,
}

impl Packed {
    /// `root_receives` says that the schedule writes at the root too, whose own buffer must only be read.
    #[track_caller]
    pub(crate) fn new(call: &CollectiveCall, Bcast { data, root }: Bcast, root_receives: bool) -> Packed {
        let is_root = call.rank() == root;
        if let Some(bytes) = call.as_bytes(data).filter(|_| !(is_root && root_receives)) {
            return Packed { bytes, unpack_to: None };
        }
        let bytes = call.temporary_bytes(data.bytes());
        if is_root {
            call.copy(data, bytes);
        }
        Packed { bytes, unpack_to: (!is_root).then_some(data) }
    }

    #[track_caller]
    pub(crate) fn unpack(&self, call: &CollectiveCall) {
        if let Some(data) = self.unpack_to {
            call.copy(self.bytes, data);
        }
    }
}

/// A block for each rank as plain bytes in a row, so that any run of them is one message.
pub(crate) struct Row<'b> {
    /// Block `i` is that of the rank `i` places after `first`.
    pub(crate) blocks: Blocks,
    first: usize,
    /// The blocks that it stands in for, unless it is their own memory.
    original: Option<&'b Blocks>,
}

impl<'b> Row<'b> {
    #[track_caller]
    pub(crate) fn new(call: &CollectiveCall, original: &'b Blocks, first: usize) -> Row<'b> {
        match call.as_bytes(original.block(0)).filter(|_| first == 0 && original.are_consecutive()) {
            Some(bytes) => Row { original: None, ..Row::within(call, bytes, original, 0) },
            None => Row::within(call, call.temporary_bytes(original.bytes(call.size())), original, first),
        }
    }

    /// A row at the start of `room`.
    pub(crate) fn within(call: &CollectiveCall, room: Buf, original: &'b Blocks, first: usize) -> Row<'b> {
        let lengths = (first..call.size()).chain(0..first).map(|rank| original.block(rank).bytes());
        let blocks = match original.is_even() {
            true => Blocks::even(room.slice(..original.block(0).bytes())),
            false => Blocks::packed(room, lengths),
        };
        Row { blocks, first, original: Some(original) }
    }

    /// Fills it from the original blocks.
    pub(crate) fn pack(&self, call: &CollectiveCall) {
        self.for_each_pair(call, |original, own| call.copy(original, own));
    }

    /// Fills the original blocks from it.
    pub(crate) fn unpack(&self, call: &CollectiveCall) {
        self.for_each_pair(call, |original, own| call.copy(own, original));
    }

    fn for_each_pair(&self, call: &CollectiveCall, visit: impl Fn(Buf, Buf)) {
        let Some(original) = self.original.filter(|_| call.has_payloads()) else { return };
        for index in 0..call.size() {
            visit(original.block((self.first + index) % call.size()), self.blocks.block(index));
        }
    }
}

impl CollectiveCall<'_> {
    /// Whether buffers hold data. If not, a loop of copies can be left out.
    pub(crate) fn has_payloads(&self) -> bool {
        self.process().state().has_payloads
    }

    /// `count` temporary blocks of `bytes` each.
    #[track_caller]
    pub(crate) fn temporary_row(&self, bytes: usize, count: usize) -> Blocks {
        Blocks::even(self.temporary_bytes(bytes.saturating_mul(count)).slice(..bytes))
    }

    /// `count` temporary operands like `shape`, which stay apart even if the elements of its datatype interleave.
    #[track_caller]
    pub(crate) fn temporary_operands(&self, shape: Buf, count: usize) -> Blocks {
        let layout = self.process().state().layout(shape.datatype());
        let (low, high) =
            layout.ok().and_then(|layout| layout.span(0, shape.count())).unwrap_or((0, i64::MAX));
        let length = high.saturating_sub(low);
        let first = self.temporary_row(length as usize, count).block(0).moved_by(low.saturating_neg());
        Blocks::spaced(first.typed(shape.count(), shape.datatype()), length)
    }

    /// A temporary of `count` elements that starts with `operand`. The rest repeats it, so that an op sees valid data.
    #[track_caller]
    pub(crate) fn padded_copy(&self, operand: Buf, count: usize) -> Buf {
        let padded = self.temporary(operand.slice(..count));
        let mut filled = operand.count();
        self.copy(operand, padded.slice(..filled));
        while 0 < filled && filled < count {
            let more = filled.min(count - filled);
            self.copy(padded.slice(..more), padded.slice(filled..filled + more));
            filled += more;
        }
        padded
    }

    /// Whether `datatype` was not derived. Traces and C programs have more such types than [`Datatype`] has constants.
    pub(crate) fn is_predefined(&self, datatype: Datatype) -> bool {
        self.process().state().ledger.holder(datatype.reference) == Some(Holder::Permanent)
    }

    /// Whether any number of elements of `datatype` lie apart. Those of a resized one may interleave.
    pub(crate) fn elements_lie_apart(&self, datatype: Datatype) -> bool {
        let layout = self.process().state().layout(datatype);
        layout.is_ok_and(|layout| {
            layout.true_bounds.1.abs_diff(layout.true_bounds.0) <= layout.extent().unsigned_abs()
        })
    }

    /// The same memory as plain bytes, if it has no holes.
    fn as_bytes(&self, buf: Buf) -> Option<Buf> {
        let layout = self.process().state().layout(buf.datatype()).ok().filter(|layout| layout.is_dense())?;
        Some(buf.moved_by(layout.true_bounds.0).typed(buf.bytes(), Datatype::BYTE))
    }
}
