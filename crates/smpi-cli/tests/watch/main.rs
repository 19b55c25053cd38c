//! `smpi watch` and `smpi report` under Debian's and conda's MPIs. A test is ignored if a tool of its is missing.

mod conda;
mod deadlocks;
mod endings;
mod findings;
mod folders;
mod headers;
mod interfaces;
mod job;
mod launching;
mod lines;
mod records;
mod runtimes;
mod simulator;
mod suites;
mod sweeps;
mod translation;
mod verdicts;

use std::process::Command;

use libtest_mimic::{Arguments, Trial};

use crate::job::{Job, SIMULATOR};

/// Debian's own Python, which has its mpi4py and is on Open MPI.
const PYTHON: &str = "/usr/bin/python3";

/// A name, the tools needed besides the MPI's C compiler and launcher, and the test.
type Test = (&'static str, &'static [&'static str], fn(&Job));

/// Names each test after its function.
macro_rules! tests {
    ($($test:ident $(needs $tools:expr)?),* $(,)?) => {
        &[$((stringify!($test), &[$($tools)?], $test)),*]
    };
}
use tests;

fn main() {
    let on_both = [
        findings::TESTS,
        verdicts::TESTS,
        sweeps::TESTS,
        deadlocks::TESTS,
        endings::TESTS,
        folders::TESTS,
        launching::TESTS,
        runtimes::TESTS,
        suites::ON_REAL_MPIS,
    ]
    .concat();
    let mut trials = Vec::new();
    let on_mpich = [
        &on_both,
        launching::ACROSS_MPIS,
        simulator::TESTS,
        verdicts::ONCE,
        deadlocks::ONCE,
        sweeps::SIMULATED,
        suites::ONCE,
        lines::TESTS,
        records::TESTS,
    ]
    .concat();
    let on_open_mpi =
        [&on_both, findings::IN_PYTHON, lines::IN_PYTHON, runtimes::ON_OPEN_MPI, suites::ON_OPEN_MPI]
            .concat();
    let on_all = [headers::TESTS, interfaces::TESTS].concat();
    let on_latest = [&on_all, findings::ON_EVERY_MPI, interfaces::WITH_SESSIONS].concat();
    let (fortran, python) = (interfaces::WITH_FORTRAN, interfaces::WITH_OWN_PYTHON);
    let translated = [translation::TESTS, translation::ON_OPEN_MPI].concat();
    let simulated =
        [interfaces::CALLS_SIMULATED, interfaces::ON_MPICH_5, interfaces::SCRIPT_SIMULATED].concat();
    let mpis: [(&str, &[&[Test]]); 6] = [
        ("mpich", &[&on_all, &on_mpich, suites::TESTS, fortran, interfaces::ON_MPICH]),
        (
            "openmpi",
            &[&on_all, &on_open_mpi, suites::TESTS, fortran, &translated, translation::ON_DEBIANS_OPEN_MPI],
        ),
        (SIMULATOR, &[suites::TESTS]),
        ("mpich5", &[&on_latest, interfaces::WITH_MPI_5, &simulated, fortran, python]),
        ("abi", &[&on_latest, interfaces::WITH_MPI_5, translation::TESTS, interfaces::CALLS_SIMULATED]),
        ("openmpi5", &[&on_latest, fortran, python, &translated, interfaces::SCRIPT_SIMULATED]),
    ];
    for (mpi, own) in mpis {
        for (name, tools, test) in own.concat() {
            let (compiler, launcher) = (format!("mpicc.{mpi}"), format!("mpiexec.{mpi}"));
            let of_mpi = [&*compiler, &launcher].into_iter().filter(|_| mpi != SIMULATOR);
            let missing = of_mpi.chain(tools.iter().copied()).find(|tool| !has(tool));
            let reason = missing.map_or(String::new(), |tool| format!(" (needs {tool})"));
            let trial = Trial::test(format!("{mpi}::{name}{reason}"), move || {
                test(&Job::new(mpi));
                Ok(())
            });
            trials.push(trial.with_ignored_flag(missing.is_some()));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn has(tool: &str) -> bool {
    match tool {
        "mpi4py" => {
            Command::new(PYTHON).args(["-c", "import mpi4py"]).output().is_ok_and(|it| it.status.success())
        }
        // For a library that it does not find, the compiler gives the bare name back.
        _ if tool.starts_with("lib") => {
            let asked = Command::new("cc").arg(format!("-print-file-name={tool}")).output();
            asked.is_ok_and(|it| it.stdout.starts_with(b"/"))
        }
        _ => which::which(&conda::expand(tool)[0]).is_ok(),
    }
}
