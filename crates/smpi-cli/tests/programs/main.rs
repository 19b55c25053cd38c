//! `smpi cc` and `smpi run` on small C programs, as a user runs them.

mod prefix;
mod ranks;
mod safety;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use libtest_mimic::{Arguments, Trial};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use smpi_core::Check;
use smpi_leakcheck::Report;
use tempfile::TempDir;

use self::prefix::*;
use self::ranks::*;
use self::safety::*;

/// The argument of `faults.c`, and what the failure must say.
const FAULTS: [(&str, &str); 10] = [
    ("crash", "crashed with SIGSEGV at address 0x7000"),
    ("abort", "called MPI_Abort with code 7"),
    ("exit", "exited with status 0 without calling MPI_Finalize"),
    ("send", "MPI_Send failed with MPI_ERR_BUFFER"),
    ("isend", "MPI_Isend was given a wild pointer: 0x7000"),
    ("result", "MPI_Comm_test_inter was given a wild pointer: 0x7000"),
    ("wait", "crashed with SIGSEGV at address 0x7000"),
    ("unmapped", "MPI_Comm_test_inter was given a wild pointer"),
    ("twice", "MPI_Type_free failed with MPI_ERR_TYPE"),
    ("stale", "MPI_Send failed with MPI_ERR_TYPE"),
];

fn main() {
    macro_rules! trials {
        ($($test:ident $(needs $tool:literal)?,)*) => { vec![$(trial(stringify!($test), &["cc" $(, $tool)?], $test)),*] };
    }
    let mut trials = trials![
        every_kind_of_leak_names_its_line,
        calls_give_right_results_and_rank_0_has_the_input,
        exploring_finds_a_send_that_counts_on_buffering,
        growth_and_checks_name_their_lines,
        cancelled_sends_are_no_backlog,
        a_file_takes_the_programs_own_representation,
        a_double_free_names_the_first_free,
        a_deadlock_names_its_line,
        a_stale_communicator_names_the_collective,
        a_setting_says_when_polling_is_endless,
        what_was_printed_survives_a_crash,
        a_report_has_standard_output_to_itself,
        a_crash_does_not_renew_a_baseline,
        the_others_finish_when_a_rank_forgets_to_finalize,
        sleeps_overlap_and_take_simulated_time,
        a_recording_of_persistent_requests_replays_to_the_same_time,
        ten_times_the_steps_take_little_more_memory,
        the_simulator_owns_up_to_running_out_of_memory,
        a_timeout_leaves_nothing_behind,
        an_interrupt_leaves_nothing_behind,
        a_program_without_mpi_is_never_clean,
        a_program_started_by_hand_is_one_rank,
        every_part_of_a_job_runs,
        each_part_has_its_variables_and_folder,
        mpiexec_takes_the_usual_options_and_refuses_others_by_name,
        ranks_per_node_share_a_host,
        the_wrappers_tell_their_flags,
        a_chatty_program_gives_the_same_bytes_every_time,
        ranks_compute_at_the_same_time_unless_jobs_forbids_it,
        a_spin_on_a_shared_window_ends,
        a_rank_that_spins_on_a_file_has_its_queued_calls_made,
        a_reduction_waits_for_the_op_of_a_rank_that_spins,
        a_container_may_forbid_the_calls_that_read_a_process,
        what_counts_on_an_mpis_choices_is_named_in_one_run,
        a_store_into_a_pending_receive_buffer_is_found,
        what_any_mpi_can_run_is_silent,
        a_leak_or_a_backlog_gets_no_second_finding,
        a_receive_that_could_match_another_sender_is_a_remark,
        a_solver_spends_its_time_budget,
        a_programs_own_clocks_agree_with_mpis,
        threads_block_in_mpi_side_by_side,
        a_deadlock_of_threads_is_found,
        any_callback_may_block,
        calls_are_queued_when_errors_return,
        an_abrupt_exit_loses_no_call,
        a_kill_leaves_nothing_behind,
        pkg_config_finds_the_library needs "pkg-config",
        cmake_finds_the_wrappers needs "cmake",
        meson_finds_the_wrappers needs "meson",
        configure_finds_only_what_is_there needs "autoconf",
        a_binary_linked_to_mpich_runs needs "mpicc.mpich",
        what_is_not_simulated_is_absent needs "mpicc.mpich",
    ];
    let fault = |(name, text)| {
        trial(&format!("a_fault_names_its_line::{name}"), &["cc"], move |it| check_fault(it, name, text))
    };
    trials.extend(FAULTS.map(fault));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn trial(name: &str, tools: &[&str], test: impl FnOnce(&Folder) + Send + 'static) -> Trial {
    let absent = tools.iter().find(|tool| which::which(tool).is_err());
    let trial = Trial::test(name, || {
        test(&Folder(TempDir::new()?));
        Ok(())
    });
    trial
        .with_ignored_flag(absent.is_some())
        .with_kind(absent.map(|tool| format!("needs {tool}")).unwrap_or_default())
}

struct Folder(TempDir);

impl Folder {
    /// A shell line in which `smpi` is the build under test, and `$HERE` holds the C files.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &format!("PATH=\"${{0%/*}}:$PATH\"; mkdir -p tmp; {line}"),
            env!("CARGO_BIN_EXE_smpi"),
        ]);
        command.env("SMPI_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache")).env("HERE", source(""));
        command.env("TMPDIR", self.0.path().join("tmp")).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Runs a line that must end with `status`.
    #[track_caller]
    fn run(&self, line: &str, status: i32) -> (String, String) {
        let Output { status: ended, stdout, stderr } = self.command(line).output().unwrap();
        let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
        assert_eq!(ended.code(), Some(status), "{line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    /// Builds `file` and runs it on two ranks.
    #[track_caller]
    fn check(&self, file: &str, words: &str, status: i32) -> Report {
        self.run(
            &format!("smpi cc \"$HERE/{file}\" -o app && smpi run -np 2 --json report.json {words}"),
            status,
        );
        self.report()
    }

    fn report(&self) -> Report {
        serde_json::from_slice(&fs::read(self.0.path().join("report.json")).unwrap()).unwrap()
    }

    fn assert_nothing_is_left(&self, pids: &[String]) {
        assert_eq!(pids.len(), 2);
        assert!(pids.iter().all(|pid| !Path::new("/proc").join(pid).exists()), "{pids:?}");
        assert_eq!(fs::read_dir(self.0.path().join("tmp")).unwrap().count(), 0);
    }
}

fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(file)
}

