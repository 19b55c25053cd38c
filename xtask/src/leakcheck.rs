//! `cargo xtask leakcheck`: the trials that `cargo test` runs, with progress and one report.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;

use anyhow::{Context, Error, Result};
use smpi_harness::trials::{COMMAND, check_for_stale_snapshots, trials};
use smpi_harness::{Selection, progress_bar};
use smpi_leakcheck::{Report, Verdict};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub fn run(Arguments { selection, json }: &Arguments) -> Result<ExitCode> {
    let cases = selection.cases().map_err(Error::msg)?;
    if selection.list {
        println!("{}", cases.iter().map(|case| case.name()).collect::<Vec<_>>().join("\n"));
        return Ok(ExitCode::SUCCESS);
    }

    let (case_count, (sender, reports)) = (cases.len(), mpsc::channel());
    let progress = progress_bar(case_count);
    let bar = progress.clone();
    let trials = trials(cases, &selection.options(COMMAND), move |report| {
        bar.set_message(report.name.clone());
        bar.inc(1);
        sender.send(report.clone()).expect("the receiver outlives the trials");
    });
    // The report below says what the runner's own line for each trial would, in less room.
    let log = tempfile::NamedTempFile::new()?;
    let runner =
        libtest_mimic::Arguments { logfile: Some(log.path().display().to_string()), ..Default::default() };
    let _ = libtest_mimic::run(&runner, trials);
    progress.finish_and_clear();

    let mut cases: Vec<_> = reports.try_iter().collect();
    anyhow::ensure!(
        cases.len() == case_count,
        "a case crashed the harness:\n{}",
        fs::read_to_string(log.path())?
    );
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    let mut report = Report::of_cases(cases);
    if report.cases.iter().any(|case| case.snapshot_changed) {
        report.notes.push("read changed snapshots with `cargo insta review`, or rerun with INSTA_UPDATE=always and read `git diff`".into());
    }
    if let (None, Err(stale)) = (&selection.filter, check_for_stale_snapshots()) {
        report.notes.extend(stale.lines().map(str::to_owned));
        report.verdict = report.verdict.max(Verdict::Findings);
    }
    print!("{report}");
    if let Some(path) = json {
        fs::write(path, report.to_json()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(report.verdict.exit_status().into())
}
