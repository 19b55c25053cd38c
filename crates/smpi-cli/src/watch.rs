//! `smpi watch`: one report for every MPI job that a command starts.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use smpi_watch::{Setup, Watch};

use crate::output::{Output, command_inputs};
use crate::own::Own;
use crate::sweep::{Subject, Sweep};

#[derive(clap::Args)]
pub struct Arguments {
    /// Keep the ranks' files in this folder, which every node must reach, for `smpi report`
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The compiler wrapper of the program's MPI; not needed, since each rank finds its MPI itself
    #[arg(long, value_name = "PATH")]
    mpicc: Option<PathBuf>,
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sweep: Sweep,
    /// Any command, such as `mpiexec -n 4 ./app` or `ctest`; or, with --out and inside a launcher line, the program
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(Arguments { out, mpicc, own, output, sweep, command }: Arguments) -> Result<ExitCode> {
    output.paths().add_inputs(command_inputs(&command).chain(mpicc.clone()))?;
    if let Some(wrapper) = mpicc {
        ensure!(which::which(&wrapper).is_ok(), "cannot find the C compiler `{}`", wrapper.display());
    }
    if sweep.is_wanted() {
        ensure!(out.is_none(), "--out keeps one run, and --vary and --faults make several");
        let subject = Subject {
            command,
            flags: None,
            own: own.patterns,
            ignores_misuse: output.ignores_misuse(),
            diverts_output: output.takes_standard_output(),
        };
        return output.deliver(&sweep.run(subject, &[None], [].into_iter())?, io::stderr());
    }
    let mut watch = Watch::new(command)?;
    watch.own = own.patterns;
    watch.ignores_misuse = output.ignores_misuse();
    let asks_for_report = !output.is_plain() || !watch.own.is_empty();
    if watch.is_one_of_many_ranks() {
        ensure!(out.is_some(), "inside a launcher line, give --out a folder that every node reaches");
        ensure!(!asks_for_report, "a single rank writes no report; give those options to `smpi report`");
    }
    if let Some(folder) = &out
        && !asks_for_report
        && (watch.is_one_of_many_ranks() || watch.is_mpi_program())
    {
        return Err(watch.become_rank(folder).into());
    }
    let mut setup = Setup::default();
    setup.folder = out;
    setup.output = output.takes_standard_output().then(|| io::stderr().into());
    let report = watch.run(setup)?.report()?;
    output.deliver(&report, io::stderr())
}
