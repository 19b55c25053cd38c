//! Whether the ranks of a communicator make the same collectives with the same arguments, in the same order.

use std::collections::BTreeMap;
use std::rc::Rc;

use smpi_report::{Cause, Kind};

use super::signatures::{Mismatch, Payload};
use super::{Caller, Found};
use crate::layout::{Collective, Digest, Unchecked};
use crate::stacks::{Resolver, View};

type Aspect = (fn(&Collective) -> Digest, &'static str);

/// How the ranks differ if a digest does. After one has, those behind it are mere symptoms.
const ASPECTS: [Aspect; 6] = [
    (|it| it.comms, "the ranks of a collective name different communicators"),
    (|it| it.forms, "the ranks make different collectives, or in another order"),
    (|it| it.roots, "the ranks of a collective name different roots"),
    (|it| it.ops, "the ranks of a reduction name different operators"),
    (|it| it.sizes, "the ranks of a collective give different amounts of data"),
    (|it| it.types, "the ranks of a collective give different datatypes"),
];

/// By set of ranks.
#[derive(Default)]
pub(super) struct Collectives(BTreeMap<u64, Team>);

#[derive(Default)]
struct Team {
    /// The first line to have its first call at each position.
    by_position: BTreeMap<u64, Rc<Line>>,
    /// The lines of the first rank.
    reference: Vec<Rc<Line>>,
    /// Whether some rank has made another number of calls than that one.
    is_uneven: bool,
    /// The earliest between two first calls, and the earliest that is harmless.
    certain: [Option<Disagreement>; 2],
    /// For each aspect, whether any rank could not tell it, and the first difference in its digests.
    by_digest: [(bool, Option<Disagreement>); ASPECTS.len()],
}

struct Line {
    caller: Caller,
    /// Of its stack.
    key: u64,
    entry: Collective,
    payloads: [Payload; 2],
}

struct Disagreement {
    lines: [Rc<Line>; 2],
    message: String,
    mismatch: Option<Mismatch>,
}

impl Collectives {
    pub(super) fn add(&mut self, view: &View<'_>, resolver: &mut Resolver) {
        let record = view.record;
        let mut lines = BTreeMap::<u64, Vec<_>>::new();
        for &entry in &record.collectives {
            let caller = Caller::new(view, resolver, entry.stack, entry.call);
            let payloads = [entry.input, entry.output].map(|payload| Payload::of(record, payload));
            let line = Line { caller, key: record.stack(entry.stack).key, entry, payloads };
            lines.entry(entry.members).or_default().push(Rc::new(line));
        }
        for (members, lines) in lines {
            let team = self.0.entry(members).or_default();
            lines.iter().for_each(|line| team.compare_first_call(line));
            team.compare_digests(lines, record.is_unchecked(Unchecked::Collectives));
        }
    }

    /// Whether the ranks of a job that stands still differ in a way that can hold a collective up for ever.
    pub(super) fn has_mismatch(&self, members: u64) -> bool {
        let Some(Team { certain: [harmful, _], by_digest, is_uneven, .. }) = self.0.get(&members) else {
            return false;
        };
        let [comms, forms, roots, _ops, sizes, _types] =
            by_digest.each_ref().map(|(is_blind, it)| !is_blind && it.is_some());
        let holds_up = |it: &Disagreement| {
            let [own, its] = [&it.lines[0].entry, &it.lines[1].entry];
            it.mismatch.is_none() && (own.form != its.form || own.op == its.op)
        };
        // Non-blocking calls on several communicators may come in any order, and the others may yet follow.
        harmful.as_ref().is_some_and(holds_up) || !is_uneven && !comms && (forms || roots || sizes)
    }

    pub(super) fn finish(self, is_whole: bool, is_deadlocked: bool, resolver: &Resolver, found: &mut Found) {
        for Team { certain: [harmful, harmless], by_digest, is_uneven, .. } in self.0.into_values() {
            let is_comparable = is_whole || is_deadlocked && !is_uneven;
            // A rank that leaves out a call has not named another communicator.
            let mut by_digest = by_digest.into_iter().skip(is_uneven.into());
            let by_digest =
                by_digest.find_map(|(is_blind, found)| found.filter(|_| is_comparable && !is_blind));
            for Disagreement { lines: [line, other], message, mismatch } in
                harmful.or(by_digest).into_iter().chain(harmless)
            {
                let finding =
                    line.caller.against(&other.caller, Kind::Comm, Cause::Mismatch, message, resolver);
                match mismatch {
                    Some(mismatch) => found.add_mismatch(&mismatch, finding),
                    None => found.findings.push(finding),
                }
            }
        }
    }
}

impl Team {
    fn compare_first_call(&mut self, line: &Rc<Line>) {
        let other = Rc::clone(self.by_position.entry(line.entry.position).or_insert_with(|| Rc::clone(line)));
        let Some((message, mismatch)) = difference(line, line).or_else(|| difference(line, &other)) else {
            return;
        };
        let earliest = &mut self.certain[usize::from(mismatch.as_ref().is_some_and(|it| it.is_harmless))];
        if earliest.as_ref().is_none_or(|it| other.entry.order < it.lines[1].entry.order) {
            *earliest = Some(Disagreement { lines: [Rc::clone(line), other], message, mismatch });
        }
    }

    fn compare_digests(&mut self, lines: Vec<Rc<Line>>, is_partial: bool) {
        if self.reference.is_empty() {
            self.reference.clone_from(&lines);
        }
        let calls =
            |lines: &[Rc<Line>]| lines.iter().fold(0, |sum: u64, line| sum.wrapping_add(line.entry.calls));
        self.is_uneven |= calls(&lines) != calls(&self.reference);
        for ((digest, message), (is_blind, found)) in ASPECTS.iter().zip(&mut self.by_digest) {
            *is_blind |= is_partial || lines.iter().any(|line| digest(&line.entry).is_blind != 0);
            let sum = |lines: &[Rc<Line>]| {
                lines.iter().fold(0, |sum: u64, line| sum.wrapping_add(digest(&line.entry).sum))
            };
            if found.is_some() || sum(&lines) == sum(&self.reference) {
                continue;
            }
            // The line at fault has no equal on the other rank, and is likeliest to have its twin there.
            let alone = |own: &[Rc<Line>], others: &[Rc<Line>]| {
                let is_alone = |line: &&Rc<Line>| {
                    let mark = |line: &Line| (line.entry.form, digest(&line.entry).sum);
                    others.iter().all(|it| mark(it) != mark(line))
                };
                Vec::from_iter(own.iter().filter(is_alone).cloned())
            };
            let (own, others) = (alone(&lines, &self.reference), alone(&self.reference, &lines));
            let twins =
                own.iter().find_map(|line| Some([line, others.iter().find(|it| it.key == line.key)?]));
            let Some(line) = own.first().or(others.first()) else { continue };
            let lines = twins.unwrap_or([line, others.first().unwrap_or(line)]).map(Rc::clone);
            *found = Some(Disagreement { lines, message: (*message).to_owned(), mismatch: None });
        }
    }
}

fn difference(line: &Line, other: &Line) -> Option<(String, Option<Mismatch>)> {
    let (own, its) = (&line.entry, &other.entry);
    let [sent, taken] = [&line.payloads[0], &other.payloads[1]];
    let message = if own.form != its.form {
        format!("one rank calls {} where another calls {}", line.caller.call, other.caller.call)
    } else if own.root != its.root {
        format!("one rank names {} as the root, and another {}", own.root as i32, its.root as i32)
    } else if own.op != its.op && own.op != 0 && its.op != 0 {
        ASPECTS[3].1.to_owned()
    } else if sent.bytes != taken.bytes && own.has_equal_sizes != 0 && its.has_equal_sizes != 0 {
        format!(
            "a collective has {} bytes for each rank at one end, and {} at the other",
            sent.bytes, taken.bytes
        )
    } else {
        let mismatch = sent.mismatch(taken)?;
        let [sent, taken] = &mismatch.names;
        return Some((
            format!("a collective has {sent} at one end, and {taken} at the other"),
            Some(mismatch),
        ));
    };
    Some((message, None))
}
