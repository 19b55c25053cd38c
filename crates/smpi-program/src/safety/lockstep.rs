//! The ranks' waits, played again as if no send were buffered and every collective synchronised.
//!
//! This second run trails the real one. Where its ranks wait for each other in a cycle, an MPI could deadlock. One of them
//! has really gone on too early, and is then let go here too.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smpi_core::front_end::CollectiveIdentity;
use smpi_core::{Cause, Label};
use smpi_report::Note;

use super::{Call, Tally, note};

/// When a rank trails by so many waits, the older half must end.
const MOST_WAITS: usize = 256;
/// Up to here a rank catches up by itself, with no search through the others.
const USUAL_WAITS: usize = 4;
const MOST_NAMED_WAITS: usize = 4;

#[derive(Default)]
pub(super) struct Lockstep {
    ranks: Vec<Progress>,
    /// The collectives that not all members have begun.
    meetings: FxHashMap<CollectiveIdentity, Rc<Meeting>>,
    points: u64,
    cycles: Tally,
}

/// A call that has begun an operation.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) call: Call,
    /// How many waits its rank had before it.
    waits: u64,
    /// Its place in the real run.
    order: u64,
}

struct Wait {
    /// The call that began the operation.
    call: Call,
    need: Need,
    /// False if the rank might have done something else in the meantime.
    is_sure: bool,
    history: History,
}

#[derive(Clone, Copy, Default)]
struct History {
    /// How many blocking collectives of the whole job the rank has begun.
    phase: u64,
    /// The phase of its latest poll.
    polled: Option<u64>,
}

#[derive(Clone)]
pub(super) enum Need {
    Post(Point),
    /// One that is yet to be posted.
    Receive {
        by: u32,
    },
    Members(Rc<Meeting>),
}

pub(super) struct Meeting {
    missing: Cell<usize>,
    /// Those that have not been seen to be reached.
    arrivals: RefCell<Vec<Point>>,
}

#[derive(Default)]
struct Progress {
    passed: u64,
    waits: VecDeque<Wait>,
    history: History,
    /// Whether the search in progress has come through it.
    is_on_path: bool,
}

enum Blocker {
    None,
    Point(Point),
    /// The real run has not come so far.
    Unknown,
}

impl Point {
    pub(super) fn rank(self) -> u32 {
        self.call.1.rank
    }

    pub(super) fn is_before(self, other: Point) -> bool {
        self.order < other.order
    }
}

impl Lockstep {
    /// Where the rank that makes `call` is now.
    pub(super) fn point(&mut self, call: Call) -> Point {
        self.points += 1;
        Point { call, waits: self.count(call.1.rank), order: self.points }
    }

    pub(super) fn join(&mut self, collective: CollectiveIdentity, arrival: Point) -> Need {
        let new =
            || Rc::new(Meeting { missing: Cell::new(collective.members), arrivals: RefCell::default() });
        let meeting = Rc::clone(self.meetings.entry(collective).or_insert_with(new));
        if !self.is_reached(arrival) {
            meeting.arrivals.borrow_mut().push(arrival);
        }
        meeting.missing.update(|missing| missing - 1);
        if meeting.missing.get() == 0 {
            self.meetings.remove(&collective);
        }
        Need::Members(meeting)
    }

    pub(super) fn end_phase(&mut self, rank: u32) {
        self.progress(rank).history.phase += 1;
    }

    pub(super) fn note_poll(&mut self, rank: u32) {
        let history = &mut self.progress(rank).history;
        history.polled = Some(history.phase);
    }

    /// Adds a wait, and returns its number.
    pub(super) fn add(&mut self, call: Call, need: Need, is_sure: bool) -> u64 {
        let rank = call.1.rank;
        let number = self.count(rank);
        let Progress { waits, history, .. } = self.progress(rank);
        waits.push_back(Wait { call, need, is_sure, history: *history });
        while !self.progress(rank).waits.is_empty() && matches!(self.blocker(rank), Blocker::None) {
            self.pass(rank);
        }
        let behind = self.progress(rank).waits.len();
        if behind >= MOST_WAITS {
            self.reach(Point { call, waits: number - MOST_WAITS as u64 / 2, order: 0 }, true);
        } else if behind >= USUAL_WAITS && behind.is_power_of_two() {
            self.reach(Point { call, waits: number, order: 0 }, false);
        }
        number
    }

    /// Gives a send's wait the receive that has come since.
    pub(super) fn settle(&mut self, rank: u32, number: u64, receive: Point) {
        let Progress { passed, waits, .. } = self.progress(rank);
        if let Some(wait) = number.checked_sub(*passed).and_then(|index| waits.get_mut(index as usize)) {
            wait.need = Need::Post(receive);
        }
    }

    pub(super) fn finish(mut self) -> Tally {
        for rank in 0..self.ranks.len() as u32 {
            if let Some(&Wait { call, .. }) = self.progress(rank).waits.back() {
                self.reach(Point { call, waits: self.count(rank), order: 0 }, true);
            }
        }
        self.cycles
    }

    fn progress(&mut self, rank: u32) -> &mut Progress {
        if self.ranks.len() <= rank as usize {
            self.ranks.resize_with(rank as usize + 1, Progress::default);
        }
        &mut self.ranks[rank as usize]
    }

