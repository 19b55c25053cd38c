//! Files that release 0.1.0 wrote. They must never be edited.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::command::smpi;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");

#[test]
fn reports_open_whole() {
    for (name, status) in [("report.json", 1), ("baseline.json", 0)] {
        let (today, out, _) = smpi(FOLDER, &format!("report {name} --json -"));
        let written: Value =
            serde_json::from_slice(&std::fs::read(format!("{FOLDER}/{name}")).unwrap()).unwrap();
        assert_eq!((today, serde_json::from_str::<Value>(&out).unwrap()), (status, written));
    }
}

#[test]
fn a_baseline_and_suppressions_excuse_the_report_that_they_were_made_for() {
    for flag in ["--baseline baseline.json", "--suppressions suppressions.toml"] {
        let (status, out, _) = smpi(FOLDER, &format!("report report.json {flag}"));
        assert!(status == 0 && out.contains("smpi: clean (9 ") && !out.contains("unused"), "{out}");
    }
}

#[test]
fn reports_without_jobs_merge_under_their_paths_and_each_only_once() {
    let (_, out, _) = smpi(FOLDER, "report report.json baseline.json ./report.json");
    assert!(out.contains("job  report.json on 2 ranks: 2\n") && out.contains(" in 2 jobs ("), "{out}");
}

#[test]
fn a_record_folder_opens_with_all_that_it_showed() {
    let places = |json: &str| {
        let report: Value = serde_json::from_str(json).unwrap();
        let all = ["findings", "remarks"].iter().filter_map(|list| report[list].as_array()).flatten();
        BTreeSet::from_iter(
            all.map(|it| ["check", "kind", "line", "count"].map(|field| it[field].to_string())),
        )
    };
    let (status, out, _) = smpi(FOLDER, "report records --json -");
    let then = std::fs::read_to_string(format!("{FOLDER}/records.json")).unwrap();
    assert_eq!((status, places(&out)), (1, places(&then)));
    assert_eq!(smpi(FOLDER, "report records --baseline records.json").0, 0);
}
