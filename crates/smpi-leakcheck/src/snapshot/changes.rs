//! Reads the figures back from two snapshots of a case, and lists those that differ.

use std::collections::{BTreeMap, BTreeSet};

use smpi_report::SnapshotChange;

use super::{COUNTS, TRAFFIC};

/// What stands for a run that only one of the snapshots has.
const WHOLE_RUN: &str = "whole run";

#[derive(Default)]
struct Figures<'a> {
    numbers: BTreeMap<String, u64>,
    /// Notes and caught faults.
    other_lines: BTreeSet<&'a str>,
}

/// What differs between two snapshots of `case`. One that does not exist is an empty text.
pub fn snapshot_changes(case: &str, before: &str, after: &str) -> Vec<SnapshotChange> {
    let (before, after) = (runs(before), runs(after));
    let mut changes = Vec::new();
    for run in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let mut compare = |figure: &str, values: [Option<u64>; 2]| {
            changes.extend((values[0] != values[1]).then(|| SnapshotChange::new(case, run, figure, values)));
        };
        let sides = [before.get(run), after.get(run)];
        let [Some(old), Some(new)] = sides else {
            compare(WHOLE_RUN, sides.map(|side| side.map(|_| 1)));
            continue;
        };
        for figure in BTreeSet::from_iter(old.numbers.keys().chain(new.numbers.keys())) {
            // A kind with nothing to count has no row.
            compare(figure, [old, new].map(|side| Some(side.numbers.get(figure).copied().unwrap_or(0))));
        }
        for line in old.other_lines.union(&new.other_lines) {
            compare(line, [old, new].map(|side| side.other_lines.contains(line).then_some(1)));
        }
    }
    changes
}

fn runs(snapshot: &str) -> BTreeMap<&str, Figures<'_>> {
    let mut runs = BTreeMap::new();
    let mut lines = snapshot.lines().peekable();
    while let Some(line) = lines.next() {
        let Some(name) = line.strip_prefix("run ") else { continue };
        let figures: &mut Figures = runs.entry(name).or_default();
        while let Some(line) = lines.next_if(|line| line.starts_with(' ')) {
            figures.read(line.trim());
        }
    }
    runs
}

impl<'a> Figures<'a> {
    fn read(&mut self, line: &'a str) {
        let (label, rest) = line.split_once("  ").unwrap_or((line, ""));
        let numbers: Vec<u64> = rest.split([' ', '(']).filter_map(|word| word.parse().ok()).collect();
        if let Some((_, figures)) = TRAFFIC.iter().find(|(known, _)| *known == label) {
            self.numbers.extend(figures.iter().map(|(name, _)| name.to_string()).zip(numbers));
        } else if numbers.len() == COUNTS.len() {
            self.numbers.extend(COUNTS.iter().map(|(column, _)| format!("{label} {column}")).zip(numbers));
        } else {
            self.other_lines.insert(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use smpi_core::Sim;

    use super::*;
    use crate::snapshot::table;

    fn snapshot(run: &str, count: usize, makes_info: bool) -> String {
        let outcome = Sim::new().ranks(2).run(async |rank| {
            if makes_info {
                rank.info_free(rank.info_create()?)?;
            }
            rank.bcast(rank.array(&vec![0_u8; count]).buf(), 0, rank.world()).await
        });
        table(run, &outcome.unwrap(), &[])
    }

    fn changes(before: &str, after: &str) -> Vec<(String, Option<u64>, Option<u64>)> {
        snapshot_changes("case", before, after)
            .into_iter()
            .map(|it| (it.figure, it.before, it.after))
            .collect()
    }

    #[test]
    fn each_figure_that_moves_is_named() {
        let plain = snapshot("a", 10, false);
        assert_eq!(changes(&plain, &plain.replace('\n', "\r\n")), []);
        let doubled = ["message bytes", "pack buffer bytes", "staged bytes"];
        assert_eq!(
            changes(&plain, &snapshot("a", 20, false)),
            doubled.map(|it| (it.into(), Some(10), Some(20)))
        );
        assert!(changes(&plain, &snapshot("a", 10, true)).contains(&(
            "info created".into(),
            Some(0),
            Some(2)
        )));
    }

    #[test]
    fn a_run_or_a_note_comes_or_goes_as_a_whole() {
        let plain = snapshot("a", 10, false);
        assert_eq!(changes("", &plain), [(WHOLE_RUN.into(), None, Some(1))]);
        assert_eq!(
            changes(&format!("{plain}  note: 3 ranks\n"), &plain),
            [("note: 3 ranks".into(), Some(1), None)]
        );
    }
}
