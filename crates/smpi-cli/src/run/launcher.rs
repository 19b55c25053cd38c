//! The options that MPICH's and Open MPI's mpiexec have, and smpirun has not.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use smpi_program::Part;

/// The value of an option that may be given as two words.
pub(super) const PAIR: &str = "NAME VALUE";

/// Those that are refused, with what to do instead.
pub(super) const UNSUPPORTED: &[(&[&str], &str)] = &[
    (
        &["l", "prepend-rank", "prepend-pattern", "tag-output", "timestamp-output", "xml", "output"],
        "the ranks' output comes as it is, in simulated order",
    ),
    (&["outfile-pattern", "errfile-pattern", "output-filename"], "redirect the output of the whole run"),
    (&["genvnone", "envnone", "genvlist", "envlist"], "start the command with `env -i`"),
    (&["configfile", "app"], "give the parts on the command line, with `:` between them"),
    (&["rankfile", "rf", "npersocket", "rank-by"], "place the ranks with -ppn or -hostfile"),
    (&["usize", "with-ft", "enable-recovery", "disable-auto-cleanup"], "a job has a fixed set of ranks"),
    (&["stdin", "s"], "rank 0 reads standard input"),
];

/// Those for all parts of a job.
#[derive(clap::Args)]
#[command(next_help_heading = "As for mpiexec")]
pub(super) struct JobOptions {
    /// Set a variable for all ranks
    #[arg(long, value_name = PAIR)]
    genv: Vec<OsString>,
    #[arg(long, hide = true, value_name = PAIR, aliases = ["gmca", "prtemca", "pmixmca"])]
    mca: Vec<String>,
    #[arg(long, hide = true)]
    map_by: Option<String>,
    /// These and the next say how processes get onto the real machine, where ranks always share all cores.
    #[arg(long, hide = true, aliases = ["allow-run-as-root", "use-hwthread-cpus", "genvall", "envall"])]
    oversubscribe: bool,
    #[arg(long, hide = true, aliases = ["launcher", "bootstrap", "iface"])]
    bind_to: Option<OsString>,
}

/// Those for the program that follows.
#[derive(clap::Args)]
#[command(next_help_heading = "As for mpiexec")]
pub(super) struct PartOptions {
    /// Set a variable for the program that follows
    #[arg(long, value_name = PAIR)]
    env: Vec<OsString>,
    /// The same, as Open MPI writes it
    #[arg(long, value_name = "NAME=VALUE")]
    x: Vec<OsString>,
    /// Run the program that follows in this folder
    #[arg(long, alias = "wd", value_name = "FOLDER")]
    wdir: Option<PathBuf>,
    #[arg(long, hide = true, aliases = ["hosts", "H"], value_delimiter = ',')]
    host: Vec<String>,
}

impl JobOptions {
    pub(super) fn sets_variables(&self) -> bool {
        !self.genv.is_empty()
    }

    /// Refuses what would move ranks, and says what has no effect.
    pub(super) fn check(&self, has_hostfile: bool) -> Result<()> {
        // With no hostfile, each rank has a host and a core of its own under any policy.
        if let Some(policy) = &self.map_by
            && (has_hostfile
                || ["ppr", "rankfile", "seq"].iter().any(|word| policy.to_lowercase().contains(word)))
        {
            bail!("--map-by {policy} is not supported; place the ranks with -ppn or -hostfile alone");
        }
        for setting in &self.mca {
            eprintln!(
                "warning: --mca {} has no effect; the simulator's settings go with --cfg",
                setting.replacen('=', " ", 1)
            );
        }
        Ok(())
    }
}

impl PartOptions {
    pub(super) fn is_given(&self) -> bool {
        self.wdir.is_some() || self.env.len() + self.x.len() + self.host.len() > 0
    }

    /// How many ranks `-host` has room for, if it is given.
    pub(super) fn slots(&self) -> Result<Option<u32>> {
        let mut total = None;
        for entry in &self.host {
            let (name, count) = entry.split_once(':').unwrap_or((entry, "1"));
            ensure!(
                ["localhost", "127.0.0.1"].contains(&name),
                "-host {name} is not supported; name simulated hosts with -hostfile"
            );
            let Ok(count @ 1..) = count.parse::<u32>() else {
                bail!("-host {entry}: `{count}` is no number of ranks")
            };
            total = Some(count.saturating_add(total.unwrap_or(0)));
        }
        Ok(total)
    }

    pub(super) fn part(&self, job: &JobOptions, first_rank: u32, command: &[OsString]) -> Result<Part> {
        let mut part = Part::default();
        part.first_rank = first_rank;
        part.command = command.to_vec();
        part.folder.clone_from(&self.wdir);
        if let Some(folder) = &self.wdir {
            ensure!(folder.is_dir(), "-wdir {}: there is no such folder", folder.display());
        }
        for setting in job.genv.iter().chain(&self.env).chain(&self.x) {
            let mut halves = setting.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let name = halves.next().unwrap_or_default();
            ensure!(!name.is_empty(), "`{}` names no variable", setting.display());
            // With no value it is passed on, as all are.
            part.variables.extend(halves.next().map(|value| (name.to_owned(), value.to_owned())));
        }
        Ok(part)
    }
}
