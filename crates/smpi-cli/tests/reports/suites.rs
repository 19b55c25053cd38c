//! Reports of many jobs: merging them, and one baseline and one suppressions file for all.

use std::fs;

use serde_json::{Value, json};
use smpi_report::{Job, Report};

use crate::samples::{leak, report, with};
use crate::{Delivered, deliver};

/// A job on four ranks.
fn job(command: &str, findings: impl IntoIterator<Item = Value>) -> Report {
    job_on(4, command, findings)
}

fn job_on(ranks: u32, command: &str, findings: impl IntoIterator<Item = Value>) -> Report {
    let mut job = Job::new(command, ranks);
    job.rerun = Some(format!("mpiexec -n {ranks} {command}"));
    serde_json::from_value::<Report>(report(findings)).unwrap().of_job(job)
}

fn suite(jobs: impl IntoIterator<Item = Report>) -> Value {
    serde_json::to_value(Report::merge(jobs)).unwrap()
}

/// `each` communicators on every rank.
fn comms(each: u64) -> Value {
    with(leak(41), "/count", 4 * each)
}

fn blocks(bytes: u64) -> Value {
    with(with(leak(50), "/kind", "memory"), "/bytes", bytes)
}

fn piling_up(mut finding: Value) -> Value {
    finding["most_live"] = json!(10);
    finding["history"] = json!({"steps_per_point": 1, "live": Vec::from_iter(1..=10)});
    finding
}

fn called_from(file: &str, line: u32) -> Value {
    with(with(leak(41), "/stack/1/file", file), "/stack/1/line", line)
}

fn written(flag: &str, report: &Value) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    deliver(report, None, &[flag, file.path().to_str().unwrap()]).unwrap();
    fs::read_to_string(file).unwrap()
}

/// The whole report and the written baseline must give the same verdict.
fn against(old: &Value, new: &Value) -> Delivered {
    let [whole, short] = [old.to_string(), written("--write-baseline", old)]
        .map(|baseline| deliver(new, Some(("--baseline", &baseline)), &[]).unwrap());
    assert_eq!((whole.status, &whole.json["findings"]), (short.status, &short.json["findings"]));
    assert_eq!(whole.lines("fixed"), short.lines("fixed"));
    whole
}

fn suppressed(report: &Value, text: &str) -> Delivered {
    deliver(report, Some(("--suppressions", text)), &[]).unwrap()
}

fn commands(finding: &Value) -> Vec<&str> {
    finding["jobs"].as_array().unwrap().iter().map(|job| job["command"].as_str().unwrap()).collect()
}

#[test]
fn one_cause_is_one_finding_with_its_jobs_and_the_smallest_to_repeat() {
    let jobs = [job("app large", [comms(9)]), job("app none", []), job("app small", [comms(1)])];
    assert_eq!(suite(jobs.clone()), suite(jobs.iter().rev().cloned()));
    let text = deliver(&suite(jobs), None, &[]).unwrap().text;
    assert!(text.starts_with("leak: 40 communicators never freed (ranks 0-3)\n"), "{text}");
    let lines = "job  app small on 4 ranks: 4\n        job  app large on 4 ranks: 36\n      rerun  mpiexec -n 4 app small\n";
    assert!(text.contains(lines) && text.ends_with("smpi: 1 finding in 3 jobs\n"), "{text}");
}

#[test]
fn merging_shards_gives_what_merging_their_jobs_does() {
    let jobs = [
        job("a", [called_from("a.c", 3), blocks(8)]),
        job("b", [called_from("b.c", 4)]),
        job("c", [with(called_from("c.c", 5), "/count", 8), blocks(9)]),
    ];
    let shard = |jobs: &[Report]| serde_json::from_value(suite(jobs.to_vec())).unwrap();
    assert_eq!(suite([shard(&jobs[..2]), shard(&jobs[2..])]), suite(jobs));
}

#[test]
fn test_programs_share_a_cause_and_callers_within_one_program_do_not() {
    let programs = suite([job("a", [called_from("a.c", 3)]), job("b", [called_from("b.c", 4)])]);
    assert_eq!(commands(&programs["findings"][0]), ["a", "b"]);
    assert!(deliver(&programs, None, &[]).unwrap().text.contains("b on 4 ranks: 4, from b.c:4\n"));
    assert_eq!(against(&programs, &suite([job("b", [called_from("b.c", 9)])])).status, 0);

    let callers = suite([job("a 1", [called_from("a.c", 3)]), job("a 2", [called_from("a.c", 4)])]);
    assert_eq!(callers["findings"].as_array().unwrap().len(), 2);
}

