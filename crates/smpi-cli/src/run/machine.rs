//! The options that describe the simulated machine, and the files that they name.

use std::collections::HashSet;
use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use smpi_core::{Platform, Settings, Sim};

use super::rank_counts::RankCounts;

#[derive(clap::Args)]
pub struct MachineOptions {
    /// The number of ranks, or for a program a list such as 1-8,16 [default: one for each host entry, or those of a
    /// replayed trace]
    #[arg(long = "np", aliases = ["n", "c"], value_name = "N")]
    pub rank_counts: Option<RankCounts>,
    /// A SimGrid platform file [default: a flat cluster of hosts named node-0, node-1, ...]
    #[arg(long, value_name = "FILE")]
    platform: Option<String>,
    /// The host of each rank: one NAME, NAME:COUNT or NAME slots=COUNT a line
    #[arg(long, aliases = ["machinefile", "f"], value_name = "FILE")]
    hostfile: Option<String>,
    /// Put this many consecutive ranks on each host
    #[arg(long, aliases = ["npernode", "N", "perhost"], value_name = "N")]
    ppn: Option<NonZero<u16>>,
    /// Change settings
    #[arg(long, value_name = "KEY:VALUE")]
    cfg: Vec<String>,
}

pub struct Machine {
    platform: Arc<Platform>,
    /// The entries that ranks take in turn. `None` stands for all hosts of the built-in cluster.
    hosts: Option<Vec<u32>>,
    /// How many consecutive ranks take each.
    per_entry: usize,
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

    pub fn has_hostfile(&self) -> bool {
        self.hostfile.is_some()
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
        let mut hosts = match &self.hostfile {
            Some(file) => Some(platform.read_hostfile(file, &read_text(file)?)?),
            None => self.platform.is_some().then(|| platform.hosts_by_name()),
        };
        if let (Some(hosts), Some(_)) = (&mut hosts, self.ppn) {
            let mut seen = HashSet::new();
            hosts.retain(|&host| seen.insert(host));
        }
        let per_entry = self.ppn.map_or(1, |ppn| ppn.get().into());
        let mut settings = Settings::for_platform(&platform)?;
        self.cfg.iter().try_for_each(|text| settings.apply(text))?;
        settings.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(Machine {
            platform: platform.into(),
            hosts,
            per_entry,
            is_builtin: self.platform.is_none(),
            settings,
        })
    }
}

impl Machine {
    /// A simulation of so many ranks on it.
    pub fn sim(&self, ranks: usize) -> Sim<'static> {
        let sim = Sim::new().settings(self.settings.clone()).ranks(ranks);
        // The simulator builds a cluster of just the size that the run needs.
        let sim = if self.is_builtin { sim } else { sim.platform(Arc::clone(&self.platform)) };
        if self.per_entry > 1 {
            return sim.hosts(Vec::from_iter((0..ranks).map(|rank| self.host_of(rank))));
        }
        self.hosts.iter().cloned().fold(sim, Sim::hosts)
    }

    /// The ranks that fill the hostfile's entries, or else the platform's hosts. The built-in cluster has none.
    pub fn host_entries(&self) -> Option<usize> {
        let entries = self.hosts.as_ref().map(Vec::len).or((self.per_entry > 1).then_some(1));
        entries.map(|entries| entries * self.per_entry)
    }

    pub fn host_name(&self, rank: usize) -> String {
        self.platform.host_name(self.host_of(rank))
    }

    fn host_of(&self, rank: usize) -> u32 {
        let entry = rank / self.per_entry;
        self.hosts.as_ref().map_or(entry as u32, |hosts| hosts[entry % hosts.len()])
    }
}

pub fn read_text(file: &str) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("{file}: cannot read the file"))
}
