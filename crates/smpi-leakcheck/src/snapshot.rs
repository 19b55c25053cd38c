//! A run's figures as a table for reviewers.
//!
//! It holds nothing that differs between debug and release builds, and no line number.

mod changes;

pub use changes::snapshot_changes;
use smpi_core::{Check, Counts, Finding, Kind, Outcome, Traffic};
use smpi_report::headline;

/// The label of each line, and for each of its figures the name and the words that follow it.
const TRAFFIC: [(&str, &[(&str, &str)]); 3] = [
    ("messages", &[("messages", " ("), ("message bytes", " bytes, "), ("staged bytes", " staged)")]),
    ("peak temporary bytes", &[("peak temporary bytes", " on one rank")]),
    (
        "allocated bytes",
        &[("temporary bytes", " in temporaries, "), ("pack buffer bytes", " in pack buffers")],
    ),
];

/// The heading and width of each column.
const COUNTS: [(&str, usize); 5] =
    [("created", 8), ("freed", 6), ("uses", 6), ("unuses", 7), ("peak live", 10)];

pub(crate) fn table(run: &str, outcome: &Outcome, caught: &[Finding]) -> String {
    let Traffic { messages, message_bytes, staged_bytes, .. } = outcome.traffic;
    let Traffic { peak_scratch_bytes, scratch_bytes, pack_buffer_bytes, .. } = outcome.traffic;
    let traffic: [&[u64]; 3] = [
        &[messages, message_bytes, staged_bytes],
        &[peak_scratch_bytes],
        &[scratch_bytes, pack_buffer_bytes],
    ];
    let mut lines = vec![format!("run {run}")];
    for ((label, figures), values) in TRAFFIC.iter().zip(traffic) {
        let text: String =
            figures.iter().zip(values).map(|((_, words), value)| format!("{value}{words}")).collect();
        lines.push(format!("  {label:<20}  {text}"));
    }
    lines.push(row("kind", COUNTS.map(|(heading, _)| heading)));
    for &kind in Kind::ALL {
        let Counts { created, freed, uses, unuses, peak_live, .. } = outcome.tally.of(kind);
        if created + uses > 0 {
            lines.push(row(&kind.to_string(), [created, freed, uses, unuses, peak_live]));
        }
    }
    lines.extend(outcome.notes.iter().map(|note| format!("  note: {note}")));
    lines.extend(caught.iter().map(|finding| match (finding.check, finding.kind) {
        // Heap figures depend on the build.
        (check @ (Check::Heap | Check::Growth), Kind::Memory) => format!("  caught {check}: heap bytes"),
        (check, _) => format!("  caught {check}: {}", headline(finding)),
    }));
    lines.join("\n") + "\n"
}

fn row(label: &str, cells: [impl std::fmt::Display; 5]) -> String {
    let cells: String =
        cells.iter().zip(COUNTS).map(|(cell, (_, width))| format!(" {cell:>width$}")).collect();
    format!("  {label:<10}{cells}")
}
