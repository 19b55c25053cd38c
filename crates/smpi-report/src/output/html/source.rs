//! The lines around a place, from the file as it is now.

use crate::Place;
use maud::{Markup, html};

use crate::output::sources;
use crate::text::Plain;

const LINES_AROUND: u32 = 2;
/// A trace may be gigabytes long, and is read for each finding.
const MOST_BYTES_READ: u64 = 4 << 20;

/// If the file is gone, or no longer has the `recorded` line there, only that line is shown.
pub(super) fn excerpt(place: &Place, recorded: Option<&str>) -> Markup {
    let is_near = |number: u32| number.abs_diff(place.line) <= LINES_AROUND;
    let near = sources::lines(&place.file, MOST_BYTES_READ, is_near, place.line.saturating_add(LINES_AROUND));
    let agrees = |text: &str| recorded.is_none_or(|recorded| text.trim().starts_with(recorded));
    let is_current = near.iter().any(|(number, text)| *number == place.line && agrees(text));
    let lines =
        if is_current { near } else { recorded.iter().map(|&text| (place.line, text.to_owned())).collect() };
    html! {
        @if !lines.is_empty() {
            pre { @for (number, text) in lines { span.marked[number == place.line] data-line=(number) { (Plain(&text)) "\n" } } }
        }
    }
}
