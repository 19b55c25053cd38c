//! The long calls of a sweep: both sides of every declared threshold, and a ladder of sizes for any that is not declared.

use std::collections::{BTreeMap, BTreeSet};

use super::point::{Calls, Element, Placement, Point, Reduction};
use super::{Operation, Subject};

/// The default `smpi/send-is-detached-thresh`, which every algorithm meets.
const DETACHED_BELOW: usize = 65536;
/// Packing word by word is slow, so calls that take more than this fraction of the budget use plain words.
const DERIVED_TYPE_SHARE: usize = 32;

/// The numbers of ranks on a host that selectors have tables for.
const HOST_SIZES: [(usize, Placement); 5] = [
    (1, Placement::OnePerHost),
    (2, Placement::Pairs),
    (4, Placement::Fours),
    (8, Placement::Eights),
    (16, Placement::Sixteens),
];

/// In bytes.
const LADDER: [usize; 7] = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20];
const LADDER_LAYOUTS: [(usize, Placement); 2] = [(3, Placement::OnePerHost), (4, Placement::Pairs)];

/// A size at which an algorithm changes its ways, and where it does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Threshold {
    ranks: usize,
    placement: Placement,
    bytes: usize,
}

/// The calls with payloads hold at most `budget` bytes together. The others take no memory, so none is left out.
pub(super) fn points(
    subject: Subject,
    rank_counts: &[usize],
    budget: usize,
    random: &mut fastrand::Rng,
) -> Vec<Point> {
    if subject.operation == Operation::Barrier {
        return Vec::new();
    }
    let rank_counts = rank_counts.iter().copied().filter(|&ranks| ranks > 1);
    let declared = Vec::from_iter(rank_counts.clone().flat_map(|ranks| declared(subject, ranks)));
    let detached =
        rank_counts.map(|ranks| Threshold { ranks, placement: Placement::OnePerHost, bytes: DETACHED_BELOW });
    let all = declared.iter().copied().chain(detached).collect();

    let mut points = with_payloads(subject.operation, all, budget, random);
    for Threshold { ranks, placement, bytes } in declared {
        let count = bytes / Element::Word.bytes();
        for count in [count.saturating_sub(1), count.saturating_add(1)] {
            points.extend(without_payloads(ranks, placement, count));
        }
    }
    for (ranks, placement) in LADDER_LAYOUTS {
        // One more, so that a last segment is short.
        points.extend(
            LADDER
                .iter()
                .flat_map(|bytes| without_payloads(ranks, placement, bytes / Element::Word.bytes() + 1)),
        );
    }
    points
}

/// Those for a host to each rank, and those that only larger hosts have.
fn declared(subject: Subject, ranks: usize) -> Vec<Threshold> {
    let Some(algorithm) = subject.algorithm else { return Vec::new() };
    let on_own_hosts = algorithm.thresholds(ranks, 1);
    let mut thresholds = Vec::new();
    for (per_host, placement) in HOST_SIZES.into_iter().filter(|&(size, _)| ranks.is_multiple_of(size)) {
        let mut sizes = algorithm.thresholds(ranks, per_host);
        sizes.retain(|bytes| per_host == 1 || !on_own_hosts.contains(bytes));
        thresholds.extend(sizes.into_iter().map(|bytes| Threshold { ranks, placement, bytes }));
    }
    thresholds
}

/// With either kind of op, since a reduction's thresholds may depend on that.
fn without_payloads(ranks: usize, placement: Placement, count: usize) -> [Point; 2] {
    [Reduction::Sum, Reduction::NonCommutative].map(|op| {
        let mut point = Point { has_payloads: false, ..Point::plain(ranks, count) }.placed(placement);
        point.choices.op = op;
        point
    })
}

/// Calls just below, at and just above each threshold, as far as the budget goes.
///
/// Each size gets its first rank count before any gets a second, and within that the cheapest come first.
fn with_payloads(
    operation: Operation,
    thresholds: BTreeSet<Threshold>,
    budget: usize,
    random: &mut fastrand::Rng,
) -> Vec<Point> {
    let mut times_seen = BTreeMap::new();
    let mut candidates = Vec::new();
    for threshold @ Threshold { ranks, bytes, .. } in thresholds {
        let turn = times_seen.entry(bytes).and_modify(|seen| *seen += 1).or_insert(0);
        let blocks = match operation.gathers() || operation.scatters() {
            true if operation.has_root() => 2 * ranks,
            true => ranks * ranks,
            false => ranks,
        };
        candidates.push((*turn, bytes.saturating_mul(3 * blocks), threshold));
    }
    candidates.sort_unstable();

    let (mut left, mut points) = (budget, Vec::new());
    for (turn, cost, Threshold { ranks, placement, bytes }) in candidates {
        let Some(rest) = left.checked_sub(cost) else { continue };
        left = rest;
        for side in [-1, 0, 1] {
            let mut point = if turn == 0 { Point::plain(ranks, 0) } else { Point::draw(ranks, 0, random) };
            if placement != Placement::OnePerHost {
                point.choices.placement = placement;
            }
            point.choices.calls = Calls::One;
            if point.choices.element == Element::Empty || cost > budget / DERIVED_TYPE_SHARE {
                point.choices.element = Element::Word;
            }
            point.count = (bytes / point.choices.element.bytes()).saturating_add_signed(side);
            points.push(point);
        }
    }
    points
}
