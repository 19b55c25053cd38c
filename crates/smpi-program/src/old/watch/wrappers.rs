//! Writes the shim's wrappers, one for each function of the table that takes or gives a handle.

use smpi_calls::{Function, Kind, Parameter, Role, Shape, functions};

/// The C file of wrappers for an MPI whose library defines the symbols for which `is_defined` holds.
pub(super) fn source(is_defined: impl Fn(&str) -> bool) -> String {
    let wrapped = functions()
        .iter()
        .filter(|function| is_watched(function) && is_defined(&format!("P{}", function.name)));
    ["#include \"shim.h\"\n".to_owned()].into_iter().chain(wrapped.map(wrapper)).collect()
}

fn is_watched(function: &Function) -> bool {
    let has_handle = function.parameters.iter().any(|parameter| parameter.kind.is_some());
    matches!(function.stem, "Init" | "Init_thread" | "Finalize")
        || has_handle && !matches!(function.chapter, "fortran" | "tools")
}

/// The statements around the real call.
#[derive(Default)]
struct Body {
    before: Vec<String>,
    after: Vec<String>,
    on_success: Vec<String>,
}

fn wrapper(function: &Function) -> String {
    let mut body = Body::default();
    add_life_cycle(function, &mut body);
    add_step(function, &mut body);
    function.parameters.iter().for_each(|parameter| add_handle(function, parameter, &mut body));

    let name = &function.name;
    let declarations: Vec<_> = function.parameters.iter().map(declaration).collect();
    let arguments: Vec<_> = function.parameters.iter().map(|parameter| parameter.name).collect();
    let lines = |lines: &[String]| lines.iter().map(|line| format!("    {line}\n")).collect::<String>();
    format!(
        "\nstatic int wrap_{name}({})\n{{\n{}    smpi_inside++;\n    \
         int outcome = REAL(wrap_{name}, \"P{name}\")({});\n    smpi_inside--;\n{}    \
         if (outcome != MPI_SUCCESS)\n        return outcome;\n{}    return outcome;\n}}\nEXPORT_WRAPPER({name})\n",
        if declarations.is_empty() { "void".to_owned() } else { declarations.join(", ") },
        lines(&body.before),
        arguments.join(", "),
        lines(&body.after),
        lines(&body.on_success),
    )
}

/// Pointers that are only passed on are `void *`, since headers differ in the names of what they point to.
fn declaration(Parameter { name, c_type, kind, shape, .. }: &Parameter) -> String {
    match shape {
        Shape::Value => format!("{c_type}{name}"),
        _ if kind.is_none() && c_type != "int *" => format!("void *{name}"),
        Shape::Pointer => format!("{c_type}{name}"),
        Shape::Array(_) => format!("{c_type}*{name}"),
    }
}

fn add_life_cycle(function: &Function, body: &mut Body) {
    let (before, on_success) = match function.stem {
        "Init" | "Init_thread" => ("smpi_before_init();", "smpi_after_init();"),
        "Finalize" => ("smpi_header->phase = SMPI_FINALIZING;", "smpi_header->phase = SMPI_FINALIZED;"),
        "Abort" => ("smpi_record_ending(SMPI_ABORTS, errorcode);", ""),
        _ => return,
    };
    body.before.push(before.to_owned());
    body.on_success.push(on_success.to_owned());
}

/// Tells the growth rule where communication starts and completes.
fn add_step(function: &Function, body: &mut Body) {
    let has = |name| function.parameters.iter().any(|parameter| parameter.name == name);
    let is_transfer = match function.chapter {
        "point-to-point" => has("buf") || has("sendbuf"),
        "one-sided" => has("origin") || function.stem == "Win_fence",
        chapter => chapter == "collectives",
    };
    let completes = match function.chapter {
        "one-sided" => {
            ["fence", "complete", "wait", "unlock", "flush"].iter().any(|it| function.stem.contains(it))
        }
        _ => function.has(Role::Completes) || is_transfer && !function.has(Role::Creates),
    };
    if is_transfer && !function.is_persistent || function.has(Role::Starts) {
        body.on_success.push("smpi_communication_started();".to_owned());
    }
    if completes {
        let condition =
            [("flag", "*flag"), ("outcount", "*outcount > 0")].into_iter().find(|(name, _)| has(name));
        body.on_success
            .push(format!("if ({}) smpi_communication_completed();", condition.map_or("1", |it| it.1)));
    }
}

fn add_handle(function: &Function, parameter: &Parameter, body: &mut Body) {
    let &Parameter { name, role, kind: Some(kind), shape, .. } = parameter else { return };
    let call = format!("\"{}\"", function.name);
    let subject = format!("SMPI_{}, {call}", kind.to_string().to_uppercase());
    match (role, shape) {
        (Role::Creates, _) => body.on_success.push(creation(function, parameter, &call, &subject)),
        (Role::Frees, _) => {
            let (handle, variable) = match shape {
                Shape::Value => (format!("WORD({name})"), "NULL"),
                _ => (format!("{name} ? WORD(*{name}) : 0"), name),
            };
            body.before
                .push(format!("struct smpi_freed freed = smpi_freeing({subject}, {handle}, {variable});"));
            body.after.push(format!("if (outcome != MPI_SUCCESS) smpi_free_failed(freed, {variable});"));
        }
        (Role::Completes, _) => {
            let count = if let Shape::Array(Some(count)) = shape { count } else { "1" };
            body.before.push("struct smpi_completing completing;".to_owned());
            body.before.push(format!("smpi_before_completing(&completing, {name}, {count});"));
            body.after.push(format!("smpi_after_completing(&completing, {name});"));
        }
        (Role::Out, Shape::Pointer) => {
            body.on_success
                .push(format!("smpi_lent(SMPI_{}, WORD(*{name}));", kind.to_string().to_uppercase()));
        }
        // A rooted or in-place collective ignores one of its two datatypes, which may then be anything.
        (Role::In, _) if function.chapter == "collectives" && matches!(name, "sendtype" | "recvtype") => {}
        (Role::In, Shape::Value) => body.before.push(format!("smpi_using({subject}, WORD({name}));")),
        (Role::In, Shape::Pointer) => {
            body.before.push(format!("if ({name}) smpi_using({subject}, WORD(*{name}));"))
        }
        _ => {}
    }
}

fn creation(
    function: &Function,
    &Parameter { name, kind, shape, .. }: &Parameter,
    call: &str,
    subject: &str,
) -> String {
    let created = format!("smpi_created({subject}, WORD(*{name}), {name}, 0);");
    match (kind, function.stem) {
        (Some(Kind::Memory), _) => format!("smpi_created({subject}, WORD(*(void **){name}), NULL, size);"),
        (Some(Kind::Request), _) if !function.is_persistent => {
            format!("smpi_created_request({call}, {name});")
        }
        (Some(Kind::Datatype), _) if matches!(shape, Shape::Array(_)) => format!(
            "for (size_t each = 0, all = smpi_datatypes_in(datatype); each < all; each++) \
             smpi_created_unless_named({call}, &{name}[each]);"
        ),
        (_, "File_get_view") => format!("smpi_created_unless_named({call}, {name});"),
        (_, "Improbe") => format!("if (*flag) {created}"),
        _ => created,
    }
}
