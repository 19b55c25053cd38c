use std::fs;

use serde_json::{Value, json};
use smpi_leakcheck::Report;

use crate::samples::{FORMAT_1, leak, report, with};
use crate::{Delivered, deliver};

fn against(old: &Value, new: &Value) -> Delivered {
    deliver(new, Some(("--baseline", &old.to_string())), &[]).unwrap()
}

/// Checks the lines of the findings that still fail, and of those that are fixed.
#[track_caller]
fn check(old: &[Value], new: &[Value], failing: &[u64], fixed: &[u64]) {
    let delivered = against(&report(old.to_vec()), &report(new.to_vec()));
    assert_eq!((&delivered.lines("findings")[..], &delivered.lines("fixed")[..]), (failing, fixed));
    assert_eq!(delivered.status, u8::from(!failing.is_empty()));
}

fn counted(line: u32, count: u32) -> Value {
    with(leak(line), "/count", count)
}

#[test]
fn a_finding_is_known_after_it_moves_is_reindented_or_shrinks() {
    let elsewhere = serde_json::from_str(&leak(90).to_string().replace("/old/", "/builds/7/")).unwrap();
    let respaced = with(leak(41), "/notes/0/text", "MPI_Comm_dup( world,&comm );");
    for new in [leak(41), leak(57), elsewhere, respaced, counted(41, 2), with(leak(41), "/notes", json!([]))]
    {
        check(&[leak(41)], &[new], &[], &[]);
    }
}

#[test]
fn another_finding_on_the_same_line_is_new() {
    for (pointer, value) in [
        ("/check", "growth"),
        ("/kind", "group"),
        ("/call", "MPI_Comm_split"),
        ("/file", "/old/src/other.c"),
        ("/stack/1/function", "restart"),
        ("/notes/0/text", "MPI_Comm_dup(world, &other);"),
    ] {
        check(&[leak(41)], &[with(leak(41), pointer, value)], &[41], &[41]);
    }
}

#[test]
fn each_old_finding_vouches_for_one() {
    check(&[leak(41)], &[leak(40), leak(41)], &[40], &[]);
    check(&[counted(41, 8)], &[leak(50), leak(51)], &[51], &[]);
    check(&[leak(41), leak(42)], &[leak(42)], &[], &[41]);
    check(&[counted(1, 4), counted(2, 9)], &[counted(1, 8), counted(2, 3)], &[], &[]);
    check(&[counted(1, 4), counted(2, 9)], &[counted(5, 5), counted(6, 9)], &[5], &[]);
}

#[test]
fn a_larger_finding_fails_and_says_by_how_much() {
    let old = report([leak(41)]);
    assert!(against(&old, &report([counted(45, 8)])).text.contains("baseline  larger: 8, up from 4\n"));
    let heavier = against(&report([with(leak(41), "/bytes", 8)]), &report([with(leak(41), "/bytes", 16)]));
    assert!(heavier.text.contains("baseline  larger: 16 bytes, up from 8\n"));
    assert_eq!((heavier.status, heavier.lines("fixed")), (1, vec![]));
}

#[test]
fn files_of_one_name_are_told_apart_within_a_checkout() {
    let folder = tempfile::tempdir().unwrap();
    let leak_in = |checkout: &str, part: &str| {
        let top = folder.path().join(checkout);
        [".git", part].iter().for_each(|name| fs::create_dir_all(top.join(name)).unwrap());
        fs::write(top.join(part).join("util.c"), "").unwrap();
        report([with(leak(41), "/file", top.join(part).join("util.c").to_str())])
    };
    let old = deliver(&leak_in("first", "mesh"), None, &[]).unwrap().json;
    assert_eq!(against(&old, &leak_in("second", "mesh")).status, 0);
    assert_eq!(against(&old, &leak_in("second", "solver")).status, 1);
}

