//! C's `long double`, which Rust lacks, in software.

use rustc_apfloat::Float;

#[cfg(target_arch = "x86_64")]
type Format = rustc_apfloat::ieee::X87DoubleExtended;
#[cfg(not(target_arch = "x86_64"))]
type Format = rustc_apfloat::ieee::Quad;

/// The number in sixteen bytes of memory, some of which may be padding.
pub(super) fn decode(bytes: u128) -> Format {
    Format::from_bits(bytes & (u128::MAX >> (128 - Format::BITS)))
}

pub(super) fn one() -> u128 {
    Format::from_u128(1).value.to_bits()
}

pub(super) fn is_true(a: u128) -> bool {
    !decode(a).is_zero()
}

pub(super) fn max(a: u128, b: u128) -> u128 {
    decode(a).max(decode(b)).to_bits()
}

pub(super) fn min(a: u128, b: u128) -> u128 {
    decode(a).min(decode(b)).to_bits()
}

pub(super) fn add(a: u128, b: u128) -> u128 {
    (decode(a) + decode(b)).value.to_bits()
}

pub(super) fn multiply(a: u128, b: u128) -> u128 {
    (decode(a) * decode(b)).value.to_bits()
}

pub(super) fn multiply_complex([a, b]: [u128; 2], [c, d]: [u128; 2]) -> [u128; 2] {
    [add(multiply(a, c), (-decode(multiply(b, d))).to_bits()), add(multiply(a, d), multiply(b, c))]
}
