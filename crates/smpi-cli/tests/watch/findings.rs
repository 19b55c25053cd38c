//! What is found in programs that run to their end. Their sources mark it with `LEAK` and `GROWTH`.

use smpi_core::{Check, Kind};

use crate::job::{Ended, Job};
use crate::{PYTHON, Test, tests};

pub const TESTS: &[Test] = tests![
    every_kind_of_leak_is_found_with_its_line_and_count,
    equal_handles_are_told_apart,
    only_piles_that_keep_rising_are_growth,
    the_heap_of_runtimes_and_forked_children_is_left_out needs "g++",
    threads_lose_no_count,
    the_callers_of_a_wrapper_are_told_apart,
    a_library_without_sources_is_one_finding_under_its_name,
    without_debug_information_the_function_and_the_cure_are_named,
    fortran_leaks_are_found_through_both_modules needs "gfortran",
    fortran_allocatables_are_kept_and_a_pointer_is_lost needs "gfortran",
    the_threads_of_a_parallel_region_share_one_finding,
    a_handler_that_exits_does_not_hang,
];
/// Those that depend on the binary interface.
pub const ON_EVERY_MPI: &[Test] = tests![
    every_kind_of_leak_is_found_with_its_line_and_count,
    equal_handles_are_told_apart,
    only_piles_that_keep_rising_are_growth,
];
pub const IN_PYTHON: &[Test] = tests![a_python_leak_has_the_line_of_its_script needs "mpi4py"];

#[track_caller]
pub fn assert_exact(job: &Job, source: &str, ended: &Ended) {
    let mut expected = [job.marked(source, " LEAK "), job.marked(source, " GROWTH ")].concat();
    let mut found = Vec::new();
    for finding in &ended.report(1).findings {
        assert!(finding.place.file.ends_with(source) && finding.ranks == [0, 1], "{}", ended.stderr);
        let count =
            if finding.check == Check::Growth { String::new() } else { format!(" x{}", finding.count) };
        found.push((finding.place.line, format!("{}{count}", finding.kind)));
    }
    expected.sort();
    found.sort();
    assert_eq!(found, expected, "{}", ended.stderr);
}

fn every_kind_of_leak_is_found_with_its_line_and_count(job: &Job) {
    let ended = job.build("every_kind.c").watch("./app");
    assert_exact(job, "every_kind.c", &ended);
    for line in ["source  MPI_Op_create(add, 1, &op);", "help  call MPI_Op_free", "never freed, 200 bytes"] {
        assert!(ended.stderr.contains(line), "{}", ended.stderr);
    }
}

fn equal_handles_are_told_apart(job: &Job) {
    assert_exact(job, "equal_handles.c", &job.build("equal_handles.c").watch("./app"));
}

fn only_piles_that_keep_rising_are_growth(job: &Job) {
    let ended = job.build("growth.c").watch("./app");
    assert_exact(job, "growth.c", &ended);
    let history = ended
        .report(1)
        .findings
        .iter()
        .find(|it| it.kind == Kind::Request)
        .unwrap()
        .history
        .as_ref()
        .unwrap();
    assert_eq!((history.steps_per_point, &history.live), (1, &Vec::from_iter(1..=60)));
}

fn the_heap_of_runtimes_and_forked_children_is_left_out(job: &Job) {
    job.copy("heap.cpp").succeed("mpicxx.MPI -g -O2 -pthread heap.cpp -o app");
    let ended = job.watch("./app");
    assert_exact(job, "heap.cpp", &ended);
    let blocks: Vec<_> = ended.report(1).findings.iter().map(|it| (&*it.call, it.bytes)).collect();
    assert_eq!(blocks, [("realloc", 2000), ("new", 48)]);
    assert_eq!(ended.stdout, "0\n0\n");
}

fn threads_lose_no_count(job: &Job) {
    assert_exact(job, "threads.c", &job.build("threads.c").watch("./app"));
}

