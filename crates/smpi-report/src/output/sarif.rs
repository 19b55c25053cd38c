//! A report as SARIF 2.1.0, which code hosts show beside the source.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::hash::Hasher;
use std::io::{self, Write};
use std::path::Path;

use fnv::FnvHasher;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::baseline::details;
use super::triage::NEW;
use crate::advice::help;
use crate::excuse::{Excuse, Listed};
use crate::text::{Plain, headline, noun};
use crate::{Check, Failure, Finding, Frame, Kind, Label, Place, Report, Verdict};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
struct Run<'a> {
    tool: Value,
    invocations: [Value; 1],
    #[serde(serialize_with = "stream_results")]
    results: &'a Report,
}

/// A finding that becomes a result.
struct Shown<'a> {
    case: Option<&'a str>,
    finding: &'a Finding,
    is_in_baseline: bool,
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let rules: BTreeSet<_> =
        shown(report).map(|Shown { finding, .. }| (finding.check, finding.kind)).collect();
    let rules: Vec<_> = rules.into_iter().map(rule).collect();
    let tool = json!({"driver": {"name": "smpi", "version": env!("CARGO_PKG_VERSION"), "rules": rules}});
    let run = Run { tool, invocations: [invocation(report)], results: report };
    serde_json::to_writer_pretty(&mut *out, &Log { schema: SCHEMA, version: "2.1.0", runs: [run] })?;
    writeln!(out)
}

/// Suppressed findings are left out, since GitHub ignores `suppressions` and would raise an alert for each.
fn shown(report: &Report) -> impl Iterator<Item = Shown<'_>> {
    let known = report.excused.iter().filter(|excused| excused.by == Excuse::Baseline).map(|excused| {
        let Listed { case, finding } = &excused.listed;
        Shown { case: case.as_deref(), finding, is_in_baseline: true }
    });
    report.listed().map(|(case, finding)| Shown { case, finding, is_in_baseline: false }).chain(known)
}

/// Builds one result at a time, since a result takes many times the memory of its finding.
fn stream_results<S: Serializer>(report: &&Report, serializer: S) -> Result<S::Ok, S::Error> {
    let mut occurrences = HashMap::<u64, u64>::new();
    serializer.collect_seq(shown(report).map(|shown| {
        let hash = fingerprint(report, &shown);
        let occurrence = occurrences.entry(hash).and_modify(|count| *count += 1).or_insert(1);
        let mut result = result(report, &shown);
        // GitHub reads this key alone.
        result["partialFingerprints"] =
            json!({"primaryLocationLineHash": format!("{hash:016x}:{occurrence}")});
        result
    }))
}

/// Stays the same when lines move or the checkout does, as a finding's place in a baseline does.
fn fingerprint(report: &Report, &Shown { case, finding, .. }: &Shown) -> u64 {
    let mut hasher = FnvHasher::default();
    let (rule, details) = (rule_id(finding.check, finding.kind), details(finding, report));
    for part in
        [Some(&*rule), case, Some(&*finding.call)].into_iter().chain(details.iter().map(Option::as_deref))
    {
        hasher.write(part.unwrap_or("").as_bytes());
        hasher.write_u8(0);
    }
    hasher.finish()
}

fn rule_id(check: Check, kind: Kind) -> String {
    format!("{check}/{kind}")
}

fn rule((check, kind): (Check, Kind)) -> Value {
    let (meaning, remedy) = match check {
        Check::Misuse => {
            ("A call breaks a rule of MPI, as a second free does.", "Correct the call that is named.")
        }
        Check::Deadlock => ("No rank can go on.", "Match each call that is waiting with a call on its peer."),
        Check::Leak => ("An object is still live when it is due.", "Release it after its last use."),
        Check::Heap => {
            ("The run does not give back all of its heap.", "Free the blocks from the line that is named.")
        }
        Check::Growth => ("More is live with every step.", "Release in each step what the step creates."),
        Check::Result => {
            ("A result is not the expected one.", "Repeat the failing run, and compare the values.")
        }
    };
    let name = format!("{check}: {}", noun(kind));
    json!({
        "id": rule_id(check, kind),
        "shortDescription": {"text": name},
        "fullDescription": {"text": format!("{name}. {meaning}")},
        "help": {"text": help(&Finding::new(check, kind, Place::default(), "")).unwrap_or(remedy)},
    })
}

