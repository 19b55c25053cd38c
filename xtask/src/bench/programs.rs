//! C programs under `smpi run`, beside SimGrid with its own list of leaks.

use std::ffi::OsStr;
use std::fs;

use anyhow::Result;
use tempfile::TempDir;

use super::Bench;
use super::measure::Job;

/// Ranks and arguments, and whether it must take no longer than on SimGrid.
const RUNS: [(&str, bool); 4] = [
    ("-np 16 ./app halo 2000", true),
    ("-np 128 ./app halo 300", true),
    ("-np 4 ./app objects 100000", true),
    ("-np 1024 ./app halo 10", false),
];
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
    fs::write(folder.path().join("cluster.xml"), PLATFORM)?;
    let job = |start: &[&'static str], line: &'static str, app: &'static str| {
        let words = start.iter().flat_map(|part| part.split(' ')).chain(line.split(' '));
        let word = |word: &'static str| match word {
            "smpi" => bench.smpi.as_os_str(),
            "./app" => OsStr::new(app),
            _ => OsStr::new(word),
        };
        Job { folder: folder.path(), words: words.map(word).collect() }
    };
    job(&["smpi cc"], "-O2 programs.c -o ./app", "./ours").measure()?;
    job(&["smpicc"], "-O2 programs.c -o ./app", "./theirs").measure()?;

    let mut misses = Vec::new();
    println!("| Run | smpi, s | SimGrid, s | Ratio |\n|---|---:|---:|---:|");
    for (line, has_target) in RUNS {
        let ours = job(&["smpi run", COMMON], line, "./ours");
        let theirs = job(&["smpirun", COMMON, "--cfg=smpi/list-leaks:10"], line, "./theirs");
        let [ours, theirs] = bench.alternate([ours, theirs])?.map(|run| run.seconds);
        println!("| `{line}` | {ours:.2} | {theirs:.2} | {:.2} |", ours / theirs);
        misses
            .extend((has_target && ours > theirs).then(|| format!("`{line}` takes longer than on SimGrid")));
    }
    Ok(misses)
}
