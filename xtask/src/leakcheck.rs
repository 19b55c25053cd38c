//! `cargo xtask leakcheck`: the trials that `cargo test` runs, with progress and one report.

use std::process::{Command, ExitCode};
use std::sync::mpsc;
use std::{fs, io};

use anyhow::{Context, Error, Result};
use smpi_core::{Check, Finding, Kind, Note, Place};
use smpi_harness::trials::{COMMAND, check_for_stale_snapshots, trials};
use smpi_harness::{Selection, progress_bar};
use smpi_leakcheck::{Report, Verdict, snapshot_changes};
use smpi_report::SnapshotChange;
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

    let accepted = since.as_deref().map(changes_to_snapshots).transpose()?;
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
    if let Some((diff, changes)) = accepted.filter(|(diff, _)| !diff.is_empty()) {
        (report.snapshot_diff, report.snapshot_changes) = (Some(diff), changes);
    }
    output.deliver(&report, io::stdout())
}

/// The unified diff of `snapshots/` since the branch left `revision`, and the figures that differ in it.
fn changes_to_snapshots(revision: &str) -> Result<(String, Vec<SnapshotChange>)> {
    let base = git(&["merge-base", "--end-of-options", revision, "HEAD"])
        .with_context(|| format!("--since {revision}"))?;
    let base = base.trim();
    let diff =
        |form| git(&["diff", "--no-color", "--no-ext-diff", "--no-renames", form, base, "--", "snapshots"]);
    let mut changes = Vec::new();
    for line in diff("--name-status")?.lines() {
        let Some((status, path)) = line.split_once('\t') else { continue };
        let Some(case) = path.strip_prefix("snapshots/").and_then(|it| it.strip_suffix(".snap")) else {
            continue;
        };
        let before = if status == "A" { String::new() } else { git(&["show", &format!("{base}:{path}")])? };
        let after = if status == "D" {
            String::new()
        } else {
            fs::read_to_string(crate::workspace_root().join(path))?
        };
        changes.extend(snapshot_changes(case, &before, &after));
    }
    Ok((diff("--patch")?, changes))
}

fn git(arguments: &[&str]) -> Result<String> {
    let git = Command::new("git").args(arguments).current_dir(crate::workspace_root()).output();
    let git = git.context("cannot run git")?;
    anyhow::ensure!(
        git.status.success(),
        "git {} failed: {}",
        arguments[0],
        String::from_utf8_lossy(&git.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&git.stdout).into_owned())
}
