//! `external32`, the representation that is the same on every machine: big-endian, with fixed sizes and no padding.

use std::collections::BTreeMap;

use rustc_apfloat::ieee::Quad;
use rustc_apfloat::{Float, FloatConvert};
use smpi_calls::constants::{self as c, Format};
use smpi_calls::{Pointer, arguments};

use super::{PAIRS, Recipe, advance, kinds};
use crate::caller::{Caller, Result, Stop, counted};
use crate::objects::predefined_model;

pub(in crate::calls) const NAME: &str = "external32";

#[cfg(target_arch = "x86_64")]
type LongDouble = rustc_apfloat::ieee::X87DoubleExtended;
#[cfg(not(target_arch = "x86_64"))]
type LongDouble = Quad;

/// One number. A basic datatype is one or two of them.
#[derive(Clone, Copy)]
struct Scalar {
    bytes: usize,
    external_bytes: usize,
    change: Change,
}

/// What happens to a number besides its byte order. One that shrinks loses its highest bytes.
#[derive(Clone, Copy)]
enum Change {
    None,
    /// It gets its sign back when it is widened.
    Signed,
    /// From `long double` to IEEE's format of 128 bits.
    Quadruple,
}

pub(super) fn pack(caller: &Caller, args: arguments::PackExternal) -> Result {
    check_name(caller, args.datarep)?;
    let buf = caller.buf(args.inbuf)?;
    let packed = encode(caller, &Recipe::of(caller, buf.datatype())?, buf.count(), &caller.rank.load(buf)?);
    advance(caller, args.position.into(), |position| {
        let start = take_room(position, packed.len(), args.outsize)?;
        caller.write(args.outbuf.wrapping_add(start), &packed)
    })
}

pub(super) fn unpack(caller: &Caller, args: arguments::UnpackExternal) -> Result {
    check_name(caller, args.datarep)?;
    let buf = caller.buf(args.outbuf)?;
    let recipe = Recipe::of(caller, buf.datatype())?;
    let bytes = size(caller, &recipe, buf.count())?;
    advance(caller, args.position.into(), |position| {
        let start = take_room(position, bytes, args.insize)?;
        let packed = caller.array(Pointer::new(args.inbuf.wrapping_add(start)), bytes)?;
        Ok(caller.rank.store(buf, &decode(caller, &recipe, buf.count(), &packed))?)
    })
}

pub(super) fn pack_size(caller: &Caller, args: arguments::PackExternalSize) -> Result {
    check_name(caller, args.datarep)?;
    let recipe = Recipe::of(caller, caller.get(args.datatype)?)?;
    caller.put_int(args.size, size(caller, &recipe, counted(args.incount)?)?)
}

/// The bytes of one of the predefined datatype `handle`.
pub(in crate::calls) fn size_of_basic(caller: &Caller, handle: i32) -> usize {
    scalars(kinds::named(caller, handle)).iter().map(|scalar| scalar.external_bytes).sum()
}

/// Converts `count` elements, given without their holes.
pub(in crate::calls) fn encode(caller: &Caller, recipe: &Recipe, count: usize, mut native: &[u8]) -> Vec<u8> {
    let mut external = Vec::with_capacity(native.len());
    for_each_scalar(caller, recipe, count, |Scalar { bytes, external_bytes, change }| {
        let mut word = [0; 16];
        word[..bytes].copy_from_slice(native.split_off(..bytes).unwrap_or_default());
        let mut number = u128::from_le_bytes(word);
        if let Change::Quadruple = change {
            number = convert::<LongDouble, Quad>(number);
        }
        external.extend_from_slice(&number.to_be_bytes()[16 - external_bytes..]);
    });
    external
}

/// The reverse. `external` may end after any basic datatype.
pub(in crate::calls) fn decode(
    caller: &Caller,
    recipe: &Recipe,
    count: usize,
    mut external: &[u8],
) -> Vec<u8> {
    let mut native = Vec::with_capacity(external.len());
    for_each_scalar(caller, recipe, count, |Scalar { bytes, external_bytes, change }| {
        let Some(given) = external.split_off(..external_bytes) else { return };
        let mut word = [if matches!(change, Change::Signed) && given[0] > 127 { u8::MAX } else { 0 }; 16];
        word[16 - external_bytes..].copy_from_slice(given);
        let mut number = u128::from_be_bytes(word);
        if let Change::Quadruple = change {
            number = convert::<Quad, LongDouble>(number);
        }
        native.extend_from_slice(&number.to_le_bytes()[..bytes]);
    });
    native
}

fn check_name(caller: &Caller, name: Pointer<u8>) -> Result {
    let is_known = caller.string(name)?.eq_ignore_ascii_case(NAME);
    if is_known { Ok(()) } else { Err(Stop::Invalid(c::ERR_UNSUPPORTED_DATAREP)) }
}

/// Moves `position` past `bytes` of a buffer of `size`, and returns where it was.
fn take_room(position: &mut usize, bytes: usize, size: i64) -> Result<u64> {
    let size = counted(size)?;
    let end = position.checked_add(bytes).filter(|&end| end <= size).ok_or(Stop::Invalid(c::ERR_TRUNCATE))?;
    Ok(std::mem::replace(position, end) as u64)
}

fn size(caller: &Caller, recipe: &Recipe, count: usize) -> Result<usize> {
    let add = |sum: usize, (handle, count): (i32, usize)| {
        sum.checked_add(count.checked_mul(size_of_basic(caller, handle))?)
    };
    recipe.census(count).into_iter().try_fold(0, add).ok_or(Stop::Invalid(c::ERR_COUNT))
}

fn for_each_scalar(caller: &Caller, recipe: &Recipe, count: usize, mut visit: impl FnMut(Scalar)) {
    let mut known = BTreeMap::new();
    recipe.for_each_basic(count, &mut |handle, count| {
        let scalars: &Vec<_> = known.entry(handle).or_insert_with(|| scalars(kinds::named(caller, handle)));
        (0..count).flat_map(|_| scalars).for_each(|&scalar| visit(scalar));
    });
}

/// The numbers in a named datatype.
fn scalars(handle: i32) -> Vec<Scalar> {
    if let Some((_, parts)) = PAIRS.iter().find(|pair| pair.0 == handle) {
        return parts.map(scalars).concat();
    }
    let size = predefined_model(handle).map_or(0, |model| model.size());
    let format = c::DATATYPES.iter().find(|row| row.value == handle).map(|row| row.format);
    let same = |bytes, change| Scalar { bytes, external_bytes: bytes, change };
    match (handle, format) {
        (c::LONG, _) => vec![Scalar { external_bytes: 4, ..same(size, Change::Signed) }],
        (c::UNSIGNED_LONG, _) => vec![Scalar { external_bytes: 4, ..same(size, Change::None) }],
        (c::WCHAR, _) => vec![Scalar { external_bytes: 2, ..same(size, Change::None) }],
        (_, Some(Format::LongDouble)) => vec![same(size, Change::Quadruple)],
        (_, Some(Format::ComplexLongDouble)) => vec![same(size / 2, Change::Quadruple); 2],
        (_, Some(Format::ComplexF16 | Format::ComplexF32 | Format::ComplexF64 | Format::ComplexF128)) => {
            vec![same(size / 2, Change::None); 2]
        }
        _ => vec![same(size, Change::None)],
    }
}

/// The bits above those of `A` are padding.
fn convert<A: Float + FloatConvert<B>, B: Float>(bits: u128) -> u128 {
    A::from_bits(bits & (u128::MAX >> (128 - A::BITS))).convert(&mut false).value.to_bits()
}
