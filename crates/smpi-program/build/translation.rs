//! Writes what the library in `c/translation` has to do to each argument of each function, and its constants.

use std::collections::BTreeSet;

use smpi_calls::{Function, Kind, Parameter, Role, Shape, functions, generate};

/// The family of a parameter that is neither a handle nor a buffer, by the names that the table of calls gives it.
const BY_NAME: &[(&str, &[&str])] = &[
    ("RANK", &["dest", "source", "root", "target", "rank", "ranks1", "ranks2"]),
    ("TAG", &["tag", "sendtag", "recvtag"]),
    ("ERROR", &["errorcode", "errorclass"]),
    ("THREAD_LEVEL", &["required", "provided"]),
    ("COMPARISON", &["result"]),
    ("TOPOLOGY", &["status"]),
    ("SPLIT_TYPE", &["split_type"]),
    ("ORDER", &["order"]),
    ("DISTRIBUTION", &["distribs"]),
    ("BLOCK_SIZE", &["dargs"]),
    ("TYPE_CLASS", &["typeclass"]),
    ("COMBINER", &["combiner"]),
    ("LOCK_TYPE", &["lock_type"]),
    ("WHENCE", &["whence"]),
    ("ASSERTIONS", &["assertions"]),
    ("ACCESS_MODE", &["amode"]),
];

/// By the end of a callback's type, its form. Other callbacks take and give nothing that differs.
const CALLBACKS: &[(&str, &str)] = &[
    ("User_function", "REDUCTION"),
    ("User_function_c", "REDUCTION"),
    ("User_function_x", "REDUCTION_WITH_STATE"),
    ("copy_attr_function", "COPY"),
    ("Copy_function", "COPY"),
    ("delete_attr_function", "DELETE"),
    ("Delete_function", "DELETE"),
    ("errhandler_function", "HANDLER"),
    ("errhandler_function_x", "HANDLER_WITH_STATE"),
    ("query_function", "QUERY"),
    ("Grequest_free_function", "PLAIN"),
    ("cancel_function", "PLAIN"),
    ("conversion_function", "CONVERSION"),
    ("conversion_function_c", "CONVERSION"),
    ("extent_function", "EXTENT"),
];

/// A line of `constants.txt`.
struct Constant {
    family: String,
    name: &'static str,
    in_standard: &'static str,
    in_open_mpi: &'static str,
}

/// `translated.c`.
pub fn source() -> String {
    // The others return a time or an address, and take nothing that differs.
    let is_translated = |it: &&Function| it.is_simulated && !["double", "MPI_Aint"].contains(&&*it.returns);
    let translated = Vec::from_iter(functions().iter().filter(is_translated));
    let descriptions = String::from_iter(translated.iter().copied().map(description));
    let symbols = String::from_iter(translated.iter().copied().enumerate().map(symbols));
    format!(
        "#include \"translation.h\"\nconst struct smpi_function smpi_functions[] = {{\n{descriptions}}};\n\
         void *_Atomic smpi_behind[{}];\n{symbols}{}",
        translated.len(),
        constants_source()
    )
}

fn constants() -> Vec<Constant> {
    let mut family = String::new();
    let mut constants = Vec::new();
    for line in include_str!("constants.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#')) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [name, in_standard, in_open_mpi] => {
                constants.push(Constant { family: family.clone(), name, in_standard, in_open_mpi })
            }
            _ => family = line.trim_matches(['[', ']']).to_uppercase(),
        }
    }
    constants
}