/// The lines that end in a one-word comment, with that word.
fn marks(file: &str) -> Vec<(u32, String)> {
    let mark =
        |(line, text): (u32, &str)| Some((line, text.strip_suffix(" */")?.split_once("; /* ")?.1.to_owned()));
    (1..).zip(fs::read_to_string(source(file)).unwrap().lines()).filter_map(mark).collect()
}

fn marked(file: &str, word: &str) -> u32 {
    marks(file).into_iter().find(|mark| mark.1 == word).unwrap().0
}

fn assert_all_leaks(report: &Report, ranks: u64) {
    let mut found = Vec::from_iter(report.findings.iter().map(|it| (it.place.line, it.kind.to_string())));
    found.sort();
    assert_eq!(found, marks("leaks.c"), "{report}");
    assert!(report.findings.iter().all(|it| (it.check, it.count) == (Check::Leak, ranks)), "{report}");
}

fn every_kind_of_leak_names_its_line(folder: &Folder) {
    assert_all_leaks(&folder.check("leaks.c", "./app", 1), 2);
    assert_eq!(folder.run("smpi run -np 2 ./app fixed", 0), Default::default());
}

fn exploring_finds_a_send_that_counts_on_buffering(folder: &Folder) {
    folder.run(
        "smpi cc \"$HERE/safety.c\" -o app && smpi run -np 3 --explore 4 --json report.json ./app ring",
        1,
    );
    let report = folder.report();
    let found = Vec::from_iter(report.findings.iter().map(|it| (it.check, it.call.as_str())));
    assert_eq!(found, [(Check::Misuse, "MPI_Send"), (Check::Deadlock, "MPI_Send")]);
}

fn calls_give_right_results_and_rank_0_has_the_input(folder: &Folder) {
    let line = "smpi cc \"$HERE/results.c\" -o app && echo input | smpi run -np 3 ./app --word";
    assert_eq!(folder.run(line, 0), ("0 of 3: --word input\n".to_owned(), String::new()));
}

