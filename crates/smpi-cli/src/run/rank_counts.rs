//! The value of `-np`: a number of ranks, or a list such as `1-8,16`.

use std::collections::BTreeSet;
use std::str::FromStr;

const MOST_RANKS: u32 = 1 << 24;
const MOST_COUNTS: usize = 10_000;

/// Ascending, and at least one.
#[derive(Clone)]
pub struct RankCounts(pub Vec<u32>);

impl FromStr for RankCounts {
    type Err = String;

    fn from_str(text: &str) -> Result<RankCounts, String> {
        let number = |text: &str| {
            let number = text.trim().parse().ok().filter(|number| (1..=MOST_RANKS).contains(number));
            number.ok_or(format!("`{text}` is not a number of ranks from 1 to {MOST_RANKS}"))
        };
        let mut counts = BTreeSet::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').filter(|it| !it.0.is_empty()).unwrap_or((part, part));
            let (first, last) = (number(first)?, number(last)?);
            if first > last {
                return Err(format!("`{part}` must go upwards"));
            }
            counts.extend((first..=last).take(MOST_COUNTS + 1));
            if counts.len() > MOST_COUNTS {
                return Err(format!("a list may have at most {MOST_COUNTS} rank counts"));
            }
        }
        Ok(RankCounts(counts.into_iter().collect()))
    }
}
