//! Cuts one run out of the driver's source, as a C program that needs nothing of smpi's.

use std::collections::BTreeSet;

use smpi_leakcheck::{PlannedCall, Side, Variant};
use smpi_report::{Check, Finding, Kind};

use crate::catalogue::{Call, Case, Run, Work};
use crate::library::{Family, Library, with_words};
use crate::{Result, cycles, plans, source};

const MAIN: &str = include_str!("../c/reproducer.c");
/// Each of three stretches keeps at most about this much, and has at most this many cycles.
const BYTES_OF_STRETCH: u64 = 32 << 20;
const MOST_CYCLES: u64 = 2000;
/// Descriptors run out early.
const CYCLES_WITHOUT_BYTES: u64 = 200;

pub(crate) fn write(library: &Library, case: &Case, run: &Run, finding: &Finding) -> Result<String> {
    let algorithm = case.algorithm.iter();
    let settings = Vec::from_iter(algorithm.flat_map(|it| it.settings.iter().chain(&it.instead_of_variable)));
    let (mut options, mut before_init) = (String::new(), String::new());
    if library.family == Family::SimGrid {
        options += " -platform PLATFORM.xml";
        options.extend(settings.iter().map(|(key, value)| format!(" --cfg={key}:{value}")));
    } else {
        before_init.extend(
            settings.iter().map(|(name, value)| format!("    setenv(\"{name}\", \"{value}\", 1);\n")),
        );
    }

    let (text, cycle, after_init) = match &run.work {
        Work::Collective(call) => {
            (chosen_lines(*call), "collective", table(*call, finding.check == Check::Result)?)
        }
        Work::LifeCycle(_, variant) => life_cycle(variant),
    };
    // A rare leak of memory comes to less than a byte for each cycle.
    let cycles = match finding.kind {
        Kind::Memory if finding.check == Check::Growth => {
            (BYTES_OF_STRETCH / finding.bytes.max(1)).clamp(2, MOST_CYCLES)
        }
        _ => CYCLES_WITHOUT_BYTES,
    };
    let main = MAIN.replace("    BEFORE_INIT;\n", &before_init).replace("    AFTER_INIT;\n", &after_init);
    let main = main.replace("CYCLE()", &format!("{cycle}()")).replace("CYCLES", &cycles.to_string());
    let all = Vec::from_iter(text.split("\n\n").chain(main.split("\n\n")).map(str::trim));

    let heading = format!(
        "{}, {}: {}: {}.\n *\n *   {}\n *   {}{options} -np {} ./reproducer",
        case.name(),
        run.name,
        finding.call,
        finding.message,
        with_words(&library.wrapper, &["reproducer.c", "-o", "reproducer"]).join(" "),
        library.launcher.join(" "),
        run.ranks,
    );
    Ok(format!("/* {} */\n{}\n{}\n", heading.replace("*/", "* /"), source::COMMON, needed(&all).join("\n\n")))
}

/// `sweep.c` with only the WHEN lines of this call.
fn chosen_lines(call: Call) -> String {
    let choices = call.choices();
    let chosen = |line: &str| match line
        .split_once("WHEN(\"")
        .and_then(|(indent, rest)| Some((indent, rest.split_once("\") ")?)))
    {
        Some((indent, (choice, rest))) => {
            choices.iter().any(|it| it == choice).then(|| format!("{indent}{rest}\n"))
        }
        None => Some(format!("{line}\n")),
    };
    source::sweep(&BTreeSet::from([(call.form, call.sweep.name())])).lines().filter_map(chosen).collect()
}

