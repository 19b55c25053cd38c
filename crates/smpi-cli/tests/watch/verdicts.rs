//! Lost against kept memory, growth and messages. A program must get the same report on a real MPI and simulated.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use smpi_core::{Check, Finding};
use smpi_leakcheck::Report;
use smpi_report::{Cause, Owner};

use crate::job::{Ended, Job};
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![
    correct_programs_have_only_remarks needs "g++",
    what_piles_up_is_found_on_its_line needs "g++",
    what_is_lost_is_found_under_its_root needs "g++",
    misuse_is_found_and_its_legal_twins_are_silent needs "g++",
    a_pile_inside_the_mpi_is_the_runtimes needs "g++",
];
/// These run under MPICH.
pub const ONCE: &[Test] = tests![
    strict_makes_findings_of_remarks needs "g++",
    a_rising_communicator_says_when_they_run_out needs "g++",
    handles_and_misuse_are_the_same_when_simulated,
    the_simulator_tells_stores_from_puts needs "g++",
    ignored_misuse_is_not_looked_for needs "g++",
    the_scan_agrees_with_leak_sanitizer_on_random_graphs needs "liblsan.so",
    new_is_seen_under_jemalloc needs "libjemalloc.so",
    new_is_seen_under_tcmalloc needs "libtcmalloc_minimal.so.4",
    a_static_allocator_is_said_to_be_unchecked needs "libjemalloc.a",
];

/// What only the simulator can know.
const OF_SIMULATOR: [&str; 1] = ["simulated_seconds"];

/// A scenario's name, and for each marked line its number and mark.
pub type Scenario = (String, Vec<(u32, String)>);

pub fn scenarios(job: &Job, source: &str) -> Vec<Scenario> {
    let mut scenarios: Vec<Scenario> = Vec::new();
    for (number, line) in (1..).zip(fs::read_to_string(job.path(source)).unwrap().lines()) {
        if let Some(name) = line.strip_prefix("SCENARIO(") {
            scenarios.push((name.trim_end_matches(')').to_owned(), Vec::new()));
        } else if let Some((_, mark)) = line.split_once("; // ") {
            scenarios.last_mut().unwrap().1.push((number, mark.to_owned()));
        }
    }
    scenarios
}

fn mark(finding: &Finding) -> (u32, String) {
    let count = if finding.check == Check::Leak { format!(" x{}", finding.count) } else { String::new() };
    (finding.place.line, format!("{} {}{count}", finding.check, finding.kind))
}

#[track_caller]
pub fn assert_marks(ended: &Ended, (name, marks): &Scenario) {
    let (remarks, findings): (Vec<_>, Vec<_>) =
        marks.iter().cloned().partition(|it| it.1.starts_with("remark"));
    let report = ended.report(i32::from(!findings.is_empty()));
    let mut found = Vec::from_iter(report.findings.iter().map(mark));
    found.sort();
    assert_eq!(found, findings, "{name}: {}", ended.stderr);
    let remark = |it: &Finding| (it.place.line, format!("remark {} {}", it.check, it.kind));
    let remarked = Vec::from_iter(report.remarks.iter().map(remark));
    assert!(remarks.iter().all(|it| remarked.contains(it)), "{name}: {remarked:?}");
}

/// The JSON without what only the simulator knows, and without the job, which another launcher has started.
fn comparable(report: &Report) -> Value {
    // A real MPI may have leaks of its own.
    let mut report = report.clone();
    report.remarks.retain(|remark| ![Cause::InsideMpi, Cause::Race].contains(&remark.cause));
    let mut json = serde_json::to_value(report).unwrap();
    for field in OF_SIMULATOR.into_iter().chain(["jobs"]) {
        json.as_object_mut().unwrap().remove(field);
    }
    for list in ["findings", "remarks"] {
        for finding in json.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            finding.as_object_mut().unwrap().retain(|field, _| field != "jobs" && field != "rerun");
        }
    }
    json
}

