//! Writes `mpi.h` and the forwarding library's functions from the tables.

mod knowledge;

use std::collections::BTreeMap;

use self::knowledge::Knowledge;
use crate::constants::{ALL, Constant, DATATYPES, NamedDatatype, null_handle};
use crate::{Data, Function, Parameter, Role, Shape, functions};

/// `mpi.h`.
pub fn header() -> String {
    let mut constants = String::new();
    for &Constant { c_type, name, value } in ALL {
        // Bare, so that `#if` can compare it.
        constants += &match c_type {
            "int" => format!("#define MPI_{name} ({value})\n"),
            _ => format!("#define MPI_{name} (({c_type}){value:#x})\n"),
        };
    }
    for datatype @ NamedDatatype { value, .. } in DATATYPES {
        constants += &format!("#define {} ((MPI_Datatype){value:#x})\n", datatype.c_name());
    }
    let mut declarations = String::new();
    for function in functions().iter().filter(|function| function.is_simulated) {
        declarations += &format!("{};\n{};\n", function.prototype(""), function.prototype("P"));
    }
    include_str!("mpi.h.in").replace("@CONSTANTS@", &constants).replace("@FUNCTIONS@", &declarations)
}

/// The generated files of the library, by name.
pub fn library_sources() -> [(&'static str, String); 2] {
    let release = env!("CARGO_PKG_VERSION");
    let mut declarations = format!("#include \"forward.h\"\n#define SMPI_RELEASE \"{release}\"\n");
    let mut definitions =
        "#include \"forwarded.h\"\n#pragma GCC diagnostic ignored \"-Wunused-parameter\"\n".to_owned();
    // An alias must be in the file that defines the function.
    let mut aliases = BTreeMap::<&str, String>::new();
    for (number, function) in functions().iter().enumerate() {
        let name = &function.name;
        let alias = format!("SMPI_ALIAS({name});\n");
        if !function.is_simulated {
            continue;
        }
        if let Some(code) = function.refusal {
            let prototype = function.prototype("P");
            definitions +=
                &format!("SMPI_EXPORT {prototype} {{ return smpi_tool_result(MPI_{code}); }}\n{alias}");
        } else if function.is_local {
            if function.is_forwarded {
                let prototype = function.prototype("forward_");
                declarations += &format!("{prototype};\n");
                definitions += &format!("{prototype} {{\n{}}}\n", body(number, function));
            }
            let file = match function.chapter {
                "tools" => "TOOLS",
                "extensions" => "BINDINGS",
                _ => "LOCAL",
            };
            *aliases.entry(file).or_default() += &alias.replace('\n', " ");
        } else {
            definitions +=
                &format!("SMPI_EXPORT {} {{\n{}}}\n{alias}", function.prototype("P"), body(number, function));
        }
    }
    declarations.extend(aliases.iter().map(|(file, list)| format!("#define SMPI_{file}_ALIASES {list}\n")));
    [("forwarded.h", declarations), ("forwarded.c", definitions)]
}

/// A function that stops the run for each that is not simulated. Binaries that only mention one must still load.
///
/// Each has the oldest symbol version, and no default one. The loader binds a reference to such a symbol, but `dlsym`
/// does not find it.
pub fn stubs() -> String {
    let mut text = "#include \"forward.h\"\n".to_owned();
    text += "/* Tells the probe that these count as absent. */\nSMPI_EXPORT const int smpi_stubs = 1;\n";
    for (number, function) in functions().iter().enumerate().filter(|(_, it)| !it.is_simulated) {
        for name in [function.name.clone(), format!("P{}", function.name)] {
            text += &format!("SMPI_EXPORT int stub_{name}(void) {{ return smpi_unsupported({number}); }}\n");
            text += &format!("__asm__(\".symver stub_{name}, {name}@STUB\");\n");
        }
    }
    text
}

fn body(number: usize, function: &Function) -> String {
    let words: Vec<_> =
        function.parameters.iter().map(|parameter| format!("(int64_t){}", parameter.name)).collect();
    let arguments =
        if words.is_empty() { "0, 0".to_owned() } else { format!("SMPI_ARGUMENTS({})", words.join(", ")) };
    let copied = function.parameters.iter().filter(|it| it.role == Role::Completes || it.data.is_some());
    let call = match copied.filter_map(|it| Some((it, bytes_read(function, it)?))).next() {
        Some((Parameter { name, role: Role::Completes, .. }, bytes)) => {
            format!("smpi_call_with({number}, {name}, {bytes}, {arguments})")
        }
        // A buffer may hold anything on a rank where it does not matter.
        Some((Parameter { name, .. }, bytes)) => {
            format!("smpi_call_with({number}, {name}, smpi_if_mapped({name}, {bytes}), {arguments})")
        }
        None => format!("smpi_call({number}, {arguments})"),
    };
    match function.returns.as_str() {
        "double" => {
            format!("union {{ int64_t bits; double value; }} result = {{{call}}};\nreturn result.value;\n")
        }
        "int" => {
            let Knowledge { before, is_sure, after_success, after } = Knowledge::of(number, function);
            let queueing = function.queued_if.map(|condition| {
                let condition = format!("({condition}) && (!smpi_may_return_errors || ({is_sure}))");
                queueing(number, function, condition, &arguments) + " else "
            });
            format!(
                "{before}int smpi_result = MPI_SUCCESS;\n{}smpi_result = {call};\n\
                 if (!smpi_result && smpi_may_return_errors) {{\n{after_success}}}\n{after}return smpi_result;\n",
                queueing.unwrap_or_default()
            )
        }
        returned => format!("return ({returned}){call};\n"),
    }
}

/// Code that queues the call if it may: it copies what the call reads, and writes the handle itself.
fn queueing(number: usize, function: &Function, mut condition: String, arguments: &str) -> String {
    let mut total = "0".to_owned();
    let (mut created, mut attach, mut finish) = ("0".to_owned(), String::new(), String::new());
    for parameter in &function.parameters {
        let name = parameter.name;
        if let Some(bytes) = bytes_read(function, parameter) {
            total += &format!(" + {bytes}");
            attach += &format!("smpi_attach({name}, {bytes});\n");
        }
        match (parameter.role, parameter.kind.and_then(null_handle)) {
            (Role::Creates, Some(null)) => {
                condition += &format!(" && {name}");
                finish += &format!("*{name} = created;\n");
                created = format!("{null:#x}");
            }
            (Role::Frees, Some(null)) => finish += &format!("*{name} = {null:#x};\n"),
            _ => {}
        }
    }
    let result = if function.has(Role::Creates) { "int created = " } else { "" };
    format!(
        "if ({condition} && smpi_start_queueing({total})) {{\n{result}smpi_queue({number}, {created}, {arguments});\n\
         {attach}{finish}smpi_commit();\n}}"
    )
}

/// A C expression for how much the call reads through `parameter` before it returns.
fn bytes_read(function: &Function, parameter: &Parameter) -> Option<String> {
    let name = parameter.name;
    match (parameter.shape, parameter.c_type.as_str()) {
        _ if !matches!(parameter.role, Role::In | Role::Frees | Role::Completes) => None,
        (Shape::Array(Some(length)), _) => {
            Some(format!("smpi_array_bytes({name}, {length}, sizeof *{name})"))
        }
        (_, "const char *") => Some(format!("smpi_string_bytes({name})")),
        // Programs count on a small send being copied at once.
        _ if !function.is_persistent
            && let Some(Data { count: Some(count), datatype, .. }) = parameter.data
            && function.parameters.iter().any(|it| (it.name, it.shape) == (count, Shape::Value)) =>
        {
            Some(format!("smpi_payload_bytes({name}, {count}, {datatype})"))
        }
        (Shape::Pointer, _) if parameter.kind.is_some() => {
            Some(format!("smpi_array_bytes({name}, 1, sizeof *{name})"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_the_functions_that_are_not_simulated() {
        let missing = Vec::from_iter(
            functions().iter().filter(|it| !it.is_simulated && it.name == format!("MPI_{}", it.stem)),
        );
        let line = |chapter: &[&Function]| {
            let names = Vec::from_iter(chapter.iter().map(|function| format!("`{}`", function.name)));
            format!("- {}: {}\n", chapter[0].chapter, names.join(", "))
        };
        let list: String = missing.chunk_by(|a, b| a.chapter == b.chapter).map(line).collect();
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/programs.md"));
        assert!(
            manual.unwrap().ends_with(&format!("\n\n{list}")),
            "docs/programs.md must end with:\n\n{list}"
        );
    }
}
