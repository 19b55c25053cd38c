//! `smpi leakcheck --mpiexec`, with faults planted in a PMPI layer over a real MPI.

use std::fs;

use smpi_leakcheck::{CaseReport, Report, Verdict};
use smpi_report::{Check, Finding, Kind, Owner};

use crate::job::{Ended, Job};
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![each_kind_of_resource_is_found_and_a_cache_is_not,];
pub const ON_OPEN_MPI: &[Test] = tests![
    a_leak_on_a_rare_branch_has_a_stack_a_reproducer_and_a_baseline,
    slow_leaks_are_found,
    a_wrong_result_hides_no_leak,
    a_hang_is_a_finding_of_its_own_case,
    an_algorithm_of_the_library_is_a_case,
    what_cannot_be_checked_is_refused needs "mpiexec.mpich",
    a_known_leak_of_simgrid_is_found needs "smpirun",
];

const LAYERED: &str = "smpi leakcheck --json report.json --mpiexec mpiexec.MPI --mpicc ./layered";

/// Writes `./layered`, a wrapper that links the layer.
fn plant(job: &Job) {
    job.copy("layer.c").succeed("mpicc.MPI -g -shared -fPIC layer.c -o liblayer.so");
    let folder = job.path("").display().to_string();
    let script = format!("#!/bin/sh\nexec mpicc.{} \"$@\" -L{folder} -Wl,-rpath,{folder} -llayer\n", job.mpi);
    fs::write(job.path("script"), script).unwrap();
    job.succeed("install script layered");
}

fn check(job: &Job, rest: &str) -> Ended {
    job.run(&format!("{LAYERED} {rest}"))
}

#[track_caller]
fn case<'a>(report: &'a Report, name: &str) -> &'a CaseReport {
    report.cases.iter().find(|case| case.name == name).unwrap()
}

#[track_caller]
fn only(case: &CaseReport) -> (&Finding, &str) {
    let [finding] = &case.findings[..] else { panic!("{case}") };
    assert_eq!(finding.owner, Owner::Runtime);
    (finding, case.failing_run.as_deref().unwrap())
}

fn each_kind_of_resource_is_found_and_a_cache_is_not(job: &Job) {
    plant(job);
    let seen = |filter: &str| {
        let ended = job.run(&format!("{LAYERED} {filter}"));
        let report = ended.report(ended.status.unwrap().min(1));
        let describe = |case: &CaseReport| {
            let (finding, run) = only(case);
            format!("{} {run} {} {} {}", case.name, finding.check, finding.kind, finding.call)
        };
        let failing = report.cases.iter().filter(|case| case.verdict != Verdict::Clean);
        (Vec::from_iter(failing.map(describe)), report.clone())
    };
    let (failing, report) = seen("comm/s");
    let expected = [
        "comm/split ranks=2 growth file MPI_Comm_split",
        "comm/split_type ranks=1 growth memory MPI_Comm_split_type",
    ];
    assert_eq!(failing, expected);
    assert_eq!(
        only(case(&report, "comm/split_type")).0.message,
        "the MPI keeps 8192 bytes in 1 mapping for each cycle"
    );
    assert_eq!(
        seen("comm/create_group").0,
        ["comm/create_group ranks=1 growth memory MPI_Comm_create_group"]
    );
    assert_eq!(seen("comm/idup --run ranks=2").0, ["comm/idup ranks=2 result memory MPI_Comm_idup"]);
    assert_eq!(seen("comm/group_ranges --run ranks=1").0, [""; 0]);
}

