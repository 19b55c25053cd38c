//! `smpi compare`, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use smpi_core::collective::Collective;

fn smpi(folder: &Path, line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_smpi")).current_dir(folder).args(line.split(' ')).output().unwrap()
}

fn stdout_of(folder: &Path, line: &str) -> String {
    let output = smpi(folder, line);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn trials(folder: &Path, options: &str) -> Vec<Value> {
    let json: Value =
        serde_json::from_str(&stdout_of(folder, &format!("compare {options} --json -"))).unwrap();
    json["sizes"][0]["algorithms"].as_array().unwrap().clone()
}

fn trial<'t>(trials: &'t [Value], name: &str) -> &'t Value {
    trials.iter().find(|trial| trial["algorithm"] == name).unwrap()
}

#[test]
fn every_algorithm_is_listed_fastest_first() {
    for collective in Collective::ALL {
        let trials = trials(".".as_ref(), &format!("{} -np 6 --sizes 4K", collective.name()));
        assert_eq!(trials.len(), collective.algorithms().len());
        let seconds: Vec<_> =
            trials.iter().map(|trial| trial["simulated_seconds"].as_f64().unwrap()).collect();
        assert!(seconds[0] > 0.0 && seconds.is_sorted_by(|a, b| a - b < 1e-9), "{seconds:?}");
    }
}

#[test]
fn a_row_gives_messages_memory_and_the_fallback() {
    let trials = trials(".".as_ref(), "-np 3 Allreduce -sizes 800");
    let (doubling, halving) = (trial(&trials, "rdb"), trial(&trials, "rab1"));
    assert_eq!((&doubling["messages"], &doubling["peak_temporary_bytes"]), (&4.into(), &800.into()));
    assert_eq!((&doubling["fell_back"], &halving["fell_back"]), (&false.into(), &true.into()));
    let table = stdout_of(".".as_ref(), "compare allreduce -np 3 --sizes 800");
    assert!(table.starts_with("allreduce of 800 bytes on 3 ranks\nalgorithm "), "{table}");
    assert!(
        table.contains("allreduce/rab1 fell back to rab_rdb, because it needs a power of two"),
        "{table}"
    );
}

#[test]
fn a_time_is_that_of_a_replay_with_the_same_hosts_and_settings() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let cluster = r#"<cluster id="c" prefix="n" suffix="" radical="0-3" speed="1Gf" bw="10MBps" lat="1ms"/>"#;
    fs::write(folder.join("p.xml"), format!(r#"<platform version="4.1">{cluster}</platform>"#)).unwrap();
    fs::write(folder.join("hosts"), "n0:2\nn3:2\n").unwrap();
    let lines = |rank| format!("{rank} init\n{rank} bcast 20000 0\n{rank} finalize\n");
    fs::write(folder.join("trace"), (0..4).map(lines).collect::<String>()).unwrap();
    let machine = "-platform p.xml -hostfile hosts --cfg=smpi/send-is-detached-thresh:0";

    stdout_of(folder, &format!("run {machine} --cfg=smpi/bcast:SMP_binary --json run.json -replay trace"));
    let replayed: Value = serde_json::from_slice(&fs::read(folder.join("run.json")).unwrap()).unwrap();
    let trials = trials(folder, &format!("bcast {machine} --sizes 20000"));
    assert_eq!(trial(&trials, "SMP_binary")["simulated_seconds"], replayed["simulated_seconds"]);
}

#[test]
fn a_csv_file_has_a_row_for_each_size_and_algorithm() {
    let folder = tempfile::tempdir().unwrap();
    let table = stdout_of(folder.path(), "compare gather -np 4 --sizes 8,1MiB --csv out.csv");
    assert!(table.contains("gather of 1048576 bytes on 4 ranks"), "{table}");
    let csv = fs::read_to_string(folder.path().join("out.csv")).unwrap();
    assert_eq!(csv.lines().count(), 1 + 2 * Collective::Gather.algorithms().len());
    let row = csv.lines().find(|row| row.starts_with("gather,4,8,ompi_binomial,")).unwrap();
    assert!(row.ends_with(",16,3,32,false"), "{row}");
}

#[test]
fn bad_arguments_are_refused_with_their_cause() {
    for (options, cause) in [
        ("bcats", "bcast"),
        ("bcast --sizes 1.5K", "a size is a whole number"),
        ("bcast --sizes 2G", "must be at most 2147483647"),
        ("bcast -np 100000", "at most 2048"),
        ("bcast -size 8", "did you mean `-sizes`"),
        ("bcast --csv - --json -", "two outputs cannot both"),
        ("bcast --cfg=smpi/reduce:none", "no algorithm `none`"),
        ("bcast --cfg=tracing:yes", "`tracing` is not supported"),
        ("bcast -platform missing.xml", "missing.xml"),
    ] {
        let output = smpi(".".as_ref(), &format!("compare {options}"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{options}: {message}");
    }
}