    fn count(&self, rank: u32) -> u64 {
        self.ranks.get(rank as usize).map_or(0, |it| it.passed + it.waits.len() as u64)
    }

    fn is_reached(&self, point: Point) -> bool {
        self.ranks.get(point.rank() as usize).map_or(0, |it| it.passed) >= point.waits
    }

    fn oldest(&self, rank: u32) -> &Wait {
        &self.ranks[rank as usize].waits[0]
    }

    fn pass(&mut self, rank: u32) {
        let progress = self.progress(rank);
        progress.waits.pop_front();
        progress.passed += 1;
    }

    /// What the rank's oldest wait still needs.
    fn blocker(&self, rank: u32) -> Blocker {
        match &self.oldest(rank).need {
            &Need::Post(point) if self.is_reached(point) => Blocker::None,
            &Need::Post(point) => Blocker::Point(point),
            Need::Receive { .. } => Blocker::Unknown,
            Need::Members(meeting) => {
                let mut arrivals = meeting.arrivals.borrow_mut();
                while arrivals.pop_if(|&mut arrival| self.is_reached(arrival)).is_some() {}
                let otherwise = if meeting.missing.get() == 0 { Blocker::None } else { Blocker::Unknown };
                arrivals.last().map_or(otherwise, |&arrival| Blocker::Point(arrival))
            }
        }
    }

    /// As `blocker`, where what is unknown cannot be waited for. A receive to come follows all waits that its rank has had.
    fn known_blocker(&self, rank: u32) -> Option<Point> {
        match (self.blocker(rank), &self.oldest(rank).need) {
            (Blocker::Point(point), _) => Some(point),
            (_, &Need::Receive { by }) => {
                let call = self.ranks.get(by as usize)?.waits.back()?.call;
                Some(Point { call, waits: self.count(by), order: u64::MAX })
            }
            _ => None,
        }
    }

    /// Runs on until `goal`, depth first through all that it needs. Unless it `must`, only as far as is known.
    fn reach(&mut self, goal: Point, must: bool) {
        let mut path = vec![goal];
        while let Some(&goal) = path.last() {
            let is_reached = self.is_reached(goal);
            self.progress(goal.rank()).is_on_path = !is_reached;
            if is_reached {
                path.pop();
                continue;
            }
            if !must && matches!(self.blocker(goal.rank()), Blocker::Unknown) {
                return path.into_iter().for_each(|it| self.progress(it.rank()).is_on_path = false);
            }
            match self.known_blocker(goal.rank()) {
                None => self.pass(goal.rank()),
                Some(next) if !self.progress(next.rank()).is_on_path => path.push(next),
                Some(next) => {
                    let start = path.iter().rposition(|it| it.rank() == next.rank()).unwrap_or(0);
                    let cycle = [&[next], &path[start + 1..]].concat();
                    let culprit = start + self.break_cycle(&cycle);
                    path.drain(culprit + 1..).for_each(|it| self.progress(it.rank()).is_on_path = false);
                }
            }
        }
    }

    /// The rank of each point waits for the next point. Lets one go on, and returns its position.
    fn break_cycle(&mut self, cycle: &[Point]) -> usize {
        let wait = |position: usize| self.oldest(cycle[position % cycle.len()].rank());
        let positions = 0..cycle.len();
        let unreceived = positions.clone().find(|&it| matches!(wait(it).need, Need::Receive { .. }));
        // The earliest point came before the one that its rank should have waited for.
        let culprit = unreceived.or(positions.clone().min_by_key(|&it| cycle[it].order)).unwrap_or(0);
        // With no buffers a polling loop lasts longer, and may receive what it has now left for later.
        let may_be_served = |position: usize| {
            !matches!(wait(position).need, Need::Members(_))
                && wait(position + 1).history.polled >= Some(wait(position).history.phase)
        };
        if positions.clone().all(|position| wait(position).is_sure && !may_be_served(position)) {
            let mut others = Vec::<Call>::new();
            for call in (culprit + 1..culprit + cycle.len()).map(|position| wait(position).call) {
                if others.len() < MOST_NAMED_WAITS && others.iter().all(|it| it.1.number != call.1.number) {
                    others.push(call);
                }
            }
            let Wait { call, need, .. } = wait(culprit);
            let (call, need) = (*call, need.clone());
            self.cycles.add(call, || describe(&need, cycle[(culprit + 1) % cycle.len()], others));
        }
        self.pass(cycle[culprit].rank());
        culprit
    }
}

/// `needed` is the call that a wait with `need` did not wait for, and `others` hold that up.
fn describe(need: &Need, needed: Point, others: Vec<Call>) -> (Cause, &'static str, Vec<Note>) {
    let (message, help) = match need {
        Need::Members(_) => (
            "deadlocks if this collective synchronises",
            "any collective may wait for all its ranks; change the order of the calls",
        ),
        _ => (
            "deadlocks unless this send is buffered",
            "post the receive first, or use MPI_Sendrecv, or MPI_Isend with a later wait",
        ),
    };
    let against = (!matches!(need, Need::Receive { .. }))
        .then(|| note(Label::Against, needed.call, ", which comes too late"));
    let waits = others.into_iter().map(|call| note(Label::Waits, call, ", which would block too"));
    let notes = against.into_iter().chain(waits).chain([Note::new(Label::Help, None, help)]);
    (Cause::Unsafe, message, notes.collect())
}
