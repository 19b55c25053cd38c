use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use crate::deliver;
use crate::samples::{FORMAT_1, leak, marked_up, report, with};

/// `report` in the format of `flag`. Suppressions and a baseline each excuse one of its findings, if it has them.
fn written(flag: &str, report: &Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    let [out, toml] = ["out", "toml"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&toml, "[[suppress]]\nkind = 'request'\nat_most = 100000\nreason = '<b>@all ```'").unwrap();
    let old = crate::samples::report(
        [with(leak(1), "/count", 1), report["findings"][1].clone()].into_iter().filter(Value::is_object),
    );
    deliver(report, Some(("--baseline", &old.to_string())), &[flag, &out, "--suppressions", &toml]).unwrap();
    fs::read_to_string(out).unwrap()
}

/// With nothing excused yet, as a run gives it.
fn full() -> Value {
    with(serde_json::from_str(FORMAT_1).unwrap(), "/excused", json!([]))
}

#[test]
fn junit_has_a_test_for_each_case_and_finding() {
    let xml = written("--junit", &full());
    let document = roxmltree::Document::parse(&xml).unwrap();
    let named = |tag: &'static str| document.descendants().filter(move |node| node.has_tag_name(tag));
    let suite = named("testsuite").next().unwrap();
    for (total, tag, count) in [
        ("tests", "testcase", 11),
        ("failures", "failure", 6),
        ("errors", "error", 2),
        ("skipped", "skipped", 2),
    ] {
        assert_eq!(
            (suite.attribute(total), named(tag).count()),
            (Some(&*count.to_string()), count),
            "{total}"
        );
    }
    let test = named("testcase").find(|test| test.attribute("classname") == Some("smpi.leak.comm")).unwrap();
    assert_eq!(test.attribute("name"), Some("MPI_Comm_dup at /home/ada/halo/src/halo.c:41"));
    assert!(written("--junit", &report([])).contains(r#"tests="1" failures="0" errors="0""#));
}

#[test]
fn users_text_stays_text_in_junit() {
    let xml = written("--junit", &marked_up());
    let document = roxmltree::Document::parse(&xml).unwrap();
    assert!(document.descendants().all(|node| !node.has_tag_name("img")));
    let name =
        document.descendants().find(|node| node.has_tag_name("testcase")).unwrap().attribute("name").unwrap();
    assert!(name.starts_with("coll/reduce/binomial</script><img src=x onerror=alert(1)>\"'&amp;]]>"));
    assert!(name.ends_with(r"\n# \u{1b}[2J\u{0}\u{202e}\u{ffff}é"));
}

#[test]
fn users_text_cannot_drive_a_terminal() {
    let text = format!("{}", serde_json::from_value::<smpi_leakcheck::Report>(marked_up()).unwrap());
    assert!(text.contains(r"\u{1b}[2J") && !text.contains(['\u{1b}', '\0', '\u{202e}']));
}

#[test]
fn sarif_meets_its_schema() {
    let metadata = Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]).output().unwrap();
    assert!(metadata.status.success(), "{}", String::from_utf8_lossy(&metadata.stderr));
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "serde-sarif").unwrap();
    let schema = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json");
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    let schema = compiler.compile(schema.to_str().unwrap(), &mut schemas).unwrap();

    for report in [report([]), report([leak(0), leak(2)]), full(), marked_up()] {
        let sarif: Value = serde_json::from_str(&written("--sarif", &report)).unwrap();
        schemas.validate(&sarif, schema).unwrap_or_else(|error| panic!("{error:#}"));
        assert!(schemas.validate(&with(sarif, "/runs/0/tool", json!({})), schema).is_err());
    }
}

