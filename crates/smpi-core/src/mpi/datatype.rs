//! Datatype handles, the predefined datatypes, and commit and free.

mod arrays;
mod constructors;
mod decoding;
mod packing;

use std::rc::Rc;

pub use arrays::{Distribution, Order};
pub use decoding::{Combiner, Contents};

use super::caching::Cache;
use super::layout::{Layout, Part, Primitive};
use super::rank::ErrorsTo;
use super::{Error, Rank, Result, Subject, World};
use crate::Kind;
use crate::ledger::{Holder, Ref};

/// `MPI_Datatype`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Datatype {
    pub(crate) reference: Ref,
    // Copies of what never changes, so that buffers can be sliced without the world.
    size: usize,
    extent: i64,
}

pub(crate) struct DatatypeState {
    pub(crate) layout: Rc<Layout>,
    /// The types that it was built from, each a reference of its own.
    pub(super) children: Vec<Datatype>,
    pub(super) is_committed: bool,
    /// A message and its receive must agree on this, unless one of them has none.
    pub(super) signature: Option<u8>,
    /// How it was built, unless it is predefined.
    contents: Option<Box<Contents>>,
    pub(super) cache: Option<Box<Cache>>,
}

/// A Rust type that a predefined datatype describes. Only this crate can implement it.
pub trait Element: sealed::Plain {
    /// That datatype.
    const DATATYPE: Datatype;
}

mod sealed {
    pub trait Plain: bytemuck::Pod {}
}

macro_rules! predefined {
    ($($doc:literal $name:ident: $primitive:ident $(as $element:ty)?, $size:literal, $extent:literal;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name),* }

        impl Datatype {
            $(#[doc = $doc]
            pub const $name: Datatype =
                Datatype { reference: Ref::nth(Position::$name as u32), size: $size, extent: $extent };)*

            pub(super) const PREDEFINED: &[(Datatype, Primitive)] = &[$((Datatype::$name, Primitive::$primitive)),*];
        }

        $($(impl sealed::Plain for $element {}
        impl Element for $element { const DATATYPE: Datatype = Datatype::$name; })?)*
    };
}

predefined! {
    "`MPI_INT8_T`." I8: I8 as i8, 1, 1;
    "`MPI_INT16_T`." I16: I16 as i16, 2, 2;
    "`MPI_INT32_T`, or `MPI_INT`." I32: I32 as i32, 4, 4;
    "`MPI_INT64_T`, or `MPI_LONG`." I64: I64 as i64, 8, 8;
    "`MPI_UINT8_T`." U8: U8 as u8, 1, 1;
    "`MPI_UINT16_T`." U16: U16 as u16, 2, 2;
    "`MPI_UINT32_T`." U32: U32 as u32, 4, 4;
    "`MPI_UINT64_T`." U64: U64 as u64, 8, 8;
    "`MPI_FLOAT`." F32: F32 as f32, 4, 4;
    "`MPI_DOUBLE`." F64: F64 as f64, 8, 8;
    "`MPI_C_FLOAT_COMPLEX`." COMPLEX_F32: ComplexF32, 8, 8;
    "`MPI_C_DOUBLE_COMPLEX`." COMPLEX_F64: ComplexF64, 16, 16;
    "`MPI_C_BOOL`." BOOL: Bool, 1, 1;
    "`MPI_BYTE`." BYTE: Byte, 1, 1;
    "`MPI_PACKED`." PACKED: Opaque, 1, 1;
    "`MPI_FLOAT_INT`." FLOAT_INT: FloatInt, 8, 8;
    "`MPI_DOUBLE_INT`." DOUBLE_INT: DoubleInt, 12, 16;
    "`MPI_LONG_INT`." LONG_INT: LongInt, 12, 16;
    "`MPI_SHORT_INT`." SHORT_INT: ShortInt, 6, 8;
    "`MPI_2INT`." TWO_INT: TwoInt, 8, 8;
    "`MPI_LONG_DOUBLE`." LONG_DOUBLE: LongDouble, 16, 16;
    "`MPI_C_LONG_DOUBLE_COMPLEX`." COMPLEX_LONG_DOUBLE: ComplexLongDouble, 32, 32;
    "`MPI_LONG_DOUBLE_INT`." LONG_DOUBLE_INT: LongDoubleInt, 20, 32;
    "`MPI_INTEGER16`." I128: I128, 16, 16;
    "`MPI_REAL2`." F16: F16, 2, 2;
    "`MPIX_BFLOAT16`." BRAIN_F16: BrainF16, 2, 2;
    "`MPI_REAL16`." F128: F128, 16, 16;
    "`MPI_COMPLEX4`." COMPLEX_F16: ComplexF16, 4, 4;
    "`MPI_COMPLEX32`." COMPLEX_F128: ComplexF128, 32, 32;
    "`MPI_2REAL`." TWO_F32: TwoF32, 8, 8;
    "`MPI_2DOUBLE_PRECISION`." TWO_F64: TwoF64, 16, 16;
}

impl Datatype {
    /// `MPI_DATATYPE_NULL`.
    pub const NULL: Datatype = Datatype { reference: Ref::NULL, size: 0, extent: 0 };

    /// `MPI_Type_size`: the bytes of data in one element.
    pub const fn size(self) -> usize {
        self.size
    }

