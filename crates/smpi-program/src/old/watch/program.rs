//! What a program's file says about the MPI that it uses.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Object, ObjectSymbol, ReadCache};

use super::WatchError;
use crate::old::stacks::is_interpreter;

const FIND_MPI4PY: &str = "import importlib.util as u; print(u.find_spec('mpi4py.MPI').origin)";

/// A shared library that the loader would load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Dependency {
    /// The name under which it is asked for, such as `libmpi.so.40`.
    pub(super) name: String,
    pub(super) path: PathBuf,
}

/// The MPI library that `program` loads, or none if that shows only when it runs, as with a shell script.
pub(super) fn mpi_of(program: &Path) -> Result<Option<Dependency>, WatchError> {
    let interpreter =
        if is_interpreter(program) { Some(program.to_owned()) } else { python_named_in(program) };
    if let Some(interpreter) = interpreter {
        return Ok(mpi4py_of(&interpreter).and_then(|module| mpi_among(dependencies(&module))));
    }
    let refuse = |why: &str| Err(WatchError(format!("cannot watch {}: {why}", program.display())));
    let Ok(data) = File::open(program).map(ReadCache::new) else { return refuse("it cannot be read") };
    let Ok(file) = object::File::parse(&data) else { return Ok(None) };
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
    Ok(mpi_among(dependencies))
}

/// Whether `path` is an interpreter, or an executable that loads an MPI.
pub(super) fn is_surely_a_program(path: &Path) -> bool {
    is_interpreter(path) || mpi_among(dependencies(path)).is_some()
}

pub(super) fn mpi_among(dependencies: Vec<Dependency>) -> Option<Dependency> {
    dependencies.into_iter().find(|it| it.name.starts_with("libmpi.so") || it.name.starts_with("libmpich.so"))
}

/// Empty for a file that is not dynamically linked.
pub(super) fn dependencies(path: &Path) -> Vec<Dependency> {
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
pub(super) fn first_line_of_script(path: &Path) -> Option<String> {
    let mut line = String::new();
    BufReader::new(File::open(path).ok()?.take(256)).read_line(&mut line).ok()?;
    line.strip_prefix("#!").map(str::to_owned)
}

fn python_named_in(script: &Path) -> Option<PathBuf> {
    which::which(first_line_of_script(script)?.split_whitespace().find(|word| word.contains("python"))?).ok()
}

fn mpi4py_of(interpreter: &Path) -> Option<PathBuf> {
    interpreter.file_name()?.to_str().filter(|name| name.starts_with("py"))?;
    Some(output_of(interpreter, &["-c".as_ref(), FIND_MPI4PY.as_ref()])?.trim_end().into())
}

fn output_of(program: &Path, arguments: &[&OsStr]) -> Option<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
