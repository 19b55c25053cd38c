//! `cargo xtask bench`: times a release build beside SimGrid, in one run. Each benchmark is a module.

mod harness;
mod measure;
mod programs;
mod replay;
mod scale;
mod watch;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::binary::build_smpi;

#[derive(clap::Args)]
pub struct Arguments {
    // Earlier releases read their workloads from a folder, and scripts still name it.
    #[arg(hide = true)]
    folder: Option<PathBuf>,
    /// Run only this benchmark
    #[arg(long, value_parser = clap::builder::PossibleValuesParser::new(BENCHMARKS.iter().map(|(name, _)| name)))]
    only: Option<String>,
    /// How often each command runs; the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

/// Prints its table, and returns the targets that were missed.
type Benchmark = fn(&Bench) -> Result<Vec<String>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("replay", replay::run),
    ("scale", scale::run),
    ("programs", programs::run),
    ("harness", harness::run),
    ("watch", watch::run),
];

/// What every benchmark is given.
struct Bench {
    smpi: PathBuf,
    rounds: usize,
}

pub fn run(Arguments { folder, only, rounds }: &Arguments) -> Result<ExitCode> {
    if let Some(folder) = folder {
        eprintln!("note: {} is not read, since the benchmarks make their own workloads", folder.display());
    }
    let bench = Bench { smpi: build_smpi("release")?, rounds: usize::from(*rounds) };
    let mut misses = Vec::new();
    for (name, benchmark) in
        BENCHMARKS.iter().filter(|(name, _)| only.as_ref().is_none_or(|only| only == name))
    {
        println!("\n## {name}\n");
        misses.extend(benchmark(&bench).with_context(|| format!("the {name} benchmark failed"))?);
    }
    misses.iter().for_each(|miss| println!("missed: {miss}"));
    Ok(if misses.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
