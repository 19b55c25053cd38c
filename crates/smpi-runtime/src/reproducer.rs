//! Cuts one run out of the driver's source, as a C program that needs nothing of smpi's.

use smpi_leakcheck::{PlannedCall, Side};
use smpi_report::{Check, Finding};

use crate::catalogue::{Call, Case, Run};
use crate::library::{Family, Library};
use crate::{Result, plans, source};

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

    let (text, cycle, after_init) = match run.call {
        Some(call) => {
            (chosen_lines(call), "collective".to_owned(), table(call, finding.check == Check::Result)?)
        }
        None => (plain_cycles(), case.name().replace('/', "_"), String::new()),
    };
    let cycles = BYTES_OF_STRETCH
        .checked_div(finding.bytes)
        .map_or(CYCLES_WITHOUT_BYTES, |it| it.clamp(2, MOST_CYCLES));
    let main = MAIN.replace("    BEFORE_INIT;\n", &before_init).replace("    AFTER_INIT;\n", &after_init);
    let main = main.replace("CYCLE()", &format!("{cycle}()")).replace("CYCLES", &cycles.to_string());
    let all = Vec::from_iter(text.split("\n\n").chain(main.split("\n\n")).map(str::trim));

    let heading = format!(
        "{}, {}: {}: {}.\n *\n *   {} reproducer.c -o reproducer\n *   {}{options} -np {} ./reproducer",
        case.name(),
        run.name,
        finding.call,
        finding.message,
        library.wrapper.join(" "),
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
        None => (!line.starts_with('#')).then(|| format!("{line}\n")),
    };
    source::sweep().lines().filter_map(chosen).collect()
}

/// `cycles.c` with plain functions.
fn plain_cycles() -> String {
    let plain = |line: &str| match line.strip_prefix("CYCLE(") {
        Some(rest) => format!("static void {}(void)\n", Vec::from_iter(rest.split(", ").take(2)).join("_")),
        None => format!("{line}\n"),
    };
    source::CYCLES.lines().map(plain).collect()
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
        "    struct call by_rank[] = {{\n{rows}    }};\n    call_count = {count};\n    calls = by_rank + call_count * rank;\n"
    ))
}

/// The last paragraph and those that it needs, in their order. `wrong` comes first, as the sweep calls it.
fn needed<'a>(paragraphs: &[&'a str]) -> Vec<&'a str> {
    let mut is_needed = Vec::from_iter((1..=paragraphs.len()).map(|position| position == paragraphs.len()));
    let mut open = vec![paragraphs.len() - 1];
    while let Some(user) = open.pop() {
        let code = paragraphs[user].lines().filter(|line| !line.starts_with("/*"));
        let words = Vec::from_iter(code.flat_map(|line| line.split(|it| !source::is_in_word(it))));
        for (index, paragraph) in paragraphs.iter().enumerate() {
            if !is_needed[index] && defined(paragraph).is_some_and(|name| words.contains(&name)) {
                is_needed[index] = true;
                open.push(index);
            }
        }
    }
    let mut needed = Vec::from_iter(paragraphs.iter().zip(is_needed).filter(|it| it.1).map(|it| *it.0));
    needed.sort_by_key(|paragraph| defined(paragraph) != Some("wrong"));
    needed
}

/// The first name that a paragraph defines.
fn defined(paragraph: &str) -> Option<&str> {
    let line = paragraph.lines().find(|line| line.starts_with(char::is_alphabetic))?;
    line[..line.find(['(', '[', ';', '{'])?].trim_end().rsplit(|it| !source::is_in_word(it)).next()
}
