//! The calls that the simulator cannot wait for: those of a rank that spins, and those of further threads.
//!
//! As a rule the simulated clock stands still until a rank makes its next call, which makes a run deterministic. A rank
//! that waits for another outside MPI would never make it, and nor might a thread. So the run goes on without them, and
//! takes their calls when they come. It ends only when none can come any more.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use smpi_core::Rank;
use smpi_core::front_end::{FrontEnd, Work};

use crate::child::{self, Child, TICK};
use crate::process::{Job, Process, Server, Stage};
use crate::serve;

/// The simulated clock may be this far ahead of the real one while a rank spins.
const LONGEST_LEAD: f64 = 1e-3;

#[derive(Default)]
pub(crate) struct Outside {
    /// The processes that may call at any time.
    watched: RefCell<Vec<(Rank, Weak<Process>)>>,
    /// The ranks that the run goes on without, the earliest first, and both clocks when it began to.
    absent: RefCell<Vec<(u32, f64, Instant)>>,
    /// The calls that have been answered while a process was watched.
    answers: Cell<usize>,
    /// What has made the run depend on real time, with the first rank to do it.
    causes: RefCell<BTreeMap<&'static str, u32>>,
}

impl Outside {
    pub(crate) fn note_real_time(&self, process: &Process, cause: &'static str) {
        self.causes.borrow_mut().entry(cause).or_insert(process.index);
    }

    /// For the report.
    pub(crate) fn notes(&self) -> Vec<String> {
        let note = |(cause, rank)| {
            format!(
                "rank {rank} {cause}, so the run switched to real time; times and the order of output may vary"
            )
        };
        self.causes.take().into_iter().map(note).collect()
    }

    pub(crate) fn has_absent_rank(&self) -> bool {
        !self.absent.borrow().is_empty()
    }

    fn watch(&self, rank: &Rank, process: &Rc<Process>) {
        if !process.is_watched.replace(true) {
            self.watched.borrow_mut().push((rank.clone(), Rc::downgrade(process)));
            let job = Rc::downgrade(&process.job);
            FrontEnd(rank).set_last_resort(move || last_resort(job.upgrade()?));
        }
    }

    fn watched(&self) -> Vec<(Rank, Rc<Process>)> {
        let watched = self.watched.borrow();
        watched.iter().filter_map(|(rank, process)| Some((rank.clone(), process.upgrade()?))).collect()
    }

    /// The seconds by which the simulated clock has outrun the real one since a rank went absent.
    fn lead(&self, now: f64) -> f64 {
        self.absent
            .borrow()
            .first()
            .map_or(0.0, |&(_, time, start)| now - time - start.elapsed().as_secs_f64())
    }
}

/// To be called before each answer. It looks after one watched process, each in its turn.
pub(crate) fn tend(rank: &Rank, process: &Rc<Process>) {
    let outside = &process.job.outside;
    if process.link.child().is_some_and(Child::allows_threads) {
        outside.watch(rank, process);
    }
    if outside.watched.borrow().is_empty() {
        return;
    }
    outside.answers.set(outside.answers.get() + 1);
    // Or a time limit on an absent rank's message would run out at once.
    while let lead = outside.lead(rank.time())
        && lead > LONGEST_LEAD
    {
        let watched = outside.watched();
        wait_for_call(&watched, Duration::from_secs_f64(lead.min(TICK.as_secs_f64())));
        watched.iter().for_each(|(rank, process)| dispatch(rank, process));
    }
    let (rank, process) = {
        let watched = outside.watched.borrow();
        watched[outside.answers.get() % watched.len()].clone()
    };
    if let Some(process) = process.upgrade()
        && let Some(child) = process.link.child()
        && (child.lane_count() > 1 || process.has_parked_lane())
    {
        child::wait_for_any(&[child], Duration::ZERO, || false);
        dispatch(&rank, &process);
    }
}

