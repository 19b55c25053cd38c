//! A report as SARIF 2.1.0, which code hosts show beside the source.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;

use crate::Label;
use crate::{Check, Failure, Finding, Frame, Kind, Place};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::triage::NEW;
use crate::advice::help;
use crate::excuse::{Excuse, Excused, Listed};
use crate::text::{Plain, headline, noun};
use crate::{Report, Verdict};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(super) fn render(report: &Report) -> String {
    let mut results = Vec::new();
    let mut rules = BTreeSet::new();
    for (case, finding) in report.listed() {
        let mut result = result(report, case, finding, "error");
        if let Some(note) = finding.notes.iter().find(|note| note.label == Label::Baseline) {
            result["baselineState"] = json!(if note.text == NEW { "new" } else { "updated" });
        }
        results.push(result);
        rules.insert((finding.check, finding.kind));
    }
    for Excused { by, reason, listed: Listed { case, finding } } in &report.excused {
        let mut result = result(report, case.as_deref(), finding, "note");
        match by {
            Excuse::Baseline => result["baselineState"] = json!("unchanged"),
            Excuse::Suppression => {
                result["suppressions"] = json!([{"kind": "external", "justification": reason}])
            }
            Excuse::Ignore => continue,
        }
        results.push(result);
        rules.insert((finding.check, finding.kind));
    }

    let rules: Vec<_> = rules.into_iter().map(rule).collect();
    let driver = json!({"name": "smpi", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let run = json!({"tool": {"driver": driver}, "invocations": [invocation(report)], "results": results});
    let schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
    format!("{:#}\n", json!({"$schema": schema, "version": "2.1.0", "runs": [run]}))
}

fn rule((check, kind): (Check, Kind)) -> Value {
    json!({"id": format!("{check}/{kind}"), "shortDescription": {"text": format!("{check}: {}", noun(kind))}})
}

fn result(report: &Report, case: Option<&str>, finding: &Finding, level: &str) -> Value {
    let mut parts = vec![format!("{}: {}", finding.check, headline(finding))];
    parts.extend((!finding.call.is_empty()).then(|| format!("call: {}", finding.call)));
    parts.extend(case.map(|case| format!("case: {case}")));
    let unplaced = finding.notes.iter().filter(|note| note.place.is_none() && note.label != Label::Source);
    parts.extend(unplaced.map(|note| format!("{}: {}", note.label, note.text)));
    parts.extend(help(finding).map(|help| format!("help: {help}")));
    let mut result = json!({
        "ruleId": format!("{}/{}", finding.check, finding.kind),
        "level": level,
        "message": message(&parts.join("; ")),
        "properties": {"count": finding.count, "bytes": finding.bytes},
    });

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
    result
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
