//! The wait and test family, cancelling, and freeing a request.

use super::front_end::{Key, Notice};
use super::rank::ErrorsTo;
use super::request::Phase;
use super::{Datatype, Error, Operation, Poller, Rank, Request, RequestState, Result, World};

/// `MPI_Status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The request's position in the list that the call was given; 0 for a single request.
    pub index: usize,
    /// The sender's rank in the communicator. [`ANY_SOURCE`](crate::ANY_SOURCE) if nothing was received.
    pub source: usize,
    /// The message's tag. [`ANY_TAG`](crate::ANY_TAG) if nothing was received.
    pub tag: i32,
    /// The bytes received.
    pub bytes: usize,
    /// `MPI_Test_cancelled`.
    pub is_cancelled: bool,
    /// Set only inside a [`Failed`].
    pub error: Option<Error>,
}

/// The empty status, which a null request gives.
impl Default for Status {
    fn default() -> Self {
        super::request::Completion::EMPTY.status(0)
    }
}

impl Status {
    /// `MPI_Get_count`: the elements received, unless the bytes do not make whole ones.
    pub fn count(&self, datatype: Datatype) -> Option<usize> {
        self.bytes
            .is_multiple_of(datatype.size())
            .then(|| self.bytes.checked_div(datatype.size()).unwrap_or(0))
    }
}

/// The error of a call that completes several requests, as `MPI_ERR_IN_STATUS` is in C.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Failed {
    /// The first error.
    pub error: Error,
    /// Every request that the call collected, whether it failed or not.
    pub statuses: Vec<Status>,
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Failed { error, statuses: Vec::new() }
    }
}

impl From<Failed> for Error {
    fn from(failed: Failed) -> Self {
        failed.error
    }
}

impl AsRef<Error> for Failed {
    fn as_ref(&self) -> &Error {
        &self.error
    }
}

/// Which of the complete requests a call collects.
#[derive(Clone, Copy, PartialEq)]
enum Take {
    First,
    Complete,
    /// Every request, null and inactive ones too, but only once none is active.
    All,
}

/// A completed request is collected: a plain one is freed and its handle becomes [`Request::NULL`], and a
/// persistent one becomes inactive. Tests take simulated time, so that a loop of them lets the other ranks run.
impl Rank {
    /// `MPI_Wait`.
    #[track_caller]
    pub fn wait(&self, request: &mut Request) -> impl Future<Output = Result<Status>> {
        self.blocking_call(&"MPI_Wait", ErrorsTo::World, self.finish(request))
    }

    /// `MPI_Waitall`: a status for each request.
    #[track_caller]
    pub fn wait_all(&self, requests: &mut [Request]) -> impl Future<Output = Result<Vec<Status>, Failed>> {
        self.blocking_call(&"MPI_Waitall", ErrorsTo::World, async {
            self.state().phases(requests)?;
            requests.iter().try_for_each(|&request| self.state().await_request(request))?;
            self.suspend().await;
            let chosen = self.state().choose(requests, Take::All);
            self.collect_at(requests, chosen).await
        })
    }

    /// `MPI_Waitany`. `None`, for `MPI_UNDEFINED`, if no request is active.
    #[track_caller]
    pub fn wait_any(&self, requests: &mut [Request]) -> impl Future<Output = Result<Option<Status>, Failed>> {
        self.blocking_call(&"MPI_Waitany", ErrorsTo::World, self.finish_any(requests))
    }

    /// `MPI_Waitsome`. Empty, for `MPI_UNDEFINED`, if no request is active.
    #[track_caller]
    pub fn wait_some(&self, requests: &mut [Request]) -> impl Future<Output = Result<Vec<Status>, Failed>> {
        self.blocking_call(&"MPI_Waitsome", ErrorsTo::World, self.wait_for_one(requests, Take::Complete))
    }

    /// `MPI_Test`. `None` if the request is still active.
    #[track_caller]
    pub fn test(&self, request: &mut Request) -> impl Future<Output = Result<Option<Status>>> {
        self.blocking_call(&"MPI_Test", ErrorsTo::World, async {
            let statuses = self.poll(std::slice::from_mut(request), Take::All).await?;
            Ok(statuses.and_then(|mut statuses| statuses.pop()))
        })
    }

