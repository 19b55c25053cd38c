//! `cargo xtask reach`: the lines of the core that the default main job never runs, where a leak would be merged.

mod coverage;
mod excuses;
mod llvm;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;

use excuses::{EXCUSES, Excuses};

#[derive(clap::Args)]
pub struct Arguments {
    /// Write the lines that are never run as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

/// A line of code in one of the measured modules.
struct Line {
    /// From the root of the workspace.
    file: String,
    number: usize,
    /// Without its indentation.
    text: String,
    is_run: bool,
}

pub fn run(Arguments { json }: &Arguments) -> Result<ExitCode> {
    let mut excuses = Excuses::read()?;
    let lines = coverage::measure(&llvm::Tools::find()?)?;
    let unreached: Vec<_> =
        lines.iter().filter(|line| !line.is_run).map(|line| (line, excuses.take(line))).collect();
    let stale = excuses.unused();

    let unexcused: Vec<_> = unreached.iter().filter(|(_, reason)| reason.is_none()).collect();
    for (Line { file, number, text, .. }, _) in &unexcused {
        println!("never run: {file}:{number}  {text}");
    }
    for excuse in &stale {
        println!("stale excuse: {EXCUSES}:{}  {}", excuse.listed_at, excuse.text);
    }
    let run = lines.len() - unreached.len();
    // Rounded down, so that one missing line never reads as 100%.
    let percent = (1000 * run / lines.len()) as f64 / 10.0;
    let excused = unreached.len() - unexcused.len();
    println!("{run} of {} lines are run ({percent:.1}%), and {excused} are excused", lines.len());
    if !unexcused.is_empty() {
        println!("help: run each of the others in a case, delete it, or give its reason in {EXCUSES}");
    }
    if !stale.is_empty() {
        println!("help: remove each stale excuse; its line is run now, or has changed");
    }

    if let Some(path) = json {
        let unreached = unreached.iter().map(|(line, reason)| {
            json!({"file": line.file, "line": line.number, "text": line.text, "reason": reason})
        });
        let stale = stale.iter().map(|excuse| json!({"file": excuse.file, "text": excuse.text}));
        let report = json!({
            "format": 1,
            "lines": lines.len(),
            "run": run,
            "unreached": Vec::from_iter(unreached),
            "stale": Vec::from_iter(stale),
        });
        fs::write(path, format!("{report:#}\n"))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if unexcused.is_empty() && stale.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
