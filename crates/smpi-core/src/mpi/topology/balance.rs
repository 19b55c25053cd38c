//! Choosing the dimensions of a grid.

use crate::mpi::rank::ErrorsTo;
use crate::{Error, Rank, Result};

impl Rank {
    /// `MPI_Dims_create`: replaces each zero in `lengths`, longest first, so that the grid has `nodes` nodes and
    /// the new lengths are as close as can be.
    #[track_caller]
    pub fn dims_create(&self, nodes: u32, lengths: &mut [usize]) -> Result<()> {
        self.call(&"MPI_Dims_create", ErrorsTo::World, |_| {
            let given = lengths.iter().fold(1usize, |product, &length| product.saturating_mul(length.max(1)));
            let open = lengths.iter().filter(|&&length| length == 0).count();
            let (nodes, rest) = (nodes as usize, nodes as usize / given);
            if nodes == 0 || rest * given != nodes || (open == 0 && rest != 1) {
                return Err(Error::Dims);
            }
            let mut factors = closest_factors(rest, open).into_iter();
            for length in lengths.iter_mut().filter(|length| **length == 0) {
                *length = factors.next().unwrap_or(1);
            }
            Ok(())
        })
    }
}

/// At most `count` factors of `number`, largest first. The rest are ones.
fn closest_factors(number: usize, count: usize) -> Vec<usize> {
    let small = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor));
    let mut divisors: Vec<_> =
        small.flat_map(|divisor| [divisor, number / divisor]).filter(|&d| d > 1).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search =
        Search { divisors: &divisors, chosen: Vec::new(), best: Vec::new(), best_spread: usize::MAX };
    search.extend(number, count);
    search.best
}

struct Search<'a> {
    divisors: &'a [usize],
    chosen: Vec<usize>,
    best: Vec<usize>,
    /// Between the largest and the smallest factor.
    best_spread: usize,
}

impl Search<'_> {
    fn extend(&mut self, rest: usize, open: usize) {
        let power = |base: usize| base.saturating_pow(open.min(64) as u32);
        let (largest, latest) = (self.chosen.first().copied(), self.chosen.last().copied());
        // What the smallest factor must reach to improve on the best.
        let needed = largest.map_or(0, |largest| (largest + 1).saturating_sub(self.best_spread));
        if power(needed) > rest || latest.is_some_and(|latest| latest < needed) {
            return;
        }
        if rest == 1 {
            self.best_spread = largest.unwrap_or(1) - latest.filter(|_| open == 0).unwrap_or(1);
            return self.best.clone_from(&self.chosen);
        }
        for &divisor in self.divisors.iter().take_while(|&&divisor| divisor <= latest.unwrap_or(rest)) {
            if rest.is_multiple_of(divisor) && power(divisor) >= rest {
                self.chosen.push(divisor);
                self.extend(rest / divisor, open - 1);
                self.chosen.pop();
            }
        }
    }
}