fn a_leak_on_a_rare_branch_has_a_stack_a_reproducer_and_a_baseline(job: &Job) {
    plant(job);
    let ended = check(job, "coll/bcast/default --reproducer shown.c --write-baseline known.json");
    let (finding, run) = only(&ended.report(1).cases[0]);
    assert!(run.starts_with("ranks=3,") && run.contains("root=2"), "{run}");
    assert_eq!(
        (&*finding.call, finding.count, finding.bytes, &*finding.ranks),
        ("MPI_Bcast", 3, 120, &[0, 1, 2][..])
    );
    assert_eq!(Vec::from_iter(finding.stack.iter().map(|it| &it.function)), ["lose", "MPI_Bcast"]);
    assert_eq!(
        check(job, &format!("coll/bcast/default --run {run} --baseline known.json")).report(0).cases.len(),
        1
    );

    job.succeed("./layered shown.c -o shown");
    // glibc gives 48 bytes for 40.
    let shown = job.run("env OMPI_MCA_mpi_yield_when_idle=1 mpiexec.MPI -n 3 ./shown").stdout;
    assert!(shown.contains("rank 1 keeps for each cycle: 48 heap bytes"), "{shown}");
}

fn slow_leaks_are_found(job: &Job) {
    plant(job);
    for (name, call, bytes) in
        [("burst/iallreduce", "MPI_Iallreduce", 16..=32), ("coll/gather/default", "MPI_Gather", 19..=41)]
    {
        let ended = check(job, name);
        let (finding, _) = only(&ended.report(1).cases[0]);
        assert!(finding.call == call && bytes.contains(&finding.bytes), "{}", ended.stdout);
    }
}

fn a_wrong_result_hides_no_leak(job: &Job) {
    plant(job);
    let ended = check(job, "burst/scan --write-baseline known.json");
    assert_eq!(check(job, "burst/scan --run ranks=2,count=3 --baseline known.json").status, Some(0));
    assert_eq!(check(job, "burst/scan --run ranks=2,count=3 --ignore memory").status, Some(1));
    let case = &ended.report(1).cases[0];
    assert_eq!(case.failing_run.as_deref(), Some("ranks=2,count=3"));
    let [wrong, leak] = &case.findings[..] else { panic!("{case}") };
    assert_eq!(wrong.message, "in the receive buffer, word 3 must stay untouched, but was written");
    assert_eq!(
        (wrong.check, leak.check, leak.kind, leak.bytes),
        (Check::Result, Check::Growth, Kind::Memory, 24)
    );
}

fn a_hang_is_a_finding_of_its_own_case(job: &Job) {
    plant(job);
    let ended = check(job, "info/ --run ranks=1 --timeout 5");
    let (finding, _) = only(case(ended.report(1), "info/entries"));
    assert_eq!((finding.check, &*finding.call), (Check::Deadlock, "MPI_Info_dup"));
    assert_eq!(case(ended.report(1), "info/hints").runs, 1);
}

fn an_algorithm_of_the_library_is_a_case(job: &Job) {
    let ended = job
        .run("smpi leakcheck --json report.json --mpiexec mpiexec.MPI coll/allgather/ --run ranks=3,count=4");
    for name in ["coll/allgather/default", "coll/allgather/bruck", "coll/allgather/two_proc"] {
        assert_eq!(case(ended.report(0), name).runs, 1);
    }
}

fn what_cannot_be_checked_is_refused(job: &Job) {
    job.run("smpi leakcheck --mpiexec no-such-launcher").assert_refused("cannot find `no-such-launcher`");
    job.run("smpi leakcheck --mpiexec true").assert_refused("name its own with --mpicc");
    job.run("smpi leakcheck --mpiexec true --mpicc mpicc.MPI").assert_refused("`true` does not start a job");
    job.run("smpi leakcheck --mpiexec true --mpicc false").assert_refused("`false` cannot build the driver");
    job.run("smpi leakcheck --mpiexec mpiexec.mpich --mpicc mpicc.MPI").assert_refused("of the same MPI");
    job.run("smpi leakcheck --mpiexec mpiexec.MPI no/such").assert_refused("no case matches");
}

fn a_known_leak_of_simgrid_is_found(job: &Job) {
    let ended =
        job.run("smpi leakcheck --json report.json --mpiexec smpirun coll/bcast/scatter_rdb_allgather");
    let leak = ended.report(1).cases[0].findings.iter().find(|it| it.check == Check::Growth);
    assert_eq!(leak.map(|it| &*it.call), Some("MPI_Bcast"), "{}", ended.stdout);
}
