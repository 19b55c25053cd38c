//! A buffer with a block for each rank.

use std::ops::Range;
use std::rc::Rc;

use crate::{Buf, Datatype, Error, Result};

/// A block for each rank of a communicator: the counts and displacements of a gather, scatter or all-to-all.
#[derive(Clone, Debug)]
pub struct Blocks {
    base: Buf,
    cut: Cut,
}

#[derive(Clone, Debug)]
enum Cut {
    /// `base` is the first block, and the others follow it.
    Even,
    /// Each block's count and displacement, in elements.
    Counted(Rc<[(usize, i64)]>),
    Separate(Rc<[Buf]>),
    /// `base` is the whole, cut into this many blocks.
    Split(usize, Split),
    /// `base` is the first block, and each of the others lies this many bytes further on.
    Spaced(i64),
}

/// How a vector is cut into blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Split {
    /// The count over the number of blocks, with the remainder in the last.
    RemainderLast,
    /// The count over the number of blocks, rounded up, for as long as elements last.
    RoundedUp,
    /// The remainder is spread over the first blocks.
    Balanced,
    /// Halves of halves, the smaller one first. The number of blocks is a power of two.
    Halved,
}

impl Split {
    /// The first element of block `index`.
    fn start(self, index: usize, blocks: usize, count: usize) -> usize {
        match self {
            _ if index >= blocks => count,
            Split::RemainderLast => index * (count / blocks),
            Split::RoundedUp => count.min(index * count.div_ceil(blocks)),
            Split::Balanced => index * (count / blocks) + index.min(count % blocks),
            Split::Halved if blocks == 1 => 0,
            Split::Halved => match index.checked_sub(blocks / 2) {
                None => self.start(index, blocks / 2, count / 2),
                Some(index) => count / 2 + self.start(index, blocks / 2, count - count / 2),
            },
        }
    }
}

impl Blocks {
    /// `MPI_IN_PLACE`.
    pub const IN_PLACE: Blocks = Blocks::even(Buf::IN_PLACE);

    /// For a side that does not matter on this rank.
    pub const NULL: Blocks = Blocks::even(Buf::NULL);

    /// Equal blocks, one after the other, of which `first` is the first.
    pub const fn even(first: Buf) -> Blocks {
        Blocks { base: first, cut: Cut::Even }
    }

    /// Blocks of `base`'s datatype, each given by its count and its displacement from `base`, in elements.
    pub fn displaced(base: Buf, blocks: impl IntoIterator<Item = (usize, i64)>) -> Blocks {
        Blocks { base, cut: Cut::Counted(blocks.into_iter().collect()) }
    }

    /// Blocks of the given counts, one after the other from `base`.
    pub fn packed(base: Buf, counts: impl IntoIterator<Item = usize>) -> Blocks {
        let mut next = 0i64;
        let place = |count: usize| {
            let start = next;
            next = next.saturating_add_unsigned(count as u64);
            (count, start)
        };
        Blocks::displaced(base, counts.into_iter().map(place))
    }

    /// Blocks that each have their own address and datatype, as in `MPI_Alltoallw`.
    pub fn separate(blocks: impl IntoIterator<Item = Buf>) -> Blocks {
        Blocks { base: Buf::NULL, cut: Cut::Separate(blocks.into_iter().collect()) }
    }

    pub(crate) fn split(whole: Buf, blocks: usize, rule: Split) -> Blocks {
        Blocks { base: whole, cut: Cut::Split(blocks, rule) }
    }

    pub(crate) fn spaced(first: Buf, bytes: i64) -> Blocks {
        Blocks { base: first, cut: Cut::Spaced(bytes) }
    }

    /// The block of `rank`.
    ///
    /// # Panics
    /// If the blocks were listed, and `rank` is past the list.
    pub fn block(&self, rank: usize) -> Buf {
        match &self.cut {
            Cut::Even | Cut::Split(..) => self.span(rank..rank + 1),
            Cut::Spaced(bytes) => self.base.moved_by(bytes.saturating_mul(rank as i64)),
            Cut::Counted(blocks) => {
                let (count, displacement) = blocks[rank];
                let datatype = self.base.datatype();
                self.base.moved_by(displacement.saturating_mul(datatype.extent())).typed(count, datatype)
            }
            Cut::Separate(blocks) => blocks[rank],
        }
    }

