//! `smpi run -replay`.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::fs::FileExt;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use smpi_core::{Sim, Trace, TraceFiles};

use super::Session;
use super::explore::explore;
use super::machine::read_text;

/// A replay that is over sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);
const PROGRESS_STEPS: u64 = 1000;

pub(super) fn run(session: &Session, path: &str) -> Result<ExitCode> {
    let Session { options, machine, log, .. } = session;
    let ranks = options.machine.ranks()?;
    let mut trace = Trace::open(Disk::default(), path, options.dialect())?;
    session.paths.clone().add_inputs(trace.paths())?;
    if let Some(file) = machine.settings.comp_adjustment_file() {
        trace.adjust_computation(file, &read_text(file)?)?;
    }
    let ranks = ranks.unwrap_or(trace.ranks()) as usize;

    let style = ProgressStyle::with_template("replaying {wide_bar} {percent:>3}%  {eta} left")?;
    let bar = ProgressBar::new(PROGRESS_STEPS).with_style(style);
    let show_progress = |fraction: f64| {
        if bar.elapsed() > PATIENCE {
            bar.set_position((fraction * PROGRESS_STEPS as f64) as u64);
        }
    };
    let log_action =
        |rank: u32, line: &str, times| log.action((rank, &machine.host_name(rank as usize)), line, times);
    let replay = |sim: Sim<'_>| {
        let sim = if log.shows_actions() { sim.log_actions(&log_action) } else { sim };
        let sim = if io::stderr().is_terminal() { sim.report_progress(&show_progress) } else { sim };
        let outcome = sim.replay(&trace);
        bar.finish_and_clear();
        bar.reset();
        Ok(outcome?)
    };
    let explored = |first: Sim<'_>, others: &Sim<'_>| {
        Ok((explore(first, others, session.options.schedules, replay)?, ()))
    };
    let (outcome, ()) = session.simulate(ranks, explored)?;

    if let Some((rank, clock)) = outcome.last_to_end {
        log.simulation_time((rank, &machine.host_name(rank as usize)), clock, outcome.simulated_seconds);
    }
    session.deliver(outcome, io::stdout())
}

/// Reads a trace's files, of which only the latest is kept open.
#[derive(Default)]
struct Disk {
    latest: RefCell<Option<(String, File)>>,
}

impl TraceFiles for Disk {
    fn read_at(&self, path: &str, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut latest = self.latest.borrow_mut();
        let (_, file) = match &mut *latest {
            Some(open) if open.0 == path => open,
            latest => latest.insert((path.to_owned(), File::open(path)?)),
        };
        let mut filled = 0;
        while filled < buffer.len() {
            match file.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::NotSeekable => {
                    return Err(io::Error::other("a trace is read more than once, so it cannot be a pipe"));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}
