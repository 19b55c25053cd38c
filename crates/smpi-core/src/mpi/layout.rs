//! Type maps: where the bytes of a datatype lie. Pure arithmetic, with no handles.

use std::rc::Rc;

use super::{Error, Result};

/// The deepest nesting of datatypes, which bounds the recursion over a type map.
const DEEPEST: u32 = 1000;

/// What a predefined datatype holds, which decides the ops that apply to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Primitive {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F16,
    BrainF16,
    F32,
    F64,
    F128,
    ComplexF16,
    ComplexF32,
    ComplexF64,
    ComplexF128,
    LongDouble,
    ComplexLongDouble,
    LongDoubleInt,
    Bool,
    Byte,
    FloatInt,
    DoubleInt,
    LongInt,
    ShortInt,
    TwoInt,
    TwoF32,
    TwoF64,
    /// Bytes that no predefined op applies to.
    Opaque,
}

impl Primitive {
    pub(crate) fn is_integral(self) -> bool {
        use Primitive::*;
        matches!(self, I8 | I16 | I32 | I64 | I128 | U8 | U16 | U32 | U64 | Bool | Byte)
    }
}

pub(crate) struct Layout {
    pub(crate) size: usize,
    /// The basic elements in it.
    pub(crate) elements: usize,
    /// The lower and upper bound, whose difference is the extent.
    pub(crate) bounds: (i64, i64),
    /// The first byte of data, and one past the last.
    pub(crate) true_bounds: (i64, i64),
    /// The one primitive that it is made of, unless it mixes several.
    pub(crate) primitive: Option<Primitive>,
    /// Whether the bounds were set by resizing, in which case they outrank those of its siblings.
    is_resized: bool,
    /// Whether one element is a single run of bytes, in order.
    is_one_run: bool,
    alignment: i64,
    depth: u32,
    /// Empty for a primitive.
    parts: Vec<Part>,
}

/// `repeats` blocks that lie `stride` bytes apart, each of `count` elements of `layout`.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) offset: i64,
    pub(crate) repeats: usize,
    pub(crate) stride: i64,
    pub(crate) count: usize,
    pub(crate) layout: Rc<Layout>,
}

impl Part {
    pub(crate) fn block(offset: i64, count: usize, layout: &Rc<Layout>) -> Part {
        Part { offset, repeats: 1, stride: 0, count, layout: Rc::clone(layout) }
    }

    /// Spreads one element's `bounds` over the whole part. `None` on overflow.
    fn spread(&self, bounds: (i64, i64)) -> Option<(i64, i64)> {
        let block = spread(bounds, self.count, self.layout.extent())?;
        let (low, high) = spread(block, self.repeats, self.stride)?;
        Some((low.checked_add(self.offset)?, high.checked_add(self.offset)?))
    }

    fn is_one_run(&self) -> bool {
        let block_bytes = (self.count * self.layout.size) as i64;
        self.layout.is_one_run
            && (self.count == 1 || self.layout.is_dense())
            && (self.repeats == 1 || self.stride == block_bytes)
    }
}

/// The bounds of `count` copies of `bounds` that lie `step` apart. `count` is at least 1.
fn spread((low, high): (i64, i64), count: usize, step: i64) -> Option<(i64, i64)> {
    let reach = i64::try_from(count - 1).ok()?.checked_mul(step)?;
    Some((low.checked_add(reach.min(0))?, high.checked_add(reach.max(0))?))
}

fn hull(bounds: impl Iterator<Item = Option<(i64, i64)>>) -> Option<(i64, i64)> {
    bounds.reduce(|a, b| Some((a?.0.min(b?.0), a?.1.max(b?.1)))).unwrap_or(Some((0, 0)))
}

impl Layout {
    pub(crate) fn primitive(primitive: Primitive, size: usize, alignment: i64) -> Layout {
        let bounds = (0, size as i64);
        Layout {
            size,
            elements: 1,
            bounds,
            true_bounds: bounds,
            primitive: Some(primitive),
            is_resized: false,
            is_one_run: true,
            alignment,
            depth: 0,
            parts: Vec::new(),
        }
    }

    pub(crate) fn composite(mut parts: Vec<Part>) -> Result<Layout> {
        parts.retain(|part| part.repeats > 0 && part.count > 0);
        Self::measure(parts).filter(|layout| layout.depth <= DEEPEST).ok_or(Error::Count)
    }

