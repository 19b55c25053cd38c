//! The five workloads under `smpi run` and under `smpirun`.

use std::ffi::OsStr;

use anyhow::Result;

use super::Bench;
use super::workloads::{FAN_IN, RING, STENCIL, TRANSPOSE, WIDE, Workload};

const WORKLOADS: [Workload; 5] = [STENCIL, TRANSPOSE, RING, FAN_IN, WIDE];
const LEAST_SPEEDUP: f64 = 15.0;
const LEAST_MEAN_SPEEDUP: f64 = 30.0;
const MOST_MEMORY: f64 = 1.0 / 3.0;
const TOLERANCE: f64 = 1e-6;

pub(super) fn run(bench: &Bench) -> Result<Vec<String>> {
    println!(
        "| Workload | smpirun s | smpi s | Speed-up | smpirun MiB | smpi MiB | Memory ratio | Simulated times differ by | Under `optim:Full` |"
    );
    println!("|---|---:|---:|---:|---:|---:|---:|---:|---:|");
    let (mut misses, mut product) = (Vec::new(), 1.0);
    for workload @ Workload { name, .. } in WORKLOADS {
        let workload = workload.write()?;
        let [theirs, ours] =
            bench.alternate([workload.job(&[OsStr::new("smpirun")]), workload.job(&bench.smpi_run())])?;
        let (speedup, memory) = (theirs.seconds / ours.seconds, ours.mebibytes / theirs.mebibytes);
        // By default SimGrid can let a link carry too much. The slower solver that does not is not timed.
        let exact = workload.job(&["smpirun", "--cfg=network/optim:Full"].map(OsStr::new)).measure()?;
        let difference = (ours.simulated_seconds()? / exact.simulated_seconds()? - 1.0).abs();
        let from_default = (ours.simulated_seconds()? / theirs.simulated_seconds()? - 1.0).abs();
        println!(
            "| {name} | {:.2} | {:.3} | {speedup:.0} | {:.0} | {:.1} | {memory:.2} | {from_default:.0e} | {difference:.0e} |",
            theirs.seconds, ours.seconds, theirs.mebibytes, ours.mebibytes
        );
        product *= speedup;
        misses.extend(
            (speedup < LEAST_SPEEDUP).then(|| format!("{name} is under {LEAST_SPEEDUP} times faster")),
        );
        misses
            .extend((memory > MOST_MEMORY).then(|| format!("{name} takes over a third of SimGrid's memory")));
        misses.extend((difference > TOLERANCE).then(|| format!("the simulated times of {name} disagree")));
    }
    let mean = product.powf(1.0 / WORKLOADS.len() as f64);
    println!("| geometric mean | | | {mean:.0} | | | | | |");
    misses.extend(
        (mean < LEAST_MEAN_SPEEDUP).then(|| format!("the mean speed-up is under {LEAST_MEAN_SPEEDUP}")),
    );
    Ok(misses)
}
