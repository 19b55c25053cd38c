//! The `growth` check: what is live at a checkpoint must not keep rising with the number of steps.

use smpi_core::{Check, Finding, Kind, Label, Place};
use smpi_report::growth::checkpoints;
pub(crate) use smpi_report::growth::checkpoints::compared;

use crate::heap;

/// Objects are counted exactly, so a few steps tell. The first may fill caches.
const LEAST_STEPS_FOR_OBJECTS: usize = 4;

/// What was live at one checkpoint.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) objects: i64,
    pub(crate) heap_bytes: i64,
}

pub(crate) fn objects_grow(samples: &[Sample]) -> bool {
    samples.len() >= LEAST_STEPS_FOR_OBJECTS
        && checkpoints::keeps_rising(compared(samples.len()).map(|step| samples[step].objects))
}

/// The creating places that have more live at the last of `steps` checkpoints than at the middle one.
pub(crate) fn grown_places(middle: &[Finding], late: Vec<Finding>, steps: usize) -> Vec<Finding> {
    let grown = late.into_iter().filter_map(|mut live| {
        let identity = live.identity();
        let before = middle.iter().find(|earlier| earlier.identity() == identity).map_or(0, |it| it.count);
        let Finding { kind, count, .. } = live;
        live.message =
            format!("{before} of kind {kind} are live after {} steps, and {count} after {steps}", steps / 2);
        live.notes.retain(|note| note.label == Label::Inside);
        (count > before).then_some(live)
    });
    grown.collect()
}

pub(crate) fn of_bytes(samples: &[Sample]) -> Option<Finding> {
    let level = |step: usize| samples.get(step).map_or(0, |sample| sample.heap_bytes);
    heap::growth(compared(samples.len()).map(level), samples.len())
}

/// For objects that pile up inside another, such as a communicator's attributes, and so under no place of their own.
pub(crate) fn of_parts(samples: &[Sample]) -> Finding {
    let [_, middle, late] = compared(samples.len()).map(|step| samples[step].objects);
    let (steps, more) = (samples.len(), late - middle);
    let message =
        format!("live objects hold {more} more references after {steps} steps than after {}", steps / 2);
    Finding::new(Check::Growth, Kind::Buffer, Place::default(), message)
}
