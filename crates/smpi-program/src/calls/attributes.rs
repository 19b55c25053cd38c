//! Keyvals and attributes, whose callbacks run in the program's process.

use std::rc::Rc;

use smpi_core::{Error, Keyval, Rank};

use super::windows;
use crate::call::{Call, Result, handle_of, rank_of};
use crate::codes::result_of;
use crate::constants as c;
use crate::objects::Handle;
use crate::process::Process;
use crate::serve::errand;
use crate::wire::Order;

pub(super) fn call(call: &Call) -> Result {
    let rank = call.rank;
    macro_rules! create {
        ($create:ident) => {{
            let callbacks = Callbacks::take(call);
            let (copying, deleting) = (callbacks.clone(), callbacks.clone());
            let keyval = rank.$create(
                async move |rank: &Rank, object, _, value| copying.copy(rank, object, value).await,
                async move |rank: &Rank, object, _, value| deleting.delete(rank, object, value).await,
            )?;
            call.register_as(callbacks.keyval, keyval);
            call.write(call.arguments[2] as u64, &[callbacks.keyval])
        }};
    }
    // The attributes that have a key keep it in use after its free.
    let key = || call.look_up_even_if_freed(call.int());
    match call.function.stem {
        "Comm_create_keyval" | "Keyval_create" => create!(comm_create_keyval),
        "Type_create_keyval" => create!(type_create_keyval),
        "Win_create_keyval" => create!(win_create_keyval),
        "Comm_free_keyval" | "Keyval_free" => call.free(|keyval| rank.comm_free_keyval(keyval)),
        "Type_free_keyval" => call.free(|keyval| rank.type_free_keyval(keyval)),
        "Win_free_keyval" => call.free(|keyval| rank.win_free_keyval(keyval)),
        "Comm_set_attr" | "Attr_put" => Ok(rank.comm_set_attr(call.get()?, call.get()?, call.address())?),
        "Type_set_attr" => Ok(rank.type_set_attr(call.get()?, call.get()?, call.address())?),
        "Win_set_attr" => Ok(rank.win_set_attr(call.get()?, call.get()?, call.address())?),
        "Comm_delete_attr" | "Attr_delete" => Ok(rank.comm_delete_attr(call.get()?, key()?)?),
        "Type_delete_attr" => Ok(rank.type_delete_attr(call.get()?, key()?)?),
        "Win_delete_attr" => Ok(rank.win_delete_attr(call.get()?, key()?)?),
        "Comm_get_attr" | "Attr_get" => put_value(call, comm_attribute(call)?),
        "Type_get_attr" => put_value(call, rank.type_get_attr(call.get()?, key()?)?),
        "Win_get_attr" => {
            let (win, keyval) = (call.int(), call.int());
            let value = match windows::predefined_attribute(call, win, keyval) {
                None => rank.win_get_attr(call.look_up(win)?, call.look_up_even_if_freed(keyval)?)?,
                predefined => predefined,
            };
            put_value(call, value)
        }
        _ => Err(call.unsupported("")),
    }
}

/// A predefined attribute's value is a pointer to an `int`.
fn comm_attribute(call: &Call) -> Result<Option<u64>> {
    let (comm, handle) = (call.get()?, call.int());
    let number = match handle {
        c::LASTUSEDCODE => call.process.state.borrow().errors.last_code(),
        _ => {
            let keyval: Keyval = call.look_up_even_if_freed(handle)?;
            match call.rank.comm_get_attr(comm, keyval)? {
                Some(value) if keyval.as_predefined(call.rank, call.process).is_some() => {
                    rank_of(value as usize)
                }
                value => return Ok(value),
            }
        }
    };
    // Their keys differ in the last four bits.
    let address = call.process.state.borrow().attribute_room + 4 * (handle as u64 % 16);
    call.write(address, &[number]).map(|()| Some(address))
}

fn put_value(call: &Call, value: Option<u64>) -> Result {
    call.write(call.address(), value.as_slice())?;
    call.put_flag(value.is_some())
}

#[derive(Clone)]
struct Callbacks {
    process: Rc<Process>,
    copy: i64,
    delete: i64,
    keyval: i32,
    extra: i64,
}

impl Callbacks {
    fn take(call: &Call) -> Callbacks {
        let (copy, delete, _, extra) = (call.word(), call.word(), call.word(), call.word());
        call.process.state.borrow_mut().has_callbacks |= copy != 0 || delete != 0;
        let keyval = call.process.handles.borrow_mut().new_handle(Keyval::NULL);
        Callbacks { process: Rc::clone(call.process), copy, delete, keyval, extra }
    }

    async fn copy(&self, rank: &Rank, object: impl Handle, value: u64) -> smpi_core::Result<Option<u64>> {
        if self.copy == 0 {
            return Ok(None);
        }
        let words =
            [self.copy, handle_of(object, rank, &self.process), self.keyval.into(), self.extra, value as i64];
        let returned = errand(rank, &self.process, Order::CopyAttribute, &words, &[]).await;
        let [code, value, flag] = returned.map_err(|_| Error::Other)?.words;
        result_of(code).map(|()| (flag != 0).then_some(value as u64))
    }

    async fn delete(&self, rank: &Rank, object: impl Handle, value: u64) -> smpi_core::Result<()> {
        if self.delete == 0 {
            return Ok(());
        }
        let words = [
            self.delete,
            handle_of(object, rank, &self.process),
            self.keyval.into(),
            value as i64,
            self.extra,
        ];
        result_of(
            errand(rank, &self.process, Order::Call, &words, &[]).await.map_err(|_| Error::Other)?.words[0],
        )
    }
}
