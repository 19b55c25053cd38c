//! The table of MPI's C functions, parsed from `functions.txt`, whose head explains the notation.

use std::sync::LazyLock;

use crate::kind::Kind;

/// Every function. Its position here is its number on the wire.
pub fn functions() -> &'static [Function] {
    static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| parse(include_str!("functions.txt")));
    &FUNCTIONS
}

/// One C function.
#[derive(Clone, Debug)]
pub struct Function {
    /// With its prefix: `MPI_Ibcast`.
    pub name: String,
    /// The name on its line of the table, which derived forms share: `Bcast`.
    pub stem: &'static str,
    /// The heading that it stands under.
    pub chapter: &'static str,
    /// The C type that it returns.
    pub returns: String,
    /// In C's order.
    pub parameters: Vec<Parameter>,
    /// Whether `...` follows them.
    pub is_variadic: bool,
    /// Whether it is a collective, in any of its forms.
    pub is_collective: bool,
    /// Whether it is the `_c` form of the function on its line.
    pub is_large: bool,
    /// Whether the request that it creates is persistent.
    pub is_persistent: bool,
    /// Its role in communication steps.
    pub step: Option<Step>,
    /// What it does that its parameters do not tell.
    pub effect: Option<Effect>,
    /// Whether the simulator has it.
    pub is_simulated: bool,
    /// Whether the forwarding library has its own code for it.
    pub is_local: bool,
    /// The error, without `MPI_`, that the simulator's library gives for any call of it.
    pub refusal: Option<&'static str>,
    /// Whether a call of it may reach the simulator's decoder.
    pub is_forwarded: bool,
    /// Whether the simulator answers it before `MPI_Init` and after `MPI_Finalize`.
    pub is_allowed_anytime: bool,
    /// Whether its errors go to a file's error handler.
    pub is_io: bool,
    /// The C condition under which a rank need not wait for an answer.
    pub queued_if: Option<&'static str>,
}

/// One parameter of a [`Function`].
#[derive(Clone, Debug)]
pub struct Parameter {
    /// As in the table.
    pub name: &'static str,
    /// The C text before the name: `const int `, `MPI_Request *`.
    pub c_type: String,
    /// What the call does with it.
    pub role: Role,
    /// The kind of handle that it is, points to or is an array of.
    pub kind: Option<Kind>,
    /// Whether it is a value, a pointer or an array.
    pub shape: Shape,
    /// For a buffer, the parameters that describe its contents.
    pub data: Option<Data>,
    /// Whether it is made of `int`s in one form of the function, and of wider numbers in the other.
    pub widens: bool,
    /// The C text after the name: `[]`, `[][3]` or nothing.
    pub(crate) brackets: String,
}

/// The names of the parameters that belong to a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data {
    /// The count or the array of counts. With none, the buffer has one element.
    pub count: Option<&'static str>,
    /// The datatype or the array of datatypes.
    pub datatype: &'static str,
    /// The array of displacements.
    pub displacements: Option<&'static str>,
}

/// What a call does with a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reads it.
    In,
    /// Writes through it.
    Out,
    /// Both.
    InOut,
    /// Gives a handle, which may also be null or predefined. `MPI_Alloc_mem` stores its own through a `void *`.
    Creates,
    /// Takes a handle back.
    Frees,
    /// Starts persistent requests.
    Starts,
    /// May complete requests, and sets those that it frees to null.
    Completes,
}

/// How a parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// By value.
    Value,
    /// As a pointer to one.
    Pointer,
    /// As an array, with the name of the parameter that gives its length, if one does.
    Array(Option<&'static str>),
}

/// A call's role in the communication steps that growth is measured against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It starts a transfer.
    Posts,
    /// It starts one and completes it.
    Blocks,
    /// The same, and no rank leaves it before all have entered.
    Synchronizes,
    /// It may complete what was started earlier.
    Completes,
}

/// What a call does that the roles of its parameters do not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Starts MPI.
    Init,
    /// Ends it.
    Finalize,
    /// Ends the job.
    Abort,
    /// May withdraw a request's message.
    Cancel,
    /// Makes a window whose memory the ranks reach directly.
    Share,
    /// Adds a region to a window.
    Attach,
    /// Takes it away.
    Detach,
    /// Stores a value with a handle.
    SetAttribute,
    /// Removes it.
    DeleteAttribute,
    /// Gives datatypes of which some are predefined.
    Decode,
    /// Looks at a message or request, and leaves it there.
    Peek,
    /// Returns at once, though it has no flag.
    Poll,
    /// Sets up a transfer in parts, which matches only its like.
    Partition,
    /// Starts a session, which needs no `MPI_Init`.
    OpenSession,
    /// Ends one.
    CloseSession,
    /// Makes a handle that ends with the call's first one, at the latest.
    AddPart,
    /// Frees it before then.
    RemovePart,
    /// Writes its result only at the root.
    Gather,
    /// Reads its input only at the root.
    Scatter,
    /// Exchanges with neighbours only, so that ranks may give different counts.
    ReachNeighbors,
    /// Writes no result on rank 0.
    SkipFirstRank,
}

const STEPS: [(&str, Step); 4] = [
    ("posts", Step::Posts),
    ("blocks", Step::Blocks),
    ("synchronizes", Step::Synchronizes),
    ("completes", Step::Completes),
];

