//! A buffer of a sweep, with guards around it and in its holes, and what it must hold afterwards.

use smpi_core::collective::Blocks;
use smpi_core::{Array, Buf, Datatype, Rank, Result};

use super::point::Element;

/// What every word holds that no block covers.
const GUARD: u32 = 0xdead_beef;
const GUARD_WORDS: usize = 4;
const WORD: usize = size_of::<u32>();

/// How one rank lays out the elements of a call.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) datatype: Datatype,
    /// How many of `datatype` make one element.
    repeats: usize,
    /// Where an element's words lie from its address, and how far apart elements are, in words.
    words: &'static [isize],
    stride: usize,
}

impl Element {
    /// The bytes of data in one.
    pub(super) fn bytes(self) -> usize {
        match self {
            Element::Empty => 0,
            Element::Word | Element::Shifted => WORD,
            Element::Holes | Element::Mixed => 2 * WORD,
        }
    }

    /// Builds the datatype. One that is not predefined is the caller's to free.
    pub(super) fn shape(self, rank: &Rank) -> Result<Shape> {
        let word = Datatype::U32;
        let (datatype, words, stride): (_, &[isize], _) = match self {
            Element::Word => return Ok(Shape { datatype: word, repeats: 1, words: &[0], stride: 1 }),
            Element::Mixed if rank.index().is_multiple_of(2) => {
                return Ok(Shape { datatype: word, repeats: 2, words: &[0, 1], stride: 2 });
            }
            Element::Holes | Element::Mixed => (rank.type_vector(2, 1, 2, word)?, &[0, 2], 3),
            Element::Empty => (rank.type_contiguous(0, word)?, &[], 0),
            Element::Shifted => {
                let before = rank.type_indexed(&[(1, -1)], word)?;
                let spaced = rank.type_create_resized(before, -(WORD as i64), 2 * WORD as i64)?;
                rank.type_free(before)?;
                (spaced, &[-1], 2)
            }
        };
        rank.type_commit(datatype)?;
        Ok(Shape { datatype, repeats: 1, words, stride })
    }
}

/// A buffer of a sweep as plain data, in words of 32 bits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contents {
    /// The size of the memory. None if a null pointer is passed.
    pub words: Option<usize>,
    /// The word whose address is passed.
    pub start: usize,
    /// Each block's count.
    pub counts: Vec<usize>,
    /// Each block's displacement, as the call takes it.
    pub displacements: Vec<usize>,
    /// What the memory holds before the call. Empty if the call is too large to be compared.
    pub before: Vec<u32>,
    /// What it must hold afterwards.
    pub after: Vec<u32>,
}

pub(super) struct Area {
    shape: Shape,
    /// Each block's count and displacement, in elements.
    blocks: Vec<(usize, usize)>,
    /// Up to the end of the farthest block.
    elements: usize,
    expected: Vec<u32>,
    array: Option<Array<u32>>,
}

impl Area {
    /// Blocks of `counts` elements, with no memory yet: one after the other, or in reverse order with gaps.
    pub(super) fn new(shape: Shape, counts: Vec<usize>, is_scattered: bool) -> Area {
        let mut blocks: Vec<_> = counts.into_iter().map(|count| (count, 0)).collect();
        let mut end = 0;
        for position in 0..blocks.len() {
            let index = if is_scattered { blocks.len() - 1 - position } else { position };
            blocks[index].1 = end + usize::from(is_scattered);
            end = blocks[index].1 + blocks[index].0;
        }
        Area { shape, blocks, elements: end, expected: Vec::new(), array: None }
    }

    /// Ready for painting: every word is expected to hold a guard.
    pub(super) fn with_guards(self) -> Area {
        Area { expected: vec![GUARD; self.words()], ..self }
    }

    fn words(&self) -> usize {
        self.elements * self.shape.stride + 2 * GUARD_WORDS
    }

    pub(super) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Sets what `block` is expected to hold, from each word's position in it.
    pub(super) fn paint(&mut self, block: usize, value: impl Fn(usize) -> u32) {
        self.paint_at(self.blocks[block], value);
    }

    /// As `paint`, for `count` elements at `displacement`.
    pub(super) fn paint_at(&mut self, (count, displacement): (usize, usize), value: impl Fn(usize) -> u32) {
        let Shape { words, stride, .. } = self.shape;
        let mut position = 0;
        for element in displacement..displacement + count {
            for &word in words {
                self.expected[(GUARD_WORDS + element * stride).wrapping_add_signed(word)] = value(position);
                position += 1;
            }
        }
    }

    /// Allocates the memory, with what has been painted so far.
    pub(super) fn allocate(&mut self, rank: &Rank) {
        self.array = Some(rank.array(&self.expected));
    }

    /// The first `count` elements.
    pub(super) fn start(&self, count: usize) -> Buf {
        let memory = self.array.as_ref().map_or(Buf::NULL, Array::buf);
        memory.moved_by((GUARD_WORDS * WORD) as i64).typed(count * self.shape.repeats, self.shape.datatype)
    }

    pub(super) fn first_block(&self) -> Buf {
        self.start(self.blocks[0].0)
    }

    pub(super) fn displaced(&self) -> Blocks {
        let repeats = self.shape.repeats;
        Blocks::displaced(
            self.start(0),
            self.blocks.iter().map(|&(count, at)| (count * repeats, (at * repeats) as i64)),
        )
    }

    pub(super) fn separate(&self) -> Blocks {
        let blocks = self.displaced();
        Blocks::separate((0..self.blocks.len()).map(|block| blocks.block(block)))
    }

    /// The words of the memory that come before the first one of element `count`.
    pub(super) fn words_up_to(&self, count: usize) -> usize {
        let first = self.shape.words.first().map_or(0, |&word| word.min(0));
        (GUARD_WORDS + count * self.shape.stride).wrapping_add_signed(first)
    }

    pub(super) fn contents(&self, is_displaced_in_bytes: bool) -> Contents {
        let Shape { repeats, stride, .. } = self.shape;
        let unit = if is_displaced_in_bytes { stride * WORD } else { repeats };
        Contents {
            words: (self.array.is_some() || self.expected.is_empty()).then(|| self.words()),
            start: GUARD_WORDS,
            counts: self.blocks.iter().map(|&(count, _)| count * repeats).collect(),
            displacements: self.blocks.iter().map(|&(_, at)| at * unit).collect(),
            before: self.array.as_ref().map(Array::to_vec).unwrap_or_default(),
            after: self.array.as_ref().map(|_| self.expected.clone()).unwrap_or_default(),
        }
    }

    /// The first word that is not as expected, in words for a person.
    pub(super) fn difference(&self) -> Option<String> {
        let actual = self.array.as_ref()?.to_vec();
        if actual == self.expected {
            return None;
        }
        let index = actual.iter().zip(&self.expected).position(|(actual, expected)| actual != expected)?;
        Some(Contents::difference(index as isize - GUARD_WORDS as isize, actual[index], self.expected[index]))
    }
}

impl Contents {
    /// What is wrong with the word that lies `word` from the start, for a person.
    pub fn difference(word: isize, actual: u32, expected: u32) -> String {
        match (actual, expected) {
            (_, GUARD) => format!("word {word} must stay untouched, but was written"),
            (GUARD, _) => format!("word {word} was never written"),
            _ => format!("word {word} is {actual:#x}, not {expected:#x}"),
        }
    }
}