#[test]
fn a_job_is_held_to_its_own_figures_behind_a_larger_one() {
    let run = |small, none: &[Value]| {
        suite([
            job("app large", [comms(50)]),
            job("app small", [comms(small)]),
            job("app none", none.to_vec()),
        ])
    };
    assert_eq!(against(&run(1, &[]), &run(1, &[])).text, "smpi: clean: 3 jobs (1 in the baseline)\n");
    let doubled = against(&run(1, &[]), &run(2, &[]));
    assert_eq!((doubled.status, commands(&doubled.json["findings"][0])), (1, vec!["app small"]));
    assert!(doubled.text.contains("larger: 8, up from 4, in app small on 4 ranks\n"), "{}", doubled.text);
    assert_eq!(commands(&against(&run(1, &[]), &run(1, &[comms(1)])).json["findings"][0]), ["app none"]);
}

#[test]
fn jobs_are_known_in_another_folder_and_with_other_temporary_names() {
    let run = |folder: &str, name: &str, small| {
        let command = |size| format!("'{folder}/app' '{folder}/in put' {size} /tmp/{name}");
        suite([job(&command("large"), [comms(50)]), job(&command("small"), [comms(small)])])
    };
    let old = run("/old", "tmp.a1", 1);
    assert_eq!(
        against(&old, &run("/new build", "tmp.b2", 1)).text,
        "smpi: clean: 2 jobs (1 in the baseline)\n"
    );
    assert_eq!(against(&old, &run("/new build", "tmp.b2", 2)).status, 1);
}

#[test]
fn jobs_with_one_command_are_paired_by_size() {
    let run = |sizes: &[u64]| suite(sizes.iter().map(|&each| job("app", [comms(each)])));
    for (sizes, status) in
        [(&[1, 50][..], 0), (&[2, 50], 1), (&[50], 0), (&[1, 1, 50, 50], 0), (&[1, 1, 51], 1)]
    {
        assert_eq!(against(&run(&[50, 1]), &run(sizes)).status, status, "{sizes:?}");
    }
}

#[test]
fn a_new_job_may_show_a_known_leak_up_to_its_largest() {
    let old = [job("app large", [comms(5)]), job("app small", [comms(1)])];
    let on_eight = with(with(leak(41), "/count", 40), "/ranks", Vec::from_iter(0..8));
    for (new, status) in [
        (job("app other", [comms(5)]), 0),
        (job_on(8, "app large", [on_eight]), 0),
        (job("app other", [comms(6)]), 1),
    ] {
        assert_eq!(against(&suite(old.clone()), &suite(old.iter().cloned().chain([new]))).status, status);
    }
}

#[test]
fn bytes_may_waver_but_not_double() {
    let run = |bytes| suite([job("app", [blocks(bytes)])]);
    for (old, new, status) in
        [(47152, 47184, 0), (40, 64, 0), (40, 80, 1), (40000, 50000, 0), (40000, 50001, 1)]
    {
        assert_eq!(against(&run(old), &run(new)).status, status, "{old} to {new}");
    }
}

#[test]
fn a_dependency_may_change_below_a_known_line() {
    let through = |function: &str, module: &str| {
        let mut finding = blocks(64);
        let frame =
            json!({"function": function, "module": module, "file": "", "line": 0, "dependency": true});
        finding["stack"].as_array_mut().unwrap().insert(0, frame);
        report([finding])
    };
    assert_eq!(
        against(&through("0x4f10", "libio_mpich.so.1"), &through("grow", "libio_openmpi.so.2")).status,
        0
    );
}

#[test]
fn a_known_leak_of_one_object_fails_once_it_piles_up() {
    for wrap in
        [|finding| report([finding]), |finding| suite([job("app", [finding]), job("other", [comms(9)])])]
    {
        let piled = against(&wrap(comms(1)), &wrap(piling_up(comms(1))));
        assert!(piled.status == 1 && piled.text.contains("they pile up to 10 on a rank, up from 1"));
        assert_eq!(against(&wrap(piling_up(comms(1))), &wrap(piling_up(comms(1)))).status, 0);
    }
}

#[test]
fn only_the_whole_suite_lists_anything_as_fixed() {
    let old = suite([job("a", [comms(1), blocks(8)]), job("b", [comms(1)])]);
    let fixed = |jobs: Vec<Report>| against(&old, &suite(jobs)).lines("fixed");
    assert_eq!(fixed(vec![job("a", [])]), [0; 0]);
    assert_eq!(fixed(vec![job("a", []), job("b", [comms(1)])]), [50]);
    assert_eq!(fixed(vec![job("a", []), job("b", [])]), [41, 50]);
}

