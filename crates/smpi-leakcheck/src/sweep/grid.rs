//! Which calls a sweep makes: every boundary of rank count and size, with the other choices drawn so that every
//! pair of them occurs.

use std::collections::{BTreeMap, BTreeSet};

use super::point::{Buffers, Calls, Choices, Element, Placement, Point};
use super::{Operation, Subject};
use crate::Grid;
use crate::scenario::{FEW_STEPS, MANY_STEPS};

/// Powers of two, their neighbours, primes, squares and a cube.
const RANKS: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16];
const MORE_RANKS: &[usize] = &[17, 27, 32];
const FULL_RANKS: &[usize] = &[10, 11, 13, 14, 15, 18, 24, 31, 33, 64, 65];
/// The default `smpi/send-is-detached-thresh`, which every algorithm meets.
const DETACHED_BELOW: usize = 65536;

/// Packing word by word is slow, so calls that take more than this fraction of the budget use plain words.
const DERIVED_TYPE_SHARE: usize = 32;

struct Effort {
    /// Drawn calls for each rank count and small count, besides the plain one.
    draws: usize,
    /// The bytes that all the calls around thresholds may hold together.
    threshold_bytes: usize,
}

/// The calls whose figures the snapshot shows.
pub(super) fn shown_points(subject: Subject) -> [Point; 4] {
    let odd = Choices { element: Element::Holes, ..Choices::default() };
    let packed = Choices { placement: Placement::Pairs, ..Choices::default() };
    let points = [
        Point::plain(4, 20_000),
        Point { root: 2, choices: odd, ..Point::plain(5, 3) },
        Point { choices: packed, ..Point::plain(8, 100) },
        Point { choices: Choices { buffers: Buffers::InPlace, ..packed }, ..Point::plain(8, 100) },
    ];
    points.map(|point| point.for_operation(subject.operation))
}

/// All calls, smallest first.
pub(super) fn points(subject: Subject, grid: Grid) -> Vec<Point> {
    let (effort, more_ranks) = match grid {
        Grid::Quick => (Effort { draws: 4, threshold_bytes: 24 << 20 }, MORE_RANKS.to_vec()),
        Grid::Full => (Effort { draws: 24, threshold_bytes: 1 << 30 }, [MORE_RANKS, FULL_RANKS].concat()),
    };
    // Fixed, so that a failing run can be named and repeated.
    let random = &mut fastrand::Rng::with_seed(0x736d_7069);
    let mut points = shown_points(subject).to_vec();
    for &ranks in RANKS {
        for count in BTreeSet::from([0, 1, ranks - 1, ranks, ranks + 1, 3 * ranks + 2, 100]) {
            points.push(Point::plain(ranks, count));
            points.extend((0..effort.draws).map(|_| with_steps(draw(ranks, count, random))));
        }
    }
    for &ranks in &more_ranks {
        points.extend((0..effort.draws / 2).map(|index| draw(ranks, [ranks + 1, 1][index % 2], random)));
    }
    for ranks in [2, 3, 4] {
        points.push(Point { seed: None, steps: MANY_STEPS, ..draw(ranks, 5, random) });
    }
    points.extend(around_thresholds(subject, &[RANKS, &more_ranks].concat(), &effort, random));

    let mut points: Vec<_> = points.into_iter().map(|point| point.for_operation(subject.operation)).collect();
    points.sort_by_cached_key(|&point| {
        (point.world_ranks(), point.count, point.steps, point.choices.names().len(), point)
    });
    points.dedup();
    points
}

fn draw(ranks: usize, count: usize, random: &mut fastrand::Rng) -> Point {
    let root = [0, ranks - 1, random.u64(..ranks as u64) as usize][random.u8(..3) as usize];
    // Four seeds in a row cover all the eager thresholds.
    let seed = Some(random.u64(..8)).filter(|seed| (1..=4).contains(seed));
    Point { root, choices: Choices::draw(random), seed, ..Point::plain(ranks, count) }
}

/// Repeats a call for the growth check, where that is cheap.
fn with_steps(point: Point) -> Point {
    if point.ranks <= 8 { Point { steps: FEW_STEPS, ..point } } else { point }
}

/// Calls just below, at and just above each threshold, as far as the budget goes.
///
/// Each threshold gets its first rank count before any gets a second, and within that the cheapest come first.
fn around_thresholds(
    subject: Subject,
    rank_counts: &[usize],
    effort: &Effort,
    random: &mut fastrand::Rng,
) -> Vec<Point> {
    let operation = subject.operation;
    let mut times_seen = BTreeMap::new();
    let mut candidates = Vec::new();
    for &ranks in rank_counts.iter().filter(|&&ranks| ranks > 1 && operation != Operation::Barrier) {
        let own = subject.algorithm.map(|algorithm| algorithm.thresholds(ranks)).unwrap_or_default();
        for threshold in own.into_iter().chain([DETACHED_BELOW]).collect::<BTreeSet<_>>() {
            let turn = times_seen.entry(threshold).and_modify(|seen| *seen += 1).or_insert(0);
            let blocks = match operation.gathers() || operation.scatters() {
                true if operation.has_root() => 2 * ranks,
                true => ranks * ranks,
                false => ranks,
            };
            candidates.push((*turn, threshold.saturating_mul(3 * blocks), ranks, threshold));
        }
    }
    candidates.sort_unstable();

    let (mut budget, mut points) = (effort.threshold_bytes, Vec::new());
    for (turn, cost, ranks, threshold) in candidates {
        let Some(rest) = budget.checked_sub(cost) else { continue };
        budget = rest;
        for side in [-1, 0, 1] {
            let mut point = if turn == 0 { Point::plain(ranks, 0) } else { draw(ranks, 0, random) };
            point.choices.calls = Calls::One;
            if point.choices.element == Element::Empty || cost > effort.threshold_bytes / DERIVED_TYPE_SHARE {
                point.choices.element = Element::Word;
            }
            point.count = (threshold / point.choices.element.bytes()).saturating_add_signed(side);
            points.push(point);
        }
    }
    points
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_choices_occurs() {
        let subject = Subject { operation: Operation::Gatherv, is_blocking: true, algorithm: None };
        let named: Vec<_> = points(subject, Grid::Quick).iter().map(|point| point.choices.names()).collect();
        let pairs = |names: &Vec<&'static str>| {
            names.iter().flat_map(|a| names.iter().map(move |b| (*a, *b))).collect::<Vec<_>>()
        };
        let swept: BTreeSet<_> = named.iter().flat_map(pairs).collect();

        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let names = draw(4, 1, random).for_operation(subject.operation).choices.names();
            assert!(pairs(&names).iter().all(|pair| swept.contains(pair)), "{names:?}");
        }
    }

    #[test]
    fn both_sides_of_the_detached_threshold_occur() {
        let subject = Subject { operation: Operation::Bcast, is_blocking: true, algorithm: None };
        let points = points(subject, Grid::Quick);
        assert!([16383, 16384, 16385].iter().all(|&count| points.contains(&Point::plain(2, count))));
    }
}
