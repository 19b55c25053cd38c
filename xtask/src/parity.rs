//! `cargo xtask parity`: compares with what SimGrid gave for a folder of reference cases.

mod collectives;
mod replay;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder of reference cases, or the folder that holds such folders
    folder: PathBuf,
}

/// The table that every folder of reference cases has.
const TABLE: &str = "expected.tsv";

/// One kind of reference: how its table starts, and the comparison, which prints what differs.
struct Suite {
    header: &'static str,
    compare: fn(&Path) -> Result<Score>,
}

const SUITES: &[Suite] = &[
    Suite { header: replay::HEADER, compare: replay::compare },
    Suite { header: collectives::HEADER, compare: collectives::compare },
];

struct Score {
    agreeing: usize,
    total: usize,
}

pub fn run(Arguments { folder }: &Arguments) -> Result<ExitCode> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).chain([folder.clone()]).collect();
    folders.sort();
    let mut scores = Vec::new();
    for folder in folders.iter().filter(|folder| folder.join(TABLE).is_file()) {
        let path = folder.join(TABLE);
        let table = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let suite = SUITES.iter().find(|suite| table.starts_with(suite.header));
        let score =
            (suite.with_context(|| format!("{}:1: unknown columns", path.display()))?.compare)(folder)?;
        ensure!(score.total > 0, "{} has no case", path.display());
        println!("{}: {} of {} agree", folder.display(), score.agreeing, score.total);
        scores.push(score);
    }
    ensure!(!scores.is_empty(), "neither {} nor a folder in it has {TABLE}", folder.display());
    Ok(if scores.iter().all(|score| score.agreeing == score.total) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
