//! `smpi report`: one report from the folders of `smpi watch --out` and from JSON reports.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use smpi_report::output::read_report;
use smpi_report::{Job, Report};
use smpi_watch::{Run, files_in};

use crate::output::Output;
use crate::own::Own;

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders given to `smpi watch --out`, and files written by --json
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    output: Output,
}

pub fn run(Arguments { paths, own, output }: &Arguments) -> Result<ExitCode> {
    output.paths().add_inputs(paths.iter().cloned().chain(paths.iter().flat_map(|path| files_in(path))))?;
    let mut seen = BTreeSet::new();
    let paths =
        paths.iter().filter(|&path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    let paths: Vec<_> = paths.collect();
    let open = |path: &&PathBuf| {
        if path.is_dir() {
            let run = Run::open(path, &own.patterns)?;
            return Ok(if paths.len() > 1 { run.named_report()? } else { run.report()? });
        }
        let report = read_report(path)?;
        let is_unnamed = paths.len() > 1 && report.jobs.is_empty() && report.cases.is_empty();
        Ok(if is_unnamed { named_after(path, report) } else { report })
    };
    let reports: Vec<_> = paths.iter().map(open).collect::<Result<_>>()?;
    output.deliver(&Report::merge(reports), io::stdout())
}

/// A report that does not say what ran goes by its path, and has as many ranks as it shows.
fn named_after(path: &Path, report: Report) -> Report {
    let last_rank = report.findings.iter().chain(&report.remarks).flat_map(|finding| &finding.ranks).max();
    let job = Job::new(path.display().to_string(), last_rank.map_or(1, |rank| rank.saturating_add(1)));
    report.of_job(job)
}
