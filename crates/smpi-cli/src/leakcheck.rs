//! `smpi leakcheck`: the harness's checks, with no checkout and so no snapshots, on the simulator or an installed MPI.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Error, Result};
use rayon::prelude::*;
use smpi_harness::{Selection, progress_bar};
use smpi_leakcheck::{Case, Report};
use smpi_runtime::{Catalogue, Checked, Library};

use crate::output::{Output, command_inputs, print_to};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Check the installed MPI that this launcher starts, such as `mpiexec.mpich` or `smpirun`. It may have arguments
    #[arg(long, value_name = "COMMAND")]
    mpiexec: Option<String>,
    /// The compiler wrapper that builds the driver [default: the one beside the launcher]
    #[arg(long, value_name = "WRAPPER", requires = "mpiexec")]
    mpicc: Option<String>,
    /// Write a C program that shows the first finding without smpi
    #[arg(long, value_name = "FILE", requires = "mpiexec", conflicts_with = "list")]
    reproducer: Option<PathBuf>,
    /// A run hangs if its ranks spin or sleep this long without ending a cycle [default: 10]
    #[arg(long, value_name = "SECONDS", requires = "mpiexec", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,
    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    match &arguments.mpiexec {
        Some(launcher) => check_library(launcher, arguments),
        None => check_simulator(arguments),
    }
}

fn check_simulator(Arguments { selection, output, .. }: &Arguments) -> Result<ExitCode> {
    let cases = selection.cases().map_err(Error::msg)?;
    if selection.list {
        return list(cases.iter().map(Case::name));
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

fn check_library(launcher: &str, arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { selection, mpicc, reproducer, timeout, output, .. } = arguments;
    let mut paths = output.paths();
    let words = [launcher].into_iter().chain(mpicc.as_deref()).filter_map(shlex::split).flatten();
    let destination = reproducer.as_deref().map(|path| paths.add_output(path)).transpose()?;
    paths.add_inputs(command_inputs(&Vec::from_iter(words.map(OsString::from))))?;

    let mut library = Library::new(launcher, mpicc.as_deref())?;
    library.patience = timeout.map_or(library.patience, Duration::from_secs);
    let flags = [("--mpiexec", Some(launcher)), ("--mpicc", mpicc.as_deref())];
    let flags = flags.into_iter().filter_map(|(flag, value)| Some([flag, value?])).flatten();
    let options = selection.options(&format!("smpi leakcheck {}", shlex::try_join(flags)?));
    let Catalogue { cases, unchecked, .. } = library.catalogue(options.grid)?;
    let mut cases = selection.pick(cases, |case| case.name(), |case| case.run_names()).map_err(Error::msg)?;
    if selection.list {
        return list(cases.iter().map(|case| case.name()));
    }
    if let Some(run) = &selection.run {
        cases.iter_mut().for_each(|case| case.keep_only(run));
    }

    let progress = progress_bar(cases.iter().map(|case| case.run_names().len()).sum());
    let checked = library.check(&cases, &options, &|case, runs| {
        progress.set_message(case.to_owned());
        progress.inc(runs as u64);
    });
    progress.finish_and_clear();
    let Checked { mut report, reproducer: program, .. } = checked?;
    if selection.filter.is_none() {
        unchecked.into_iter().for_each(|what| report.leave_unchecked(what));
    }
    if let (Some(destination), Some(path)) = (destination, reproducer) {
        let note = match program {
            Some((case, text)) => {
                destination.write(&text).map(|()| format!("{} reproduces {case}", path.display()))?
            }
            None => format!("{} is not written, since nothing failed", path.display()),
        };
        report.notes.push(note);
    }
    output.deliver(&report, io::stdout())
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> Result<ExitCode> {
    print_to(io::stdout(), &String::from_iter(names.map(|name| format!("{name}\n"))))?;
    Ok(ExitCode::SUCCESS)
}
