//! Generalized requests: operations that the program carries out and completes itself.

use std::rc::Rc;

use super::rank::ErrorsTo;
use super::request::Phase;
use super::{Buf, Error, Operation, Rank, Request, Result, Status, World};
use crate::ledger::{Holder, ObjectId};

/// Kept by the program's handle, which still names the request after `MPI_Request_free`.
#[derive(Clone)]
pub(super) struct Generalized {
    id: ObjectId,
    query: Rc<Query>,
    free: Rc<Free>,
    cancel: Rc<Cancel>,
}

type Query = dyn Fn(&Rank, &mut Status) -> Result<()>;
type Free = dyn Fn(&Rank) -> Result<()>;
type Cancel = dyn Fn(&Rank, bool) -> Result<()>;

impl Rank {
    /// `MPI_Grequest_start`. The callbacks may make MPI calls that cannot block.
    ///
    /// `query` fills in the status. `free` runs once, when the request is both complete and collected or freed.
    /// `cancel` is told whether the request is complete.
    #[track_caller]
    pub fn grequest_start(
        &self,
        query: impl Fn(&Rank, &mut Status) -> Result<()> + 'static,
        free: impl Fn(&Rank) -> Result<()> + 'static,
        cancel: impl Fn(&Rank, bool) -> Result<()> + 'static,
    ) -> Result<Request> {
        self.call_unborrowed(&"MPI_Grequest_start", ErrorsTo::World, || {
            let comm = self.world();
            let (request, id) = self.state().create_request(
                Operation::Generalized,
                Buf::NULL,
                None,
                comm,
                Holder::Program,
            )?;
            let (query, free, cancel) = (Rc::new(query), Rc::new(free), Rc::new(cancel));
            self.state().generalized.insert(request, Generalized { id, query, free, cancel });
            Ok(request)
        })
    }

    /// `MPI_Grequest_complete`. The request may have been given to [`Rank::request_free`] already.
    #[track_caller]
    pub fn grequest_complete(&self, request: Request) -> Result<()> {
        self.call_unborrowed(&"MPI_Grequest_complete", ErrorsTo::World, || {
            let Some(generalized) = self.generalized(request).filter(|found| self.is_active(found)) else {
                return self.state().resolve_request(request).and(Err(Error::Request));
            };
            self.state().complete_with(generalized.id, Ok(()));
            self.free_if_ended(request, &generalized)
        })
    }

    /// Collects a request of any sort.
    #[inline]
    pub(super) fn collect(&self, request: &mut Request, index: usize) -> Result<Status> {
        let mut world = self.state();
        if world.generalized.is_empty() {
            return world.collect(request, index);
        }
        drop(world);
        self.collect_with_callbacks(request, index)
    }

    /// Lets the program fill in `status`, if the request is a generalized one.
    pub(super) fn query(&self, request: Request, mut status: Status) -> Status {
        let Some(generalized) = self.generalized(request) else { return status };
        let index = status.index;
        let error = self.without_blocking(|| (generalized.query)(self, &mut status)).err();
        Status { index, error, ..status }
    }

    pub(super) fn cancel_any(&self, request: Request) -> Result<()> {
        let Some(generalized) = self.generalized(request) else { return self.state().cancel(request) };
        self.state().resolve_request(request)?;
        let is_complete = !self.is_active(&generalized);
        self.without_blocking(|| (generalized.cancel)(self, is_complete))
    }

    pub(super) fn free_any(&self, request: Request) -> Result<()> {
        self.state().free_request(request)?;
        self.generalized(request).map_or(Ok(()), |generalized| self.free_if_ended(request, &generalized))
    }

    #[cold]
    fn collect_with_callbacks(&self, request: &mut Request, index: usize) -> Result<Status> {
        let handle = *request;
        let collected = self.state().collect(request, index)?;
        let status = self.query(handle, collected);
        let freed = self.generalized(handle).map_or(Ok(()), |found| self.free_if_ended(handle, &found));
        Ok(Status { error: status.error.or(freed.err()), ..status })
    }

    fn free_if_ended(&self, request: Request, generalized: &Generalized) -> Result<()> {
        if self.state().request(generalized.id).is_ok() {
            return Ok(());
        }
        self.state().generalized.remove(&request);
        self.without_blocking(|| (generalized.free)(self))
    }

    fn generalized(&self, request: Request) -> Option<Generalized> {
        self.state().generalized.get(&request).cloned()
    }

    fn is_active(&self, generalized: &Generalized) -> bool {
        self.state().request(generalized.id).is_ok_and(|request| request.phase == Phase::Active)
    }
}

impl World {
    /// Lets go of the callbacks of requests that never ended.
    pub(crate) fn retire_generalized(&mut self) {
        let generalized = std::mem::take(&mut self.generalized);
        self.drop_later(generalized);
    }
}
