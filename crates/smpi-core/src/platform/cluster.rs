//! What all clusters share, and the routes of a flat one.

use super::dragonfly::{Dragonfly, DragonflyShape};
use super::fat_tree::{FatTree, FatTreeShape};
use super::links::{Cables, Limiters, LinkTable};
use super::torus::{Torus, TorusShape};
use super::{Link, LinkId, Route};

/// Its members are its hosts by index. A flat cluster has one more after them, its router.
#[derive(Debug)]
pub(super) struct Cluster {
    first_loopback: Option<LinkId>,
    topology: Topology,
}

/// The figures that every topology takes.
pub(super) struct ClusterFigures {
    pub hosts: u32,
    pub cable: Link,
    pub split_duplex: bool,
    pub limiter: Option<Link>,
    pub loopback: Option<Link>,
}

pub(super) enum Shape {
    Flat { backbone: Option<Link> },
    Torus(TorusShape),
    FatTree(FatTreeShape),
    Dragonfly(DragonflyShape),
}

#[derive(Debug)]
enum Topology {
    Flat(Flat),
    Torus(Torus),
    FatTree(FatTree),
    Dragonfly(Dragonfly),
}

#[derive(Debug)]
struct Flat {
    router: u32,
    cables: Cables,
    limiters: Limiters,
    backbone: Option<LinkId>,
}

impl Shape {
    /// The number of hosts that the shape calls for, if it fixes one.
    pub fn hosts(&self) -> Option<u64> {
        match self {
            Shape::Flat { .. } => None,
            Shape::Torus(shape) => Some(shape.hosts()),
            Shape::FatTree(shape) => Some(shape.hosts()),
            Shape::Dragonfly(shape) => Some(shape.hosts()),
        }
    }
}

impl Cluster {
    /// Adds the links of a cluster to `table`. `figures.hosts` must be what the shape calls for.
    pub fn new(shape: &Shape, figures: &ClusterFigures, table: &mut LinkTable) -> Result<Cluster, String> {
        let hosts = u64::from(figures.hosts);
        let topology = match shape {
            Shape::Flat { backbone } => Topology::Flat(Flat {
                router: figures.hosts,
                cables: figures.add_cables(hosts, 1, table)?,
                limiters: Limiters::new(hosts, figures.limiter, table)?,
                backbone: backbone.map(|backbone| table.add(1, backbone)).transpose()?,
            }),
            Shape::Torus(shape) => Topology::Torus(Torus::new(shape, figures, table)?),
            Shape::FatTree(shape) => Topology::FatTree(FatTree::new(shape, figures, table)?),
            Shape::Dragonfly(shape) => Topology::Dragonfly(Dragonfly::new(shape, figures, table)?),
        };
        let first_loopback = figures.loopback.map(|loopback| table.add(hosts, loopback)).transpose()?;
        Ok(Cluster { first_loopback, topology })
    }

    /// Appends the route between two members.
    #[inline]
    pub fn route(&self, from: u32, to: u32, links: &mut Vec<LinkId>) -> Route {
        let before = links.len();
        match (self.first_loopback, &self.topology) {
            (Some(first), _) if from == to => links.push(first + from),
            (_, Topology::Flat(flat)) => flat.route(from, to, links),
            (_, Topology::Torus(torus)) => torus.route(from, to, links),
            (_, Topology::FatTree(tree)) => tree.route(from, to, links),
            (_, Topology::Dragonfly(dragonfly)) => dragonfly.route(from, to, links),
        }
        // A host of a torus with neither loopback nor limiter has no way to itself.
        if links.len() > before { Route::Links } else { Route::Missing }
    }
}

impl ClusterFigures {
    /// Adds cables that each have `width` times the cluster's bandwidth.
    pub fn add_cables(&self, count: u64, width: u32, table: &mut LinkTable) -> Result<Cables, String> {
        let figures = Link { bandwidth: self.cable.bandwidth * f64::from(width), ..self.cable };
        table.add_cables(count, figures, self.split_duplex)
    }
}

impl Flat {
    #[inline]
    fn route(&self, from: u32, to: u32, links: &mut Vec<LinkId>) {
        if from != self.router {
            self.limiters.cross(from, links);
            links.push(self.cables.up(from));
        }
        if let Some(backbone) = self.backbone {
            links.push(backbone);
        }
        // A host's way to itself lists each link once.
        if from == to {
            if self.cables.split_duplex {
                links.push(self.cables.down(to));
            }
        } else if to != self.router {
            links.push(self.cables.down(to));
            self.limiters.cross(to, links);
        }
    }
}

/// A product that stops at the largest value, which every limit then refuses.
pub(super) fn product(factors: impl IntoIterator<Item = u32>) -> u64 {
    factors.into_iter().fold(1, |product, factor| product.saturating_mul(factor.into()))
}

/// Reads counts separated by commas.
pub(super) fn counts(text: &str) -> Result<Vec<u32>, String> {
    const MOST: usize = 32;
    if text.split(',').nth(MOST).is_some() {
        return Err(format!("a list has more than the limit of {MOST} numbers"));
    }
    text.split(',').map(super::quantity::count).collect()
}
