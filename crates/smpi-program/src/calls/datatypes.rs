//! Building, decoding and packing datatypes.

mod decoding;
pub(super) mod external;
mod kinds;
mod recipe;

use std::iter::zip;

use smpi_calls::chapter::Datatypes as Call;
use smpi_calls::{Integers, Pointer, arguments, constants as c, handle};
use smpi_core::front_end::FrontEnd;
use smpi_core::{Datatype, Distribution, Order};

pub(crate) use self::kinds::Parameterized;
pub(super) use self::recipe::Recipe;
use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop, counted, natural};
use crate::objects::predefined_model;

/// Each pair, with the datatypes of its value and its index.
const PAIRS: [(i32, [i32; 2]); 9] = [
    (c::FLOAT_INT, [c::FLOAT, c::INT]),
    (c::DOUBLE_INT, [c::DOUBLE, c::INT]),
    (c::LONG_DOUBLE_INT, [c::LONG_DOUBLE, c::INT]),
    (c::SHORT_INT, [c::SHORT, c::INT]),
    (c::TWO_INT, [c::INT, c::INT]),
    (c::LONG_INT, [c::LONG, c::INT]),
    (c::TWO_INTEGER, [c::INTEGER, c::INTEGER]),
    (c::TWO_REAL, [c::REAL, c::REAL]),
    (c::TWO_DOUBLE_PRECISION, [c::DOUBLE_PRECISION, c::DOUBLE_PRECISION]),
];

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    let extent = |datatype: handle::Datatype| Result::Ok(rank.type_get_extent(caller.get(datatype)?)?);
    match call {
        Call::TypeContiguous(args) => create(
            caller,
            args.newtype,
            rank.type_contiguous(counted(args.count)?, caller.get(args.oldtype)?)?,
        ),
        Call::TypeVector(args) => {
            let count = counted(args.count)?;
            let length = natural(args.blocklength, c::ERR_ARG)?;
            let built = rank.type_vector(count, length, args.stride, caller.get(args.oldtype)?)?;
            create(caller, args.newtype, built)
        }
        Call::TypeCreateHvector(args) | Call::TypeHvector(args) => {
            let count = counted(args.count)?;
            let length = natural(args.blocklength, c::ERR_ARG)?;
            let built = rank.type_create_hvector(count, length, args.stride, caller.get(args.oldtype)?)?;
            create(caller, args.newtype, built)
        }
        Call::TypeIndexed(args) => {
            let count = counted(args.count)?;
            let blocks =
                zip(caller.counts(args.blocklengths, count)?, caller.offsets(args.displacements, count)?);
            create(
                caller,
                args.newtype,
                rank.type_indexed(&Vec::from_iter(blocks), caller.get(args.oldtype)?)?,
            )
        }
        Call::TypeCreateHindexed(args) | Call::TypeHindexed(args) => {
            let count = counted(args.count)?;
            let blocks =
                zip(caller.counts(args.blocklengths, count)?, caller.array(args.displacements, count)?);
            let built = rank.type_create_hindexed(&Vec::from_iter(blocks), caller.get(args.oldtype)?)?;
            create(caller, args.newtype, built)
        }
        Call::TypeCreateIndexedBlock(args) => {
            let count = counted(args.count)?;
            let length = natural(args.blocklength, c::ERR_ARG)?;
            let offsets = caller.offsets(args.displacements, count)?;
            create(
                caller,
                args.newtype,
                rank.type_create_indexed_block(length, &offsets, caller.get(args.oldtype)?)?,
            )
        }
        Call::TypeCreateHindexedBlock(args) => {
            let count = counted(args.count)?;
            let length = natural(args.blocklength, c::ERR_ARG)?;
            let offsets = caller.array(args.displacements, count)?;
            create(
                caller,
                args.newtype,
                rank.type_create_hindexed_block(length, &offsets, caller.get(args.oldtype)?)?,
            )
        }
        Call::TypeCreateStruct(args) | Call::TypeStruct(args) => {
            create(caller, args.newtype, structure(caller, args)?)
        }
        Call::TypeCreateSubarray(args) => create(caller, args.newtype, subarray(caller, args)?),
        Call::TypeCreateDarray(args) => create(caller, args.newtype, distributed_array(caller, args)?),
        Call::TypeCreateResized(args) => create(
            caller,
            args.newtype,
            rank.type_create_resized(caller.get(args.oldtype)?, args.lb, args.extent)?,
        ),
        Call::TypeDup(args) => {
            create(caller, args.newtype, Box::pin(FrontEnd(rank).type_dup(caller.get(args.oldtype)?)).await?)
        }
        Call::TypeCommit(args) => Ok(rank.type_commit(caller.pointee(args.datatype)?)?),
        Call::TypeFree(args) => {
            let (variable, datatype) = caller.variable(args.datatype)?;
            Box::pin(FrontEnd(rank).type_free(datatype)).await?;
            caller.process.state.borrow_mut().large_types.remove(&variable.handle);
            caller.retire(variable)
        }
        Call::TypeSize(args) => caller.put_int(args.size, size(caller, args.datatype)?),
        Call::TypeSizeX(args) => caller.put(args.size, size(caller, args.datatype)? as i64),
        Call::TypeGetExtent(args) | Call::TypeGetExtentX(args) => {
            put_bounds(caller, args, extent(args.datatype)?)
        }
        Call::TypeGetTrueExtent(args) | Call::TypeGetTrueExtentX(args) => {
            put_bounds(caller, args, rank.type_get_true_extent(caller.get(args.datatype)?)?)
        }
        Call::TypeExtent(args) => caller.put(args.extent, extent(args.datatype)?.1),
        Call::TypeLb(args) => caller.put(args.displacement, extent(args.datatype)?.0),
        Call::TypeUb(args) => {
            let (lower, extent) = extent(args.datatype)?;
            caller.put(args.displacement, lower + extent)
        }
        Call::TypeGetEnvelope(args) => decoding::get_envelope(caller, args),
        Call::TypeGetEnvelopeC(args) => decoding::get_large_envelope(caller, args),
        Call::TypeGetContents(args) => decoding::get_contents(caller, args),
        Call::TypeGetContentsC(args) => decoding::get_large_contents(caller, args),
        Call::TypeCreateF90Integer(args) => {
            caller.put_handle(args.newtype, kinds::integer(caller, args.range)?)
        }
        Call::TypeCreateF90Real(args) => caller.put_handle(
            args.newtype,
            kinds::float(caller, c::COMBINER_F90_REAL, args.precision, args.range)?,
        ),
        Call::TypeCreateF90Complex(args) => caller.put_handle(
            args.newtype,
            kinds::float(caller, c::COMBINER_F90_COMPLEX, args.precision, args.range)?,
        ),
        Call::TypeSetName(args) => {
            Ok(rank.type_set_name(caller.get(args.datatype)?, &caller.string(args.name)?)?)
        }
        Call::TypeGetName(args) => {
            let name = name(caller, args.datatype)?;
            caller.put_string_and_length(args.name, args.resultlen, &name, c::MAX_OBJECT_NAME)
        }
        Call::TypeMatchSize(args) => caller.put_handle(args.datatype, match_size(args.typeclass, args.size)?),
        Call::TypeGetValueIndex(args) => caller.put_handle(args.pair_type, pair_of(caller, args)?),
        Call::PackExternal(args) => external::pack(caller, args),
        Call::UnpackExternal(args) => external::unpack(caller, args),
        Call::PackExternalSize(args) => external::pack_size(caller, args),
        Call::Pack(args) => {
            let data = caller.buf(args.inbuf)?;
            let packed = caller.bytes_at(args.outbuf, counted(args.outsize)?);
            advance(caller, args.position, |position| {
                Ok(rank.pack(data, packed, position, caller.get(args.comm)?)?)
            })
        }
        Call::Unpack(args) => {
            let packed = caller.bytes_at(args.inbuf, counted(args.insize)?);
            let data = caller.buf(args.outbuf)?;
            advance(caller, args.position, |position| {
                Ok(rank.unpack(packed, position, data, caller.get(args.comm)?)?)
            })
        }
        Call::PackSize(args) => {
            let bytes =
                rank.pack_size(counted(args.incount)?, caller.get(args.datatype)?, caller.get(args.comm)?)?;
            caller.put_int(args.size, bytes)
        }
    }
}

