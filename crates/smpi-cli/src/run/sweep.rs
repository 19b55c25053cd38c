//! `smpi run PROGRAM`, where that takes more than one run.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::{Options, Session, program, spelling};
use crate::sweep::Subject;

/// The starts of the flags that every run gets, and of those for what only a plain run writes.
const OF_ALL: &[&str] = &[
    "--platform",
    "--hostfile",
    "--ppn",
    "--cfg",
    "--timeout",
    "--genv",
    "--env",
    "--x=",
    "--wdir",
    "--host=",
];
const OF_PLAIN: &[&str] = &["--trace", "--map", "--log", "--analyze"];

pub(super) fn is_wanted(options: &Options) -> bool {
    options.sweep.is_wanted()
        || options.machine.ranks().is_err()
        || options.schedules.further_seeds().len() > 0
}

pub(super) fn run(Session { options, trace_to, .. }: &Session, words: Vec<OsString>) -> Result<ExitCode> {
    let regular = spelling::regular::<Options>(words)?;
    let flags = |starts: &[&str]| {
        let is_meant =
            |word: &&OsString| starts.iter().any(|it| word.as_encoded_bytes().starts_with(it.as_bytes()));
        Vec::from_iter(regular.iter().take_while(|&word| word != "--").filter(is_meant).cloned())
    };
    let (mut of_all, mut of_plain) = (flags(OF_ALL), flags(OF_PLAIN));
    of_all.extend(options.schedules.only_seed().map(|seed| format!("--seed={seed}").into()));
    of_all.extend(options.sweep.jobs.map(|_| "--jobs=1".into()));
    if trace_to.is_some() {
        let is_one_plain_run = !options.sweep.is_wanted() && options.machine.ranks().is_ok();
        ensure!(is_one_plain_run, "a trace is of one run; leave out --vary, --faults and the list of -np");
        of_all.push("--cfg=tracing:no".into());
        of_plain.push("--cfg=tracing:yes".into());
    }
    let subject = Subject {
        command: options.program.clone(),
        flags: Some((of_all, of_plain)),
        own: options.own.patterns.clone(),
        ignores_misuse: options.output.ignores_misuse(),
        diverts_output: options.output.takes_standard_output(),
    };
    let rank_counts = match &options.machine.rank_counts {
        Some(counts) => counts.0.iter().copied().map(Some).collect(),
        None => vec![None],
    };
    let report = options.sweep.run(subject, &rank_counts, options.schedules.further_seeds())?;
    let status = u8::from(report.failure.is_some());
    program::deliver(options, report, Some(rank_counts.last().copied().flatten().unwrap_or(1)), status)
}
