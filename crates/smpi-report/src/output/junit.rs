//! A report as JUnit XML: a test for each case, or for each finding of a program.

use std::collections::BTreeMap;
use std::io;

use crate::{Finding, Place};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::excuse::Excused;
use crate::summary::one_line;
use crate::text::{Plain, Text, headline};
use crate::{CaseReport, Report, Verdict};

struct Test {
    class: String,
    name: String,
    place: Place,
    /// The child element, its message and its text. A test that passed has none.
    result: Option<(&'static str, String, String)>,
}

pub(super) fn render(report: &Report) -> String {
    let mut tests: Vec<_> = report.cases.iter().map(of_case).collect();
    if report.cases.is_empty() || report.failure.is_some() {
        let result = report.failure.as_ref().map(|it| ("error", it.message.clone(), Text(it).to_string()));
        // A deadlock is among the findings.
        let name = "the program does not fail".to_owned();
        tests.push(Test { class: "smpi".to_owned(), name, place: Place::default(), result });
    }
    tests.extend(report.findings.iter().map(|finding| of_finding(finding, "failure", headline(finding))));
    let skipped =
        |Excused { reason, listed, .. }: &Excused| of_finding(&listed.finding, "skipped", reason.clone());
    tests.extend(report.excused.iter().map(skipped));

    // Viewers merge tests of one name, and two stacks can end in one line.
    let mut seen = BTreeMap::new();
    for test in &mut tests {
        let count =
            seen.entry((test.class.clone(), test.name.clone())).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            test.name += &format!(" ({count})");
        }
    }
    let mut writer = Writer::new_with_indent(Vec::new(), b' ', 2);
    write_suite(&mut writer, &tests).expect("writing to memory succeeds");
    String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
}

fn of_case(case: &CaseReport) -> Test {
    let message = case.failure.as_ref().map(|failure| failure.message.clone());
    let message =
        message.or(case.findings.first().map(one_line)).unwrap_or("its snapshot changed".to_owned());
    let element = if case.verdict == Verdict::Failed { "error" } else { "failure" };
    Test {
        class: format!("smpi.{}", case.name.split('/').next().unwrap_or_default()),
        name: case.name.clone(),
        place: Place::default(),
        result: (case.verdict != Verdict::Clean).then(|| (element, message, case.to_string())),
    }
}

fn of_finding(finding: &Finding, element: &'static str, message: String) -> Test {
    let Finding { check, kind, call, place, .. } = finding;
    let at = if place.file.is_empty() { String::new() } else { format!("at {place}") };
    let words: Vec<&str> = [call.as_str(), &at].into_iter().filter(|word| !word.is_empty()).collect();
    Test {
        class: format!("smpi.{check}.{kind}"),
        name: if words.is_empty() { check.to_string() } else { words.join(" ") },
        place: place.clone(),
        result: Some((element, message, Text(finding).to_string())),
    }
}

fn write_suite(writer: &mut Writer<Vec<u8>>, tests: &[Test]) -> io::Result<()> {
    let count = |element| {
        tests
            .iter()
            .filter(|test| test.result.as_ref().is_some_and(|result| result.0 == element))
            .count()
            .to_string()
    };
    let totals = [
        ("name", "smpi".to_owned()),
        ("tests", tests.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
    ];
    let totals = totals.each_ref().map(|(name, value)| (*name, value.as_str()));
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer.create_element("testsuites").write_inner_content(|writer| {
        let suite = writer.create_element("testsuite").with_attributes(totals);
        suite
            .write_inner_content(|writer| tests.iter().try_for_each(|test| write_test(writer, test)))
            .map(drop)
    })?;
    Ok(())
}

fn write_test(writer: &mut Writer<Vec<u8>>, Test { class, name, place, result }: &Test) -> io::Result<()> {
    // XML cannot hold control characters, even escaped.
    let [class, name, file] = [class, name, &place.file].map(|text| Plain(text).to_string());
    let mut test =
        writer.create_element("testcase").with_attributes([("classname", &*class), ("name", &*name)]);
    if !file.is_empty() {
        test = test.with_attributes([("file", &*file), ("line", &*place.line.to_string())]);
    }
    let Some((element, message, text)) = result else { return test.write_empty().map(drop) };
    test.write_inner_content(|writer| {
        let result =
            writer.create_element(*element).with_attribute(("message", &*Plain(message).to_string()));
        result.write_text_content(BytesText::new(text.trim_end())).map(drop)
    })?;
    Ok(())
}
