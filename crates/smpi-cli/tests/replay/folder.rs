//! A temporary folder to run `smpi run` in.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const SMPI: &str = env!("CARGO_BIN_EXE_smpi");

/// Four hosts, between which 1000 bytes take [`ONE_MESSAGE_SECONDS`].
pub const PLATFORM: &str = r#"<?xml version="1.0"?>
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-3" speed="1Gf" bw="125MBps" lat="50us"/>
</platform>"#;
pub const ONE_MESSAGE: &str = "0 init\n0 send 1 0 1000\n1 init\n1 recv 0 0 1000\n";
pub const ONE_MESSAGE_SECONDS: f64 = 1e-4 * 1.9503 + 1016.0 / (125e6 * 0.341987);

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// Null if there was none.
    pub report: Value,
}

impl Folder {
    /// With `platform.xml` and the given files.
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        [("platform.xml", PLATFORM)].iter().chain(files).for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.run_through(Command::new(SMPI), arguments)
    }

    pub fn run_through(&self, mut smpi: Command, arguments: &str) -> Ran {
        self.write("report.json", "null");
        smpi.args(["run", "--json", "report.json"]).args(arguments.split_whitespace());
        let output = smpi.current_dir(self.path("")).output().unwrap();
        Ran {
            status: output.status.code().expect("no signal ends it"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
            report: serde_json::from_str(&self.read("report.json")).unwrap(),
        }
    }
}

impl Ran {
    pub fn seconds(&self) -> f64 {
        self.report["simulated_seconds"].as_f64().unwrap_or_else(|| panic!("{self:?}"))
    }

    /// Each as `check kind file:line`.
    pub fn findings(&self) -> Vec<String> {
        let findings = self.report["findings"].as_array().unwrap_or_else(|| panic!("{self:?}"));
        let describe = |found: &Value| {
            format!("{} {} {}:{}", found["check"], found["kind"], found["file"], found["line"])
        };
        findings.iter().map(|found| describe(found).replace('"', "")).collect()
    }

    #[track_caller]
    pub fn assert_clean_in(&self, seconds: f64) {
        assert_eq!((self.status, self.report["verdict"].as_str()), (0, Some("clean")), "{self:?}");
        assert!((self.seconds() - seconds).abs() <= 1e-9 * seconds, "took {}, not {seconds}", self.seconds());
    }

    #[track_caller]
    pub fn assert_refused(&self, message: &str) {
        assert!(self.status == 2 && self.report.is_null() && self.stderr.contains(message), "{self:?}");
    }
}
