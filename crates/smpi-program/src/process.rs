//! What the simulator keeps for one MPI process, and for the job that it is part of.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smpi_core::front_end::FrontEnd;
use smpi_core::{Buf, Datatype, Failure, Rank};
use smpi_report::StackId;
use tempfile::TempDir;

use crate::calls::{Parameterized, State};
use crate::handles::Handles;
use crate::link::Link;
use crate::memory::Memory;
use crate::patience::Stall;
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
        })
    }

    /// Sends the deferred writes, and then `reply`.
    pub(crate) fn send(&self, reply: Reply, words: &[i64], payload: &[&[u8]]) {
        let writes = &mut self.memory.deferred.borrow_mut().writes;
        self.link.send(writes, reply, words, payload);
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
