//! Live objects over time: a chart for each kind, with a line for each creating line of source.

use std::cmp::Reverse;
use std::path::Path;

use crate::{Check, Finding, History, Kind};
use maud::{Markup, html};

use super::chart::{self, Axis, Line, MOST_LINES};
use crate::Report;
use crate::text::noun;

pub(super) fn section(report: &Report) -> Markup {
    let excused = report.excused.iter().filter(|it| it.listed.case.is_none()).map(|it| &it.listed.finding);
    let is_about_live_objects = |finding: &&Finding| matches!(finding.check, Check::Leak | Check::Growth);
    let findings: Vec<_> = report.findings.iter().chain(excused).filter(is_about_live_objects).collect();
    let mut charted: Vec<_> = findings
        .iter()
        .filter_map(|&finding| Some((finding, finding.history.as_ref().filter(|it| changes(it))?)))
        .collect();
    charted.sort_by_key(|(_, history)| Reverse(history.live.iter().max()));
    html! {
        @if !charted.is_empty() {
            section #history {
                h2 { "Live objects over time" }
                div.charts {
                    @for &kind in Kind::ALL { (of_kind(kind, false, &charted)) }
                    (of_kind(Kind::Memory, true, &charted))
                }
            }
        }
    }
}

/// Whether there is more to see than objects that are made at one time and then stay.
fn changes(history: &History) -> bool {
    let mut levels = history.live.iter().filter(|&&live| live > 0);
    levels.next().is_some_and(|first| levels.any(|live| live != first))
}

fn of_kind(kind: Kind, is_in_bytes: bool, charted: &[(&Finding, &History)]) -> Markup {
    let all: Vec<_> = charted
        .iter()
        .filter(|(finding, history)| (finding.kind, history.is_in_bytes) == (kind, is_in_bytes))
        .collect();
    let lines: Vec<_> =
        all.iter().take(MOST_LINES).map(|(finding, history)| line(finding, history)).collect();
    let steps =
        Axis::linear("communication steps", lines.iter().flat_map(|line| &line.points).map(|it| it.0));
    let live = Axis::linear("live on one rank", lines.iter().flat_map(|line| &line.points).map(|it| it.1));
    html! {
        @if !lines.is_empty() {
            figure.card {
                figcaption {
                    strong { (if is_in_bytes { "byte" } else { noun(kind) }) "s" }
                    @if all.len() > lines.len() { span.aside { " the highest " (lines.len()) " of " (all.len()) " lines" } }
                }
                (chart::draw(&steps, &live, &lines))
            }
        }
    }
}

fn line(finding: &Finding, history: &History) -> Line {
    let Finding { call, place, .. } = finding;
    let mut label = call.clone();
    if let Some(name) = Path::new(&place.file).file_name() {
        label += &format!(" at {}:{}", name.display(), place.line);
    }
    // Two stacks may end in one line.
    label.extend(finding.identifying_frames().get(1).map(|caller| format!(", from {}", caller.function)));
    let point = |(index, &live): (usize, &u64)| (index as f64 * history.steps_per_point as f64, live as f64);
    Line { label, points: history.live.iter().enumerate().map(point).collect() }
}
