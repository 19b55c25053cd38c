//! `smpi compare`: what one collective costs with each of its algorithms.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::ProgressBar;
use rayon::prelude::*;
use smpi_core::collective::Collective;
use smpi_report::output::{Comparison, Destination, Paths, Ranking};

use crate::output::print_to;
use crate::run::machine::MachineOptions;
use crate::run::{Arguments, spelling};

/// The ranks on the built-in cluster, unless `-np` says otherwise.
const USUAL_RANKS: usize = 16;

/// Simulate one collective with each of its algorithms, and list them, fastest first
///
/// Every option may be written with one dash, as for smpirun. With no -np there is a rank for each host entry, or
/// 16 on the built-in cluster.
#[derive(clap::Parser)]
#[command(name = "smpi compare", version, after_help = crate::examples::COMPARE)]
pub struct Options {
    #[arg(ignore_case = true, value_parser = collective_names())]
    collective: Collective,
    /// The bytes in a rank's vector or block, with K, M or G for powers of 1024
    #[arg(long, value_name = "SIZE,...", value_delimiter = ',', value_parser = parse_size, default_value = "8,1K,64K,1M")]
    sizes: Vec<usize>,
    #[command(flatten)]
    machine: MachineOptions,
    /// Write the results as CSV; `-` puts them on standard output, in place of the table
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write the results as JSON; `-` puts them on standard output, in place of the table
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a self-contained page, with a chart of time against size
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

type View = fn(&Comparison) -> Result<String>;

pub fn run(Arguments { words }: Arguments) -> Result<ExitCode> {
    let Options { collective, mut sizes, machine: options, csv, json, html } = spelling::parse(words)?;
    let views: [(_, View); 3] = [(csv, Comparison::csv), (json, Comparison::json), (html, Comparison::html)];
    let mut paths = Paths::default();
    paths.add_inputs(options.files())?;
    let mut files = Vec::new();
    for (path, view) in views.into_iter().filter_map(|(path, view)| Some((path?, view))) {
        files.push((paths.add_output(&path)?, view));
    }
    let machine = options.load()?;
    ensure!(
        !machine.settings.tracing().enabled(),
        "`tracing` is not supported by `smpi compare`; use `smpi run`"
    );
    let ranks =
        options.ranks()?.map(|ranks| ranks as usize).or(machine.host_entries()).unwrap_or(USUAL_RANKS);
    if collective == Collective::Barrier {
        sizes = vec![0];
    }

    let progress = ProgressBar::new(sizes.len() as u64);
    let rank_by_size = |bytes: usize| -> Result<Ranking> {
        let algorithms = machine.sim(ranks).compare(collective, bytes)?;
        progress.inc(1);
        Ok(Ranking { bytes, algorithms })
    };
    let sizes = sizes.into_par_iter().map(rank_by_size).collect::<Result<_>>();
    progress.finish_and_clear();
    let comparison = Comparison::new(collective.name(), ranks, sizes?);

    if files.iter().all(|(destination, _)| *destination != Destination::StandardOutput) {
        print_to(io::stdout(), &comparison.table()?)?;
    }
    for (destination, view) in files {
        destination.write(&view(&comparison)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn collective_names() -> impl TypedValueParser<Value = Collective> {
    PossibleValuesParser::new(Collective::ALL.iter().map(|collective| collective.name())).try_map(|name| {
        let named = Collective::ALL.iter().find(|collective| collective.name().eq_ignore_ascii_case(&name));
        named.copied().context("no such collective")
    })
}

fn parse_size(text: &str) -> Result<usize> {
    let text = text.trim().to_ascii_lowercase();
    let unit = text.trim_start_matches(|character: char| character.is_ascii_digit());
    let factor: usize = match unit.trim() {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        _ => bail!("a size is a whole number, alone or with one of B, K, KiB, M, MiB, G and GiB"),
    };
    text[..text.len() - unit.len()].parse::<usize>()?.checked_mul(factor).context("the size is too large")
}