fn growth_and_checks_name_their_lines(folder: &Folder) {
    let found = Vec::from_iter(
        folder.check("growth.c", "./app", 1).findings.iter().map(|it| (it.check, it.place.line)),
    );
    assert_eq!(
        found,
        [(Check::Leak, marked("growth.c", "check")), (Check::Growth, marked("growth.c", "growth"))]
    );
}

fn cancelled_sends_are_no_backlog(folder: &Folder) {
    assert!(folder.check("cancelled.c", "./app", 0).findings.is_empty());
}

fn a_file_takes_the_programs_own_representation(folder: &Folder) {
    assert!(folder.check("representation.c", "./app", 0).findings.is_empty());
    assert_eq!(fs::read_to_string(folder.0.path().join("numbers")).unwrap(), "000010001011");
}

fn check_fault(folder: &Folder, name: &str, text: &str) {
    let failure = folder.check("faults.c", &format!("./app {name}"), 3).failure.unwrap();
    assert_eq!((failure.rank, failure.place.line), (1, marked("faults.c", name)));
    assert!(failure.message.contains(text), "{}", failure.message);
}

fn a_double_free_names_the_first_free(folder: &Folder) {
    let finding = folder.check("faults.c", "./app twice", 3).findings.remove(0);
    let freed = finding.notes.iter().find(|note| note.label == "freed").and_then(|note| note.place.clone());
    assert_eq!((finding.check, freed.unwrap().line), (Check::Misuse, marked("faults.c", "crash") - 1));
}

fn a_stale_communicator_names_the_collective(folder: &Folder) {
    let finding = folder.check("faults.c", "./app barrier", 3).findings.remove(0);
    assert_eq!((finding.check, &*finding.call), (Check::Misuse, "MPI_Barrier"));
}

fn a_setting_says_when_polling_is_endless(folder: &Folder) {
    assert!(folder.check("faults.c", "--cfg=smpi/poll-limit:51 ./app poll", 0).findings.is_empty());
    let report = folder.check("faults.c", "--cfg=smpi/poll-limit:50 ./app poll", 1);
    assert!(report.to_string().contains("raise --cfg=smpi/poll-limit, which is 50"), "{report}");
}

fn a_recording_of_persistent_requests_replays_to_the_same_time(folder: &Folder) {
    let recorded = folder.check("persistent.c", "-trace-ti -trace-file trace ./app", 0);
    let (starts, _) = folder.run("cat $(cat trace) | grep -cE ' i(send|recv) '", 0);
    assert_eq!(starts, "48\n", "each of 2 ranks starts 4 requests 6 times");
    folder.run("smpi run -replay trace --json report.json", 0);
    let [before, after] = [recorded, folder.report()].map(|report| report.simulated_seconds.unwrap());
    assert!((after / before - 1.0).abs() < 1e-9, "{before} seconds, then {after}");
}

fn ten_times_the_steps_take_little_more_memory(folder: &Folder) {
    folder.run("smpi cc \"$HERE/loops.c\" -o app", 0);
    for call in ["send", "bcast", "get", "put", "accumulate"] {
        let [short, long] = [500, 5000].map(|steps| {
            let (peak, _) = folder.run(&format!("smpi run -np 2 ./app {call} {steps} 32768"), 0);
            peak.trim().parse::<f64>().unwrap()
        });
        // The backlog alone takes 8 MiB, so a smaller figure is not the simulator's.
        assert!(short > 8192.0 && long <= 1.5 * short, "{call}: {short} KiB, then {long}");
    }
}

fn the_simulator_owns_up_to_running_out_of_memory(folder: &Folder) {
    folder.run("smpi cc \"$HERE/loops.c\" -o app && echo 0 init > trace", 0);
    // The limit is for the simulator alone, so the ranks lift it.
    for words in [
        "-np 2 --cfg=smpi/backlog-limit:1e12 sh -c 'ulimit -Sd unlimited; exec ./app send 8000 32768'",
        "-np 2 sh -c 'ulimit -Sd unlimited; exec ./app huge 1 8'",
        "-np 4000000 -replay trace",
    ] {
        let (_, error) = folder.run(&format!("ulimit -Sd 100000; smpi run {words}"), 2);
        assert!(error.starts_with("error: smpi itself is out of memory"), "{words}: {error}");
    }
}

fn a_deadlock_names_its_line(folder: &Folder) {
    let found = Vec::from_iter(
        folder.check("faults.c", "./app deadlock", 1).findings.iter().map(|it| (it.check, it.place.line)),
    );
    assert_eq!(found, [(Check::Deadlock, marked("faults.c", "deadlock"))]);
}

