//! `smpi watch`: the same report from a job on its real MPI.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use smpi_watch::Watch;

use crate::output::{Output, command_inputs};
use crate::own::Own;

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
    /// A launcher line, such as `mpiexec -n 4 ./app`; or, with --out and inside a launcher line, the program
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(Arguments { out, mpicc, own, output, command }: Arguments) -> Result<ExitCode> {
    output.paths().add_inputs(command_inputs(&command).chain(mpicc.clone()))?;
    if let Some(wrapper) = mpicc {
        ensure!(which::which(&wrapper).is_ok(), "cannot find the C compiler `{}`", wrapper.display());
    }
    let mut watch = Watch::new(command)?;
    watch.own = own.patterns;
    watch.diverts_output = output.takes_standard_output();
    match &out {
        Some(folder) if !watch.has_launcher() => {
            ensure!(
                output.is_plain() && watch.own.is_empty(),
                "a single rank writes no report; give those options to `smpi report`"
            );
            Err(watch.become_rank(folder).into())
        }
        _ => output.deliver(&watch.run(out.as_deref())?, io::stderr()),
    }
}
