//! `smpi watch` and `smpi report` under Debian's MPICH and Open MPI. A test is ignored if a tool of its is missing.

mod endings;
mod findings;
mod folders;
mod job;
mod launching;
mod lines;
mod records;
mod simulator;
mod suites;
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
        endings::TESTS,
        folders::TESTS,
        launching::TESTS,
        suites::ON_REAL_MPIS,
    ]
    .concat();
    let mut trials = Vec::new();
    let on_mpich =
        [&on_both, launching::ACROSS_MPIS, simulator::TESTS, verdicts::ONCE, lines::TESTS, records::TESTS]
            .concat();
    let on_open_mpi = [&on_both, findings::IN_PYTHON, lines::IN_PYTHON, suites::ON_OPEN_MPI].concat();
    for (mpi, own) in [("mpich", on_mpich), ("openmpi", on_open_mpi), (SIMULATOR, Vec::new())] {
        for &(name, tools, test) in own.iter().chain(suites::TESTS) {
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
        _ => which::which(tool).is_ok(),
    }
}
