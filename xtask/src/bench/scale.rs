//! How a replay grows with its ranks and with its length.

use anyhow::Result;

use super::Bench;
use super::measure::Measured;

const MILLION_RANKS: &str = "wide --ranks 1048576 --steps 1 --merged";
const MOST_MEBIBYTES: f64 = 4096.0;
/// Each is long enough to fill the read buffers.
const SHORT_AND_LONG: [[&str; 2]; 2] =
    [["ring --steps 20000", "ring --steps 200000"], ["stencil --steps 100", "stencil --steps 1000"]];
/// For ten times the steps, with room for noise.
const MOST_TIME_RATIO: f64 = 13.0;
const MOST_MEMORY_RATIO: f64 = 1.1;

pub(super) fn run(bench: &Bench) -> Result<Vec<String>> {
    println!("| Workload | Seconds | MiB |\n|---|---:|---:|");
    let print =
        |name: &str, run: &Measured| println!("| `{name}` | {:.2} | {:.1} |", run.seconds, run.mebibytes);
    let wide = bench.workload(MILLION_RANKS)?.job(&bench.smpi_run()).measure()?;
    print(MILLION_RANKS, &wide);
    let mut misses = Vec::from_iter(
        (wide.mebibytes > MOST_MEBIBYTES).then(|| "a million ranks take over 4 GiB".to_owned()),
    );
    for [short_name, long_name] in SHORT_AND_LONG {
        let workloads = [bench.workload(short_name)?, bench.workload(long_name)?];
        let [short, long] =
            bench.alternate(workloads.each_ref().map(|workload| workload.job(&bench.smpi_run())))?;
        print(short_name, &short);
        print(long_name, &long);
        misses.extend(
            (long.seconds > MOST_TIME_RATIO * short.seconds).then(|| format!("`{long_name}` takes too long")),
        );
        misses.extend(
            (long.mebibytes > MOST_MEMORY_RATIO * short.mebibytes)
                .then(|| format!("`{long_name}` takes more memory")),
        );
    }
    Ok(misses)
}
