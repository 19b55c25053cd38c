//! The arithmetic of the predefined ops, on packed elements.

use std::convert::identity;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use rustc_apfloat::Float;

use super::layout::Primitive;
use super::soft_floats::{BFloat, Half, LongDouble, Quad, decode, encode, multiply_complex};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Predefined {
    Max,
    Min,
    Sum,
    Product,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
    BitAnd,
    BitOr,
    BitXor,
    MaxLocation,
    MinLocation,
    Replace,
    Nothing,
}

impl Predefined {
    /// Stores `left ∘ right` in `right`. `None` if the op is not defined on the primitive.
    pub(super) fn apply(self, primitive: Primitive, left: &[u8], right: &mut [u8]) -> Option<()> {
        use Predefined::*;
        macro_rules! integer {
            ($type:ty) => {
                match self {
                    Max => each(left, right, <$type>::max),
                    Min => each(left, right, <$type>::min),
                    Sum => each(left, right, <$type>::wrapping_add),
                    Product => each(left, right, <$type>::wrapping_mul),
                    LogicalAnd => each(left, right, |a: $type, b| (a != 0 && b != 0).into()),
                    LogicalOr => each(left, right, |a: $type, b| (a != 0 || b != 0).into()),
                    LogicalXor => each(left, right, |a: $type, b| ((a != 0) != (b != 0)).into()),
                    BitAnd => each(left, right, |a: u8, b| a & b),
                    BitOr => each(left, right, |a: u8, b| a | b),
                    BitXor => each(left, right, |a: u8, b| a ^ b),
                    _ => None,
                }
            };
        }
        macro_rules! real {
            ($type:ty) => {
                match self {
                    Max => each(left, right, <$type>::max),
                    Min => each(left, right, <$type>::min),
                    Sum => each(left, right, |a: $type, b| a + b),
                    Product => each(left, right, |a: $type, b| a * b),
                    _ => self.on_truths(left, right, |a: $type| a != 0.0, 1.0),
                }
            };
        }
        macro_rules! complex {
            ($type:ty) => {
                match self {
                    Sum => each(left, right, |a: $type, b| a + b),
                    Product => each(left, right, |[a, b]: [$type; 2], [c, d]| [a * c - b * d, a * d + b * c]),
                    _ => None,
                }
            };
        }
        match primitive {
            Primitive::I8 => integer!(i8),
            Primitive::I16 => integer!(i16),
            Primitive::I32 => integer!(i32),
            Primitive::I64 => integer!(i64),
            Primitive::I128 => integer!(i128),
            Primitive::U8 => integer!(u8),
            Primitive::U16 => integer!(u16),
            Primitive::U32 => integer!(u32),
            Primitive::U64 => integer!(u64),
            Primitive::F32 => real!(f32),
            Primitive::F64 => real!(f64),
            Primitive::ComplexF32 => complex!(f32),
            Primitive::ComplexF64 => complex!(f64),
            Primitive::F16 => self.on_soft_reals::<Half, u16>(left, right),
            Primitive::BrainF16 => self.on_soft_reals::<BFloat, u16>(left, right),
            Primitive::F128 => self.on_soft_reals::<Quad, u128>(left, right),
            Primitive::LongDouble => self.on_soft_reals::<LongDouble, u128>(left, right),
            Primitive::ComplexF16 => self.on_soft_complex::<Half, u16>(left, right),
            Primitive::ComplexF128 => self.on_soft_complex::<Quad, u128>(left, right),
            Primitive::ComplexLongDouble => self.on_soft_complex::<LongDouble, u128>(left, right),
            Primitive::Bool if matches!(self, LogicalAnd | LogicalOr | LogicalXor) => {
                self.apply(Primitive::U8, left, right)
            }
            Primitive::Byte if matches!(self, BitAnd | BitOr | BitXor) => {
                self.apply(Primitive::U8, left, right)
            }
            Primitive::FloatInt => self.locate::<f32, i32, _>(left, right, identity),
            Primitive::DoubleInt => self.locate::<f64, i32, _>(left, right, identity),
            Primitive::LongDoubleInt => self.locate::<u128, i32, LongDouble>(left, right, decode),
            Primitive::LongInt => self.locate::<i64, i32, _>(left, right, identity),
            Primitive::ShortInt => self.locate::<i16, i32, _>(left, right, identity),
            Primitive::TwoInt => self.locate::<i32, i32, _>(left, right, identity),
            Primitive::TwoF32 => self.locate::<f32, f32, _>(left, right, identity),
            Primitive::TwoF64 => self.locate::<f64, f64, _>(left, right, identity),
            Primitive::Bool | Primitive::Byte | Primitive::Opaque => None,
        }
    }

