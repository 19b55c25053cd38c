//! `-trace` and `-trace-ti`.

use std::fs;
use std::process::Command;

use libtest_mimic::{Completion, Trial};

use crate::folder::Folder;

/// A wildcard, a test, an exchange, a collective, and a message to a rank that has ended.
const BUSY: &str = "0 irecv -555 -444 70000\n0 test -555 0 -444\n0 sendRecv 8 1 8 1 0 0\n0 waitall\n0 allreduce 9 1e5\n\
                    1 compute 1e6\n1 send 0 3 70000\n1 sendRecv 8 0 8 0 0 0\n1 allreduce 9 1e5\n1 sleep 1\n1 send 0 4 8\n";
const STUCK: &str = "0 send 1 0 70000\n1 barrier\n2 sleep 1\n";

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![
        a_recorded_replay_gives_the_same_time_and_faults,
        the_replayed_trace_is_never_overwritten,
        a_run_that_is_refused_leaves_the_last_trace_as_it_was,
        a_paje_trace_may_go_to_a_stream,
    ];
    trials.push(Trial::ignorable_test("pj_dump_accepts_every_kind_of_trace", || {
        if Command::new("pj_dump").arg("--help").output().is_err() {
            return Ok(Completion::ignored_with("pj_dump is not installed; it is in the package pajeng"));
        }
        pj_dump_accepts_every_kind_of_trace();
        Ok(Completion::Completed)
    }));
    trials
}

fn a_recorded_replay_gives_the_same_time_and_faults() {
    let folder = Folder::with(&[("t", BUSY)]);
    for (layout, files) in [("", 2), ("--cfg=tracing/smpi/format/ti-one-file:yes", 1)] {
        let (first, second) =
            (folder.run(&format!("-replay t -trace-ti {layout}")), folder.run("-replay smpi_simgrid.txt"));
        assert_eq!(folder.read("smpi_simgrid.txt").lines().count(), files);
        assert_eq!((second.seconds(), second.findings().len()), (first.seconds(), 1));
    }
}

fn the_replayed_trace_is_never_overwritten() {
    let folder = Folder::with(&[("smpi_simgrid.txt", BUSY)]);
    folder.run("-replay ./smpi_simgrid.txt -trace-ti").assert_refused("would overwrite its input");
    folder.run("-replay smpi_simgrid.txt -trace -trace-file lost/t").assert_refused("cannot write lost/t");
    assert_eq!(folder.read("smpi_simgrid.txt"), BUSY);
}

fn a_run_that_is_refused_leaves_the_last_trace_as_it_was() {
    let folder = Folder::with(&[("good", BUSY), ("bad", "0 sleep 1\n1 sleep 1\n0 slep 1\n")]);
    let count = |name| fs::read_dir(folder.path(name)).unwrap().count();
    for flag in ["-trace", "-trace-ti"] {
        let refuse_runs = || {
            folder.run(&format!("-np 2 {flag} -trace-file out ./typo")).assert_refused("typo");
            folder.run(&format!("{flag} -trace-file out -replay bad")).assert_refused("bad:3");
            folder.run(&format!("{flag} -trace-file out -replay good -np 1")).assert_refused("out of range");
        };
        refuse_runs();
        // The two traces, the platform and the report.
        assert_eq!(count(""), 4);
        folder.run(&format!("{flag} -trace-file out -replay good"));
        let (recorded, files) = (folder.read("out"), count(""));
        refuse_runs();
        assert!(!recorded.is_empty());
        assert_eq!((folder.read("out"), count("")), (recorded, files));
        if flag == "-trace" {
            fs::remove_file(folder.path("out")).unwrap();
        }
    }
    assert_eq!(count("out_files"), 2);
    assert_eq!(folder.run("-replay out").seconds(), folder.run("-replay good").seconds());
}

fn a_paje_trace_may_go_to_a_stream() {
    let folder = Folder::with(&[("t", BUSY)]);
    assert!(folder.run("-replay t -trace -trace-file /dev/stderr").stderr.contains("PMPI_Allreduce"));
    folder.run("-replay t -trace-ti -trace-file /dev/stderr").assert_refused("needs a file's name");
}

fn pj_dump_accepts_every_kind_of_trace() {
    let folder = Folder::with(&[("busy", BUSY), ("stuck", STUCK), ("notes", "two\nlines\n")]);
    let variants = [
        "",
        "-trace-grouped -trace-comment hello -trace-comment-file notes",
        "--cfg=tracing/smpi/computing:yes,tracing/smpi/sleeping:yes,tracing/precision:9,tracing/disable-destroy:yes",
        "--cfg=tracing/smpi/display-sizes:yes,smpi/trace-call-location:yes",
        "--cfg=tracing/basic:yes",
    ];
    for (trace, links, state) in [("busy", 4, "PMPI_Allreduce"), ("stuck", 1, "PMPI_Barrier")] {
        for variant in variants {
            assert_eq!(folder.run(&format!("-replay {trace} -trace {variant}")).status, 1);
            let old_names = variant.contains("basic").then_some("--no-strict");
            let dumped = Command::new("pj_dump")
                .args(old_names)
                .arg(folder.path("smpi_simgrid.trace"))
                .output()
                .unwrap();
            let dump = String::from_utf8_lossy(&dumped.stdout);
            assert!(dumped.status.success() && dump.contains(state), "{trace} {variant}: {dumped:?}");
            assert_eq!(dump.lines().filter(|line| line.starts_with("Link,")).count(), links, "{dump}");
        }
    }
}
