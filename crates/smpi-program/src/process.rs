//! What the simulator keeps for one MPI process, and for the job that it is part of.

use std::cell::{Cell, RefCell, RefMut};
use std::future::poll_fn;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::pin::Pin;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smpi_core::front_end::{FrontEnd, Parked};
use smpi_core::{Buf, Datatype, Failure, Rank};
use smpi_report::StackId;
use tempfile::TempDir;

use crate::calls::{Due, Meetings, Parameterized, State};
use crate::handles::Handles;
use crate::link::{Disconnected, Link, Received, Wait};
use crate::memory::Memory;
use crate::outside::Outside;
use crate::patience::Stall;
use crate::safety::Safety;
use crate::wire::Reply;

pub(crate) struct Process {
    pub(crate) job: Rc<Job>,
    pub(crate) index: u32,
    pub(crate) link: Rc<dyn Link>,
    pub(crate) memory: Rc<Memory>,
    /// Address zero of its memory.
    pub(crate) origin: Buf,
    pub(crate) handles: RefCell<Handles>,
    pub(crate) state: RefCell<State>,
    pub(crate) stage: Cell<Stage>,
    /// The name and stack of its latest call.
    pub(crate) latest: Cell<(&'static str, u32)>,
    pub(crate) lanes: RefCell<Vec<Lane>>,
    /// The lane whose task is running, if one is.
    pub(crate) lane_in_service: Cell<Option<usize>>,
    /// Whether a queued call is being carried out.
    pub(crate) is_behind: Cell<bool>,
    /// Whether it has the answer to the call that is still being carried out.
    pub(crate) is_ahead: Cell<bool>,
    /// Whether [`Outside`] looks out for its calls.
    pub(crate) is_watched: Cell<bool>,
    /// The reductions that wait for its next call, to have their op applied.
    pub(crate) parked_ops: RefCell<Vec<Parked>>,
    pub(crate) has_ended: Cell<bool>,
}

/// The simulator's side of one of a process's lanes.
#[derive(Default)]
pub(crate) struct Lane {
    pub(crate) server: Server,
    /// Whether a thread waits in it, and so can run a callback.
    pub(crate) is_waiting: bool,
    pub(crate) due: Vec<Due>,
}

/// The task that serves a lane.
#[derive(Default)]
pub(crate) enum Server {
    #[default]
    Vacant,
    Busy,
    /// It waits for the lane's next call, while the run goes on.
    Parked(Parked),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    Started,
    Connected,
    /// By `MPI_Init` or by a session.
    Initialized,
    /// Its sessions have ended, and it has not called `MPI_Init`.
    BetweenSessions,
    Finalized,
}

/// What the ranks of one run share.
pub(crate) struct Job {
    /// Holds the ranks' records and shared windows.
    pub(crate) folder: TempDir,
    /// The predefined datatypes that have been used, by handle.
    pub(crate) datatypes: RefCell<FxHashMap<i32, Datatype>>,
    /// The datatypes of Fortran's kinds that have been asked for.
    pub(crate) parameterized_types: RefCell<Vec<Parameterized>>,
    /// For a rank that is the first in an `MPI_File_open`, the shared pointer of that file.
    pub(crate) opening_files: RefCell<FxHashMap<i32, Rc<Cell<u64>>>>,
    pub(crate) stall: Stall,
    pub(crate) outside: Outside,
    pub(crate) meetings: Meetings,
    pub(crate) safety: Rc<RefCell<Safety>>,
    /// The first rank to fail.
    pub(crate) failure: RefCell<Option<Failure>>,
    /// The exit status of that rank, as a shell gives it, if it chose one or died of a signal.
    pub(crate) status: Cell<Option<u8>>,
    /// Whether the run was stopped before its ranks had ended.
    pub(crate) was_halted: Cell<bool>,
    /// Why the run could not be carried out.
    pub(crate) error: RefCell<Option<io::Error>>,
}

impl Process {
    pub(crate) fn new(job: &Rc<Job>, rank: &Rank, link: Rc<dyn Link>) -> Rc<Process> {
        let memory = Rc::new(Memory::new(Rc::clone(&link) as _));
        job.safety.borrow_mut().world_size = rank.size();
        FrontEnd(rank).observe(Rc::clone(&job.safety) as _);
        Rc::new(Process {
            job: Rc::clone(job),
            index: rank.index() as u32,
            link,
            origin: FrontEnd(rank).map(Rc::clone(&memory) as _),
            memory,
            handles: RefCell::default(),
            state: RefCell::default(),
            stage: Cell::new(Stage::Started),
            latest: Cell::new(("", 0)),
            lanes: RefCell::new(vec![Lane { server: Server::Busy, ..Lane::default() }]),
            lane_in_service: Cell::new(None),
            is_behind: Cell::new(false),
            is_ahead: Cell::new(false),
            is_watched: Cell::new(false),
            parked_ops: RefCell::default(),
            has_ended: Cell::new(false),
        })
    }

