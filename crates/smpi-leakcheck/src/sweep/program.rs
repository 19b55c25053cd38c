//! The program behind every point of a sweep: set up, call, free at once, and compare.

pub(super) mod plan;

use std::cell::Cell;

use smpi_core::collective::Blocks;
use smpi_core::{Buf, Comm, Op, Outcome, Rank, Request, Result, Sim, SimError};

use super::Subject;
use super::area::{Area, Shape};
use super::operation::Operation::*;
use super::operation::Source;
use super::point::{Arrival, Buffers, Calls, Communicator, Counts, OffRoot, Point, Reduction};
use crate::Expect;

/// Long against a small message, and against a probe.
const ARRIVAL_GAP: f64 = 7e-4;

pub(super) fn run(
    sim: Sim<'_>,
    subject: Subject,
    point: Point,
    expect: &Expect,
) -> Result<Outcome, SimError> {
    let ranks = point.world_ranks();
    let hosts = (0..ranks).map(|rank| point.choices.placement.host(rank)).collect();
    let arrivals = [Cell::new(0), Cell::new(0)];
    let sim =
        point.seed.into_iter().fold(sim.ranks(ranks).hosts(hosts).payloads(point.has_payloads), Sim::seed);
    sim.run(async |rank| {
        let arrivals = &arrivals[usize::from(rank.index() >= point.ranks)];
        for step in 0..point.steps {
            Step::set_up(rank, subject, point).await?.run(step, arrivals, expect).await?;
            rank.checkpoint().await;
        }
        Ok(())
    })
}

/// One rank's handles for one step.
struct Step<'a> {
    process: &'a Rank,
    subject: Subject,
    point: Point,
    comm: Comm,
    rank: usize,
    size: usize,
    shape: Shape,
    op: Op,
}

/// The two sides of one call. A side that is absent is passed as null, or as `MPI_IN_PLACE`.
struct Call {
    root: usize,
    is_in_place: bool,
    input: Area,
    output: Area,
}

