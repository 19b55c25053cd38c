//! Who a rank is and how it was started, which tells its job from others.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::Record;
use crate::layout::{About, Fact, Layer, Sort};

/// What a record says apart from its stacks and counts. It is much quicker to read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// Its rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The size of that.
    pub size: u32,
    /// How it was started.
    pub start: Start,
    /// The executable and libraries that its stacks pass through, without an interpreter or a language's runtime.
    pub modules: Vec<PathBuf>,
}

/// What a rank knows of its start. A record of the first version knows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Start {
    /// Equal on the ranks of a job, and on no others that run at that time. Empty under an unknown launcher.
    pub job: Vec<OsString>,
    /// The name of its test, or nothing.
    pub test: OsString,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The working folder.
    pub folder: PathBuf,
    /// The launchers among its ancestors, nearest first, as the probe names processes.
    pub launchers: Vec<OsString>,
    /// How many processes the launcher says that it started, or 0.
    pub launched: u64,
    /// Whether `MPI_Comm_spawn` started it.
    pub is_spawned: bool,
    /// The end of its `MPI_Init`, in nanoseconds on its node's clock.
    pub time: u64,
}

impl Outline {
    /// As [`Record::read`].
    pub fn read(path: &Path) -> io::Result<Outline> {
        let record = Record::read_sorts(path, &[Sort::Module, Sort::Fact])?;
        let modules =
            record.modules.iter().filter(|it| matches!(it.layer, Layer::Executable | Layer::Library));
        let modules = modules.map(|module| module.path.clone()).collect();
        Ok(Outline { rank: record.rank(), size: record.size(), start: record.start, modules })
    }
}

impl Start {
    pub(super) fn add(&mut self, Fact { about, number }: Fact, text: OsString) {
        match about {
            About::Job => self.job.push(text),
            About::Test => self.test = text,
            About::Argument => self.command.push(text),
            About::Folder => self.folder = text.into(),
            About::Launcher => self.launchers.push(text),
            About::Launched => self.launched = number,
            About::Spawned => self.is_spawned = number != 0,
            About::Time => self.time = number,
        }
    }
}
