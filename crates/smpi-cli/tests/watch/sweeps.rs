//! Many runs and one report: lists of rank counts, `--explore`, `--vary` and `--faults`.

use std::fs;

use smpi_core::{Check, Label};

use crate::job::{Ended, Job};
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![a_watch_finds_growth_and_a_leak_on_an_error_path];
/// These run on the simulator, with binaries for MPICH.
pub const SIMULATED: &[Test] = tests![
    each_missing_clean_up_is_named_in_c,
    each_missing_clean_up_is_named_in_cpp needs "g++",
    a_program_that_gives_up_on_a_failure_is_counted,
    what_peaks_higher_is_growth_and_a_set_up_is_not,
    each_cause_is_listed_once_with_its_rank_counts,
    a_rejected_rank_count_is_no_failure_and_a_wrong_result_is,
    every_run_gets_the_input_even_if_it_never_ends,
    bad_sweeps_are_refused,
];

const RUN: &str = "smpi run --json report.json";
const WATCH: &str = "smpi watch --json report.json";

fn line_with(job: &Job, source: &str, marker: &str) -> u32 {
    job.marked(source, marker)[0].0
}

/// Builds `source` without the line that frees `name` on an error path, and sweeps it with `line`.
fn check_clean_up(job: &Job, source: &str, name: &str, line: &str) {
    let text = fs::read_to_string(job.copy(source).path(source)).unwrap();
    let kept = text.lines().map(|line| if line.contains(&format!("/* frees {name} ")) { "" } else { line });
    fs::write(job.path(source), Vec::from_iter(kept).join("\n")).unwrap();
    let compiler = if source.ends_with(".c") { "mpicc" } else { "mpicxx" };
    job.succeed(&format!("{compiler}.MPI -g {source} -o app"));
    let ended = job.run(line);
    let [leak] = &ended.report(1).findings[..] else { panic!("{name}: {}", ended.stderr) };
    let [taking, failing] = ["takes", "fails"].map(|verb| line_with(job, source, &format!("{verb} {name}")));
    // An exception from any later call passes the same clean-up.
    let is_named = match &leak.jobs[..] {
        [_] => leak.note(&Label::Fails).unwrap().place.as_ref().unwrap().line == failing,
        jobs => jobs.iter().any(|it| it.job.test.as_ref().unwrap().ends_with(&format!("line {failing}"))),
    };
    assert!(leak.place.line == taking && is_named, "{name}: {}", ended.stderr);
}

fn check_clean_ups(job: &Job, source: &str, compiler: &str) {
    let line = format!("{RUN} -np 2 --faults ./app");
    job.copy(source).succeed(&format!("{compiler}.MPI -g {source} -o app"));
    job.run(&line).report(0).assert_clean();
    let names = job.marked(source, "/* frees ");
    assert_eq!(names.len(), 10);
    names.iter().for_each(|(_, name)| check_clean_up(job, source, name, &line));
}

fn each_missing_clean_up_is_named_in_c(job: &Job) {
    check_clean_ups(job, "error_paths.c", "mpicc");
}

fn each_missing_clean_up_is_named_in_cpp(job: &Job) {
    check_clean_ups(job, "error_paths.cpp", "mpicxx");
}

fn a_watch_finds_growth_and_a_leak_on_an_error_path(job: &Job) {
    check_clean_up(job, "error_paths.c", "name", &format!("{WATCH} --faults -- mpiexec.MPI -n 2 ./app"));
    let line = format!("{WATCH} --vary STEPS=4,6 -- mpiexec.MPI -n 2 ./app grows {{STEPS}}");
    assert_grows(job, &job.build("swept.c").run(&line));
}

fn a_program_that_gives_up_on_a_failure_is_counted(job: &Job) {
    let ended = job.build("swept.c").run(&format!("{RUN} -np 2 --faults ./app checks"));
    assert!(
        ended.report(0).notes[0].starts_with("1 failure injected; after 1 the program"),
        "{}",
        ended.stderr
    );
}

