//! The traces that the benchmarks replay, each with its platform and hostfile.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io::{BufWriter, Write};

use anyhow::Result;
use fastrand::Rng;
use tempfile::TempDir;

use super::measure::Job;

/// A pattern of communication, and its size.
#[derive(Clone, Copy)]
pub(super) struct Workload {
    pub(super) name: &'static str,
    pub(super) ranks: u32,
    pub(super) steps: u32,
    /// Whether one file holds the lines of all ranks.
    pub(super) is_merged: bool,
    pub(super) settings: &'static [&'static str],
    pub(super) actions: fn(Step) -> Vec<String>,
}

/// One rank's turn of the main loop.
pub(super) struct Step<'a> {
    rank: u32,
    ranks: u32,
    number: u32,
    random: &'a mut Rng,
}

/// A halo exchange on a square torus, with uneven work and a test of convergence.
pub(super) const STENCIL: Workload = Workload {
    name: "stencil",
    ranks: 256,
    steps: 40,
    is_merged: false,
    settings: &["--cfg=smpi/allreduce:rdb"],
    actions: |Step { rank, ranks, random, .. }| {
        let side = ranks.isqrt();
        let at = |down, right| (rank / side + down) % side * side + (rank + right) % side;
        let neighbors = [at(0, 1), at(0, side - 1), at(1, 0), at(side - 1, 0)];
        let mut actions = vec![about_a_millisecond(random)];
        // A tag is the direction of travel, so a message comes in with that of the opposite neighbour.
        actions.extend(
            neighbors.iter().zip([1, 0, 3, 2]).map(|(peer, tag)| format!("irecv {peer} {tag} 16384")),
        );
        actions.extend(neighbors.iter().zip(0..).map(|(peer, tag)| format!("isend {peer} {tag} 16384")));
        actions.extend(["waitall".into(), "allreduce 8 0".into()]);
        actions
    },
};

/// Thousands of flows share the links at once.
pub(super) const TRANSPOSE: Workload = Workload {
    name: "transpose",
    ranks: 64,
    steps: 2,
    is_merged: false,
    settings: &["--cfg=smpi/alltoall:basic_linear"],
    actions: |step| vec![about_a_millisecond(step.random), "alltoall 70000 70000".into()],
};

/// Few ranks and many lines, which shows the cost of a line and of a message.
pub(super) const RING: Workload = Workload {
    name: "ring",
    ranks: 16,
    steps: 20_000,
    is_merged: false,
    settings: &[],
    actions: |Step { rank, ranks, random, .. }| {
        let previous = (rank + ranks - 1) % ranks;
        vec![
            format!("irecv {previous} 0 1024"),
            format!("send {} 0 1024", (rank + 1) % ranks),
            format!("wait {previous} {rank} 0"),
            format!("compute {}", random.u32(1000..2000)),
        ]
    },
};

/// Rank 0 searches a long queue of unexpected messages, from the last sender to the first.
pub(super) const FAN_IN: Workload = Workload {
    name: "fan-in",
    ranks: 1024,
    steps: 10,
    is_merged: false,
    settings: &[],
    actions: |Step { rank, ranks, number, .. }| match rank {
        0 => (1..ranks).rev().map(|sender| format!("recv {sender} {number} 256")).collect(),
        _ => vec![format!("send 0 {number} 256")],
    },
};

/// Many ranks and few lines, which shows the cost of a rank.
pub(super) const WIDE: Workload = Workload {
    name: "wide",
    ranks: 4096,
    steps: 4,
    is_merged: false,
    settings: &["--cfg=smpi/bcast:binomial_tree", "--cfg=smpi/reduce:binomial"],
    actions: |_| vec!["bcast 4096 0".into(), "reduce 4096 0 0".into()],
};

/// The root never has to wait.
pub(super) const RUN_AHEAD: Workload = Workload {
    name: "run-ahead",
    ranks: 2,
    steps: 100_000,
    is_merged: false,
    settings: &[],
    actions: |_| vec!["bcast 100".into()],
};

fn about_a_millisecond(random: &mut Rng) -> String {
    format!("compute {}", random.u32(900_000..1_100_000))
}

/// A workload in a temporary folder.
pub(super) struct Written {
    folder: TempDir,
    arguments: Vec<String>,
}

impl Workload {
    pub(super) fn write(self) -> Result<Written> {
        let Workload { ranks, steps, .. } = self;
        let folder = TempDir::new()?;
        let create = |name: &str| File::create(folder.path().join(name)).map(BufWriter::new);
        fs::write(folder.path().join("platform.xml"), cluster(ranks))?;
        let (mut hosts, mut index) = (create("hosts.txt")?, create("trace.txt")?);
        let mut random = Rng::with_seed(1);
        for rank in 0..ranks {
            writeln!(hosts, "n{rank}")?;
            let mut own_file;
            let trace = if self.is_merged {
                &mut index
            } else {
                writeln!(index, "rank{rank}.txt")?;
                own_file = create(&format!("rank{rank}.txt"))?;
                &mut own_file
            };
            let body = (0..steps)
                .flat_map(|number| (self.actions)(Step { rank, ranks, number, random: &mut random }));
            for action in ["init".into()].into_iter().chain(body).chain(["finalize".into()]) {
                writeln!(trace, "{rank} {action}")?;
            }
            if !self.is_merged {
                trace.flush()?;
            }
        }
        hosts.flush()?;
        index.flush()?;
        let common = format!("-np {ranks} -platform platform.xml -hostfile hosts.txt -replay trace.txt");
        let arguments = common.split(' ').chain(self.settings.iter().copied()).map(str::to_owned).collect();
        Ok(Written { folder, arguments })
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, ranks: {}, steps: {}", self.name, self.ranks, self.steps)
    }
}

impl Written {
    /// Replays it with `command`, which logs the simulated time with all its digits.
    pub(super) fn job<'a>(&'a self, command: &[&'a OsStr]) -> Job<'a> {
        let arguments = self.arguments.iter().map(String::as_str).chain(["--log=root.fmt:%.15r|%m%n"]);
        Job {
            folder: self.folder.path(),
            words: command.iter().copied().chain(arguments.map(OsStr::new)).collect(),
        }
    }
}

fn cluster(hosts: u32) -> String {
    format!(
        r#"<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-{}" speed="1Gf" bw="1.25GBps" lat="2us"/>
</platform>
"#,
        hosts - 1
    )
}
