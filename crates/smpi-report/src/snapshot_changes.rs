//! The figures that moved in snapshots, and the one table that shows many of them.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::counted;
use crate::text::Plain;

/// Up to this many snapshots are easier to read as diffs.
const MOST_DIFFS: usize = 3;
const MOST_ROWS: usize = 50;

/// One figure or line of a case's snapshot that differs from the reviewed one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SnapshotChange {
    /// The case's name.
    pub case: String,
    /// The run's name.
    pub run: String,
    /// What is counted, or the text of a line that counts nothing.
    pub figure: String,
    /// The reviewed value. `None` for a new run or line.
    pub before: Option<u64>,
    /// The value now. `None` for a run or line that is gone.
    pub after: Option<u64>,
}

impl SnapshotChange {
    /// A change of `figure` in `run` of `case`, from the first of `values` to the second.
    pub fn new(case: &str, run: &str, figure: &str, [before, after]: [Option<u64>; 2]) -> SnapshotChange {
        SnapshotChange { case: case.into(), run: run.into(), figure: figure.into(), before, after }
    }

    /// By ratio, since figures have different units, and then by difference. What came or went has no size.
    fn size(&self) -> Option<(u128, u64)> {
        let (before, after) = self.before.zip(self.after)?;
        let percent = u128::from(before.max(after)) * 100 / u128::from(before.min(after).max(1));
        Some((percent, before.abs_diff(after)))
    }

    fn describe(&self) -> String {
        match (self.before, self.after) {
            (None | Some(0), _) => "new".to_owned(),
            (_, None) => "gone".to_owned(),
            (Some(before), Some(after)) => format!("{:+.1}%", (after as f64 / before as f64 - 1.0) * 100.0),
        }
    }
}

/// A row for each snapshot with its largest change, the largest first.
pub(crate) struct ChangeTable {
    pub(crate) rows: Vec<[String; 7]>,
}

impl ChangeTable {
    pub(crate) const HEADINGS: [&str; 7] = ["before", "after", "change", "others", "figure", "case", "run"];
    /// So many columns come first and hold numbers.
    pub(crate) const NUMBERS: usize = 4;

    /// `None` if there are few enough snapshots to show their diffs.
    pub(crate) fn of<'a>(changes: impl IntoIterator<Item = &'a SnapshotChange>) -> Option<ChangeTable> {
        let mut by_case = BTreeMap::<&str, (&SnapshotChange, usize)>::new();
        for change in changes {
            let (largest, count) = by_case.entry(&change.case).or_insert((change, 0));
            *count += 1;
            if change.size() > largest.size() {
                *largest = change;
            }
        }
        let mut largest = Vec::from_iter(by_case.into_values());
        largest.sort_by_key(|(change, _)| std::cmp::Reverse(change.size()));
        let row = |&(change, count): &(&SnapshotChange, usize)| {
            let [before, after] = match change.before.zip(change.after) {
                Some((before, after)) => [before, after].map(|value| value.to_string()),
                None => Default::default(),
            };
            let [figure, case, run] =
                [&change.figure, &change.case, &change.run].map(|it| Plain(it).to_string());
            [before, after, change.describe(), (count - 1).to_string(), figure, case, run]
        };
        (largest.len() > MOST_DIFFS).then(|| ChangeTable { rows: largest.iter().map(row).collect() })
    }

    pub(crate) fn caption(&self) -> String {
        let snapshots = counted(self.rows.len(), "snapshot");
        format!("{snapshots} changed: the largest change in each, and how many others it has")
    }
}

impl Display for ChangeTable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.caption())?;
        let headings = Self::HEADINGS.map(str::to_owned);
        let lines = || [&headings].into_iter().chain(self.rows.iter().take(MOST_ROWS));
        let widths: [usize; 7] =
            std::array::from_fn(|column| lines().map(|line| line[column].chars().count()).max().unwrap_or(0));
        for line in lines() {
            let cells = line.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
                if column < Self::NUMBERS { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
            });
            writeln!(f, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
        }
        if self.rows.len() > MOST_ROWS {
            let rest = self.rows.len() - MOST_ROWS;
            writeln!(f, "... and {rest} with no larger change; --html and --json list them all")?;
        }
        writeln!(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(case: &str, figure: &str, before: Option<u64>, after: Option<u64>) -> SnapshotChange {
        SnapshotChange::new(case, "ranks=2", figure, [before, after])
    }

    #[test]
    fn many_snapshots_are_one_table_with_the_largest_change_first() {
        let changes = [
            change("a", "whole run", None, Some(1)),
            change("b", "message bytes", Some(9000), Some(9900)),
            change("b", "messages", Some(2), Some(4)),
            change("c", "staged bytes", Some(800), Some(100)),
            change("d", "staged bytes", Some(400), Some(800)),
        ];
        assert!(ChangeTable::of(&changes[..4]).is_none());
        let expected = "\
4 snapshots changed: the largest change in each, and how many others it has

before  after   change  others  figure        case  run
   800    100   -87.5%       0  staged bytes  c     ranks=2
   400    800  +100.0%       0  staged bytes  d     ranks=2
     2      4  +100.0%       1  messages      b     ranks=2
                   new       0  whole run     a     ranks=2

";
        assert_eq!(ChangeTable::of(&changes).unwrap().to_string(), expected);
    }
}
