//! An installed MPI: builds the driver for it, and knows what its launcher needs on one machine.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{env, fs};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

use crate::one_machine::{FOR_DRIVER, PERMITS};
use crate::{Case, Error, Result, source};

/// Goes in front of each rank, so that the launcher is not preloaded.
const PRELOAD: &str = "export LD_PRELOAD=\"$1${LD_PRELOAD:+:$LD_PRELOAD}\"; shift; exec \"$@\"\n";

/// A judge finds the copy of a module under its build id.
const BUILD_ID: &str = "736d706920647269766572";

const PLATFORM: &str = r#"<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-63" speed="1Gf" bw="1GBps" lat="1us"/>
</platform>
"#;

/// The size of the driver's set `known`.
const KNOWN_BYTES: usize = 8 << 18;

/// Whose `mpi.h` the driver was built with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    OpenMpi,
    Mpich,
    SimGrid,
}

/// An MPI, with the driver built for it.
pub struct Library {
    /// How long a job may spin or sleep without finishing a cycle.
    pub patience: Duration,
    pub(crate) family: Family,
    pub(crate) folder: TempDir,
    pub(crate) launcher: Vec<String>,
    pub(crate) wrapper: Vec<String>,
    pub(crate) is_interrupted: Arc<AtomicBool>,
    probe: PathBuf,
}

impl Library {
    /// Both are commands that may have arguments. Without a wrapper, the one beside the launcher is taken.
    pub fn new(launcher: &str, wrapper: Option<&str>) -> Result<Library> {
        let launcher = words_of(launcher, "--mpiexec")?;
        let sets_ranks = |word: &&String| ["-n", "-np", "--n", "--np"].contains(&word.as_str());
        if let Some(word) = launcher.iter().find(sets_ranks) {
            return Err(Error(format!("--mpiexec must not have `{word}`: each run sets its own ranks")));
        }
        let wrapper = match wrapper {
            Some(wrapper) => words_of(wrapper, "--mpicc")?,
            None => vec![wrapper_beside(&launcher[0])?],
        };
        let is_interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&is_interrupted))?;
        }
        let folder = tempfile::Builder::new().prefix("smpi-leakcheck-").tempdir()?;
        if folder.path().to_string_lossy().contains([' ', ':']) {
            return Err(Error(
                "TMPDIR has a space or colon, which launchers split at; set it to another folder".into(),
            ));
        }
        let probe = folder.path().join(smpi_probe::LIBRARY_NAME);
        fs::write(&probe, smpi_probe::LIBRARY)?;
        fs::write(folder.path().join("preload.sh"), PRELOAD)?;
        fs::write(folder.path().join("platform.xml"), PLATFORM)?;
        source::write(folder.path(), &[])?;
        let family = build(&wrapper, folder.path())?;
        Ok(Library {
            patience: Duration::from_secs(10),
            family,
            folder,
            launcher,
            wrapper,
            is_interrupted,
            probe,
        })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Builds the driver again, now with the code of `cases`.
    pub(crate) fn build_for(&mut self, cases: &[Case]) -> Result<()> {
        source::write(self.folder.path(), cases)?;
        fs::write(self.path("known"), vec![0; KNOWN_BYTES])?;
        build(&self.wrapper, self.folder.path()).map(drop)
    }

    /// The launcher line up to the driver's arguments. `settings` are variables, or for SimGrid options.
    pub(crate) fn command(&self, ranks: usize, settings: &[(String, String)]) -> Command {
        let mut command = Command::new(&self.launcher[0]);
        command.args(&self.launcher[1..]);
        let preload = ["/bin/sh".into(), self.path("preload.sh"), self.probe.clone()];
        if self.family == Family::SimGrid {
            if !self.launcher.iter().any(|word| word == "-platform") {
                command.arg("-platform").arg(self.path("platform.xml"));
            }
            command.args(["--cfg=smpi/simulate-computation:no", "--log=root.thres:warning"]);
            command.args(settings.iter().map(|(key, value)| format!("--cfg={key}:{value}")));
            command.arg("-wrapper").arg(preload.map(|it| it.display().to_string()).join(" "));
            command.args(["-np", &ranks.to_string()]);
        } else {
            let defaults =
                if self.family == Family::OpenMpi { [PERMITS, FOR_DRIVER].concat() } else { Vec::new() };
            command.envs(defaults.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
            command.envs(settings.iter().cloned()).args(["-n", &ranks.to_string()]).args(preload);
        }
        command.arg(self.path("driver"));
        command
    }
}

