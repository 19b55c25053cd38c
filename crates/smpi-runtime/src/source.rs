//! The driver's C, with the parts that are written from tables.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

pub(crate) const COMMON: &str = include_str!("../c/common.h");
pub(crate) const CYCLES: &str = include_str!("../c/cycles.c");
pub(crate) const DRIVER_NAME: &str = "driver.c";
const DRIVER: &str = include_str!("../c/driver.c");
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
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Blocking,
    NonBlocking,
    Persistent,
    /// As Open MPI had it before MPI 4.
    PersistentExtension,
}

impl Form {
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

/// `sweep.c`, with its collectives.
pub(crate) fn sweep() -> String {
    let lines = |form: Form, last: &str| {
        let line = |(collective, arguments): &(&str, &str)| {
            let function = form.function(collective);
            format!("        WHEN(\"{function}\") {function}({arguments}comm{last});\n")
        };
        String::from_iter(ARGUMENTS.iter().map(line))
    };
    let all = [
        &lines(Form::Blocking, ""),
        &lines(Form::NonBlocking, ", request"),
        "#if MPI_VERSION >= 4\n",
        &lines(Form::Persistent, ", MPI_INFO_NULL, request"),
        "#elif defined OMPI_HAVE_MPI_EXT_PCOLLREQ\n",
        &lines(Form::PersistentExtension, ", MPI_INFO_NULL, request"),
        "#endif\n",
    ];
    SWEEP.replace(GAP, &all.concat())
}

pub(crate) fn write(folder: &Path) -> io::Result<()> {
    let sweep = sweep();
    let called = BTreeSet::from_iter(CYCLES.lines().chain(sweep.lines()).filter_map(call_in));
    let checked = |call: &&str| {
        format!(
            "#undef {call}\n#define {call}(...) (enter(\"{call}\"), leave(\"{call}\", {call}(__VA_ARGS__)))\n"
        )
    };
    let files = [
        ("common.h", COMMON),
        ("cycles.c", CYCLES),
        (DRIVER_NAME, DRIVER),
        ("sweep.c", &sweep),
        ("checked.h", &String::from_iter(called.iter().map(checked))),
        ("smpi_probe.h", smpi_probe::HEADER),
    ];
    files.into_iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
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
        for choice in sweeps.iter().flat_map(|it| it.plans(Default::default(), 8)).flat_map(|it| it.choices())
        {
            assert!(in_plans.contains(&choice) || SWEEP.contains(&format!("WHEN(\"{choice}\")")), "{choice}");
        }
    }

    #[test]
    fn a_line_has_one_call() {
        for line in CYCLES.lines().chain(sweep().lines()) {
            let rest = call_in(line).and_then(|call| line.split_once(&format!("{call}(")));
            assert_eq!(rest.and_then(|(_, rest)| call_in(rest)), None, "{line}");
        }
    }
}