fn what_was_printed_survives_a_crash(folder: &Folder) {
    assert!(folder.check("faults.c", "./app crash > pids", 3).failure.is_some());
    assert_eq!(folder.run("cat pids", 0).0.lines().count(), 2);
}

fn a_report_has_standard_output_to_itself(folder: &Folder) {
    let (out, error) =
        folder.run("smpi cc \"$HERE/results.c\" -o app && echo b | smpi run --json - ./app a", 0);
    serde_json::from_str::<Report>(&out).unwrap().assert_clean();
    assert!(error.starts_with("0 of 1: a b\n"), "{error}");
}

fn a_crash_does_not_renew_a_baseline(folder: &Folder) {
    let before = folder.check("leaks.c", "./app", 1).to_json();
    assert_eq!(folder.check("faults.c", "--baseline report.json ./app abort", 3).to_json(), before);
}

fn the_others_finish_when_a_rank_forgets_to_finalize(folder: &Folder) {
    for words in ["./app > sum", "./app waits > sum"] {
        let report = folder.check("unfinalized.c", words, 3);
        assert!(report.findings.is_empty(), "{report}");
        let failure = report.failure.unwrap();
        assert!(failure.rank == 1 && failure.message.ends_with("MPI_Finalize"), "{}", failure.message);
        assert_eq!(folder.run("cat sum", 0).0, "2\n");
    }
}

fn sleeps_overlap_and_take_simulated_time(folder: &Folder) {
    assert_eq!(folder.run("smpi cc \"$HERE/sleeps.c\" -o app && smpi run -np 3 ./app", 0).0, "2\n1\n0\n");
}

fn a_timeout_leaves_nothing_behind(folder: &Folder) {
    let failure = folder.check("faults.c", "--timeout 3 ./app hang > pids", 3).failure.unwrap();
    assert!(failure.message.starts_with("the run timed out"), "{}", failure.message);
    folder.assert_nothing_is_left(&Vec::from_iter(folder.run("cat pids", 0).0.lines().map(str::to_owned)));
}

fn an_interrupt_leaves_nothing_behind(folder: &Folder) {
    let line = "smpi cc \"$HERE/faults.c\" -o app && exec smpi run -np 2 --json report.json ./app hang";
    let mut run = folder.command(line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let pids = Vec::from_iter(BufReader::new(run.stdout.take().unwrap()).lines().take(2).map(Result::unwrap));
    kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(3));
    assert!(folder.report().failure.unwrap().message.starts_with("the run was interrupted"));
    folder.assert_nothing_is_left(&pids);
}

fn a_program_without_mpi_is_never_clean(folder: &Folder) {
    assert!(folder.run("smpi run -np 2 true", 2).1.contains("never called"));
    assert!(folder.run("smpi run ./absent", 2).1.contains("cannot run `./absent`"));
    assert!(folder.run("touch app.c && smpi run app.c", 2).1.contains("build a source file first"));
}

fn a_program_started_by_hand_is_one_rank(folder: &Folder) {
    assert_eq!(folder.run("smpi cc \"$HERE/results.c\" -o app && echo b | ./app a", 0).0, "0 of 1: a b\n");
}

fn a_binary_linked_to_mpich_runs(folder: &Folder) {
    folder.run("mpicc.mpich -g \"$HERE/leaks.c\" -o app && smpi run -np 2 --json report.json ./app", 1);
    assert_all_leaks(&folder.report(), 2);
}

fn what_is_not_simulated_is_absent(folder: &Folder) {
    let (_, linker) = folder.run("smpi cc \"$HERE/absent.c\"", 1);
    assert!(linker.contains("MPI_Close_port"), "{linker}");
    let (output, report) = folder.run("mpicc.mpich -g \"$HERE/absent.c\" -o app && smpi run -np 1 ./app", 3);
    assert_eq!(output, "absent\n");
    assert!(report.contains("MPI_Close_port is not supported") && report.contains("absent.c:18"), "{report}");
    // Bound before the probe has hidden its wrappers.
    let (_, report) = folder.run("LD_BIND_NOW=1 smpi run -np 1 ./app join", 3);
    assert!(report.contains("MPI_Comm_join is not supported"), "{report}");
}
