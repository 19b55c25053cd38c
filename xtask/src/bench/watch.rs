//! What `smpi watch` adds to a real MPI's run, and how long `smpi report` takes on a large job.
//!
//! Times are CPU seconds of the whole command on one rank, because a rank that waits for another spins.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use smpi_runtime::one_machine::{NO_NETWORK, PERMITS};
use tempfile::TempDir;

use super::Bench;
use super::measure::Job;

const SOURCE: &str = include_str!("watched.c");
/// Arguments, and the most that watching may multiply the time by.
const PROGRAMS: [(&str, f64); 4] = [
    ("compute 10000", 1.03),
    ("datatypes 10000000", 8.0),
    ("requests 20000000", 8.0),
    ("blocks 20000000", 4.0),
];
const PEER_PROGRAM: &str = "datatypes 2000000";
const LIVE_PROGRAM: &str = "live 10000000";
const MOST_SCAN_SECONDS: f64 = 5.0;
const RANK_FILES: u64 = 10_000;
const MOST_REPORT_SECONDS: f64 = 10.0;
const JOBS: u64 = 1000;
const MOST_MERGE_SECONDS: f64 = 5.0;
const MOST_SECONDS_FOR_A_JOB: f64 = 0.05;
/// Where a rank's file has its rank, and after it the number of ranks.
const RANK_OFFSET: usize = 40;

pub(super) fn run(bench: &Bench) -> Result<Vec<String>> {
    let folder = TempDir::new()?;
    fs::write(folder.path().join("watched.c"), SOURCE)?;
    fs::write(folder.path().join("leaks.h"), "MPI_Info_create(&info);\n".repeat(64))?;
    let shell = Shell { bench, folder: folder.path() };
    let mut misses = Vec::new();
    println!("| MPI | Program | Plain, CPU s | Watched, CPU s | Ratio |\n|---|---|---:|---:|---:|");
    for mpi in ["openmpi", "mpich"] {
        shell.seconds([&format!("mpicc.{mpi} -O2 -g watched.c -o app")])?;
        for (program, most) in PROGRAMS {
            let line = format!("mpiexec.{mpi} -n 1 ./app {program}");
            let [plain, watched] = shell.seconds([&line, &format!("smpi watch -- {line}")])?;
            println!("| {mpi} | `{program}` | {plain:.2} | {watched:.2} | {:.2} |", watched / plain);
            misses.extend(
                (watched > most * plain)
                    .then(|| format!("watching `{program}` on {mpi} costs over {most} times")),
            );
        }
    }

    let [plain, watched] =
        shell.seconds([&format!("./app {LIVE_PROGRAM}"), &format!("smpi watch -- ./app {LIVE_PROGRAM}")])?;
    println!("\n`{LIVE_PROGRAM}` on mpich: counting and scanning add {:.1} CPU s", watched - plain);
    misses.extend(
        (watched - plain > MOST_SCAN_SECONDS).then(|| format!("the scan takes over {MOST_SCAN_SECONDS} s")),
    );

    shell.seconds(["mpicc.mpich -O2 -g -fsanitize=leak watched.c -o sanitized"])?;
    let lines = ["./app", "smpi watch -- ./app", "./sanitized", "valgrind -q --leak-check=full ./app"];
    let lines = lines.map(|start| format!("LSAN_OPTIONS=exitcode=0 {start} {PEER_PROGRAM}"));
    let [plain, others @ ..] = shell.seconds(lines.each_ref().map(String::as_str))?;
    let [watch, sanitizer, valgrind] = others.map(|seconds| seconds / plain);
    println!(
        "\n`{PEER_PROGRAM}` on mpich, times the plain run: watch {watch:.1}, LeakSanitizer {sanitizer:.1}, valgrind {valgrind:.1}"
    );

    let line = "mpiexec.mpich -n 1 ./app blocks 1";
    let [plain, watched] = shell.seconds([line, &format!("smpi watch -- {line}")])?;
    println!("\nWatching adds {:.0} CPU ms to an empty job", (watched - plain) * 1e3);
    misses.extend(
        (watched - plain > MOST_SECONDS_FOR_A_JOB)
            .then(|| format!("a job costs over {MOST_SECONDS_FOR_A_JOB} s")),
    );

    let seconds = report_on_copies(&shell, JOBS, 1, "in 1000 jobs")?;
    misses
        .extend((seconds > MOST_MERGE_SECONDS).then(|| format!("merging takes over {MOST_MERGE_SECONDS} s")));
    let seconds = report_on_copies(&shell, 1, RANK_FILES, "(ranks 0-9999)")?;
    misses.extend(
        (seconds > MOST_REPORT_SECONDS).then(|| format!("the report takes over {MOST_REPORT_SECONDS} s")),
    );
    Ok(misses)
}

/// Copies the file of one real rank, for each of the `ranks` of each of the `jobs`.
fn report_on_copies(shell: &Shell, jobs: u64, ranks: u64, expected: &str) -> Result<f64> {
    shell.job(&shell.line("rm -rf many; smpi watch --out many ./app leaks")).measure()?;
    let many = shell.folder.join("many");
    let mut paths = fs::read_dir(&many)?.flatten().map(|entry| entry.path());
    let real = paths
        .find(|path| path.extension().is_some_and(|it| it == "rank"))
        .context("the rank left no file")?;
    let mut record = fs::read(&real)?;
    fs::remove_file(real)?;
    for file in 0..jobs * ranks {
        record[RANK_OFFSET..][..16]
            .copy_from_slice([file % ranks, ranks].map(u64::to_le_bytes).as_flattened());
        fs::write(many.join(format!("{file}.rank")), &record)?;
    }
    let line = shell.line("smpi report many; test $? = 1");
    let [run] = shell.bench.alternate([shell.job(&line)])?;
    ensure!(
        run.output.contains(expected) && run.output.contains("64 findings"),
        "wrong report:\n{}",
        run.output
    );
    let kibibytes = record.len() / 1024;
    println!(
        "\n`smpi report` on {jobs} × {ranks} files of {kibibytes} KiB: {:.2} CPU s, {:.0} MiB",
        run.cpu_seconds, run.mebibytes
    );
    Ok(run.cpu_seconds)
}

/// Runs shell lines in which `smpi` is the build under test.
struct Shell<'a> {
    bench: &'a Bench,
    folder: &'a Path,
}

impl Shell<'_> {
    fn line(&self, line: &str) -> String {
        let variables: String =
            PERMITS.iter().chain(NO_NETWORK).map(|(name, value)| format!(" {name}='{value}'")).collect();
        format!("export{variables} PATH=\"${{0%/*}}:$PATH\"; {line}")
    }

    fn job<'a>(&'a self, line: &'a str) -> Job<'a> {
        let words = ["sh", "-c", line].map(OsStr::new).into_iter().chain([self.bench.smpi.as_os_str()]);
        Job { folder: self.folder, words: words.collect() }
    }

    fn seconds<const N: usize>(&self, lines: [&str; N]) -> Result<[f64; N]> {
        let lines = lines.map(|line| self.line(line));
        Ok(self.bench.alternate(lines.each_ref().map(|line| self.job(line)))?.map(|run| run.cpu_seconds))
    }
}
