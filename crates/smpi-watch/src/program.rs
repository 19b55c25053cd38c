//! What a program's file says about whether the probe can see its MPI calls.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection, ObjectSymbol, ReadCache};

use crate::WatchError;

pub(crate) const SANITIZED: &str = "a sanitizer owns its heap; build it without -fsanitize";
const STATIC: &str = "it is statically linked; link it to MPI's shared library";

/// An executable that a word of a command names.
pub(crate) struct Program {
    /// Whether it starts an MPI itself, rather than through a library or not at all.
    pub(crate) uses_mpi: bool,
    /// Why it cannot be watched.
    pub(crate) obstacle: Option<&'static str>,
}

impl Program {
    /// `None` if `word` names no executable for a process in `folder`, or a script.
    pub(crate) fn named(word: &OsStr, folder: &Path) -> Option<Program> {
        let data = ReadCache::new(File::open(find(word, folder)?).ok()?);
        let file = object::File::parse(&data).ok()?;
        // Reading all names at once is far quicker than asking each symbol for its own.
        let tables = [".dynstr", ".strtab"].iter().filter_map(|name| file.section_by_name(name)?.data().ok());
        let (mut uses_mpi, mut is_sanitized, mut names_profiling) = (false, false, false);
        for name in tables.flat_map(|table| table.split(|&byte| byte == 0)).flat_map(str::from_utf8) {
            uses_mpi |= starts_mpi(name);
            is_sanitized |= ["__asan_init", "__tsan_init", "__lsan_init", "__msan_init"].contains(&name);
            names_profiling |= name == "PMPI_Init";
        }
        let mut definitions =
            file.dynamic_symbols().chain(file.symbols()).filter(ObjectSymbol::is_definition);
        let is_static = file.section_by_name(".interp").is_none()
            || names_profiling && definitions.any(|symbol| symbol.name() == Ok("PMPI_Init"));
        let obstacle = if is_static { Some(STATIC) } else { is_sanitized.then_some(SANITIZED) };
        Some(Program { uses_mpi, obstacle })
    }
}

/// In C or in any of Fortran's spellings.
fn starts_mpi(symbol: &str) -> bool {
    let stem = symbol.trim_end_matches('_').trim_end_matches("_f08");
    ["MPI_Init", "MPI_Init_thread", "PMPI_Init"].iter().any(|name| stem.eq_ignore_ascii_case(name))
}

/// Refuses a command that names MPI programs, if none of them can be watched.
pub(crate) fn check(command: &[OsString]) -> Result<(), WatchError> {
    let mut refusal = None;
    for word in command {
        match Program::named(word, Path::new(".")).filter(|program| program.uses_mpi) {
            Some(Program { obstacle: None, .. }) => return Ok(()),
            Some(Program { obstacle: Some(why), .. }) => refusal = Some(cannot_watch(word, why)),
            None => {}
        }
    }
    refusal.map_or(Ok(()), |refusal| Err(WatchError(refusal)))
}

pub(crate) fn cannot_watch(word: &OsStr, why: &str) -> String {
    format!("cannot watch {}: {why}", word.display())
}

/// A launcher also looks in the working folder for a bare name.
pub(crate) fn find(word: &OsStr, folder: &Path) -> Option<PathBuf> {
    let is_bare = !word.as_encoded_bytes().contains(&b'/');
    let on_path = if is_bare { which::which(word).ok() } else { None };
    on_path.or_else(|| which::which(Path::new(".").join(folder).join(word)).ok())
}
