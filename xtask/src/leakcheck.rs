//! `cargo xtask leakcheck`: the trials that `cargo test` runs, with progress and one report.

use std::process::{Command, ExitCode};
use std::sync::mpsc;
use std::{fs, io};

use anyhow::{Context, Error, Result};
use smpi_core::{Check, Finding, Kind, Note, Place};
use smpi_harness::trials::{COMMAND, check_for_stale_snapshots, trials};
use smpi_harness::{Selection, progress_bar};
use smpi_leakcheck::{Report, Verdict};
use smpi_report::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Also report what changed in `snapshots/` since the branch left this git revision, such as `origin/main`
    #[arg(long, value_name = "REVISION")]
    since: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(Arguments { selection, since, output }: &Arguments) -> Result<ExitCode> {
    let cases = selection.cases().map_err(Error::msg)?;
    if selection.list {
        println!("{}", cases.iter().map(|case| case.name()).collect::<Vec<_>>().join("\n"));
        return Ok(ExitCode::SUCCESS);
    }

    let snapshot_diff = since.as_deref().map(changes_to_snapshots).transpose()?;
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
        let mut finding =
            Finding::new(Check::Result, Kind::File, Place::default(), "snapshots/ is out of date");
        finding.notes.extend(stale.lines().map(|line| Note::new("", None, line)));
        report.findings.push(finding);
        report.verdict = report.verdict.max(Verdict::Findings);
    }
    report.snapshot_diff = snapshot_diff.filter(|diff| !diff.is_empty());
    output.deliver(&report, io::stdout())
}

fn changes_to_snapshots(revision: &str) -> Result<String> {
    let git = Command::new("git")
        .args([
            "diff",
            "--no-color",
            "--no-ext-diff",
            "--merge-base",
            "--end-of-options",
            revision,
            "--",
            "snapshots",
        ])
        .current_dir(crate::workspace_root())
        .output()
        .context("cannot run git, which --since needs")?;
    anyhow::ensure!(
        git.status.success(),
        "--since {revision}: {}",
        String::from_utf8_lossy(&git.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&git.stdout).into_owned())
}