    /// `MPI_Testall`. `None`, with nothing collected, if any request is still active.
    #[track_caller]
    pub fn test_all(
        &self,
        requests: &mut [Request],
    ) -> impl Future<Output = Result<Option<Vec<Status>>, Failed>> {
        self.blocking_call(&"MPI_Testall", ErrorsTo::World, self.poll(requests, Take::All))
    }

    /// `MPI_Testany`. `None` if none is complete yet, and `Some(None)` if none is active.
    #[track_caller]
    pub fn test_any(
        &self,
        requests: &mut [Request],
    ) -> impl Future<Output = Result<Option<Option<Status>>, Failed>> {
        self.blocking_call(&"MPI_Testany", ErrorsTo::World, async {
            Ok(self.poll(requests, Take::First).await?.map(|mut statuses| statuses.pop()))
        })
    }

    /// `MPI_Testsome`. `None` if none is complete yet, and an empty list if none is active.
    #[track_caller]
    pub fn test_some(
        &self,
        requests: &mut [Request],
    ) -> impl Future<Output = Result<Option<Vec<Status>>, Failed>> {
        self.blocking_call(&"MPI_Testsome", ErrorsTo::World, self.poll(requests, Take::Complete))
    }

    /// `MPI_Request_get_status`: as [`Rank::test`], but it collects nothing.
    #[track_caller]
    pub fn request_get_status(&self, request: Request) -> impl Future<Output = Result<Option<Status>>> {
        self.blocking_call(&"MPI_Request_get_status", ErrorsTo::Request(request), async move {
            Ok(self.look(&[request], Take::All).await?.and_then(|mut statuses| statuses.pop()))
        })
    }

    /// `MPI_Request_get_status_all`: as [`Rank::test_all`], but it collects nothing.
    #[track_caller]
    pub fn request_get_status_all(
        &self,
        requests: &[Request],
    ) -> impl Future<Output = Result<Option<Vec<Status>>, Failed>> {
        self.blocking_call(&"MPI_Request_get_status_all", ErrorsTo::World, self.look(requests, Take::All))
    }

    /// `MPI_Request_get_status_any`: as [`Rank::request_get_status_some`], with at most one status.
    #[track_caller]
    pub fn request_get_status_any(
        &self,
        requests: &[Request],
    ) -> impl Future<Output = Result<Option<Vec<Status>>, Failed>> {
        self.blocking_call(&"MPI_Request_get_status_any", ErrorsTo::World, self.look(requests, Take::First))
    }

    /// `MPI_Request_get_status_some`: as [`Rank::test_some`], but it collects nothing.
    #[track_caller]
    pub fn request_get_status_some(
        &self,
        requests: &[Request],
    ) -> impl Future<Output = Result<Option<Vec<Status>>, Failed>> {
        self.blocking_call(
            &"MPI_Request_get_status_some",
            ErrorsTo::World,
            self.look(requests, Take::Complete),
        )
    }

    /// `MPI_Cancel`. The request must still be collected or freed; its status says whether the cancel succeeded.
    #[track_caller]
    pub fn cancel(&self, request: Request) -> Result<()> {
        self.call_unborrowed(&"MPI_Cancel", ErrorsTo::Request(request), || self.cancel_any(request))
    }

    /// `MPI_Request_free`. An active request still completes.
    #[track_caller]
    pub fn request_free(&self, request: Request) -> Result<()> {
        self.call_unborrowed(&"MPI_Request_free", ErrorsTo::Request(request), || {
            let world = self.state();
            let state = world.ledger.target(request.0).and_then(|id| world.state::<RequestState>(id));
            if state.is_some_and(|state| {
                state.operation == Operation::Collective && state.phase != Phase::Inactive
            }) {
                return Err(Error::Request);
            }
            drop(world);
            self.free_any(request)
        })
    }

    /// Waits for a request and collects it.
    pub(crate) async fn finish(&self, request: &mut Request) -> Result<Status> {
        self.state().await_request(*request)?;
        self.suspend().await;
        let status = self.collect(request, 0)?;
        status.error.map_or(Ok(status), Err)
    }

    pub(crate) async fn finish_any(&self, requests: &mut [Request]) -> Result<Option<Status>, Failed> {
        Ok(self.wait_for_one(requests, Take::First).await?.pop())
    }

