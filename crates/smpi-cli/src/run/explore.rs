//! `--explore` and `--seed`: the same run under other schedules that MPI allows.

use std::collections::BTreeSet;

use anyhow::Result;
use smpi_core::{Failure, Finding, Label, Note, Outcome, Sim};
use smpi_report::Identity;

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Schedules")]
pub struct Schedules {
    /// Also run under N seeded schedules, which vary arrival order, wildcard matches and buffering
    #[arg(long, value_name = "N")]
    explore: Option<u32>,
    /// Run only under the schedule of this seed; with --explore, the first of the seeds [default: 1]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
}

/// What seeded runs find beyond a plain one.
pub struct Explored {
    known: BTreeSet<Identity>,
    findings: Vec<Finding>,
    failure: Option<Failure>,
}

impl Schedules {
    /// The seeds of `--explore`.
    pub fn further_seeds(self) -> impl ExactSizeIterator<Item = u64> {
        (0..self.explore.unwrap_or(0)).map(move |step| self.seed.unwrap_or(1).wrapping_add(step.into()))
    }

    /// The seed of the plain run.
    pub fn only_seed(self) -> Option<u64> {
        self.seed.filter(|_| self.explore.is_none())
    }
}

impl Explored {
    pub fn new(plain: &[Finding]) -> Explored {
        Explored { known: plain.iter().map(Finding::identity).collect(), findings: Vec::new(), failure: None }
    }

    pub fn add(&mut self, seed: u64, findings: Vec<Finding>, failure: Option<Failure>) {
        for mut finding in findings.into_iter().filter(|finding| self.known.insert(finding.identity())) {
            finding.notes.push(Note::new(Label::Schedule, None, format!("reproduce it with --seed {seed}")));
            self.findings.push(finding);
        }
        if let (None, Some(mut failure)) = (&self.failure, failure) {
            failure.message += &format!("; reproduce it with --seed {seed}");
            self.failure = Some(failure);
        }
    }

    /// Adds it all to the plain run's.
    pub fn finish(self, findings: &mut Vec<Finding>, failure: &mut Option<Failure>) {
        findings.extend(self.findings);
        *failure = failure.take().or(self.failure);
    }
}

/// The outcome of `first`, with what seeded runs of `others` find besides.
pub fn explore(
    first: Sim<'_>,
    others: &Sim<'_>,
    schedules: Schedules,
    mut simulate: impl FnMut(Sim<'_>) -> Result<Outcome>,
) -> Result<Outcome> {
    let mut outcome = simulate(first)?;
    let mut explored = Explored::new(&outcome.findings);
    for seed in schedules.further_seeds() {
        let Outcome { findings, failure, .. } = simulate(others.clone().seed(seed))?;
        explored.add(seed, findings, failure);
    }
    explored.finish(&mut outcome.findings, &mut outcome.failure);
    Ok(outcome)
}