#[track_caller]
pub fn assert_same_when_simulated(job: &Job, program: &str, watched: &Ended) {
    let simulated = job.run(&format!("smpi run --json report.json -np 2 {program}"));
    let status = watched.status.unwrap();
    assert_eq!(comparable(simulated.report(status)), comparable(watched.report(status)), "{program}");
}

pub fn build(job: &Job, source: &str, flags: &str) {
    job.copy("scenario.h").copy(source).succeed(&format!("mpicxx.MPI -g -pthread {source} -o app {flags}"));
}

fn check(job: &Job, source: &str, flags: &str) {
    build(job, source, flags);
    for scenario in scenarios(job, source) {
        let program = format!("./app {}", scenario.0);
        let watched = job.watch(&program);
        assert_marks(&watched, &scenario);
        assert_same_when_simulated(job, &program, &watched);
    }
}

/// Each MPI gets another optimisation, which halves the runs.
fn optimisation(job: &Job) -> &'static str {
    if job.mpi == "mpich" { "-O0" } else { "-O2 -fno-optimize-sibling-calls" }
}

fn correct_programs_have_only_remarks(job: &Job) {
    check(job, "correct.cpp", optimisation(job));
}

fn what_piles_up_is_found_on_its_line(job: &Job) {
    check(job, "piles.cpp", optimisation(job));
}

fn what_is_lost_is_found_under_its_root(job: &Job) {
    check(job, "lost.cpp", optimisation(job));
}

fn misuse_is_found_and_its_legal_twins_are_silent(job: &Job) {
    check(job, "misuse.cpp", optimisation(job));
}

fn the_simulator_tells_stores_from_puts(job: &Job) {
    build(job, "simulated_misuse.cpp", "");
    for scenario in scenarios(job, "simulated_misuse.cpp") {
        assert_marks(&job.run(&format!("smpi run --json report.json -np 2 ./app {}", scenario.0)), &scenario);
    }
}

fn ignored_misuse_is_not_looked_for(job: &Job) {
    build(job, "misuse.cpp", "");
    for (how, launcher) in [("watch", "-- mpiexec.MPI -n 2"), ("run", "-np 2"), ("run", "-np 2 --vary N=1,2")]
    {
        let run =
            |name| job.run(&format!("smpi {how} --ignore misuse --json report.json {launcher} ./app {name}"));
        for scenario in
            ["column_received_as_floats", "operators_differ_late", "past_the_block", "puts_that_meet"]
        {
            let ended = run(scenario);
            let json = comparable(ended.report(0));
            let note = json["notes"][0].as_str().unwrap();
            assert!(json["excused"].is_null() && note.contains("not checked: misuse"), "{}", ended.stderr);
        }
        let leak = run("one_tag_on_two_communicators").report(1).findings[0].clone();
        assert_eq!((leak.check, leak.bytes / leak.count), (Check::Leak, 4));
    }
}

fn a_pile_inside_the_mpi_is_the_runtimes(job: &Job) {
    // By its name, the library is a component of the MPI.
    job.copy("component.c").succeed("mpicc.MPI -shared -fPIC component.c -o libmca_planted.so");
    build(job, "inside.cpp", "-Wl,--no-as-needed,-rpath,$ORIGIN -L. -lmca_planted");
    let of_runtime = |all: &[Finding]| {
        Vec::from_iter(all.iter().filter(|it| it.owner == Owner::Runtime).map(|it| it.call.clone()))
    };
    let (none, bcast): (&[&str], &[&str]) = (&[], &["MPI_Bcast"]);
    for (scenario, status, findings, remarks) in [
        ("little", 0, none, bcast),
        ("much", 1, bcast, none),
        ("cached", 0, none, none),
        ("handles", 1, none, none),
    ] {
        let ended = job.watch(&format!("./app {scenario}"));
        let report = ended.report(status);
        assert_eq!(of_runtime(&report.findings), findings, "{scenario}: {}", ended.stderr);
        assert_eq!(of_runtime(&report.remarks), remarks, "{scenario}: {}", ended.stderr);
    }
}

