//! `smpi leakcheck`: the harness's checks, with no checkout and so no snapshots.

use std::io;
use std::process::ExitCode;

use anyhow::{Error, Result};
use rayon::prelude::*;
use smpi_harness::{Selection, progress_bar};
use smpi_leakcheck::{Case, Report};

use crate::output::{Output, print_to};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub fn run(Arguments { selection, output }: &Arguments) -> Result<ExitCode> {
    let cases = selection.cases().map_err(Error::msg)?;
    if selection.list {
        print_to(io::stdout(), &cases.iter().map(|case| format!("{}\n", case.name())).collect::<String>())?;
        return Ok(ExitCode::SUCCESS);
    }
    let (options, progress) = (selection.options("smpi leakcheck"), progress_bar(cases.len()));
    let check = |case: &Case| {
        progress.set_message(case.name().to_owned());
        let report = case.check(&options).report;
        progress.inc(1);
        report
    };
    let report = Report::of_cases(cases.par_iter().with_max_len(1).map(check).collect());
    progress.finish_and_clear();
    output.deliver(&report, io::stdout())
}