impl<'a> Step<'a> {
    async fn set_up(process: &'a Rank, subject: Subject, point: Point) -> Result<Step<'a>> {
        let (world, index) = (process.world(), process.index());
        let comm = match point.choices.comm {
            Communicator::World => world,
            Communicator::Dup => process.comm_dup(world).await?,
            Communicator::Split => {
                let colour = u32::from(index >= point.ranks);
                process.comm_split(world, Some(colour), -(index as i32)).await?.unwrap_or(Comm::NULL)
            }
        };
        let op = match point.choices.op {
            Reduction::Sum => Op::SUM,
            reduction => {
                process.op_create(reduction == Reduction::User, move |left: &[u32], right: &mut [u32]| {
                    left.iter().zip(right).for_each(|(left, right)| *right = reduction.apply(*left, *right));
                })?
            }
        };
        let (rank, size) = (process.comm_rank(comm)?, process.comm_size(comm)?);
        Ok(Step {
            process,
            subject,
            point,
            comm,
            rank,
            size,
            shape: point.choices.element.shape(process)?,
            op,
        })
    }

    async fn run(&self, step: usize, arrivals: &Cell<usize>, expect: &Expect) -> Result<()> {
        let place_in_line = match self.point.choices.arrival {
            Arrival::Together => 0,
            Arrival::LowFirst => self.rank,
            Arrival::HighFirst => self.size - 1 - self.rank,
        };
        self.process.sleep(place_in_line as f64 * ARRIVAL_GAP).await;

        let call_count = if self.point.choices.calls == Calls::Two { 2 } else { 1 };
        let (mut calls, mut requests) = (Vec::new(), Vec::new());
        // Every rank arrives once for each call, so none may leave a barrier before the count is this.
        let check_barrier = |calls_made: usize| {
            let is_early = arrivals.get() < (step * call_count + calls_made) * self.size;
            expect.that(
                self.subject.operation != Barrier || !is_early,
                "no rank leaves a barrier before all enter",
            );
        };
        for index in 0..call_count {
            let call = self.prepare((self.point.root + index) % self.size, index);
            arrivals.set(arrivals.get() + 1);
            requests.push(self.invoke(&call).await?);
            if self.subject.is_blocking {
                check_barrier(index + 1);
                self.compare(&call, expect);
            }
            calls.push(call);
        }
        // The earliest legal moment: detached sends, or the whole operation, may still be under way.
        self.free_handles()?;
        if !self.subject.is_blocking {
            self.process.wait_all(&mut requests).await?;
            check_barrier(call_count);
            calls.iter().for_each(|call| self.compare(call, expect));
        }
        Ok(())
    }

    /// The elements that rank `from` has for rank `to`.
    fn count(&self, from: usize, to: usize) -> usize {
        let Point { count, choices, .. } = self.point;
        let operation = self.subject.operation;
        let which = match (operation.gathers(), operation.scatters()) {
            _ if choices.counts == Counts::Equal => 0,
            // In place, both directions of a pair share a block.
            (true, true) if choices.buffers == Buffers::InPlace => from + to,
            (true, true) => from + 2 * to,
            (true, false) => from,
            (false, _) => to,
        };
        [count, count + 1, 0, count / 2, count][which % 5]
    }

    /// Fills both sides as they are before the call, then paints the output that is expected after it.
    fn prepare(&self, root: usize, call: usize) -> Call {
        let (operation, choices, rank) = (self.subject.operation, self.point.choices, self.rank);
        let side = |has_blocks: bool, count: &dyn Fn(usize) -> usize| {
            let counts = if has_blocks { (0..self.size).map(count).collect() } else { vec![count(rank)] };
            let area = Area::new(self.shape, counts, has_blocks && choices.counts == Counts::Scattered);
            if self.point.has_payloads { area.with_guards() } else { area }
        };
        let mut input = side(operation.scatters(), &|peer| self.count(rank, peer));
        let mut output = side(operation.gathers(), &|peer| self.count(peer, rank));
        let (has_input, has_output) = (operation.has_input(rank, root), operation.has_output(rank, root));
        let is_in_place = match operation {
            Bcast => rank == root,
            _ => choices.buffers == Buffers::InPlace && (rank == root || !operation.has_root()),
        };

        if !self.point.has_payloads {
            return Call { root, is_in_place, input, output };
        }

        // In place, a collective that only scatters works in its input, and the others in their output.
        let works_in_input = is_in_place && operation.scatters() && !operation.gathers();
        let works_in_output = is_in_place && !works_in_input;
        for block in (0..input.block_count()).filter(|_| has_input) {
            let value = |word| value(call, rank, block, word);
            match works_in_output {
                true if operation.gathers() && !operation.scatters() => output.paint(rank, value),
                true => output.paint(block, value),
                false => input.paint(block, value),
            }
        }
        let is_passed = |matters: bool| matters || choices.off_root == OffRoot::Sentinels;
        if is_passed(has_input) && !works_in_output {
            input.allocate(self.process);
        }
        if is_passed(has_output || works_in_output) && !works_in_input {
            output.allocate(self.process);
        }

        for block in (0..output.block_count()).filter(|_| has_output) {
            let Source { ranks, block: theirs } = operation.source(block, rank, root, self.size);
            let result = |word| {
                let operands = ranks.clone().map(|from| value(call, from, theirs, word));
                operands.reduce(|left, right| choices.op.apply(left, right)).unwrap_or_default()
            };
            match works_in_input && operation.reduces() {
                true => input.paint_at((self.count(rank, rank), 0), result),
                false => output.paint(block, result),
            }
        }
        Call { root, is_in_place, input, output }
    }

    async fn invoke(&self, Call { root, is_in_place, input, output }: &Call) -> Result<Request> {
        let (mpi, op, root) = (self.process, self.op, *root);
        macro_rules! call {
            ($blocking:ident, $immediate:ident $(, $argument:expr)*) => {
                match self.subject.is_blocking {
                    true => Box::pin(mpi.$blocking($($argument,)* self.comm)).await.map(|()| Request::NULL),
                    false => mpi.$immediate($($argument,)* self.comm),
                }
            };
        }
        let unless_in_place = |area: &Area| if *is_in_place { Buf::IN_PLACE } else { area.first_block() };
        let blocks_unless_in_place = |blocks| if *is_in_place { Blocks::IN_PLACE } else { blocks };
        let (send, receive) = (unless_in_place(input), output.first_block());
        match self.subject.operation {
            Barrier => call!(barrier, ibarrier),
            Bcast => call!(bcast, ibcast, receive, root),
            Reduce => call!(reduce, ireduce, send, receive, op, root),
            Allreduce => call!(allreduce, iallreduce, send, receive, op),
            Scan => call!(scan, iscan, send, receive, op),
            Exscan => call!(exscan, iexscan, send, receive, op),
            ReduceScatter => {
                let receive =
                    if *is_in_place { input.start(self.count(self.rank, self.rank)) } else { receive };
                if self.point.choices.counts == Counts::Equal {
                    return call!(reduce_scatter_block, ireduce_scatter_block, send, receive, op);
                }
                let counts: Vec<_> = (0..self.size).map(|peer| self.count(self.rank, peer)).collect();
                call!(reduce_scatter, ireduce_scatter, send, receive, &counts, op)
            }
            Gather => call!(gather, igather, send, receive, root),
            Gatherv => call!(gatherv, igatherv, send, output.displaced(), root),
            Scatter => call!(scatter, iscatter, input.first_block(), unless_in_place(output), root),
            Scatterv => call!(scatterv, iscatterv, input.displaced(), unless_in_place(output), root),
            Allgather => call!(allgather, iallgather, send, receive),
            Allgatherv => call!(allgatherv, iallgatherv, send, output.displaced()),
            Alltoall => call!(alltoall, ialltoall, send, receive),
            Alltoallv => {
                call!(alltoallv, ialltoallv, blocks_unless_in_place(input.displaced()), output.displaced())
            }
            Alltoallw => {
                call!(alltoallw, ialltoallw, blocks_unless_in_place(input.separate()), output.separate())
            }
        }
    }

    fn compare(&self, call: &Call, expect: &Expect) {
        for (side, area) in [("input", &call.input), ("output", &call.output)] {
            if let Some(difference) = area.difference() {
                expect.fail(format!("in the {side} of rank {}, {difference}", self.rank));
            }
        }
    }

    fn free_handles(&self) -> Result<()> {
        if !self.shape.datatype.is_predefined() {
            self.process.type_free(self.shape.datatype)?;
        }
        if self.op != Op::SUM {
            self.process.op_free(self.op)?;
        }
        if self.comm == self.process.world() { Ok(()) } else { self.process.comm_free(self.comm) }
    }
}

/// A word of input that no other word of the run is likely to equal.
#[inline]
fn value(call: usize, rank: usize, block: usize, word: usize) -> u32 {
    let origin = ((call * 1021 + rank) * 1031 + block + 1) as u32;
    let mixed = origin.wrapping_mul(0x9e37_79b1).wrapping_add(word as u32).wrapping_mul(0x85eb_ca6b);
    mixed ^ mixed >> 15
}

impl Reduction {
    #[inline]
    fn apply(self, left: u32, right: u32) -> u32 {
        match self {
            Reduction::Sum => left.wrapping_add(right),
            Reduction::User => left.wrapping_add(right).wrapping_add(1),
            // A word is the map `x -> high * x + low` on 16 bits, with `high` made odd so that no operand is lost.
            Reduction::NonCommutative => {
                let [(a, b), (c, d)] = [left, right].map(|map| ((map >> 16) as u16 | 1, map as u16));
                u32::from(a.wrapping_mul(c)) << 16 | u32::from(b.wrapping_mul(c).wrapping_add(d))
            }
        }
    }
}
