//! `smpi run`: what a replay and a program share, from the options to the report.

pub mod explore;
mod launcher;
mod log;
pub mod machine;
mod options;
mod parts;
mod program;
mod rank_counts;
mod replay;
pub mod spelling;
mod sweep;
mod trace_files;

use std::process::ExitCode;

use anyhow::{Result, bail};
use smpi_core::{Outcome, Sim};
use smpi_leakcheck::Report;
use smpi_report::output::{Destination, Paths};

use crate::output::{Stream, command_inputs};
use log::Log;
use machine::Machine;
pub use options::Options;
use trace_files::TraceWriter;

/// The words after `run` or `compare`. Clap reads them in a second pass, once smpirun's spellings are made regular.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub words: Vec<std::ffi::OsString>,
}

pub fn run(Arguments { words }: Arguments) -> Result<ExitCode> {
    let session = Session::open(spelling::parse(words.clone())?)?;
    match (&session.options.replay, session.options.program.first()) {
        (Some(_), None) if session.options.timeout.is_some() => {
            bail!("--timeout is for a program, not for -replay")
        }
        (Some(_), None) if !session.options.own.patterns.is_empty() => {
            bail!("--own is for a program, not for -replay")
        }
        (Some(_), None) if session.options.sweep.is_wanted() => {
            bail!("--vary and --faults are for a program, not for -replay")
        }
        (Some(_), None) if session.options.part.is_given() || session.options.job.sets_variables() => {
            bail!("-genv, -env, -x, -wdir and -host are for a program, not for -replay")
        }
        (Some(trace), None) => replay::run(&session, trace),
        (Some(_), Some(word)) => bail!("unexpected `{}`: -replay needs no program", word.display()),
        (None, Some(_)) if sweep::is_wanted(&session.options) => sweep::run(&session, words),
        (None, Some(_)) => program::run(&session),
        (None, None) => bail!("nothing to run: give -replay TRACE or a program; see `smpi run --help`"),
    }
}

/// One `smpi run`, with its files loaded.
struct Session {
    options: Options,
    machine: Machine,
    log: Log,
    paths: Paths,
    trace_to: Option<Destination>,
}

impl Session {
    fn open(options: Options) -> Result<Session> {
        let (log, machine) = (Log::new(&options.log)?, options.load_machine()?);
        let settings = &machine.settings;
        let mut paths = options.output.paths();
        paths.add_inputs(options.machine.files())?;
        paths.add_inputs(settings.comp_adjustment_file())?;
        paths.add_inputs(settings.tracing().comment_file())?;
        paths.add_inputs(command_inputs(&options.program))?;
        let trace_to = trace_files::destination(settings.tracing(), &mut paths)?;
        Ok(Session { options, machine, log, paths, trace_to })
    }

    /// Gives `simulate` the run that is traced, and one that is not, for further schedules. It may return more than the outcome.
    fn simulate<T>(
        &self,
        ranks: usize,
        simulate: impl for<'a> FnOnce(Sim<'a>, &Sim<'a>) -> Result<(Outcome, T)>,
    ) -> Result<(Outcome, T)> {
        if self.options.map {
            (0..ranks).for_each(|rank| self.log.placement(rank, &self.machine.host_name(rank)));
        }
        let sim = self.machine.sim(ranks);
        let tracing = self.machine.settings.tracing();
        let writer = self.trace_to.as_ref().map(|to| TraceWriter::new(tracing, to, ranks)).transpose()?;
        let first = writer.iter().fold(sim.clone(), |sim, writer| sim.trace_to(writer));
        let seed = self.options.schedules.only_seed();
        let (mut outcome, more) = simulate(seed.into_iter().fold(first, Sim::seed), &sim)?;
        outcome
            .notes
            .extend(seed.map(|seed| format!("seed {seed} changes the schedule, and so the simulated time")));
        writer.map_or(Ok(()), TraceWriter::finish)?;
        if self.machine.settings.display_timing() {
            self.log.final_clock(outcome.final_clock);
        }
        Ok((outcome, more))
    }

    fn deliver(&self, outcome: Outcome, stream: impl Stream) -> Result<ExitCode> {
        self.options.output.deliver(&Report::from(outcome), stream)
    }
}
