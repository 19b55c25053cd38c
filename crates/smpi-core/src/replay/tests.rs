use crate::{Outcome, Settings, Sim, SimError, Trace};

fn try_replay(lines: &[&str], settings: &str) -> Result<Outcome, SimError> {
    let mut applied = Settings::default();
    applied.apply(settings)?;
    Sim::new().settings(applied).replay(&Trace::from_text("trace", lines.join("\n"))?)
}

fn findings(lines: &[&str], settings: &str) -> Vec<String> {
    let outcome = try_replay(lines, settings).unwrap();
    outcome
        .findings
        .iter()
        .map(|found| format!("{} {} at {}", found.check, found.kind, found.place.line))
        .collect()
}

/// The findings must not depend on whether tests succeed.
#[track_caller]
fn check(lines: &[&str], expected: &[&str]) {
    for settings in ["smpi/test:0", "smpi/test:10"] {
        assert_eq!(findings(lines, settings), expected, "with {settings}");
    }
}

#[track_caller]
fn check_seconds(lines: &[&str], settings: &str, expected: f64) {
    let outcome = try_replay(lines, settings).unwrap();
    assert_eq!(outcome.findings, []);
    assert!((outcome.simulated_seconds - expected).abs() < 1e-9, "took {}", outcome.simulated_seconds);
}

const TWO_SENDS: [&str; 2] = ["1 send 0 7 8", "1 send 0 7 8"];
const IRECV: &str = "0 irecv 1 7 8";
const WAIT: &str = "0 wait 1 0 7";
const TEST: &str = "0 test 1 0 7";

/// Rank 0's `lines`, in which it receives two messages.
#[track_caller]
fn check_receiver(lines: &[&str], expected: &[&str]) {
    check(&[lines, &TWO_SENDS].concat(), expected);
}

#[test]
fn an_isend_without_a_wait_leaks_its_request() {
    check(&["0 isend 1 7 64", "1 recv 0 7 64"], &["leak request at 1"]);
    check(&["0 isend 1 7 64", "0 wait 0 1 7", "1 recv 0 7 64"], &[]);
}

#[test]
fn a_missing_wait_leaves_the_newest_request_open_and_names_where_it_began() {
    let outcome = try_replay(&[&[IRECV, IRECV, WAIT], &TWO_SENDS[..]].concat(), "").unwrap();
    let [leak] = &outcome.findings[..] else { panic!("{:?}", outcome.findings) };
    assert_eq!((leak.place.line, leak.call.as_str()), (2, "MPI_Irecv"));
    assert_eq!(leak.notes[0].place.as_ref().map(|place| place.line), Some(1));
}

#[test]
fn every_open_request_is_awaited_at_the_end() {
    let lines = ["0 irecv 1 7 8", "0 irecv 1 7 8", "1 send 0 7 8", "1 sleep 2", "1 isend 0 7 8", "1 waitall"];
    let outcome = try_replay(&lines, "").unwrap();
    assert_eq!((outcome.findings.len(), outcome.last_to_end.unwrap().0), (2, 0));
    assert!(outcome.simulated_seconds > 2.0);
}

#[test]
fn a_test_excuses_one_request() {
    check_receiver(&[IRECV, TEST, IRECV, TEST], &[]);
    check_receiver(&[IRECV, IRECV, TEST, TEST], &[]);
    check_receiver(&[IRECV, TEST, TEST, IRECV], &["leak request at 4"]);
}

#[test]
fn the_excuse_passes_on_when_a_wait_takes_the_tested_request_or_its_marker() {
    check_receiver(&[IRECV, TEST, IRECV, WAIT], &[]);
    check_receiver(&[IRECV, TEST, WAIT, IRECV], &["leak request at 4"]);
}

#[test]
fn a_wait_may_follow_any_number_of_tests() {
    check_receiver(&[IRECV, TEST, TEST, TEST, WAIT, IRECV, WAIT], &[]);
}

#[test]
fn a_wait_that_matches_nothing_is_a_misuse() {
    check(&["0 wait 0 1 7", "1 init"], &["misuse request at 1"]);
    check_receiver(&[IRECV, IRECV, "0 wait 0 1 7", WAIT], &["misuse request at 3", "leak request at 2"]);
    check_receiver(&[IRECV, IRECV, "0 waitall 2", WAIT], &["misuse request at 4"]);
}

#[test]
fn a_waitall_of_fewer_requests_explains_later_waits() {
    check_receiver(&[IRECV, IRECV, "0 waitall 1", WAIT], &[]);
    check_receiver(&[IRECV, IRECV, "0 waitall 1", WAIT, WAIT], &["misuse request at 5"]);
}

