//! The cases as libtest-mimic trials: first the checks, then the insta snapshot.

use std::collections::BTreeSet;
use std::panic::{self, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libtest_mimic::Trial;
use smpi_leakcheck::{Case, CaseReport, Options, Verdict, snapshot_changes};
use walkdir::WalkDir;

/// The command that reruns a case in a checkout.
pub const COMMAND: &str = "cargo xtask leakcheck";

/// A trial for each case. Each passes its report to `record` as well.
pub fn trials(
    cases: Vec<Case>,
    options: &Options,
    record: impl Fn(&CaseReport) + Send + Sync + 'static,
) -> Vec<Trial> {
    silence_snapshot_panics();
    let record = Arc::new(record);
    let trial = |case: Case| {
        let (options, record) = (options.clone(), Arc::clone(&record));
        Trial::test(case.name().to_owned(), move || {
            let report = check(&case, &options);
            record(&report);
            if report.verdict == Verdict::Clean { Ok(()) } else { Err(report.into()) }
        })
    };
    cases.into_iter().map(trial).collect()
}

/// Fails if `snapshots/` holds a snapshot that belongs to no case.
pub fn check_for_stale_snapshots() -> Result<(), String> {
    let owned: BTreeSet<_> =
        crate::cases().iter().map(|case| folder().join(format!("{}.snap", case.name()))).collect();
    let mut stale = Vec::new();
    for entry in WalkDir::new(folder()).sort_by_file_name() {
        let path = entry.map_err(|error| error.to_string())?.into_path();
        if path.extension().is_some_and(|extension| extension == "snap") && !owned.contains(&path) {
            stale.push(path.display().to_string());
        }
    }
    if stale.is_empty() {
        Ok(())
    } else {
        Err(format!("delete these snapshots, which no case has:\n{}", stale.join("\n")))
    }
}

/// A changed snapshot is in the case's report, so its panic need not be printed as well.
fn silence_snapshot_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(|text| text.starts_with("snapshot assertion for")) {
            print(panic);
        }
    }));
}

fn check(case: &Case, options: &Options) -> CaseReport {
    let checked = case.check(options);
    let mut report = checked.report;
    let Some(text) = checked.snapshot else { return report };
    // insta writes the new snapshot for review, and panics.
    if catch_unwind(|| assert_snapshot(&report.name, &text)).is_err() {
        (report.verdict, report.snapshot_changed) = (Verdict::Findings, true);
        let reviewed = reviewed(&report.name);
        report.snapshot_diff = Some(difference(&report.name, &reviewed, &text));
        report.snapshot_changes = snapshot_changes(&report.name, &reviewed, &text);
    }
    report
}

/// Empty if the case has no snapshot yet.
fn reviewed(case: &str) -> String {
    let snapshot = insta::Snapshot::from_file(&folder().join(format!("{case}.snap"))).ok();
    snapshot.and_then(|snapshot| Some(format!("{}\n", snapshot.as_text()?))).unwrap_or_default()
}

fn difference(case: &str, reviewed: &str, text: &str) -> String {
    let name = format!("snapshots/{case}.snap");
    similar::udiff::unified_diff(similar::Algorithm::Myers, reviewed, text, 3, Some((&name, &name)))
}

fn assert_snapshot(case: &str, text: &str) {
    let (family, name) = case.rsplit_once('/').unwrap_or(("", case));
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(folder().join(family));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots")
}
