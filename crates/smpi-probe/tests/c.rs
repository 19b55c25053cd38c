//! Unit tests of the probe's C, under the address and undefined-behaviour sanitizers.

use std::process::{Command, Output};

use libtest_mimic::{Arguments, Trial};
use smpi_report::growth::Series;
use tempfile::TempDir;

fn main() {
    let has = |library: &str| {
        let asked = Command::new("cc").arg(format!("-print-file-name={library}")).output();
        asked.is_ok_and(|it| it.stdout.starts_with(b"/"))
    };
    let is_ready = has("libasan.so") && has("libubsan.so");
    let trial = |(name, test): (&str, fn())| {
        let trial = Trial::test(name, move || {
            test();
            Ok(())
        });
        trial.with_ignored_flag(!is_ready).with_kind(if is_ready { "" } else { "needs the sanitizers" })
    };
    let mut tests: Vec<(&str, fn())> = vec![
        ("the_table_holds_what_an_array_would", || drop(run(&build("map", "-O1"), &[]))),
        ("a_series_is_the_same_as_the_judges", a_series_is_the_same_as_the_judges),
    ];
    // Elsewhere the probe has no rules of its own, and uses libgcc.
    if cfg!(target_arch = "x86_64") {
        tests.push(("the_unwinder_agrees_with_libgcc", the_unwinder_agrees_with_libgcc));
    }
    libtest_mimic::run(&Arguments::from_args(), tests.into_iter().map(trial).collect()).exit();
}

fn the_unwinder_agrees_with_libgcc() {
    for optimisation in ["-O0", "-O2"] {
        run(&build("unwind", optimisation), &[]);
    }
}

fn a_series_is_the_same_as_the_judges() {
    let program = build("series", "-O1");
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut expected, mut words, mut tick) = (Series::default(), Vec::new(), 0);
        for change in 0..random.u64(3..300) {
            let level = if change == 2 { 1 } else { random.u64(..50) };
            tick += random.u64(1..=1 << (seed % 12));
            expected.hold(level, tick);
            words.extend([level, tick].map(|number| number.to_string()));
        }
        let printed = Vec::from_iter(run(&program, &words).split(' ').map(|word| word.parse().unwrap()));
        assert_eq!(
            Series::from_parts(printed[0], printed[1], printed[2..].to_vec()),
            Some(expected),
            "seed {seed}"
        );
    }
}

fn build(name: &str, optimisation: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread", optimisation]);
    compiler.args(["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-I", env!("OUT_DIR")]);
    compiler.arg(format!("{}/tests/c/{name}.c", env!("CARGO_MANIFEST_DIR")));
    succeed(compiler.arg("-o").arg(folder.path().join("test")));
    folder
}

fn run(built: &TempDir, arguments: &[String]) -> String {
    succeed(Command::new(built.path().join("test")).args(arguments).env("ASAN_OPTIONS", "detect_leaks=0"))
}

fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {status}\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}
