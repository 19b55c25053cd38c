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
const CLOCK_FUNCTIONS: [&str; 14] = [
    "clock_gettime",
    "gettimeofday",
    "clock_nanosleep",
    "pthread_cond_timedwait",
    "pthread_mutex_timedlock",
    "pthread_mutex_clocklock",
    "pthread_rwlock_timedrdlock",
    "pthread_rwlock_clockrdlock",
    "pthread_rwlock_timedwrlock",
    "pthread_rwlock_clockwrlock",
    "pthread_cond_clockwait",
    "pthread_timedjoin_np",
    "sem_timedwait",
    "sem_clockwait",
];
const WRAPPERS: [(&str, &str); 6] = [
    ("mpicc", "cc"),
    ("mpicxx", "c++"),
    ("mpic++", "c++"),
    ("mpiCC", "c++"),
    ("mpiexec", "run"),
    ("mpirun", "run"),
];
/// The names by which builds ask pkg-config for an MPI. Meson knows only Open MPI's.
const PACKAGE_NAMES: [&str; 7] = ["mpi", "mpi-c", "mpi-cxx", "mpich", "ompi", "ompi-c", "ompi-cxx"];
const HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/mpi.h"));
const FILES: [(&str, &[u8]); 7] = [
    ("include/mpi.h", HEADER.as_bytes()),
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
        let package = package();
        let prefix = cache::folder("mpi", (FILES, smpi, WRAPPERS, PACKAGE_NAMES, &package), |prefix| {
            ["bin", "include", "lib", "lib/pkgconfig"]
                .iter()
                .try_for_each(|name| fs::create_dir(prefix.join(name)))?;
            FILES.iter().try_for_each(|(path, bytes)| fs::write(prefix.join(path), bytes))?;
            let mut names = MPICH_NAMES.iter().chain(&LINKED_NAMES);
            names.try_for_each(|name| symlink(FORWARD, prefix.join("lib").join(name)))?;
            PACKAGE_NAMES
                .iter()
                .try_for_each(|name| fs::write(prefix.join(format!("lib/pkgconfig/{name}.pc")), &package))?;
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

    /// The libraries to preload for `program`. They stand in for its MPI's, whatever its run path says.
    pub(crate) fn preload_for(&self, program: &OsStr) -> OsString {
        let mut known = self.is_for_mpich.borrow_mut();
        let is_for_mpich = known.entry(program.to_owned()).or_insert_with(|| {
            let needed = which::which(program).map(|path| smpi_probe::libraries_of(&path));
            needed.unwrap_or_default().iter().any(|name| MPICH_NAMES.contains(&&**name))
        });
        // Any other program may load Open MPI's library at any time, as an interpreter does.
        let translation: &[&str] = if *is_for_mpich { &[] } else { &TRANSLATION };
        [&[smpi_probe::LIBRARY_NAME], translation, &[FORWARD, STUBS]].concat().join(":").into()
    }

    /// The version of the standard that `mpi.h` gives, such as `5.0`.
    pub fn mpi_version() -> String {
        let defined =
            |name: &str| HEADER.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        format!("{}.{}", defined("#define MPI_VERSION "), defined("#define MPI_SUBVERSION "))
    }

    /// What an MPI program is compiled with.
    pub fn compile_flags(&self) -> Vec<OsString> {
        compile_flags(&self.prefix)
    }

    /// What it is linked with.
    pub fn link_flags(&self) -> Vec<OsString> {
        link_flags(&self.prefix)
    }

    /// The compiler with `arguments`, and with what an MPI program needs besides.
    pub fn compiler(&self, language: Language, arguments: &[OsString]) -> Command {
        let mut command = Command::new(language.compiler());
        // In front, so that the user's own flags win.
        command.args(self.compile_flags()).args(arguments);
        let only_compiles = |word: &OsString| {
            ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"].iter().any(|flag| word == flag)
        };
        if !arguments.iter().any(only_compiles) && arguments != ["-v"] {
            command.args(self.link_flags());
        }
        command
    }
}

fn with_path(flag: &str, path: PathBuf) -> OsString {
    OsString::from_iter([flag.into(), path.into_os_string()])
}

fn compile_flags(prefix: &Path) -> Vec<OsString> {
    // A tail call would hide the line that makes it.
    vec!["-fno-optimize-sibling-calls".into(), "-g".into(), with_path("-I", prefix.join("include"))]
}

fn link_flags(prefix: &Path) -> Vec<OsString> {
    let library =
        [with_path("-L", prefix.join("lib")), with_path("-Wl,-rpath,", prefix.join("lib")), "-lmpi".into()];
    library.into_iter().chain(CLOCK_FUNCTIONS.map(|name| format!("-Wl,--wrap={name}").into())).collect()
}

/// The file for pkg-config.
fn package() -> String {
    let [compile, link] =
        [compile_flags, link_flags].map(|flags| flags(Path::new("${prefix}")).join(OsStr::new(" ")));
    format!(
        "prefix=${{pcfiledir}}/../..\nName: smpi\nDescription: A simulated MPI that checks for leaks\nVersion: {}\n\
         Cflags: {}\nLibs: {}\n",
        Toolchain::mpi_version(),
        compile.display(),
        link.display()
    )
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
