//! The table of MPI's C functions, parsed from `functions.txt`, whose head explains the notation.

use std::sync::LazyLock;

use smpi_core::Kind;

/// Every function. Its position here is its number on the wire.
pub(crate) fn functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| parse(include_str!("functions.txt")));
    &FUNCTIONS
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    /// With its prefix: `MPI_Ibcast`.
    pub(crate) name: String,
    /// The name on its line of the table, which derived forms share: `Bcast`.
    pub(crate) stem: &'static str,
    pub(crate) chapter: &'static str,
    /// The C type that it returns.
    pub(crate) returns: String,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) is_variadic: bool,
    /// The least `MPI_VERSION` of a header that declares it, or 3.
    pub(crate) since: u32,
    /// Whether the request that it creates is persistent.
    pub(crate) is_persistent: bool,
    pub(crate) is_simulated: bool,
    /// Whether the forwarding library has its own code for it.
    pub(crate) is_local: bool,
    /// The C condition under which a rank need not wait for an answer.
    pub(crate) queued_if: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    /// The C text before the name: `const int `, `MPI_Request *`.
    pub(crate) c_type: String,
    pub(crate) role: Role,
    /// The kind of handle that it is, points to or is an array of.
    pub(crate) kind: Option<Kind>,
    pub(crate) shape: Shape,
    /// The C text after the name: `[]`, `[][3]` or nothing.
    brackets: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    In,
    Out,
    InOut,
    /// The result may also be null or predefined. `MPI_Alloc_mem` stores its own through a `void *`.
    Creates,
    Frees,
    Starts,
    /// The call sets the requests that it frees to null.
    Completes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Value,
    Pointer,
    /// With the name of the parameter that gives its length, if one does.
    Array(Option<&'static str>),
}

impl Function {
    /// Its C prototype, under its name with `prefix` in front.
    pub(crate) fn prototype(&self, prefix: &str) -> String {
        let declare = |it: &Parameter| format!("{}{}{}", it.c_type, it.name, it.brackets);
        let mut parameters: Vec<_> = self.parameters.iter().map(declare).collect();
        parameters.extend(self.is_variadic.then(|| "...".to_owned()));
        let list = if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
        format!("{} {prefix}{}({list})", self.returns, self.name)
    }

    /// Whether any parameter has `role`.
    pub(crate) fn has(&self, role: Role) -> bool {
        self.parameters.iter().any(|parameter| parameter.role == role)
    }
}

fn parse(text: &'static str) -> Vec<Function> {
    let mut functions = Vec::new();
    let mut chapter = "";
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with('[') {
            chapter = line.trim_matches(['[', ']']);
            continue;
        }
        let narrow = forms(line, chapter, Width::Int);
        let wide = forms(line, chapter, Width::Large).into_iter().zip(&narrow);
        let wide: Vec<_> = wide
            .filter(|(wide, narrow)| wide.has(Role::Creates) && wide.prototype("") != narrow.prototype(""))
            .map(|(wide, _)| Function {
                name: wide.name.clone() + "_c",
                since: 4,
                is_simulated: false,
                ..wide
            })
            .collect();
        functions.extend(narrow.into_iter().chain(wide));
    }
    functions
}

#[derive(Clone, Copy, PartialEq)]
enum Width {
    Int,
    Large,
}

