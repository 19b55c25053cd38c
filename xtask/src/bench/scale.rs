//! How a replay grows with its ranks and with its length.

use anyhow::Result;

use super::Bench;
use super::measure::Measured;
use super::workloads::{RING, RUN_AHEAD, STENCIL, WIDE, Workload};

const MILLION_RANKS: Workload = Workload { ranks: 1 << 20, steps: 1, is_merged: true, ..WIDE };
const MOST_MEBIBYTES: f64 = 4096.0;
/// Each is long enough to fill the read buffers.
const SHORT: [Workload; 3] = [RING, Workload { steps: 100, ..STENCIL }, RUN_AHEAD];
/// For ten times the steps, with room for noise.
const MOST_TIME_RATIO: f64 = 13.0;
const MOST_MEMORY_RATIO: f64 = 1.1;

pub(super) fn run(bench: &Bench) -> Result<Vec<String>> {
    println!("| Workload | Seconds | MiB |\n|---|---:|---:|");
    let print = |workload: Workload, run: &Measured| {
        println!("| {workload} | {:.2} | {:.1} |", run.seconds, run.mebibytes)
    };
    let wide = MILLION_RANKS.write()?.job(&bench.smpi_run()).measure()?;
    print(MILLION_RANKS, &wide);
    let mut misses = Vec::from_iter(
        (wide.mebibytes > MOST_MEBIBYTES).then(|| "a million ranks take over 4 GiB".to_owned()),
    );
    for shorter in SHORT {
        let longer = Workload { steps: 10 * shorter.steps, ..shorter };
        let workloads = [shorter.write()?, longer.write()?];
        let [short, long] =
            bench.alternate(workloads.each_ref().map(|workload| workload.job(&bench.smpi_run())))?;
        print(shorter, &short);
        print(longer, &long);
        misses.extend(
            (long.seconds > MOST_TIME_RATIO * short.seconds).then(|| format!("`{longer}` takes too long")),
        );
        misses.extend(
            (long.mebibytes > MOST_MEMORY_RATIO * short.mebibytes)
                .then(|| format!("`{longer}` takes more memory")),
        );
    }
    Ok(misses)
}
