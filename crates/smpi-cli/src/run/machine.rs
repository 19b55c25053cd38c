//! The options that describe the simulated machine, and the files that they name.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use smpi_core::{Platform, Settings, Sim};

use super::rank_counts::RankCounts;

#[derive(clap::Args)]
pub struct MachineOptions {
    /// The number of ranks, or for a program a list such as 1-8,16 [default: one for each host entry, or those of a
    /// replayed trace]
    #[arg(long = "np", alias = "n", value_name = "N")]
    pub rank_counts: Option<RankCounts>,
    /// A SimGrid platform file [default: a flat cluster of hosts named node-0, node-1, ...]
    #[arg(long, value_name = "FILE")]
    platform: Option<String>,
    /// The host of each rank: one NAME, NAME:COUNT or NAME slots=COUNT a line
    #[arg(long, alias = "machinefile", value_name = "FILE")]
    hostfile: Option<String>,
    /// Change settings
    #[arg(long, value_name = "KEY:VALUE")]
    cfg: Vec<String>,
}

pub struct Machine {
    platform: Arc<Platform>,
    /// Rank `i` runs on entry `i % len`. `None` gives each rank its own host of the built-in cluster.
    hosts: Option<Vec<u32>>,
    is_builtin: bool,
    pub settings: Settings,
}

impl MachineOptions {
    /// The number of ranks of a single run, if it is given.
    pub fn ranks(&self) -> Result<Option<u32>> {
        match self.rank_counts.as_ref().map(|counts| &counts.0[..]) {
            None => Ok(None),
            Some(&[ranks]) => Ok(Some(ranks)),
            Some(_) => bail!("-np takes a list only for a program"),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.platform.iter().chain(&self.hostfile).map(Path::new)
    }

    /// Reads the files, and prints what in them has no effect.
    pub fn load(&self) -> Result<Machine> {
        let platform = match &self.platform {
            Some(file) => Platform::from_xml(file, &read_text(file)?)?,
            None => Platform::builtin(Platform::MAX_HOSTS),
        };
        let hosts = match &self.hostfile {
            Some(file) => Some(platform.read_hostfile(file, &read_text(file)?)?),
            None => self.platform.is_some().then(|| platform.hosts_by_name()),
        };
        let mut settings = Settings::for_platform(&platform)?;
        self.cfg.iter().try_for_each(|text| settings.apply(text))?;
        settings.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(Machine { platform: platform.into(), hosts, is_builtin: self.platform.is_none(), settings })
    }
}

impl Machine {
    /// A simulation on it, which has yet to be told its number of ranks.
    pub fn sim(&self) -> Sim<'static> {
        let sim = Sim::new().settings(self.settings.clone());
        // The simulator builds a cluster of just the size that the run needs.
        let sim = if self.is_builtin { sim } else { sim.platform(Arc::clone(&self.platform)) };
        self.hosts.iter().cloned().fold(sim, Sim::hosts)
    }

    /// The number of hostfile entries, or else of the platform's hosts. The built-in cluster has none.
    pub fn host_entries(&self) -> Option<usize> {
        self.hosts.as_ref().map(Vec::len)
    }

    pub fn host_name(&self, rank: usize) -> String {
        self.platform.host_name(self.hosts.as_ref().map_or(rank as u32, |hosts| hosts[rank % hosts.len()]))
    }
}

pub fn read_text(file: &str) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("{file}: cannot read the file"))
}
