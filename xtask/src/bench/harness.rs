//! One run of the harness beside the usual way to check a collective: `smpirun` under valgrind.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use smpi_leakcheck::Report;

use super::Bench;
use super::measure::Job;
use super::workloads::{RING, Workload};

const CASE: &str = "coll/reduce/scatter_gather";
const LEAST_RATIO: f64 = 1000.0;

const PROGRAM: &str = "#include <mpi.h>
int main(int argc, char **argv) {
  int operand[100] = {0}, sum[100];
  MPI_Init(&argc, &argv);
  MPI_Reduce(operand, sum, 100, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
";

pub(super) fn run(bench: &Bench) -> Result<Vec<String>> {
    // Only for its platform and hostfile.
    let workload = Workload { ranks: 4, steps: 1, ..RING }.write()?;
    let folder = workload.job(&[]).folder;
    fs::write(folder.join("reduce.c"), PROGRAM)?;
    let built = Command::new("smpicc").args(["reduce.c", "-o", "reduce"]).current_dir(folder).status();
    ensure!(built.context("cannot run smpicc")?.success(), "smpicc failed");

    let theirs =
        ["smpirun", "-wrapper", "valgrind --leak-check=full", "-np", "4", "-platform", "platform.xml"]
            .into_iter()
            .chain(["-hostfile", "hosts.txt", "--cfg=smpi/reduce:scatter_gather", "./reduce"]);
    // One case runs on one core.
    let ours = [bench.smpi.as_os_str()]
        .into_iter()
        .chain(["leakcheck", CASE, "--json", "report.json"].map(OsStr::new));
    let [theirs, ours] = bench.alternate([
        Job { folder, words: theirs.map(OsStr::new).collect() },
        Job { folder, words: ours.collect() },
    ])?;
    ensure!(theirs.output.contains("HEAP SUMMARY"), "valgrind did not run:\n{}", theirs.output);
    let report: Report = serde_json::from_slice(&fs::read(folder.join("report.json"))?)?;
    let runs: u64 = report.cases.iter().map(|case| case.runs).sum();

    let each = ours.seconds / runs as f64;
    let ratio = theirs.seconds / each;
    println!("| Check | Runs | Seconds a run |\n|---|---:|---:|");
    println!("| one reduce on 4 ranks, `smpirun` under valgrind | 1 | {:.2} |", theirs.seconds);
    println!("| `smpi leakcheck {CASE}` | {runs} | {each:.6} |");
    println!("| ratio | | {ratio:.0} |");
    Ok(Vec::from_iter(
        (ratio < LEAST_RATIO)
            .then(|| format!("a harness run costs over 1/{LEAST_RATIO} of one under valgrind")),
    ))
}
