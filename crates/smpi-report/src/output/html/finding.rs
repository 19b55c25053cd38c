//! One finding on the page: its headline, source, stack and notes.

use crate::Label;
use crate::{Failure, Finding, Place};
use maud::{Markup, html};

use super::source::excerpt;
use crate::advice::help;
use crate::output::lookup::source_line;
use crate::text::{Plain, headline, job_lines};

/// One with an `excuse` starts folded.
pub(super) fn card(finding: &Finding, excuse: Option<&str>) -> Markup {
    let notes = finding.notes.iter().filter(|note| note.label != Label::Source);
    html! {
        details.card.finding open[excuse.is_none()] {
            summary {
                span.badge.bad[excuse.is_none()] { (finding.check) } " "
                strong { (Plain(&headline(finding))) }
                span.where { (place(&finding.place)) " " code { (Plain(&finding.call)) } }
                @if let Some(excuse) = excuse { span.where { (Plain(excuse)) } }
            }
            (excerpt(&finding.place, source_line(finding)))
            dl {
                @if !finding.stack.is_empty() {
                    dt { "stack" }
                    dd { ol.stack { @for frame in &finding.stack {
                        li {
                            code { (Plain(&frame.function)) } " "
                            span.aside {
                                @if frame.place.file.is_empty() { code { (Plain(&frame.module)) } } @else { (place(&frame.place)) }
                            }
                        }
                    } } }
                }
                @for note in notes {
                    dt { (Plain(note.label.as_str())) }
                    dd {
                        @if let Some(at) = &note.place { (place(at)) " " }
                        (Plain(&note.text))
                        @if let Some(at) = note.place.as_ref().filter(|_| note.label == Label::Inside) { (excerpt(at, None)) }
                    }
                }
                @for (label, text) in job_lines(finding) { dt { (label) } dd { code { (Plain(&text)) } } }
                @if let Some(help) = help(finding) { dt { "help" } dd { (help) } }
            }
        }
    }
}

pub(super) fn failure(failure: &Failure) -> Markup {
    html! {
        div.card.finding {
            span.badge.bad { "failed" } " "
            strong { "rank " (failure.rank) ": " (Plain(&failure.message)) }
            span.where { (place(&failure.place)) }
            (excerpt(&failure.place, None))
        }
    }
}

fn place(place: &Place) -> Markup {
    html! { @if !place.file.is_empty() { code { (Plain(&place.to_string())) } } }
}
