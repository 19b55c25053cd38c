//! Finds the compiler wrapper of a program's MPI, and builds the shim with it.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, ReadCache};
use rustc_hash::FxHashSet;

use super::program::{self, Dependency};
use super::{WatchError, wrappers};
use crate::old::cache::Library;
use crate::old::record;

const SOURCES: [(&str, &str); 5] = [
    ("shim.h", include_str!("../../../c/watch/shim.h")),
    ("fortran.c", include_str!("../../../c/watch/fortran.c")),
    ("handles.c", include_str!("../../../c/watch/handles.c")),
    ("life.c", include_str!("../../../c/watch/life.c")),
    ("python.c", include_str!("../../../c/watch/python.c")),
];
const PROBE: &str = "#include <mpi.h>\nint probe(void) { return MPI_Finalize(); }\n";
/// The shim defines every function that it calls, so the linker would see no need for the MPI library.
const KEEP_MPI: &str = "-Wl,--no-as-needed";

/// The path of the shim for `mpi`, or for the first compiler wrapper's MPI if that is not known.
pub(super) fn build(
    mpi: Option<&Dependency>,
    chosen: Option<&Path>,
    launcher: Option<&Path>,
) -> Result<PathBuf, WatchError> {
    let mut tried = Vec::new();
    for compiler in chosen.map_or_else(|| candidates(mpi, launcher), |chosen| vec![chosen.to_owned()]) {
        match mpi_linked_by(&compiler, mpi) {
            Ok(linked) if mpi.is_none_or(|mpi| mpi.name == linked.name) => {
                return build_with(&compiler, mpi.unwrap_or(&linked));
            }
            Ok(linked) => tried.push(format!("{} links {}", compiler.display(), linked.name)),
            Err(WatchError(cause)) => tried.push(cause),
        }
    }
    let wanted = mpi.map_or(String::new(), |mpi| format!(" for {}, which the program uses", mpi.name));
    let tried: String = tried.iter().map(|outcome| format!("\n  {outcome}")).collect();
    Err(WatchError(format!("found no MPI compiler wrapper{wanted}; name one with --mpicc{tried}")))
}

/// Likeliest first: the library's own installation, the launcher's, then the `PATH`.
fn candidates(mpi: Option<&Dependency>, launcher: Option<&Path>) -> Vec<PathBuf> {
    let installed = mpi.and_then(|mpi| Some(mpi.path.parent()?.parent()?.join("bin/mpicc")));
    let twin =
        launcher.map(|it| it.with_file_name("mpicc").with_extension(it.extension().unwrap_or_default()));
    let beside = installed.into_iter().chain(twin).filter(|path| path.is_file());
    beside.chain(["mpicc", "mpicc.mpich", "mpicc.openmpi"].map(PathBuf::from)).collect()
}

fn mpi_linked_by(compiler: &Path, wanted: Option<&Dependency>) -> Result<Dependency, WatchError> {
    let inputs = Vec::from_iter(wanted.map(|mpi| &*mpi.path));
    let sources = &[("probe.c", PROBE)];
    let probe = Library {
        name: "probe.so",
        sources,
        compiler: compiler.as_os_str(),
        arguments: &[KEEP_MPI],
        inputs: &inputs,
    };
    program::mpi_among(program::dependencies(&probe.build()?))
        .ok_or_else(|| WatchError(format!("{} links no shared MPI library", compiler.display())))
}

fn build_with(compiler: &Path, mpi: &Dependency) -> Result<PathBuf, WatchError> {
    let data = ReadCache::new(File::open(&mpi.path)?);
    let library =
        object::File::parse(&data).map_err(|error| WatchError(format!("{}: {error}", mpi.path.display())))?;
    let defined: FxHashSet<_> =
        library.dynamic_symbols().filter(|it| it.is_definition()).filter_map(|it| it.name().ok()).collect();
    if defined.contains("malloc") {
        let advice = "run it with `smpi run`, or build it with a real MPI's compiler wrapper";
        return Err(WatchError(format!("the program is linked to the simulator; {advice}")));
    }
    let wrappers = wrappers::source(|name| defined.contains(name));
    let shim = Library {
        name: "libsmpi-watch.so",
        sources: &[&record::C_SOURCES[..], &SOURCES, &[("wrappers.c", &wrappers)]].concat(),
        compiler: compiler.as_os_str(),
        arguments: &[KEEP_MPI, &format!("-DSMPI_MPI_LIBRARY=\"{}\"", mpi.name)],
        inputs: &[&mpi.path],
    };
    let path = shim.build()?;
    if path.to_string_lossy().contains([' ', ':']) {
        let problem = "LD_PRELOAD cannot hold a path with a space or colon; set SMPI_CACHE to another folder";
        return Err(WatchError(format!("{}: {problem}", path.display())));
    }
    Ok(path)
}
