//! Infos.

use crate::call::{Call, Result, Stop};
use crate::constants as c;

pub(super) fn call(call: &Call) -> Result {
    let rank = call.rank;
    match call.function.stem {
        "Info_create" => call.create(rank.info_create()?),
        "Info_dup" => call.create(rank.info_dup(call.get()?)?),
        "Info_free" => call.free(|info| rank.info_free(info)),
        "Info_set" => Ok(rank.info_set(call.get()?, &call.string()?, &call.string()?)?),
        "Info_delete" => Ok(rank.info_delete(call.get()?, &call.string()?)?),
        "Info_get" => {
            let (value, longest) = (rank.info_get(call.get()?, &call.string()?)?, call.natural(c::ERR_ARG)?);
            value.as_ref().map(|value| call.put_string(value, longest)).transpose()?;
            call.skip_to_last();
            call.put_flag(value.is_some())
        }
        "Info_get_valuelen" => {
            let length = rank.info_get(call.get()?, &call.string()?)?.map(|value| value.len() as i32);
            call.put_ints(length)?;
            call.put_flag(length.is_some())
        }
        "Info_get_nkeys" => call.put_int(rank.info_keys(call.get()?)?.len()),
        "Info_get_nthkey" => {
            let keys = rank.info_keys(call.get()?)?;
            let key = keys.get(call.natural(c::ERR_ARG)?).ok_or(Stop::Invalid(c::ERR_ARG))?;
            call.put_string(key, key.len()).map(drop)
        }
        _ => Err(call.unsupported("")),
    }
}
