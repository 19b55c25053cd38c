//! Reaching the ranks whatever the launcher's line, and refusing what cannot be watched.

use std::fs;

use crate::endings::assert_has_the_leak;
use crate::job::Job;
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![
    a_clean_program_is_silent_and_keeps_its_output,
    the_program_is_found_behind_commands_scripts_and_colons,
    a_missing_static_or_serial_program_is_refused,
    the_probe_reaches_another_node,
];
/// These run under MPICH.
pub const ACROSS_MPIS: &[Test] =
    tests![the_program_decides_on_its_mpi_and_a_wrong_launcher_is_refused needs "mpicc.openmpi"];

/// Written by the shell, because a file that another thread's child still holds open cannot be run.
pub fn write_script(job: &Job, name: &str, line: &str) {
    fs::write(job.path("text"), format!("#!/bin/sh\n{line}\n")).unwrap();
    job.succeed(&format!("install text {name}"));
}

fn a_clean_program_is_silent_and_keeps_its_output(job: &Job) {
    let source = "#include <mpi.h>\n#include <stdio.h>\n\
                  int main(int n, char **words) { MPI_Init(&n, &words); dprintf(1, \"%s\\n\", words[1]); return MPI_Finalize(); }";
    fs::write(job.path("clean.c"), source).unwrap();
    job.succeed("mpicc.MPI clean.c -o app");
    let ended = job.watch("./app $HOME");
    ended.report(0).assert_clean();
    assert_eq!((&*ended.stdout, &*ended.stderr), ("$HOME\n$HOME\n", "smpi: clean\n"));
    let ended = job.run("smpi watch --json - -- mpiexec.MPI -n 2 ./app a");
    assert!(ended.stdout.starts_with('{') && ended.stderr == "a\na\nsmpi: clean\n", "{}", ended.stderr);
}

fn the_program_is_found_behind_commands_scripts_and_colons(job: &Job) {
    write_script(job.build("endings.c"), "named.sh", "./app 0");
    write_script(job, "given.sh", "\"$1\" 0");
    fs::create_dir(job.path("inner")).unwrap();
    job.succeed("cp app inner/other");
    let lines = ["env A=1 ./app 0", "./named.sh", "./given.sh ./app", "-wdir inner ./other 0"];
    for line in lines {
        assert_has_the_leak(job, job.watch(line).report(1));
    }
    let in_parts = "smpi watch --json report.json -- env mpiexec.MPI -n 1 ./app 0 : -n 1 ./app 3";
    assert_has_the_leak(job, job.run(in_parts).report(1));
    fs::write(job.path("parts"), "-n 1 ./app 0\n-n 1 ./app 3\n").unwrap();
    let option = if job.mpi == "mpich" { "-configfile" } else { "--app" };
    let in_file = format!("smpi watch --json report.json -- mpiexec.MPI {option} parts");
    assert_has_the_leak(job, job.run(&in_file).report(1));
}

/// The other node is a second address of the loopback, behind a remote shell that passes on no variable of ours.
fn the_probe_reaches_another_node(job: &Job) {
    let shell = "while [ \"$1\" != 127.0.0.2 ]; do shift; done; shift; touch reached\n\
                 exec env -u LD_PRELOAD -u SMPI_RECORD_FOLDER TMPDIR=\"$PWD\" sh -c \"$*\"";
    write_script(job.build("endings.c"), "rsh", shell);
    let shell = job.path("rsh").display().to_string();
    let hosts = "localhost,127.0.0.2";
    let lines = match job.mpi {
        "mpich" => vec![format!("mpiexec.MPI -launcher rsh -launcher-exec {shell} -hosts {hosts}")],
        _ => {
            let tcp = "--mca btl self,tcp --mca btl_tcp_if_include lo";
            let line = format!("mpiexec.MPI --mca plm_rsh_agent {shell} {tcp} --host {hosts}");
            vec![format!("{line} -x HOME"), format!("OMPI_MCA_mca_base_env_list=HOME {line}")]
        }
    };
    for line in lines {
        let (variable, line) = line.split_at(line.find("mpiexec").unwrap());
        let ended = job.run(&format!("env {variable} smpi watch --json report.json -- {line} -n 2 ./app 0"));
        assert_has_the_leak(job, ended.report(1));
        assert!(ended.report(1).unchecked.is_empty(), "{}", ended.stderr);
        fs::remove_file(job.path("reached")).unwrap();
    }
}

fn a_missing_static_or_serial_program_is_refused(job: &Job) {
    job.watch("./app").assert_refused("no MPI job ran");
    job.run("smpi watch -- no-such-launcher").assert_refused("cannot find the program `no-such-launcher`");
    fs::write(job.path("serial.c"), "int main(void) { return 0; }").unwrap();
    job.succeed("cc -static serial.c -o app");
    job.watch("./app").assert_refused("it is statically linked");
    job.succeed("cc serial.c -o app");
    job.watch("./app").assert_refused("no process got through MPI_Init");
}

fn the_program_decides_on_its_mpi_and_a_wrong_launcher_is_refused(job: &Job) {
    job.build("endings.c");
    job.run("smpi watch --mpicc absent -- mpiexec.mpich -n 2 ./app 0")
        .assert_refused("cannot find the C compiler");
    let named = "smpi watch --json report.json --mpicc mpicc.openmpi -- mpiexec.mpich -n 2 ./app 0";
    assert_has_the_leak(job, job.run(named).report(1));
    job.run("smpi watch -- mpiexec.openmpi -n 2 ./app 0")
        .assert_refused("the launcher belongs to another MPI");
}
