//! What differs from one MPI to the next: later calls, functions that are absent or unknown, and the bindings.

use std::fs;

use smpi_core::Kind;

use crate::findings::assert_exact;
use crate::job::Job;
use crate::verdicts::assert_same_when_simulated;
use crate::{Test, tests};

pub const TESTS: &[Test] =
    tests![a_function_that_the_mpi_lacks_looks_absent, the_tool_interface_has_handles_too,];
pub const WITH_FORTRAN: &[Test] = tests![fortrans_callbacks_have_handles needs "gfortran"];
pub const WITH_SESSIONS: &[Test] = tests![sessions_need_no_init];
pub const WITH_MPI_5: &[Test] = tests![the_latest_calls_create_and_free, a_session_must_end];
pub const WITH_OWN_PYTHON: &[Test] = tests![a_script_runs_on_its_own_mpi4py];
pub const CALLS_SIMULATED: &[Test] = tests![later_calls_are_the_same_when_simulated];
pub const ON_MPICH_5: &[Test] =
    tests![fortran_is_the_same_when_simulated needs "gfortran", the_simulators_constants_are_the_same];
pub const SCRIPT_SIMULATED: &[Test] = tests![a_script_is_simulated_with_its_lines];
pub const ON_MPICH: &[Test] = tests![an_unknown_function_is_named_and_causes_no_misuse];

fn a_function_that_the_mpi_lacks_looks_absent(job: &Job) {
    job.build("optional.c").succeed("mpicc.MPI -DLIBRARY -shared -fPIC optional.c -o liboptional.so");
    job.succeed("cc -DLOADER optional.c -o loader");
    for program in ["./app", "./loader"] {
        let plain = job.run(&format!("mpiexec.MPI -n 1 {program}")).stdout;
        assert!(plain.contains("MPI_Send 1 1") && plain.contains(" 0 0"), "{plain}");
        assert_eq!(job.run(&format!("smpi watch -- mpiexec.MPI -n 1 {program}")).stdout, plain);
    }
}

fn the_tool_interface_has_handles_too(job: &Job) {
    assert_exact(job, "tools.c", &job.build("tools.c").watch("./app"));
}

fn fortrans_callbacks_have_handles(job: &Job) {
    job.copy("callbacks.F90").succeed("mpif90.MPI -g callbacks.F90 -o app");
    assert_exact(job, "callbacks.F90", &job.watch("./app"));
}

fn sessions_need_no_init(job: &Job) {
    assert_exact(job, "sessions.c", &job.build("sessions.c").watch("./app"));
}

fn a_session_must_end(job: &Job) {
    let ended = job.build("sessions.c").watch("./app with-init");
    let found = Vec::from_iter(ended.report(1).findings.iter().map(|it| (it.kind, it.place.line, it.count)));
    assert_eq!(found, [(Kind::Session, job.marked("sessions.c", "NEVER ENDED")[0].0, 2)]);
}

fn the_latest_calls_create_and_free(job: &Job) {
    assert_exact(job, "later_calls.c", &job.build("later_calls.c").watch("./app"));
}

fn a_script_runs_on_its_own_mpi4py(job: &Job) {
    assert_exact(job, "leaks.py", &job.copy("leaks.py").watch("python.MPI leaks.py"));
}

fn later_calls_are_the_same_when_simulated(job: &Job) {
    for (source, program) in
        [("later_calls.c", "./app"), ("sessions.c", "./app"), ("sessions.c", "./app with-init")]
    {
        assert_same_when_simulated(job, program, &job.build(source).watch(program));
    }
    job.copy("empty_tools.c").succeed("smpi cc empty_tools.c -o app");
    assert_exact(job, "empty_tools.c", &job.run("smpi run -np 2 --json report.json ./app"));
}

fn the_simulators_constants_are_the_same(job: &Job) {
    let include = format!("{}/include", job.run("smpi prefix").stdout.trim_end());
    let header = fs::read_to_string(format!("{include}/mpi.h")).unwrap();
    let constants = header.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(" ("));
    let names = constants.map(|(name, _)| name).filter(|name| !name.contains('('));
    let others = ["sizeof(MPI_Status)", "&((MPI_Status *)0)->MPI_SOURCE", "&((MPI_Status *)0)->MPI_ERROR"];
    let prints = String::from_iter(
        names.chain(others).map(|name| format!("printf(\"{name} %ld\\n\", (long)({name}));\n")),
    );
    let program = format!("#include <mpi.h>\n#include <stdio.h>\nint main(void) {{\n{prints}return 0; }}\n");
    fs::write(job.path("values.c"), program).unwrap();
    let [ours, theirs] = [&*format!("cc -I{include}"), "mpicc.MPI"].map(|compiler| {
        job.succeed(&format!("{compiler} values.c -o app"));
        job.run("./app").stdout
    });
    assert!(ours.contains("MPI_COMM_WORLD 1140850688\n"), "{ours}");
    assert_eq!(ours, theirs);
}

fn fortran_is_the_same_when_simulated(job: &Job) {
    job.copy("callbacks.F90").succeed("mpif90.MPI -g callbacks.F90 -o app");
    assert_same_when_simulated(job, "./app", &job.watch("./app"));
}

fn a_script_is_simulated_with_its_lines(job: &Job) {
    assert_exact(
        job,
        "leaks.py",
        &job.copy("leaks.py").run("smpi run -np 2 --json report.json python.MPI leaks.py"),
    );
}

fn an_unknown_function_is_named_and_causes_no_misuse(job: &Job) {
    job.copy("future_mpi.c")
        .succeed("mpicc.MPI -shared -fPIC future_mpi.c -Wl,--no-as-needed -o libfuture.so");
    job.copy("future_user.c").succeed("mpicc.MPI -g future_user.c -L. -lfuture -Wl,-rpath,$ORIGIN -o app");
    let ended = job.watch("./app");
    let said = "any handles that MPIX_Get_future_info creates or frees, since smpi does not know it";
    assert_eq!(ended.report(0).unchecked, [said]);
    assert!(ended.stderr.contains(said), "{}", ended.stderr);
}