    /// On numbers of the format `F`, each stored in a `T`.
    fn on_soft_reals<F: Float, T: Pod + Into<u128>>(self, left: &[u8], right: &mut [u8]) -> Option<()> {
        let combine: fn(F, F) -> F = match self {
            Predefined::Max => F::max,
            Predefined::Min => F::min,
            Predefined::Sum => |a, b| (a + b).value,
            Predefined::Product => |a, b| (a * b).value,
            _ => {
                return self.on_truths(
                    left,
                    right,
                    |a: T| !decode::<F>(a).is_zero(),
                    encode(F::from_u128(1).value),
                );
            }
        };
        each(left, right, |a: T, b| encode(combine(decode(a), decode(b))))
    }

    fn on_soft_complex<F: Float, T: Pod + Into<u128>>(self, left: &[u8], right: &mut [u8]) -> Option<()> {
        match self {
            Predefined::Sum => self.on_soft_reals::<F, T>(left, right),
            Predefined::Product => each(left, right, |a: [T; 2], b| {
                multiply_complex::<F>(a.map(decode), b.map(decode)).map(encode)
            }),
            _ => None,
        }
    }

    /// The logical ops on real numbers, which MPICH allows although MPI does not ask for them.
    fn on_truths<T: Pod>(self, left: &[u8], right: &mut [u8], is_true: fn(T) -> bool, one: T) -> Option<()> {
        let combine: fn(bool, bool) -> bool = match self {
            Predefined::LogicalAnd => |a, b| a && b,
            Predefined::LogicalOr => |a, b| a || b,
            Predefined::LogicalXor => |a, b| a != b,
            _ => return None,
        };
        each(left, right, |a, b| if combine(is_true(a), is_true(b)) { one } else { T::zeroed() })
    }

    /// On pairs of a value `T` and an index `I`. Among equal values the lowest index wins.
    fn locate<T: Pod, I: Pod + PartialOrd, V: PartialOrd>(
        self,
        left: &[u8],
        right: &mut [u8],
        decode: fn(T) -> V,
    ) -> Option<()> {
        let beats: fn(&V, &V) -> bool = match self {
            Predefined::MaxLocation => V::gt,
            Predefined::MinLocation => V::lt,
            _ => return None,
        };
        let read = |pair: &[u8]| {
            let (value, index) = pair.split_at(size_of::<T>());
            (decode(pod_read_unaligned(value)), pod_read_unaligned::<I>(index))
        };
        let size = size_of::<T>() + size_of::<I>();
        for (left, right) in left.chunks_exact(size).zip(right.chunks_exact_mut(size)) {
            let (ours, theirs) = (read(left), read(right));
            if beats(&ours.0, &theirs.0) || (ours.0 == theirs.0 && ours.1 < theirs.1) {
                right.copy_from_slice(left);
            }
        }
        Some(())
    }
}

fn each<T: Pod>(left: &[u8], right: &mut [u8], combine: impl Fn(T, T) -> T) -> Option<()> {
    for (left, right) in left.chunks_exact(size_of::<T>()).zip(right.chunks_exact_mut(size_of::<T>())) {
        let result = combine(pod_read_unaligned(left), pod_read_unaligned(right));
        right.copy_from_slice(bytes_of(&result));
    }
    Some(())
}