/// Lets the run go on until the current lane has a call, or its process has ended.
pub(crate) async fn until_next_call(rank: &Rank, process: &Rc<Process>) {
    let front_end = FrontEnd(rank);
    let outside = &process.job.outside;
    outside.watch(rank, process);
    let before = (outside.answers.get(), rank.time());
    let is_threaded = process.link.child().is_some_and(|child| child.lane_count() > 1);
    if !is_threaded {
        outside.absent.borrow_mut().push((process.index, rank.time(), Instant::now()));
    }
    let outer = front_end.enter(&"a wait outside MPI, after this call", process.latest.get().1);
    process.current_lane().server = Server::Parked(front_end.park());
    front_end.settle().await;
    front_end.leave(outer);
    if !is_threaded && before != (outside.answers.get(), rank.time()) {
        outside.note_real_time(process, "stayed outside MPI for long, perhaps to wait for another");
    }
}

/// The process makes no more calls.
pub(crate) fn forget(rank: &Rank, process: &Rc<Process>) {
    if process.is_watched.replace(false) {
        let watched = &process.job.outside.watched;
        watched.borrow_mut().retain(|(_, other)| other.as_ptr() != Rc::as_ptr(process));
        let lanes = process.lanes.borrow().len();
        (0..lanes).for_each(|lane| unpark(rank, process, lane));
    }
}

/// Nothing can happen in the simulation, so it waits until a call comes, or none can.
fn last_resort(job: Rc<Job>) -> Option<Work> {
    let watched = job.outside.watched();
    let mut earlier = None;
    let mut is_hopeless = watched.is_empty();
    let mut next_look = Instant::now() + TICK;
    while !has_call(&watched) {
        if is_hopeless {
            return None;
        }
        wait_for_call(&watched, TICK);
        if Instant::now() >= next_look {
            // Twice, with no time spent in between, since one thread may wake another while they are looked at.
            let time_if_asleep = |(_, process): &(Rank, Rc<Process>)| {
                process.link.child().filter(|child| child.is_asleep()).and(process.link.cpu_time())
            };
            let times: Option<Vec<_>> = watched.iter().map(time_if_asleep).collect();
            is_hopeless = times.is_some() && times == earlier;
            earlier = times;
            next_look = Instant::now() + TICK;
        }
    }
    Some(Box::pin(async move { watched.iter().for_each(|(rank, process)| dispatch(rank, process)) }))
}

fn has_call(watched: &[(Rank, Rc<Process>)]) -> bool {
    watched.iter().any(|(_, process)| !lanes_to_serve(process).is_empty())
}

fn wait_for_call(watched: &[(Rank, Rc<Process>)], longest: Duration) {
    let children = Vec::from_iter(watched.iter().filter_map(|(_, process)| process.link.child()));
    child::wait_for_any(&children, longest, || has_call(watched));
}

/// The lanes that have news, and no task that is about to see it.
fn lanes_to_serve(process: &Process) -> Vec<usize> {
    let Some(child) = process.link.child() else { return Vec::new() };
    let is_over = child.is_over();
    let needs_task = |&number: &usize| {
        let lane = process.lane(number);
        let has_calls = child.has_calls(number);
        match lane.server {
            Server::Busy => false,
            Server::Parked(_) => has_calls || is_over,
            Server::Vacant => has_calls,
        }
    };
    let mut lanes = Vec::from_iter((0..child.lane_count()).filter(needs_task));
    // Its tasks may all be blocked, and so need another to report its end.
    if lanes.is_empty() && is_over && process.stage.get() == Stage::Initialized {
        lanes.extend(
            Some(child.lane_count()).filter(|&spare| matches!(process.lane(spare).server, Server::Vacant)),
        );
    }
    lanes
}

/// Gives each lane that has news a task.
pub(crate) fn dispatch(rank: &Rank, process: &Rc<Process>) {
    for lane in lanes_to_serve(process) {
        if matches!(process.lane(lane).server, Server::Vacant) {
            process.lane(lane).server = Server::Busy;
            FrontEnd(rank).spawn(Box::pin(serve::further_thread(rank.clone(), Rc::clone(process), lane)));
        } else {
            unpark(rank, process, lane);
        }
    }
}

fn unpark(rank: &Rank, process: &Process, lane: usize) {
    let server = &mut process.lane(lane).server;
    if matches!(server, Server::Parked(_))
        && let Server::Parked(task) = std::mem::replace(server, Server::Busy)
    {
        process.job.outside.absent.borrow_mut().retain(|absent| absent.0 != process.index);
        FrontEnd(rank).unpark(task);
    }
}
