//! Ranks that crash, abort, misuse a handle or are stopped. What was seen until then is still reported.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use smpi_core::{Check, Kind};
use smpi_leakcheck::Report;

use crate::job::Job;
use crate::launching::write_script;
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![
    a_rank_that_ends_badly_is_named_and_loses_nothing,
    a_double_free_and_a_use_after_free_name_their_lines,
    a_fatal_error_right_after_the_start_is_a_failure,
    leaving_without_exit_handlers_is_no_failure,
    a_record_that_cannot_grow_is_an_error,
    a_job_that_is_stopped_is_reported_and_leaves_no_file,
    a_watch_that_is_killed_takes_its_job_along,
    a_watch_under_nohup_outlasts_a_hangup,
];

fn line_of(job: &Job, name: &str) -> u32 {
    line_in(job, "endings.c", name)
}

pub fn line_in(job: &Job, source: &str, name: &str) -> u32 {
    job.marked(source, &format!("/* {name} */")).first().map_or(0, |marked| marked.0)
}

#[track_caller]
pub fn assert_has_the_leak(job: &Job, report: &Report) {
    let leaks: Vec<_> = report.findings.iter().map(|it| (it.kind, it.count, it.place.line)).collect();
    assert_eq!(leaks, [(Kind::Info, 2, line_of(job, "leak"))], "{report}");
}

/// Starts `command` on `./app wait`, which waits for its input to end, or on `./app hang`. Returns once it waits.
pub fn start_waiting(mut command: Command) -> Child {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "waiting"));
    child
}

fn a_rank_that_ends_badly_is_named_and_loses_nothing(job: &Job) {
    job.build("endings.c");
    for (way, message) in [
        ("kill", "was last seen before MPI_Finalize; it was killed, or its MPI ended it for an error"),
        ("crash", "crashed with SIGSEGV before MPI_Finalize"),
        ("abort", "called MPI_Abort with code 7"),
        ("exit", "exited with status 0 before MPI_Finalize"),
        ("finalize", "crashed with SIGABRT inside MPI_Finalize"),
        ("status", "exited with status 5 after MPI_Finalize"),
    ] {
        let ended = job.watch(&format!("./app {way}"));
        let failure = ended.report(3).failure.as_ref().unwrap();
        assert_eq!((failure.rank, &*failure.message, failure.place.line), (1, message, line_of(job, way)));
        assert_has_the_leak(job, ended.report(3));
    }
}

fn a_double_free_and_a_use_after_free_name_their_lines(job: &Job) {
    job.build("endings.c");
    for (way, message) in [("twice", "double free"), ("use", "use after free")] {
        let ended = job.watch(&format!("./app {way}"));
        // Whether the program survives it is up to the MPI.
        let misuse = &ended.report(if ended.status == Some(3) { 3 } else { 1 }).findings[0];
        assert_eq!(
            (misuse.check, &*misuse.message, misuse.place.line),
            (Check::Misuse, message, line_of(job, way))
        );
        let created = misuse.notes.iter().find(|note| note.label == "created").unwrap();
        assert_eq!(created.place.as_ref().unwrap().line, line_of(job, "created"));
    }
}

fn a_fatal_error_right_after_the_start_is_a_failure(job: &Job) {
    assert!(job.build("endings.c").watch("./app fatal").report(3).failure.is_some());
}

fn leaving_without_exit_handlers_is_no_failure(job: &Job) {
    assert_has_the_leak(job, job.build("endings.c").watch("./app _exit").report(1));
}

fn a_record_that_cannot_grow_is_an_error(job: &Job) {
    job.build("endings.c").watch("./app full").assert_refused("the rank could not record everything");
}

fn has_records(job: &Job) -> bool {
    let mut entries = job.path("cache").read_dir().unwrap();
    entries.any(|entry| entry.unwrap().file_name().to_string_lossy().starts_with("records-"))
}

fn start_hanging(job: &Job, command: &str) -> Child {
    let line = format!("env SMPI_CACHE=cache smpi watch --json report.json -- {command}");
    let child = start_waiting(job.build("endings.c").command(&line));
    assert!(has_records(job));
    child
}

fn a_job_that_is_stopped_is_reported_and_leaves_no_file(job: &Job) {
    let child = start_hanging(job, "mpiexec.MPI -n 1 ./app hang");
    assert!(Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap().success());
    let ended = job.ended(child.wait_with_output().unwrap());
    assert_eq!(ended.report(3).findings[0].message, "still live when last seen");
    assert!(!has_records(job));
}

fn a_watch_under_nohup_outlasts_a_hangup(job: &Job) {
    write_script(job.build("endings.c"), "hangup.sh", "kill -HUP $PPID $$; ./app 0");
    assert_eq!(job.run("nohup smpi watch --json report.json -- ./hangup.sh").report(1).failure, None);
}

fn a_watch_that_is_killed_takes_its_job_along(job: &Job) {
    write_script(job, "deep.sh", &format!("mpiexec.{} -n 1 ./app hang; touch survived", job.mpi));
    let mut child = start_hanging(job, "./deep.sh");
    child.kill().unwrap();
    // The pipes close only when every process of the job has gone.
    child.wait_with_output().unwrap();
    assert!(!job.path("survived").exists());
    let start = Instant::now();
    while has_records(job) {
        assert!(start.elapsed() < Duration::from_secs(60), "the records are still there");
        thread::sleep(Duration::from_millis(20));
    }
}
