//! One command of a job, and the environment that its ranks start in.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io, iter};

use crate::Toolchain;

/// A command, and the ranks that run it.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Part {
    /// It has those from this one up to the next part's first.
    pub first_rank: u32,
    /// The executable, then its arguments.
    pub command: Vec<OsString>,
    /// Set besides those that are inherited. Of two with one name, the later counts.
    pub variables: Vec<(OsString, OsString)>,
    /// The working folder, if it is another.
    pub folder: Option<PathBuf>,
}

impl Part {
    /// What starts a rank, with the libraries of `toolchain` in the place of its MPI's.
    pub(crate) fn command(&self, toolchain: &Toolchain) -> io::Result<Command> {
        let (program, arguments) =
            self.command.split_first().ok_or(io::Error::other("no program is named"))?;
        let folder = self.folder.as_deref().map(std::path::absolute).transpose()?;
        // As under mpiexec, a bare name may be a file in the working folder.
        let beside = folder.as_deref().unwrap_or(Path::new(".")).join(program);
        let is_beside = if program.as_encoded_bytes().contains(&b'/') {
            folder.is_some()
        } else {
            beside.is_file() && which::which(program).is_err()
        };
        let program = if is_beside { beside.as_os_str() } else { program };
        let mut command = Command::new(program);
        command.args(arguments).envs(self.variables.iter().cloned());
        if let Some(folder) = &folder {
            command.current_dir(folder).env("PWD", folder);
        }
        let preload = list(toolchain.preload_for(program), self.given("LD_PRELOAD"));
        command.env("LD_PRELOAD", smpi_probe::preload(preload));
        let libraries = toolchain.prefix().join("lib").into();
        for (name, first) in
            [("LD_LIBRARY_PATH", libraries), ("ASAN_OPTIONS", "verify_asan_link_order=0".into())]
        {
            command.env(name, list(first, self.given(name).or_else(|| env::var_os(name))));
        }
        Ok(command)
    }

    fn given(&self, name: &str) -> Option<OsString> {
        self.variables.iter().rfind(|it| it.0 == name).map(|it| it.1.clone())
    }
}

fn list(first: OsString, rest: Option<OsString>) -> OsString {
    Vec::from_iter(iter::once(first).chain(rest.filter(|rest| !rest.is_empty()))).join(OsStr::new(":"))
}
