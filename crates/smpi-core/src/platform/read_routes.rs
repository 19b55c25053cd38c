//! Reads `<route>`, `<zoneRoute>` and `<host_link>`, once every name is known.

use super::LinkId;
use super::dijkstra::DijkstraPaths;
use super::element::Element;
use super::floyd::FloydPaths;
use super::name_index::NameIndex;
use super::quantity::one_of;
use super::reader::Reader;
use super::star::{Cabinet, Star};
use super::zones::{DeclaredRoutes, Edge, Hop, Paths, Point, Routing, ZoneId};
use crate::input::{InputError, quoted, suggestion};

/// The most members in one table of paths. The squares of all tables together stay within its square.
const MAX_TABLED_MEMBERS: u64 = 4096;

/// A `<zone>` whose routes are still to be read.
pub(super) struct ZoneToRoute<'a> {
    element: Element<'a>,
    zone: ZoneId,
    kind: RoutingKind,
    pub members: u32,
    pub routes: Vec<Element<'a>>,
    pub cabinets: Vec<Cabinet>,
    pub backbone: Option<LinkId>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RoutingKind {
    Full,
    Floyd,
    Dijkstra,
    Cluster,
    None,
}

impl<'a> ZoneToRoute<'a> {
    pub fn new(element: Element<'a>, zone: ZoneId, kind: RoutingKind) -> Self {
        ZoneToRoute {
            element,
            zone,
            kind,
            members: 0,
            routes: Vec::new(),
            cabinets: Vec::new(),
            backbone: None,
        }
    }
}

impl RoutingKind {
    pub fn parse(text: &str) -> Result<RoutingKind, String> {
        let kinds = [
            ("Full", RoutingKind::Full),
            ("Floyd", RoutingKind::Floyd),
            ("Dijkstra", RoutingKind::Dijkstra),
            ("DijkstraCache", RoutingKind::Dijkstra),
            ("Cluster", RoutingKind::Cluster),
            ("None", RoutingKind::None),
        ];
        one_of(text, &kinds)
    }
}

pub(super) fn read(reader: &Reader, hosts: &NameIndex) -> Result<Vec<(ZoneId, Routing)>, InputError> {
    let mut tabled_pairs = 0;
    let mut reserve = |members: u32, what: &str| {
        tabled_pairs += u64::from(members).pow(2);
        if tabled_pairs > MAX_TABLED_MEMBERS.pow(2) {
            return Err(format!(
                "this routing is past its limit, which is one zone of {MAX_TABLED_MEMBERS} {what}"
            ));
        }
        Ok(())
    };
    // Floyd's search is cubic, so none starts before all are known to fit.
    for zone in reader.to_route.iter().filter(|zone| zone.kind == RoutingKind::Floyd) {
        reserve(zone.members, "members").map_err(|cause| zone.element.error(cause))?;
    }
    let mut all = Vec::new();
    for zone in &reader.to_route {
        let scope = Scope { reader, hosts, zone: zone.zone };
        if zone.kind == RoutingKind::Cluster {
            all.push((zone.zone, Routing::Star(scope.read_star(zone)?)));
            continue;
        }
        let mut routes = DeclaredRoutes::default();
        let mut edges = Vec::new();
        for &element in &zone.routes {
            if zone.kind == RoutingKind::None {
                return Err(element.error("a zone with routing=\"None\" has no routes"));
            }
            scope.read_route(element, &mut routes, &mut edges)?;
        }
        if zone.kind == RoutingKind::Floyd {
            routes.paths = Paths::Floyd(FloydPaths::new(zone.members, &edges));
        } else if zone.kind == RoutingKind::Dijkstra {
            let reserve = |junctions| reserve(junctions, "members that are not dead ends");
            let paths = DijkstraPaths::new(zone.members, &edges, reserve);
            routes.paths = Paths::Dijkstra(paths.map_err(|cause| zone.element.error(cause))?);
        }
        all.push((zone.zone, Routing::Declared(routes)));
    }
    Ok(all)
}

/// The names that the routes of one zone can use.
struct Scope<'a> {
    reader: &'a Reader<'a>,
    hosts: &'a NameIndex<'a>,
    zone: ZoneId,
}

/// One end of a route: a member of the zone, and the host or router where the links end.
#[derive(Clone, Copy)]
struct End {
    member: u32,
    point: Point,
}

