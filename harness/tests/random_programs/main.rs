//! Random legal MPI programs over every kind of object, with frees at random moments.
//!
//! Each must be clean, and with one free left out exactly that leak must be found. proptest shrinks a failing
//! program to a few steps, and prints them.

mod interpreter;
mod program;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use smpi_leakcheck::{Case, Run, TrackingAllocator, Verdict};

use program::{Program, programs};

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

fn check(program: Program, forgotten: Option<prop::sample::Index>) -> Result<(), TestCaseError> {
    let case = Case::new("random", move |_| {
        let program = program.clone();
        vec![Run::new("program", move |sim, expect| interpreter::run(sim, &program, forgotten, expect))]
    });
    let report = case.report();
    prop_assert!(report.verdict == Verdict::Clean, "{report}");
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, max_shrink_iters: 100_000, ..Default::default() })]

    #[test]
    fn a_legal_program_is_clean(program in programs()) {
        check(program, None)?;
    }

    #[test]
    fn one_forgotten_free_is_exactly_one_leak(program in programs(), forgotten: prop::sample::Index) {
        check(program, Some(forgotten))?;
    }
}
