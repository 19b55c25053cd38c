//! Reads the lines that findings point at.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::{Finding, Place};

use super::lookup::source_line;

const LONGEST_LINE: usize = 200;

/// The text at each place whose finding does not bring it, as a replay's does not. The keys are `file:line`.
pub(super) fn missing_lines<'a>(findings: impl Iterator<Item = &'a Finding>) -> BTreeMap<String, String> {
    let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
    for Finding { place, .. } in findings.filter(|finding| source_line(finding).is_none()) {
        wanted.entry(&place.file).or_default().insert(place.line);
    }
    let texts = wanted.iter().flat_map(|(&file, numbers)| {
        let lines =
            lines(file, u64::MAX, |number| numbers.contains(&number), numbers.last().copied().unwrap_or(0));
        lines
            .into_iter()
            .map(move |(number, text)| (Place::new(file, number).to_string(), text.trim().to_owned()))
    });
    texts.collect()
}

/// The wanted lines up to line `last`, within the first `most_bytes` of `file`. None if it is no readable file.
pub(super) fn lines(
    file: &str,
    most_bytes: u64,
    is_wanted: impl Fn(u32) -> bool,
    last: u32,
) -> Vec<(u32, String)> {
    let Some(file) = Path::new(file).is_file().then(|| File::open(file).ok()).flatten() else {
        return Vec::new();
    };
    let text = |line: &[u8]| {
        String::from_utf8_lossy(line)
            .trim_start_matches('\u{feff}')
            .trim_end()
            .chars()
            .take(LONGEST_LINE)
            .collect()
    };
    let lines = (1..=last).zip(BufReader::new(file.take(most_bytes)).split(b'\n').map_while(Result::ok));
    lines.filter(|(number, _)| is_wanted(*number)).map(|(number, line)| (number, text(&line))).collect()
}
