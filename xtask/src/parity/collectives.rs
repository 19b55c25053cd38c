//! Collectives: a table of single calls, each with its algorithm, its placement and the seconds that SimGrid gave.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use smpi_core::{Platform, Settings, Sim, Trace};

use super::{Score, TABLE};

pub(super) const HEADER: &str = "collective\talgorithm\tranks\tranks_per_host\taction\tseconds\tcfg";
const RELATIVE_TOLERANCE: f64 = 1e-3;
const ABSOLUTE_TOLERANCE: f64 = 2e-9;

/// Rows for `automatic` are left out, since SimGrid's costs as much as all the entries together.
pub(super) fn compare(folder: &Path) -> Result<Score> {
    let read = |name| {
        let path = folder.join(name).display().to_string();
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}")).map(|text| (path, text))
    };
    let ((path, table), (platform_path, xml)) = (read(TABLE)?, read("platform.xml")?);
    let platform = Arc::new(Platform::from_xml(&platform_path, &xml)?);
    let mut score = Score { agreeing: 0, total: 0 };
    for (number, line) in (1..).zip(table.lines()).skip(1).filter(|(_, line)| !line.trim().is_empty()) {
        let row = Row::parse(line).with_context(|| format!("{path}:{number}: the row is malformed"))?;
        if row.algorithm == "automatic" {
            continue;
        }
        score.total += 1;
        let Row { collective, algorithm, ranks, ranks_per_host, action, seconds: expected, .. } = row;
        let name = format!("{collective}/{algorithm}, {ranks} ranks, {ranks_per_host} a host, `{action}`");
        match row.replay(&platform) {
            Ok(seconds)
                if (seconds - expected).abs() <= RELATIVE_TOLERANCE * expected + ABSOLUTE_TOLERANCE =>
            {
                score.agreeing += 1;
            }
            Ok(seconds) => println!("{name}: {seconds:.9} s, but SimGrid gives {expected:.9} s"),
            Err(error) => println!("{name}: {error:#}"),
        }
    }
    Ok(score)
}

#[derive(Clone, Copy)]
struct Row<'t> {
    collective: &'t str,
    algorithm: &'t str,
    ranks: u16,
    ranks_per_host: u16,
    action: &'t str,
    seconds: f64,
    cfg: &'t str,
}

impl<'t> Row<'t> {
    fn parse(line: &'t str) -> Result<Row<'t>> {
        let [collective, algorithm, ranks, per_host, action, seconds, cfg, ..] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            bail!("it has fewer than seven columns");
        };
        let (ranks, ranks_per_host, seconds) = (ranks.parse()?, per_host.parse()?, seconds.parse()?);
        ensure!(ranks_per_host > 0, "a host has no ranks");
        Ok(Row { collective, algorithm, ranks, ranks_per_host, action, seconds, cfg })
    }

    fn replay(&self, platform: &Arc<Platform>) -> Result<f64> {
        let mut settings = Settings::for_platform(platform)?;
        settings.apply(self.cfg)?;
        settings.set(&format!("smpi/{}", self.collective), self.algorithm)?;
        let hostfile: String =
            (0..self.ranks).map(|rank| format!("n{}\n", rank / self.ranks_per_host)).collect();
        let lines = |rank| format!("{rank} init\n{rank} {}\n{rank} finalize\n", self.action);
        let trace = Trace::from_text("trace", (0..self.ranks).map(lines).collect::<String>())?;
        let sim = Sim::new().hosts(platform.read_hostfile("hostfile", &hostfile)?).settings(settings);
        let outcome = sim.platform(Arc::clone(platform)).replay(&trace)?;
        ensure!(outcome.is_clean(), "the replay is not clean: {:?} {:?}", outcome.findings, outcome.failure);
        Ok(outcome.simulated_seconds)
    }
}