fn create(caller: &Caller, to: Pointer<handle::Datatype>, datatype: Datatype) -> Result {
    let handle = caller.register(datatype);
    if caller.function.is_large {
        caller.process.state.borrow_mut().large_types.insert(handle);
    }
    caller.put_handle(to, handle)
}

fn subarray(caller: &Caller, args: arguments::TypeCreateSubarray) -> Result<Datatype> {
    let count = counted(args.ndims)?;
    let sizes = zip(caller.counts(args.sizes, count)?, caller.counts(args.subsizes, count)?);
    let dimensions =
        zip(sizes, caller.counts(args.starts, count)?).map(|((size, part), start)| (size, part, start));
    let order = order(args.order)?;
    Ok(caller.rank.type_create_subarray(&Vec::from_iter(dimensions), order, caller.get(args.oldtype)?)?)
}

fn distributed_array(caller: &Caller, args: arguments::TypeCreateDarray) -> Result<Datatype> {
    let ranks = natural(args.size, c::ERR_ARG)?;
    let index = natural(args.rank, c::ERR_ARG)?;
    let count = counted(args.ndims)?;
    let sizes = caller.counts(args.gsizes, count)?;
    let spreads = zip(caller.array(args.distribs, count)?, caller.array(args.dargs, count)?);
    let dimension = |((size, spread), ranks)| Ok((size, distribution(spread)?, ranks));
    let dimensions: Result<Vec<_>> =
        zip(zip(sizes, spreads), caller.counts(args.psizes, count)?).map(dimension).collect();
    Ok(caller.rank.type_create_darray(
        (index, ranks),
        &dimensions?,
        order(args.order)?,
        caller.get(args.oldtype)?,
    )?)
}