#[track_caller]
fn assert_grows(job: &Job, ended: &Ended) {
    let findings = ended.report(1).findings.iter();
    let found = Vec::from_iter(findings.map(|it| (it.check, it.place.line, &*it.message)));
    let expected = [
        ("/* infos", "a rank holds 1 info object more for each unit of STEPS"),
        ("/* notes", "a rank holds 1 memory block and 1.2 KiB more for each unit of STEPS"),
    ];
    assert_eq!(
        found,
        expected.map(|(marker, text)| (Check::Growth, line_with(job, "swept.c", marker), text))
    );
}

fn what_peaks_higher_is_growth_and_a_set_up_is_not(job: &Job) {
    job.build("swept.c");
    assert_grows(job, &job.run(&format!("{RUN} -np 2 --vary STEPS=4,6 ./app grows {{STEPS}}")));
    assert_eq!(job.run(&format!("{RUN} -np 2 ./app set-up")).report(1).findings[0].check, Check::Growth);
    let varied = job.run(&format!("{RUN} -np 2 --vary STEPS=10,20 ./app set-up {{STEPS}}"));
    assert_eq!(varied.report(0).remarks, []);
    let unread = job.run(&format!("{RUN} -np 2 --vary TYPO=10,20 ./app set-up"));
    assert!(unread.report(1).notes[0].starts_with("TYPO made the run no longer"), "{}", unread.stderr);
}

fn each_cause_is_listed_once_with_its_rank_counts(job: &Job) {
    let ended = job.build("swept.c").run(&format!("{RUN} -np 1-6,9 --explore 2 ./app rare"));
    let findings = &ended.report(1).findings;
    let ranks = |index: usize| Vec::from_iter(findings[index].jobs.iter().map(|share| share.job.ranks));
    assert_eq!((findings.len(), ranks(0), ranks(1)), (2, vec![5, 6, 9], vec![3]), "{}", ended.stderr);
    let rerun = findings[0].rerun.as_ref().unwrap().replace("smpi run", RUN);
    assert_eq!(job.run(&rerun).report(1).findings[0].count, 5);

    job.run("smpi run --json old.json -np 1-4 ./app rare");
    let statuses = ["1-4", "2-3", "1-5"]
        .map(|list| job.run(&format!("{RUN} --baseline old.json -np {list} ./app rare")).status);
    assert_eq!(statuses, [0, 0, 1].map(Some));
}

fn a_rejected_rank_count_is_no_failure_and_a_wrong_result_is(job: &Job) {
    let ended = job.build("swept.c").run(&format!("{RUN} -np 1-4 ./app even"));
    assert_eq!(ended.report(0).notes, ["the program rejects these rank counts: 1, 3"]);
    assert!(job.run(&format!("{RUN} -np 1,3 ./app even")).report(3).failure.is_some());
    assert!(job.run(&format!("{RUN} -np 1-4,9 ./app wrong")).report(3).failure.is_some());
}

fn every_run_gets_the_input_even_if_it_never_ends(job: &Job) {
    job.build("swept.c");
    for source in ["echo 42", "yes 42"] {
        let line = format!("{source} | \"$0\" run --json report.json -np 1-2 --explore 3 ./app input");
        let output = job.command("sh -c").arg(line).arg(crate::job::SMPI).output().unwrap();
        job.ended(output).report(0).assert_clean();
    }
}

fn bad_sweeps_are_refused(job: &Job) {
    job.build("swept.c");
    for (words, message) in [
        ("-np 4-2 ./app x", "must go upwards"),
        ("-np 0,2 ./app x", "not a number of ranks"),
        ("-np 1-99999 ./app x", "at most 10000"),
        ("-np 1-2 -replay swept.c", "a list only for a program"),
        ("-np 1-2 -trace ./app x", "a trace is of one run"),
        ("-np 1-2 --explore 99999 ./app x", "at most 100000"),
        ("-np 1-2 ./absent", "cannot run `./absent`"),
        ("--vary STEPS=4 ./app x", "NAME=SHORT,LONG"),
    ] {
        job.run(&format!("{RUN} {words}")).assert_refused(message);
    }
}
