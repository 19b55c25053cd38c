//! The `smpi` command.

mod compare;
mod compile;
mod completions;
mod examples;
mod leakcheck;
mod output;
mod own;
mod report;
mod run;
mod sweep;
mod watch;

use std::io::{self, Write};
use std::process::{self, ExitCode};

use clap::{CommandFactory, Parser};
use smpi_leakcheck::TrackingAllocator;
use smpi_program::Language;

#[global_allocator]
static ALLOCATOR: TrackingAllocator = TrackingAllocator;

/// The exit status for bad arguments or input, and for a lack of memory, which give no report.
const BAD_INPUT: u8 = 2;

/// A leak checker for MPI
#[derive(Parser)]
#[command(name = "smpi", version, after_help = examples::SMPI)]
enum Command {
    /// Check the collectives and objects of the simulator, or of an installed MPI, for leaks
    #[command(after_help = examples::LEAKCHECK)]
    Leakcheck(leakcheck::Arguments),
    /// Replay a trace or run a program on simulated ranks, with smpirun's options
    #[command(override_help = run::Options::command().render_long_help())]
    Run(run::Arguments),
    /// Compile and link a C program for `smpi run`
    #[command(after_help = examples::CC)]
    Cc(compile::Arguments),
    /// Compile and link a C++ program for `smpi run`
    #[command(name = "c++", alias = "cxx", after_help = examples::CPP)]
    Cpp(compile::Arguments),
    /// Print the folder whose `bin` holds mpicc, mpicxx and mpiexec, for build systems
    #[command(after_help = examples::PREFIX)]
    Prefix,
    /// Compare the algorithms of a collective by simulated time, memory and messages
    #[command(override_help = compare::Options::command().render_long_help())]
    Compare(run::Arguments),
    /// Watch every MPI job that a command starts: smpi watch -- mpiexec -n 4 ./app
    #[command(after_help = examples::WATCH)]
    Watch(watch::Arguments),
    /// Report on the folder that `smpi watch --out` wrote
    #[command(after_help = examples::REPORT)]
    Report(report::Arguments),
    /// Print the completion script for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    TrackingAllocator::on_out_of_memory(|bytes| {
        let _ = writeln!(
            io::stderr(),
            "error: smpi itself is out of memory: the system refused {bytes} more bytes"
        );
        process::exit(BAD_INPUT.into())
    });
    let result = match Command::parse() {
        Command::Completions(arguments) => completions::run(&arguments),
        Command::Leakcheck(arguments) => leakcheck::run(&arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Cc(arguments) => compile::run(Language::C, arguments),
        Command::Cpp(arguments) => compile::run(Language::Cpp, arguments),
        Command::Prefix => compile::print_prefix(),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Watch(arguments) => watch::run(arguments),
        Command::Report(arguments) => report::run(&arguments),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(BAD_INPUT)
    })
}