const EFFECTS: [(&str, Effect); 21] = [
    ("init", Effect::Init),
    ("finalize", Effect::Finalize),
    ("abort", Effect::Abort),
    ("cancel", Effect::Cancel),
    ("share", Effect::Share),
    ("attach", Effect::Attach),
    ("detach", Effect::Detach),
    ("set_attribute", Effect::SetAttribute),
    ("delete_attribute", Effect::DeleteAttribute),
    ("decode", Effect::Decode),
    ("peek", Effect::Peek),
    ("poll", Effect::Poll),
    ("partition", Effect::Partition),
    ("open_session", Effect::OpenSession),
    ("close_session", Effect::CloseSession),
    ("add_part", Effect::AddPart),
    ("remove_part", Effect::RemovePart),
    ("gather", Effect::Gather),
    ("scatter", Effect::Scatter),
    ("reach_neighbors", Effect::ReachNeighbors),
    ("skip_first_rank", Effect::SkipFirstRank),
];

impl Function {
    /// Its C prototype, under its name with `prefix` in front.
    pub fn prototype(&self, prefix: &str) -> String {
        let declare = |it: &Parameter| format!("{}{}{}", it.c_type, it.name, it.brackets);
        let mut parameters: Vec<_> = self.parameters.iter().map(declare).collect();
        parameters.extend(self.is_variadic.then(|| "...".to_owned()));
        let list = if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
        format!("{} {prefix}{}({list})", self.returns, self.name)
    }

    /// The position of the parameter called `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }

    /// Whether it is outside the standard.
    pub fn is_extension(&self) -> bool {
        self.name.starts_with("MPIX_")
    }

    /// Whether any parameter has `role`.
    pub fn has(&self, role: Role) -> bool {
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
            .filter(|(wide, narrow)| wide.prototype("") != narrow.prototype(""))
            // Open MPI 4's persistent collectives are older than large counts.
            .filter(|(wide, _)| !(line.ends_with(" removed") || wide.is_collective && wide.is_extension()))
            .map(|(wide, _)| Function {
                name: wide.name.clone() + "_c",
                is_large: true,
                is_local: false,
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
    let parameters: Vec<_> = parameters.map(|text| parameter(text, width)).collect();
    let is_simulated = !has("missing") && (has("local") || !stem.starts_with("X_"));
    let function = Function {
        name: prefixed(stem),
        stem,
        chapter,
        returns: c_word(after("->").unwrap_or("int"), width),
        is_io: has("io") || parameters.iter().any(|parameter| parameter.kind == Some(Kind::File)),
        parameters,
        is_variadic: list.ends_with("..."),
        is_collective: has("collective"),
        is_large: false,
        is_persistent: has("persistent"),
        step: STEPS.iter().find(|(word, _)| has(word)).map(|&(_, step)| step),
        effect: after("does")
            .map(|word| EFFECTS.iter().find(|it| it.0 == word).expect("effects are listed").1),
        is_simulated,
        is_local: has("local"),
        refusal: after("refuses"),
        is_forwarded: is_simulated && !has("refuses") && (!has("local") || has("forwards")),
        is_allowed_anytime: has("anytime"),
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
    let persistent = Function { is_persistent: true, step: None, ..persistent };
    let name = format!("MPIX_{stem}_init");
    let extension = Function { name, is_simulated: false, is_forwarded: false, ..persistent.clone() };
    vec![function, Function { step: Some(Step::Posts), ..nonblocking }, persistent, extension]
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
    let (text, data) = text.split_once('<').map_or((text, None), |(text, rest)| (text, Some(data(rest))));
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
    let kind = match base {
        "T_cvar_handle" | "T_pvar_handle" | "T_pvar_session" | "T_event_registration" => Some(Kind::Tool),
        _ => Kind::ALL.iter().copied().find(|kind| kind.to_string().eq_ignore_ascii_case(base)),
    };
    let c_type = format!("{} {stars}", c_words.join(" "));
    Parameter { name, c_type, role, kind, shape, data, widens: matches!(base, "count" | "displ"), brackets }
}

fn data(text: &'static str) -> Data {
    let (count, rest) =
        text.trim_end_matches('>').split_once('*').expect("a buffer has a count and a datatype");
    let (datatype, displacements) = rest.split_once('@').map_or((rest, None), |(a, b)| (a, Some(b)));
    Data { count: Some(count).filter(|&count| count != "1"), datatype, displacements }
}

fn c_word(word: &str, width: Width) -> String {
    match (word, width) {
        ("count" | "span", Width::Large) => "MPI_Count".to_owned(),
        ("displ", Width::Large) | ("span", Width::Int) => "MPI_Aint".to_owned(),
        ("count" | "displ" | "Keyval", _) => "int".to_owned(),
        ("Memory", _) => "void *".to_owned(),
        _ if word.starts_with(char::is_uppercase) => prefixed(word),
        _ => word.to_owned(),
    }
}

pub(crate) fn prefixed(name: &str) -> String {
    if name.starts_with("X_") { format!("MPI{name}") } else { format!("MPI_{name}") }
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
        assert!(large.is_persistent);
        assert_eq!(large.parameters[1].c_type, "MPI_Count ");
    }

    #[test]
    fn every_name_that_a_parameter_mentions_is_another_parameter() {
        for function in functions() {
            for Parameter { shape, data, .. } in &function.parameters {
                let length = if let Shape::Array(length) = *shape { length } else { None };
                let parts = data.iter().flat_map(|it| [it.count, Some(it.datatype), it.displacements]);
                for name in parts.chain([length]).flatten() {
                    assert!(function.position(name).is_some(), "{} has no {name}", function.name);
                }
            }
        }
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
