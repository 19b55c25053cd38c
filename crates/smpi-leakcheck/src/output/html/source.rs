//! The lines around a place, from the file as it is now.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use maud::{Markup, html};
use smpi_core::Place;

use crate::text::Plain;

const LINES_AROUND: u32 = 2;
const LONGEST_LINE: usize = 200;
/// A trace may be gigabytes long.
const MOST_BYTES_READ: u64 = 4 << 20;

/// If the file is gone, or no longer has the `recorded` line there, only that line is shown.
pub(super) fn excerpt(place: &Place, recorded: Option<&str>) -> Markup {
    let is_current = |lines: &Vec<(u32, String)>| {
        let agrees = |text: &str| recorded.is_none_or(|recorded| text.trim().starts_with(recorded));
        lines.iter().any(|(number, text)| *number == place.line && agrees(text))
    };
    let lines = read(place).filter(is_current).or_else(|| Some(vec![(place.line, recorded?.to_owned())]));
    html! {
        @if let Some(lines) = lines {
            pre { @for (number, text) in lines {
                span.marked[number == place.line] data-line=(number) {
                    (Plain(&text.chars().take(LONGEST_LINE).collect::<String>())) "\n"
                }
            } }
        }
    }
}

fn read(place: &Place) -> Option<Vec<(u32, String)>> {
    let file = File::open(Some(Path::new(&place.file)).filter(|path| path.is_file())?).ok()?;
    let lines = (1..=place.line.saturating_add(LINES_AROUND))
        .zip(BufReader::new(file.take(MOST_BYTES_READ)).split(b'\n').map_while(Result::ok));
    let text = |line: &[u8]| {
        String::from_utf8_lossy(line).trim_start_matches('\u{feff}').trim_end_matches('\r').to_owned()
    };
    let near = lines.filter(|(number, _)| number.abs_diff(place.line) <= LINES_AROUND);
    Some(near.map(|(number, line)| (number, text(&line))).collect())
}
