//! The options of `smpi run`.

use std::ffi::OsString;

use anyhow::{Result, bail};
use smpi_core::Dialect;

use super::explore::Schedules;
use super::launcher::{JobOptions, PartOptions};
use super::machine::{Machine, MachineOptions};
use crate::output::Output;

/// Replay a trace or run a program on simulated ranks
///
/// Every option may be written with one dash, as for smpirun.
#[derive(clap::Parser)]
#[command(
    name = "smpi run",
    version,
    after_help = crate::examples::RUN,
    args_override_self = true,
    override_usage = "smpi run [OPTIONS] -replay TRACE\n       smpi run [OPTIONS] PROGRAM [ARGS]..."
)]
pub struct Options {
    /// Replay a trace, or an index of one trace for each rank
    #[arg(long, value_name = "TRACE")]
    pub replay: Option<String>,
    /// How the trace writes point-to-point lines
    #[arg(long, value_enum, default_value = "tagged")]
    dialect: DialectName,
    #[command(flatten)]
    pub machine: MachineOptions,
    /// Stop a program after this much real time, and report what was seen
    #[arg(long, value_name = "SECONDS", value_parser = super::program::parse_timeout)]
    pub timeout: Option<std::time::Duration>,
    /// Log the host of each rank
    #[arg(long)]
    pub map: bool,
    /// Set the layout or threshold of log lines, such as root.fmt:%.9r|%m%n
    #[arg(long, value_name = "SETTING")]
    pub log: Vec<String>,
    /// Also log the final clock
    #[arg(long)]
    analyze: bool,
    #[command(flatten)]
    pub own: crate::own::Own,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub schedules: Schedules,
    #[command(flatten)]
    pub sweep: crate::sweep::Sweep,
    #[command(flatten)]
    tracing: TracingFlags,
    #[command(flatten)]
    pub(super) job: JobOptions,
    #[command(flatten)]
    pub(super) part: PartOptions,
    #[command(flatten)]
    leftover: LeftoverFlags,
    /// An MPI program, and its arguments
    #[arg(value_name = "PROGRAM", help_heading = None)]
    pub program: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DialectName {
    /// `send DST TAG COUNT`, as SimGrid 3.32 writes
    Tagged,
    /// `send DST COUNT` and a bare `wait`, as older releases write
    Tagless,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Tracing")]
struct TracingFlags {
    /// Write a Paje trace [default file: smpi_simgrid.trace]
    #[arg(long)]
    trace: bool,
    /// Write a time-independent trace, for -replay [default file: smpi_simgrid.txt]
    #[arg(long)]
    trace_ti: bool,
    /// The file of either trace
    #[arg(long, value_name = "FILE")]
    trace_file: Option<String>,
    /// Put a comment at the top of the Paje trace
    #[arg(long, value_name = "TEXT")]
    trace_comment: Option<String>,
    /// Put a file's lines there
    #[arg(long, value_name = "FILE")]
    trace_comment_file: Option<String>,
    /// Group the ranks of the Paje trace by host
    #[arg(long)]
    trace_grouped: bool,
    #[arg(long, hide = true)]
    trace_resource: bool,
}

/// Flags that steer smpirun's own process. They are accepted without effect, or refused by name.
#[derive(clap::Args)]
struct LeftoverFlags {
    #[arg(long, hide = true, aliases = ["no-privatize", "quiet", "foreground"])]
    keep_temps: bool,
    #[arg(long, hide = true)]
    tmpdir: Option<OsString>,
    #[arg(long, hide = true)]
    wrapper: Option<OsString>,
    #[arg(long, hide = true, aliases = ["lldb", "vgdb"])]
    gdb: bool,
    #[arg(long, hide = true, alias = "latency")]
    bandwidth: Option<OsString>,
}

impl Options {
    pub fn dialect(&self) -> Dialect {
        match self.dialect {
            DialectName::Tagged => Dialect::Tagged,
            DialectName::Tagless => Dialect::Tagless,
        }
    }

    /// The platform, hosts and settings, with those that flags stand for.
    pub fn load_machine(&self) -> Result<Machine> {
        let LeftoverFlags { wrapper, gdb, bandwidth, .. } = &self.leftover;
        if *gdb {
            bail!("-gdb, -lldb and -vgdb are not supported; start `smpi` itself under the debugger");
        }
        if bandwidth.is_some() {
            bail!("-bandwidth and -latency are not supported; describe the network with -platform");
        }
        if wrapper.is_some() {
            eprintln!("warning: -wrapper has no effect; put the command in front of `smpi`");
        }
        self.job.check(self.machine.has_hostfile())?;
        let flags = &self.tracing;
        let yes = |is_set: bool| is_set.then_some("yes");
        let implied = [
            ("smpi/display-timing", yes(self.analyze)),
            ("tracing", yes(flags.trace || flags.trace_ti)),
            ("tracing/smpi", yes(flags.trace || flags.trace_ti)),
            ("tracing/smpi/format", flags.trace_ti.then_some("TI")),
            ("tracing/smpi/computing", yes(flags.trace_ti)),
            ("tracing/filename", flags.trace_file.as_deref()),
            ("tracing/comment", flags.trace_comment.as_deref()),
            ("tracing/comment-file", flags.trace_comment_file.as_deref()),
            ("tracing/smpi/group", yes(flags.trace_grouped)),
            ("tracing/uncategorized", yes(flags.trace_resource)),
        ];
        let mut machine = self.machine.load()?;
        for (key, value) in implied {
            value.map_or(Ok(()), |value| machine.settings.set(key, value))?;
        }
        Ok(machine)
    }
}
