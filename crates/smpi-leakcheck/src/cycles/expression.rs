//! The expressions of a life cycle, which are a few of C's.

use std::fmt::{self, Display, Formatter};

/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 5] = [&["&&"], &["==", "!="], &[">=", ">", "<"], &["+", "-"], &["*", "%"]];

/// It means what it does in C, and prints as that.
#[derive(Clone, Debug)]
pub enum Expression {
    /// An integer.
    Number(i64),
    /// A string, without its quotes.
    Text(String),
    /// A variable, a callback or one of MPI's constants.
    Name(String),
    /// An element of an array.
    Element(String, Box<Expression>),
    /// An array of the type that its parameter has, in braces.
    List(Vec<Expression>),
    /// In parentheses.
    Group(Box<Expression>),
    /// After `&`, `-` or `!`.
    Unary(char, Box<Expression>),
    /// An operator and its operands.
    Binary(&'static str, Box<[Expression; 2]>),
    /// `a ? b : c`.
    Conditional(Box<[Expression; 3]>),
}

/// What is left of a line. Its methods panic at a mistake, since the only text is the built-in one.
pub(super) struct Parser<'a>(pub(super) &'a str);

impl Parser<'_> {
    /// Passes over `token`, if it comes next.
    pub(super) fn takes(&mut self, token: &str) -> bool {
        let rest = self.0.trim_start().strip_prefix(token);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    pub(super) fn needs(&mut self, token: &str) {
        assert!(self.takes(token), "`{token}` must come before `{}`", self.0);
    }

    pub(super) fn expression(&mut self) -> Expression {
        let first = self.binary(0);
        if !self.takes("?") {
            return first;
        }
        let second = self.expression();
        self.needs(":");
        Expression::Conditional(Box::new([first, second, self.expression()]))
    }

    /// Expressions with commas between them, up to `end`.
    pub(super) fn list(&mut self, end: &str) -> Vec<Expression> {
        let mut items = vec![self.expression()];
        while self.takes(",") {
            items.push(self.expression());
        }
        self.needs(end);
        items
    }

    fn binary(&mut self, level: usize) -> Expression {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1);
        while let Some(operator) = operators.iter().find(|operator| self.takes(operator)) {
            left = Expression::Binary(operator, Box::new([left, self.binary(level + 1)]));
        }
        left
    }

    fn operand(&mut self) -> Expression {
        if let Some(operator) = ['&', '-', '!'].into_iter().find(|it| self.takes(&it.to_string())) {
            return Expression::Unary(operator, Box::new(self.operand()));
        }
        if self.takes("{") {
            return Expression::List(self.list("}"));
        }
        if self.takes("(") {
            return Expression::Group(self.up_to(")"));
        }
        if self.takes("\"") {
            let (text, rest) = self.0.split_once('"').expect("a string ends");
            self.0 = rest;
            return Expression::Text(text.to_owned());
        }
        let rest = self.0.trim_start();
        let (word, rest) =
            rest.split_at(rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len()));
        assert!(!word.is_empty(), "an operand must come before `{rest}`");
        self.0 = rest;
        if self.takes("[") {
            return Expression::Element(word.to_owned(), self.up_to("]"));
        }
        word.parse().map_or_else(|_| Expression::Name(word.to_owned()), Expression::Number)
    }

    fn up_to(&mut self, end: &str) -> Box<Expression> {
        let inner = self.expression();
        self.needs(end);
        Box::new(inner)
    }
}

impl Display for Expression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Expression::Number(number) => write!(f, "{number}"),
            Expression::Text(text) => write!(f, "\"{text}\""),
            Expression::Name(name) => write!(f, "{name}"),
            Expression::Element(array, index) => write!(f, "{array}[{index}]"),
            Expression::List(items) => {
                write!(f, "{{{}}}", Vec::from_iter(items.iter().map(Expression::to_string)).join(", "))
            }
            Expression::Group(inner) => write!(f, "({inner})"),
            Expression::Unary(operator, operand) => write!(f, "{operator}{operand}"),
            Expression::Binary(operator, operands) => write!(f, "{} {operator} {}", operands[0], operands[1]),
            Expression::Conditional(parts) => write!(f, "{} ? {} : {}", parts[0], parts[1], parts[2]),
        }
    }
}
