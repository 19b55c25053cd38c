//! Commands that start many jobs: one report, and tests that go as they do unwatched.

use std::fs;

use smpi_core::Kind;
use smpi_leakcheck::Report;

use crate::endings::line_in;
use crate::job::{Ended, Job, SIMULATOR};
use crate::launching::write_script;
use crate::{Test, tests};

/// These run on the simulator too.
pub const TESTS: &[Test] = tests![
    a_ctest_suite_gives_one_report_and_holds_to_its_baseline needs "ctest",
    a_pytest_suite_names_its_tests_and_can_be_sharded needs "pytest",
];
pub const ONCE: &[Test] = tests![programs_without_an_mpi_are_left_alone];
/// Debian's MPICH cannot spawn.
pub const ON_OPEN_MPI: &[Test] = tests![spawned_processes_are_a_job];
pub const ON_REAL_MPIS: &[Test] = tests![
    equal_jobs_at_the_same_time_are_told_apart,
    a_child_that_is_forked_before_the_mpi_starts_is_watched,
    a_program_that_cannot_be_watched_runs_as_ever_and_is_named,
];

/// The count of each job that shows the leaked datatypes, with its test and its last two arguments.
#[track_caller]
fn shares(job: &Job, report: &Report) -> Vec<(u64, Option<String>, String)> {
    let [finding] = &report.findings[..] else { panic!("{report}") };
    assert_eq!((finding.kind, finding.place.line), (Kind::Datatype, line_in(job, "suite.c", "datatype")));
    let arguments = |command: &str| command.split_once(' ').unwrap().1.to_owned();
    let shares =
        finding.jobs.iter().map(|it| (it.amount.count, it.job.test.clone(), arguments(&it.job.command)));
    let mut shares = Vec::from_iter(shares);
    shares.sort();
    shares
}

/// Builds `./app`, and returns the launcher. The simulator has no `MPI_Comm_spawn` to link to.
fn build(job: &Job) -> String {
    if job.mpi != SIMULATOR {
        return format!("mpiexec.{}", job.build("suite.c").mpi);
    }
    let prefix = job.run("smpi prefix").stdout;
    job.copy("suite.c").succeed(&format!("{}/bin/mpicc -DWITHOUT_SPAWN suite.c -o app", prefix.trim()));
    format!("{}/bin/mpiexec", prefix.trim())
}

/// What CTest says of each test, by name.
fn results(ended: &Ended) -> Vec<(&str, &str)> {
    let words = ended.stdout.lines().filter_map(|line| line.split_once(" Test #"));
    let words =
        words.map(|(_, rest)| Vec::from_iter(rest.split([' ', '.', '*']).filter(|it| !it.is_empty())));
    let mut results = Vec::from_iter(words.map(|words| (words[1], words[2])));
    results.sort_unstable();
    results
}

fn a_ctest_suite_gives_one_report_and_holds_to_its_baseline(job: &Job) {
    let launcher = build(job);
    job.copy("CMakeLists.txt").succeed(&format!("cmake -B build -DMPIEXEC={launcher}"));
    let watch = |variable: &str, flags: &str, filter: &str| {
        job.run(&format!(
            "env {variable} smpi watch --json report.json {flags} -- ctest --test-dir build -j 3 {filter}"
        ))
    };

    let ended = watch("", "--write-baseline baseline.json --out out", "");
    let passed = ["abort", "alone", "clean", "large", "script", "small"].map(|test| (test, "Passed"));
    let mut expected = [&passed[..], &[("serial", "Skipped"), ("skip", "Skipped")]].concat();
    expected.sort_unstable();
    assert_eq!(results(&ended), expected, "{}", ended.stdout);
    let report = ended.report(1);
    let small = Some("small".to_owned());
    let expected = [(1, None, "alone 1".into()), (4, small, "small 2".into()), (40, None, "large 20".into())];
    assert_eq!((report.jobs.len(), shares(job, report)), (6, expected.to_vec()));
    assert!(ended.stderr.contains("app abort on 2 ranks: rank"), "{}", ended.stderr);
    assert_eq!(job.run("smpi report out --json report.json").report(1).jobs, report.jobs);

    let rerun = report.findings[0].rerun.as_ref().unwrap();
    write_script(job, "rerun.sh", &rerun.replace("&& smpi ", &format!("&& {} ", crate::job::SMPI)));
    let again = job.run("./rerun.sh");
    assert_eq!((again.status, &*again.stdout), (Some(1), "ran alone\n"), "{rerun}: {}", again.stderr);

    let baseline = "--baseline baseline.json";
    watch("", baseline, "").report(0).assert_clean();
    let part = watch("", baseline, "-R clean");
    assert!(part.report(0).notes[0].contains("lists nothing as fixed"), "{}", part.stderr);
    let doubled = watch("SMALL=4", baseline, "-R small|large");
    assert_eq!(shares(job, doubled.report(1))[0].0, 8);
    let new = watch("FORGET_INFO=1", baseline, "-R clean");
    assert_eq!(new.report(1).findings[0].place.line, line_in(job, "suite.c", "info"));
    let failed = watch("SCRIPT=1", baseline, "-R script|abort|clean");
    assert_eq!(failed.report(3).failure.as_ref().unwrap().message, "the command ended with exit status: 8");
    watch("", baseline, "-R script|serial").assert_refused("no MPI job ran");
}

