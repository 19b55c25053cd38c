//! Whole-process time and peak memory of a command.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::Bench;

/// The medians of some runs of one command.
pub(super) struct Measured {
    pub(super) seconds: f64,
    /// User and system time of the process and its children, which other load disturbs less.
    pub(super) cpu_seconds: f64,
    /// The largest resident set of the process or any of its children.
    pub(super) mebibytes: f64,
    /// Standard output and standard error of the last run.
    pub(super) output: String,
}

/// A program and its arguments, with the folder to run it in.
pub(super) struct Job<'a> {
    pub(super) folder: &'a Path,
    pub(super) words: Vec<&'a OsStr>,
}

impl Bench {
    /// Runs the jobs in turn, round after round, so that a change in the machine's load touches all alike.
    pub(super) fn alternate<const N: usize>(&self, jobs: [Job; N]) -> Result<[Measured; N]> {
        let mut runs: [Vec<Measured>; N] = std::array::from_fn(|_| Vec::new());
        for _ in 0..self.rounds {
            for (job, runs) in jobs.iter().zip(&mut runs) {
                runs.push(job.measure()?);
            }
        }
        Ok(runs.map(|mut runs| Measured {
            seconds: median(runs.iter().map(|run| run.seconds)),
            cpu_seconds: median(runs.iter().map(|run| run.cpu_seconds)),
            mebibytes: median(runs.iter().map(|run| run.mebibytes)),
            output: runs.pop().map(|run| run.output).unwrap_or_default(),
        }))
    }

    pub(super) fn smpi_run(&self) -> [&OsStr; 2] {
        [self.smpi.as_os_str(), "run".as_ref()]
    }
}

impl Job<'_> {
    pub(super) fn measure(&self) -> Result<Measured> {
        let peak = NamedTempFile::new()?;
        let mut command = Command::new("time");
        command
            .args(["--format=%M %U %S", "--output"])
            .arg(peak.path())
            .args(&self.words)
            .current_dir(self.folder);
        let start = Instant::now();
        let ended = command.output().context("cannot run GNU time, which measures memory")?;
        let seconds = start.elapsed().as_secs_f64();
        let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
        ensure!(ended.status.success(), "{} failed:\n{output}", self.words[0].display());
        let figures = fs::read_to_string(peak.path())?;
        let figures = figures.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        let [kibibytes, user, system] = figures[..] else { bail!("GNU time gave {figures:?}") };
        Ok(Measured { seconds, cpu_seconds: user + system, mebibytes: kibibytes / 1024.0, output })
    }
}

impl Measured {
    /// The clock of a replay's last `Simulation time` line.
    pub(super) fn simulated_seconds(&self) -> Result<f64> {
        let clock =
            self.output.lines().rev().find_map(|line| line.split_once("|Simulation time")?.0.parse().ok());
        clock.with_context(|| format!("the replay did not end:\n{}", self.output))
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
