//! The statements of a life cycle, and the variables that they imply.

use std::slice;

use smpi_calls::{Function, Parameter, functions};

use super::expression::{Expression, Parser};

/// The names that are there from the start, besides MPI's own.
const GIVEN: [&str; 13] = [
    "rank",
    "size",
    "next",
    "previous",
    "data",
    "result",
    "room",
    "ones",
    "ascending",
    "succeed",
    "fail",
    "file_name",
    "NULL",
];

/// One step of a life cycle.
#[derive(Clone, Debug)]
pub enum Statement {
    /// A call of MPI.
    Call {
        /// What is called.
        function: &'static Function,
        /// One for each parameter.
        arguments: Vec<Expression>,
        /// Whether it is to return an error.
        fails: bool,
    },
    /// A variable or an element, and its new value.
    Set(Expression, Expression),
    /// The result is wrong unless this holds.
    Expect(Expression),
    /// A condition, and what depends on it.
    If(Expression, Vec<Statement>),
    /// A condition, and what is done once and then again until it holds.
    Until(Expression, Vec<Statement>),
}

/// A variable of a life cycle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// As in the text.
    pub name: String,
    /// Its own, or that of its elements.
    pub c_type: &'static str,
    /// Whether it has [`Variable::ELEMENTS`].
    pub is_array: bool,
}

impl Variable {
    /// The length of every array.
    pub const ELEMENTS: usize = 2;

    /// The C type of what `parameter` is, points to or is an array of. MPI returns a pointer through a `void *`.
    pub fn type_for(parameter: &'static Parameter) -> &'static str {
        match parameter.c_type.trim_start_matches("const ").trim_end_matches([' ', '*']) {
            "void" => "void *",
            other => other,
        }
    }
}

pub(super) fn parse_line(line: &str) -> Vec<Statement> {
    let mut parser = Parser(line);
    let guard = [("if ", Statement::If as fn(_, _) -> _), ("until ", Statement::Until)];
    if let Some((_, guarded)) = guard.into_iter().find(|(word, _)| parser.takes(word)) {
        let condition = parser.expression();
        parser.needs(":");
        return vec![guarded(condition, parse_line(parser.0))];
    }
    let mut statements = vec![parse(&mut parser)];
    while !parser.0.is_empty() {
        parser.needs(";");
        statements.push(parse(&mut parser));
    }
    statements
}

fn parse(parser: &mut Parser<'_>) -> Statement {
    if parser.takes("expect ") {
        return Statement::Expect(parser.expression());
    }
    let fails = parser.takes("try ");
    let first = parser.expression();
    if parser.takes("=") {
        return Statement::Set(first, parser.expression());
    }
    let name = first.to_string();
    let function =
        functions().iter().find(|it| it.name == name).unwrap_or_else(|| panic!("there is no {name}"));
    parser.needs("(");
    let arguments = parser.list(")");
    assert_eq!(arguments.len(), function.parameters.len(), "the number of arguments of {name}");
    Statement::Call { function, arguments, fails }
}

/// With those under a condition in its place.
pub(super) fn flattened(statements: &[Statement]) -> Vec<&Statement> {
    let each = statements.iter().flat_map(|statement| match statement {
        Statement::If(_, inner) | Statement::Until(_, inner) => flattened(inner),
        other => vec![other],
    });
    each.collect()
}

pub(super) fn variables(statements: &[Statement]) -> Vec<Variable> {
    // Each use, with the type that it implies.
    let mut uses = Vec::new();
    for statement in flattened(statements) {
        match statement {
            Statement::Call { function, arguments, .. } => {
                for (argument, parameter) in arguments.iter().zip(&function.parameters) {
                    let items = if let Expression::List(items) = argument {
                        items
                    } else {
                        slice::from_ref(argument)
                    };
                    uses.extend(items.iter().map(|item| (item, Some(Variable::type_for(parameter)))));
                }
            }
            Statement::Set(target, _) => uses.push((target, None)),
            _ => {}
        }
    }
    uses.sort_by_key(|(_, c_type)| c_type.is_none());
    let mut variables = Vec::<Variable>::new();
    for (expression, c_type) in uses {
        let Some((name, is_array)) = variable_in(expression) else { continue };
        match variables.iter_mut().find(|known| known.name == name) {
            Some(known) => known.is_array |= is_array,
            None => {
                variables.push(Variable { name: name.to_owned(), c_type: c_type.unwrap_or("int"), is_array })
            }
        }
    }
    variables.retain(|it| !it.name.starts_with("MPI_") && !GIVEN.contains(&it.name.as_str()));
    variables
}

/// Its name, and whether it is indexed.
fn variable_in(expression: &Expression) -> Option<(&str, bool)> {
    match expression {
        Expression::Name(name) => Some((name, false)),
        Expression::Element(name, _) => Some((name, true)),
        Expression::Unary('&', operand) => variable_in(operand),
        _ => None,
    }
}
