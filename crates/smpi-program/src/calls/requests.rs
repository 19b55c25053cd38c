//! Starting, completing and freeing requests, and reading their statuses.

use smpi_calls::chapter::Requests as Call;
use smpi_calls::{Pointer, StatusFields, arguments, constants as c, handle};
use smpi_core::{Error, Failed, Request, Status};

use super::{generalized, status};
use crate::caller::{Caller, Result, Stop, counted};

pub(super) async fn carry_out(caller: &Caller<'_>, call: Call) -> Result {
    let rank = caller.rank;
    match call {
        Call::Wait(args) => {
            complete(caller, args.request, 1, Mode::WaitAll).await?.put_one(caller, args.status)
        }
        Call::Test(args) => {
            let completed = complete(caller, args.request, 1, Mode::TestAll).await?;
            caller.put_flag(args.flag, completed.is_done)?;
            completed.put_one(caller, args.status)
        }
        Call::Waitany(args) => {
            let completed = complete(caller, args.requests, args.count, Mode::WaitAny).await?;
            caller.put_int(args.index, completed.first_index())?;
            completed.put_one(caller, args.status)
        }
        Call::Testany(args) => complete_any(caller, args, Mode::TestAny).await,
        Call::RequestGetStatusAny(args) => complete_any(caller, args, Mode::LookAtAny).await,
        Call::Waitall(args) => {
            complete(caller, args.requests, args.count, Mode::WaitAll).await?.put_all(caller, args.statuses)
        }
        Call::Testall(args) => complete_all(caller, args, Mode::TestAll).await,
        Call::RequestGetStatusAll(args) => complete_all(caller, args, Mode::LookAtAll).await,
        Call::Waitsome(args) => complete_some(caller, args, Mode::WaitSome).await,
        Call::Testsome(args) => complete_some(caller, args, Mode::TestSome).await,
        Call::RequestGetStatusSome(args) => complete_some(caller, args, Mode::LookAtSome).await,
        Call::Start(args) => Ok(rank.start(caller.pointee(args.request)?)?),
        Call::Startall(args) => Ok(rank.start_all(&List::read(caller, args.requests, args.count)?.requests)?),
        Call::RequestFree(args) => {
            generalized::finish(caller, caller.free(args.request, |request| rank.request_free(request))).await
        }
        Call::RequestGetStatus(args) if args.request.0 == c::REQUEST_NULL => {
            caller.put_flag(args.flag, true)?;
            status::put_empty(caller, args.status)
        }
        Call::RequestGetStatus(args) => {
            let mut found = rank.request_get_status(caller.get(args.request)?).await?;
            if let Some(error) = generalized::run_due(caller, found.as_mut_slice()).await? {
                return Err(error.into());
            }
            status::put_if_found(caller, args.flag, args.status, found)
        }
        Call::Cancel(args) => {
            let cancelled = rank.cancel(caller.pointee(args.request)?);
            generalized::finish(caller, cancelled.map_err(Stop::from)).await
        }
        Call::GrequestStart(args) => generalized::start(caller, args),
        Call::GrequestComplete(args) => {
            let completed = rank.grequest_complete(caller.get_even_if_freed(args.request)?);
            generalized::finish(caller, completed.map_err(Stop::from)).await
        }
        Call::TestCancelled(args) => {
            caller.put_flag(args.flag, status::read(caller, args.status)?.is_cancelled)
        }
        Call::GetCount(args) => {
            let found = status::read(caller, args.status)?;
            let datatype = caller.get(args.datatype)?;
            // The core refuses a null datatype here.
            rank.type_get_extent(datatype)?;
            caller.put_int(args.count, found.count(datatype))
        }
        Call::GetElements(args) => {
            let elements =
                rank.get_elements(&status::read(caller, args.status)?, caller.get(args.datatype)?)?;
            caller.put_int(args.count, elements)
        }
        Call::GetElementsX(args) => {
            let elements =
                rank.get_elements(&status::read(caller, args.status)?, caller.get(args.datatype)?)?;
            caller.put(args.count, elements.map_or(c::UNDEFINED.into(), |count| count as i64))
        }
        Call::StatusSetCancelled(args) => status::update(caller, args.status, |status| {
            status.is_cancelled = args.flag != 0;
            Ok(())
        }),
        Call::StatusSetElements(args) => status::update(caller, args.status, |status| {
            Ok(rank.status_set_elements(status, caller.get(args.datatype)?, counted(args.count)?)?)
        }),
        Call::StatusSetElementsX(args) => status::update(caller, args.status, |status| {
            Ok(rank.status_set_elements(status, caller.get(args.datatype)?, counted(args.count)?)?)
        }),
    }
}

/// An array of requests in the program.
struct List {
    address: u64,
    handles: Vec<i32>,
    requests: Vec<Request>,
}