/// Its code, the name of its function, and the lines of `main` that it needs.
fn life_cycle(variant: &Variant) -> (String, &'static str, String) {
    let plain = |line: &str| match line.split_once("FAILING(") {
        Some((indent, call)) => {
            format!("{indent}{}; /* returns an error */\n", call.strip_suffix(");").unwrap_or(call))
        }
        None => format!("{line}\n"),
    };
    let function = String::from_iter(cycles::function("cycle", variant).lines().map(plain));
    let given = source::GIVEN.replace("WORDS", &variant.words.to_string());
    let (given, prepare) =
        given.split_once("static void prepare(void)\n{\n").expect("it is the last paragraph");
    let used = Vec::from_iter(words(&function));
    let is_used = |line: &&str| words(line).any(|word| used.contains(&word) && defines(given, word));
    let mut lines = String::from_iter(prepare.lines().filter(is_used).map(|line| format!("{line}\n")));
    if function.contains("returns an error") {
        for comm in ["WORLD", "SELF"] {
            lines += &format!("    MPI_Comm_set_errhandler(MPI_COMM_{comm}, MPI_ERRORS_RETURN);\n");
        }
    }
    (format!("{given}{function}"), "cycle", lines)
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.lines()
        .filter(|line| !line.starts_with("/*"))
        .flat_map(|line| line.split(|it| !source::is_in_word(it)))
}

fn defines(code: &str, name: &str) -> bool {
    code.split("\n\n").any(|paragraph| defined(paragraph) == Some(name))
}

/// The lines of `main` that give each rank its calls.
fn table(call: Call, has_contents: bool) -> Result<String> {
    let by_rank = call.by_rank()?;
    let side = |side: &Side| {
        let list = |kind: &str, items: Vec<String>| {
            if items.is_empty() { "NULL".to_owned() } else { format!("({kind}[]){{{}}}", items.join(", ")) }
        };
        let numbers = |numbers: &[usize]| list("int", numbers.iter().map(usize::to_string).collect());
        let words = |words: &[u32]| {
            list("unsigned", words.iter().filter(|_| has_contents).map(|it| format!("{it:#x}")).collect())
        };
        let it = &side.contents;
        format!(
            "{{{}, {}, {}, {}, {}, {}, {}, {}}}",
            plans::PASSINGS[plans::passing(side)],
            it.words.unwrap_or(0),
            it.start,
            side.defined_words,
            numbers(&it.counts),
            numbers(&it.displacements),
            words(&it.before),
            words(&it.after),
        )
    };
    let row = |call: &PlannedCall| {
        format!("        {{{}, {}, {}}},\n", call.root, side(&call.send), side(&call.receive))
    };
    let (rows, count) = (String::from_iter(by_rank.iter().flatten().map(row)), by_rank[0].len());
    Ok(format!(
        "    struct call by_rank[] = {{\n{rows}    }};\n    world = MPI_COMM_WORLD;\n    call_count = {count};\n    calls = by_rank + call_count * rank;\n"
    ))
}

/// The last paragraph and those that it needs, in their order. What reports a wrong result comes first.
fn needed<'a>(paragraphs: &[&'a str]) -> Vec<&'a str> {
    let mut is_needed = Vec::from_iter((1..=paragraphs.len()).map(|position| position == paragraphs.len()));
    let mut open = vec![paragraphs.len() - 1];
    while let Some(user) = open.pop() {
        let words = Vec::from_iter(words(paragraphs[user]));
        for (index, paragraph) in paragraphs.iter().enumerate() {
            if !is_needed[index] && defined(paragraph).is_some_and(|name| words.contains(&name)) {
                is_needed[index] = true;
                open.push(index);
            }
        }
    }
    let mut needed = Vec::from_iter(paragraphs.iter().zip(is_needed).filter(|it| it.1).map(|it| *it.0));
    needed.sort_by_key(|paragraph| !matches!(defined(paragraph), Some("wrong" | "unmet")));
    needed
}

/// The first name that a paragraph defines.
fn defined(paragraph: &str) -> Option<&str> {
    let line = paragraph.lines().find(|line| line.starts_with(char::is_alphabetic))?;
    line[..line.find(['(', '[', ';', '{', '='])?].trim_end().rsplit(|it| !source::is_in_word(it)).next()
}