fn a_pytest_suite_names_its_tests_and_can_be_sharded(job: &Job) {
    let watch = format!("env MPIEXEC={} smpi watch", build(job));
    let pytest = "-- pytest -q -p no:cacheprovider test_suite.py -k";
    let first = job.copy("test_suite.py").run(&format!("{watch} --out first {pytest} 1"));
    assert_eq!(first.status, Some(1), "{}{}", first.stdout, first.stderr);
    let second = job.run(&format!("{watch} --json second.json {pytest} not(1)"));
    assert!(
        second.status == Some(1) && second.stdout.contains("3 passed"),
        "{}{}",
        second.stdout,
        second.stderr
    );

    let report = "smpi report first second.json --json report.json";
    let ended = job.run(&format!("{report} --write-suppressions smpi.toml"));
    let share =
        |ranks: u64| (3 * ranks, Some(format!("test_suite.py::test_leak[{ranks}]")), "leak 3".to_owned());
    assert_eq!((ended.report(1).jobs.len(), shares(job, ended.report(1))), (3, vec![share(1), share(2)]));
    assert!(fs::read_to_string(job.path("smpi.toml")).unwrap().contains("at_most = 4"));
    job.run(&format!("{report} --suppressions smpi.toml")).report(0).assert_clean();
}

fn spawned_processes_are_a_job(job: &Job) {
    let launcher = "mpiexec.MPI --mca btl self,tcp --mca btl_tcp_if_include lo";
    let ended =
        job.build("suite.c").run(&format!("smpi watch --json report.json -- {launcher} -n 1 ./app spawn 3"));
    assert_eq!(
        (ended.report(1).jobs.len(), shares(job, ended.report(1))),
        (2, vec![(6, None, "child 3".into())])
    );
}

fn a_child_that_is_forked_before_the_mpi_starts_is_watched(job: &Job) {
    write_script(job.build("suite.c"), "test.sh", &format!("mpiexec.{} -n 2 ./app fork 2", job.mpi));
    let ended = job.run("smpi watch --json report.json -- ./test.sh");
    assert_eq!(shares(job, ended.report(1)), [(4, None, "fork 2".into())]);
}

fn equal_jobs_at_the_same_time_are_told_apart(job: &Job) {
    // Open MPI's launchers race for a shared folder.
    let line = format!("TMPDIR=$(mktemp -d -p \"$PWD\") mpiexec.{} -n 2 ./app leak $n", job.mpi);
    write_script(job.build("suite.c"), "all.sh", &format!("for n in 1 2 3; do {line} & done; wait"));
    let ended = job.run("smpi watch --json report.json -- ./all.sh");
    assert_eq!(shares(job, ended.report(1)), [1, 2, 3].map(|n| (2 * n, None, format!("leak {n}"))));
}

fn a_program_that_cannot_be_watched_runs_as_ever_and_is_named(job: &Job) {
    job.build("suite.c").succeed("mpicc.MPI -fsanitize=address suite.c -o sanitized");
    job.succeed("cp app scrubbed");
    let launcher = format!("mpiexec.{} -n 1", job.mpi);
    let lines = [
        format!("set -e; {launcher} ./app clean"),
        format!("ASAN_OPTIONS=detect_leaks=0 {launcher} ./sanitized leak 1"),
        format!("{launcher} env -u LD_PRELOAD ./scrubbed leak 1"),
    ];
    write_script(job, "all.sh", &lines.join("\n"));
    let ended = job.run("smpi watch --json report.json -- ./all.sh");
    let unchecked = [
        "sanitized, since a sanitizer owns its heap",
        "scrubbed, since no rank of it got through MPI_Init under watch",
    ];
    assert_eq!(ended.report(0).unchecked, unchecked);
    assert_eq!(ended.stdout, "ran clean\nran leak\nran leak\n");
    job.watch("./sanitized leak 1").assert_refused("cannot watch ./sanitized: a sanitizer owns its heap");
}

fn programs_without_an_mpi_are_left_alone(job: &Job) {
    fs::write(job.path("stand_in.c"), "int MPI_Init(int *count, char ***words) { return 42; }").unwrap();
    let source = "int MPI_Init(int *, char ***); int main(void) { return MPI_Init(0, 0); }";
    fs::write(job.path("serial.c"), source).unwrap();
    job.build("suite.c").succeed("cc -shared -fPIC stand_in.c -o libserial.so");
    // ThreadSanitizer is left out, since it does not start on every kernel.
    for flag in ["-O0", "-fsanitize=address", "-fsanitize=leak"] {
        job.succeed(&format!("cc {flag} serial.c ./libserial.so -o serial"));
        write_script(job, "all.sh", "./serial 2>&1; echo $?; ./app clean");
        let ended = job.run("smpi watch --json report.json -- ./all.sh");
        assert_eq!((ended.report(0).jobs.len(), &*ended.stdout), (1, "42\nran clean\n"), "{flag}");
        assert!(ended.report(0).unchecked.is_empty(), "{}", ended.stderr);
    }
}
