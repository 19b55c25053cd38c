//! The links of a platform, held as runs of links with the same figures.

use super::{Link, LinkId};

const MAX_LINKS: u64 = 1 << 28;

#[derive(Debug, Default)]
pub(super) struct LinkTable {
    /// The first link of each run, in rising order, and the figures of the run.
    runs: Vec<(LinkId, Link)>,
    count: u32,
}

/// Consecutive cables, each of one link, or of two if they are split-duplex.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cables {
    first: LinkId,
    pub split_duplex: bool,
}

impl LinkTable {
    #[cfg(test)]
    pub fn count(&self) -> u32 {
        self.count
    }

    #[inline]
    pub fn get(&self, link: LinkId) -> Link {
        self.runs[self.runs.partition_point(|&(first, _)| first <= link) - 1].1
    }

    /// Adds `count` links and returns the first. Callers count with saturating arithmetic and rely on the
    /// limit here: once the links exist, every index among them fits in 32 bits.
    pub fn add(&mut self, count: u64, figures: Link) -> Result<LinkId, String> {
        if count > MAX_LINKS - u64::from(self.count) {
            return Err(format!("the platform has more than the limit of {MAX_LINKS} links"));
        }
        let first = self.count;
        if count > 0 && self.runs.last().is_none_or(|&(_, last)| last != figures) {
            self.runs.push((first, figures));
        }
        self.count += count as u32;
        Ok(first)
    }

    pub fn add_cables(&mut self, count: u64, figures: Link, split_duplex: bool) -> Result<Cables, String> {
        let links = count.saturating_mul(1 + u64::from(split_duplex));
        Ok(Cables { first: self.add(links, figures)?, split_duplex })
    }
}

impl Cables {
    #[inline]
    pub fn up(self, cable: u32) -> LinkId {
        self.first + (cable << u32::from(self.split_duplex))
    }

    #[inline]
    pub fn down(self, cable: u32) -> LinkId {
        self.up(cable) + u32::from(self.split_duplex)
    }
}

/// One limiter link for each of some nodes, or none at all.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limiters(Option<LinkId>);

impl Limiters {
    pub fn new(nodes: u64, figures: Option<Link>, table: &mut LinkTable) -> Result<Limiters, String> {
        figures.map(|figures| table.add(nodes, figures)).transpose().map(Limiters)
    }

    #[inline]
    pub fn cross(self, node: u32, links: &mut Vec<LinkId>) {
        if let Some(first) = self.0 {
            links.push(first + node);
        }
    }
}
