//! The sweep as data, for a driver on a real MPI: each rank's arguments, and its buffers before and after the call.

use std::cell::RefCell;

use smpi_core::{Sim, SimError};

use super::super::area::{Area, Contents};
use super::super::operation::Operation::{self, *};
use super::super::point::{
    Arrival, Buffers, Calls, Choices, Communicator, Counts, Element, Placement, Point, Reduction,
};
use super::super::{Subject, grid};
use super::{Call, Step};
use crate::Grid;
use crate::scenario::MANY_STEPS;

/// A real MPI needs memory even for a call without payloads.
const MOST_BYTES: usize = 20 << 20;
/// Each with the number of rows of [`crossings`] that it gets.
const CROSSED_COUNTS: [(usize, usize); 5] = [(0, 6), (3, 6), (1100, 6), (20_000, 6), (300_000, 2)];
const MOST_COMPARED: usize = 1100;

/// The sweep of one blocking MPI function, and of its non-blocking and persistent forms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sweep {
    operation: Operation,
    /// `MPI_Reduce_scatter_block`, which has the calls with equal counts.
    is_block: bool,
}

/// One run of a [`Sweep`].
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    operation: Operation,
    point: Point,
}

/// One rank's part of one call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlannedCall {
    /// In the call's communicator.
    pub root: usize,
    /// The side of `sendbuf`.
    pub send: Side,
    /// The side of `recvbuf`, or a broadcast's one buffer.
    pub receive: Side,
}

/// One buffer argument, with its counts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Side {
    /// Whether `MPI_IN_PLACE` is passed for it.
    pub is_in_place: bool,
    /// The memory, if any is passed.
    pub contents: Contents,
    /// How many words from the start of the memory the standard defines after the call.
    pub defined_words: usize,
}

impl Sweep {
    /// One for each collective.
    pub fn all() -> Vec<Sweep> {
        let plain = Operation::ALL.iter().map(|&operation| Sweep { operation, is_block: false });
        plain.chain([Sweep { operation: ReduceScatter, is_block: true }]).collect()
    }

    /// The function's name in lower case, such as `bcast`.
    pub fn name(self) -> String {
        self.operation.name() + if self.is_block { "_block" } else { "" }
    }

    /// Whether the simulator has its cases under `coll/`, and not under `burst/`.
    pub fn has_choice(self) -> bool {
        self.operation.has_choice()
    }

    /// Its runs on jobs of these sizes, smallest first, without the choices that only a simulator can make.
    pub fn plans(self, grid: Grid, sizes: &[usize]) -> Vec<Plan> {
        let subject = Subject { operation: self.operation, is_blocking: true, algorithm: None };
        let mut points = grid::points(subject, grid);
        points.extend(
            sizes.iter().flat_map(|&ranks| crossings(ranks)).map(|it| it.for_operation(self.operation)),
        );
        let mut plans = Vec::new();
        for mut point in points {
            let choices = &mut point.choices;
            (choices.placement, choices.arrival, point.seed) =
                (Placement::OnePerHost, Arrival::Together, None);
            // The standard has predefined ops only for predefined datatypes.
            if self.operation.reduces() && choices.element != Element::Word {
                choices.op = choices.op.max(Reduction::User);
            }
            if self.is_block {
                choices.counts = Counts::Equal;
            }
            if point.steps != MANY_STEPS {
                point.steps = 1;
            }
            plans.push(Plan { operation: self.operation, point });
        }
        plans.retain(|plan| sizes.contains(&plan.ranks()) && plan.bytes() <= MOST_BYTES);
        plans.sort_by_cached_key(|plan| plan.point.order());
        plans.dedup_by_key(|plan| plan.point);
        plans
    }
}

