//! The table of calls and the probe's constants, against each MPI's own `mpi.h`.

use std::collections::BTreeMap;
use std::fs;

use smpi_calls::{Role, functions};

use crate::job::Job;
use crate::{Test, tests};

pub const TESTS: &[Test] =
    tests![the_table_agrees_with_the_header, the_probes_constants_agree_with_the_header];

/// These take the address of a handle, and leave the handle as it is.
const READ_THROUGH_POINTERS: [&str; 2] = ["MPI_Cancel", "MPI_Type_commit"];

/// The parameters of each function, as C text.
fn prototypes(job: &Job) -> BTreeMap<String, Vec<String>> {
    let source = "#include <mpi.h>\n#ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n";
    fs::write(job.path("header.c"), source).unwrap();
    job.succeed("mpicc.MPI -E -P header.c -o header.i");
    let text = fs::read_to_string(job.path("header.i")).unwrap();
    let prototype = |statement: &str| {
        statement.match_indices('(').find_map(|(at, _)| {
            let name = statement[..at].trim_end().rsplit([' ', '\n', '*']).next()?;
            let list = statement[at + 1..].split_once(')')?.0;
            let parameters = list.split(',').map(str::trim).filter(|text| !["void", "..."].contains(text));
            let is_function = name.starts_with("MPI_") || name.starts_with("MPIX_");
            is_function.then(|| (name.to_owned(), Vec::from_iter(parameters.map(str::to_owned))))
        })
    };
    text.split(';').filter(|statement| !statement.contains("typedef")).filter_map(prototype).collect()
}

/// The name of a parameter's type, and whether it is passed by address. Any callback is `function`.
fn type_of(parameter: &str) -> (&str, bool) {
    let mut words = parameter.split([' ', '\n', '*']).filter(|word| !["", "const"].contains(word));
    match words.next().unwrap() {
        name if name.contains("_function") => ("function", true),
        "MPI_Fint" => ("int", parameter.contains('*')),
        name => (name, parameter.contains(['*', '['])),
    }
}

fn the_table_agrees_with_the_header(job: &Job) {
    let declared = prototypes(job);
    assert!(declared.len() > 400, "only {} functions were read", declared.len());
    let mut faults = Vec::new();
    for (name, parameters) in &declared {
        let Some(function) = functions().iter().find(|function| function.name == *name) else {
            faults.push(format!("the table lacks {name}({})", parameters.join(", ")));
            continue;
        };
        let prototype = function.prototype("");
        let own = prototype.trim_end_matches(')').split_once('(').unwrap().1.split(", ");
        let own = Vec::from_iter(own.take(function.parameters.len()).map(type_of));
        if own != Vec::from_iter(parameters.iter().map(|text| type_of(text))) {
            faults.push(format!("the table has {prototype}, and the header ({})", parameters.join(", ")));
        }
        for (parameter, text) in function.parameters.iter().zip(parameters) {
            let is_writable = text.contains('*') && !text.contains("const") && !text.contains("void");
            let is_only_read = parameter.role == Role::In && !READ_THROUGH_POINTERS.contains(&&**name);
            if parameter.kind.is_some() && is_writable && is_only_read {
                faults.push(format!("{name} may write the handle `{text}`, which has no role"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn the_probes_constants_agree_with_the_header(job: &Job) {
    let ours = concat!(env!("CARGO_MANIFEST_DIR"), "/../smpi-probe/c/interfaces.h");
    fs::copy(ours, job.path("interfaces.h")).unwrap();
    job.copy("constants.c").succeed("mpicc.MPI constants.c -rdynamic -ldl -o constants");
    job.succeed("./constants");
}
