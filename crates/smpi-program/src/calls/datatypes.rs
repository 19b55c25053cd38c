//! Building, decoding and packing datatypes.

use std::iter::zip;

use smpi_core::{Combiner, Contents, Datatype, Distribution, Order};

use crate::call::{Call, Result, Stop, counted};
use crate::constants as c;

const INVALID: Stop = Stop::Invalid(c::ERR_ARG);

pub(super) fn call(call: &Call) -> Result {
    let rank = call.rank;
    match call.function.stem {
        "Type_commit" => Ok(rank.type_commit(call.pointee()?.1)?),
        "Type_free" => call.free(|datatype| rank.type_free(datatype)),
        "Type_size" => call.put_int(size(call)?),
        "Type_size_x" => call.put(size(call)? as i64),
        "Type_get_extent" | "Type_get_extent_x" => put_pair(call, rank.type_get_extent(call.get()?)?),
        "Type_get_true_extent" | "Type_get_true_extent_x" => {
            put_pair(call, rank.type_get_true_extent(call.get()?)?)
        }
        "Type_extent" => call.put(rank.type_get_extent(call.get()?)?.1),
        "Type_lb" => call.put(rank.type_get_extent(call.get()?)?.0),
        "Type_ub" => call.put(rank.type_get_extent(call.get()?).map(|(lower, extent)| lower + extent)?),
        "Type_get_envelope" => {
            let (combiner, lengths) = rank.type_get_envelope(call.get()?)?;
            lengths.into_iter().try_for_each(|length| call.put_int(length))?;
            call.put(combiner_code(combiner))
        }
        "Type_get_contents" => get_contents(call),
        "Type_set_name" => Ok(rank.type_set_name(call.get()?, &call.string()?)?),
        "Type_get_name" => call.put_string_and_length(&name(call)?, c::MAX_OBJECT_NAME),
        "Type_match_size" => {
            let names: &[&str] = match call.int() {
                c::TYPECLASS_REAL => &["REAL4", "REAL8", "LONG_DOUBLE"],
                c::TYPECLASS_INTEGER => &["INTEGER1", "INTEGER2", "INTEGER4", "INTEGER8"],
                c::TYPECLASS_COMPLEX => &["COMPLEX8", "COMPLEX16", "C_LONG_DOUBLE_COMPLEX"],
                _ => &[],
            };
            let size = call.natural(c::ERR_ARG)?;
            call.put(
                c::DATATYPES
                    .iter()
                    .find(|row| names.contains(&row.0) && row.2.size() == size)
                    .ok_or(INVALID)?
                    .1,
            )
        }
        "Pack" => {
            let (data, packed) = (call.buf()?, call.bytes_at(call.address(), call.count()?));
            let (address, mut position) = position(call)?;
            rank.pack(data, packed, &mut position, call.get()?)?;
            call.write(address, &[position as i32])
        }
        "Unpack" => {
            let (packed, (address, mut position)) =
                (call.bytes_at(call.address(), call.count()?), position(call)?);
            rank.unpack(packed, &mut position, call.buf()?, call.get()?)?;
            call.write(address, &[position as i32])
        }
        "Pack_size" => call.put_int(rank.pack_size(call.count()?, call.get()?, call.get()?)?),
        _ => call.create_unless_failed(construct(call).map(Some)),
    }
}

fn construct(call: &Call) -> Result<Datatype> {
    let (rank, stem) = (call.rank, call.function.stem);
    let length = || call.natural(c::ERR_ARG);
    let offsets =
        |count| Result::Ok(call.array::<i32>(count)?.into_iter().map(i64::from).collect::<Vec<_>>());
    let built = match stem {
        "Type_contiguous" => rank.type_contiguous(call.count()?, call.get()?),
        "Type_vector" => rank.type_vector(call.count()?, length()?, call.word(), call.get()?),
        "Type_create_hvector" | "Type_hvector" => {
            rank.type_create_hvector(call.count()?, length()?, call.word(), call.get()?)
        }
        "Type_indexed" => {
            let count = call.count()?;
            rank.type_indexed(&Vec::from_iter(zip(call.counts(count)?, offsets(count)?)), call.get()?)
        }
        "Type_create_hindexed" | "Type_hindexed" => {
            let count = call.count()?;
            rank.type_create_hindexed(
                &Vec::from_iter(zip(call.counts(count)?, call.array(count)?)),
                call.get()?,
            )
        }
        "Type_create_indexed_block" => {
            let count = call.count()?;
            rank.type_create_indexed_block(length()?, &offsets(count)?, call.get()?)
        }
        "Type_create_hindexed_block" => {
            let count = call.count()?;
            rank.type_create_hindexed_block(length()?, &call.array(count)?, call.get()?)
        }
        "Type_create_struct" | "Type_struct" => return structure(call),
        "Type_create_subarray" => {
            let count = call.count()?;
            let dimensions = zip(zip(call.counts(count)?, call.counts(count)?), call.counts(count)?);
            let dimensions: Vec<_> = dimensions.map(|((size, part), start)| (size, part, start)).collect();
            rank.type_create_subarray(&dimensions, order(call)?, call.get()?)
        }
        "Type_create_darray" => {
            let (ranks, index, count) = (length()?, length()?, call.count()?);
            let (sizes, spreads) = (call.counts(count)?, zip(call.array(count)?, call.array(count)?));
            let dimension = |((size, spread), ranks)| Ok((size, distribution(spread)?, ranks));
            let dimensions =
                zip(zip(sizes, spreads), call.counts(count)?).map(dimension).collect::<Result<Vec<_>>>()?;
            rank.type_create_darray((index, ranks), &dimensions, order(call)?, call.get()?)
        }
        "Type_create_resized" => rank.type_create_resized(call.get()?, call.word(), call.word()),
        "Type_dup" => rank.type_dup(call.get()?),
        _ => return Err(call.unsupported("")),
    };
    Ok(built?)
}

