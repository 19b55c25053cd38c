//! What SimGrid's recorder writes otherwise than its replayer reads, or leaves out.

use super::*;

fn trace(lines: &str) -> Trace {
    open(lines.replace("; ", "\n"), Dialect::Tagged).unwrap()
}

/// The actions of three ranks, and the note on their waits.
fn read(lines: &str) -> (Vec<Vec<Action>>, Option<String>) {
    let trace = trace(lines);
    let mut reader = trace.reader(3).unwrap();
    (0..3).for_each(|rank| while reader.next(rank).unwrap().is_some() {});
    (actions(&trace, 3).unwrap(), reader.note(true))
}

const BOTH_WAYS: &str = "1 irecv 0 7 8; 1 isend 2 7 8";

#[test]
fn a_later_wait_settles_one_that_fits_both_numberings() {
    let (from_zero, note) = read(&format!("{BOTH_WAYS}; 1 wait 1 2 7; 1 wait 0 1 7"));
    assert_eq!(note, None);
    let (from_one, note) = read(&format!("{BOTH_WAYS}; 1 wait 2 3 7; 1 wait 1 2 7"));
    assert_eq!(from_one, from_zero);
    assert!(
        note.unwrap().contains("count ranks from 1, as older SimGrid releases record them, and are read so")
    );

    let (from_one, _) = read(&format!("{BOTH_WAYS}; 1 wait 1 2 7; 1 wait 2 3 7"));
    assert_eq!(from_one, read(&format!("{BOTH_WAYS}; 1 wait 0 1 7; 1 wait 1 2 7")).0);
}

#[test]
fn wildcards_keep_their_number_among_waits_from_one() {
    let from_zero = read("2 irecv -555 -444 8; 2 wait -555 2 -444").0;
    assert_eq!(read("2 irecv -555 -444 8; 2 wait -555 3 -444").0, from_zero);
}

#[test]
fn waits_that_settle_nothing_count_from_zero_and_say_so() {
    let (actions, note) = read(&format!("{BOTH_WAYS}; 1 wait 1 2 7; 1 waitall"));
    let key = RequestKey::Message { source: Peer::Rank(1), destination: Peer::Rank(2), tag: Tag::Exactly(7) };
    assert_eq!(actions[1][2], Action::Wait(key));
    assert!(note.unwrap().ends_with("also fit from 1, as older SimGrid releases record them (see t:3)"));
}

#[test]
fn waits_that_disagree_are_named() {
    let disagree = "the `wait` at t:4 counts ranks from 1 and the one at t:2 from 0";
    let (_, note) = read("0 isend 1 7 8; 0 wait 0 1 7; 0 isend 1 7 8; 0 wait 1 2 7");
    assert!(note.unwrap().starts_with(disagree));
    let past_the_last_rank = trace("0 isend 1 7 8; 0 wait 0 1 7; 0 isend 2 7 8; 0 wait 1 3 7");
    assert_refused(actions(&past_the_last_rank, 3), "t:4", disagree);
    let zero = trace("0 isend 1 7 8; 0 wait 1 2 7; 0 wait 0 2 7");
    assert_refused(actions(&zero, 3), "t:3", "SRC 0 is out of range: waits name ranks 1 to 3");
}

/// The sources of rank 0's receives, with -1 for any.
fn sources(lines: &str) -> Vec<i64> {
    let source = |action: &Action| match *action {
        Action::Receive { peer: Peer::Rank(rank), gap: None, .. } => Some(rank.into()),
        Action::Receive { peer: Peer::Any, gap: Some(Gap::Source), .. } => Some(-1),
        _ => None,
    };
    read(&lines.replace("START", "0 Start 0 7 8 6")).0[0].iter().filter_map(source).collect()
}

#[test]
fn a_wait_or_test_names_the_source_of_a_persistent_receive() {
    let sends = "1 send 0 7 8; 2 send 0 7 8";
    assert_eq!(sources(&format!("START; 0 wait 2 0 7; START; 0 wait 1 0 7; {sends}")), [2, 1]);
    assert_eq!(sources(&format!("0 irecv 1 7 8; START; 0 wait 1 0 7; 0 wait 2 0 7; {sends}")), [1, 2]);
    assert_eq!(
        sources(&format!("START; START; 0 test 2 0 7; 0 test 2 0 7; 0 wait 2 0 7; 0 wait 1 0 7; {sends}")),
        [2, 1]
    );
    assert_eq!(sources("START; 0 test 2 0 7; START; 0 test 2 0 7; 2 send 0 7 8; 2 send 0 7 8"), [2, 2]);
}

#[test]
fn the_sends_name_the_sources_of_a_batch() {
    let step = "START; START; START; 0 waitall 3; 1 send 0 7 8; 2 send 0 7 8; 2 Start 0 7 8 6";
    assert_eq!(sources(&format!("{step}; {step}")), [1, 2, 2, 1, 2, 2]);
    assert_eq!(sources("0 recv 1 7 8; START; 0 waitall 1; 1 send 0 7 8; 2 send 0 7 8"), [1, 2]);
    assert_eq!(sources("START; 0 waitall 1; START; 0 waitany; 1 send 0 7 8; 2 send 0 7 8"), [-1, -1]);
}