impl Scope<'_> {
    fn read_star(&self, zone: &ZoneToRoute) -> Result<Star, InputError> {
        let mut star = Star { backbone: zone.backbone, cabinets: zone.cabinets.clone(), ..Star::default() };
        let mut loopbacks = DeclaredRoutes::default();
        let mut edges = Vec::new();
        for &element in &zone.routes {
            if element.tag() == "host_link" {
                self.read_host_link(element, &mut star)?;
                continue;
            }
            self.read_route(element, &mut loopbacks, &mut edges)?;
            if edges.drain(..).any(|edge| edge.from != edge.to) {
                return Err(element.error("with routing=\"Cluster\", a route can only join a host to itself"));
            }
        }
        star.loopbacks = loopbacks.hops.into_iter().map(|((member, _), hop)| (member, hop.links)).collect();
        Ok(star)
    }

    fn read_host_link(&self, element: Element, star: &mut Star) -> Result<(), InputError> {
        element.allow_attributes(&["id", "up", "down"])?;
        element.children(&[])?;
        let member = element.required("id", |id| match self.own_end(id)?.member {
            member if star.links_of(member).is_some() => Err(format!("{} already has its links", quoted(id))),
            member => Ok(member),
        })?;
        let link = |attribute| element.required(attribute, |id| Ok(self.link(id, None)?.0));
        star.host_links.insert(member, [link("up")?, link("down")?]);
        Ok(())
    }

    /// Adds each direction of a route to `routes`, and to the end of `edges`.
    fn read_route(
        &self,
        element: Element,
        routes: &mut DeclaredRoutes,
        edges: &mut Vec<Edge>,
    ) -> Result<(), InputError> {
        let (source, target) = if element.tag() == "route" {
            element.allow_attributes(&["src", "dst", "symmetrical"])?;
            (element.required("src", |id| self.own_end(id))?, element.required("dst", |id| self.own_end(id))?)
        } else {
            element.allow_attributes(&["src", "dst", "gw_src", "gw_dst", "symmetrical"])?;
            (self.zone_end(element, "src", "gw_src")?, self.zone_end(element, "dst", "gw_dst")?)
        };
        let symmetrical =
            element.optional("symmetrical", |text| one_of(text, &[("YES", true), ("NO", false)]))?;
        let links = element.children(&["link_ctn"])?.into_iter().map(|child| self.read_link(child));
        let links = links.collect::<Result<Vec<_>, _>>()?;
        if links.is_empty() {
            return Err(element.error(format!("<{}> needs at least one <link_ctn>", element.tag())));
        }

        let count = links.len() as u32;
        let mut declare = |from: End, to: End, links, direction: &str| {
            edges.push(Edge { from: from.member, to: to.member, links: count });
            let hop = Hop { start: from.point, end: to.point, links };
            if routes.hops.insert((from.member, to.member), hop).is_some() {
                return Err(element.error(format!(
                    "{direction} is already declared; a route also declares its reverse unless symmetrical=\"NO\""
                )));
            }
            Ok(())
        };
        declare(source, target, links.iter().map(|&(there, _)| there).collect(), "this route")?;
        if symmetrical != Some(false) && source.member != target.member {
            declare(
                target,
                source,
                links.iter().rev().map(|&(_, back)| back).collect(),
                "the reverse of this route",
            )?;
        }
        Ok(())
    }

    /// The link of a `<link_ctn>`, and the one that the reverse route takes in its place.
    fn read_link(&self, element: Element) -> Result<(LinkId, LinkId), InputError> {
        element.allow_attributes(&["id", "direction"])?;
        element.children(&[])?;
        let id = element.required("id", Ok)?;
        let directions = [("UP", Some(true)), ("DOWN", Some(false)), ("NONE", None)];
        let upward = element.optional("direction", |text| one_of(text, &directions))?.flatten();
        self.link(id, upward).map_err(|cause| element.error(cause))
    }

    fn link(&self, id: &str, upward: Option<bool>) -> Result<(LinkId, LinkId), String> {
        let links = &self.reader.links;
        let Some(cable) = links.get(id) else {
            // The halves of a split-duplex link have names of their own.
            let halves = |suffix| links.get(id.strip_suffix(suffix)?).filter(|cable| cable.split_duplex);
            let half = halves("_UP").map(|cable| cable.up(0)).or(halves("_DOWN").map(|cable| cable.down(0)));
            return half
                .filter(|_| upward.is_none())
                .map(|half| (half, half))
                .ok_or_else(|| format!("there is no link {}{}", quoted(id), suggestion(id, links.keys())));
        };
        match (cable.split_duplex, upward) {
            (false, None) | (true, Some(true)) => Ok((cable.up(0), cable.down(0))),
            (true, Some(false)) => Ok((cable.down(0), cable.up(0))),
            (true, None) => {
                Err(format!("the split-duplex link {} needs a direction, UP or DOWN", quoted(id)))
            }
            (false, Some(_)) => {
                Err(format!("the link {} is not split-duplex, so it takes no direction", quoted(id)))
            }
        }
    }

    fn own_end(&self, id: &str) -> Result<End, String> {
        let point = self.point(id)?;
        if point.zone != self.zone {
            return Err(format!("{} is in another zone; join zones with <zoneRoute>", quoted(id)));
        }
        Ok(End { member: point.member, point })
    }

    fn zone_end(
        &self,
        element: Element,
        zone_attribute: &str,
        gateway_attribute: &str,
    ) -> Result<End, InputError> {
        let (names, zones) = (&self.reader.zones, &self.reader.platform.zones);
        let (name, child, member) = element.required(zone_attribute, |id| {
            let unknown = || format!("there is no zone {}{}", quoted(id), suggestion(id, names.keys()));
            let &child = names.get(id).ok_or_else(unknown)?;
            match zones.get(child).parent {
                Some(point) if point.zone == self.zone => Ok((id, child, point.member)),
                _ => Err(format!("{} is not a child of this zone", quoted(id))),
            }
        })?;
        element.required(gateway_attribute, |id| match self.point(id)? {
            point if zones.contains(child, point) => Ok(End { member, point }),
            _ => Err(format!("{} is not inside {}", quoted(id), quoted(name))),
        })
    }

    fn point(&self, id: &str) -> Result<Point, String> {
        let routers = &self.reader.routers;
        let host = || self.hosts.only_exact(id).map(|host| self.reader.platform.hosts.point(host));
        routers.get(id).copied().or_else(host).ok_or_else(|| {
            if self.reader.zones.contains_key(id) {
                return format!("{} is a zone, where a host or router is needed", quoted(id));
            }
            let near = self.hosts.names_near(id).into_iter().chain(routers.keys().cloned());
            format!("there is no host or router {}{}", quoted(id), suggestion(id, near))
        })
    }
}
