//! MPI's triple of address, count and datatype, as one value.

use std::ops::{Bound, RangeBounds};

use super::Datatype;
use crate::ledger::Ref;

/// Some elements in a rank's memory: a pointer, a count and a datatype.
///
/// Like a C pointer it owns nothing, and nothing is checked until a call uses it. Then a buffer that is null,
/// freed, overrun or in use by a pending request is a `misuse` finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buf {
    pub(super) base: Base,
    pub(super) offset: i64,
    count: usize,
    datatype: Datatype,
}

/// A block, or one of two constants. Every request holds one, so it takes no room for a tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Base(Ref);

impl Base {
    const NULL: Base = Base(Ref::nth(u32::MAX - 1));
    const IN_PLACE: Base = Base(Ref::nth(u32::MAX - 2));
}

impl Buf {
    /// No memory and no elements: an empty message, or a buffer that does not matter on this rank.
    pub const NULL: Buf = Buf { base: Base::NULL, offset: 0, count: 0, datatype: Datatype::BYTE };

    /// `MPI_IN_PLACE`.
    pub const IN_PLACE: Buf = Buf { base: Base::IN_PLACE, ..Buf::NULL };

    pub(super) fn in_block(block: Ref, offset: i64, count: usize, datatype: Datatype) -> Buf {
        Buf { base: Base(block), offset, count, datatype }
    }

    /// The number of elements.
    pub fn count(self) -> usize {
        self.count
    }

    /// The type of each element.
    pub fn datatype(self) -> Datatype {
        self.datatype
    }

    /// The bytes of data, which leaves out the holes of the datatype.
    pub fn bytes(self) -> usize {
        self.count.saturating_mul(self.datatype.size())
    }

    /// The same address, as `count` elements of `datatype`.
    #[must_use]
    pub const fn typed(self, count: usize, datatype: Datatype) -> Buf {
        Buf { count, datatype, ..self }
    }

    /// The elements in `range`, which is not checked against the count.
    #[must_use]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Buf {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.count,
        };
        let shift = i64::try_from(start).unwrap_or(i64::MAX).saturating_mul(self.datatype.extent());
        self.moved_by(shift).typed(end.saturating_sub(start), self.datatype)
    }

    /// The same count and datatype, `bytes` further on.
    #[must_use]
    pub fn moved_by(self, bytes: i64) -> Buf {
        Buf { offset: self.offset.saturating_add(bytes), ..self }
    }

    pub(crate) fn is_in_place(self) -> bool {
        self.base == Base::IN_PLACE
    }

    /// The same count and datatype at the null address, so that any access is a finding.
    pub(crate) fn untouchable(self) -> Buf {
        Buf::NULL.typed(self.count, self.datatype)
    }

    pub(crate) fn block(self) -> Option<Ref> {
        if matches!(self.base, Base::NULL | Base::IN_PLACE) { None } else { Some(self.base.0) }
    }
}
