//! What a program's file says about the libraries that it loads.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Object, ObjectSymbol, ReadCache};

use crate::WatchError;
use smpi_probe::is_interpreter;

/// A shared library that the loader would load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dependency {
    /// The name under which it is asked for, such as `libmpi.so.40`.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
}

/// Refuses a program in which the probe would see nothing, or the wrong thing.
pub(crate) fn check(program: &Path) -> Result<(), WatchError> {
    let refuse = |why: &str| Err(WatchError(format!("cannot watch {}: {why}", program.display())));
    let Ok(data) = File::open(program).map(ReadCache::new) else { return refuse("it cannot be read") };
    let Ok(file) = object::File::parse(&data) else { return Ok(()) };
    let defines = |name| {
        file.symbols().chain(file.dynamic_symbols()).any(|it| it.is_definition() && it.name() == Ok(name))
    };
    if file.section_by_name(".interp").is_none() || defines("PMPI_Init") {
        return refuse("it is statically linked; link it to MPI's shared library");
    }
    let dependencies = dependencies(program);
    if dependencies
        .iter()
        .any(|it| ["libasan.", "libtsan.", "liblsan."].iter().any(|name| it.name.starts_with(name)))
    {
        return refuse("a sanitizer owns its heap; build it without -fsanitize");
    }
    if mpi_among(dependencies).is_some_and(|mpi| is_simulator(&mpi.path)) {
        return refuse(
            "it is linked to the simulator; run it with `smpi run`, or build it with a real MPI's compiler wrapper",
        );
    }
    Ok(())
}

fn is_simulator(library: &Path) -> bool {
    let Ok(data) = File::open(library).map(ReadCache::new) else { return false };
    object::File::parse(&data)
        .is_ok_and(|file| file.dynamic_symbols().any(|it| it.name() == Ok("smpi_simulator")))
}

/// Whether `path` is an interpreter, or an executable that loads an MPI.
pub(crate) fn is_surely_a_program(path: &Path) -> bool {
    is_interpreter(path) || mpi_among(dependencies(path)).is_some()
}

fn mpi_among(dependencies: Vec<Dependency>) -> Option<Dependency> {
    dependencies.into_iter().find(|it| it.name.starts_with("libmpi.so") || it.name.starts_with("libmpich.so"))
}

/// Empty for a file that is not dynamically linked.
pub(crate) fn dependencies(path: &Path) -> Vec<Dependency> {
    let dependency = |line: &str| {
        let (name, rest) = line.trim().split_once(" => ")?;
        Some(Dependency { name: name.to_owned(), path: rest.rsplit_once(" (")?.0.into() })
    };
    output_of("ldd".as_ref(), &[path.as_os_str()])
        .unwrap_or_default()
        .lines()
        .filter_map(dependency)
        .collect()
}

/// What follows `#!`, if the file starts so.
pub(crate) fn first_line_of_script(path: &Path) -> Option<String> {
    let mut line = String::new();
    BufReader::new(File::open(path).ok()?.take(256)).read_line(&mut line).ok()?;
    line.strip_prefix("#!").map(str::to_owned)
}

fn output_of(program: &Path, arguments: &[&OsStr]) -> Option<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
