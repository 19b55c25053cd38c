//! The modelled machine: hosts, links and the routes between hosts.
//!
//! A cluster is held as a formula, so its size costs no memory. Only what a file spells out is tabled.

mod cluster;
mod dijkstra;
mod dragonfly;
mod element;
mod fat_tree;
mod floyd;
mod hostfile;
mod hosts;
mod links;
mod name_index;
mod overheads;
pub(crate) mod quantity;
mod read_cluster;
mod read_routes;
mod reader;
mod star;
#[cfg(test)]
mod tests;
mod torus;
mod zones;

use self::cluster::{Cluster, ClusterFigures, Shape};
use self::hosts::{HostGroup, HostTable, Names, Radical};
use self::links::LinkTable;
pub(crate) use self::overheads::{Overhead, Overheads};
use self::zones::{Point, Routing, Zone, Zones};
use crate::input::InputError;

pub(crate) type HostId = u32;
pub(crate) type LinkId = u32;

/// Hosts, links and routes. It never changes, so many simulations can share one.
#[derive(Debug)]
pub struct Platform {
    file: String,
    config: Vec<Property>,
    hosts: HostTable,
    links: LinkTable,
    zones: Zones,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Link {
    pub bandwidth: f64,
    pub latency: f64,
    pub fat_pipe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Host {
    pub speed: f64,
    pub cores: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// One link or more. A link may be crossed twice.
    Links,
    /// The platform-wide loopback, whose figures are settings; `links` is left empty.
    Loopback,
    Missing,
}

/// One `<prop>` of a `<config>` block.
#[derive(Debug)]
pub(crate) struct Property {
    pub key: String,
    pub value: String,
    pub line: u64,
}

impl Platform {
    /// The most hosts in a platform, and the most entries in a hostfile.
    pub const MAX_HOSTS: u32 = 1 << 24;

    /// A flat cluster of hosts named `node-0`, `node-1` and so on, each with one core of 1 Gflop/s, a
    /// split-duplex cable of 1.25 GB/s and 2 µs, and a loopback of 10 GB/s and 100 ns.
    ///
    /// It has at least one host and at most [`Platform::MAX_HOSTS`].
    pub fn builtin(hosts: u32) -> Platform {
        let hosts = hosts.clamp(1, Self::MAX_HOSTS);
        let figures = ClusterFigures {
            hosts,
            cable: Link { bandwidth: 1.25e9, latency: 2e-6, fat_pipe: false },
            split_duplex: true,
            limiter: None,
            loopback: Some(Link { bandwidth: 1e10, latency: 1e-7, fat_pipe: true }),
        };
        let mut platform = Platform::empty("");
        let cluster = Cluster::new(&Shape::Flat { backbone: None }, &figures, &mut platform.links)
            .expect("three links a host are within the limit");
        let zone = platform.zones.add(Zone { parent: None, depth: 0, routing: Routing::Cluster(cluster) });
        let group = HostGroup {
            names: Names::Numbered {
                prefix: "node-".into(),
                radical: Radical::from_zero(hosts),
                suffix: "".into(),
            },
            figures: Host { speed: 1e9, cores: 1 },
            overheads: None,
            first_point: Point { zone, member: 0 },
            line: 0,
        };
        platform.hosts.add(group).expect("the count was clamped to the limit");
        platform
    }

    /// Reads the `text` of a SimGrid platform file. Errors name it `file`.
    pub fn from_xml(file: &str, text: &str) -> Result<Platform, InputError> {
        reader::read(file, text)
    }

    /// How many hosts there are. They are numbered from 0 in the order of the file.
    pub fn host_count(&self) -> u32 {
        self.hosts.count()
    }

    /// The name of a host.
    ///
    /// # Panics
    ///
    /// If `host` is not below [`Platform::host_count`].
    pub fn host_name(&self, host: u32) -> String {
        assert!(host < self.host_count(), "the platform has no host {host}");
        self.hosts.name(host)
    }

    /// The host of each hostfile entry, in order. There is at least one.
    pub fn read_hostfile(&self, file: &str, text: &str) -> Result<Vec<u32>, InputError> {
        hostfile::read(&self.hosts, file, text)
    }

    /// The entries when there is no hostfile: all hosts, sorted by name as text.
    pub fn hosts_by_name(&self) -> Vec<u32> {
        self.hosts.by_name()
    }

    pub(crate) fn file(&self) -> &str {
        &self.file
    }

    pub(crate) fn config(&self) -> &[Property] {
        &self.config
    }

    /// The overheads that the `<prop>` elements of a host or of its cluster set, if they set any.
    pub(crate) fn overheads_of(&self, host: HostId) -> Option<&Overheads> {
        self.hosts.locate(host).0.overheads.as_ref()
    }

    #[inline]
    pub(crate) fn host(&self, host: HostId) -> Host {
        self.hosts.locate(host).0.figures
    }

    #[cfg(test)]
    pub(crate) fn link_count(&self) -> u32 {
        self.links.count()
    }

    #[inline]
    pub(crate) fn link(&self, link: LinkId) -> Link {
        self.links.get(link)
    }

    /// Clears `links`, then fills it in route order.
    #[inline]
    pub(crate) fn route(&self, from: HostId, to: HostId, links: &mut Vec<LinkId>) -> Route {
        links.clear();
        let route = match self.zones.sole_cluster() {
            Some(cluster) => cluster.route(from, to, links),
            None => self.zones.route(self.hosts.point(from), self.hosts.point(to), links),
        };
        match route {
            Route::Links if links.is_empty() => Route::Missing,
            Route::Links => route,
            Route::Loopback | Route::Missing => {
                links.clear();
                route
            }
        }
    }

    fn empty(file: &str) -> Platform {
        Platform {
            file: file.to_owned(),
            config: Vec::new(),
            hosts: HostTable::default(),
            links: LinkTable::default(),
            zones: Zones::default(),
        }
    }
}
