//! A folder laid out like an installed MPI, and the compiler commands that use it.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use rustc_hash::FxHashMap;
use smpi_probe::cache;

/// The forwarding library's own name, which no other MPI's folder can have.
const FORWARD: &str = "libsmpi_forward.so";
/// The functions that it lacks, for binaries that were linked to a real MPI. Nothing is linked to this one.
const STUBS: &str = "libsmpi_stubs.so";
/// What stands in for Open MPI's library and does the standard ABI's work too, and what only has the latter's name.
const TRANSLATION: [&str; 2] = ["libsmpi_translation.so", "libsmpi_standard.so"];
/// The names under which the forwarding library is loaded. Debian's MPICH has the first, and other builds the second.
const MPICH_NAMES: [&str; 2] = ["libmpich.so.12", "libmpi.so.12"];
/// Those under which it is linked.
const LINKED_NAMES: [&str; 2] = ["libmpi.so", "libmpich.so"];
/// The program's own calls of these go to `c/clocks.c`.
const CLOCK_FUNCTIONS: [&str; 6] = [
    "clock_gettime",
    "gettimeofday",
    "clock_nanosleep",
    "pthread_cond_timedwait",
    "pthread_mutex_timedlock",
    "sem_timedwait",
];
const WRAPPERS: [(&str, &str); 6] = [
    ("mpicc", "cc"),
    ("mpicxx", "c++"),
    ("mpic++", "c++"),
    ("mpiCC", "c++"),
    ("mpiexec", "run"),
    ("mpirun", "run"),
];
/// The names by which builds ask pkg-config for an MPI.
const PACKAGE_NAMES: [&str; 4] = ["mpi", "mpi-c", "mpi-cxx", "mpich"];
const PACKAGE: &str = "prefix=${pcfiledir}/../..
Name: smpi
Description: A simulated MPI that checks for leaks
Version: 5.0
Cflags: -I${prefix}/include -g -fno-optimize-sibling-calls
Libs: -L${prefix}/lib -Wl,-rpath,${prefix}/lib -lmpi
";
const FILES: [(&str, &[u8]); 7] = [
    ("include/mpi.h", include_bytes!(concat!(env!("OUT_DIR"), "/mpi.h"))),
    ("include/smpi_check.h", include_bytes!("../c/smpi_check.h")),
    ("lib/libsmpi_forward.so", include_bytes!(concat!(env!("OUT_DIR"), "/libsmpi_forward.so"))),
    ("lib/libsmpi_stubs.so", include_bytes!(concat!(env!("OUT_DIR"), "/libsmpi_stubs.so"))),
    ("lib/libsmpi_translation.so", include_bytes!(concat!(env!("OUT_DIR"), "/libsmpi_translation.so"))),
    ("lib/libsmpi_standard.so", include_bytes!(concat!(env!("OUT_DIR"), "/libsmpi_standard.so"))),
    ("lib/libsmpi_probe.so", smpi_probe::LIBRARY),
];

/// `mpi.h`, the library that forwards a program's calls to the simulator, and wrappers such as `mpicc`.
#[derive(Clone)]
pub struct Toolchain {
    prefix: PathBuf,
    /// By executable, whether that is linked to MPICH's library, which all its ranks would find out again.
    is_for_mpich: RefCell<FxHashMap<OsString, bool>>,
}

/// The language of a compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// C, with the compiler in `SMPI_CC`, or else `cc`.
    C,
    /// C++, with the compiler in `SMPI_CXX`, or else `c++`.
    Cpp,
}

impl Toolchain {
    /// The toolchain whose wrappers start the executable `smpi`. It is written now unless it is in the cache.
    pub fn prepare(smpi: &Path) -> io::Result<Toolchain> {
        let prefix = cache::folder("mpi", (FILES, smpi, WRAPPERS, PACKAGE), |prefix| {
            ["bin", "include", "lib", "lib/pkgconfig"]
                .iter()
                .try_for_each(|name| fs::create_dir(prefix.join(name)))?;
            FILES.iter().try_for_each(|(path, bytes)| fs::write(prefix.join(path), bytes))?;
            let mut names = MPICH_NAMES.iter().chain(&LINKED_NAMES);
            names.try_for_each(|name| symlink(FORWARD, prefix.join("lib").join(name)))?;
            PACKAGE_NAMES
                .iter()
                .try_for_each(|name| fs::write(prefix.join(format!("lib/pkgconfig/{name}.pc")), PACKAGE))?;
            WRAPPERS
                .iter()
                .try_for_each(|(name, command)| write_wrapper(&prefix.join("bin").join(name), smpi, command))
        })?;
        Ok(Toolchain { prefix, is_for_mpich: RefCell::default() })
    }

    /// The folder that holds `bin`, `include` and `lib`.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// `LD_PRELOAD` for a rank that runs `program`. Our libraries stand in for its MPI's, whatever its run path says.
    pub(crate) fn preload_for(&self, program: &OsStr) -> OsString {
        let mut known = self.is_for_mpich.borrow_mut();
        let is_for_mpich = known.entry(program.to_owned()).or_insert_with(|| {
            let needed = which::which(program).map(|path| smpi_probe::libraries_of(&path));
            needed.unwrap_or_default().iter().any(|name| MPICH_NAMES.contains(&&**name))
        });
        // Any other program may load Open MPI's library at any time, as an interpreter does.
        let translation: &[&str] = if *is_for_mpich { &[] } else { &TRANSLATION };
        let libraries = [&[smpi_probe::LIBRARY_NAME], translation, &[FORWARD, STUBS]].concat();
        smpi_probe::preload(libraries.join(":").into())
    }

    /// The compiler with `arguments`, and with what an MPI program needs besides.
    pub fn compiler(&self, language: Language, arguments: &[OsString]) -> Command {
        let in_prefix = |flag: &str, folder: &str| {
            OsString::from_iter([OsStr::new(flag), self.prefix.join(folder).as_os_str()])
        };
        let mut command = Command::new(language.compiler());
        // In front, so that the user's own flags win. A tail call would hide the line that makes it.
        command.args(["-g", "-fno-optimize-sibling-calls"]).arg(in_prefix("-I", "include")).args(arguments);
        let only_compiles = |word: &OsString| {
            ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"].iter().any(|flag| word == flag)
        };
        if !arguments.iter().any(only_compiles) && arguments != ["-v"] {
            command.args([in_prefix("-L", "lib"), in_prefix("-Wl,-rpath,", "lib")]).arg("-lmpi");
            command.args(CLOCK_FUNCTIONS.map(|name| format!("-Wl,--wrap={name}")));
        }
        command
    }
}

impl Language {
    /// Not `CC`, which a build may well have set to this wrapper.
    fn compiler(self) -> OsString {
        let (variable, usual) = if self == Language::C { ("SMPI_CC", "cc") } else { ("SMPI_CXX", "c++") };
        env::var_os(variable).filter(|name| !name.is_empty()).unwrap_or_else(|| usual.into())
    }
}

fn write_wrapper(path: &Path, smpi: &Path, command: &str) -> io::Result<()> {
    let smpi = shlex::bytes::try_quote(smpi.as_os_str().as_encoded_bytes()).map_err(io::Error::other)?;
    let script = [b"#!/bin/sh\nexec ", &*smpi, b" ", command.as_bytes(), b" \"$@\"\n"].concat();
    io::Write::write_all(
        &mut fs::File::options().write(true).create_new(true).mode(0o755).open(path)?,
        &script,
    )
}
