//! Tells the program's own modules and files from those that lie under it.

use std::path::Path;

use crate::old::record::{Module, ModuleSort};

/// Whose code a module holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layer {
    Executable,
    /// A library of the program or of its dependencies, or a script.
    Library,
    Interpreter,
    Mpi,
    /// MPI's Fortran, C++ and Python interfaces, which act for the program.
    MpiBinding,
    Libc,
    CppRuntime,
    /// The runtimes of Fortran and OpenMP.
    OtherRuntime,
    Loader,
}

/// How file names start. The first match counts.
const NAMES: &[(Layer, &[&str])] = &[
    (
        Layer::MpiBinding,
        &[
            "libmpichfort.",
            "libmpichcxx.",
            "libmpifort.",
            "libmpicxx.",
            "libmpi_mpifh.",
            "libmpi_usempi",
            "libmpi_cxx.",
        ],
    ),
    (Layer::Mpi, &["libmpi.", "libmpich.", "libopen-pal.", "libopen-rte.", "libpmix.", "libmca_", "mca_"]),
    (Layer::Libc, &["libc.", "libc-", "libm.", "libm-", "libdl.", "libdl-", "libpthread.", "libpthread-"]),
    (Layer::CppRuntime, &["libstdc++.", "libc++.", "libc++abi.", "libgcc_s."]),
    (Layer::OtherRuntime, &["libgfortran.", "libgomp.", "libomp.", "libiomp5."]),
    (Layer::Loader, &["ld-linux", "ld-2."]),
    (Layer::Interpreter, &["libpython"]),
];

impl Layer {
    pub(crate) fn of(module: &Module) -> Layer {
        let name = module.path.file_name().unwrap_or_default().to_string_lossy();
        match module.sort {
            ModuleSort::Executable if is_interpreter(&module.path) => Layer::Interpreter,
            ModuleSort::Executable => Layer::Executable,
            ModuleSort::Script => Layer::Library,
            ModuleSort::Library if module.path.parent().is_some_and(|it| it.ends_with("mpi4py")) => {
                Layer::MpiBinding
            }
            ModuleSort::Library => NAMES
                .iter()
                .find(|(_, starts)| starts.iter().any(|start| name.starts_with(start)))
                .map_or(Layer::Library, |(layer, _)| *layer),
        }
    }

    pub(crate) fn is_program(self) -> bool {
        matches!(self, Layer::Executable | Layer::Library)
    }
}

/// Whether an executable is an interpreter, whose heap says nothing about the program that it runs.
pub(crate) fn is_interpreter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    ["python", "pypy", "perl", "ruby", "julia", "R", "tclsh", "lua"].contains(&unversioned)
}

/// Whether a source file is a header of the compiler or the system, inlined into the program.
pub(super) fn is_system_header(file: &str) -> bool {
    ["/usr/include/", "/usr/lib/"].iter().any(|folder| file.starts_with(folder))
        || ["/include/c++/", "/lib/gcc/", "/lib/clang/"].iter().any(|folder| file.contains(folder))
}