fn new_is_seen_under_jemalloc(job: &Job) {
    check(job, "lost.cpp", "-Wl,--no-as-needed -ljemalloc");
}

fn new_is_seen_under_tcmalloc(job: &Job) {
    check(job, "lost.cpp", "-Wl,--no-as-needed -l:libtcmalloc_minimal.so.4");
}

fn a_static_allocator_is_said_to_be_unchecked(job: &Job) {
    build(job, "lost.cpp", "-l:libjemalloc_pic.a -ldl");
    let ended = job.watch("./app recursion");
    assert!(ended.report(0).notes[0].starts_with("not checked: the heap"), "{}", ended.stderr);
    assert!(ended.stderr.lines().last().unwrap().contains("the heap"), "{}", ended.stderr);
}

fn strict_makes_findings_of_remarks(job: &Job) {
    build(job, "correct.cpp", "");
    let remarks = job.watch("./app singleton").report(0).remarks.clone();
    let strict = job.run("smpi watch --strict --json report.json -- mpiexec.MPI -n 2 ./app singleton");
    assert_eq!((&strict.report(1).findings, strict.report(1).remarks.len()), (&remarks, 0));
}

fn a_rising_communicator_says_when_they_run_out(job: &Job) {
    build(job, "piles.cpp", "");
    let ended = job.watch("./app communicators");
    let limit = ended.stderr.split_once("2048 communicators are used up after about ").unwrap().1;
    let steps: u32 = limit.split(' ').next().unwrap().parse().unwrap();
    assert!((2000..2200).contains(&steps), "{}", ended.stderr);
}

fn handles_and_misuse_are_the_same_when_simulated(job: &Job) {
    for source in ["every_kind.c", "equal_handles.c", "growth.c", "wrappers.c"] {
        assert_same_when_simulated(job, "./app", &job.build(source).watch("./app"));
    }
    job.build("endings.c");
    for way in ["twice", "use"] {
        let [watched, simulated] =
            ["watch --json report.json -- mpiexec.MPI -n 2", "run --json report.json -np 2"]
                .map(|how| job.run(&format!("smpi {how} ./app {way}")));
        let misuse = |ended: &Ended| comparable(ended.report(ended.status.unwrap()))["findings"][0].clone();
        assert_eq!((&misuse(&watched)["check"], misuse(&watched)), (&"misuse".into(), misuse(&simulated)));
    }
}

fn the_scan_agrees_with_leak_sanitizer_on_random_graphs(job: &Job) {
    let allocation = |index| format!("blocks[{index}] = calloc(LINKS + 1 + {index}, sizeof(void *));\n");
    fs::write(job.path("allocations.h"), String::from_iter((0..300).map(allocation))).unwrap();
    job.copy("graph.c").succeed("mpicc.MPI -g -DWITH_MPI graph.c -o app");
    job.succeed("cc -fsanitize=leak graph.c -o sanitized");
    for seed in 1..=12 {
        let ended = job.run(&format!("smpi watch --json report.json -- mpiexec.MPI -n 1 ./app {seed}"));
        let roots = BTreeSet::from_iter(ended.report(1).findings.iter().map(|it| it.bytes));
        let sanitizer = job.run(&format!("./sanitized {seed}")).stderr;
        let sizes = |start: &str| {
            let size = |line: &str| line.strip_prefix(start)?.split(' ').next()?.parse::<u64>().ok();
            BTreeSet::from_iter(sanitizer.lines().filter_map(size))
        };
        let (direct, indirect) = (sizes("Direct leak of "), sizes("Indirect leak of "));
        // The sanitizer gives a lost cycle no root.
        let of_cycles = &roots - &direct;
        assert!(direct.len() > 20 && direct.is_subset(&roots), "seed {seed}: {direct:?}, {roots:?}");
        assert!(of_cycles.len() < 4 && of_cycles.is_subset(&indirect), "seed {seed}: {of_cycles:?}");
    }
}
