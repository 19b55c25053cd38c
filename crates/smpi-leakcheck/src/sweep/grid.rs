//! Which calls a sweep makes: every boundary of rank count and size, with the other choices drawn so that every
//! pair of them occurs.

use std::collections::BTreeSet;

use super::point::{Buffers, Choices, Element, Placement, Point};
use super::{Subject, sizes};
use crate::Grid;
use crate::scenario::{FEW_STEPS, MANY_STEPS};

/// Powers of two, their neighbours, primes, squares and a cube.
const RANKS: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16];
const MORE_RANKS: &[usize] = &[17, 27, 32];
const FULL_RANKS: &[usize] = &[10, 11, 13, 14, 15, 18, 24, 31, 33, 64, 65];
/// Several hosts that are full, as on a real cluster.
const FULL_HOSTS: [(usize, Placement); 3] =
    [(16, Placement::Eights), (24, Placement::Eights), (32, Placement::Sixteens)];

struct Effort {
    /// Drawn calls for each rank count and small count, besides the plain one.
    draws: usize,
    /// The bytes that all the calls with payloads around thresholds may hold together.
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
            points.extend((0..effort.draws).map(|_| with_steps(Point::draw(ranks, count, random))));
        }
    }
    for &ranks in &more_ranks {
        points
            .extend((0..effort.draws / 2).map(|index| Point::draw(ranks, [ranks + 1, 1][index % 2], random)));
    }
    for ranks in [2, 3, 4] {
        points.push(Point { seed: None, steps: MANY_STEPS, ..Point::draw(ranks, 5, random) });
    }
    // Long messages and several hosts have ways of their own to grow.
    let long = Point { steps: MANY_STEPS, has_payloads: false, ..Point::plain(4, 20_000) };
    points.push(long.placed(Placement::Pairs));
    for (ranks, placement) in FULL_HOSTS {
        points.push(Point::plain(ranks, ranks + 1).placed(placement));
        points.extend((0..effort.draws / 4).map(|_| Point::draw(ranks, 1, random).placed(placement)));
    }
    points.extend(sizes::points(subject, &[RANKS, &more_ranks].concat(), effort.threshold_bytes, random));

    let mut points: Vec<_> = points.into_iter().map(|point| point.for_operation(subject.operation)).collect();
    points.sort_by_cached_key(|point| point.order());
    points.dedup();
    points
}

/// Repeats a call for the growth check, where that is cheap.
fn with_steps(point: Point) -> Point {
    if point.ranks <= 8 { Point { steps: FEW_STEPS, ..point } } else { point }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sweep::Operation;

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
            let names = Point::draw(4, 1, random).for_operation(subject.operation).choices.names();
            assert!(pairs(&names).iter().all(|pair| swept.contains(pair)), "{names:?}");
        }
    }

    #[test]
    fn both_sides_of_the_detached_threshold_occur() {
        let subject = Subject { operation: Operation::Bcast, is_blocking: true, algorithm: None };
        let points = points(subject, Grid::Quick);
        assert!([16383, 16384, 16385].iter().all(|&count| points.contains(&Point::plain(2, count))));
    }

    #[test]
    fn every_declared_threshold_is_crossed_on_every_rank_count() {
        for &algorithm in smpi_core::collective::Collective::ALL.iter().flat_map(|it| it.algorithms()) {
            let operation = Operation::of(algorithm.collective());
            let subject = Subject { operation, is_blocking: true, algorithm: Some(algorithm) };
            let points = BTreeSet::from_iter(points(subject, Grid::Quick));
            for &ranks in RANKS[1..].iter().chain(MORE_RANKS).filter(|_| operation != Operation::Barrier) {
                for bytes in algorithm.thresholds(ranks, 1) {
                    let is_run =
                        |count| points.contains(&Point { has_payloads: false, ..Point::plain(ranks, count) });
                    let is_crossed = is_run((bytes / 4).saturating_sub(1)) && is_run(bytes / 4 + 1);
                    assert!(is_crossed, "{algorithm:?}: {bytes} bytes on {ranks} ranks");
                }
            }
        }
    }
}