    pub(crate) fn lane(&self, number: usize) -> RefMut<'_, Lane> {
        let mut lanes = self.lanes.borrow_mut();
        if lanes.len() <= number {
            lanes.resize_with(number + 1, Lane::default);
        }
        RefMut::map(lanes, |lanes| &mut lanes[number])
    }

    pub(crate) fn lane_number(&self) -> usize {
        self.lane_in_service.get().unwrap_or(0)
    }

    pub(crate) fn current_lane(&self) -> RefMut<'_, Lane> {
        self.lane(self.lane_number())
    }

    pub(crate) fn waiting_lane(&self) -> Option<usize> {
        self.lanes.borrow().iter().position(|lane| lane.is_waiting)
    }

    pub(crate) fn has_parked_lane(&self) -> bool {
        self.lanes.borrow().iter().any(|lane| matches!(lane.server, Server::Parked(_)))
    }

    /// Makes `lane` the current one whenever `work` runs.
    pub(crate) fn in_lane<F: Future>(
        &self,
        lane: usize,
        mut work: Pin<&mut F>,
    ) -> impl Future<Output = F::Output> {
        poll_fn(move |context| {
            let outer = self.lane_in_service.replace(Some(lane));
            let polled = work.as_mut().poll(context);
            self.lane_in_service.set(outer);
            polled
        })
    }

    pub(crate) fn receive(&self, lane: usize, wait: Wait) -> Result<Received, Disconnected> {
        let received = self.link.receive(lane, wait)?;
        self.lane(lane).is_waiting = matches!(received, Received::Batch(_));
        Ok(received)
    }

    /// Sends the deferred writes, and then `reply`.
    pub(crate) fn send(&self, reply: Reply, words: &[i64], payload: &[&[u8]]) {
        let writes = &mut self.memory.deferred.borrow_mut().writes;
        self.current_lane().is_waiting = false;
        self.link.send(self.lane_number(), writes, reply, words, payload);
        writes.clear();
    }

    /// Notes the status with which the rank is about to fail, unless another has failed before it.
    pub(crate) fn ends_with(&self, status: i32) {
        if self.job.failure.borrow().is_none() {
            self.job.status.set(Some(status as u8));
        }
    }

    /// Notes that the rank has failed at `stack`, unless another has before it.
    pub(crate) fn fail(&self, stack: u32, message: impl Into<String>) {
        let mut failure = self.job.failure.borrow_mut();
        failure.get_or_insert_with(|| {
            Failure::new(self.index, StackId { rank: self.index, number: stack }.into(), message)
        });
    }
}

impl Job {
    pub(crate) fn new() -> io::Result<Rc<Job>> {
        let private = PermissionsExt::from_mode(0o700);
        Ok(Rc::new(Job {
            folder: tempfile::Builder::new().prefix("smpi-").permissions(private).tempdir()?,
            datatypes: RefCell::default(),
            parameterized_types: RefCell::default(),
            opening_files: RefCell::default(),
            stall: Stall::default(),
            outside: Outside::default(),
            meetings: Meetings::default(),
            safety: Rc::default(),
            failure: RefCell::default(),
            status: Cell::new(None),
            was_halted: Cell::new(false),
            error: RefCell::default(),
        }))
    }

    pub(crate) fn record_path(&self, rank: u32) -> PathBuf {
        self.folder.path().join(rank.to_string())
    }
}
