//! Writes the table of calls as C data, and for each function the two symbols that stand in front of the MPI's.

use std::collections::BTreeSet;

use smpi_calls::{Effect, Function, Kind, Parameter, Role, Shape, Step, functions};

use crate::headers::{constant, enumeration};

/// Finds the parameter that has some meaning for the probe.
type Finder = fn(&Function) -> Option<usize>;

const MEANINGS: &[(&str, Finder)] = &[
    ("Comm", |it| it.position("comm")),
    ("Dest", |it| it.position("dest").filter(|_| has_envelope(it))),
    ("Source", |it| it.position("source").filter(|_| has_envelope(it))),
    ("Probed", |it| it.position("source").filter(|_| it.effect == Some(Effect::Peek))),
    ("SendTag", |it| it.position("sendtag").or(it.position("tag"))),
    ("ReceiveTag", |it| it.position("recvtag").or(it.position("tag"))),
    ("Root", |it| it.position("root").or(it.position("target"))),
    ("Status", |it| it.position("status")),
    ("Statuses", |it| it.position("statuses")),
    ("Flag", |it| it.position("flag").filter(|&at| it.parameters[at].role == Role::Out)),
    ("Index", |it| it.position("index")),
    ("Outcount", |it| it.position("outcount").filter(|&at| it.parameters[at].role == Role::Out)),
    ("Indices", |it| it.position("indices")),
    ("Keyval", |it| it.position("keyval")),
    ("Kept", kept_pointer),
    ("Size", |it| it.position("size")),
    ("Op", |it| it.position("op").filter(|&at| it.parameters[at].shape == Shape::Value)),
    ("Win", |it| it.position("win").filter(|&at| it.parameters[at].shape == Shape::Value)),
    ("LockType", |it| it.position("lock_type")),
    ("Group", |it| it.position("group")),
    ("NewBase", |it| it.position("baseptr")),
    ("Assertions", |it| it.position("assertions")),
    ("Unit", |it| it.position("disp_unit").filter(|&at| it.parameters[at].shape == Shape::Value)),
    ("Displacement", |it| it.position("target").and(it.position("disp"))),
    ("TargetCount", |it| it.position("target_count")),
    ("TargetType", |it| it.position("target").and(it.position("target_type").or(it.position("datatype")))),
    ("Result", |it| it.position("target").and(it.position("result"))),
    ("OldType", |it| it.position("newtype").and(it.position("oldtype"))),
    ("Types", |it| it.position("newtype").and(it.position("types"))),
    ("BlockLengths", |it| it.position("blocklengths")),
    ("ErrorCode", |it| it.position("errorcode")),
];

/// `table.h`.
pub fn header() -> String {
    let variants = |name: &str, first: &[&str], all: &dyn Fn(&Function) -> Vec<String>| {
        let all = BTreeSet::from_iter(functions().iter().flat_map(all));
        enumeration(name, &Vec::from_iter(first.iter().copied().chain(all.iter().map(String::as_str))))
    };
    let named = |variant: &dyn std::fmt::Debug| format!("{variant:?}");
    [
        variants("Step", &["None"], &|it| it.step.iter().map(|step| named(step)).collect()),
        variants("Effect", &["None"], &|it| it.effect.iter().map(|effect| named(effect)).collect()),
        variants("Role", &[], &|it| it.parameters.iter().map(|parameter| named(&parameter.role)).collect()),
        enumeration("Shape", &["Value", "Pointer", "Array"]),
        enumeration("Meaning", &Vec::from_iter(MEANINGS.iter().map(|meaning| meaning.0))),
        format!("#define SMPI_MEANINGS {}\n#define SMPI_FUNCTIONS {}\n", MEANINGS.len(), wrapped().count()),
        format!("#define SMPI_NAMES {}\n", functions().len()),
    ]
    .concat()
}

/// `functions.c`.
pub fn source() -> String {
    let all = Vec::from_iter(wrapped().map(|function| (function, description(function))));
    let row = |(function, text): &(&Function, String)| format!("    {{\"P{}\", {text}}},\n", function.name);
    let descriptions = String::from_iter(all.iter().map(row));
    let symbols = String::from_iter(all.iter().enumerate().map(|(number, (function, text))| {
        let like = all.iter().position(|(other, its)| is_frequent(other) && its == text);
        symbols(number, function, like.filter(|_| is_frequent(function)))
    }));
    let names = BTreeSet::from_iter(functions().iter().map(|function| format!("\"{}\",\n", function.name)));
    let names = String::from_iter(names);
    format!(
        "#include \"calls.h\"\nconst struct smpi_function smpi_functions[] = {{\n{descriptions}}};\n\
         const char *const smpi_names[] = {{\n{names}}};\n{symbols}"
    )
}