#[test]
fn a_report_under_a_baseline_is_the_next_baseline_without_what_was_fixed() {
    let other = with(leak(50), "/call", "MPI_Comm_split");
    let second = against(&report([leak(41), other.clone()]), &report([leak(43)]));
    assert_eq!(
        second.text,
        "fixed: leak: 4 communicators never freed (ranks 0-3), MPI_Comm_split at /old/src/halo.c:50 in the baseline\n\
         smpi: clean (1 in the baseline, 1 fixed)\n"
    );
    assert_eq!(against(&second.json, &report([leak(44), other])).lines("findings"), [50]);
}

#[test]
fn a_crash_or_deadlock_is_never_excused_and_fixes_nothing() {
    let stuck = with(leak(9), "/check", "deadlock");
    check(&[stuck.clone(), leak(41)], &[stuck], &[9], &[]);
    let mut crashed = with(report([leak(41)]), "/verdict", "failed");
    crashed["failure"] = json!({"rank": 0, "file": "", "line": 0, "message": "aborted"});
    assert_eq!(against(&crashed, &crashed).status, 3);
    assert_eq!(against(&crashed, &with(crashed.clone(), "/findings", json!([]))).lines("fixed"), [0; 0]);
}

#[test]
fn cases_are_compared_by_name_and_one_that_is_left_out_is_not_fixed() {
    let cases = |names: &[&str]| {
        let case = |name| json!({"name": name, "runs": 1, "verdict": "findings", "findings": [leak(41)]});
        json!({"format": 1, "verdict": "findings", "cases": names.iter().map(case).collect::<Value>()})
    };
    let delivered = against(&cases(&["a", "b"]), &cases(&["a"]));
    assert_eq!((delivered.status, delivered.lines("fixed")), (0, vec![]));
    assert!(delivered.text.contains("a stopped at an excused finding"));
    assert_eq!(against(&delivered.json, &cases(&["a"])).status, 0);
    assert_eq!(against(&cases(&["a"]), &cases(&["a", "c"])).status, 1);
}

#[test]
fn a_report_with_only_the_promised_fields_is_a_baseline() {
    let minimal = "\u{feff}{\"format\": 1, \"verdict\": \"findings\", \"findings\": [\r\n{\"check\": \"leak\", \
        \"kind\": \"comm\", \"count\": 4, \"bytes\": 0, \"ranks\": [0], \"call\": \"MPI_Comm_dup\", \
        \"file\": \"halo.c\", \"line\": 41}]}\r\n";
    assert_eq!(deliver(&report([leak(50)]), Some(("--baseline", minimal)), &[]).unwrap().status, 0);
    let fixed = deliver(&report([]), Some(("--baseline", minimal)), &[]).unwrap();
    assert!(
        fixed.text.starts_with(
            "fixed: leak: 4 communicators (rank 0), MPI_Comm_dup at halo.c:41 in the baseline\n"
        )
    );
}

#[test]
fn a_full_report_of_format_1_opens_whole() {
    let opened = serde_json::to_value(serde_json::from_str::<Report>(FORMAT_1).unwrap()).unwrap();
    assert_eq!(opened, serde_json::from_str::<Value>(FORMAT_1).unwrap());
    let delivered = deliver(&report([]), Some(("--baseline", FORMAT_1)), &[]).unwrap();
    assert_eq!(delivered.lines("fixed"), [41, 60, 80, 90, 20]);
}

#[test]
fn what_is_no_baseline_is_refused_with_its_cause() {
    for (text, message) in [
        (
            r#"{"format": 2, "verdict": {}}"#,
            "input: the report has format 2, but this smpi reads format 1; a newer",
        ),
        ("", "input:1: not a report as --json writes it: EOF"),
        ("{\"format\": 1,\n\"findings\": [", "input:2: not a report as --json writes it: EOF"),
        (r#"{"format": 1, "sites": []}"#, "missing field `verdict`"),
        (r#"{"version": "2.1.0"}"#, "missing field `format`"),
    ] {
        let error = deliver(&report([]), Some(("--baseline", text)), &[]).err().unwrap();
        assert!(error.contains(message), "{error}");
    }
}
