//! The callbacks of generalized requests. The core says when each is due, and it runs once the core's call is over,
//! so that it may block.

use std::rc::Rc;

use smpi_calls::arguments;
use smpi_core::front_end::FrontEnd;
use smpi_core::{Error, Status};

use super::status;
use crate::caller::{Caller, Result};
use crate::codes::result_of;
use crate::process::Process;
use crate::serve::callback;
use crate::wire::Reply;

pub(crate) struct Due {
    /// The function and its arguments.
    words: [i64; 3],
    /// For a query, the position of its request in the call's list.
    queried: Option<usize>,
}

pub(super) fn start(caller: &Caller, args: arguments::GrequestStart) -> Result {
    let [query, free, cancel, extra] =
        [args.query_fn, args.free_fn, args.cancel_fn, args.extra_state].map(|address| address as i64);
    let put_off = |process: &Process, words, queried| {
        process.current_lane().due.push(Due { words, queried });
        Ok(())
    };
    let [querying, freeing, cancelling] = [(); 3].map(|()| Rc::clone(caller.process));
    caller.process.state.borrow_mut().has_callbacks = true;
    let request = caller.rank.grequest_start(
        move |_, status| put_off(&querying, [query, extra, 0], Some(status.index)),
        move |_| put_off(&freeing, [free, extra, 0], None),
        move |_, is_complete| put_off(&cancelling, [cancel, extra, is_complete.into()], None),
    )?;
    caller.create(args.request, request)
}

/// Runs the callbacks that the call has made due. Gives the first error, which has been through its handler.
pub(super) async fn run_due(caller: &Caller<'_>, statuses: &mut [Status]) -> Result<Option<Error>> {
    let due = std::mem::take(&mut caller.process.current_lane().due);
    if due.is_empty() { Ok(None) } else { Box::pin(run(caller, due, statuses)).await }
}

/// As [`run_due`], after a call that gives no status.
pub(super) async fn finish(caller: &Caller<'_>, result: Result) -> Result {
    let error = run_due(caller, &mut []).await?;
    result.and(error.map_or(Ok(()), |error| Err(error.into())))
}

async fn run(caller: &Caller<'_>, due: Vec<Due>, statuses: &mut [Status]) -> Result<Option<Error>> {
    let Caller { rank, process, .. } = *caller;
    let mut first_error = None;
    // A request is freed right after its query, so that error goes into the same status.
    let mut latest = None;
    for Due { words, queried } in due {
        if queried.is_some() {
            latest = statuses.iter().position(|status| Some(status.index) == queried);
        }
        let mut status = latest.map(|position| &mut statuses[position]);
        let code = match (words[0], queried) {
            (0, _) => continue,
            (_, None) => callback(rank, process, Reply::Call, &words, &[]).await?.words[0],
            (_, Some(index)) => {
                let fields = status::encode(&status.as_deref().copied().unwrap_or_default());
                let returned =
                    callback(rank, process, Reply::Query, &words, &[bytemuck::bytes_of(&fields)]).await?;
                if let Some(status) = status.as_deref_mut() {
                    *status =
                        status::decode(bytemuck::try_pod_read_unaligned(&returned.payload).unwrap_or(fields));
                    status.index = index;
                }
                returned.words[0]
            }
        };
        let error = result_of(code).err();
        if let Some(status) = status {
            status.error = status.error.or(error);
        }
        first_error = first_error.or(error);
    }
    if let Some(error) = first_error {
        rank.comm_call_errhandler(FrontEnd(rank).comm_for_errors(), error)?;
    }
    Ok(first_error)
}
