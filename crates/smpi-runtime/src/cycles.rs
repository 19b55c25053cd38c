//! A life cycle as a C function.

use smpi_calls::Parameter;
use smpi_leakcheck::{Expression, Statement, Variable, Variant};

const INDENT: &str = "    ";

/// It calls `unmet` for a wrong result, and has `FAILING` around a call that is to fail.
pub(crate) fn function(name: &str, variant: &Variant) -> String {
    let declare = |variable: &Variable| {
        let length = if variable.is_array { format!("[{}]", Variable::ELEMENTS) } else { String::new() };
        format!("{INDENT}{} {}{length};\n", variable.c_type, variable.name).replace("* ", "*")
    };
    let mut writer = Writer { text: String::from_iter(variant.variables.iter().map(declare)), last_call: "" };
    writer.block(&variant.statements, 1);
    format!("static void {name}(void)\n{{\n{}}}\n", writer.text)
}

struct Writer {
    text: String,
    last_call: &'static str,
}

impl Writer {
    fn line(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", INDENT.repeat(depth));
    }

    fn block(&mut self, statements: &[Statement], depth: usize) {
        for statement in statements {
            match statement {
                Statement::Call { function, arguments, fails } => {
                    let arguments = Vec::from_iter(arguments.iter().zip(&function.parameters).map(argument));
                    let call = format!("{}({})", function.name, arguments.join(", "));
                    self.line(depth, &if *fails { format!("FAILING({call});") } else { format!("{call};") });
                    // A result is seldom the work of what frees a handle.
                    if function.step.is_some() || self.last_call.is_empty() {
                        self.last_call = &function.name;
                    }
                }
                Statement::Set(target, value) => self.line(depth, &format!("{target} = {value};")),
                Statement::Expect(condition) => {
                    self.line(depth, &format!("if (!({condition}))"));
                    self.line(depth + 1, &format!("unmet(\"{condition}\", \"{}\");", self.last_call));
                }
                Statement::If(condition, inner) => {
                    self.line(depth, &format!("if ({condition}) {{"));
                    self.block(inner, depth + 1);
                    self.line(depth, "}");
                }
                Statement::Until(condition, inner) => {
                    self.line(depth, "do {");
                    self.block(inner, depth + 1);
                    self.line(depth, &format!("}} while (!({condition}));"));
                }
            }
        }
    }
}

fn argument((value, parameter): (&Expression, &'static Parameter)) -> String {
    let c_type = Variable::type_for(parameter);
    match value {
        Expression::List(items) => match &items[0] {
            Expression::List(row) => format!("({c_type}[][{}]){value}", row.len()),
            _ => format!("({c_type}[]){value}"),
        },
        _ if c_type.ends_with("_function") => format!("(void *){value}"),
        _ => value.to_string(),
    }
}
