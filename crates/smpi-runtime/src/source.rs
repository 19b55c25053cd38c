//! The driver's C, with the parts that are written from tables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use crate::catalogue::{Case, Work};
use crate::cycles;

pub(crate) const COMMON: &str = include_str!("../c/common.h");
pub(crate) const GIVEN: &str = include_str!("../c/given.c");
pub(crate) const DRIVER_NAME: &str = "driver.c";
pub(crate) const CASES_NAME: &str = "cases.c";
const FILES: [(&str, &str); 8] = [
    ("common.h", COMMON),
    ("descriptors.c", include_str!("../c/descriptors.c")),
    (DRIVER_NAME, include_str!("../c/driver.c")),
    ("examine.c", include_str!("../c/examine.c")),
    ("job.c", include_str!("../c/job.c")),
    ("smpi_probe.h", smpi_probe::HEADER),
    ("turns.c", include_str!("../c/turns.c")),
    ("variables.c", include_str!("../c/variables.c")),
];
const SWEEP: &str = include_str!("../c/sweep.c");
const GAP: &str = "        /* A line for each collective goes here. */\n";

/// The arguments of each collective up to its communicator, in the variables of `sweep.c`.
const ARGUMENTS: &[(&str, &str)] = &[
    ("barrier", ""),
    ("bcast", "receive, *out->counts, type, root, "),
    ("reduce", "send, receive, *in->counts, type, op, root, "),
    ("allreduce", "send, receive, *in->counts, type, op, "),
    ("scan", "send, receive, *in->counts, type, op, "),
    ("exscan", "send, receive, *in->counts, type, op, "),
    ("reduce_scatter", "send, receive, in->counts, type, op, "),
    ("reduce_scatter_block", "send, receive, *in->counts, type, op, "),
    ("gather", "send, *in->counts, type, receive, *out->counts, type, root, "),
    ("gatherv", "send, *in->counts, type, receive, out->counts, out->displacements, type, root, "),
    ("scatter", "send, *in->counts, type, receive, *out->counts, type, root, "),
    ("scatterv", "send, in->counts, in->displacements, type, receive, *out->counts, type, root, "),
    ("allgather", "send, *in->counts, type, receive, *out->counts, type, "),
    ("allgatherv", "send, *in->counts, type, receive, out->counts, out->displacements, type, "),
    ("alltoall", "send, *in->counts, type, receive, *out->counts, type, "),
    (
        "alltoallv",
        "send, in->counts, in->displacements, type, receive, out->counts, out->displacements, type, ",
    ),
    (
        "alltoallw",
        "send, in->counts, in->displacements, types, receive, out->counts, out->displacements, types, ",
    ),
];

/// Which of a collective's functions is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    Blocking,
    NonBlocking,
    Persistent,
    /// As Open MPI had it before MPI 4.
    PersistentExtension,
}

impl Form {
    pub(crate) const ALL: [Form; 4] =
        [Form::Blocking, Form::NonBlocking, Form::Persistent, Form::PersistentExtension];

    /// Such as `ibcast`.
    pub(crate) fn name(self, collective: &str) -> String {
        match self {
            Form::Blocking => collective.to_owned(),
            Form::NonBlocking => format!("i{collective}"),
            Form::Persistent | Form::PersistentExtension => format!("{collective}_init"),
        }
    }

    /// Such as `MPI_Ibcast`.
    pub(crate) fn function(self, collective: &str) -> String {
        let prefix = if self == Form::PersistentExtension { "MPIX" } else { "MPI" };
        let name = self.name(collective);
        format!("{prefix}_{}{}", name[..1].to_uppercase(), &name[1..])
    }

    /// What the WHEN lines of `sweep.c` call it.
    pub(crate) fn choice(self) -> &'static str {
        match self {
            Form::Blocking => "blocking",
            Form::NonBlocking => "non-blocking",
            Form::Persistent | Form::PersistentExtension => "persistent",
        }
    }
}

/// `sweep.c`, with these forms of these collectives.
pub(crate) fn sweep(functions: &BTreeSet<(Form, String)>) -> String {
    let line = |(form, collective): &(Form, String)| {
        let (_, arguments) =
            ARGUMENTS.iter().find(|it| it.0 == collective).expect("every collective is listed");
        let last = match form {
            Form::Blocking => "",
            Form::NonBlocking => ", request",
            Form::Persistent | Form::PersistentExtension => ", MPI_INFO_NULL, request",
        };
        let function = form.function(collective);
        format!("        WHEN(\"{function}\") {function}({arguments}comm{last});\n")
    };
    SWEEP.replace(GAP, &String::from_iter(functions.iter().map(line)))
}

/// With only the code that `cases` need, since the library may lack the functions of others.
pub(crate) fn write(folder: &Path, cases: &[Case]) -> io::Result<()> {
    let (mut functions, mut variants) = (BTreeSet::new(), BTreeMap::new());
    for run in cases.iter().flat_map(|case| &case.runs) {
        match &run.work {
            Work::Collective(call) => drop(functions.insert((call.form, call.sweep.name()))),
            Work::LifeCycle(number, variant) => drop(variants.insert(number, variant)),
        }
    }
    let words = variants.values().map(|variant| variant.words).max().unwrap_or(1);
    let mut code = vec![GIVEN.replace("WORDS", &words.to_string()), sweep(&functions)];
    code.extend(
        variants.iter().map(|(number, variant)| cycles::function(&format!("cycle_{number}"), variant)),
    );
    let entries =
        String::from_iter(variants.keys().map(|number| format!("    [{number}] = cycle_{number},\n")));
    let code = format!("{}\nstatic void (*const cycles[])(void) = {{\n{entries}}};\n", code.join("\n"));

    let called = BTreeSet::from_iter(code.lines().filter_map(call_in));
    let checked =
        |call| format!("#undef {call}\n#define {call}(...) CHECKED(\"{call}\", {call}(__VA_ARGS__))\n");
    fs::write(folder.join(CASES_NAME), String::from_iter(called.into_iter().map(checked)) + &code)?;
    FILES.into_iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

/// The MPI function that a line of the driver calls.
pub(crate) fn call_in(line: &str) -> Option<&str> {
    line.match_indices("MPI").find_map(|(start, _)| {
        let rest = &line[start..];
        let (name, after) = rest.split_at(rest.find(|it| !is_in_word(it))?);
        after.starts_with('(').then_some(name)
    })
}

pub(crate) fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_collective_of_the_sweep_has_its_arguments() {
        let swept = BTreeSet::from_iter(smpi_leakcheck::Sweep::all().iter().map(|it| it.name()));
        assert_eq!(swept, ARGUMENTS.iter().map(|it| it.0.to_owned()).collect());
    }

    #[test]
    fn the_driver_knows_every_choice_of_the_sweep() {
        // These change only the arguments and the buffers.
        let in_plans = ["in-place", "null-off-root", "uneven-counts", "scattered", "two-calls"];
        let sweeps = smpi_leakcheck::Sweep::all();
        for choice in
            sweeps.iter().flat_map(|it| it.plans(Default::default(), &[3, 4, 8])).flat_map(|it| it.choices())
        {
            assert!(in_plans.contains(&choice) || SWEEP.contains(&format!("WHEN(\"{choice}\")")), "{choice}");
        }
    }

    #[test]
    fn a_line_has_one_call() {
        for line in SWEEP.lines() {
            let rest = call_in(line).and_then(|call| line.split_once(&format!("{call}(")));
            assert_eq!(rest.and_then(|(_, rest)| call_in(rest)), None, "{line}");
        }
    }
}
