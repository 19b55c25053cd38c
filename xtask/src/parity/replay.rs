//! Replays: a table of names, `smpirun` arguments and the simulated seconds that SimGrid gave.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use smpi_leakcheck::Report;

use super::{Score, TABLE};
use crate::binary::build_smpi;

pub(super) const HEADER: &str = "name\targuments\tseconds";
const TOLERANCE: f64 = 1e-6;

pub(super) fn compare(folder: &Path) -> Result<Score> {
    let (smpi, path) = (build_smpi("dev")?, folder.join(TABLE));
    let table = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut score = Score { agreeing: 0, total: 0 };
    for (number, row) in (1..).zip(table.lines()).skip(1).filter(|(_, row)| !row.trim().is_empty()) {
        let (name, arguments, expected) = parse_row(row).with_context(|| {
            format!("{}:{number}: the row is not a name, arguments and seconds", path.display())
        })?;
        score.total += 1;
        match simulated_seconds(&smpi, folder, &arguments) {
            Ok(seconds) if (seconds - expected).abs() <= TOLERANCE * expected => score.agreeing += 1,
            Ok(seconds) => println!("{name}: {seconds} s, but SimGrid gives {expected} s"),
            Err(error) => println!("{name}: {error:#}"),
        }
    }
    Ok(score)
}

fn parse_row(row: &str) -> Option<(&str, Vec<String>, f64)> {
    let [name, arguments, seconds] = row.split('\t').collect::<Vec<_>>()[..] else { return None };
    Some((name, shlex::split(arguments)?, seconds.trim().parse().ok()?))
}

/// Findings are no obstacle, since a reference may leave a request open on purpose.
fn simulated_seconds(smpi: &Path, folder: &Path, arguments: &[String]) -> Result<f64> {
    let json = tempfile::NamedTempFile::new()?.into_temp_path();
    let output =
        Command::new(smpi).args(["run", "--json"]).arg(&json).args(arguments).current_dir(folder).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !log.contains("Simulation time") {
        bail!("the replay did not end: {}{}", log.trim(), String::from_utf8_lossy(&output.stdout).trim());
    }
    let report: Report = serde_json::from_slice(&fs::read(json)?)?;
    report.simulated_seconds.context("the report has no time")
}
