//! `smpi run PROGRAM`.

use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, ensure};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use smpi_core::Outcome;
use smpi_program::Program;
use smpi_report::Report;
use smpi_watch::OuterWatch;

use super::Session;

pub(super) fn run(session: &Session) -> Result<ExitCode> {
    let Session { options, machine, .. } = session;
    let cause =
        "smpi/trace-call-location is not supported for a program, whose lines are known only after its run";
    ensure!(!machine.settings.tracing().call_location(), cause);
    let ranks = options.machine.ranks.map(|ranks| ranks as usize).or(machine.host_entries()).unwrap_or(1);
    let mut program = Program::new(crate::compile::toolchain()?, options.program.clone());
    program.own.clone_from(&options.own.patterns);
    program.timeout = options.timeout;
    program.diverts_output = options.output.takes_standard_output();
    // The library sets it when a program is started by hand, as a configure script starts its tests.
    program.may_skip_mpi = env::var_os("SMPI_ALONE").is_some();
    let watch = OuterWatch::find();
    if let Some(watch) = &watch {
        program.own.extend(watch.own());
        program.may_skip_mpi = true;
    }
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&program.interrupt))?;
    }
    // What a rank starts becomes our child when the rank ends, and so can be found.
    set_child_subreaper(true)?;
    let inherited = children();

    let mut input = fs::File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let input_start = input.stream_position().ok();
    let mut interrupted: Option<Outcome> = None;
    let (mut status, mut has_used_mpi) = (0, false);
    let outcome = session.simulate(ranks, |sim| {
        if let Some(outcome) = &interrupted {
            return Ok(outcome.clone());
        }
        input_start.map(|start| input.seek(SeekFrom::Start(start))).transpose()?;
        let outcome = program.run(sim, ranks).map(|finished| {
            status = status.max(finished.status);
            has_used_mpi |= finished.has_used_mpi;
            finished.outcome
        });
        if !outcome.as_ref().is_ok_and(|outcome| outcome.failure.is_none() && outcome.last_to_end.is_some()) {
            end_orphans(&inherited);
        }
        // Further schedules would only repeat the output.
        program.is_quiet = true;
        let outcome = outcome?;
        interrupted = program.interrupt.load(Ordering::Relaxed).then(|| outcome.clone());
        Ok(outcome)
    })?;
    if let Some(watch) = watch {
        let report = Report::from(outcome);
        options.output.deliver(&report, Vec::new())?;
        if has_used_mpi {
            watch.leave(report, &program.command, ranks as u32)?;
        }
        return Ok(status.into());
    }
    if outcome.is_clean()
        && outcome.notes.is_empty()
        && outcome.remarks.is_empty()
        && outcome.unchecked.is_empty()
    {
        session.deliver(outcome, Vec::new())
    } else {
        session.deliver(outcome, io::stderr())
    }
}

/// A time limit, in seconds.
pub(super) fn parse_timeout(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("it must be a positive number of seconds".to_owned())
}

/// Ends what the ranks of a stopped run have left behind.
fn end_orphans(inherited: &[Pid]) {
    // Ending one orphans its own children in turn.
    while let Some(orphan) = children().into_iter().find(|child| !inherited.contains(child)) {
        if kill(orphan, Signal::SIGKILL).and_then(|()| waitpid(orphan, None)).is_err() {
            return;
        }
    }
}

fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        (status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim() == own).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
