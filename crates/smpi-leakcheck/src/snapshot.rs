//! A run's figures as a table for reviewers.
//!
//! It holds nothing that differs between debug and release builds, and no line number.

use smpi_core::{Check, Counts, Finding, Kind, Outcome, Traffic};

use smpi_report::headline;

pub(crate) fn table(run: &str, outcome: &Outcome, caught: &[Finding]) -> String {
    let Traffic { messages, message_bytes, staged_bytes, .. } = outcome.traffic;
    let Traffic { peak_scratch_bytes, scratch_bytes, pack_buffer_bytes, .. } = outcome.traffic;
    let mut lines = vec![
        format!("run {run}"),
        format!("  messages              {messages} ({message_bytes} bytes, {staged_bytes} staged)"),
        format!("  peak temporary bytes  {peak_scratch_bytes} on one rank"),
        format!(
            "  allocated bytes       {scratch_bytes} in temporaries, {pack_buffer_bytes} in pack buffers"
        ),
        "  kind        created  freed   uses  unuses  peak live".to_owned(),
    ];
    for &kind in Kind::ALL {
        let Counts { created, freed, uses, unuses, peak_live, .. } = outcome.tally.of(kind);
        if created + uses > 0 {
            lines.push(format!(
                "  {:<10} {created:>8} {freed:>6} {uses:>6} {unuses:>7} {peak_live:>10}",
                kind.to_string()
            ));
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