    /// The distance between elements, in bytes.
    pub const fn extent(self) -> i64 {
        self.extent
    }

    /// Whether it is one of this type's constants.
    pub fn is_predefined(self) -> bool {
        Self::PREDEFINED.iter().any(|(predefined, _)| *predefined == self)
    }

    pub(super) fn new(reference: Ref, layout: &Layout) -> Datatype {
        Datatype { reference, size: layout.size, extent: layout.extent() }
    }
}

impl Rank {
    /// `MPI_Type_commit`. It takes no reference.
    #[track_caller]
    pub fn type_commit(&self, datatype: Datatype) -> Result<()> {
        self.call(&"MPI_Type_commit", ErrorsTo::World, |world| {
            world.get::<DatatypeState>(datatype.reference)?.is_committed = true;
            Ok(())
        })
    }

    /// `MPI_Type_free`. Requests and types that use the datatype keep it alive.
    ///
    /// Its attributes are deleted first. If a callback fails, it is not freed.
    #[track_caller]
    pub fn type_free(&self, datatype: Datatype) -> Result<()> {
        self.call_unborrowed(&"MPI_Type_free", ErrorsTo::World, || self.at_once(self.free_datatype(datatype)))
    }

    pub(super) async fn free_datatype(&self, datatype: Datatype) -> Result<()> {
        self.state().check_free::<DatatypeState>(datatype.reference)?;
        self.delete_attributes(Subject::Datatype(datatype)).await?;
        self.state().release(Kind::Datatype, datatype.reference);
        Ok(())
    }

    /// `MPI_Type_get_extent`: the lower bound and the extent.
    #[track_caller]
    pub fn type_get_extent(&self, datatype: Datatype) -> Result<(i64, i64)> {
        self.call(&"MPI_Type_get_extent", ErrorsTo::World, |world| {
            world.layout(datatype).map(|layout| (layout.bounds.0, layout.extent()))
        })
    }

    /// `MPI_Type_get_true_extent`: where the data starts, and how far it reaches.
    #[track_caller]
    pub fn type_get_true_extent(&self, datatype: Datatype) -> Result<(i64, i64)> {
        self.call(&"MPI_Type_get_true_extent", ErrorsTo::World, |world| {
            let (low, high) = world.layout(datatype)?.true_bounds;
            Ok((low, high.saturating_sub(low)))
        })
    }
}

impl World {
    pub(super) fn predefine_datatypes(&mut self) {
        for &(datatype, primitive) in Datatype::PREDEFINED {
            let defined = self.predefine_datatype(predefined_layout(datatype, primitive).into(), None);
            debug_assert_eq!(defined, datatype);
        }
    }

    /// A predefined datatype of `size` bytes that no op applies to, for traces, which only give sizes.
    pub(crate) fn predefine_opaque(&mut self, size: usize, signature: Option<u8>) -> Datatype {
        self.predefine_datatype(Layout::primitive(Primitive::Opaque, size, 1).into(), signature)
    }

    pub(super) fn predefine_datatype(&mut self, layout: Rc<Layout>, signature: Option<u8>) -> Datatype {
        let state = DatatypeState {
            layout: Rc::clone(&layout),
            children: Vec::new(),
            is_committed: true,
            signature,
            contents: None,
            cache: None,
        };
        Datatype::new(self.create(state, Holder::Permanent), &layout)
    }

    pub(crate) fn layout(&mut self, datatype: Datatype) -> Result<Rc<Layout>> {
        Ok(Rc::clone(&self.get::<DatatypeState>(datatype.reference)?.layout))
    }

    /// The state of a datatype that may be used to communicate.
    #[inline(always)]
    pub(super) fn committed(&mut self, datatype: Datatype) -> Result<&DatatypeState> {
        let state = self.get::<DatatypeState>(datatype.reference)?;
        if state.is_committed { Ok(state) } else { Err(Error::Type) }
    }

    /// The same datatype, under a reference of `holder`'s own.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn use_datatype(&mut self, datatype: Datatype, holder: Holder) -> Result<Datatype> {
        Ok(Datatype { reference: self.acquire::<DatatypeState>(datatype.reference, holder)?, ..datatype })
    }
}

fn predefined_layout(datatype: Datatype, primitive: Primitive) -> Layout {
    let plain = |size: usize| Layout::primitive(primitive, size, size as i64);
    match primitive {
        Primitive::ComplexF16
        | Primitive::ComplexF32
        | Primitive::ComplexF64
        | Primitive::ComplexF128
        | Primitive::ComplexLongDouble => Layout::primitive(primitive, datatype.size, datatype.extent / 2),
        Primitive::FloatInt
        | Primitive::DoubleInt
        | Primitive::LongDoubleInt
        | Primitive::LongInt
        | Primitive::ShortInt
        | Primitive::TwoInt => {
            let value = Part::block(0, 1, &Rc::new(plain(datatype.size - 4)));
            let index = Part::block(datatype.extent / 2, 1, &Rc::new(plain(4)));
            Layout::composite(vec![value, index]).expect("a pair is small").aligned()
        }
        Primitive::TwoF32 | Primitive::TwoF64 => {
            Layout::composite(vec![Part::block(0, 2, &Rc::new(plain(datatype.size / 2)))])
                .expect("a pair is small")
        }
        _ => plain(datatype.size),
    }
}
