//! Runs the `console` blocks of the README and the docs, and compares what they print.
//!
//! A page's commands run in order, in a folder with a copy of `examples/`. A line `...` stands for any lines.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, iter};

use libtest_mimic::{Arguments, Trial};
use tempfile::TempDir;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn main() {
    let pages = files_in("docs").into_iter().chain([Path::new(ROOT).join("README.md")]);
    let trials = pages.filter_map(|page| {
        let transcript = transcript(&fs::read_to_string(&page).unwrap());
        (!transcript.is_empty()).then(|| {
            Trial::test(page.file_name().unwrap().to_string_lossy(), move || {
                check(&transcript);
                Ok(())
            })
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Each command, with the output that the page shows for it.
fn transcript(page: &str) -> Vec<(String, String)> {
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut transcript: Vec<(String, String)> = Vec::new();
    for line in blocks.flat_map(|block| block.split_inclusive('\n')) {
        match line.strip_prefix("$ ") {
            Some(command) => transcript.push((command.to_owned(), String::new())),
            None => transcript.last_mut().unwrap().1 += line,
        }
    }
    transcript
}

fn check(transcript: &[(String, String)]) {
    let folder = TempDir::new().unwrap();
    let examples = folder.path().join("examples");
    fs::create_dir(&examples).unwrap();
    for file in files_in("examples") {
        fs::copy(&file, examples.join(file.file_name().unwrap())).unwrap();
    }
    let (smpi, path) = (Path::new(env!("CARGO_BIN_EXE_smpi")), env::var_os("PATH").unwrap());
    let path = env::join_paths(iter::once(smpi.parent().unwrap().into()).chain(env::split_paths(&path)));
    for (command, shown) in transcript {
        let output = Command::new("sh")
            .args(["-c", &format!("exec 2>&1; {command}")])
            .current_dir(&folder)
            .env("PATH", path.as_ref().unwrap())
            .env("SMPI_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
            .env("NO_COLOR", "1")
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(fits(&printed, shown), "$ {command}{printed}\nbut the page shows\n{shown}");
    }
}

fn fits(printed: &str, shown: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...\n") else { return printed == shown };
    printed.strip_prefix(start).is_some_and(|after| {
        let mut line_starts = after.match_indices('\n').map(|(at, _)| at + 1);
        line_starts.any(|at| fits(&after[at..], rest))
    })
}