fn result(report: &Report, &Shown { case, finding, is_in_baseline }: &Shown) -> Value {
    let mut parts = vec![format!("{}: {}", finding.check, headline(finding))];
    parts.extend((!finding.call.is_empty()).then(|| format!("call: {}", finding.call)));
    parts.extend(case.map(|case| format!("case: {case}")));
    let unplaced = finding.notes.iter().filter(|note| note.place.is_none() && note.label != Label::Source);
    parts.extend(unplaced.map(|note| format!("{}: {}", note.label, note.text)));
    parts.extend(help(finding).map(|help| format!("help: {help}")));
    let mut result = json!({
        "ruleId": rule_id(finding.check, finding.kind),
        "level": if is_in_baseline { "note" } else { "error" },
        "message": message(&parts.join("; ")),
        "properties": {"count": finding.count, "bytes": finding.bytes},
    });
    if is_in_baseline {
        result["baselineState"] = json!("unchanged");
    } else if let Some(note) = finding.note(&Label::Baseline) {
        result["baselineState"] = json!(if note.text == NEW { "new" } else { "updated" });
    }

    // Code hosts refuse a result with no file, so code without lines is placed at its module.
    let module = || finding.stack.first().and_then(|frame| location(report, &Place::new(&frame.module, 0)));
    result["locations"] = location(report, &finding.place).or_else(module).into_iter().collect();
    let related = finding.notes.iter().enumerate().filter_map(|(id, note)| {
        let mut location = location(report, note.place.as_ref()?)?;
        location["id"] = json!(id);
        location["message"] = message(format!("{} {}", note.label, note.text).trim_end());
        Some(location)
    });
    result["relatedLocations"] = related.collect();
    if !finding.stack.is_empty() {
        let frame = |Frame { function, module, place, .. }: &Frame| {
            let mut location = location(report, place).unwrap_or(json!({}));
            location["logicalLocations"] = json!([{"fullyQualifiedName": function, "kind": "function"}]);
            json!({"location": location, "module": module})
        };
        result["stacks"] = json!([{"frames": finding.stack.iter().map(frame).collect::<Value>()}]);
    }
    if let Some(flow) = code_flow(report, finding) {
        result["codeFlows"] = json!([flow]);
    }
    result
}

/// The calls that lead to the finding's line, outermost first. GitHub shows these, and not a stack.
fn code_flow(report: &Report, finding: &Finding) -> Option<Value> {
    let step = |frame: &Frame| {
        let mut location = location(report, &frame.place)?;
        location["message"] = message(&format!("in {}", frame.function));
        Some(json!({"location": location}))
    };
    let steps: Vec<_> = finding.identifying_frames().iter().rev().filter_map(step).collect();
    (steps.len() > 1).then(|| json!({"threadFlows": [{"locations": steps}]}))
}

/// What is no finding: crashes, changed snapshots and notes.
fn invocation(report: &Report) -> Value {
    let notice = |level, text: &str| json!({"level": level, "message": message(text)});
    let failed =
        |who: &str, failure: &Failure| notice("error", &format!("{who} failed: {}", failure.message));
    let mut notices: Vec<_> = report.notes.iter().map(|note| notice("note", note)).collect();
    notices.extend(report.failure.iter().map(|failure| failed(&format!("rank {}", failure.rank), failure)));
    for case in &report.cases {
        notices.extend(case.failure.iter().map(|failure| failed(&case.name, failure)));
        notices.extend(
            case.snapshot_changed.then(|| notice("error", &format!("the snapshot of {} changed", case.name))),
        );
    }
    json!({
        "executionSuccessful": report.verdict != Verdict::Failed,
        "exitCode": report.verdict.exit_status(),
        "toolExecutionNotifications": notices,
    })
}

/// In a SARIF message, square brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = Plain(text).to_string().replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn location(report: &Report, Place { file, line, .. }: &Place) -> Option<Value> {
    if file.is_empty() {
        return None;
    }
    let path = Path::new(report.checkout_paths.get(file).unwrap_or(file));
    let path = path.strip_prefix(env::current_dir().unwrap_or_default()).unwrap_or(path);
    let scheme = if path.has_root() { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED_IN_PATHS));
    let mut physical = json!({"artifactLocation": {"uri": uri}});
    if *line > 0 {
        physical["region"] = json!({"startLine": line});
    }
    Some(json!({"physicalLocation": physical}))
}