#[test]
fn a_job_that_is_meant_to_fail_has_no_leaks_and_fixes_none() {
    let mut live = comms(1);
    live["cause"] = json!("still_live");
    let mut failed = with(report([live, with(leak(60), "/check", "misuse")]), "/verdict", "failed");
    failed["failure"] = json!({"rank": 1, "file": "", "line": 0, "message": "called MPI_Abort with code 2"});
    let mut aborted = serde_json::from_value::<Report>(failed).unwrap().of_job(Job::new("a", 4));
    aborted.tolerate_failure();
    let today = against(&suite([job("a", [blocks(8)]), job("b", [])]), &suite([aborted, job("b", [])]));
    assert_eq!((today.status, today.lines("findings"), today.lines("fixed")), (1, vec![60], vec![]));
    let end = "stopped: a on 4 ranks: rank 1 called MPI_Abort with code 2\n\
        smpi: 1 finding in 2 jobs; not checked: the rest of 1 job that did not end well\n";
    assert!(today.text.ends_with(end), "{}", today.text);
}

#[test]
fn a_written_baseline_is_sorted_and_names_no_machine() {
    let run = |folder: &str| {
        let jobs = [job("/old/b", [piling_up(blocks(8))]), job("/old/a /old/in.txt", [comms(1)])];
        written(
            "--write-baseline",
            &serde_json::from_str(&suite(jobs).to_string().replace("/old", folder)).unwrap(),
        )
    };
    let text = run("/builds/1");
    assert_eq!(text, run("/home/ci"));
    assert!(text.find("\"line\": 41") < text.find("\"line\": 50") && text.lines().count() < 70, "{text}");
}

#[test]
fn a_suppression_without_a_bound_does_not_excuse_what_piles_up() {
    let growth = with(piling_up(comms(10)), "/check", "growth");
    for (keys, finding, status) in [
        ("", comms(10), 0),
        ("", piling_up(comms(10)), 1),
        ("", growth.clone(), 1),
        ("check = 'growth'", growth.clone(), 0),
        ("check = 'growth'\nat_most = 9", growth.clone(), 1),
        ("at_most = 10", growth, 0),
        ("at_most = 10", piling_up(comms(10)), 0),
        ("at_most = 9", comms(10), 1),
    ] {
        let today = suppressed(
            &report([finding]),
            &format!("[[suppress]]\nmodule = 'libhalo.so*'\nreason = 'r'\n{keys}"),
        );
        assert_eq!(
            (today.status, today.text.contains("suppression  input:1  ")),
            (status, status == 1),
            "{keys}"
        );
    }
}

#[test]
fn a_bound_is_for_all_that_an_entry_matches_in_one_job() {
    let entry = "[[suppress]]\nkind = 'comm'\nat_most = 1\nreason = 'r'";
    let twice = suite([job("a", [leak(41)]), job("a", [leak(41)]), job("b", [leak(42)])]);
    assert_eq!(suppressed(&twice, entry).status, 0);
    let both = suppressed(&suite([job("a", [leak(41)]), job("b", [leak(41), leak(42)])]), entry);
    assert_eq!((both.lines("findings"), commands(&both.json["findings"][0])), (vec![41, 42], vec!["b"]));
    assert!(both.text.contains("allows 1 at once on a rank, but matches 2\n"));
}

#[test]
fn written_suppressions_excuse_their_findings_and_nothing_else() {
    let odd = with(with(leak(7), "/check", "misuse"), "/notes/0/text", "f(\"\\\", '\u{7f}*');");
    let known = || vec![piling_up(comms(10)), blocks(8), odd.clone()];
    let text = written("--write-suppressions", &suite([job("a", known()), job("b", [comms(1)])]));
    assert_eq!(text.matches("[[suppress]]").count(), 3);
    let left = |findings| suppressed(&suite([job("a", findings)]), &text).lines("findings");
    assert_eq!(left(known()), [0; 0]);
    assert_eq!(left(vec![comms(11)]), [41]);
    let in_callee = with(leak(9), "/stack", json!([leak(9)["stack"][1], leak(41)["stack"][0]]));
    let other_line = with(leak(9), "/notes/0/text", "MPI_Comm_dup(world, &other);");
    for new in [other_line, with(with(in_callee, "/file", "/old/src/main.c"), "/line", 7)] {
        assert_eq!(left(vec![comms(1), new]).len(), 1);
    }
    assert_eq!(suppressed(&report([]), &written("--write-suppressions", &report([]))).status, 0);
}

#[test]
fn a_report_keeps_its_excuses_until_their_flag_is_given_again() {
    let old = suite([job("a", [comms(1)]), job("b", [])]);
    let excused = against(&old, &old).json;
    assert_eq!(deliver(&excused, None, &[]).unwrap().json, excused);
    assert_eq!(against(&suite([job("a", []), job("b", [])]), &excused).status, 1);
}