    async fn wait_for_one(&self, requests: &mut [Request], take: Take) -> Result<Vec<Status>, Failed> {
        self.until_any_is_complete(requests).await?;
        self.collect_some(requests, take).await
    }

    /// Returns once one of `requests` is complete, or none is active.
    pub(crate) async fn until_any_is_complete(&self, requests: &[Request]) -> Result<()> {
        self.suspend().await;
        if !self.state().can_take(requests, Take::First)? {
            let task = self.state().block();
            requests.iter().for_each(|&request| self.state().watch(request, Some(task)));
            self.suspend().await;
            requests.iter().for_each(|&request| self.state().watch(request, None));
        }
        Ok(())
    }

    async fn poll(&self, requests: &mut [Request], take: Take) -> Result<Option<Vec<Status>>, Failed> {
        if self.is_ready(requests, take).await? {
            self.collect_some(requests, take).await.map(Some)
        } else {
            Ok(None)
        }
    }

    /// As `poll`, but leaves the requests as they are.
    async fn look(&self, requests: &[Request], take: Take) -> Result<Option<Vec<Status>>, Failed> {
        if !self.is_ready(requests, take).await? {
            return Ok(None);
        }
        let chosen = self.state().choose(requests, take);
        let status = |index: usize| {
            let stored = self.state().status_of(requests[index], index)?;
            Ok(self.query(requests[index], stored))
        };
        unless_failed(chosen.into_iter().map(status).collect::<Result<_>>()?).map(Some)
    }

    /// Pays for one test, and says whether there is something to take.
    async fn is_ready(&self, requests: &[Request], take: Take) -> Result<bool> {
        if self.state().phases(requests)?.iter().all(|&phase| phase == Phase::Inactive) {
            return Ok(true);
        }
        self.state().pause_for_test();
        self.suspend().await;
        let is_ready = self.state().can_take(requests, take)?;
        self.state().test_ended(is_ready, Poller::Program);
        self.suspend().await;
        Ok(is_ready)
    }

    /// For a call that might have returned with other requests, or none.
    async fn collect_some(&self, requests: &mut [Request], take: Take) -> Result<Vec<Status>, Failed> {
        let chosen = self.state().choose(requests, take);
        chosen.iter().for_each(|&index| self.state().notice_polled(requests[index]));
        self.collect_at(requests, chosen).await
    }

    async fn collect_at(&self, requests: &mut [Request], chosen: Vec<usize>) -> Result<Vec<Status>, Failed> {
        let collect = |index: usize| self.collect(&mut requests[index], index);
        let statuses = chosen.into_iter().map(collect).collect::<Result<Vec<_>>>()?;
        self.suspend().await;
        unless_failed(statuses)
    }
}

fn unless_failed(statuses: Vec<Status>) -> Result<Vec<Status>, Failed> {
    match statuses.iter().find_map(|status| status.error) {
        Some(error) => Err(Failed { error, statuses }),
        None => Ok(statuses),
    }
}

impl World {
    fn phases(&mut self, requests: &[Request]) -> Result<Vec<Phase>> {
        requests.iter().map(|&request| self.phase(request)).collect()
    }

    fn can_take(&mut self, requests: &[Request], take: Take) -> Result<bool> {
        let phases = self.phases(requests)?;
        Ok(!phases.contains(&Phase::Active) || (take != Take::All && phases.contains(&Phase::Complete)))
    }

    /// The positions of the requests to collect.
    fn choose(&mut self, requests: &[Request], take: Take) -> Vec<usize> {
        let chosen: Vec<_> = (0..requests.len())
            .filter(|&index| take == Take::All || self.is_complete(requests[index]))
            .collect();
        if take != Take::First || chosen.is_empty() {
            return chosen;
        }
        vec![chosen[self.schedule.as_mut().map_or(0, |schedule| schedule.pick(chosen.len()))]]
    }

    fn notice_polled(&mut self, request: Request) {
        self.notice(|world| Some(Notice::Polled(Key(world.ledger.target(request.0)?))));
    }

    fn status_of(&mut self, mut request: Request, index: usize) -> Result<Status> {
        self.notice_polled(request);
        let Some(id) = self.resolve_request(request)? else { return self.collect(&mut request, index) };
        let status = self.request(id)?.result.status(index);
        if status.error.is_some() {
            self.note_failed_request(request);
        }
        Ok(status)
    }
}