impl List {
    fn read(caller: &Caller, from: Pointer<handle::Request>, count: i32) -> Result<List> {
        let handles = caller.handles(from, counted(count)?)?;
        let requests = handles.iter().map(|&handle| caller.look_up(handle)).collect::<Result<_>>()?;
        Ok(List { address: from.address, handles, requests })
    }

    /// Nulls the handles of the requests that the core has collected.
    fn write_back(mut self, caller: &Caller) -> Result {
        let mut has_changed = false;
        for (handle, _) in self.handles.iter_mut().zip(self.requests).filter(|pair| pair.1 == Request::NULL) {
            has_changed |= *handle != c::REQUEST_NULL;
            caller.forget(std::mem::replace(handle, c::REQUEST_NULL).into());
        }
        if has_changed { caller.write(self.address, &self.handles) } else { Ok(()) }
    }
}

#[derive(Clone, Copy)]
enum Mode {
    WaitAll,
    WaitAny,
    WaitSome,
    TestAll,
    TestAny,
    TestSome,
    LookAtAll,
    LookAtAny,
    LookAtSome,
}

/// What a wait or a test has found.
struct Completed {
    /// False if a test has found its requests still active.
    is_done: bool,
    /// False if it was given only null ones.
    has_request: bool,
    statuses: Vec<Status>,
    /// That of a request that has failed.
    error: Option<Error>,
}

impl Completed {
    fn first_index(&self) -> Option<usize> {
        self.statuses.first().map(|status| status.index)
    }

    fn put_one(self, caller: &Caller, to: Pointer<StatusFields>) -> Result {
        match self.statuses.first().filter(|_| self.has_request) {
            Some(found) => status::put(caller, to, found)?,
            None if self.is_done => status::put_empty(caller, to)?,
            None => {}
        }
        self.error.map_or(Ok(()), |error| Err(error.into()))
    }

    fn put_all(self, caller: &Caller, to: Pointer<StatusFields>) -> Result {
        status::put_all(caller, to, &self.statuses)?;
        self.error.map_or(Ok(()), |_| Err(Stop::Handled(c::ERR_IN_STATUS)))
    }
}

async fn complete(
    caller: &Caller<'_>,
    array: Pointer<handle::Request>,
    count: i32,
    mode: Mode,
) -> Result<Completed> {
    let rank = caller.rank;
    let mut list = List::read(caller, array, count)?;
    let requests = &mut list.requests[..];
    let has_request = requests.iter().any(|&request| request != Request::NULL);
    let outcome: std::result::Result<Option<Vec<Status>>, Failed> = match mode {
        Mode::WaitAll => rank.wait_all(requests).await.map(Some),
        Mode::WaitAny => rank.wait_any(requests).await.map(|found| Some(Vec::from_iter(found))),
        Mode::WaitSome => rank.wait_some(requests).await.map(Some),
        Mode::TestAll => rank.test_all(requests).await,
        Mode::TestAny => rank.test_any(requests).await.map(|found| found.map(Vec::from_iter)),
        Mode::TestSome => rank.test_some(requests).await,
        Mode::LookAtAll => rank.request_get_status_all(requests).await,
        Mode::LookAtAny => rank.request_get_status_any(requests).await,
        Mode::LookAtSome => rank.request_get_status_some(requests).await,
    };
    let mut completed = match outcome {
        Ok(found) => Completed {
            is_done: found.is_some(),
            has_request,
            statuses: found.unwrap_or_default(),
            error: None,
        },
        Err(failed) => {
            Completed { is_done: true, has_request, statuses: failed.statuses, error: Some(failed.error) }
        }
    };
    list.write_back(caller)?;
    completed.error = completed.error.or(generalized::run_due(caller, &mut completed.statuses).await?);
    match completed.error {
        // The call itself was wrong, so it has no results.
        Some(error) if completed.statuses.is_empty() => Err(error.into()),
        _ => Ok(completed),
    }
}

async fn complete_any(caller: &Caller<'_>, args: arguments::Testany, mode: Mode) -> Result {
    let completed = complete(caller, args.requests, args.count, mode).await?;
    caller.put_int(args.index, completed.first_index())?;
    caller.put_flag(args.flag, completed.is_done)?;
    completed.put_one(caller, args.status)
}

async fn complete_all(caller: &Caller<'_>, args: arguments::Testall, mode: Mode) -> Result {
    let completed = complete(caller, args.requests, args.count, mode).await?;
    caller.put_flag(args.flag, completed.is_done)?;
    completed.put_all(caller, args.statuses)
}

async fn complete_some(caller: &Caller<'_>, args: arguments::Waitsome, mode: Mode) -> Result {
    let completed = complete(caller, args.requests, args.incount, mode).await?;
    let had_no_active_request = completed.is_done && completed.statuses.is_empty();
    caller
        .put_int(args.outcount, if had_no_active_request { None } else { Some(completed.statuses.len()) })?;
    caller.put_all(args.indices, completed.statuses.iter().map(|status| status.index as i32))?;
    completed.put_all(caller, args.statuses)
}
