//! MPICH 5 and Open MPI 5 from conda-forge, in `MPI_ENVS` or else `~/.cache/mpi-envs`, where `.ci/run` puts them.

use std::env;
use std::path::PathBuf;

/// `abi` is MPICH 5 with the standard ABI.
pub const MPIS: [&str; 3] = ["mpich5", "abi", "openmpi5"];

/// Their wrappers would look for conda's compilers.
pub const COMPILERS: [(&str, &str); 6] = [
    ("MPICH_CC", "gcc"),
    ("MPICH_CXX", "g++"),
    ("MPICH_FC", "gfortran"),
    ("OMPI_CC", "gcc"),
    ("OMPI_CXX", "g++"),
    ("OMPI_FC", "gfortran"),
];

/// The command for a word such as `mpicc.mpich5`. Any other word stands for itself.
pub fn expand(word: &str) -> Vec<String> {
    let Some((tool, mpi)) = word.split_once('.').filter(|(_, mpi)| MPIS.contains(mpi)) else {
        return vec![word.to_owned()];
    };
    let usual = || env::home_dir().unwrap_or_default().join(".cache/mpi-envs");
    let root = env::var_os("MPI_ENVS").map_or_else(usual, PathBuf::from);
    let prefix = root.join(if mpi == "abi" { "mpich5" } else { mpi }).display().to_string();
    let mut words = vec![format!("{prefix}/bin/{tool}")];
    if ["mpicc", "mpicxx", "mpif90"].contains(&tool) {
        words.push(format!("-Wl,-rpath,{prefix}/lib,--allow-shlib-undefined"));
        words.extend((mpi == "abi").then(|| "-mpi-abi".to_owned()));
    }
    words
}