/// A real MPI declares no thresholds. So each root is taken, and each size meets the main choices, also all at once.
fn crossings(ranks: usize) -> Vec<Point> {
    let plain = Choices::default();
    let in_place = Choices { buffers: Buffers::InPlace, ..plain };
    let holes =
        Choices { element: Element::Holes, op: Reduction::NonCommutative, counts: Counts::Uneven, ..plain };
    let rows = [
        (0, plain),
        (ranks - 1, Choices { element: Element::Holes, op: Reduction::User, ..in_place }),
        (0, in_place),
        (ranks - 1, in_place),
        (ranks - 1, Choices { op: Reduction::User, ..plain }),
        (ranks / 2, holes),
    ];
    let mut points = Vec::from_iter((0..ranks).map(|root| Point { root, ..Point::plain(ranks, 1) }));
    for (count, most_rows) in CROSSED_COUNTS {
        let plain = Point { has_payloads: count <= MOST_COMPARED, ..Point::plain(ranks, count) };
        points.extend(rows.iter().take(most_rows).map(|&(root, choices)| Point { root, choices, ..plain }));
    }
    points
}

impl Plan {
    /// The name of its run.
    pub fn name(self) -> String {
        self.point.name(self.operation)
    }

    /// The size of its job.
    pub fn ranks(self) -> usize {
        self.point.world_ranks()
    }

    /// The names of its choices that are not the plain one.
    pub fn choices(self) -> Vec<&'static str> {
        self.point.choices.names()
    }

    /// Whether its elements are plain words.
    pub fn is_of_words(self) -> bool {
        self.point.choices.element == Element::Word
    }

    /// Whether it is the plain call of the fewest elements that move data.
    pub fn is_plainest(self) -> bool {
        self.point == Point::plain(self.point.ranks, 1).for_operation(self.operation)
    }

    /// Whether it makes no communicator.
    pub fn is_on_world(self) -> bool {
        self.point.choices.comm == Communicator::World
    }

    /// Whether it is one of the few that are repeated many times.
    pub fn is_long(self) -> bool {
        self.point.steps > 1
    }

    /// About how many bytes all ranks receive in one call.
    pub fn bytes(self) -> usize {
        let Point { ranks, count, choices, .. } = self.point;
        let has_blocks = self.operation.gathers() || self.operation.scatters();
        count * choices.element.bytes() * ranks * if has_blocks { ranks } else { 1 }
    }

    /// The calls of each world rank. They are set up on the simulator, by the code that its own sweep runs.
    pub fn calls(self) -> Result<Vec<Vec<PlannedCall>>, SimError> {
        let subject = Subject { operation: self.operation, is_blocking: true, algorithm: None };
        let by_rank = RefCell::new(vec![Vec::new(); self.ranks()]);
        let call_count = if self.point.choices.calls == Calls::Two { 2 } else { 1 };
        let outcome = Sim::new().ranks(self.ranks()).run(async |rank| {
            let step = Step::set_up(rank, subject, self.point).await?;
            let plan = |index| step.plan(&step.prepare((self.point.root + index) % step.size, index));
            by_rank.borrow_mut()[rank.index()] = (0..call_count).map(plan).collect();
            step.free_handles()
        });
        outcome.map(|_| by_rank.into_inner())
    }
}

impl Step<'_> {
    /// The arguments as `invoke` passes them.
    fn plan(&self, call: &Call) -> PlannedCall {
        let operation = self.subject.operation;
        let side = |area: &Area, is_in_place| {
            let contents = area.contents(operation == Alltoallw);
            Side { is_in_place, defined_words: contents.after.len(), contents }
        };
        let (send, mut receive) = match operation {
            Bcast => (side(&call.input, false), side(&call.output, false)),
            Scatter | Scatterv => (side(&call.input, false), side(&call.output, call.is_in_place)),
            ReduceScatter if call.is_in_place => {
                let defined_words = call.input.words_up_to(self.count(self.rank, self.rank));
                (side(&call.input, true), Side { defined_words, ..side(&call.input, false) })
            }
            _ => (side(&call.input, call.is_in_place), side(&call.output, false)),
        };
        if operation == Exscan && self.rank == 0 {
            receive.defined_words = 0;
        }
        PlannedCall { root: call.root, send, receive }
    }
}
