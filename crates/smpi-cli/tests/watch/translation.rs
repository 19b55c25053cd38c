//! Binaries for Open MPI's interface and for the standard one, on the simulator.

use std::collections::BTreeSet;
use std::fs;

use crate::findings::assert_exact;
use crate::job::Job;
use crate::verdicts::assert_same_when_simulated;
use crate::{PYTHON, Test, tests};

pub const TESTS: &[Test] = tests![
    the_translated_constants_agree_with_the_header,
    every_sort_of_value_is_translated,
    leaks_are_the_same_when_translated,
    what_the_simulator_lacks_is_refused_by_name,
    a_program_for_two_mpis_is_refused needs "mpicc.mpich",
];
pub const ON_OPEN_MPI: &[Test] = tests![fortran_loads_and_is_refused_by_name needs "gfortran"];
pub const ON_DEBIANS_OPEN_MPI: &[Test] = tests![
    debians_mpi4py_is_simulated_with_its_lines needs "mpi4py",
    the_classes_of_cpp_are_simulated needs "g++",
];

const CONSTANTS: &str = include_str!("../../../smpi-program/build/constants.txt");

fn write_program(job: &Job, name: &str, body: &str) {
    let start = "#include <mpi.h>\n#include <stdio.h>\nint main(void) {\n";
    fs::write(job.path(name), format!("{start}{body}\n}}\n")).unwrap();
}

fn the_translated_constants_agree_with_the_header(job: &Job) {
    write_program(job, "empty.c", "");
    let header = job.run("mpicc.MPI -E -P -dD empty.c").stdout;
    let defined = header.lines().filter(|line| !line.contains("WAS_REMOVED"));
    let words =
        BTreeSet::from_iter(defined.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_')));
    let mut checks = String::new();
    for line in CONSTANTS.lines().filter(|line| !line.starts_with('#')) {
        let [name, in_standard, in_open_mpi] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let (name, value) = (format!("MPI_{name}"), if job.mpi == "abi" { in_standard } else { in_open_mpi });
        if words.contains(&*name) {
            assert_ne!(value, "-", "the header has {name}");
            let address = if value.starts_with("ompi_") { "&" } else { "" };
            checks += &format!("if ((long){name} != (long){address}{value}) puts(\"{name}\");\n");
        }
    }
    // Without one of these a binary would not load.
    let data =
        header.lines().filter_map(|line| line.split_once("PREDEFINED_GLOBAL(")?.1.split_once(", ompi_"));
    for (_, datum) in data {
        let datum = format!(" ompi_{}\n", datum.trim_end_matches([')', ' ']));
        assert!(CONSTANTS.contains(&datum), "the table lacks{datum}");
    }
    assert!(checks.lines().count() > 220, "{checks}");
    write_program(job, "constants.c", &format!("{checks}puts(\"end\");"));
    job.succeed("mpicc.MPI -w constants.c -o constants");
    assert_eq!(job.run("./constants").stdout, "end\n");
}

fn every_sort_of_value_is_translated(job: &Job) {
    job.build("values.c");
    // Open MPI shows that the program expects the right values. Under the standard ABI, MPICH 5.0 gives wrong error
    // codes once a program has its own handler.
    if job.mpi != "abi" {
        job.succeed("mpiexec.MPI -n 3 ./app");
    }
    job.run("smpi run -np 3 --json report.json ./app").report(0).assert_clean();
    job.succeed("mpicc.MPI -w -fPIC values.c -o app");
    job.succeed("smpi run -np 3 ./app");
}

fn leaks_are_the_same_when_translated(job: &Job) {
    assert_same_when_simulated(job, "./app", &job.build("every_kind.c").watch("./app"));
}

fn what_the_simulator_lacks_is_refused_by_name(job: &Job) {
    let mut calls = vec![("MPI_Close_port(\"\")", "MPI_Close_port")];
    calls.extend(
        (job.mpi != "abi").then_some(("MPI_Send(0, 0, MPI_2COMPLEX, 0, 0, MPI_COMM_SELF)", "MPI_2COMPLEX")),
    );
    for (call, said) in calls {
        write_program(job, "lack.c", &format!("MPI_Init(0, 0); {call}; MPI_Finalize();"));
        job.succeed("mpicc.MPI lack.c -o app");
        let ended = job.run("smpi run --json report.json ./app");
        ended.report(3);
        assert!(ended.stderr.contains(&format!("{said} is not supported")), "{}", ended.stderr);
    }
}

fn a_program_for_two_mpis_is_refused(job: &Job) {
    fs::write(job.path("part.c"), "#include <mpi.h>\nvoid part(void) { MPI_Barrier(MPI_COMM_WORLD); }\n")
        .unwrap();
    job.succeed("mpicc.MPI -shared -fPIC part.c -o libpart.so");
    let load = "void *dlopen(const char *, int); dlopen(\"./libpart.so\", 1);";
    for body in [format!("{load} MPI_Init(0, 0);"), format!("MPI_Init(0, 0); {load}")] {
        write_program(job, "mixed.c", &format!("{body} MPI_Finalize();"));
        job.succeed("mpicc.mpich mixed.c -ldl -o app");
        let ended = job.run("smpi run ./app");
        assert!(ended.stderr.contains("mixes two MPIs: ./libpart.so needs libmpi"), "{}", ended.stderr);
        assert_ne!(ended.status, Some(0));
    }
}

fn fortran_loads_and_is_refused_by_name(job: &Job) {
    job.copy("leaks.F90").succeed("mpif90.MPI -DMODULE=mpi leaks.F90 -o app");
    let ended = job.run("env LD_BIND_NOW=1 smpi run -np 2 ./app");
    assert!(ended.stderr.contains("Fortran that is built for Open MPI is not supported"), "{}", ended.stderr);
    assert_ne!(ended.status, Some(0));
}

fn debians_mpi4py_is_simulated_with_its_lines(job: &Job) {
    let ended = job.copy("leaks.py").run(&format!("smpi run -np 2 --json report.json {PYTHON} leaks.py"));
    assert_exact(job, "leaks.py", &ended);
}

fn the_classes_of_cpp_are_simulated(job: &Job) {
    let body = "MPI::Init();\nint one = 1, sum;\n\
                MPI::COMM_WORLD.Dup().Allreduce(&one, &sum, 1, MPI::INT, MPI::SUM);\n\
                printf(\"%d\\n\", sum);\nMPI::Finalize();";
    write_program(job, "classes.cpp", body);
    job.succeed("mpicxx.MPI -g classes.cpp -o app");
    let ended = job.run("env LD_BIND_NOW=1 smpi run -np 2 --json report.json ./app");
    assert_eq!(ended.stdout, "2\n2\n");
    assert_eq!(Vec::from_iter(ended.report(1).findings.iter().map(|it| (it.place.line, it.count))), [(6, 2)]);
}