#[test]
fn a_waitany_may_take_another_request_than_it_did_when_recorded() {
    let senders = ["1 send 0 1 8", "1 sleep 1", "1 send 0 2 8"];
    let check_after = |rest: &[&str], expected| {
        check(&[&["0 irecv 1 1 8", "0 irecv 1 2 8", "0 waitany"], rest, &senders].concat(), expected);
    };
    check_after(&["0 wait 1 0 1"], &[]);
    check_after(&["0 wait 1 0 2"], &[]);
    check_after(&["0 waitany"], &[]);
    check_after(&[], &["leak request at 2"]);
}

#[test]
fn a_test_of_many_excuses_and_explains() {
    for test in ["0 testall", "0 testany", "0 testsome"] {
        check_receiver(&[IRECV, IRECV, test], &[]);
        check_receiver(&[IRECV, IRECV, test, WAIT, WAIT], &[]);
        check_receiver(&[IRECV, test, IRECV], &["leak request at 3"]);
    }
}

#[test]
fn a_stale_marker_lets_a_wait_return_at_once() {
    let lines = [IRECV, TEST, IRECV, WAIT, "0 sleep 1", "1 send 0 7 8", "1 sleep 0.5", "1 send 0 7 8"];
    check_seconds(&lines, "", 1.0001);
}

#[test]
fn a_message_that_nobody_receives_leaks() {
    check(&["0 init", "0 send 1 7 8", "1 init"], &["leak message at 2"]);
}

#[test]
fn a_deadlock_names_the_line_that_blocks() {
    check(
        &["0 recv 1 0 8", "1 irecv 0 0 8", "1 wait 0 1 0"],
        &["deadlock request at 1", "deadlock request at 3"],
    );
    check(&["0 irecv 1 0 8", "0 finalize", "1 init"], &["deadlock request at 1"]);
    check(&["0 recv 1 0 -1", "1 init"], &["deadlock request at 1"]);
}

#[test]
fn truncation_and_mismatched_types_stop_the_run_unless_errors_return() {
    for receive in ["1 irecv 0 0 1 0", "1 irecv 0 0 9 1"] {
        let lines = ["0 send 1 0 2 0", receive, "1 waitall", "1 send 0 0 1"];
        assert_eq!(findings(&lines, ""), ["misuse message at 2"]);
        assert_eq!(
            findings(&lines, "smpi/errors-are-fatal:no"),
            ["misuse message at 2", "leak message at 4"]
        );
    }
    check(&["0 send 1 0 2 0", "1 recv 0 0 16 6"], &[]);
}

#[test]
fn a_null_peer_does_nothing() {
    check_seconds(
        &["0 isend -666 0 8", "0 irecv -666 0 8", "0 wait -666 0 0", "0 recv -666 0 -1"],
        "smpi/ois:0:1:0",
        0.0,
    );
}

#[test]
fn a_malformed_line_behind_a_deadlock_is_still_refused() {
    let error = try_replay(&["0 recv 0 0 8", "0 compute x"], "").unwrap_err();
    assert!(error.to_string().starts_with("trace:2: FLOPS"), "{error}");
}

#[test]
fn computation_can_be_switched_off() {
    check_seconds(&["0 compute 1e9", "0 sleep 2"], "", 3.0);
    check_seconds(&["0 compute 1e9", "0 sleep 2"], "smpi/simulate-computation:no smpi/init:5", 2.0);
}

/// The expected times are SimGrid's, in whole seconds: 1 for a blocking send, 100 for any other, 10000 for a receive.
#[test]
fn default_collectives_pay_simgrids_overheads() {
    let overheads = "smpi/os:0:1:0 smpi/ois:0:100:0 smpi/or:0:10000:0";
    for (action, expected) in [
        ("reduce 8 0", 30100.0),
        ("allreduce 1 0 0", 50102.0),
        ("gather 8 8", 30100.0),
        ("scan 8 0", 30300.0),
    ] {
        let lines = Vec::from_iter((0..4).map(|rank| format!("{rank} {action}")));
        assert_eq!(
            try_replay(&[&lines.join("\n")], overheads).unwrap().simulated_seconds.round(),
            expected,
            "{action}"
        );
    }
}

#[test]
fn a_waitall_that_covers_for_a_missing_one_is_noted() {
    let notes = |lines: &[&str]| try_replay(&[lines, &TWO_SENDS].concat(), "smpi/test:0").unwrap().notes;
    assert!(notes(&[IRECV, IRECV, "0 waitall 1"])[0].starts_with("on rank 0, the `waitall` at line 3 "));
    assert_eq!(notes(&[IRECV, IRECV, "0 waitall 1", WAIT]), [""; 0]);
    assert_eq!(notes(&[IRECV, IRECV, "0 waitall 2"]), [""; 0]);
}
