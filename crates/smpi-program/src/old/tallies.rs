//! Judges each rank's live counts, and sums them into one finding per check, kind and creating stack.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smpi_core::{Check, Finding, Frame, Kind, Note, Place};

use crate::old::growth::{Rise, Series};
use crate::old::heap;
use crate::old::record::{Counted, Phase, Record, Tally};
use crate::old::stacks::{Layer, Resolver, Stack};

/// The findings of a run, as its ranks are added.
#[derive(Default)]
pub(crate) struct Tallies {
    sums: Vec<Sum>,
    by_key: BTreeMap<Key, usize>,
    /// Spares comparing frames for every rank. It keeps each stack alive, so that its address stays its own.
    by_address: FxHashMap<Identity, (Rc<Stack>, usize)>,
}

/// One rank's objects from one call and stack.
pub(crate) struct Live<'a> {
    pub(crate) kind: Kind,
    pub(crate) call: &'a str,
    pub(crate) stack: &'a Rc<Stack>,
    /// How many are left. With none, only growth is judged.
    pub(crate) count: u64,
    pub(crate) bytes: u64,
    /// Held up to the rank's last step.
    pub(crate) series: &'a Series,
    /// Whether the rank got as far as where they are due.
    pub(crate) is_due: bool,
}

/// Ordered as the report is, so that the findings of one module stand together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    check: Check,
    module: Option<String>,
    kind: Kind,
    place: Place,
    frames: Vec<Frame>,
    call: String,
}

type Identity = (*const Stack, Check, Kind, String);

struct Sum {
    finding: Finding,
    stack: Rc<Stack>,
    /// The count of the rank whose history the finding has.
    highest: u64,
}

impl Tallies {
    /// Adds everything that `rank`'s process counted: heap blocks and, under watch, handles and misuses.
    pub(crate) fn add_record(&mut self, rank: u32, record: &Record, resolver: &mut Resolver) {
        for tally in record.tallies.iter().filter(|tally| tally.live > 0 || tally.series.rise().is_some()) {
            let stack = &resolver.resolve(record, tally.stack);
            let Tally { kind, live: count, bytes, ref series, ref call, .. } = *tally;
            let live =
                Live { kind, call, stack, count, bytes, series, is_due: record.phase >= Phase::Finalizing };
            match tally.counted {
                Counted::HeapBlocks => {
                    let is_due =
                        record.has_exited && !matches!(record.phase, Phase::Running | Phase::Finalizing);
                    if let Some(call) = &heap::allocating_call(record, tally, stack) {
                        self.add(rank, &Live { call, is_due, ..live });
                    }
                }
                // MPI builds some of its calls from others.
                _ if stack.layers.first() == Some(&Layer::Mpi) => {}
                Counted::Handles => {
                    if let Some(finding) = self.add(rank, &live).filter(|_| tally.related_stack != 0) {
                        let other = resolver.resolve(record, tally.related_stack).place();
                        let text = "was given the same handle, and may be the one whose free is missing";
                        note_once(finding, Note::new("or", Some(other), text));
                    }
                }
                Counted::DoubleFrees | Counted::UsesAfterFree => {
                    let is_double = tally.counted == Counted::DoubleFrees;
                    let message = if is_double { "double free" } else { "use after free" };
                    let finding = self.sum(Check::Misuse, rank, &live, count, message);
                    let created = resolver.resolve(record, tally.related_stack).place();
                    note_once(finding, Note::new("created", Some(created), ""));
                }
            }
        }
    }

    /// Adds growth if the series rises, and a leak if any objects are left. Returns the leak so far.
    pub(crate) fn add(&mut self, rank: u32, live: &Live<'_>) -> Option<&mut Finding> {
        // A proven leak says all that its growth would.
        if let Some(Rise { peak, steps }) = live.series.rise().filter(|_| live.count == 0 || !live.is_due) {
            let message =
                format!("live {} objects keep rising, to {peak} on a rank over {steps} steps", live.kind);
            self.sum(Check::Growth, rank, live, peak, &message);
        }
        let message = if live.is_due { "never freed" } else { "still live when last seen" };
        (live.count > 0).then(|| self.sum(Check::Leak, rank, live, live.count, message))
    }

    pub(crate) fn into_findings(self) -> Vec<Finding> {
        let finish = |index: usize| {
            let Sum { finding, stack, .. } = &self.sums[index];
            let mut finding = finding.clone();
            finding.ranks.sort_unstable();
            finding.ranks.dedup();
            stack.attach_to(&mut finding);
            finding
        };
        self.by_key.values().copied().map(finish).collect()
    }

    fn sum(&mut self, check: Check, rank: u32, live: &Live<'_>, count: u64, message: &str) -> &mut Finding {
        let &Live { kind, call, stack, bytes, .. } = live;
        let (_, index) =
            self.by_address.entry((Rc::as_ptr(stack), check, kind, call.to_owned())).or_insert_with(|| {
                let (module, frames) =
                    (stack.frames.first().map(|frame| frame.module.clone()), stack.frames.clone());
                let key = Key { check, module, kind, place: stack.place(), frames, call: call.to_owned() };
                let index = self.by_key.entry(key).or_insert_with(|| {
                    let mut finding = Finding::new(check, kind, Place::default(), "");
                    (finding.count, finding.call) = (0, call.to_owned());
                    self.sums.push(Sum { finding, stack: stack.clone(), highest: 0 });
                    self.sums.len() - 1
                });
                (stack.clone(), *index)
            });
        let sum = &mut self.sums[*index];
        sum.finding.count = sum.finding.count.saturating_add(count);
        sum.finding.bytes = sum.finding.bytes.saturating_add(bytes);
        sum.finding.ranks.push(rank);
        if count > sum.highest {
            sum.highest = count;
            sum.finding.message = message.to_owned();
            sum.finding.history = live.series.history().filter(|_| check != Check::Misuse);
        }
        &mut sum.finding
    }
}

fn note_once(finding: &mut Finding, note: Note) {
    if !finding.notes.contains(&note) {
        finding.notes.push(note);
    }
}
