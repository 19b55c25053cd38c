//! A job that can never end is reported and ended. One that is slow is left alone.

use std::fs;

use smpi_core::Check;
use smpi_report::Label;

use crate::job::Job;
use crate::launching::write_script;
use crate::verdicts::{assert_marks, assert_same_when_simulated, build, scenarios};
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![
    a_deadlock_is_ended_and_names_who_waits_for_whom needs "g++",
    a_slow_job_is_no_deadlock needs "g++",
];
pub const ONCE: &[Test] = tests![a_suite_goes_on_after_a_deadlock_and_stale_records_end_no_job needs "g++"];

const SOURCE: &str = "deadlocks.cpp";
/// The simulator tells what these wait for by the messages inside a collective.
const IN_COLLECTIVES: [&str; 2] = ["another_communicator", "one_fence_too_many"];

fn a_deadlock_is_ended_and_names_who_waits_for_whom(job: &Job) {
    build(job, SOURCE, "");
    for scenario in scenarios(job, SOURCE).iter().filter(|(_, marks)| !marks.is_empty()) {
        let program = format!("./app {}", scenario.0);
        let watched =
            job.run(&format!("timeout 120 smpi watch --json report.json -- mpiexec.MPI -n 2 {program}"));
        assert_marks(&watched, scenario);
        let mut deadlocks = watched.report(1).findings.iter().filter(|it| it.check == Check::Deadlock);
        assert!(deadlocks.all(|it| it.note(&Label::Waits).is_some()), "{}", watched.stderr);
        if job.mpi == "mpich" && IN_COLLECTIVES.contains(&&*scenario.0) {
            let simulated = job.run(&format!("smpi run --json report.json -np 2 {program}"));
            let [found, expected] = [&simulated, &watched].map(|it| &it.report(1).findings[0]);
            assert_eq!((&found.place, &found.message), (&expected.place, &expected.message));
        } else if job.mpi == "mpich" {
            assert_same_when_simulated(job, &program, &watched);
        }
    }
}

fn a_slow_job_is_no_deadlock(job: &Job) {
    build(job, SOURCE, "-DTHREAD_LEVEL=MPI_THREAD_MULTIPLE");
    let slow = Vec::from_iter(scenarios(job, SOURCE).into_iter().filter(|(_, marks)| marks.is_empty()));
    let lines =
        slow.iter().map(|(name, _)| format!("mpiexec.{} -n 2 ./app {name} || touch failed &\n", job.mpi));
    write_script(job, "all.sh", &format!("{}wait", String::from_iter(lines)));
    let ended = job.run("smpi watch --json report.json -- ./all.sh");
    assert_eq!((ended.report(0).jobs.len(), job.path("failed").exists()), (slow.len(), false));
}

fn a_suite_goes_on_after_a_deadlock_and_stale_records_end_no_job(job: &Job) {
    build(job, SOURCE, "");
    write_script(job, "suite.sh", "mpiexec.mpich -n 2 ./app another_tag; echo $? > status");
    let watched = job.run("timeout 120 smpi watch --out records --json report.json -- ./suite.sh");
    assert_ne!(fs::read_to_string(job.path("status")).unwrap(), "0\n");
    for ended in [watched, job.run("smpi report --json report.json records")] {
        let checks = Vec::from_iter(ended.report(1).findings.iter().map(|it| it.check));
        assert_eq!(checks, [Check::Misuse, Check::Deadlock], "{}", ended.stderr);
    }

    // Records that nobody renews are all that a far node may show.
    let stale =
        "for file in records/*.deadlocked; do cp $file $SMPI_RECORD_FOLDER/$(basename $file).rank; done";
    let wait = "until grep -q 'not fresh' errors; do sleep 1; done";
    write_script(job, "stale.sh", &format!("{stale}; touch $SMPI_RECORD_FOLDER/blocked; {wait}"));
    let mut watch = job.command("timeout 120 smpi watch --out stale -- ./stale.sh");
    assert_eq!(watch.stderr(fs::File::create(job.path("errors")).unwrap()).status().unwrap().code(), Some(1));
    let mut files = job.path("stale").read_dir().unwrap();
    assert!(files.all(|file| file.unwrap().path().extension().is_none_or(|it| it != "deadlocked")));
}
