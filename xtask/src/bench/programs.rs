//! C programs under `smpi run`, beside SimGrid with its own list of leaks.

use std::ffi::OsStr;
use std::fs;

use anyhow::Result;
use tempfile::TempDir;

use super::Bench;
use super::measure::Job;

/// Ranks and arguments, and how many times as fast as SimGrid it must be on two cores.
const RUNS: [(&str, f64); 5] = [
    ("-np 16 ./app halo 2000", 2.0),
    ("-np 128 ./app halo 300", 2.0),
    ("-np 1024 ./app halo 10", 1.0),
    ("-np 4 ./app objects 100000", 1.0),
    ("-np 8 ./app compute 40", 1.7),
];
/// The ranks of each halo exchange, and the calls of each that need an answer: a wait in each step, and a sum in ten.
const FLOORS: [&str; 3] = ["16 2200", "128 330", "1024 11"];
/// Each run is made with fatal errors, and then with `MPI_ERRORS_RETURN`.
const HANDLERS: [&str; 2] = ["", " returning"];
const PLATFORM: &str = r#"<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="node-" suffix="" radical="0-1023" speed="1Gf" bw="10Gbps" lat="1us"/>
</platform>
"#;
const COMMON: &str = "-platform cluster.xml --cfg=smpi/simulate-computation:no";

pub(super) fn run(bench: &Bench) -> Result<Vec<String>> {
    let folder = TempDir::new()?;
    fs::write(folder.path().join("programs.c"), include_str!("programs.c"))?;
    fs::write(folder.path().join("floor.c"), include_str!("floor.c"))?;
    fs::write(folder.path().join("cluster.xml"), PLATFORM)?;
    let job = |parts: &[&'static str], app: &'static str| {
        let words = parts.iter().flat_map(|part| part.split_whitespace());
        let word = |word: &'static str| match word {
            "smpi" => bench.smpi.as_os_str(),
            "./app" => OsStr::new(app),
            _ => OsStr::new(word),
        };
        Job { folder: folder.path(), words: words.map(word).collect() }
    };
    job(&["smpi cc", "-O2 programs.c -o ./app"], "./ours").measure()?;
    job(&["smpicc", "-O2 programs.c -o ./app"], "./theirs").measure()?;

    let mut misses = Vec::new();
    println!("| Run | smpi, s | SimGrid, s | Speed-up | Target |\n|---|---:|---:|---:|---:|");
    for (line, target) in RUNS {
        for handler in HANDLERS {
            let ours = job(&["smpi run", COMMON, line, handler], "./ours");
            let theirs = job(&["smpirun", COMMON, "--cfg=smpi/list-leaks:10", line, handler], "./theirs");
            let [ours, theirs] = bench.alternate([ours, theirs])?.map(|run| run.seconds);
            let speed_up = theirs / ours;
            println!("| `{line}{handler}` | {ours:.2} | {theirs:.2} | {speed_up:.2} | {target} |");
            if speed_up < target {
                misses.push(format!("`{line}{handler}` is not {target} times as fast as on SimGrid"));
            }
        }
    }

    job(&["cc -O2 -D_GNU_SOURCE floor.c -o ./app"], "./floor").measure()?;
    println!("\n| Ranks and round trips | Bare processes, s |\n|---|---:|");
    for line in FLOORS {
        let [floor] = bench.alternate([job(&["./app", line], "./floor")])?;
        println!("| {line} | {:.2} |", floor.seconds);
    }
    Ok(misses)
}
