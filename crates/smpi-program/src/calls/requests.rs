//! Starting, completing and freeing requests, generalized ones among them, and reading their statuses.

use std::rc::Rc;

use smpi_core::{Error, Failed, Rank, Request, Status};

use super::status::{self, Fields};
use crate::call::{Call, Result, Stop};
use crate::codes::result_of;
use crate::constants as c;
use crate::process::Process;
use crate::serve::errand_now;
use crate::wire::Order;

pub(super) async fn call(call: &Call<'_>) -> Result {
    let rank = call.rank;
    match call.function.stem {
        "Waitall" | "Wait" | "Test" | "Waitany" | "Testany" | "Testall" | "Waitsome" | "Testsome" => {
            complete(call).await
        }
        "Start" => Ok(rank.start(call.pointee()?.1)?),
        "Startall" => Ok(rank.start_all(&List::take(call, call.count()?)?.requests)?),
        "Request_free" => call.free(|request| rank.request_free(request)),
        "Request_get_status" => {
            let found = rank.request_get_status(call.get()?).await?;
            call.put_flag(found.is_some())?;
            found.map_or(Ok(()), |found| status::put(call, &found))
        }
        "Cancel" => Ok(rank.cancel(call.pointee()?.1)?),
        "Grequest_start" => start_generalized(call),
        "Grequest_complete" => Ok(rank.grequest_complete(call.look_up_even_if_freed(call.int())?)?),
        _ => on_status(call),
    }
}

/// An array of requests in the program.
struct List {
    address: u64,
    handles: Vec<i32>,
    requests: Vec<Request>,
}

impl List {
    fn take(call: &Call, count: usize) -> Result<List> {
        let address = call.address();
        let handles = call.read_array(address, count)?;
        let requests = handles.iter().map(|&handle| call.look_up(handle)).collect::<Result<_>>()?;
        Ok(List { address, handles, requests })
    }

    /// Nulls the handles of the requests that the core has collected.
    fn give_back(mut self, call: &Call) -> Result {
        let mut has_changed = false;
        for (handle, _) in self.handles.iter_mut().zip(self.requests).filter(|pair| pair.1 == Request::NULL) {
            has_changed |= *handle != c::REQUEST_NULL;
            call.forget(std::mem::replace(handle, c::REQUEST_NULL).into());
        }
        if has_changed { call.write(self.address, &self.handles) } else { Ok(()) }
    }
}

/// The wait and test family.
async fn complete(call: &Call<'_>) -> Result {
    let (rank, (verb, which)) = (call.rank, call.function.stem.split_at("Wait".len()));
    let mut list = List::take(call, if which.is_empty() { 1 } else { call.count()? })?;
    let requests = &mut list.requests[..];
    // `None` if a test has found nothing.
    let outcome: std::result::Result<Option<Vec<Status>>, Failed> = match (verb, which) {
        ("Wait", "" | "all") => rank.wait_all(requests).await.map(Some),
        ("Wait", "any") => rank.wait_any(requests).await.map(|found| Some(Vec::from_iter(found))),
        ("Wait", _) => rank.wait_some(requests).await.map(Some),
        (_, "" | "all") => rank.test_all(requests).await,
        (_, "any") => rank.test_any(requests).await.map(|found| found.map(Vec::from_iter)),
        _ => rank.test_some(requests).await,
    };
    let (found, error) = match outcome {
        Ok(found) => (found, None),
        Err(failed) => (Some(failed.statuses), Some(failed.error)),
    };
    if found.is_some() {
        super::note_completion(call);
    }
    list.give_back(call)?;
    let statuses = found.as_deref().unwrap_or_default();
    if let Some(error) = error.filter(|_| statuses.is_empty()) {
        return Err(error.into());
    }
    match which {
        "any" => call.put_int::<usize>(statuses.first().map(|status| status.index))?,
        "some" => {
            call.put_int::<usize>(Some(statuses.len()).filter(|&count| count > 0 || found.is_none()))?;
            call.put_ints(statuses.iter().map(|status| status.index as i32))?;
        }
        _ => {}
    }
    if verb == "Test" && which != "some" {
        call.put_flag(found.is_some())?;
    }
    match which {
        "all" | "some" => status::put_all(call, statuses)
            .and(error.map_or(Ok(()), |_| Err(Stop::Handled(c::ERR_IN_STATUS)))),
        _ if found.is_none() => Ok(()),
        _ => status::put(call, &statuses.first().copied().unwrap_or_default())
            .and(error.map_or(Ok(()), |error| Err(error.into()))),
    }
}

fn start_generalized(call: &Call) -> Result {
    let (query, free, cancel, extra) = (call.word(), call.word(), call.word(), call.word());
    let run = |process: &Rc<Process>, rank: &Rank, words: &[i64]| match words[0] {
        0 => Ok(()),
        _ => {
            result_of(errand_now(rank, process, Order::Call, words, &[]).map_err(|_| Error::Other)?.words[0])
        }
    };
    let [querying, freeing, cancelling] = [(); 3].map(|()| Rc::clone(call.process));
    call.process.state.borrow_mut().has_callbacks = true;
    call.create(call.rank.grequest_start(
        move |rank, found| {
            if query == 0 {
                return Ok(());
            }
            let fields = status::encode(found);
            let returned =
                errand_now(rank, &querying, Order::Query, &[query, extra], &[bytemuck::bytes_of(&fields)]);
            let returned = returned.map_err(|_| Error::Other)?;
            *found = status::decode(
                bytemuck::try_pod_read_unaligned(&returned.payload).map_err(|_| Error::Other)?,
            );
            result_of(returned.words[0])
        },
        move |rank| run(&freeing, rank, &[free, extra]),
        move |rank, is_complete| run(&cancelling, rank, &[cancel, extra, is_complete.into()]),
    )?)
}

fn on_status(call: &Call) -> Result {
    let (rank, address) = (call.rank, call.address());
    let mut found = status::decode(call.read::<Fields>(address)?);
    match call.function.stem {
        "Test_cancelled" => return call.put_flag(found.is_cancelled),
        "Get_count" => {
            let datatype = call.get()?;
            rank.type_get_extent(datatype)?;
            return call.put_int::<usize>(found.count(datatype));
        }
        "Get_elements" => return call.put_int::<usize>(rank.get_elements(&found, call.get()?)?),
        "Get_elements_x" => {
            return call.put(
                rank.get_elements(&found, call.get()?)?.map_or(c::UNDEFINED.into(), |count| count as i64),
            );
        }
        "Status_set_cancelled" => found.is_cancelled = call.int() != 0,
        "Status_set_elements" | "Status_set_elements_x" => {
            rank.status_set_elements(&mut found, call.get()?, call.count()?)?
        }
        _ => return Err(call.unsupported("")),
    }
    call.write(address, &status::encode(&found)[..2])
}
