//! `smpi compare`: what one collective costs with each of its algorithms.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{BinaryBytes, ProgressBar};
use rayon::prelude::*;
use serde::Serialize;
use smpi_core::collective::{Collective, Trial};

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
}

/// The whole result, of which the table, the CSV and the JSON are views.
#[derive(Serialize)]
struct Comparison {
    format: u32,
    collective: &'static str,
    ranks: usize,
    sizes: Vec<Ranking>,
}

#[derive(Serialize)]
struct Ranking {
    bytes: usize,
    /// Fastest first.
    algorithms: Vec<Trial>,
}

pub fn run(Arguments { words }: Arguments) -> Result<ExitCode> {
    let Options { collective, mut sizes, machine: options, csv, json } = spelling::parse(words)?;
    let is_stdout = |file: &Path| file == Path::new("-");
    ensure!(csv.is_none() || csv != json, "--csv and --json cannot both write to the same place");
    let machine = options.load()?;
    ensure!(
        !machine.settings.tracing().enabled(),
        "`tracing` is not supported by `smpi compare`; use `smpi run`"
    );
    let ranks = options.ranks.map(|ranks| ranks as usize).or(machine.host_entries()).unwrap_or(USUAL_RANKS);
    if collective == Collective::Barrier {
        sizes = vec![0];
    }

    let progress = ProgressBar::new(sizes.len() as u64);
    let rank_by_size = |bytes: usize| -> Result<Ranking> {
        let algorithms = machine.sim().ranks(ranks).compare(collective, bytes)?;
        progress.inc(1);
        Ok(Ranking { bytes, algorithms })
    };
    let sizes = sizes.into_par_iter().map(rank_by_size).collect::<Result<_>>();
    progress.finish_and_clear();
    let comparison = Comparison { format: 1, collective: collective.name(), ranks, sizes: sizes? };

    if !csv.iter().chain(&json).any(|file| is_stdout(file)) {
        print_to(io::stdout(), &comparison.table()?)?;
    }
    for (file, text) in [(csv, comparison.csv()?), (json, serde_json::to_string_pretty(&comparison)? + "\n")]
    {
        match file {
            Some(file) if is_stdout(&file) => print_to(io::stdout(), &text)?,
            Some(file) => {
                fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))?
            }
            None => {}
        }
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

impl Comparison {
    fn table(&self) -> Result<String> {
        let mut text = String::new();
        for Ranking { bytes, algorithms } in &self.sizes {
            let width = algorithms.iter().map(|trial| trial.algorithm.len()).max().unwrap_or(0);
            let row = |[name, seconds, ratio, memory, messages, notes]: [&str; 6]| {
                let row =
                    format!("{name:width$}  {seconds:>12}  {ratio:>8}  {memory:>11}  {messages:>8}  {notes}");
                format!("{}\n", row.trim_end())
            };
            let gap = if text.is_empty() { "" } else { "\n" };
            writeln!(text, "{gap}{} of {bytes} bytes on {} ranks", self.collective, self.ranks)?;
            text += &row(["algorithm", "seconds", "/ best", "peak memory", "messages", "notes"]);
            for trial in algorithms {
                let (seconds, best) = (trial.simulated_seconds, algorithms[0].simulated_seconds);
                text += &row([
                    &trial.algorithm,
                    &format!("{seconds:.9}"),
                    &if best > 0.0 { format!("{:.2}", seconds / best) } else { "-".to_owned() },
                    &BinaryBytes(trial.peak_temporary_bytes).to_string(),
                    &trial.messages.to_string(),
                    &trial.notes.join("; "),
                ]);
            }
        }
        Ok(text)
    }

    /// No field needs quotes: they are numbers and built-in names.
    fn csv(&self) -> Result<String> {
        let mut text = String::from(
            "collective,ranks,bytes,algorithm,simulated_seconds,peak_temporary_bytes,messages,message_bytes,fell_back\n",
        );
        for Ranking { bytes, algorithms } in &self.sizes {
            for Trial {
                algorithm,
                simulated_seconds,
                peak_temporary_bytes,
                messages,
                message_bytes,
                fell_back,
                ..
            } in algorithms
            {
                write!(
                    text,
                    "{},{},{bytes},{algorithm},{simulated_seconds:.9},",
                    self.collective, self.ranks
                )?;
                writeln!(text, "{peak_temporary_bytes},{messages},{message_bytes},{fell_back}")?;
            }
        }
        Ok(text)
    }
}
