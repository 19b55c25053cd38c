//! A report as a Markdown summary for a pull request.
//!
//! All that a user wrote stands in fenced blocks, where Markdown, HTML and mentions mean nothing.

use crate::cases::Cases;
use crate::snapshot_changes::ChangeTable;
use crate::summary::{accounts, one_line, summary};
use crate::text::{Plain, Text};
use crate::{CaseReport, Report, Verdict};

/// The blocks together stay under the 65,536 characters that GitHub takes in a comment.
const MOST_BYTES_IN_BLOCK: usize = 10_000;
const LONGEST_LINE: usize = 400;

pub(super) fn render(report: &Report) -> String {
    let mark = if report.verdict == Verdict::Clean { "✅" } else { "❌" };
    let mut page = format!("## {mark} smpi: {}\n", summary(report));

    let mut faults: String = report.failure.iter().map(|failure| Text(failure).to_string()).collect();
    faults.extend(report.findings.iter().map(|finding| Text(finding).to_string()));
    let without_diff = |case: &CaseReport| CaseReport { snapshot_diff: None, ..case.clone() };
    faults += &Cases(&Vec::from_iter(report.cases.iter().map(without_diff))).to_string();
    page += &section("What fails", "text", &faults);

    if Cases(&report.cases).table().is_none() {
        let pending: String = report.cases.iter().filter_map(|case| case.snapshot_diff.as_deref()).collect();
        let changes = report.cases.iter().flat_map(|case| &case.snapshot_changes);
        page += &snapshots("Snapshots that no longer match", ChangeTable::of(changes), &pending);
    }
    let accepted = report.snapshot_diff.as_deref().unwrap_or("");
    page += &snapshots("What changed in `snapshots/`", ChangeTable::of(&report.snapshot_changes), accepted);

    let notes = report.notes.iter().map(|note| ("note", note.clone())).chain(accounts(report));
    let notes: String = notes.map(|(label, text)| format!("{label}: {}\n", Plain(&text))).collect();
    page += &section("Notes", "text", &notes);

    let excused = report.excused.iter().map(|it| format!("{} [{}]", one_line(&it.listed.finding), it.reason));
    let excused: String = excused.map(|line| format!("{}\n", Plain(&line))).collect();
    if !excused.is_empty() {
        page += &format!(
            "\n<details><summary>Excused findings</summary>\n\n{}\n</details>\n",
            block("text", &excused)
        );
    }
    page
}

fn snapshots(title: &str, table: Option<ChangeTable>, diff: &str) -> String {
    table.map_or_else(|| section(title, "diff", diff), |table| section(title, "text", &table.to_string()))
}

fn section(title: &str, language: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("\n### {title}\n\n{}", block(language, text)) }
}

fn block(language: &str, text: &str) -> String {
    let (mut lines, mut shown) = (text.trim_end().lines(), String::new());
    while shown.len() < MOST_BYTES_IN_BLOCK
        && let Some(line) = lines.next()
    {
        shown.extend(Plain(line).to_string().chars().take(LONGEST_LINE).chain(['\n']));
    }
    let longest_run = shown.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    let rest = match lines.count() {
        0 => String::new(),
        count => format!("\nLines left out: {count}. The JSON report and the page have them.\n"),
    };
    format!("{fence}{language}\n{shown}{fence}\n{rest}")
}

#[cfg(test)]
mod tests {
    use crate::{CaseReport, Report, SnapshotChange, Verdict};

    #[test]
    fn many_changed_snapshots_are_one_table_with_nothing_left_out() {
        let case = |number: u64| {
            let name = format!("coll/alltoall/number_{number}");
            let change = SnapshotChange::new(
                &name,
                "ranks=8,in-place",
                "temporary bytes",
                [Some(10), Some(11 + number)],
            );
            CaseReport {
                verdict: Verdict::Findings,
                snapshot_changed: true,
                snapshot_diff: Some("-old line\n+new line\n".repeat(100)),
                snapshot_changes: vec![change],
                ..CaseReport::new(name)
            }
        };
        let report = Report::of_cases((0..35).map(case).collect());
        for text in [super::render(&report), report.to_string()] {
            let rows = Vec::from_iter(text.lines().filter(|line| line.contains("temporary bytes")));
            assert_eq!(rows.len(), 35, "{text}");
            assert!(rows[0].contains("+350.0%") && rows[0].contains("number_34"), "{text}");
            assert!(!text.contains("left out") && !text.contains("old line"), "{text}");
        }
    }
}
