//! `smpi cc`, `smpi c++` and `smpi prefix`.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, parent_id};
use std::process::ExitCode;
use std::{env, fs, io, iter};

use anyhow::{Context, Result};
use smpi_program::{Language, Toolchain};

use crate::output::print_to;

/// What build systems ask a wrapper, in place of running the compiler.
#[derive(Clone, Copy)]
enum Query {
    Command,
    CompileFlags,
    LinkFlags,
    IncludeFolder,
    LibraryFolder,
    Libraries,
    Version,
}

/// MPICH's flags and Open MPI's, which may also have two dashes.
const QUERIES: &[(&[&str], Query)] = &[
    (&["-show", "-showme", "-compile_info", "-compile-info", "-link_info", "-link-info"], Query::Command),
    (&["-showme:compile", "-show-compile-info"], Query::CompileFlags),
    (&["-showme:link", "-show-link-info"], Query::LinkFlags),
    (&["-showme:incdirs"], Query::IncludeFolder),
    (&["-showme:libdirs"], Query::LibraryFolder),
    (&["-showme:libs"], Query::Libraries),
    (&["-showme:version"], Query::Version),
];

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// The compiler's arguments; -show prints the command instead
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn toolchain() -> Result<Toolchain> {
    Ok(Toolchain::prepare(&env::current_exe()?)?)
}

pub fn run(language: Language, Arguments { mut words }: Arguments) -> Result<ExitCode> {
    let query = words.iter().find_map(|word| query_of(word));
    words.retain(|word| query_of(word).is_none());
    let toolchain = toolchain()?;
    let mut command = toolchain.compiler(language, &words);
    let answer = match query {
        None => {
            let error = command.exec();
            return Err(error)
                .with_context(|| format!("cannot run the compiler `{}`", command.get_program().display()));
        }
        Some(Query::Command) => line(iter::once(command.get_program()).chain(command.get_args()))?,
        // CMake keeps no `-g`, but keeps an `-f` flag and reads it as a list.
        Some(Query::CompileFlags) if is_asked_by_cmake() => {
            line(toolchain.compile_flags())?.replacen(" -g ", ";-g ", 1)
        }
        Some(Query::CompileFlags) => line(toolchain.compile_flags())?,
        Some(Query::LinkFlags) => line(toolchain.link_flags())?,
        Some(Query::IncludeFolder) => line([toolchain.prefix().join("include")])?,
        Some(Query::LibraryFolder) => line([toolchain.prefix().join("lib")])?,
        Some(Query::Libraries) => "mpi".to_owned(),
        Some(Query::Version) => format!("MPI {}.0, simulated by smpi", Toolchain::mpi_version()),
    };
    print_to(io::stdout(), &(answer + "\n"))?;
    Ok(ExitCode::SUCCESS)
}

fn query_of(word: &OsStr) -> Option<Query> {
    let word = word.to_str()?;
    let word = if word.starts_with("--showme") { &word[1..] } else { word };
    QUERIES.iter().find(|(flags, _)| flags.contains(&word)).map(|&(_, query)| query)
}

fn is_asked_by_cmake() -> bool {
    let name = fs::read_to_string(format!("/proc/{}/comm", parent_id())).unwrap_or_default();
    ["cmake", "ccmake", "cmake3", "cmake-gui"].contains(&name.trim_end())
}

fn line(words: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
    let words = words.into_iter().map(|word| quoted(&word.as_ref().to_string_lossy()));
    Ok(words.collect::<Result<Vec<_>>>()?.join(" "))
}

pub fn print_prefix() -> Result<ExitCode> {
    print_to(io::stdout(), &format!("{}\n", toolchain()?.prefix().display()))?;
    Ok(ExitCode::SUCCESS)
}

/// Quotes no more than it must, since most of those who read the line only split it at spaces.
fn quoted(word: &str) -> Result<String> {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_+=,./:@".contains(c));
    Ok(if is_plain { word.to_owned() } else { shlex::try_quote(word)?.into_owned() })
}