fn words_of(command: &str, flag: &str) -> Result<Vec<String>> {
    let words =
        if Path::new(command).is_file() { Some(vec![command.to_owned()]) } else { shlex::split(command) };
    let words = words.filter(|words| !words.is_empty());
    let words = words.ok_or_else(|| Error(format!("{flag} needs a command, with its quotes closed")))?;
    which::which(&words[0]).map_err(|_| Error(format!("{flag}: cannot find `{}`", words[0])))?;
    Ok(words)
}

/// `mpicc.mpich` for `mpiexec.mpich`, and `smpicc` for `smpirun`.
fn wrapper_beside(launcher: &str) -> Result<String> {
    let path = which::which(launcher).map_err(|error| Error(error.to_string()))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let renamed =
        ["mpiexec", "mpirun"].iter().find(|it| name.contains(*it)).map(|it| name.replacen(it, "mpicc", 1));
    let wrapper = renamed.map(|name| path.with_file_name(name)).filter(|it| it.is_file());
    wrapper.map(|it| it.display().to_string()).ok_or_else(|| {
        Error(format!("there is no compiler wrapper beside `{launcher}`; name its own with --mpicc"))
    })
}

/// The wrapper's command with `words` before its first option, since a library counts only after the source.
pub(crate) fn with_words<'a>(wrapper: &'a [String], words: &[&'a str]) -> Vec<&'a str> {
    let (program, options) =
        wrapper.split_at(wrapper.iter().take_while(|word| !word.starts_with('-')).count().max(1));
    program
        .iter()
        .map(String::as_str)
        .chain(words.iter().copied())
        .chain(options.iter().map(String::as_str))
        .collect()
}

fn build(wrapper: &[String], folder: &Path) -> Result<Family> {
    let driver = folder.join("driver");
    let build_id = format!("-Wl,--build-id=0x{BUILD_ID}");
    let [source, output] =
        [&folder.join(source::DRIVER_NAME), &driver].map(|path| path.display().to_string());
    let compiler = || {
        let words = with_words(wrapper, &["-g", "-O0", "-w", &build_id, &source, "-o", &output]);
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::null());
        command
    };
    let first = compiler().output()?;
    if !first.status.success() {
        // A packaged wrapper may name the compiler that it was built with, which need not be installed.
        let path = which::which(&wrapper[0]).map_err(|error| Error(error.to_string()))?;
        let libraries = path.with_file_name("../lib");
        let mut second = compiler();
        second.envs([("MPICH_CC", "cc"), ("OMPI_CC", "cc")]);
        second.arg(format!("-Wl,--allow-shlib-undefined,-rpath,{}", libraries.display()));
        if !second.output()?.status.success() {
            let printed = String::from_utf8_lossy(&first.stderr);
            return Err(Error(format!(
                "`{}` cannot build the driver:\n{}",
                wrapper.join(" "),
                printed.trim_end()
            )));
        }
    }
    let built = fs::read(&driver).map_err(|_| Error(format!("`{}` has built nothing", wrapper.join(" "))))?;
    fs::write(folder.join(BUILD_ID), &built)?;
    let is_for = |name: &str| {
        let mark = format!("smpi driver for {name}\0");
        built.windows(mark.len()).any(|bytes| bytes == mark.as_bytes())
    };
    let families = [("Open MPI", Family::OpenMpi), ("MPICH", Family::Mpich), ("SimGrid", Family::SimGrid)];
    families.into_iter().find(|(name, _)| is_for(name)).map(|(_, family)| family).ok_or_else(|| {
        Error(format!(
            "`{}` is for none of Open MPI, MPICH, SimGrid and their derivatives",
            wrapper.join(" ")
        ))
    })
}
