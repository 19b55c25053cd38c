//! Keyvals and attributes, whose callbacks run in the program's process.

use std::rc::Rc;

use smpi_calls::chapter::Attributes as Call;
use smpi_calls::{Pointer, arguments, constants as c, handle};
use smpi_core::front_end::FrontEnd;
use smpi_core::{Error, Keyval, Rank};

use super::windows;
use crate::caller::{Caller, Result, handle_of, rank_of};
use crate::codes::result_of;
use crate::objects::Handle;
use crate::process::Process;
use crate::serve::callback;
use crate::wire::Reply;

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    let front_end = FrontEnd(rank);
    macro_rules! create {
        ($create:ident, $args:ident) => {{
            let callbacks = Callbacks::new(caller, $args);
            let [copying, deleting] = [(); 2].map(|()| callbacks.clone());
            let keyval = rank.$create(
                async move |rank: &Rank, object, _, value| copying.copy(rank, object, value).await,
                async move |rank: &Rank, object, _, value| deleting.delete(rank, object, value).await,
            )?;
            caller.register_as(callbacks.keyval, keyval);
            caller.put_handle($args.keyval, callbacks.keyval)
        }};
    }
    // The attributes that have a key keep it in use after its free.
    let key = |keyval: handle::Keyval| caller.get_even_if_freed(keyval);
    match call {
        Call::CommCreateKeyval(args) | Call::KeyvalCreate(args) => create!(comm_create_keyval, args),
        Call::TypeCreateKeyval(args) => create!(type_create_keyval, args),
        Call::WinCreateKeyval(args) => create!(win_create_keyval, args),
        Call::CommFreeKeyval(args) | Call::KeyvalFree(args) => {
            caller.free(args.keyval, |keyval| rank.comm_free_keyval(keyval))
        }
        Call::TypeFreeKeyval(args) => caller.free(args.keyval, |keyval| rank.type_free_keyval(keyval)),
        Call::WinFreeKeyval(args) => caller.free(args.keyval, |keyval| rank.win_free_keyval(keyval)),
        Call::CommSetAttr(args) | Call::AttrPut(args) => {
            Ok(front_end.comm_set_attr(caller.get(args.comm)?, caller.get(args.keyval)?, args.value).await?)
        }
        Call::TypeSetAttr(args) => Ok(front_end
            .type_set_attr(caller.get(args.datatype)?, caller.get(args.keyval)?, args.value)
            .await?),
        Call::WinSetAttr(args) => {
            Ok(front_end.win_set_attr(caller.get(args.win)?, caller.get(args.keyval)?, args.value).await?)
        }
        Call::CommDeleteAttr(args) | Call::AttrDelete(args) => {
            Ok(front_end.comm_delete_attr(caller.get(args.comm)?, key(args.keyval)?).await?)
        }
        Call::TypeDeleteAttr(args) => {
            Ok(front_end.type_delete_attr(caller.get(args.datatype)?, key(args.keyval)?).await?)
        }
        Call::WinDeleteAttr(args) => {
            Ok(front_end.win_delete_attr(caller.get(args.win)?, key(args.keyval)?).await?)
        }
        Call::CommGetAttr(args) | Call::AttrGet(args) => {
            put_value(caller, args.value, args.flag, comm_attribute(caller, args)?)
        }
        Call::TypeGetAttr(args) => {
            let value = rank.type_get_attr(caller.get(args.datatype)?, key(args.keyval)?)?;
            put_value(caller, args.value, args.flag, value)
        }
        Call::WinGetAttr(args) => {
            let value = match windows::predefined_attribute(caller, args.win.0, args.keyval.0) {
                None => rank.win_get_attr(caller.get(args.win)?, key(args.keyval)?)?,
                predefined => predefined,
            };
            put_value(caller, args.value, args.flag, value)
        }
    }
}

/// A predefined attribute's value is a pointer to an `int`.
fn comm_attribute(caller: &Caller, args: arguments::CommGetAttr) -> Result<Option<u64>> {
    let comm = caller.get(args.comm)?;
    let number = match args.keyval.0 {
        c::APPNUM if comm == caller.rank.world() => caller.process.state.borrow().part as i32,
        c::LASTUSEDCODE => caller.process.state.borrow().added_codes.last(),
        _ => {
            let keyval = caller.get_even_if_freed(args.keyval)?;
            match caller.rank.comm_get_attr(comm, keyval)? {
                Some(value) if keyval.as_predefined(caller.rank, caller.process).is_some() => {
                    rank_of(value as usize)
                }
                value => return Ok(value),
            }
        }
    };
    // Their keys differ in the last four bits.
    let address = caller.process.state.borrow().attribute_room + 4 * (args.keyval.0 as u64 % 16);
    caller.write(address, &[number]).map(|()| Some(address))
}

fn put_value(caller: &Caller, address: u64, flag: Pointer<i32>, value: Option<u64>) -> Result {
    caller.write(address, value.as_slice())?;
    caller.put_flag(flag, value.is_some())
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
    fn new(caller: &Caller, args: arguments::CommCreateKeyval) -> Callbacks {
        let [copy, delete, extra] =
            [args.copy_fn, args.delete_fn, args.extra_state].map(|address| address as i64);
        caller.process.state.borrow_mut().has_callbacks |= copy != 0 || delete != 0;
        let keyval = caller.process.handles.borrow_mut().new_handle(Keyval::NULL);
        Callbacks { process: Rc::clone(caller.process), copy, delete, keyval, extra }
    }

    async fn copy(&self, rank: &Rank, object: impl Handle, value: u64) -> smpi_core::Result<Option<u64>> {
        if self.copy == 0 {
            return Ok(None);
        }
        let words =
            [self.copy, handle_of(object, rank, &self.process), self.keyval.into(), self.extra, value as i64];
        let returned = callback(rank, &self.process, Reply::CopyAttribute, &words, &[]).await;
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
            callback(rank, &self.process, Reply::Call, &words, &[]).await.map_err(|_| Error::Other)?.words[0],
        )
    }
}
