//! The jobs of a suite or the runs of a sweep, and how much of a finding each one shows.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::finding::is_default;
use crate::{Finding, Frame, counted};

/// One run of a program, in a report that may have many.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// The name of its test, if the runner gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The program and its arguments, without the launcher, quoted for a shell.
    pub command: String,
    /// How many ranks it had.
    pub ranks: u32,
    /// A shell command that repeats it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
    /// Why it did not end well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// One job's part of a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Share {
    /// The job.
    #[serde(flatten)]
    pub job: Job,
    /// How much it shows.
    #[serde(flatten)]
    pub amount: Amount,
    /// Its frames from the user's line outwards, if they are not those of the finding.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
}

/// The size of a finding in one job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Amount {
    /// Objects or times, over all ranks.
    pub count: u64,
    /// The bytes that they hold.
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: u64,
    /// The most that one rank had live at once.
    pub most_live: u64,
    /// Whether they pile up as the job goes on.
    #[serde(skip_serializing_if = "is_default")]
    pub piles_up: bool,
}

impl Job {
    /// A run of `command` on `ranks` ranks.
    pub fn new(command: impl Into<String>, ranks: u32) -> Job {
        Job { test: None, command: command.into(), ranks, rerun: None, failure: None }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.test.iter().try_for_each(|test| write!(f, "{test}: "))?;
        write!(f, "{} on {}", self.command, counted(self.ranks as usize, "rank"))
    }
}

impl Finding {
    /// Its size, if it is that of one job. Where the ranks' peaks were not recorded, their mean stands in.
    pub(crate) fn amount(&self) -> Amount {
        if let [share] = &self.jobs[..] {
            return share.amount;
        }
        let seen = self.history.iter().flat_map(|history| history.live.iter().copied()).max().unwrap_or(0);
        let mean = self.count.div_ceil(self.ranks.len().max(1) as u64);
        let most_live = if self.most_live > 0 { self.most_live } else { seen.max(mean) };
        Amount { count: self.count, bytes: self.bytes, most_live, piles_up: self.is_rising() }
    }

    /// Its job, if it has just one.
    pub(crate) fn job(&self) -> Option<&Job> {
        if let [share] = &self.jobs[..] { Some(&share.job) } else { None }
    }

    /// A finding for each of its jobs, with that job's figures and callers.
    pub(crate) fn split_by_job(mut self) -> Vec<Finding> {
        let shares = std::mem::take(&mut self.jobs);
        let Some(largest) = shares.iter().map(|share| share.amount.count).max() else { return vec![self] };
        let mut history = self.history.take();
        let inner_frames = self.stack.len() - self.identifying_frames().len();
        let part = |mut share: Share| {
            let Amount { count, bytes, most_live, piles_up } = share.amount;
            let mut part = Finding { count, bytes, most_live, ..self.clone() };
            part.ranks.retain(|&rank| rank < share.job.ranks);
            if count == largest {
                part.history = history.take();
            }
            if !share.stack.is_empty() {
                part.stack.splice(inner_frames.., share.stack.drain(..));
            }
            part.piles_up = piles_up && !part.is_only_rising();
            part.jobs = vec![share];
            part
        };
        shares.into_iter().map(part).collect()
    }
}
