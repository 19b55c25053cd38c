//! `smpi leakcheck --mpiexec`, with faults planted in a PMPI layer over a real MPI.

use std::fs;

use smpi_leakcheck::{CaseReport, Report};
use smpi_report::{Check, Finding, Kind, Label, Owner};

use crate::job::{Ended, Job};
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![each_kind_of_resource_is_found_and_a_cache_is_not];
pub const ON_OPEN_MPI: &[Test] = tests![
    faults_on_rare_branches_hide_no_others,
    slow_leaks_and_those_on_other_paths_are_found,
    a_cache_hides_no_leak_of_the_same_line,
    a_life_cycle_has_a_reproducer_and_can_be_suppressed,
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

/// The one finding of one run.
#[track_caller]
fn found(job: &Job, case: &str, run: &str) -> Finding {
    only(&check(job, &format!("{case} --run {run}")).report(1).cases[0]).0.clone()
}

fn each_kind_of_resource_is_found_and_a_cache_is_not(job: &Job) {
    plant(job);
    let ended = check(job, "comm/split_type --run ranks=1,first-undefined");
    let (mapping, _) = only(&ended.report(1).cases[0]);
    assert_eq!(mapping.message, "the MPI keeps 65536 bytes in 1 mapping for each cycle");
    let file = found(job, "comm/split", "ranks=2,first-undefined");
    assert_eq!(
        (file.kind, &*file.call, file.count, &*file.ranks),
        (Kind::File, "MPI_Comm_split", 1, &[0][..])
    );
    let comm = found(job, "comm/create_group", "ranks=1,all");
    assert_eq!((comm.check, &*comm.call), (Check::Growth, "MPI_Comm_create_group"));
    let crash = found(job, "comm/idup", "ranks=2");
    assert_eq!((&*crash.call, &*crash.message), ("MPI_Comm_idup", "the call crashes with SIGABRT"));
    assert_eq!(check(job, "op/user --run ranks=1,commutes=1").report(0).cases[0].runs, 1);
}

fn faults_on_rare_branches_hide_no_others(job: &Job) {
    plant(job);
    let ended = check(job, "coll/bcast/default --reproducer shown.c --write-baseline known.json");
    let case = &ended.report(1).cases[0];
    assert_eq!(case.failing_run.as_deref(), Some("ranks=2,count=3"));
    let [wrong, first, second] = &case.findings[..] else { panic!("{case}") };
    assert_eq!(wrong.message, "in the receive buffer, word 3 must stay untouched, but was written");
    assert_eq!(
        (&*first.call, first.count, first.bytes, &*first.ranks),
        ("MPI_Bcast", 3, 120, &[0, 1, 2][..])
    );
    assert_eq!(Vec::from_iter(first.stack.iter().map(|it| &it.function)), ["lose", "MPI_Bcast"]);
    let run = &second.note(&Label::Run).unwrap().text;
    assert_eq!((second.bytes, &**run), (35, "ranks=5,count=1,root=3"));

    let wrong_run = "coll/bcast/default --run ranks=2,count=3";
    assert_eq!(check(job, &format!("{wrong_run} --baseline known.json")).status, Some(0));
    assert_eq!(check(job, &format!("{wrong_run} --ignore memory")).status, Some(1));
    // glibc gives 48 bytes for 40.
    assert!(reproduce(job, 3).contains("rank 1 keeps for each cycle: 48 heap bytes"));
}

fn reproduce(job: &Job, ranks: usize) -> String {
    job.succeed("./layered -Werror shown.c -o shown");
    job.run(&format!("env OMPI_MCA_mpi_yield_when_idle=1 mpiexec.MPI -n {ranks} ./shown")).stdout
}

fn slow_leaks_and_those_on_other_paths_are_found(job: &Job) {
    plant(job);
    for (case, run, call, bytes) in [
        ("burst/iallreduce", "ranks=1,count=3,in-place", "MPI_Iallreduce", 12),
        ("coll/gather/default", "ranks=1,count=1", "MPI_Gather", 10),
        ("error/p2p_arguments", "ranks=1,rank", "MPI_Send", 16),
    ] {
        let finding = found(job, case, run);
        assert_eq!((&*finding.call, finding.bytes), (call, bytes), "{case}");
    }
}

fn a_cache_hides_no_leak_of_the_same_line(job: &Job) {
    job.copy("evictions.c");
    let wrapper = format!("env LC_ALL=C mpicc.{} -g {}", job.mpi, job.path("evictions.c").display());
    let mut check = job.command("smpi leakcheck --mpiexec mpiexec.MPI info/entries --run ranks=1 --mpicc");
    let ended = check.arg(wrapper).output().unwrap();
    let text = String::from_utf8_lossy(&ended.stdout);
    assert!(ended.status.code() == Some(1) && text.contains("evictions.c:15"), "{ended:?}");
}

fn a_life_cycle_has_a_reproducer_and_can_be_suppressed(job: &Job) {
    plant(job);
    let run = "p2p/cancel --run ranks=1,irecv,small";
    let ended = check(job, &format!("{run} --reproducer shown.c --write-suppressions known.toml"));
    assert_eq!(only(&ended.report(1).cases[0]).0.call, "MPI_Cancel");
    assert!(reproduce(job, 1).contains("rank 0 keeps for each cycle: 32 heap bytes"));
    assert_eq!(check(job, &format!("{run} --suppressions known.toml")).status, Some(0));
}

fn a_hang_is_a_finding_of_its_own_case(job: &Job) {
    plant(job);
    let ended = check(job, "info/ --run ranks=1 --timeout 2");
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
    let run = "coll/bcast/scatter_rdb_allgather --run ranks=4,count=3,root=3,holes";
    let ended = job.run(&format!("smpi leakcheck --json report.json --mpiexec smpirun {run}"));
    let leak = ended.report(1).cases[0].findings.iter().find(|it| it.check == Check::Growth);
    assert_eq!(leak.map(|it| &*it.call), Some("MPI_Bcast"), "{}", ended.stdout);
}
