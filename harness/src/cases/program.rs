//! The decoder of compiled programs and its tables, driven by ranks that make C's calls from memory.
//!
//! A case is one step of a program on three ranks. Such a rank cannot borrow `Expect`, so it asserts its results.

#[macro_use]
mod call;
mod attached_buffers;
mod attributes;
mod collectives;
mod communicators;
pub(super) mod cycles;
mod datatypes;
mod environment;
mod files;
mod large_counts;
mod later_messages;
mod messages;
mod representations;
mod sessions;
mod shared_files;
mod topologies;
mod windows;

use smpi_calls::constants::COMM_WORLD;
use smpi_core::{Outcome, Settings, Sim, SimError};
use smpi_leakcheck::{Case, Grid, Run};
use smpi_program::in_memory::{self, Mpi};

use self::call::OUT;

const RANKS: i32 = 3;
/// Enough for the growth check to weigh the heap.
const MANY_STEPS: usize = 32;
const FEW_STEPS: usize = 4;
/// `MPI_STATUS_IGNORE`.
const IGNORE: i64 = 1;
const IN_PLACE: i64 = -1;

pub(super) fn cases() -> Vec<Case> {
    let modules = [
        attached_buffers::cases,
        attributes::cases,
        collectives::cases,
        communicators::cases,
        datatypes::cases,
        environment::cases,
        files::cases,
        large_counts::cases,
        later_messages::cases,
        messages::cases,
        representations::cases,
        sessions::cases,
        shared_files::cases,
        topologies::cases,
        windows::cases,
    ];
    modules.into_iter().flat_map(|cases| cases()).collect()
}

/// The case that runs `step` once, many times in a row, and under a few seeded schedules.
fn case(name: &str, step: impl AsyncFn(&Mpi) + Copy + Send + Sync + 'static) -> Case {
    Case::new(format!("program/{name}"), move |grid| {
        parse_the_table();
        let mut runs = vec![
            Run::new("steps=1", move |sim, _| repeat(sim, step, 1)).in_snapshot(true),
            Run::new(format!("steps={MANY_STEPS}"), move |sim, _| repeat(sim, step, MANY_STEPS)),
        ];
        runs.extend((1..=if grid == Grid::Full { 64 } else { 2 }).map(|seed| {
            Run::new(format!("steps={FEW_STEPS},seed={seed}"), move |sim, _| {
                repeat(sim.seed(seed), step, FEW_STEPS)
            })
        }));
        runs
    })
}

/// The case that runs `step` once, with `settings`. If `fails`, it must end the run.
fn single_case(
    name: &str,
    settings: &'static str,
    fails: bool,
    step: impl AsyncFn(&Mpi) + Copy + Send + Sync + 'static,
) -> Case {
    Case::new(format!("program/{name}"), move |_| {
        parse_the_table();
        let run = Run::new("steps=1", move |sim, expect| {
            if fails {
                expect.failure();
            }
            let mut chosen = Settings::default();
            chosen.apply(settings)?;
            repeat(sim.settings(chosen), step, 1)
        });
        vec![run.in_snapshot(true)]
    })
}

/// It is parsed at its first use and kept, which within a run would count as a leak.
fn parse_the_table() {
    smpi_calls::functions();
}

fn repeat(sim: Sim<'_>, step: impl AsyncFn(&Mpi) + 'static, steps: usize) -> Result<Outcome, SimError> {
    in_memory::run(sim.ranks(RANKS as usize), async move |mpi| {
        call!(mpi, Init(0, 0));
        for _ in 0..steps {
            step(mpi).await;
            mpi.end_step().await;
        }
        call!(mpi, Finalize());
    })
}

/// The ranks before and after this one in a ring.
fn neighbors(mpi: &Mpi) -> (i32, i32) {
    ((mpi.rank() + RANKS - 1) % RANKS, (mpi.rank() + 1) % RANKS)
}

/// A duplicate of the world, on which a reference that is left over shows.
async fn duplicate(mpi: &Mpi) -> i32 {
    call!(mpi, Comm_dup(COMM_WORLD, OUT))[0]
}

#[cfg(test)]
mod tests {
    use smpi_leakcheck::Options;

    #[global_allocator]
    static ALLOCATOR: smpi_leakcheck::TrackingAllocator = smpi_leakcheck::TrackingAllocator;

    #[test]
    fn the_cases_make_every_call_that_reaches_the_decoder() {
        let mut options = Options::default();
        options.only_run = Some("steps=1".to_owned());
        super::cases().iter().for_each(|case| drop(case.check(&options)));
        let made = super::call::MADE.take();
        // A large-count form shares its code with the plain one.
        let forwarded = smpi_calls::functions().iter().filter(|it| it.is_forwarded && !it.is_large);
        let missing = Vec::from_iter(forwarded.map(|it| &*it.name).filter(|name| !made.contains(name)));
        assert!(missing.is_empty(), "no case calls {missing:?}");
    }
}