fn wrapped() -> impl Iterator<Item = &'static Function> {
    functions().iter().filter(|function| {
        let has_handle = function.parameters.iter().any(|parameter| parameter.kind.is_some());
        // Conversions return no error code.
        function.returns == "int"
            && (has_handle || matches!(function.effect, Some(Effect::Init | Effect::Finalize)))
    })
}

/// Whether a program may make it millions of times a second: a message, a wait, or what the simulator need not answer.
fn is_frequent(function: &Function) -> bool {
    let is_about_requests = function.has(Role::Starts) || function.has(Role::Completes);
    let is_cheap = has_envelope(function) && function.step.is_some() || function.queued_if.is_some();
    (is_about_requests || is_cheap) && !function.is_large && !function.is_extension()
}

/// The fields of `struct smpi_function` after the name.
fn description(function: &Function) -> String {
    let numbered = || function.parameters.iter().enumerate();
    let handles = Vec::from_iter(numbered().filter_map(|(at, parameter)| handle(function, at, parameter)));
    let is_callback = |(_, parameter): &(usize, &Parameter)| parameter.c_type.contains("_function");
    let callbacks: u16 = numbered().filter(is_callback).map(|(at, _)| 1 << at).sum();
    let positions =
        Vec::from_iter(MEANINGS.iter().map(|(_, find)| find(function).map_or(0, |at| at + 1).to_string()));
    let creates_request =
        function.parameters.iter().any(|it| it.role == Role::Creates && it.c_type == "MPI_Request *");
    let is_poll = function.position("flag").is_some() || function.effect == Some(Effect::Poll);
    let names = |kind| function.parameters.iter().any(|it| it.kind == Some(kind));
    let makes = |kind| function.parameters.iter().any(|it| it.kind == Some(kind) && it.role == Role::Creates);
    let ends = |kind| function.parameters.iter().any(|it| it.kind == Some(kind) && it.role == Role::Frees);
    let meets_others = function.step.is_some()
        || function.position("source").is_some()
            && function.position("comm").is_some()
            && function.position("status").is_some()
        || function.position("assertions").is_some()
        || makes(Kind::Comm)
        || makes(Kind::Win)
        || ends(Kind::Win)
        || makes(Kind::File)
        || ends(Kind::File)
        || function.effect == Some(Effect::Finalize);
    let may_block = meets_others && !is_poll && !creates_request && function.step != Some(Step::Posts);
    let may_signal = function.effect == Some(Effect::Partition)
        || names(Kind::Win)
        || names(Kind::File)
        || meets_others && function.step != Some(Step::Completes);
    // A poll that finds nothing needs none, and an interpreter may not be asked while its MPI starts.
    let needs_site = (function.step.is_some() || function.has(Role::Creates) || function.has(Role::Frees))
        && !is_poll
        && function.effect != Some(Effect::OpenSession);
    format!(
        "{}, {}, {}, {}, {}, {}, {{{}}}, {callbacks}, {{{}}}, {}",
        function.step.map_or("0".to_owned(), |step| constant("Step", step)),
        function.effect.map_or("0".to_owned(), |effect| constant("Effect", effect)),
        u8::from(function.is_persistent),
        u8::from(creates_request),
        [needs_site, may_block, may_signal, names(Kind::Win)]
            .map(|flag| u8::from(flag).to_string())
            .join(", "),
        handles.len(),
        if handles.is_empty() { "{0}".to_owned() } else { handles.join(", ") },
        positions.join(", "),
        traffic(function, creates_request),
    )
}

/// The fields of `struct smpi_traffic`.
fn traffic(function: &Function, creates_request: bool) -> String {
    let moves_data =
        (function.step.is_some() || function.is_persistent) && function.effect != Some(Effect::Partition);
    let buffers = function.parameters.iter().enumerate().filter(|_| moves_data);
    let buffers = Vec::from_iter(buffers.filter_map(|(at, parameter)| buffer(function, at, parameter)));
    let creates =
        |kind| function.parameters.iter().any(|it| it.role == Role::Creates && it.kind == Some(kind));
    // Those with a tag or a root are not called by every rank of the communicator, or join it to another.
    let is_among_all = function.position("comm").is_some()
        && function.position("tag").or(function.position("root")).is_none();
    let makes_team = is_among_all && !function.is_extension() && (creates(Kind::Comm) || creates(Kind::Win));
    // The large form of a call matches the plain one.
    let is_same = |other: &Function| {
        (other.stem, other.is_persistent, other.has(Role::Creates))
            == (function.stem, function.is_persistent, function.has(Role::Creates))
    };
    let form = functions().iter().position(is_same).filter(|_| function.is_collective || makes_team);
    let synchronizes =
        |other: &Function| other.stem == function.stem && other.step == Some(Step::Synchronizes);
    let flags = [
        makes_team,
        function.parameters.iter().any(is_large),
        creates_request && !function.is_persistent && functions().iter().any(synchronizes),
    ];
    format!(
        "{{{}, {}, {}, {{{}}}}}",
        form.map_or(0, |at| at + 1),
        flags.map(|flag| u8::from(flag).to_string()).join(", "),
        buffers.len(),
        if buffers.is_empty() { "{0}".to_owned() } else { buffers.join(", ") },
    )
}