    /// The blocks of `ranks` as one buffer. Only for blocks that follow one another: even or packed ones.
    pub fn span(&self, ranks: Range<usize>) -> Buf {
        let count = self.base.count();
        match &self.cut {
            Cut::Even => self.base.slice(ranks.start.saturating_mul(count)..ranks.end.saturating_mul(count)),
            &Cut::Split(blocks, rule) => {
                self.base.slice(rule.start(ranks.start, blocks, count)..rule.start(ranks.end, blocks, count))
            }
            _ if ranks.is_empty() => self.base.slice(..0),
            _ => {
                let first = self.block(ranks.start);
                first.slice(..ranks.map(|rank| self.block(rank).count()).fold(0, usize::saturating_add))
            }
        }
    }

    pub(crate) fn is_even(&self) -> bool {
        matches!(self.cut, Cut::Even)
    }

    /// Whether each block starts where the one before ends.
    pub(crate) fn are_consecutive(&self) -> bool {
        match &self.cut {
            Cut::Even | Cut::Split(..) => true,
            Cut::Counted(blocks) => {
                blocks.windows(2).all(|pair| pair[0].1.saturating_add_unsigned(pair[0].0 as u64) == pair[1].1)
            }
            Cut::Separate(_) | Cut::Spaced(_) => false,
        }
    }

    pub(crate) fn have_equal_counts(&self, ranks: usize) -> bool {
        self.is_even() || (1..ranks).all(|rank| self.block(rank).count() == self.block(0).count())
    }

    /// The data of all the blocks.
    pub(crate) fn bytes(&self, ranks: usize) -> usize {
        match self.cut {
            Cut::Even => self.base.bytes().saturating_mul(ranks),
            _ => (0..ranks).map(|rank| self.block(rank).bytes()).fold(0, usize::saturating_add),
        }
    }

    /// The bytes from the buffer's address to the end of the farthest block, if the holes of its datatype were closed.
    pub(crate) fn reach(&self) -> usize {
        let Cut::Counted(blocks) = &self.cut else { return 0 };
        let ends = blocks.iter().map(|&(count, start)| count.saturating_add_signed(start as isize));
        self.base.slice(..ends.max().unwrap_or(0)).bytes()
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.base.is_in_place()
    }

    /// The same counts and displacements from another address.
    pub(crate) fn at(&self, address: Buf) -> Blocks {
        Blocks { base: address.typed(self.base.count(), self.base.datatype()), cut: self.cut.clone() }
    }

    /// Buffers that cover the blocks of `ranks` ranks. Fails if the blocks were listed for another number.
    pub(crate) fn pieces(&self, ranks: usize) -> Result<impl Iterator<Item = Buf>> {
        let listed = match &self.cut {
            Cut::Even | Cut::Split(..) => None,
            Cut::Spaced(_) => Some(ranks),
            Cut::Counted(blocks) => Some(blocks.len()),
            Cut::Separate(blocks) => Some(blocks.len()),
        };
        if listed.is_some_and(|listed| listed != ranks) {
            return Err(Error::Count);
        }
        let whole = listed.is_none().then(|| self.span(0..ranks));
        Ok(whole.into_iter().chain((0..listed.unwrap_or(0)).map(|rank| self.block(rank))))
    }

    /// Replaces each datatype with what `replace` gives for it.
    pub(crate) fn map_datatypes(&mut self, replace: &mut impl FnMut(Datatype) -> Datatype) {
        let mut retype = |buf: Buf| buf.typed(buf.count(), replace(buf.datatype()));
        match &mut self.cut {
            Cut::Separate(blocks) => *blocks = blocks.iter().map(|&block| retype(block)).collect(),
            _ => self.base = retype(self.base),
        }
    }
}