fn constants_source() -> String {
    let header = generate::header();
    let simulated = BTreeSet::from_iter(header.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let (mut data, mut rows) = (String::new(), String::new());
    let constants = constants();
    for Constant { family, name, in_standard, in_open_mpi } in &constants {
        let name = if name.starts_with("X_") { format!("MPI{name}") } else { format!("MPI_{name}") };
        let own = if simulated.contains(&*name) { &name } else { "-" };
        let mut in_open_mpi = in_open_mpi.to_string();
        if in_open_mpi.starts_with("ompi_") {
            data += &format!("SMPI_DATUM({in_open_mpi}, SMPI_SMALLEST_OBJECT)\n");
            in_open_mpi = format!("smpi_address_of(\"{in_open_mpi}\")");
        }
        let [own, in_standard, in_open_mpi] =
            [own, in_standard, &in_open_mpi].map(|value| if value == "-" { "SMPI_ABSENT" } else { value });
        rows += &format!(
            "smpi_add_constant(SMPI_{family}, \"{name}\", (int64_t){own}, is_standard ? {in_standard} : {in_open_mpi});\n"
        );
    }
    format!(
        "{data}struct smpi_constant smpi_constants[{}];\nvoid smpi_add_constants(int is_standard) {{\n{rows}}}\n",
        constants.len()
    )
}

fn symbols((number, function): (usize, &Function)) -> String {
    let names = Vec::from_iter((0..function.parameters.len()).map(|at| format!("a{at}")));
    let (parameters, words) = match names.join(", int64_t ") {
        none if none.is_empty() => ("void".to_owned(), "0".to_owned()),
        list => (format!("int64_t {list}"), names.join(", ")),
    };
    format!("SMPI_FUNCTION({number}, {}, ({parameters}), {words})\n", function.name)
}

fn description(function: &Function) -> String {
    // One that always refuses touches no argument.
    let parameters = function.parameters.iter().enumerate().filter(|_| function.refusal.is_none());
    let parameters =
        parameters.filter_map(|(at, it)| Some(format!("{{{at}, {}}}", treatment(function, it)?)));
    let parameters = Vec::from_iter(parameters);
    let (result, family) = match &*function.returns {
        "int" => ("VALUE", "ERROR".to_owned()),
        "MPI_Fint" => ("NUMBER", family_of(function, &function.parameters[0]).expect("it takes a handle")),
        handle => ("VALUE", handle_family(handle)),
    };
    format!(
        "{{\"P{}\", SMPI_AS_{result}, SMPI_{family}, {}, {{{}}}}},\n",
        function.name,
        parameters.len(),
        if parameters.is_empty() { "{0}".to_owned() } else { parameters.join(", ") }
    )
}

/// The fields of `struct smpi_parameter` after the position, unless the argument passes as it is.
fn treatment(function: &Function, parameter: &Parameter) -> Option<String> {
    let (name, c_type) = (parameter.name, parameter.c_type.trim_end_matches([' ', '*']));
    let fields = |sort: &str, family: &str, more: String| {
        Some(format!(".sort = SMPI_AS_{sort}, .family = SMPI_{family}, {more}"))
    };
    if c_type.contains("_function") {
        let (_, form) = CALLBACKS.iter().find(|(end, _)| c_type.ends_with(end))?;
        return fields("CALLBACK", &callbacks_family(c_type), format!(".form = SMPI_{form}"));
    }
    let is_read = !matches!(parameter.role, Role::Out | Role::Creates);
    let is_written = parameter.role != Role::In;
    let access = || {
        let flags = [is_read, is_written].map(u8::from);
        format!(".is_read = {}, .is_written = {}, {}", flags[0], flags[1], length(function, parameter))
    };
    let is_number = function.chapter == "conversions" && parameter.kind.is_none();
    match (function.stem, name) {
        _ if c_type.ends_with("MPI_Status") || is_number && parameter.shape == Shape::Pointer => {
            fields("STATUSES", "RANK", access())
        }
        _ if is_number => fields("NUMBER", &handle_family(&function.returns), String::new()),
        (stem, "value") if stem.ends_with("get_attr") || stem == "Attr_get" => {
            fields("ATTRIBUTE", "KEYVAL", String::new())
        }
        (stem, "integers") if stem.starts_with("Type_get_contents") => {
            fields("CONTENTS", "DATATYPE", String::new())
        }
        (stem, "name") if stem.ends_with("_get_name") => {
            fields("TEXT", "NAME_LENGTH", ".has_length = 1".into())
        }
        ("Get_version" | "Abi_get_version", _) => fields("FIXED", &name.to_uppercase(), String::new()),
        ("Error_string", "string") => fields("TEXT", "MESSAGE_LENGTH", ".has_length = 1".into()),
        ("Info_get_nthkey", "key") => fields("TEXT", "KEY_LENGTH", String::new()),
        _ => {
            let family = family_of(function, parameter)?;
            let is_address = ["BUFFER", "WEIGHTS"].contains(&&*family) && name != "buffer_addr";
            if parameter.shape == Shape::Value || is_address {
                fields("VALUE", &family, String::new())
            } else {
                fields("ARRAY", &family, access())
            }
        }
    }
}

fn family_of(function: &Function, parameter: &Parameter) -> Option<String> {
    let family = match (parameter.kind, function.stem, parameter.name) {
        (Some(Kind::Tool), ..) if parameter.c_type == "MPI_T_pvar_handle " => "VARIABLE",
        (Some(Kind::Tool | Kind::Memory), ..) => return None,
        (Some(kind), ..) => return Some(kind.to_string().to_uppercase()),
        (_, _, "buffer" | "buffer_addr") => "BUFFER",
        _ if parameter.data.is_some() => "BUFFER",
        (_, _, name) if name.ends_with("weights") => "WEIGHTS",
        // It is an exit status.
        (_, "Abort", _) => return None,
        (_, "File_set_view", "disp") => "DISPLACEMENT",
        (_, "Status_get_source" | "Status_set_source", _) => "RANK",
        (_, "Status_get_tag" | "Status_set_tag", _) => "TAG",
        (_, "Status_get_error" | "Status_set_error", _) => "ERROR",
        (_, "Dist_graph_create_adjacent" | "Dist_graph_neighbors", "sources" | "destinations") => "RANK",
        (_, _, name) => BY_NAME.iter().find(|(_, names)| names.contains(&name))?.0,
    };
    Some(family.to_owned())
}

/// The fields that say how many items lie at a pointer.
fn length(function: &Function, parameter: &Parameter) -> String {
    let counter = match (parameter.shape, parameter.name) {
        (Shape::Array(Some(counter)), _) => counter,
        (_, "statuses") => function.parameters[0].name,
        (Shape::Pointer | Shape::Value, _) => return ".length = SMPI_ONE".to_owned(),
        (_, "sources") => "maxindegree",
        (_, "destinations") => "maxoutdegree",
        (_, name) => {
            let described = |it: &Parameter| it.data.is_some_and(|data| data.datatype == name);
            let Some(buffer) = function.parameters.iter().position(described) else {
                panic!("the length of `{name}` in {} is not known", function.name)
            };
            let length = match (function.stem.starts_with("Neighbor_"), function.parameters[buffer].role) {
                (false, _) => "PEERS",
                (true, Role::In) => "DESTINATIONS",
                (true, _) => "SOURCES",
            };
            let comm = function.position("comm").expect("a collective has a communicator");
            return format!(".length = SMPI_{length}, .counter = {comm}, .buffer = {buffer}");
        }
    };
    let at = function.position(counter).expect("a length is a parameter");
    let width = if function.parameters[at].c_type == "int " { "INT" } else { "COUNT" };
    format!(".length = SMPI_GIVEN_AS_{width}, .counter = {at}")
}

fn handle_family(c_type: &str) -> String {
    c_type.trim_start_matches("MPI_").to_uppercase()
}

/// That of the handle which a callback is given.
fn callbacks_family(c_type: &str) -> String {
    match c_type.split('_').nth(1) {
        Some("Type" | "User" | "Datarep") => "DATATYPE".to_owned(),
        Some(kind @ ("Win" | "File" | "Session")) => kind.to_uppercase(),
        _ => "COMM".to_owned(),
    }
}
