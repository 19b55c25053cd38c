//! A real MPI as the check on the simulator: random legal programs must give the same on both.

use std::collections::BTreeSet;

use smpi_core::{Check, Kind};

use crate::job::{Ended, Job};
use crate::{Test, tests};

/// These run under MPICH.
pub const TESTS: &[Test] = tests![random_programs_give_the_same_results_and_findings_as_when_simulated];

const SEEDS: u64 = 12;

/// A check, kind, line, count, bytes of memory, and ranks.
type Leak = (Check, Kind, u32, u64, u64, Vec<u32>);

fn random_programs_give_the_same_results_and_findings_as_when_simulated(job: &Job) {
    job.build("random.c").succeed("smpi cc random.c -o simulated");
    let mut kinds = BTreeSet::new();
    for seed in 0..SEEDS {
        let ranks = 1 + seed % 3;
        let real = job.run(&format!("smpi watch --json report.json -- mpiexec.MPI -n {ranks} ./app {seed}"));
        let simulated = job.run(&format!("smpi run --json report.json -np {ranks} ./simulated {seed}"));
        assert_eq!(digests(&real).len() as u64, ranks, "seed {seed}: {}", real.stderr);
        assert_eq!(digests(&simulated), digests(&real), "seed {seed}");
        assert_eq!(leaks(&simulated), leaks(&real), "seed {seed}");
        kinds.extend(leaks(&real).into_iter().map(|(_, kind, ..)| kind));
    }
    assert_eq!(kinds.len(), 9, "the seeds leak only {kinds:?}");
}

/// An MPI may print warnings of its own.
fn digests(ended: &Ended) -> Vec<&str> {
    ended.stdout.lines().filter(|line| line.starts_with("digest ")).collect()
}

fn leaks(ended: &Ended) -> Vec<Leak> {
    let findings = ended.report(1).findings.iter();
    let mut leaks: Vec<_> =
        findings.map(|it| (it.check, it.kind, it.place.line, it.count, it.bytes, it.ranks.clone())).collect();
    leaks.sort();
    leaks
}