/// The function on `line`, and for a collective its non-blocking and persistent forms.
fn forms(line: &'static str, chapter: &'static str, width: Width) -> Vec<Function> {
    let (stem, rest) = line.split_once('(').expect("a line is a prototype");
    let (list, flags) = rest.split_once(')').expect("a line is a prototype");
    let has = |flag| flags.split(' ').any(|word| word == flag);
    let after = |flag| flags.split(' ').skip_while(|&word| word != flag).nth(1);
    let parameters = list.split(", ").filter(|text| !matches!(*text, "" | "..."));
    let function = Function {
        name: format!("MPI_{stem}"),
        stem,
        chapter,
        returns: c_word(after("->").unwrap_or("int"), width),
        parameters: parameters.map(|text| parameter(text, width)).collect(),
        is_variadic: list.ends_with("..."),
        since: after("since").map_or(3, |version| version.parse().expect("a version is a number")),
        is_persistent: has("persistent"),
        is_simulated: !has("missing") && !has("since"),
        is_local: has("local"),
        queued_if: has("queued")
            .then(|| flags.split_once("queued if ").map_or("1", |(_, condition)| condition)),
    };
    if !has("collective") {
        return vec![function];
    }
    let with = |name: String, more: &[&'static str]| {
        let mut form = Function { name, ..function.clone() };
        form.parameters.extend(more.iter().map(|text| parameter(text, width)));
        form
    };
    let nonblocking = with(format!("MPI_I{}", stem.to_lowercase()), &["new Request *request"]);
    let persistent = with(format!("MPI_{stem}_init"), &["Info info", "new Request *request"]);
    vec![function, nonblocking, Function { since: 4, is_simulated: false, is_persistent: true, ..persistent }]
}

fn parameter(text: &'static str, width: Width) -> Parameter {
    let (role, text) = match text.split_once(' ') {
        Some(("out", rest)) => (Role::Out, rest),
        Some(("inout", rest)) => (Role::InOut, rest),
        Some(("new", rest)) => (Role::Creates, rest),
        Some(("free", rest)) => (Role::Frees, rest),
        Some(("start", rest)) => (Role::Starts, rest),
        Some(("complete", rest)) => (Role::Completes, rest),
        _ => (Role::In, text),
    };
    let (words, declarator) = text.rsplit_once(' ').expect("a parameter has a type and a name");
    let (stars, declarator) = declarator.split_at(declarator.rfind('*').map_or(0, |last| last + 1));
    let (name, shape, brackets) = match declarator.split_once('[') {
        Some((name, rest)) => {
            let (length, inner) = rest.split_once(']').expect("brackets are closed");
            (name, Shape::Array(Some(length).filter(|length| !length.is_empty())), format!("[]{inner}"))
        }
        None => (declarator, if stars.is_empty() { Shape::Value } else { Shape::Pointer }, String::new()),
    };
    let c_words: Vec<_> = words.split(' ').map(|word| c_word(word, width)).collect();
    let base = words.trim_start_matches("const ");
    let kind = Kind::ALL.iter().copied().find(|kind| kind.to_string().eq_ignore_ascii_case(base));
    Parameter { name, c_type: format!("{} {stars}", c_words.join(" ")), role, kind, shape, brackets }
}

fn c_word(word: &str, width: Width) -> String {
    match (word, width) {
        ("count", Width::Large) => "MPI_Count".to_owned(),
        ("displ", Width::Large) => "MPI_Aint".to_owned(),
        ("count" | "displ" | "Keyval", _) => "int".to_owned(),
        ("Memory", _) => "void *".to_owned(),
        _ if word.starts_with(char::is_uppercase) => format!("MPI_{word}"),
        _ => word.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> &'static Function {
        functions().iter().find(|function| function.name == name).unwrap()
    }

    #[test]
    fn a_collective_has_all_its_forms() {
        let expected = "int PMPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, \
                        MPI_Comm comm, MPI_Request *request)";
        assert_eq!(named("MPI_Ibcast").prototype("P"), expected);
        let large = named("MPI_Bcast_init_c");
        assert_eq!((large.since, large.is_persistent), (4, true));
        assert_eq!(large.parameters[1].c_type, "MPI_Count ");
    }

    #[test]
    fn a_parameter_has_a_role_a_kind_and_a_length() {
        let requests = &named("MPI_Waitsome").parameters[1];
        assert_eq!(
            (requests.role, requests.kind, requests.shape),
            (Role::Completes, Some(Kind::Request), Shape::Array(Some("incount")))
        );
    }
}