/// `MPI_LB` and `MPI_UB` have left the standard, but older programs still set a struct's bounds with them.
fn structure(call: &Call) -> Result<Datatype> {
    let (rank, count) = (call.rank, call.count()?);
    let (mut fields, mut lower, mut upper) = (Vec::new(), None, None);
    for ((length, offset), handle) in
        zip(zip(call.counts(count)?, call.array::<i64>(count)?), call.array(count)?)
    {
        match handle {
            c::LB => lower = Some(offset.min(lower.unwrap_or(offset))),
            c::UB => upper = upper.max(Some(offset)),
            _ => fields.push((length, offset, call.look_up(handle)?)),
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

fn name(call: &Call) -> Result<String> {
    let handle = call.int();
    let given = match handle {
        c::LB => Some("MPI_LB".to_owned()),
        c::UB => Some("MPI_UB".to_owned()),
        _ => call.rank.type_get_name(call.look_up(handle)?)?,
    };
    let own = || c::DATATYPES.iter().find(|row| row.1 == handle as u32).map(|row| format!("MPI_{}", row.0));
    Ok(given.or_else(own).unwrap_or_default())
}

fn size(call: &Call) -> Result<usize> {
    let datatype = call.get()?;
    Ok(call.rank.type_get_extent(datatype).map(|_| datatype.size())?)
}

fn put_pair(call: &Call, (first, second): (i64, i64)) -> Result {
    call.put(first).and_then(|()| call.put(second))
}

fn position(call: &Call) -> Result<(u64, usize)> {
    let address = call.address();
    Ok((address, call.read::<i32>(address)?.try_into().map_err(|_| INVALID)?))
}

fn order(call: &Call) -> Result<Order> {
    match call.int() {
        c::ORDER_C => Ok(Order::C),
        c::ORDER_FORTRAN => Ok(Order::Fortran),
        _ => Err(INVALID),
    }
}

fn distribution((sort, length): (i32, i32)) -> Result<Distribution> {
    let length = || (length != c::DISTRIBUTE_DFLT_DARG).then(|| counted(length)).transpose();
    match sort {
        c::DISTRIBUTE_BLOCK => Ok(Distribution::Block(length()?)),
        c::DISTRIBUTE_CYCLIC => Ok(Distribution::Cyclic(length()?)),
        c::DISTRIBUTE_NONE => Ok(Distribution::Whole),
        _ => Err(INVALID),
    }
}

fn get_contents(call: &Call) -> Result {
    let (datatype, room) = (call.get()?, [call.count()?, call.count()?, call.count()?]);
    if zip(call.rank.type_get_envelope(datatype)?.1, room).any(|(needed, room)| needed > room) {
        return Err(INVALID);
    }
    let Contents { combiner, mut integers, addresses, datatypes, .. } =
        call.rank.type_get_contents(datatype)?;
    // The core numbers orders and distributions from zero, in the order of their constants.
    if let (Combiner::Subarray | Combiner::Darray, Some(order)) = (combiner, integers.last_mut()) {
        *order += i64::from(c::ORDER_C);
    }
    if combiner == Combiner::Darray {
        let count = integers[2] as usize;
        let (sorts, lengths) = integers[3 + count..][..2 * count].split_at_mut(count);
        sorts.iter_mut().for_each(|sort| *sort += i64::from(c::DISTRIBUTE_BLOCK));
        lengths
            .iter_mut()
            .filter(|length| **length < 0)
            .for_each(|length| *length = c::DISTRIBUTE_DFLT_DARG.into());
    }
    call.put_ints(integers.into_iter().map(|integer| integer as i32))?;
    call.write(call.address(), &addresses)?;
    call.put_ints(datatypes.into_iter().map(|datatype| call.register(datatype)))
}

fn combiner_code(combiner: Combiner) -> i32 {
    match combiner {
        Combiner::Dup => c::COMBINER_DUP,
        Combiner::Contiguous => c::COMBINER_CONTIGUOUS,
        Combiner::Vector => c::COMBINER_VECTOR,
        Combiner::Hvector => c::COMBINER_HVECTOR,
        Combiner::Indexed => c::COMBINER_INDEXED,
        Combiner::Hindexed => c::COMBINER_HINDEXED,
        Combiner::IndexedBlock => c::COMBINER_INDEXED_BLOCK,
        Combiner::HindexedBlock => c::COMBINER_HINDEXED_BLOCK,
        Combiner::Struct => c::COMBINER_STRUCT,
        Combiner::Subarray => c::COMBINER_SUBARRAY,
        Combiner::Darray => c::COMBINER_DARRAY,
        Combiner::Resized => c::COMBINER_RESIZED,
        _ => c::COMBINER_NAMED,
    }
}
