//! The C code by which a rank tells that a call is sure to succeed. `known.c` in `smpi-program` has the idea.

use crate::constants::null_handle;
use crate::{Function, Kind, Parameter, Role, Shape};

/// The kinds of handle that end only by a call that frees them.
const FOLLOWED: [Kind; 5] = [Kind::Datatype, Kind::Comm, Kind::Group, Kind::Op, Kind::Info];

/// Pieces of a function's body.
#[derive(Default)]
pub(super) struct Knowledge {
    pub(super) before: String,
    /// A condition.
    pub(super) is_sure: String,
    pub(super) after_success: String,
    pub(super) after: String,
}

impl Knowledge {
    pub(super) fn of(number: usize, function: &Function) -> Knowledge {
        let mut code = Knowledge { is_sure: "0".to_owned(), ..Knowledge::default() };
        let frees = |it: &&Parameter| (it.role, it.shape) == (Role::Frees, Shape::Pointer) && is_followed(it);
        for Parameter { name, .. } in function.parameters.iter().filter(frees) {
            code.before += &format!("int smpi_freed = smpi_may_return_errors && {name} ? *{name} : 0;\n");
            code.after += "smpi_note_freed(smpi_freed);\n";
        }
        if function.queued_if.is_none() || !function.parameters.iter().all(can_be_judged) {
            return code;
        }
        let mut words = vec![number.to_string()];
        let mut conditions = vec!["smpi_has_succeeded_before(smpi_like)".to_owned()];
        for parameter in &function.parameters {
            let name = parameter.name;
            let null = parameter.kind.and_then(null_handle).filter(|_| is_followed(parameter));
            if parameter.shape == Shape::Value {
                words.push(deciding_part(function, name));
                conditions.extend(null.map(|_| format!("smpi_is_usable({name})")));
                code.after_success.extend(null.map(|_| format!("smpi_note_live({name});\n")));
                continue;
            }
            conditions.push(format!("SMPI_IS_ADDRESS({name})"));
            let Some(null) = null else { continue };
            if parameter.role != Role::Creates {
                conditions.push(format!("smpi_is_live(*{name}, {null:#x})"));
            }
            code.after_success += &format!("smpi_note_live(*{name});\n");
        }
        let likeness = format!("smpi_likeness(SMPI_ARGUMENTS({}))", words.join(", "));
        code.before += &format!("uint64_t smpi_like = smpi_may_return_errors ? {likeness} : 0;\n");
        code.after_success += "smpi_note_success(smpi_like);\n";
        Knowledge { is_sure: conditions.join(" && "), ..code }
    }
}

fn is_followed(parameter: &Parameter) -> bool {
    parameter.kind.is_some_and(|kind| FOLLOWED.contains(&kind))
}

/// Not if success depends on what an array or a string holds, or on a handle that may have ended unseen.
fn can_be_judged(parameter: &Parameter) -> bool {
    let is_read_through = parameter.shape != Shape::Value && parameter.data.is_none();
    match parameter.kind {
        _ if matches!(parameter.shape, Shape::Array(_)) => false,
        Some(_) => is_followed(parameter) || parameter.role == Role::Creates,
        None => !is_read_through || parameter.c_type.contains("_function"),
    }
}

/// The argument, or as much of it as success depends on: any tag is as good as another, and so is any count.
fn deciding_part(function: &Function, name: &str) -> String {
    let counted = function.parameters.iter().filter_map(|it| it.data).find(|data| data.count == Some(name));
    match counted {
        Some(data) => format!("{name} > 0 && smpi_basic_size({}) ? 1 : {name}", data.datatype),
        None if name == "tag" => "tag > 0 ? 0 : tag".to_owned(),
        None => name.to_owned(),
    }
}