/// `MPI_LB` and `MPI_UB` have left the standard, but older programs still set a struct's bounds with them.
fn structure(caller: &Caller, args: arguments::TypeCreateStruct) -> Result<Datatype> {
    let rank = caller.rank;
    let count = counted(args.count)?;
    let blocks = zip(caller.counts(args.blocklengths, count)?, caller.array(args.displacements, count)?);
    let mut fields = Vec::new();
    let (mut lower, mut upper) = (None, None);
    for ((length, offset), handle) in zip(blocks, caller.handles(args.types, count)?) {
        match handle {
            c::LB => lower = Some(offset.min(lower.unwrap_or(offset))),
            c::UB => upper = upper.max(Some(offset)),
            _ => fields.push((length, offset, caller.look_up(handle)?)),
        }
    }
    let plain = rank.type_create_struct(&fields)?;
    if lower.or(upper).is_none() {
        return Ok(plain);
    }
    let (start, extent) = rank.type_get_extent(plain)?;
    let (lower, upper) = (lower.unwrap_or(start), upper.unwrap_or(start + extent));
    let bounded = rank.type_create_resized(plain, lower, upper.saturating_sub(lower));
    Ok(rank.type_free(plain).and(bounded)?)
}

fn name(caller: &Caller, handle: handle::Datatype) -> Result<String> {
    let given = match handle.0 {
        c::DATATYPE_NULL => Some("MPI_DATATYPE_NULL".to_owned()),
        c::LB => Some("MPI_LB".to_owned()),
        c::UB => Some("MPI_UB".to_owned()),
        _ => caller.rank.type_get_name(caller.get(handle)?)?,
    };
    let own = || c::DATATYPES.iter().find(|row| row.value == handle.0).map(c::NamedDatatype::c_name);
    Ok(given.or_else(own).unwrap_or_default())
}

fn size(caller: &Caller, handle: handle::Datatype) -> Result<usize> {
    let datatype = caller.get(handle)?;
    Ok(caller.rank.type_get_extent(datatype).map(|_| datatype.size())?)
}

fn match_size(class: i32, size: i32) -> Result<i32> {
    let handles: &[i32] = match class {
        c::TYPECLASS_REAL => &[c::REAL2, c::REAL4, c::REAL8, c::REAL16],
        c::TYPECLASS_INTEGER => &[c::INTEGER1, c::INTEGER2, c::INTEGER4, c::INTEGER8, c::INTEGER16],
        c::TYPECLASS_COMPLEX => &[c::COMPLEX4, c::COMPLEX8, c::COMPLEX16, c::COMPLEX32],
        _ => &[],
    };
    let size = natural(size, c::ERR_ARG)?;
    let has_size = |&handle: &i32| predefined_model(handle).is_some_and(|model| model.size() == size);
    handles.iter().copied().find(has_size).ok_or(INVALID_ARGUMENT)
}

/// A pair that has no name is null, as MPI allows.
fn pair_of(caller: &Caller, args: arguments::TypeGetValueIndex) -> Result<i32> {
    if caller.get(args.value_type)? == Datatype::NULL || caller.get(args.index_type)? == Datatype::NULL {
        return Err(Stop::Invalid(c::ERR_TYPE));
    }
    let parts = [args.value_type.0, args.index_type.0];
    Ok(PAIRS.iter().find(|pair| pair.1 == parts).map_or(c::DATATYPE_NULL, |pair| pair.0))
}

fn put_bounds(caller: &Caller, args: arguments::TypeGetExtent, (lower, extent): (i64, i64)) -> Result {
    caller.put(args.lb, lower)?;
    caller.put(args.extent, extent)
}

/// Lets `step` move a position in packed data.
fn advance(caller: &Caller, pointer: Integers, step: impl FnOnce(&mut usize) -> Result) -> Result {
    let mut position = natural(caller.offsets(pointer, 1)?[0], c::ERR_ARG)?;
    step(&mut position)?;
    caller.put_int(pointer, position)
}

fn order(code: i32) -> Result<Order> {
    match code {
        c::ORDER_C => Ok(Order::C),
        c::ORDER_FORTRAN => Ok(Order::Fortran),
        _ => Err(INVALID_ARGUMENT),
    }
}

fn distribution((sort, length): (i32, i32)) -> Result<Distribution> {
    let length = || (length != c::DISTRIBUTE_DFLT_DARG).then(|| counted(length)).transpose();
    match sort {
        c::DISTRIBUTE_BLOCK => Ok(Distribution::Block(length()?)),
        c::DISTRIBUTE_CYCLIC => Ok(Distribution::Cyclic(length()?)),
        c::DISTRIBUTE_NONE => Ok(Distribution::Whole),
        _ => Err(INVALID_ARGUMENT),
    }
}
