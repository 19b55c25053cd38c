//! The floating-point formats that Rust lacks, in software.

use bytemuck::{Pod, pod_read_unaligned};
use rustc_apfloat::Float;
pub(super) use rustc_apfloat::ieee::{BFloat, Half, Quad};

#[cfg(target_arch = "x86_64")]
pub(super) type LongDouble = rustc_apfloat::ieee::X87DoubleExtended;
#[cfg(not(target_arch = "x86_64"))]
pub(super) type LongDouble = Quad;

/// The number in its bytes of memory, some of which may be padding.
pub(super) fn decode<F: Float>(stored: impl Into<u128>) -> F {
    F::from_bits(stored.into() & (u128::MAX >> (128 - F::BITS)))
}

pub(super) fn encode<T: Pod>(number: impl Float) -> T {
    pod_read_unaligned(&number.to_bits().to_le_bytes()[..size_of::<T>()])
}

pub(super) fn multiply_complex<F: Float>([a, b]: [F; 2], [c, d]: [F; 2]) -> [F; 2] {
    [((a * c).value - (b * d).value).value, ((a * d).value + (b * c).value).value]
}
