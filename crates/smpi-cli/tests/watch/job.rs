//! Builds programs with a real MPI in a folder of their own, and runs `smpi` there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use smpi_leakcheck::Report;
use smpi_runtime::one_machine::{NO_NETWORK, PERMITS};
use tempfile::TempDir;

use crate::conda;

/// In place of the name of an MPI.
pub const SIMULATOR: &str = "simulator";
pub const SMPI: &str = env!("CARGO_BIN_EXE_smpi");

pub struct Job {
    /// What Debian puts after the names of this MPI's tools.
    pub mpi: &'static str,
    folder: TempDir,
}

/// How a command ended.
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    report: Option<Report>,
}

impl Job {
    pub fn new(mpi: &'static str) -> Job {
        Job { mpi, folder: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The words of `line`, where `smpi` is the binary under test and `.MPI` is this MPI's ending.
    pub fn command(&self, line: &str) -> Command {
        let line = line.replace(".MPI", &format!(".{}", self.mpi));
        let mut words =
            line.split_whitespace().flat_map(|word| conda::expand(if word == "smpi" { SMPI } else { word }));
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .envs([PERMITS, NO_NETWORK].concat());
        command.envs(conda::COMPILERS);
        command.env("SMPI_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command
    }

    pub fn run(&self, line: &str) -> Ended {
        self.ended(self.command(line).output().unwrap())
    }

    /// Takes the report from `report.json`, if the command wrote one.
    pub fn ended(&self, output: Output) -> Ended {
        let json = fs::read(self.path("report.json")).ok();
        let _ = fs::remove_file(self.path("report.json"));
        Ended {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            report: json.map(|json| serde_json::from_slice(&json).unwrap()),
        }
    }

    #[track_caller]
    pub fn succeed(&self, line: &str) {
        let ended = self.run(line);
        assert_eq!(ended.status, Some(0), "`{line}` failed: {}", ended.stderr);
    }

    /// Copies one of the test programs here.
    pub fn copy(&self, name: &str) -> &Job {
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/watch/programs");
        fs::copy(programs.join(name), self.path(name)).unwrap();
        self
    }

    /// Builds `./app` from one of the test programs in C.
    pub fn build(&self, name: &str) -> &Job {
        self.copy(name).succeed(&format!("mpicc.MPI -g -pthread {name} -o app"));
        self
    }

    /// Watches `program` on two ranks.
    pub fn watch(&self, program: &str) -> Ended {
        self.run(&format!("smpi watch --json report.json -- mpiexec.MPI -n 2 {program}"))
    }

    /// The numbers of the lines of `source` that hold `marker`, each with what follows it.
    pub fn marked(&self, source: &str, marker: &str) -> Vec<(u32, String)> {
        let text = fs::read_to_string(self.path(source)).unwrap();
        let rest = |line: &str| Some(line.split_once(marker)?.1.trim_end_matches("*/").trim().to_owned());
        (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, rest(line)?))).collect()
    }
}

impl Ended {
    #[track_caller]
    pub fn report(&self, status: i32) -> &Report {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self.report.as_ref().unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, message: &str) {
        assert!(self.stderr.contains(message), "{}", self.stderr);
        assert!(self.status == Some(2) && self.report.is_none(), "{:?}: {}", self.status, self.stderr);
    }
}
