//! `MPI_Type_get_envelope` and `MPI_Type_get_contents`, in both forms.

use std::iter::zip;
use std::ops::Range;

use smpi_calls::{Pointer, arguments, constants as c, handle};
use smpi_core::{Combiner, Contents};

use super::kinds;
use crate::caller::{Caller, INVALID_ARGUMENT, Result, Stop, counted};

/// How a datatype was built.
struct Envelope {
    combiner: i32,
    /// How many integers, addresses, large counts and datatypes that took.
    lengths: [usize; 4],
    /// For a `_c` function, those of the core's integers that were large counts. So were all of its addresses.
    large: Option<Range<usize>>,
}

pub(super) fn get_envelope(caller: &Caller, args: arguments::TypeGetEnvelope) -> Result {
    let Envelope { combiner, lengths: [integers, addresses, 0, datatypes], .. } =
        envelope(caller, args.datatype)?
    else {
        return Err(Stop::Invalid(c::ERR_TYPE));
    };
    caller.put_int(args.num_integers, integers)?;
    caller.put_int(args.num_addresses, addresses)?;
    caller.put_int(args.num_datatypes, datatypes)?;
    caller.put(args.combiner, combiner)
}

pub(super) fn get_large_envelope(caller: &Caller, args: arguments::TypeGetEnvelopeC) -> Result {
    let Envelope { combiner, lengths, .. } = envelope(caller, args.datatype)?;
    let places = [args.num_integers, args.num_addresses, args.num_large_counts, args.num_datatypes];
    zip(places, lengths).try_for_each(|(place, length)| caller.put_int(place, length))?;
    caller.put(args.combiner, combiner)
}

pub(super) fn get_contents(caller: &Caller, args: arguments::TypeGetContents) -> Result {
    let with_no_large_counts = arguments::TypeGetContentsC {
        datatype: args.datatype,
        max_integers: args.max_integers.into(),
        max_addresses: args.max_addresses.into(),
        max_large_counts: 0,
        max_datatypes: args.max_datatypes.into(),
        integers: args.integers,
        addresses: args.addresses,
        large_counts: Pointer::new(0),
        datatypes: args.datatypes,
    };
    get_large_contents(caller, with_no_large_counts)
}

pub(super) fn get_large_contents(caller: &Caller, args: arguments::TypeGetContentsC) -> Result {
    let Envelope { lengths, large, .. } = envelope(caller, args.datatype)?;
    let room = [args.max_integers, args.max_addresses, args.max_large_counts, args.max_datatypes];
    for (needed, room) in zip(lengths, room) {
        if needed > counted(room)? {
            return Err(INVALID_ARGUMENT);
        }
    }
    if let Some((_, integers)) = kinds::decode(caller, args.datatype.0) {
        return caller.put_all(args.integers, integers.into_iter().map(|integer| integer as i32));
    }
    let Contents { combiner, mut integers, mut addresses, datatypes, .. } =
        caller.rank.type_get_contents(caller.get(args.datatype)?)?;
    use_constants(combiner, &mut integers);
    if let Some(large) = large {
        caller.put_all(args.large_counts, integers.drain(large).chain(addresses.drain(..)))?;
    }
    let Ok(integers) = integers.into_iter().map(i32::try_from).collect::<std::result::Result<Vec<_>, _>>()
    else {
        return Err(caller.unsupported(" of a part that has large counts"));
    };
    caller.put_all(args.integers, integers)?;
    caller.put_all(args.addresses, addresses)?;
    let handles = Vec::from_iter(datatypes.into_iter().map(|datatype| caller.register(datatype)));
    caller.write(args.datatypes.address, &handles)
}

fn envelope(caller: &Caller, handle: handle::Datatype) -> Result<Envelope> {
    if let Some((combiner, integers)) = kinds::decode(caller, handle.0) {
        return Ok(Envelope { combiner, lengths: [integers.len(), 0, 0, 0], large: None });
    }
    let (combiner, [integers, addresses, datatypes]) = caller.rank.type_get_envelope(caller.get(handle)?)?;
    let is_large = caller.process.state.borrow().large_types.contains(&handle.0);
    let large = is_large.then(|| match combiner {
        // All but the number of dimensions and the order.
        Combiner::Subarray => 1..integers - 1,
        // Only the global sizes, one of four arrays between three integers and the order.
        Combiner::Darray => 3..3 + (integers - 4) / 4,
        _ => 0..integers,
    });
    let lengths = match &large {
        Some(large) => [integers - large.len(), 0, large.len() + addresses, datatypes],
        None => [integers, addresses, 0, datatypes],
    };
    Ok(Envelope { combiner: combiner_code(combiner), lengths, large })
}

/// The core numbers orders and distributions from zero, in the order of their constants.
fn use_constants(combiner: Combiner, integers: &mut [i64]) {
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