fn the_callers_of_a_wrapper_are_told_apart(job: &Job) {
    for flags in ["-O0", "-O2"] {
        job.copy("wrappers.c").succeed(&format!("mpicc.MPI -g {flags} wrappers.c -o app"));
        let ended = job.watch("./app");
        let mut callers: Vec<_> = ended
            .report(1)
            .findings
            .iter()
            .map(|it| (it.stack.last().unwrap().place.line, it.count))
            .collect();
        callers.sort();
        let expected: Vec<_> =
            job.marked("wrappers.c", "CALLER").iter().map(|(line, _)| (*line, 6)).collect();
        assert_eq!(callers, expected, "{flags}: {}", ended.stderr);
    }
}

fn a_library_without_sources_is_one_finding_under_its_name(job: &Job) {
    job.copy("library.c").succeed("mpicc.MPI -shared -fPIC library.c -o libsolver.so");
    job.copy("library_user.c").succeed("mpicc.MPI -g library_user.c -L. -lsolver -Wl,-rpath,$ORIGIN -o app");
    let ended = job.watch("./app");
    assert_exact(job, "library_user.c", &ended);
    let owner = &ended.report(1).findings[0].stack[0];
    assert!(owner.function == "solver_duplicate" && owner.module.ends_with("/libsolver.so"), "{owner:?}");

    // Outside the project it is a dependency, whose one-time communicators are only remarks.
    let installed = tempfile::TempDir::new().unwrap();
    let folder = installed.path().display();
    job.succeed(&format!("mv libsolver.so {folder}"));
    job.succeed(&format!("mpicc.MPI -g library_user.c -L{folder} -lsolver -Wl,-rpath,{folder} -o app"));
    for (levels, findings) in [(100, 0), (300, 1)] {
        let ended = job.watch(&format!("./app {levels}"));
        assert_eq!(ended.report(findings).findings.len(), findings as usize, "{}", ended.stderr);
    }
}

fn without_debug_information_the_function_and_the_cure_are_named(job: &Job) {
    job.copy("endings.c").succeed("mpicc.MPI endings.c -o app");
    let ended = job.watch("./app 0");
    let [leak] = &ended.report(1).findings[..] else { panic!("{}", ended.stderr) };
    assert_eq!((leak.kind, leak.place.line, &*leak.stack[0].function), (Kind::Info, 0, "main"));
    assert!(ended.stderr.contains("/app)") && ended.stderr.contains("build it with -g"), "{}", ended.stderr);
}

fn fortran_leaks_are_found_through_both_modules(job: &Job) {
    for flags in ["-DMODULE=mpi", "-DMODULE=mpi_f08 -DF08"] {
        job.copy("leaks.F90").succeed(&format!("mpif90.MPI -g {flags} leaks.F90 -o app"));
        assert_exact(job, "leaks.F90", &job.watch("./app"));
    }
}

fn a_python_leak_has_the_line_of_its_script(job: &Job) {
    let ended = job.copy("leaks.py").watch(&format!("{PYTHON} leaks.py"));
    assert_exact(job, "leaks.py", &ended);
    let functions: Vec<_> = ended.report(1).findings[0].stack.iter().map(|frame| &frame.function).collect();
    assert_eq!(functions, ["total", "<module>"]);
}

fn fortran_allocatables_are_kept_and_a_pointer_is_lost(job: &Job) {
    for flags in ["-O0", "-O2"] {
        job.copy("kept.F90").succeed(&format!("mpif90.MPI -g {flags} kept.F90 -o app"));
        assert_exact(job, "kept.F90", &job.watch("./app"));
    }
}

fn the_threads_of_a_parallel_region_share_one_finding(job: &Job) {
    job.copy("region.c").succeed("mpicc.MPI -g -fopenmp region.c -o app");
    assert_exact(job, "region.c", &job.watch("./app"));
}

fn a_handler_that_exits_does_not_hang(job: &Job) {
    let ended =
        job.build("alarm.c").run("timeout 60 smpi watch --json report.json -- mpiexec.MPI -n 3 ./app");
    // The block in hand may have no pointer just then.
    assert_eq!(ended.report(i32::from(ended.status == Some(1))).failure, None);
}
