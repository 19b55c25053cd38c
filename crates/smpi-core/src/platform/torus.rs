//! Torus clusters: a ring in each dimension, settled one dimension after another.

use super::LinkId;
use super::cluster::{ClusterFigures, counts, product};
use super::links::{Cables, Limiters, LinkTable};

#[derive(Debug)]
pub(super) struct Torus {
    /// The size of each dimension, and each host's cable to its next neighbour there.
    dimensions: Vec<(u32, Cables)>,
    limiters: Limiters,
}

pub(super) struct TorusShape(Vec<u32>);

impl TorusShape {
    pub fn parse(text: &str) -> Result<Self, String> {
        counts(text).map(TorusShape)
    }

    pub fn hosts(&self) -> u64 {
        product(self.0.iter().copied())
    }
}

impl Torus {
    pub fn new(shape: &TorusShape, figures: &ClusterFigures, table: &mut LinkTable) -> Result<Self, String> {
        let mut dimensions = Vec::new();
        for &size in shape.0.iter().filter(|&&size| size > 1) {
            dimensions.push((size, figures.add_cables(figures.hosts.into(), 1, table)?));
        }
        Ok(Torus { dimensions, limiters: Limiters::new(figures.hosts.into(), figures.limiter, table)? })
    }

    pub fn route(&self, from: u32, to: u32, links: &mut Vec<LinkId>) {
        let mut host = from;
        let mut stride = 1;
        for &(size, cables) in &self.dimensions {
            let (mut here, target, half) = (host / stride % size, to / stride % size, size / 2);
            let ring_start = host - here * stride;
            while here != target {
                self.limiters.cross(host, links);
                let forward = (here < target && target <= here + half)
                    || (here > half && (here + half) % size >= target);
                here = (if forward { here + 1 } else { here + size - 1 }) % size;
                let next = ring_start + here * stride;
                links.push(if forward { cables.up(host) } else { cables.down(next) });
                host = next;
            }
            stride *= size;
        }
        self.limiters.cross(to, links);
    }
}
