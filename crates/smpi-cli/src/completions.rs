//! `smpi completions`: a shell's completion script.

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::output::print_to;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(Arguments { shell }: &Arguments) -> Result<ExitCode> {
    // `run` and `compare` take their words whole, so their flags are known only to their second parsers.
    let mut command = crate::Command::command()
        .mut_subcommand("run", |_| crate::run::Options::command().name("run"))
        .mut_subcommand("compare", |_| crate::compare::Options::command().name("compare"));
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut command, "smpi", &mut script);
    print_to(io::stdout(), &String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