#[test]
fn sarif_places_each_finding_and_says_how_it_stands() {
    let spaced = with(with(leak(9), "/file", "my src/a#b.c"), "/message", "see [a](b) {0}");
    let report = report([leak(41), with(leak(5), "/kind", "op"), with(leak(7), "/kind", "request"), spaced]);
    let sarif: Value = serde_json::from_str(&written("--sarif", &report)).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let brief = |result: &Value| {
        let at = &result["locations"][0]["physicalLocation"];
        json!([
            result["ruleId"],
            result["level"],
            at["artifactLocation"]["uri"],
            at["region"]["startLine"],
            result["baselineState"]
        ])
    };
    let expected = json!([
        ["leak/comm", "error", "file:///old/src/halo.c", 41, "updated"],
        ["leak/comm", "error", "my%20src/a%23b.c", 9, "new"],
        ["leak/op", "note", "file:///old/src/halo.c", 5, "unchanged"],
    ]);
    assert_eq!(results.iter().map(brief).collect::<Value>(), expected);
    assert!(results[1]["message"]["text"].as_str().unwrap().contains(r"see \[a\](b) {{0}}"));
}

#[test]
fn sarif_has_what_github_asks_of_rules_and_shows_the_callers() {
    let report = report([leak(41), with(leak(7), "/kind", "request"), with(leak(9), "/check", "misuse")]);
    let sarif: Value = serde_json::from_str(&written("--sarif", &report)).unwrap();
    let run = &sarif["runs"][0];
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    let texts = |rule: &Value| json!([rule["id"], rule["fullDescription"]["text"], rule["help"]["text"]]);
    let expected = json!([
        [
            "misuse/comm",
            "misuse: communicator. A call breaks a rule of MPI, as a second free does.",
            "Correct the call that is named."
        ],
        ["leak/comm", "leak: communicator. An object is still live when it is due.", "call MPI_Comm_free"],
    ]);
    assert_eq!(rules.iter().map(texts).collect::<Value>(), expected);
    let steps = run["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap();
    let brief = |step: &Value| {
        json!([
            step["location"]["message"]["text"],
            step["location"]["physicalLocation"]["region"]["startLine"]
        ])
    };
    assert_eq!(steps.iter().map(brief).collect::<Value>(), json!([["in main", 7], ["in setup(int)", 41]]));
}

#[test]
fn a_sarif_fingerprint_tells_findings_apart_and_outlasts_moved_lines_and_counts() {
    let fingerprints = |findings: [Value; 3]| {
        let sarif: Value = serde_json::from_str(&written("--sarif", &report(findings))).unwrap();
        let results = sarif["runs"][0]["results"].as_array().unwrap();
        BTreeSet::from_iter(
            results.iter().map(|it| it["partialFingerprints"]["primaryLocationLineHash"].to_string()),
        )
    };
    let from_solve = |line| with(leak(line), "/stack/1/function", "solve");
    let before = fingerprints([leak(5), leak(9), from_solve(5)]);
    assert_eq!(before.len(), 3);
    assert_eq!(fingerprints([from_solve(25), with(leak(25), "/count", 9), leak(29)]), before);
    assert_ne!(fingerprints([leak(5), leak(9), leak(12)]), before);
}

#[test]
fn markdown_has_the_verdict_the_findings_and_what_changed_in_snapshots() {
    let markdown = written("--markdown", &full());
    assert!(
        markdown
            .starts_with("## ❌ smpi: 3 of 4 cases failed, in 434 runs (1 in the baseline, 1 suppressed)\n")
    );
    for part in [
        "leak: 16 communicators never freed (ranks 0-3)\n",
        "### Snapshots that no longer match\n\n```diff\n--- snapshots/p2p/ring.snap\n",
        "### What changed in `snapshots/`\n\n```diff\n--- snapshots/p2p/probe.snap\n",
    ] {
        assert!(markdown.contains(part), "{part} is not in {markdown}");
    }
}

#[test]
fn users_text_stays_in_code_blocks_in_markdown() {
    let markdown = written("--markdown", &marked_up());
    let (mut is_in_block, mut inside, mut outside) = (false, String::new(), String::new());
    for event in Parser::new(&markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            event => *(if is_in_block { &mut inside } else { &mut outside }) += &format!("{event:?}"),
        }
    }
    assert!(inside.contains("@all") && !outside.contains("@all") && !outside.contains("img"), "{outside}");
    assert!(outside.contains("Notes") && !markdown.contains(['\u{1b}', '\0']));
}

#[test]
fn markdown_fits_in_a_comment_however_many_findings_there_are() {
    let markdown = written("--markdown", &report((0..2000).map(leak)));
    assert!(markdown.len() < 65_536 && markdown.contains("Lines left out: "));
}
