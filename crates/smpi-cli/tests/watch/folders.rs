//! The two steps: ranks write to a folder, and `smpi report` reads it.

use std::fs;
use std::path::PathBuf;

use crate::endings::{assert_has_the_leak, start_waiting};
use crate::job::Job;
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![
    a_folder_is_reported_without_the_program_that_wrote_it,
    a_running_job_can_be_reported_but_is_never_clean,
    a_missing_cut_or_damaged_rank_file_is_an_error,
    a_crash_is_reported_even_if_it_stopped_a_rank_from_starting,
    a_folder_may_hold_two_jobs_but_not_none,
    a_rank_file_does_not_grow_with_the_number_of_calls,
    a_folder_that_ranks_cannot_reach_is_refused_before_the_job_runs,
    paths_may_hold_commas_colons_and_spaces,
];

const TWO_RANKS: &str = "mpiexec.MPI -n 2 smpi watch --out out ./app";
const REPORT: &str = "smpi report out --json report.json";

fn file_of_rank(job: &Job, rank: u32) -> PathBuf {
    let mut paths = job.path("out").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_its = |name: &str| name.starts_with(&format!("{rank}.")) && name.ends_with(".rank");
    paths.find(|path| is_its(&path.file_name().unwrap().to_string_lossy())).unwrap()
}

fn a_folder_is_reported_without_the_program_that_wrote_it(job: &Job) {
    job.build("endings.c").succeed(&format!("{TWO_RANKS} 0"));
    // Another build at the same path must not lend its lines.
    job.build("growth.c");
    assert_has_the_leak(job, job.run(REPORT).report(1));
    fs::remove_dir_all(job.path("out/modules")).unwrap();
    let ended = job.run(REPORT);
    assert_eq!(ended.report(1).findings[0].place.line, 0);
    assert!(ended.stdout.contains("app is missing or has been rebuilt"), "{}", ended.stdout);
}

fn a_running_job_can_be_reported_but_is_never_clean(job: &Job) {
    let child =
        start_waiting(job.build("endings.c").command("mpiexec.MPI -n 1 smpi watch --out out ./app wait"));
    let running = job.run(REPORT);
    assert!(child.wait_with_output().unwrap().status.success());
    assert_eq!(running.report(3).findings[0].message, "still live when last seen");
    assert_eq!(job.run(REPORT).report(1).findings[0].message, "never freed");
}

fn a_missing_cut_or_damaged_rank_file_is_an_error(job: &Job) {
    job.build("endings.c").succeed(&format!("{TWO_RANKS} 0"));
    let path = file_of_rank(job, 1);
    let whole = fs::read(&path).unwrap();
    for length in [0, 5, 40, 500] {
        fs::write(&path, &whole[..length]).unwrap();
        job.run(REPORT).assert_refused(".rank: the record is cut short");
    }
    fs::write(&path, "not a record at all").unwrap();
    job.run(REPORT).assert_refused(".rank: not a rank's record");
    // Damage may only change a count, but must never crash the reader.
    let mut random = fastrand::Rng::with_seed(1);
    let used_words = u64::from_le_bytes(whole[16..24].try_into().unwrap()) as usize;
    for _ in 0..40 {
        let mut damaged = whole.clone();
        for _ in 0..8 {
            let word = [0, 1, 3, 255, u64::MAX, random.u64(..)][random.usize(..6)];
            damaged[8 * random.usize(1..used_words)..][..8].copy_from_slice(&word.to_le_bytes());
        }
        fs::write(&path, damaged).unwrap();
        let ended = job.run(REPORT);
        assert!(matches!(ended.status, Some(1..=3)), "{}", ended.stderr);
    }
    fs::remove_file(path).unwrap();
    job.run(REPORT).assert_refused("no file for 1 of 2 ranks (1)");
}

fn a_crash_is_reported_even_if_it_stopped_a_rank_from_starting(job: &Job) {
    job.build("endings.c").run(&format!("{TWO_RANKS} crash"));
    fs::remove_file(file_of_rank(job, 0)).unwrap();
    let ended = job.run(REPORT);
    assert_eq!(ended.report(3).failure.as_ref().unwrap().rank, 1);
    assert!(ended.stdout.starts_with("note: there is no file for 1 of 2 ranks (0)"), "{}", ended.stdout);
}

fn a_folder_may_hold_two_jobs_but_not_none(job: &Job) {
    job.run(REPORT).assert_refused("out: cannot read it");
    job.run("smpi report .").assert_refused("there is no rank file");
    job.build("endings.c").succeed(&format!("{TWO_RANKS} 0"));
    job.run("smpi watch --out out -- mpiexec.MPI -n 2 ./app 0").assert_refused("out is taken");
    job.succeed(&format!("{TWO_RANKS} 0"));
    let ended = job.run(REPORT);
    assert_eq!((ended.report(1).jobs.len(), ended.report(1).findings[0].count), (2, 4));
    // The program is there once, and no installed library.
    assert_eq!(job.path("out/modules").read_dir().unwrap().count(), 1);
}

fn a_rank_file_does_not_grow_with_the_number_of_calls(job: &Job) {
    job.build("endings.c");
    let [short, long] = [10, 300_000].map(|rounds| {
        job.succeed(&format!("{TWO_RANKS} {rounds}"));
        assert_has_the_leak(job, job.run(REPORT).report(1));
        let bytes = fs::metadata(file_of_rank(job, 1)).unwrap().len();
        fs::remove_dir_all(job.path("out")).unwrap();
        bytes
    });
    assert_eq!(short, long);
}

fn a_folder_that_ranks_cannot_reach_is_refused_before_the_job_runs(job: &Job) {
    let local = tempfile::tempdir_in("/tmp").unwrap();
    let line = format!("env SLURM_JOB_NUM_NODES=2 smpi watch --out {} -- touch ran", local.path().display());
    job.run(&line).assert_refused("this batch job has 2 nodes, which do not share /tmp");
    assert!(!job.path("ran").exists());

    let ended = job.build("suite.c").run("mpiexec.MPI -n 2 smpi watch ./app clean");
    assert!(ended.stderr.contains("inside a launcher line, give --out"), "{}", ended.stderr);
    let ended = job.watch("env SMPI_RECORD_FOLDER=absent ./app clean");
    ended.assert_refused("in a folder that every node must reach");
    assert!(!ended.stdout.contains("ran clean"));
}

fn paths_may_hold_commas_colons_and_spaces(job: &Job) {
    let run = |line: &str, last: &[&str]| {
        let mut command = job.command(line);
        command.args(last).env("SMPI_CACHE", job.path("a, b:c")).env("TMPDIR", job.path(""));
        job.ended(command.output().unwrap())
    };
    let launcher = format!("mpiexec.{}", job.build("endings.c").mpi);
    for out in [&["--out", "d, e:f"][..], &[]] {
        let ended = run(
            "smpi watch --json report.json",
            &[out, &["--", &launcher, "-n", "2", "./app", "0"]].concat(),
        );
        assert_has_the_leak(job, ended.report(1));
    }
    assert_eq!(run("smpi cc endings.c -o simulated", &[]).status, Some(0));
    assert_has_the_leak(job, run("smpi run --json report.json -np 2 ./simulated 0", &[]).report(1));
}
