//! `--explore` and `--seed`: the same run under other schedules that MPI allows.

use std::collections::BTreeSet;

use anyhow::Result;
use smpi_core::{Finding, Label, Note, Outcome, Sim};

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

/// The outcome of `first`, with what seeded runs of `others` find besides.
pub fn explore(
    first: Sim<'_>,
    others: &Sim<'_>,
    Schedules { explore, seed }: Schedules,
    mut simulate: impl FnMut(Sim<'_>) -> Result<Outcome>,
) -> Result<Outcome> {
    let Some(count) = explore else {
        let mut outcome = simulate(seed.into_iter().fold(first, Sim::seed))?;
        outcome
            .notes
            .extend(seed.map(|seed| format!("seed {seed} changes the schedule, and so the simulated time")));
        return Ok(outcome);
    };
    let mut merged = simulate(first)?;
    let mut known: BTreeSet<_> = merged.findings.iter().map(Finding::identity).collect();
    for seed in (0..count).map(|step| seed.unwrap_or(1).wrapping_add(step.into())) {
        let Outcome { findings, failure, .. } = simulate(others.clone().seed(seed))?;
        for mut finding in findings.into_iter().filter(|finding| known.insert(finding.identity())) {
            finding.notes.push(Note::new(Label::Schedule, None, format!("reproduce it with --seed {seed}")));
            merged.findings.push(finding);
        }
        if let (None, Some(mut failure)) = (&merged.failure, failure) {
            failure.message += &format!("; reproduce it with --seed {seed}");
            merged.failure = Some(failure);
        }
    }
    Ok(merged)
}
