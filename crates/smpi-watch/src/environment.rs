//! The variables that put the probe into every rank, on every node.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::{env, fs};

use smpi_probe::{FOLDER_VARIABLE, NO_MISUSE_VARIABLE, SIZE_VARIABLES};

use crate::{Watch, WatchError};

/// Hands `--own` to a simulator, a pattern to a line.
pub(crate) const OWN_VARIABLE: &str = "SMPI_OWN";

/// Open MPI 4's two ways to name what `-x` would. It refuses the list together with a file, or with `-x` itself.
const OPEN_MPI_LIST: &str = "mca_base_env_list";
const OPEN_MPI_FILES: &str = "OMPI_MCA_mca_base_envar_file_prefix";
/// Open MPI 5's patterns for the same, and their default.
const PMIX_PATTERNS: (&str, &str) = ("PMIX_MCA_pmdl_ompi_include_envars", "OMPI_*,OPAL_*");

/// The variables in which batch systems tell how many nodes a job has.
const NODE_COUNTS: &[&str] = &["SLURM_JOB_NUM_NODES", "PBS_NUM_NODES", "FLUX_JOB_NNODES"];
const LOCAL_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/dev/shm", "/run"];

/// What is added to the command's environment.
pub(crate) struct Environment(Vec<(String, OsString)>);

impl Environment {
    pub(crate) fn new(watch: &Watch, folder: &Path, more: Vec<(String, OsString)>) -> Environment {
        // A test may run in another folder.
        let absolute = |pattern: &String| Some(Path::new(pattern).canonicalize().ok()?.to_str()?.to_owned());
        let own = Vec::from_iter(watch.own.iter().cloned().chain(watch.own.iter().filter_map(absolute)));
        let ours = [
            ("LD_PRELOAD".to_owned(), smpi_probe::preload(watch.probe.clone().into())),
            (FOLDER_VARIABLE.to_owned(), folder.into()),
            (OWN_VARIABLE.to_owned(), own.join("\n").into()),
        ];
        let no_misuse = watch.ignores_misuse.then(|| (NO_MISUSE_VARIABLE.to_owned(), "1".into()));
        Environment(ours.into_iter().chain(no_misuse).chain(more).collect())
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Variables that have Open MPI pass ours to other nodes, as Hydra and Slurm do unasked.
    pub(crate) fn for_open_mpi(&self, command: &[OsString]) -> io::Result<Vec<(String, OsString)>> {
        let names = Vec::from_iter(self.variables().map(|(name, _)| name).filter(|&it| it != OWN_VARIABLE));
        let (variable, default) = PMIX_PATTERNS;
        let patterns = env::var(variable).unwrap_or_else(|_| default.to_owned());
        let for_version_5 = (variable.to_owned(), format!("{patterns},{}", names.join(",")).into());
        Ok(for_open_mpi_4(&names, command)?.into_iter().chain([for_version_5]).collect())
    }
}

fn for_open_mpi_4(names: &[&str], command: &[OsString]) -> io::Result<Option<(String, OsString)>> {
    let list_variable = format!("OMPI_MCA_{OPEN_MPI_LIST}");
    if let Some(mut list) = env::var_os(&list_variable) {
        let delimiter = env::var(format!("{list_variable}_delimiter")).unwrap_or_else(|_| ";".to_owned());
        names.iter().for_each(|name| list.push(format!("{delimiter}{name}")));
        return Ok(Some((list_variable, list)));
    }
    if command.iter().any(|word| word == OPEN_MPI_LIST) {
        return Ok(None);
    }
    let lines = String::from_iter(names.iter().map(|name| format!("-x {name}\n")));
    let mut files = OsString::from(cached_file(&lines)?);
    env::var_os(OPEN_MPI_FILES).iter().for_each(|others| files.extend([",".as_ref(), &**others]));
    Ok(Some((OPEN_MPI_FILES.to_owned(), files)))
}

fn cached_file(text: &str) -> io::Result<PathBuf> {
    const NAME: &str = "variables.conf";
    Ok(smpi_probe::cache::folder("open-mpi", text, |folder| fs::write(folder.join(NAME), text))?.join(NAME))
}

/// How many processes a launcher has started along with this one. A shell inside an allocation is no rank.
pub(crate) fn launched_processes() -> u32 {
    if io::stdin().is_terminal() { 0 } else { first_number(SIZE_VARIABLES) }
}

/// Refuses a path that is each node's own, if the batch job has several. `setting` is what moves it.
pub(crate) fn check_shared(path: &Path, setting: &str) -> Result<(), WatchError> {
    let nodes = first_number(NODE_COUNTS);
    match LOCAL_FOLDERS.iter().find(|local| path.starts_with(local)) {
        Some(local) if nodes > 1 => Err(WatchError(format!(
            "this batch job has {nodes} nodes, which do not share {local} and so cannot see {}; \
             give {setting} a folder that they share",
            path.display()
        ))),
        _ => Ok(()),
    }
}

fn first_number(variables: &[&str]) -> u32 {
    variables.iter().find_map(|name| env::var(name).ok()?.parse().ok()).unwrap_or(0)
}
