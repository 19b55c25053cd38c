//! `smpi report`: the report of a job that ran, or still runs, under `smpi watch --out`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::output::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder given to `smpi watch --out`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub fn run(Arguments { folder, output }: &Arguments) -> Result<ExitCode> {
    output.deliver(&smpi_program::watch::report(folder)?, io::stdout())
}
