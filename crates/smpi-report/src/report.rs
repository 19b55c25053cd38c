//! The one result type. Text, JSON and the exit status are views of it.

use std::collections::BTreeMap;

use crate::{Failure, Finding, Job, Samples, SnapshotChange, json};
use serde::{Deserialize, Serialize};

use crate::excuse::{Excused, Listed, SuppressionUse};

/// The version of the JSON that this release writes.
pub(crate) const FORMAT: u32 = 1;

/// The result of a program, a replay or a set of cases. `Display` gives the text that people read,
/// and `{:#}` adds colours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "a report holds the findings"]
pub struct Report {
    /// The version of the JSON format.
    pub format: u32,
    /// The worst of what it holds.
    pub verdict: Verdict,
    /// The simulated time of a program or replay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulated_seconds: Option<f64>,
    /// The findings of a program or replay. Those of cases are under `cases`.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What is worth knowing, but cannot be shown to be a fault by one run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<Finding>,
    /// Why the program did not run to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// What a user should know that is no fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What could not be checked. Each has one of the `notes` too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    /// The jobs that ran, with or without findings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<Job>,
    /// What a run of a sweep hands to the sweep. No report that a user gets has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<Samples>,
    /// The cases that were checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<CaseReport>,
    /// How the reviewed snapshots differ from those of an earlier commit, as a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_diff: Option<String>,
    /// The figures that differ in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snapshot_changes: Vec<SnapshotChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) baseline: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) excused: Vec<Excused>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) fixed: Vec<Listed>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) suppressions: Vec<SuppressionUse>,
    /// For each file that the findings name, its path from the top of its git checkout.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) checkout_paths: BTreeMap<String, String>,
    /// For each `file:line` whose finding has no `source` note, the text there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) source_lines: BTreeMap<String, String>,
}

/// The result of one case. Checking stops at its first failing run, which is the smallest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// Its path, such as `coll/reduce/scatter_gather`.
    pub name: String,
    /// The runs that were checked.
    pub runs: u64,
    /// The verdict of the failing run, or `findings` if only the snapshot changed.
    pub verdict: Verdict,
    /// The findings of the failing run.
    pub findings: Vec<Finding>,
    /// Why the failing run did not reach its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The name of the failing run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing_run: Option<String>,
    /// A command that repeats just that run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
    /// Whether the checks passed, but the figures differ from the reviewed snapshot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub snapshot_changed: bool,
    /// That difference, as a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_diff: Option<String>,
    /// The figures that differ in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snapshot_changes: Vec<SnapshotChange>,
}

/// How a run ended, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It ran to the end with no finding.
    Clean,
    /// It has findings, a deadlock among them, or a changed snapshot.
    Findings,
    /// The program crashed, aborted or gave up.
    Failed,
}

impl CaseReport {
    /// The case called `name`, before its first run.
    pub fn new(name: impl Into<String>) -> CaseReport {
        CaseReport {
            name: name.into(),
            runs: 0,
            verdict: Verdict::Clean,
            findings: Vec::new(),
            failure: None,
            failing_run: None,
            rerun: None,
            snapshot_changed: false,
            snapshot_diff: None,
            snapshot_changes: Vec::new(),
        }
    }
}

impl Verdict {
    /// The exit status of the `smpi` command: 0, 1 or 3. Status 2 is for bad input, which gives no report.
    pub fn exit_status(self) -> u8 {
        match self {
            Verdict::Clean => 0,
            Verdict::Findings => 1,
            Verdict::Failed => 3,
        }
    }

    /// The verdict of one run.
    pub fn of(findings: &[Finding], failure: Option<&Failure>) -> Verdict {
        match (failure, findings) {
            (Some(_), _) => Verdict::Failed,
            (None, []) => Verdict::Clean,
            (None, _) => Verdict::Findings,
        }
    }
}

impl Report {
    /// The report of one program.
    pub fn new(findings: Vec<Finding>, failure: Option<Failure>) -> Report {
        let verdict = Verdict::of(&findings, failure.as_ref());
        Report {
            format: FORMAT,
            verdict,
            simulated_seconds: None,
            findings,
            failure,
            remarks: Vec::new(),
            notes: Vec::new(),
            unchecked: Vec::new(),
            jobs: Vec::new(),
            samples: None,
            cases: Vec::new(),
            snapshot_diff: None,
            snapshot_changes: Vec::new(),
            baseline: None,
            excused: Vec::new(),
            fixed: Vec::new(),
            suppressions: Vec::new(),
            checkout_paths: BTreeMap::new(),
            source_lines: BTreeMap::new(),
        }
    }

    /// The report of some cases.
    pub fn of_cases(cases: Vec<CaseReport>) -> Report {
        let verdict = cases.iter().map(|case| case.verdict).max().unwrap_or(Verdict::Clean);
        Report { verdict, cases, ..Report::new(Vec::new(), None) }
    }

    /// Notes that `what` could not be checked, which the last line then says.
    pub fn leave_unchecked(&mut self, what: String) {
        if !self.unchecked.contains(&what) {
            self.notes.push(unchecked_note(&what));
            self.unchecked.push(what);
        }
    }

    /// The notes that the last line does not repeat.
    pub(crate) fn other_notes(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().filter(|&note| !self.unchecked.iter().any(|what| *note == unchecked_note(what)))
    }

    /// The JSON form, ending in a newline.
    pub fn to_json(&self) -> String {
        json::to_string(self)
    }

    /// Fails a test with the report's text, unless the verdict is clean.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.verdict == Verdict::Clean, "\n{self}");
    }
}

fn unchecked_note(what: &str) -> String {
    format!("not checked: {what}")
}
