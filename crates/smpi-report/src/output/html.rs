//! A report as one page that needs no other file and no network.

mod chart;
pub(super) mod comparison;
mod finding;
mod history;
mod source;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::excuse::{Excused, Listed};
use crate::snapshot_changes::ChangeTable;
use crate::summary::{accounts, reservations, summary};
use crate::text::Plain;
use crate::{CaseReport, Report, SnapshotChange, Verdict};

/// Beyond these, a browser slows down and nobody reads on.
const MOST_FINDINGS: usize = 500;
const MOST_FINDINGS_OF_CASE: usize = 10;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub(super) fn render(report: &Report) -> String {
    let notes: Vec<_> =
        report.other_notes().map(|note| ("note", note.clone())).chain(accounts(report)).collect();
    let body = html! {
        header {
            p.product { "smpi report" }
            h1 { (badge(report.verdict)) " " (summary(report)) (Plain(&reservations(report))) }
            @if let Some(seconds) = report.simulated_seconds { p.aside { "Simulated time: " (format!("{seconds:.9}")) " s" } }
            @if let Some(baseline) = &report.baseline { p.aside { "Baseline: " code { (Plain(baseline)) } } }
        }
        @if let Some(failure) = &report.failure { (finding::failure(failure)) }
        @if !report.findings.is_empty() {
            section #findings {
                h2 { "Findings" }
                (first_few(&report.findings, MOST_FINDINGS, |it| finding::card(it, None)))
            }
        }
        (history::section(report))
        @if !report.remarks.is_empty() {
            section #remarks {
                h2 { "Remarks" }
                (first_few(&report.remarks, MOST_FINDINGS, |it| finding::card(it, Some("one run cannot show this to be a fault"))))
            }
        }
        @if !notes.is_empty() {
            section #notes {
                h2 { "Notes" }
                dl.card { @for (label, text) in &notes { dt { (label) } dd { (Plain(text)) } } }
            }
        }
        @if !report.excused.is_empty() {
            section #excused {
                h2 { "Excused findings" }
                (first_few(&report.excused, MOST_FINDINGS, excused))
            }
        }
        @if !report.cases.is_empty() { (cases(&report.cases)) }
        @if let Some(text) = &report.snapshot_diff { section #snapshots { h2 { "What changed in snapshots/" } (change_table(&report.snapshot_changes)) (diff(text)) } }
    };
    page(&summary(report), &body)
}

fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "smpi: " (title) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("html/page.css"))) }
            }
            body {
                main { (body) }
                footer { "smpi " (env!("CARGO_PKG_VERSION")) }
                script { (PreEscaped(include_str!("html/page.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

fn badge(verdict: Verdict) -> Markup {
    match verdict {
        Verdict::Clean => html! { span.badge.good { "clean" } },
        Verdict::Findings => html! { span.badge.bad { "findings" } },
        Verdict::Failed => html! { span.badge.bad { "failed" } },
    }
}

fn first_few<T>(items: &[T], most: usize, show: impl Fn(&T) -> Markup) -> Markup {
    html! {
        @for item in items.iter().take(most) { (show(item)) }
        @if items.len() > most { p.aside { "And " (items.len() - most) " more; the JSON report lists them all." } }
    }
}

fn excused(Excused { reason, listed: Listed { case, finding }, .. }: &Excused) -> Markup {
    let reason = case.as_ref().map_or(reason.clone(), |case| format!("{case}: {reason}"));
    finding::card(finding, Some(&reason))
}

fn cases(cases: &[CaseReport]) -> Markup {
    let mut cases: Vec<_> = cases.iter().collect();
    cases.sort_by_key(|case| case.verdict == Verdict::Clean);
    html! {
        section #cases {
            h2 { "Cases" }
            (change_table(cases.iter().flat_map(|case| &case.snapshot_changes)))
            p.filters {
                input #words type="search" placeholder="Filter by name" aria-label="Filter by name";
                label { input #failing type="checkbox"; " failing only" }
                output #shown {}
            }
            table.card {
                thead { tr { th { "Case" } th.number { "Runs" } th { "Verdict" } } }
                tbody { @for case in cases { (case_row(case)) } }
            }
        }
    }
}

fn case_row(case: &CaseReport) -> Markup {
    let name = Plain(&case.name);
    html! {
        tr data-name=(name) data-failing[case.verdict != Verdict::Clean] {
            td {
                @if case.verdict == Verdict::Clean { code { (name) } } @else {
                    details {
                        summary { code { (name) } @if case.snapshot_changed { span.aside { " snapshot changed" } } }
                        @if let Some(run) = &case.failing_run { p { "Smallest failing run: " code { (Plain(run)) } } }
                        @if let Some(command) = &case.rerun { p { "Rerun it with " code { (Plain(command)) } } }
                        @if let Some(failure) = &case.failure { (finding::failure(failure)) }
                        (first_few(&case.findings, MOST_FINDINGS_OF_CASE, |it| finding::card(it, None)))
                        @if let Some(text) = &case.snapshot_diff { (diff(text)) }
                    }
                }
            }
            td.number { (case.runs) }
            td { (badge(case.verdict)) }
        }
    }
}

fn change_table<'a>(changes: impl IntoIterator<Item = &'a SnapshotChange>) -> Markup {
    let Some(table) = ChangeTable::of(changes) else { return Markup::default() };
    let is_number = |column| column < ChangeTable::NUMBERS;
    html! {
        p.aside { (table.caption()) }
        table.card.changes {
            thead { tr {
                @for (column, text) in ChangeTable::HEADINGS.iter().enumerate() { th.number[is_number(column)] { (text) } }
            } }
            tbody { @for row in &table.rows {
                tr { @for (column, text) in row.iter().enumerate() { td.number[is_number(column)] { (text) } } }
            } }
        }
    }
}

fn diff(text: &str) -> Markup {
    html! {
        pre { @for line in text.lines() { span.added[line.starts_with('+')].marked[line.starts_with('-')] { (Plain(line)) "\n" } } }
    }
}
