//! The life cycles of `cycles/cycles.txt`, whose head explains the notation, as data for whoever carries them out.

mod expression;
mod statement;

use std::collections::BTreeMap;

pub use expression::Expression;
pub use statement::{Statement, Variable};

const TEXT: &str = include_str!("cycles/cycles.txt");
const INDENT: &str = "    ";
/// No count is above the largest number of the text, and an element with holes spans three words.
const WORDS_FOR_EACH_ELEMENT: usize = 3;
const LEAST_WORDS: usize = 1024;

/// How one kind of object is made, used and freed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cycle {
    /// That of its case.
    pub name: &'static str,
    /// It is right on any number of ranks from this one.
    pub fewest_ranks: usize,
    /// Whether it takes a real MPI milliseconds.
    pub is_slow: bool,
    lines: Vec<&'static str>,
}

/// A [`Cycle`] with a value for each of its choices.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variant {
    /// What every rank does.
    pub statements: Vec<Statement>,
    /// Its own, in the order of their first use.
    pub variables: Vec<Variable>,
    /// A size that is enough for each of `data`, `result` and `room`.
    pub words: usize,
    labels: Vec<String>,
}

/// A `with`: its name, and each label with its value.
type Choice = (&'static str, Vec<(String, &'static str)>);

impl Cycle {
    /// Every one, in the order of the text.
    pub fn all() -> Vec<Cycle> {
        let lines = TEXT.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let lines = Vec::from_iter(lines);
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        let mut cycles = Vec::new();
        for block in lines.chunk_by(|_, line| line.starts_with(INDENT)) {
            let with_parts = |line: &'static str| match line.strip_prefix("use ") {
                Some(part) => parts[part].clone(),
                None => vec![line],
            };
            let lines = block[1..].iter().flat_map(|line| with_parts(&line[INDENT.len()..])).collect();
            match Vec::from_iter(block[0].split(' '))[..] {
                ["part", name] => drop(parts.insert(name, lines)),
                ["case", name, ref flags @ ..] => {
                    let ranks = flags.iter().find_map(|flag| flag.strip_prefix("ranks=")?.parse().ok());
                    let is_slow = flags.contains(&"slow");
                    cycles.push(Cycle { name, fewest_ranks: ranks.unwrap_or(1), is_slow, lines });
                }
                _ => panic!("`{}` starts neither a part nor a case", block[0]),
            }
        }
        cycles
    }

    /// One for each combination of its choices. The first is the plainest.
    pub fn variants(&self) -> Vec<Variant> {
        let blocks = self.lines.chunk_by(|_, line| line.starts_with(INDENT));
        let (choices, body): (Vec<_>, Vec<_>) = blocks.partition(|block| block[0].starts_with("with "));
        let mut texts = vec![(Vec::new(), body.concat().join("\n"))];
        for (name, values) in choices.into_iter().map(choice) {
            let with_each = |(labels, text): (Vec<String>, String)| {
                values.iter().map(move |(label, value)| {
                    (
                        [&labels[..], std::slice::from_ref(label)].concat(),
                        text.replace(&format!("${name}"), value),
                    )
                })
            };
            texts = texts.into_iter().flat_map(with_each).collect();
        }
        texts.into_iter().map(|(labels, text)| Variant::new(labels, &text)).collect()
    }
}

impl Variant {
    fn new(labels: Vec<String>, text: &str) -> Variant {
        let statements = Vec::from_iter(text.lines().flat_map(statement::parse_line));
        let numbers = text.split(|letter: char| !letter.is_ascii_digit()).filter_map(|it| it.parse().ok());
        let words = LEAST_WORDS + WORDS_FOR_EACH_ELEMENT * numbers.max().unwrap_or(0usize);
        Variant { variables: statement::variables(&statements), statements, words, labels }
    }

    /// The name of its run on so many ranks.
    pub fn run_name(&self, ranks: usize) -> String {
        format!("ranks={ranks}") + &String::from_iter(self.labels.iter().map(|label| format!(",{label}")))
    }

    /// The names of the functions that it calls.
    pub fn functions(&self) -> Vec<&'static str> {
        let calls = statement::flattened(&self.statements).into_iter();
        calls
            .filter_map(
                |it| if let Statement::Call { function, .. } = it { Some(&*function.name) } else { None },
            )
            .collect()
    }
}

fn choice(block: &[&'static str]) -> Choice {
    let head = &block[0]["with ".len()..];
    if let Some((name, values)) = head.split_once(" = ") {
        let labelled = |value: &'static str| {
            (format!("{name}={}", value.trim_start_matches("MPI_").to_lowercase()), value)
        };
        return (name, values.split(" | ").map(labelled).collect());
    }
    let labelled = |line: &&'static str| {
        let (label, value) = line.trim().split_once(": ").expect("a value has a label");
        (label.to_owned(), value)
    };
    (head, block[1..].iter().map(labelled).collect())
}
