//! `smpi run PROGRAM`.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Result, ensure};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use smpi_program::{Finished, Program};
use smpi_report::{Report, Verdict};
use smpi_watch::OuterWatch;

use super::parts::{self, Parts};
use super::{Options, Session};

pub(super) fn run(session: &Session) -> Result<ExitCode> {
    let Session { options, machine, .. } = session;
    let cause =
        "smpi/trace-call-location is not supported for a program, whose lines are known only after its run";
    ensure!(!machine.settings.tracing().call_location(), cause);
    let usual_ranks = machine.host_entries().unwrap_or(1);
    let Parts { first, later, ranks } = parts::split(options, usual_ranks)?;
    let mut program = Program::new(crate::compile::toolchain()?, first, later);
    program.own.clone_from(&options.own.patterns);
    program.ignores_misuse = options.output.ignores_misuse();
    program.timeout = options.timeout;
    program.jobs = options.sweep.jobs;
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

    let (outcome, (status, has_used_mpi, samples)) = session.simulate(ranks, |sim, _| {
        let finished = program.run(sim, ranks);
        let has_ended = |it: &Finished| it.outcome.failure.is_none() && it.outcome.last_to_end.is_some();
        if !finished.as_ref().is_ok_and(has_ended) {
            end_orphans(&inherited);
        }
        let Finished { outcome, status, has_used_mpi, samples, .. } = finished?;
        Ok((outcome, (status, has_used_mpi, samples)))
    })?;
    let mut report = Report::from(outcome);
    report.samples = samples.filter(|_| watch.is_some());
    deliver(options, report, has_used_mpi.then_some(ranks as u32), status)
}

/// Under a watch, that gets the report of a job on so many `ranks`, and the exit status is the program's `status`.
pub(super) fn deliver(options: &Options, report: Report, ranks: Option<u32>, status: u8) -> Result<ExitCode> {
    if let Some(watch) = OuterWatch::find() {
        options.output.deliver(&report, Vec::new())?;
        ranks.map_or(Ok(()), |ranks| watch.leave(report, &options.program, ranks))?;
        return Ok(status.into());
    }
    // A single run with nothing to say adds nothing to the program's output.
    let has_news = !report.notes.is_empty() || !report.remarks.is_empty() || !report.jobs.is_empty();
    if report.verdict == Verdict::Clean && !has_news {
        options.output.deliver(&report, Vec::new())
    } else {
        options.output.deliver(&report, io::stderr())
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
