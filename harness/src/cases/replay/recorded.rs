//! Lines as SimGrid's recorder writes them, each held to the time of the plain lines that they stand for.

use smpi_core::{Sim, Trace};
use smpi_leakcheck::{Case, Run};

use super::scripts::Shape;
use super::steps_text;

/// A name, the recorded script, the plain one, and words of the note that the replay gives, if it gives one.
const RECORDINGS: &[(&str, &str, &str, Option<&str>)] = &[
    (
        "waits_from_one",
        "irecv LEFT 1 DATA; isend RIGHT 1 DATA; wait LEFT+1 ME+1 1; compute 1e5; wait ME+1 RIGHT+1 1",
        "irecv LEFT 1 DATA; isend RIGHT 1 DATA; wait LEFT ME 1; compute 1e5; wait ME RIGHT 1",
        Some("count ranks from 1"),
    ),
    (
        "start_then_wait",
        "Start ME 1 DATA; Start ME 1 DATA; send RIGHT 1 8; send LEFT 1 DATA; wait RIGHT ME 1; compute 1e5; wait LEFT ME 1",
        "irecv LEFT 1 8; irecv RIGHT 1 DATA; send RIGHT 1 8; send LEFT 1 DATA; wait RIGHT ME 1; compute 1e5; wait LEFT ME 1",
        None,
    ),
    (
        "start_then_waitall",
        "Start ME 1 8 6; Start ME 1 DATA; Start RIGHT 1 8 6; Start LEFT 1 DATA; waitall 4",
        "irecv LEFT 1 8; irecv RIGHT 1 DATA; isend RIGHT 1 8; isend LEFT 1 DATA; waitall 4",
        None,
    ),
    (
        "start_of_unknown_source",
        "isend RIGHT 1 DATA; Start ME 1 DATA; waitall; barrier; isend LEFT 1 DATA; Start ME 1 DATA; waitall; barrier",
        "isend RIGHT 1 DATA; irecv LEFT 1 DATA; waitall; barrier; isend LEFT 1 DATA; irecv RIGHT 1 DATA; waitall; barrier",
        Some("replayed as from any source"),
    ),
];

pub(super) fn cases() -> impl Iterator<Item = Case> {
    RECORDINGS.iter().map(|&(name, recorded, plain, note)| {
        let run = move |(ranks, steps)| {
            let run = Run::new(format!("ranks={ranks},steps={steps}"), move |sim: Sim, expect| {
                let shape = Shape { ranks, rank: 0, count: 100_000, root: 0, datatype: 6 };
                let trace = |script| Trace::from_text("trace", steps_text(shape, script, steps));
                let plain_seconds = Sim::new().replay(&trace(plain)?)?.simulated_seconds;
                let mut outcome = sim.replay(&trace(recorded)?)?;
                // The receives of a batch may start in another order, which changes the rounding.
                let error = (outcome.simulated_seconds / plain_seconds - 1.0).abs();
                expect.that(error < 1e-12, "the time is that of the plain lines");
                let notes = std::mem::take(&mut outcome.notes);
                expect.equal(notes.len(), usize::from(note.is_some()));
                expect.that(
                    notes.iter().zip(note).all(|(given, words)| given.contains(words)),
                    "the note says why",
                );
                Ok(outcome)
            });
            run.in_snapshot(steps == 1)
        };
        Case::new(format!("replay/recorded/{name}"), move |_| [(3, 1), (5, 32)].map(run).into())
    })
}
