//! Infos.

use smpi_calls::chapter::Infos as Call;
use smpi_calls::constants as c;
use smpi_core::Info;

use crate::caller::{Caller, INVALID_ARGUMENT, Result, natural};

pub(super) fn carry_out(caller: &Caller, call: Call) -> Result {
    let rank = caller.rank;
    match call {
        Call::InfoCreate(args) => caller.create(args.info, rank.info_create()?),
        Call::InfoCreateEnv(args) => caller.create(args.info, rank.info_dup(Info::ENV)?),
        Call::InfoDup(args) => caller.create(args.newinfo, rank.info_dup(caller.get(args.info)?)?),
        Call::InfoFree(args) => caller.free(args.info, |info| rank.info_free(info)),
        Call::InfoSet(args) => Ok(rank.info_set(
            caller.get(args.info)?,
            &caller.string(args.key)?,
            &caller.string(args.value)?,
        )?),
        Call::InfoDelete(args) => Ok(rank.info_delete(caller.get(args.info)?, &caller.string(args.key)?)?),
        Call::InfoGet(args) => {
            let value = rank.info_get(caller.get(args.info)?, &caller.string(args.key)?)?;
            let longest = natural(args.valuelen, c::ERR_ARG)?;
            if let Some(value) = &value {
                caller.put_string(args.value, value, longest)?;
            }
            caller.put_flag(args.flag, value.is_some())
        }
        Call::InfoGetString(args) => {
            let value = rank.info_get(caller.get(args.info)?, &caller.string(args.key)?)?;
            if let Some(value) = &value {
                caller.put_sized_string(args.value, args.buflen, value)?;
            }
            caller.put_flag(args.flag, value.is_some())
        }
        Call::InfoGetValuelen(args) => {
            let value = rank.info_get(caller.get(args.info)?, &caller.string(args.key)?)?;
            if let Some(value) = &value {
                caller.put_int(args.valuelen, value.len())?;
            }
            caller.put_flag(args.flag, value.is_some())
        }
        Call::InfoGetNkeys(args) => caller.put_int(args.nkeys, rank.info_keys(caller.get(args.info)?)?.len()),
        Call::InfoGetNthkey(args) => {
            let keys = rank.info_keys(caller.get(args.info)?)?;
            let key = keys.get(natural(args.n, c::ERR_ARG)?).ok_or(INVALID_ARGUMENT)?;
            caller.put_string(args.key, key, key.len()).map(drop)
        }
    }
}
