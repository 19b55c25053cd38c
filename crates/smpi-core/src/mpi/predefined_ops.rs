//! The arithmetic of the predefined ops, on packed elements.

use std::convert::identity;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};

use super::layout::Primitive;
use super::long_double;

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
            Primitive::U8 => integer!(u8),
            Primitive::U16 => integer!(u16),
            Primitive::U32 => integer!(u32),
            Primitive::U64 => integer!(u64),
            Primitive::F32 => real!(f32),
            Primitive::F64 => real!(f64),
            Primitive::ComplexF32 => complex!(f32),
            Primitive::ComplexF64 => complex!(f64),
            Primitive::LongDouble => match self {
                Max => each(left, right, long_double::max),
                Min => each(left, right, long_double::min),
                Sum => each(left, right, long_double::add),
                Product => each(left, right, long_double::multiply),
                _ => self.on_truths(left, right, long_double::is_true, long_double::one()),
            },
            Primitive::ComplexLongDouble => match self {
                Sum => each(left, right, long_double::add),
                Product => each(left, right, long_double::multiply_complex),
                _ => None,
            },
            Primitive::LongDoubleInt => self.locate(left, right, long_double::decode),
            Primitive::Bool if matches!(self, LogicalAnd | LogicalOr | LogicalXor) => {
                self.apply(Primitive::U8, left, right)
            }
            Primitive::Byte if matches!(self, BitAnd | BitOr | BitXor) => {
                self.apply(Primitive::U8, left, right)
            }
            Primitive::FloatInt => self.locate(left, right, identity::<f32>),
            Primitive::DoubleInt => self.locate(left, right, identity::<f64>),
            Primitive::LongInt => self.locate(left, right, identity::<i64>),
            Primitive::ShortInt => self.locate(left, right, identity::<i16>),
            Primitive::TwoInt => self.locate(left, right, identity::<i32>),
            Primitive::Bool | Primitive::Byte | Primitive::Opaque => None,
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

    /// On pairs of a value and an `i32` index. Among equal values the lowest index wins.
    fn locate<T: Pod, V: PartialOrd>(self, left: &[u8], right: &mut [u8], decode: fn(T) -> V) -> Option<()> {
        let beats: fn(&V, &V) -> bool = match self {
            Predefined::MaxLocation => V::gt,
            Predefined::MinLocation => V::lt,
            _ => return None,
        };
        let read = |pair: &[u8]| {
            let (value, index) = pair.split_at(size_of::<T>());
            (decode(pod_read_unaligned(value)), pod_read_unaligned::<i32>(index))
        };
        let size = size_of::<T>() + size_of::<i32>();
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