    fn measure(parts: Vec<Part>) -> Option<Layout> {
        let filled = || parts.iter().filter(|part| part.layout.size > 0);
        let size = filled().try_fold(0usize, |sum, part| {
            sum.checked_add(part.repeats.checked_mul(part.count)?.checked_mul(part.layout.size)?)
        })?;
        i64::try_from(size).ok()?;
        let is_resized = parts.iter().any(|part| part.layout.is_resized);
        let bounding = parts
            .iter()
            .filter(|part| if is_resized { part.layout.is_resized } else { part.layout.size > 0 });
        let bounds = hull(bounding.map(|part| part.spread(part.layout.bounds)))?;
        bounds.1.checked_sub(bounds.0)?;
        let runs = || filled().map(|part| part.spread(part.layout.true_bounds));
        let true_bounds = hull(runs())?;
        let touch = runs().flatten().zip(runs().flatten().skip(1)).all(|(before, after)| before.1 == after.0);
        let first = filled().next().or(parts.first()).and_then(|part| part.layout.primitive);
        Some(Layout {
            size,
            elements: filled().map(|part| part.repeats * part.count * part.layout.elements).sum(),
            bounds,
            true_bounds,
            primitive: first.filter(|_| filled().all(|part| part.layout.primitive == first)),
            is_resized,
            is_one_run: touch && filled().all(Part::is_one_run),
            alignment: filled().map(|part| part.layout.alignment).max().unwrap_or(1),
            depth: parts.iter().map(|part| part.layout.depth + 1).max().unwrap_or(0),
            parts,
        })
    }

    /// Pads the extent to the alignment, as a C compiler pads a struct.
    pub(crate) fn aligned(mut self) -> Layout {
        if !self.is_resized {
            self.bounds.1 = self.bounds.1.saturating_add((-self.extent()).rem_euclid(self.alignment));
        }
        self
    }

    pub(crate) fn resized(self, lower_bound: i64, extent: i64) -> Result<Layout> {
        let upper_bound = lower_bound.checked_add(extent).ok_or(Error::Arg)?;
        Ok(Layout { bounds: (lower_bound, upper_bound), is_resized: true, ..self })
    }

    #[inline]
    pub(crate) fn extent(&self) -> i64 {
        self.bounds.1 - self.bounds.0
    }

    /// Whether any number of elements is a single run of bytes.
    pub(crate) fn is_dense(&self) -> bool {
        self.is_one_run && self.extent() == self.size as i64
    }

    /// The first byte that `count` elements at `offset` touch, and one past the last. `None` on overflow.
    pub(crate) fn span(&self, offset: i64, count: usize) -> Option<(i64, i64)> {
        if count == 0 || self.size == 0 {
            return Some((offset, offset));
        }
        let (low, high) = spread(self.true_bounds, count, self.extent())?;
        Some((low.checked_add(offset)?, high.checked_add(offset)?))
    }

    /// The bytes and basic elements at the start of a run of these layouts, as far as `measure` stays within `limit`.
    pub(crate) fn prefix(&self, limit: usize, measure: fn(&Layout) -> usize) -> (usize, usize) {
        let (mut left, mut found) = (limit, (0usize, 0usize));
        let mut take = |layout: &Layout, available: usize| {
            let count = left.checked_div(measure(layout)).unwrap_or(available).min(available);
            left -= count * measure(layout);
            found.0 = found.0.saturating_add(count.saturating_mul(layout.size));
            found.1 = found.1.saturating_add(count.saturating_mul(layout.elements));
            count == available
        };
        take(self, usize::MAX);
        let mut partial = self;
        while let Some(part) =
            partial.parts.iter().find(|part| !take(&part.layout, part.repeats.saturating_mul(part.count)))
        {
            partial = &part.layout;
        }
        found
    }

    /// Appends to `packed` the data of `count` elements at `offset` in `bytes`.
    pub(crate) fn pack(&self, bytes: &[u8], offset: i64, count: usize, packed: &mut Vec<u8>) {
        self.for_each_run(offset, count, &mut |start, length| {
            packed.extend_from_slice(&bytes[start as usize..][..length]);
        });
    }

    /// Spreads as much of `packed` as fits over `count` elements at `offset` in `bytes`.
    pub(crate) fn unpack(&self, mut packed: &[u8], offset: i64, count: usize, bytes: &mut [u8]) {
        self.for_each_run(offset, count.min(packed.len().div_ceil(self.size)), &mut |start, length| {
            let (run, rest) = packed.split_at(length.min(packed.len()));
            bytes[start as usize..][..run.len()].copy_from_slice(run);
            packed = rest;
        });
    }

    /// Calls `visit` with the start and length of each run of bytes, in type-map order. Check `span` first.
    pub(crate) fn for_each_run(&self, offset: i64, count: usize, visit: &mut impl FnMut(i64, usize)) {
        if count == 0 || self.size == 0 {
            return;
        }
        if self.is_dense() {
            return visit(offset + self.true_bounds.0, count * self.size);
        }
        for element in (0..count as i64).map(|index| offset + index * self.extent()) {
            if self.is_one_run {
                visit(element + self.true_bounds.0, self.size);
                continue;
            }
            for part in self.parts.iter().filter(|part| part.layout.size > 0) {
                for repeat in 0..part.repeats as i64 {
                    let block = element + part.offset + repeat * part.stride;
                    // The common case, without the call.
                    if part.layout.is_dense() {
                        visit(block + part.layout.true_bounds.0, part.count * part.layout.size);
                    } else {
                        part.layout.for_each_run(block, part.count, visit);
                    }
                }
            }
        }
    }
}
