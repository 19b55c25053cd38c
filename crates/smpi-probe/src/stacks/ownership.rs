//! Tells the user's code from that of dependencies, by where its files lie. `docs/verdicts.md` has the rule in words.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

const SYSTEM_FOLDERS: &[&str] = &[
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/include",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/lib",
    "/lib64",
];
const PACKAGE_FOLDERS: &[&str] = &["site-packages", "dist-packages", ".spack", "spack"];
/// Parts of the paths of headers that belong to the compiler or to the MPI, whose code is no library of its own.
const LANGUAGE_HEADERS: &[&str] =
    &["/include/c++/", "/lib/gcc/", "/lib/clang/", "-linux-gnu/c++/", "/bits/", "/mpi/cxx/", "/mpicxx.h"];
/// Without a checkout, a project reaches this many folders up from its main file, and then this many down.
const LEVELS_UP: usize = 2;
const LEVELS_DOWN: usize = 3;

/// Where a program comes from: its executable or script, and the source file of its `main`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Project {
    pub(super) program: PathBuf,
    pub(super) main_source: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct Ownership {
    /// From `--own`.
    patterns: Vec<(WildMatch, Option<PathBuf>)>,
    checkouts: RefCell<FxHashMap<PathBuf, Option<PathBuf>>>,
}

impl Ownership {
    pub(super) fn new(patterns: &[String]) -> Ownership {
        let pattern =
            |text: &String| (WildMatch::new(text.trim_end_matches('/')), Path::new(text).canonicalize().ok());
        Ownership { patterns: patterns.iter().map(pattern).collect(), ..Ownership::default() }
    }

    pub(super) fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Whether a pattern names the file, or a folder that it is in, by name or by path.
    pub(super) fn is_claimed(&self, path: &Path) -> bool {
        let path = plain(path);
        self.patterns.iter().any(|(pattern, existing)| {
            let names = |part: &Path| {
                [part.as_os_str(), part.file_name().unwrap_or_default()]
                    .map(|it| it.to_string_lossy().into_owned())
            };
            existing.as_ref().is_some_and(|existing| path.starts_with(existing))
                || path.ancestors().flat_map(names).any(|name| pattern.matches(&name))
        })
    }

    /// Whether a library, script or source file belongs with the project's own.
    pub(super) fn is_part_of(&self, project: &Project, path: &Path) -> bool {
        let path = plain(path);
        let anchors = [&project.program].into_iter().chain(&project.main_source);
        !is_installed(&path) && anchors.map(|anchor| plain(anchor)).any(|anchor| self.is_near(&anchor, &path))
    }

    /// Whether a source file that was compiled into the user's own module is a dependency's all the same.
    pub(super) fn is_foreign_source(&self, project: &Project, path: &Path) -> bool {
        if project.main_source.as_deref() == Some(path) || self.is_claimed(path) {
            return false;
        }
        // Relative paths, or those of a tree that has moved, say too little.
        let is_placed =
            path.is_absolute() && project.main_source.as_ref().is_some_and(|main| main.is_absolute());
        let is_elsewhere = || {
            let checkout = project.main_source.as_ref().and_then(|main| self.checkout_of(main));
            (checkout.is_some() || plain(path).iter().any(|part| part == "include"))
                && !self.is_part_of(project, path)
        };
        is_installed(&plain(path)) || is_placed && is_elsewhere()
    }

    fn is_near(&self, anchor: &Path, path: &Path) -> bool {
        if let Some(checkout) = self.checkout_of(anchor) {
            return path.starts_with(checkout);
        }
        let is_shared = |folder: &Path| {
            folder.components().count() < 3 || Some(folder) == std::env::home_dir().as_deref()
        };
        let mut folders = anchor.ancestors().skip(1).take(1 + LEVELS_UP).filter(|&folder| !is_shared(folder));
        anchor.parent() == path.parent()
            || folders.any(|folder| {
                path.strip_prefix(folder).is_ok_and(|rest| rest.iter().count() <= 1 + LEVELS_DOWN)
            })
    }

    /// The outermost, so that submodules count with their project. A home folder under git is no project.
    fn checkout_of(&self, file: &Path) -> Option<PathBuf> {
        let find = || {
            let folders = file
                .ancestors()
                .skip(1)
                .take_while(|&folder| Some(folder) != std::env::home_dir().as_deref());
            folders
                .filter(|folder| folder.is_absolute() && folder.join(".git").exists())
                .last()
                .map(Path::to_owned)
        };
        self.checkouts.borrow_mut().entry(file.to_owned()).or_insert_with(find).clone()
    }
}

/// Whether a package manager has put the file there.
pub fn is_installed(path: &Path) -> bool {
    let is_environment = |folder: &Path| folder.join("conda-meta").is_dir() || folder.join("os.py").is_file();
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
        || path.iter().any(|part| PACKAGE_FOLDERS.iter().any(|name| part == *name))
        || path.is_absolute() && path.ancestors().skip(1).any(is_environment)
}

pub(super) fn is_language_header(file: &str) -> bool {
    LANGUAGE_HEADERS.iter().any(|part| file.contains(part))
        && (!file.contains("/bits/") || file.contains("/include/"))
}

/// Without `.` and `..`, which compilers leave in paths.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components().filter(|&part| part != Component::CurDir) {
        if part != Component::ParentDir || !plain.pop() {
            plain.push(part);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    fn project(program: &Path, main: &Path) -> Project {
        Project { program: program.to_owned(), main_source: Some(main.to_owned()) }
    }

    #[test]
    fn a_checkout_is_the_users_apart_from_what_is_installed_in_it() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        ["app/.git", "app/env/conda-meta"]
            .iter()
            .for_each(|folder| std::fs::create_dir_all(at(folder)).unwrap());
        let (ownership, project) = (Ownership::default(), project(&at("app/build/a"), &at("app/tests/a.c")));
        let is_own = |path: &str| ownership.is_part_of(&project, &at(path));
        assert!(is_own("app/build/x/y/z/w/libsolver.so") && is_own("app/build/../src/solver.c"));
        assert!(!is_own("petsc/lib/libpetsc.so") && !is_own("app/env/lib/libhdf5.so"));
        assert!(!is_own("app/.venv/lib/python3.11/site-packages/numpy/core.so"));
        assert!(ownership.is_foreign_source(&project, &at("petsc/src/mal.c")));
    }

    #[test]
    fn without_a_checkout_only_neighbours_are() {
        let project = project(Path::new("/nowhere/me/app/build/a"), Path::new("/nowhere/me/app/src/a.c"));
        let is_own = |path: &str| Ownership::default().is_part_of(&project, Path::new(path));
        assert!(is_own("/nowhere/me/app/lib/libsolver.so"));
        assert!(!is_own("/nowhere/other/lib/libhdf5.so") && !is_own("/usr/lib/libhdf5.so"));
    }

    #[test]
    fn a_pattern_claims_a_file_by_its_name_or_by_a_folder() {
        let ownership = Ownership::new(&["libsolver.so*".to_owned(), "/opt/team/".to_owned()]);
        let is_claimed = |path: &str| ownership.is_claimed(Path::new(path));
        assert!(is_claimed("/usr/lib/libsolver.so.2") && is_claimed("/opt/team/src/a.c"));
        assert!(!is_claimed("/usr/lib/libsolverx.so") && !is_claimed("/opt/teams/a.c"));
    }
}
