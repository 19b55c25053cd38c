//! The tree of zones, and routes that cross it from gateway to gateway.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cluster::Cluster;
use super::dijkstra::DijkstraPaths;
use super::floyd::FloydPaths;
use super::star::Star;
use super::{LinkId, Route};

pub(super) type ZoneId = u32;

/// All zones, the root first.
#[derive(Debug, Default)]
pub(super) struct Zones(Vec<Zone>);

#[derive(Debug)]
pub(super) struct Zone {
    /// This zone as a member of the one around it.
    pub parent: Option<Point>,
    pub depth: u32,
    pub routing: Routing,
}

/// A host, a router or a zone, by its place among the members of the zone around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Point {
    pub zone: ZoneId,
    pub member: u32,
}

#[derive(Debug)]
pub(super) enum Routing {
    Cluster(Cluster),
    Star(Star),
    Declared(DeclaredRoutes),
}

/// The routes of a `Full`, `Floyd` or `Dijkstra` zone.
#[derive(Debug, Default)]
pub(super) struct DeclaredRoutes {
    pub hops: FxHashMap<(u32, u32), Hop>,
    pub paths: Paths,
}

/// How hops chain into a path.
#[derive(Debug, Default)]
pub(super) enum Paths {
    #[default]
    OneHop,
    Floyd(FloydPaths),
    Dijkstra(DijkstraPaths),
}

/// A hop between two members, as a search for paths sees it. It has one link or more.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: u32,
    pub to: u32,
    pub links: u32,
}

/// The members that share a hop with one member.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Neighbours {
    None,
    One(u32),
    Several,
}

/// One direction of a `<route>` or a `<zoneRoute>`.
#[derive(Debug)]
pub(super) struct Hop {
    /// The host or router where the links start: the source itself, or a gateway inside it.
    pub start: Point,
    pub end: Point,
    pub links: SmallVec<[LinkId; 4]>,
}

impl Zones {
    pub fn next_id(&self) -> ZoneId {
        self.0.len() as ZoneId
    }

    pub fn add(&mut self, zone: Zone) -> ZoneId {
        self.0.push(zone);
        self.next_id() - 1
    }

    pub fn get(&self, zone: ZoneId) -> &Zone {
        &self.0[zone as usize]
    }

    pub fn set_routing(&mut self, zone: ZoneId, routing: Routing) {
        self.0[zone as usize].routing = routing;
    }

    /// The cluster that is the whole platform, whose members are then the host numbers.
    #[inline]
    pub fn sole_cluster(&self) -> Option<&Cluster> {
        match &self.0[..] {
            [Zone { routing: Routing::Cluster(cluster), .. }] => Some(cluster),
            _ => None,
        }
    }

    pub fn contains(&self, zone: ZoneId, point: Point) -> bool {
        std::iter::successors(Some(point), |point| self.get(point.zone).parent)
            .any(|point| point.zone == zone)
    }

    /// Appends the route between two hosts. In a star it may have no link.
    pub fn route(&self, from: Point, to: Point, links: &mut Vec<LinkId>) -> Route {
        if from != to {
            return self.travel(from, to, links).map_or(Route::Missing, |()| Route::Links);
        }
        match &self.get(from.zone).routing {
            Routing::Cluster(cluster) => cluster.route(from.member, to.member, links),
            Routing::Star(star) => {
                star.route(from.member, to.member, links);
                Route::Links
            }
            Routing::Declared(routes) if routes.hops.contains_key(&(from.member, to.member)) => self
                .follow(routes, (from.member, to.member), from, to, links)
                .map_or(Route::Missing, |()| Route::Links),
            Routing::Declared(_) => Route::Loopback,
        }
    }

    /// Gateways lie inside their zones, so each recursive call is about a deeper zone.
    fn travel(&self, from: Point, to: Point, links: &mut Vec<LinkId>) -> Option<()> {
        if from == to {
            return Some(());
        }
        let (mut source, mut target) = (from, to);
        while source.zone != target.zone {
            let source_is_deeper = self.get(source.zone).depth >= self.get(target.zone).depth;
            let deeper = if source_is_deeper { &mut source } else { &mut target };
            *deeper = self.get(deeper.zone).parent?;
        }
        match &self.get(source.zone).routing {
            Routing::Cluster(cluster) => {
                (cluster.route(from.member, to.member, links) == Route::Links).then_some(())
            }
            // A star has no gateways into the zones that it holds.
            Routing::Star(star) => {
                ((source, target) == (from, to)).then(|| star.route(from.member, to.member, links))
            }
            Routing::Declared(routes) => self.follow(routes, (source.member, target.member), from, to, links),
        }
    }

    /// Goes from `from` to `to` by the routes between the members that are or hold them.
    fn follow(
        &self,
        routes: &DeclaredRoutes,
        (source, mut target): (u32, u32),
        from: Point,
        to: Point,
        links: &mut Vec<LinkId>,
    ) -> Option<()> {
        let mut hops_backwards = SmallVec::<[&Hop; 16]>::new();
        while hops_backwards.is_empty() || target != source {
            let previous = match &routes.paths {
                Paths::OneHop => source,
                Paths::Floyd(paths) => paths.previous(source, target)?,
                Paths::Dijkstra(paths) => paths.previous(source, target)?,
            };
            hops_backwards.push(routes.hops.get(&(previous, target))?);
            target = previous;
        }
        let mut here = from;
        for hop in hops_backwards.iter().rev() {
            self.travel(here, hop.start, links)?;
            links.extend_from_slice(&hop.links);
            here = hop.end;
        }
        self.travel(here, to, links)
    }
}

impl Neighbours {
    pub fn of_members(members: u32, edges: &[Edge]) -> Vec<Neighbours> {
        let mut all = vec![Neighbours::None; members as usize];
        for (member, other) in edges.iter().flat_map(|edge| [(edge.from, edge.to), (edge.to, edge.from)]) {
            let known = &mut all[member as usize];
            let is_only = *known == Neighbours::None || *known == Neighbours::One(other);
            *known = if is_only { Neighbours::One(other) } else { Neighbours::Several };
        }
        all
    }
}
