//! Finds the launcher and the programs in a command line, without knowing any launcher's options.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::{WatchError, program};

const LAUNCHERS: &[&str] =
    &["mpiexec", "mpirun", "orterun", "prterun", "srun", "aprun", "jsrun", "lrun", "ibrun", "flux"];
/// Options after which a relative program is found in another folder.
const FOLDER_OPTIONS: &[&str] = &["-wdir", "--wdir", "-wd", "--wd", "-path", "--path", "--chdir", "-D"];

/// A word of the line that names an executable.
#[derive(Clone, Debug)]
pub(crate) struct Word {
    pub(crate) index: usize,
    pub(crate) path: PathBuf,
}

/// What some ranks run.
#[derive(Debug)]
pub(crate) struct Program {
    /// The file that says which MPI they use.
    pub(crate) path: PathBuf,
    /// Where preloading starts: at that file, or at a script before it, whose arguments must stay as they are.
    pub(crate) start: Word,
}

#[derive(Debug)]
pub(crate) struct Line {
    pub(crate) launcher: Option<Word>,
    /// One for each part of `a : b`.
    pub(crate) programs: Vec<Program>,
}

impl Line {
    pub(crate) fn parse(words: &[OsString]) -> Result<Line, WatchError> {
        let Some(first) = words.first() else {
            return Err(WatchError("there is no command to watch".into()));
        };
        if executables(words, 0..1).next().is_none() {
            return Err(WatchError(format!("cannot find the program `{}`", first.display())));
        }
        // Words after the program are its own, whatever they look like.
        let is_either = |word: &Word| is_launcher(&word.path) || program::is_surely_a_program(&word.path);
        let launcher =
            executables(words, 0..words.len()).find(is_either).filter(|word| is_launcher(&word.path));
        let Some(mut start) = launcher.as_ref().map(|launcher| launcher.index + 1) else {
            return Ok(Line { launcher, programs: vec![program_in(words, 0..words.len())?] });
        };
        let mut programs = Vec::new();
        for part in words[start..].split(|word| word == ":") {
            programs.push(program_in(words, start..start + part.len())?);
            start += part.len() + 1;
        }
        Ok(Line { launcher, programs })
    }
}

fn program_in(words: &[OsString], part: Range<usize>) -> Result<Program, WatchError> {
    let candidates: Vec<_> = executables(words, part.clone()).collect();
    // An option's value may happen to name a command too.
    let stands_alone = |word: &&Word| !words[..word.index].last().is_some_and(is_option);
    let sure = candidates.iter().find(|word| program::is_surely_a_program(&word.path));
    // Otherwise it is a script, or a program that loads its MPI later.
    let Some(chosen) = sure.or(candidates.iter().find(stands_alone)).or(candidates.last()) else {
        let line = words[part].join(" ".as_ref());
        return Err(WatchError(format!("cannot find a program to watch in `{}`", line.display())));
    };
    let mut earlier = candidates.iter().filter(stands_alone).filter(|word| word.index < chosen.index);
    let start = earlier.find(|word| program::first_line_of_script(&word.path).is_some()).unwrap_or(chosen);
    Ok(Program { path: chosen.path.clone(), start: start.clone() })
}

fn is_option(word: &OsString) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

fn is_launcher(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    LAUNCHERS.contains(&name.split(['.', '_']).next().unwrap_or_default())
}

/// A launcher also looks in the working folder for a bare name.
fn executables(words: &[OsString], range: Range<usize>) -> impl Iterator<Item = Word> {
    range.filter_map(|index| {
        let named =
            words[..index].windows(2).filter(|pair| FOLDER_OPTIONS.iter().any(|option| pair[0] == *option));
        let mut folders = named.map(|pair| Path::new(&pair[1])).rev().chain([Path::new(".")]);
        let word = Some(&words[index]).filter(|word| !is_option(word))?;
        let path = folders.find_map(|folder| which::which(Path::new(".").join(folder).join(word)).ok());
        Some(Word { index, path: which::which(word).ok().or(path)? })
    })
}
