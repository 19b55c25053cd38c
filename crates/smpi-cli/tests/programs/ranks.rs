//! Ranks that run beside the simulator: at the same time, with threads, and while they wait outside MPI.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use smpi_core::Check;
use smpi_leakcheck::Report;

use crate::{Folder, marked};

#[track_caller]
fn assert_real_time(report: &Report, cause: &str) {
    report.assert_clean();
    let [note] = &report.notes[..] else { panic!("{report}") };
    assert!(note.contains(cause) && note.contains("real time"), "{note}");
}

pub fn a_chatty_program_gives_the_same_bytes_every_time(folder: &Folder) {
    folder.run("smpi cc \"$HERE/chatty.c\" -o app", 0);
    let run =
        |jobs| folder.run(&format!("smpi run -np 5 {jobs} --cfg=smpi/display-timing:yes ./app 2>&1"), 1).0;
    let first = run("");
    assert_eq!(first.matches("rank ").count(), 60 + 48 + 20 + 5, "{first}");
    assert!(first.contains("MPI_Type_contiguous"), "{first}");
    for jobs in ["--jobs 1", "--jobs 2", "", "--jobs 1"].repeat(5) {
        assert_eq!(run(jobs), first, "{jobs}");
    }
}

pub fn ranks_compute_at_the_same_time_unless_jobs_forbids_it(folder: &Folder) {
    assert_eq!(folder.check("waits.c", "./app together", 0).notes, [""; 0]);
    folder.run("rm zero one", 0);
    assert_eq!(folder.check("waits.c", "./app after", 0).notes, [""; 0]);
    assert_real_time(&folder.check("waits.c", "--jobs 1 ./app together", 0), "rank 0 stayed outside MPI");
}

pub fn a_spin_on_a_shared_window_ends(folder: &Folder) {
    assert_real_time(&folder.check("waits.c", "./app window", 0), "stayed outside MPI");
}

pub fn a_rank_that_spins_on_a_file_has_its_queued_calls_made(folder: &Folder) {
    assert_real_time(&folder.check("waits.c", "./app queued", 0), "rank 0 stayed outside MPI");
}

pub fn a_reduction_waits_for_the_op_of_a_rank_that_spins(folder: &Folder) {
    assert_real_time(&folder.check("waits.c", "./app op", 0), "rank 0 stayed outside MPI");
}

pub fn a_container_may_forbid_the_calls_that_read_a_process(folder: &Folder) {
    let line = "cc \"$HERE/forbid.c\" -o forbid && smpi cc \"$HERE/callbacks.c\" -o app && ./forbid smpi run -np 5 ./app";
    assert_eq!(folder.run(line, 0).0, "");
    let (_, report) = folder.run("smpi cc \"$HERE/stores.c\" -o app && ./forbid smpi run -np 2 ./app", 0);
    assert!(report.contains("process_vm_readv is forbidden"), "{report}");
    let (_, report) =
        folder.run("smpi cc \"$HERE/faults.c\" -o app && ./forbid smpi run -np 2 ./app result", 3);
    assert!(report.contains("was given a wild pointer: 0x7000"), "{report}");
}

pub fn a_solver_spends_its_time_budget(folder: &Folder) {
    assert_real_time(&folder.check("waits.c", "./app budget", 0), "rank 0 kept reading the clock");
}

pub fn a_programs_own_clocks_agree_with_mpis(folder: &Folder) {
    folder.check("clocks.c", "./app", 0).assert_clean();
}

pub fn threads_block_in_mpi_side_by_side(folder: &Folder) {
    for words in ["./app many", "./app late", "--jobs 1 ./app many", "-trace ./app many"] {
        assert_real_time(&folder.check("threads.c", words, 0), "several threads");
    }
    assert_eq!(folder.check("threads.c", "./app alone", 0).notes, [""; 0]);
}

pub fn a_deadlock_of_threads_is_found(folder: &Folder) {
    let report = folder.check("threads.c", "./app deadlock", 1);
    let found = Vec::from_iter(report.findings.iter().map(|it| (it.check, it.place.line)));
    let expected = (Check::Deadlock, marked("threads.c", "deadlock"));
    assert!(!found.is_empty() && found.iter().all(|&it| it == expected), "{report}");
}

pub fn any_callback_may_block(folder: &Folder) {
    let line =
        "smpi cc \"$HERE/callbacks.c\" -o app && smpi run -np 5 ./app && smpi run -np 3 --jobs 1 ./app";
    assert_eq!(folder.run(line, 0), Default::default());
}

pub fn calls_are_queued_when_errors_return(folder: &Folder) {
    assert_eq!(folder.run("smpi cc \"$HERE/returned.c\" -o app && smpi run -np 2 ./app", 0).0, "0011");
    let report = folder.check("returned.c", "./app stale", 1);
    assert!(
        report.failure.is_none() && report.findings.iter().all(|it| it.check == Check::Misuse),
        "{report}"
    );
}

pub fn an_abrupt_exit_loses_no_call(folder: &Folder) {
    let failure = folder.check("waits.c", "./app _exit > value", 3).failure.unwrap();
    assert!(failure.message.ends_with("its last MPI call was MPI_Isend"), "{}", failure.message);
    assert_eq!(folder.run("cat value", 0).0, "42\n");
}

pub fn a_kill_leaves_nothing_behind(folder: &Folder) {
    // Under a wrapper, a rank is no child of the simulator.
    let line = "smpi cc \"$HERE/faults.c\" -o app && exec smpi run -np 2 sh -c './app hang; :'";
    let mut run = folder.command(line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let pids = Vec::from_iter(BufReader::new(run.stdout.take().unwrap()).lines().take(2).map(Result::unwrap));
    assert_eq!(pids.len(), 2);
    run.kill().and_then(|()| run.wait()).unwrap();
    // An orphan may stay a zombie, which has no command line.
    let is_alive = |pid: &String| fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty());
    let is_clear =
        || !pids.iter().any(is_alive) && fs::read_dir(folder.0.path().join("tmp")).unwrap().count() == 0;
    let waits = (0..6000).take_while(|_| !is_clear());
    waits.for_each(|_| sleep(Duration::from_millis(10)));
    assert!(is_clear(), "{pids:?}");
}
