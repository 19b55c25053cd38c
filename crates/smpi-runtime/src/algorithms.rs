//! A library's own algorithms: how it lists them, and how one is forced.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;

use crate::Result;
use crate::job::{Event, Job, Task};
use crate::library::{Family, Library};

/// One way that a library has of doing a collective.
#[derive(Clone, Debug)]
pub(crate) struct Algorithm {
    pub(crate) name: String,
    /// The control variable that the driver sets for a run, and its value.
    pub(crate) variable: Option<(String, i64)>,
    /// What the job must start with. Algorithms with the same settings share jobs.
    pub(crate) settings: Vec<(String, String)>,
    /// The setting that does at the start what the variable does.
    pub(crate) instead_of_variable: Option<(String, String)>,
}

/// What a library has said of itself.
pub(crate) struct Algorithms<'a> {
    library: &'a Library,
    listing: &'a Job,
    /// See [`string_ends`].
    string_ends: OnceCell<BTreeSet<Vec<u8>>>,
}

impl<'a> Algorithms<'a> {
    pub(crate) fn new(library: &'a Library, listing: &'a Job) -> Algorithms<'a> {
        Algorithms { library, listing, string_ends: OnceCell::new() }
    }

    /// Those of the function `name`, such as `ibcast`. None if the library has some, but cannot tell their names.
    pub(crate) fn of(&self, name: &str, has_choice: bool) -> Result<Option<Vec<Algorithm>>> {
        Ok(match self.library.family {
            Family::OpenMpi => Some(of_open_mpi(self.listing, name)),
            Family::Mpich => of_mpich(self.listing, name, |word| self.longest_known_end(word)),
            // Each question costs a job, and the simulator has a choice where SimGrid has.
            Family::SimGrid if !has_choice => Some(Vec::new()),
            Family::SimGrid => Some(of_simgrid(self.library, name)?),
        })
    }

    /// The length of the longest end of `word` with which a string in the library's file ends.
    fn longest_known_end(&self, word: &str) -> usize {
        let file = || self.listing.all("library").find_map(|it| fs::read(it.text(0)).ok());
        let ends = self.string_ends.get_or_init(|| string_ends(&file().unwrap_or_default()));
        let reversed = Vec::from_iter(word.bytes().rev());
        let shared = |end: &Vec<u8>| end.iter().zip(&reversed).take_while(|(a, b)| a == b).count();
        let before = ends.range::<Vec<u8>, _>(..&reversed).next_back();
        let after = ends.range::<Vec<u8>, _>(&reversed..).next();
        before.into_iter().chain(after).map(shared).max().unwrap_or(0)
    }
}

/// The lower-case word at the end of each string in `file`, backwards.
fn string_ends(file: &[u8]) -> BTreeSet<Vec<u8>> {
    let is_in_name = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    let strings = file.split(|&byte| byte == 0).filter(|string| string.last().is_some_and(is_in_name));
    strings.map(|string| string.iter().rev().copied().take_while(is_in_name).collect()).collect()
}

fn of_open_mpi(listing: &Job, name: &str) -> Vec<Algorithm> {
    let variables = ["tuned", "libnbc"].map(|component| format!("coll_{component}_{name}_algorithm"));
    // The value 0 leaves the choice to the library.
    let values = listing
        .all("value")
        .filter(|it| variables.iter().any(|name| name == it.text(0)) && it.number(1) != 0);
    let algorithm = |value: &Event| {
        let name = value.text(2).replace(' ', "_");
        let mut settings = vec![("OMPI_MCA_coll_tuned_use_dynamic_rules".into(), "1".into())];
        let setting = (format!("OMPI_MCA_{}", value.text(0)), value.text(1).to_owned());
        let is_writable = value.number(3) != 0;
        if !is_writable {
            settings.push(setting);
            return Algorithm { name, variable: None, settings, instead_of_variable: None };
        }
        let variable = Some((value.text(0).to_owned(), value.number(1)));
        Algorithm { name, variable, settings, instead_of_variable: Some(setting) }
    };
    values.map(algorithm).collect()
}

fn of_mpich(listing: &Job, name: &str, name_length: impl Fn(&str) -> usize) -> Option<Vec<Algorithm>> {
    let variable = format!("MPIR_CVAR_{}_INTRA_ALGORITHM", name.to_uppercase());
    let Some(described) = listing.all("variable").find(|it| it.text(0) == variable) else {
        return Some(Vec::new());
    };
    let algorithm = |(value, name): (i64, &str)| Algorithm {
        name: name.to_owned(),
        variable: Some((variable.clone(), value)),
        settings: vec![("MPIR_CVAR_DEVICE_COLLECTIVES".into(), "none".into())],
        instead_of_variable: Some((variable.clone(), name.to_owned())),
    };
    let names = values_in(described.text(1), name_length);
    (!names.is_empty()).then(|| (0..).zip(names).skip(1).map(algorithm).collect())
}

/// MPICH numbers a variable's values in the order of the lines `name - meaning` of its description, from `auto`.
///
/// In 4.0 the lines are joined with nothing between them, so `name_length` has to tell where a name starts.
fn values_in(description: &str, name_length: impl Fn(&str) -> usize) -> Vec<&str> {
    let names: Vec<_> = if description.contains('\r') {
        let names = description.split('\r').filter_map(|line| Some(line.split_once(" -")?.0.trim()));
        names.filter(|name| !name.contains(' ')).collect()
    } else {
        let before_dashes = description.rsplit_once(" - ").map_or("", |it| it.0).split(" - ");
        let words = before_dashes.filter_map(|text| text.split_whitespace().next_back());
        words.map(|word| &word[word.len() - name_length(word)..]).collect()
    };
    if names.first() == Some(&"auto") && !names.contains(&"") { names } else { Vec::new() }
}

/// SimGrid lists them when it is given one that it lacks.
fn of_simgrid(library: &Library, name: &str) -> Result<Vec<Algorithm>> {
    let setting = |algorithm: &str| vec![(format!("smpi/{name}"), algorithm.to_owned())];
    let job = Job::run(
        library,
        &Task { ranks: 1, settings: &setting("none-such"), ..Task::default() },
        &mut |_| (),
    )?;
    let printed = job.printed();
    let list = printed.lines().find_map(|line| line.split_once("Valid algorithms: ")).map_or("", |it| it.1);
    let names = list.trim_end_matches('.').split(", ").filter(|name| !["", "default"].contains(name));
    let algorithm = |name: &str| Algorithm {
        name: name.to_owned(),
        variable: None,
        settings: setting(name),
        instead_of_variable: None,
    };
    Ok(names.map(algorithm).collect())
}