fn buffer(function: &Function, position: usize, parameter: &Parameter) -> Option<String> {
    let data = parameter.data?;
    let datatype =
        function.position(data.datatype).filter(|&at| function.parameters[at].shape == Shape::Value)?;
    let count = data.count.and_then(|name| function.position(name));
    let is_array = count.is_some_and(|at| function.parameters[at].shape != Shape::Value);
    // With a result, the origin may be left out.
    let is_optional = function.position("result").is_some() && parameter.role == Role::In;
    let role = constant("Role", parameter.role);
    (!is_optional).then(|| {
        format!(
            "{{{position}, {}, {datatype}, {role}, {}, {}}}",
            count.map_or(0, |at| at + 1),
            u8::from(is_array),
            data.displacements.and_then(|name| function.position(name)).map_or(0, |at| at + 1),
        )
    })
}

fn handle(function: &Function, position: usize, parameter: &Parameter) -> Option<String> {
    let kind = constant("Kind", parameter.kind?);
    // A collective ignores one of its two datatypes on some ranks or in place, and only the root reads a spawn's hints.
    let mut datatypes = function.parameters.iter().filter_map(|it| Some(it.data?.datatype));
    let has_two = datatypes.next().is_some_and(|first| datatypes.any(|other| other != first));
    let may_be_ignored = function.is_collective && has_two && parameter.c_type.contains("MPI_Datatype")
        || function.position("root").is_some()
            && parameter.shape != Shape::Value
            && parameter.role == Role::In;
    let (shape, length) = match parameter.shape {
        _ if may_be_ignored => return None,
        Shape::Value => ("VALUE", 0),
        Shape::Pointer => ("POINTER", 0),
        Shape::Array(length) => {
            ("ARRAY", length.and_then(|name| function.position(name)).map_or(0, |at| at + 1))
        }
    };
    Some(format!(
        "{{{position}, {}, {kind}, SMPI_SHAPE_{shape}, {length}}}",
        constant("Role", parameter.role)
    ))
}

/// Open MPI's Fortran library and profiling tools call the `PMPI_` names, so both names are taken.
/// Frequent functions share the code of the first that is `like` them.
fn symbols(number: usize, function: &Function, like: Option<usize>) -> String {
    let names = Vec::from_iter((0..function.parameters.len()).map(|at| format!("a{at}")));
    let (parameters, words) = match names.join(", smpi_word ") {
        none if none.is_empty() => ("void".to_owned(), "0".to_owned()),
        list => (format!("smpi_word {list}"), names.join(", ")),
    };
    let wrap = like.map_or("smpi_wrap".to_owned(), |like| format!("wrap_like_{like}"));
    let symbol = |(prefix, is_tools_turn)| {
        format!(
            "SMPI_EXPORT int {prefix}{}({parameters}) {{ return {wrap}({number}, \
             (smpi_word[SMPI_MOST_ARGUMENTS]){{{words}}}, {is_tools_turn}, SMPI_CALLER); }}\n",
            function.name
        )
    };
    let shared = (like == Some(number)).then(|| {
        format!(
            "SMPI_FREQUENT static int {wrap}(size_t number, smpi_word *words, int turn, const uintptr_t *caller) \
             {{ return smpi_wrap_like(&smpi_functions[{number}], number, words, turn, caller); }}\n"
        )
    });
    shared.unwrap_or_default() + &[("", 1), ("P", 0)].map(symbol).concat()
}

/// Whether it sends or takes a message that another call may match.
fn has_envelope(function: &Function) -> bool {
    let has_tag = function.position("tag").or(function.position("sendtag")).is_some();
    has_tag && !matches!(function.effect, Some(Effect::Peek | Effect::Partition))
}

fn is_large(parameter: &Parameter) -> bool {
    parameter.c_type.contains("MPI_Count")
}

/// An attribute's value, or the memory of a window.
fn kept_pointer(function: &Function) -> Option<usize> {
    match function.effect {
        Some(Effect::SetAttribute) => function.position("value"),
        _ => function.position("base").filter(|&at| function.parameters[at].kind.is_none()),
    }
}
