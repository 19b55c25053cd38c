//! The HTML report in Chromium. Without a browser these tests are ignored; `SMPI_BROWSER` names one.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use clap::{Args, FromArgMatches};
use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};
use smpi_report::output::Output;

use samples::{FORMAT_1, leak, marked_up, report, with};

#[path = "reports/samples.rs"]
mod samples;

/// Helpers for a probe. `type` acts as a user does.
const PRELUDE: &str = "const all = (selector) => [...document.querySelectorAll(selector)];
    const texts = (selector) => all(selector).filter((it) => it.checkVisibility()).map((it) => it.textContent.trim());
    const type = (text) => { words.value = text; words.dispatchEvent(new Event('input')); };";

/// A name, and a function of the browser's path.
type Test = (&'static str, fn(&Path));

fn main() -> ExitCode {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let on_path = || {
        env::split_paths(&env::var_os("PATH")?)
            .flat_map(|it| names.map(|name| it.join(name)))
            .find(|it| it.is_file())
    };
    let browser = env::var_os("SMPI_BROWSER").map(PathBuf::from).or_else(on_path);
    let tests: [Test; _] = [
        ("cases_are_filtered_by_name_and_verdict", cases_are_filtered_by_name_and_verdict),
        ("a_finding_shows_its_source_stack_and_history", a_finding_shows_its_source_stack_and_history),
        ("users_text_stays_text_and_nothing_is_fetched", users_text_stays_text_and_nothing_is_fetched),
        ("a_comparison_charts_time_against_size", a_comparison_charts_time_against_size),
    ];
    let trial = |(name, test): Test| {
        let browser = browser.clone();
        Trial::ignorable_test(name, move || match browser {
            Some(browser) => {
                test(&browser);
                Ok(libtest_mimic::Completion::Completed)
            }
            None => Ok(libtest_mimic::Completion::ignored_with(
                "no chromium on PATH, and SMPI_BROWSER is not set",
            )),
        })
    };
    let trials = tests
        .map(trial)
        .map(|trial| trial.with_ignored_flag(browser.is_none() && env::var_os("NEXTEST").is_some()));
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit_code()
}

fn cases_are_filtered_by_name_and_verdict(browser: &Path) {
    let probe = "const names = () => all('tbody tr').filter((it) => it.checkVisibility()).map((it) => it.dataset.name);
        const seen = [shown.value];
        type('REDUCE coll'); seen.push(names());
        failing.click(); seen.push(names(), shown.value);
        type('nothing'); seen.push(names());
        return seen;";
    let seen = look(browser, &page(serde_json::from_str(FORMAT_1).unwrap()), probe);
    assert_eq!(
        seen,
        json!(["4 of 4", ["coll/reduce/ring", "coll/reduce/binomial"], ["coll/reduce/ring"], "1 of 4", []])
    );
}

fn a_finding_shows_its_source_stack_and_history(browser: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("halo.c");
    fs::write(&file, "if (a < b)\r\n  MPI_Comm_dup(world, &comm);\r\nreturn;\r\n").unwrap();
    let mut rising = with(leak(2), "/file", file.to_str());
    rising["history"] = json!({"steps_per_point": 10, "live": [0, 2, 4]});
    let edited_since = with(leak(3), "/file", file.to_str());
    let probe = "return [texts('pre span'), texts('.stack li').slice(0, 2), texts('.legend li'), 
        all('polyline').map((line) => [...line.points].map((point) => point.y))];";
    let seen = look(browser, &page(report([rising, edited_since])), probe);
    let line = "MPI_Comm_dup(world, &comm);";
    assert_eq!(seen[0], json!(["if (a < b)", line, "return;", line]));
    assert_eq!(seen[1], json!(["setup(int) /old/src/halo.c:2", "main /old/src/main.c:7"]));
    assert_eq!(seen[2], json!(["MPI_Comm_dup at halo.c:2, from main"]));
    assert_eq!(seen[3], json!([[218, 115, 12]]));
}

fn users_text_stays_text_and_nothing_is_fetched(browser: &Path) {
    let probe = "return [all('img, [onerror], [src], a').length, all('script').length, all('link').map((it) => it.href),
        performance.getEntriesByType('resource').length, document.documentElement.scrollWidth <= innerWidth,
        texts('#findings strong')[0]];";
    let seen = look(browser, &page(marked_up()), probe);
    let headline = "16 communicators never freed</script><img src=x onerror=alert(1)>\"'&amp;]]> ``` [a](b) {0} @all\
        \\n```\\n# \\u{1b}[2J\\u{0}\\u{202e}\\u{ffff}é (ranks 0-3)";
    // The second script is the probe.
    assert_eq!(seen, json!([0, 2, ["data:,"], 0, true, headline]));
}

fn a_comparison_charts_time_against_size(browser: &Path) {
    let line = "compare allreduce -np 6 --sizes 1M,8,1K --html -";
    let output = Command::new(env!("CARGO_BIN_EXE_smpi")).args(line.split(' ')).output().unwrap();
    let probe = "const course = [...all('polyline.series0')[0].points];
        return [texts('h1'), texts('h2'), texts('.legend li')[0], all('polyline').length,
        course.map((it, at) => at == 0 || (it.x > course[at - 1].x && it.y < course[at - 1].y))];";
    let seen = look(browser, &String::from_utf8(output.stdout).unwrap(), probe);
    let headings = ["Time against size", "1048576 bytes", "8 bytes", "1024 bytes"];
    assert_eq!(seen, json!([["allreduce on 6 ranks"], headings, "default", 8, [true, true, true]]));
}

fn page(report: Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("report.html");
    let matches = Output::augment_args(clap::Command::new("smpi")).get_matches_from([
        "smpi",
        "--html",
        file.to_str().unwrap(),
    ]);
    Output::from_arg_matches(&matches)
        .unwrap()
        .deliver(&serde_json::from_value(report).unwrap(), Vec::new())
        .unwrap();
    fs::read_to_string(file).unwrap()
}

/// Opens `page`, and returns what the script `probe` does.
fn look(browser: &Path, page: &str, probe: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("page.html");
    // As numbers, the answer passes through the dump unchanged.
    let answer = format!("new TextEncoder().encode(JSON.stringify((() => {{ {PRELUDE} {probe} }})()))");
    fs::write(&file, format!("{page}<script>document.documentElement.dataset.answer = {answer};</script>"))
        .unwrap();
    let is_root = fs::metadata(&file).unwrap().uid() == 0;
    let output = Command::new(browser)
        .args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--dump-dom",
        ])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(file)
        .output()
        .unwrap();
    let dump = String::from_utf8_lossy(&output.stdout);
    let answer = dump.split_once("data-answer=\"").and_then(|(_, rest)| rest.split('"').next());
    let answer = answer
        .unwrap_or_else(|| panic!("the probe gave no answer: {}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_slice(&answer.split(',').map(|byte| byte.parse().unwrap()).collect::<Vec<u8>>()).unwrap()
}
