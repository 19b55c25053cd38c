//! Reads `<route>` and `<zoneRoute>`, once every name is known.

use super::LinkId;
use super::element::Element;
use super::floyd::{MAX_FLOYD_MEMBERS, ShortestPaths};
use super::name_index::NameIndex;
use super::quantity::one_of;
use super::reader::Reader;
use super::zones::{DeclaredRoutes, Hop, Point, ZoneId};
use crate::input::{InputError, quoted, suggestion};

/// A `<zone>` whose routes are still to be read.
pub(super) struct ZoneToRoute<'a> {
    pub element: Element<'a>,
    pub zone: ZoneId,
    pub floyd: bool,
    pub members: u32,
    pub routes: Vec<Element<'a>>,
}

pub(super) fn read(reader: &Reader, hosts: &NameIndex) -> Result<Vec<(ZoneId, DeclaredRoutes)>, InputError> {
    let mut floyd_pairs = 0;
    for zone in reader.to_route.iter().filter(|zone| zone.floyd) {
        floyd_pairs += u64::from(zone.members).pow(2);
        if floyd_pairs > MAX_FLOYD_MEMBERS.pow(2) {
            let cause =
                format!("Floyd routing is past its limit, which is one zone of {MAX_FLOYD_MEMBERS} members");
            return Err(zone.element.error(cause));
        }
    }
    let mut all = Vec::new();
    for zone in &reader.to_route {
        let mut routes = DeclaredRoutes::default();
        let scope = Scope { reader, hosts, zone: zone.zone };
        for &element in &zone.routes {
            scope.read_route(element, &mut routes)?;
        }
        if zone.floyd {
            let edges = routes.hops.iter().map(|(&(from, to), hop)| (from, to, hop.links.len()));
            routes.paths = Some(ShortestPaths::new(zone.members, edges));
        }
        all.push((zone.zone, routes));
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
    fn read_route(&self, element: Element, routes: &mut DeclaredRoutes) -> Result<(), InputError> {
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

        let mut declare = |from: End, to: End, links, direction: &str| match routes
            .hops
            .insert((from.member, to.member), Hop { start: from.point, end: to.point, links })
        {
            Some(_) => Err(element.error(format!(
                "{direction} is already declared; a route also declares its reverse unless symmetrical=\"NO\""
            ))),
            None => Ok(()),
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
        let links = &self.reader.links;
        let Some(cable) = links.get(id) else {
            // The halves of a split-duplex link have names of their own.
            let halves = |suffix| links.get(id.strip_suffix(suffix)?).filter(|cable| cable.split_duplex);
            let half = halves("_UP").map(|cable| cable.up(0)).or(halves("_DOWN").map(|cable| cable.down(0)));
            return half.filter(|_| upward.is_none()).map(|half| (half, half)).ok_or_else(|| {
                element.error(format!("there is no link {}{}", quoted(id), suggestion(id, links.keys())))
            });
        };
        match (cable.split_duplex, upward) {
            (false, None) | (true, Some(true)) => Ok((cable.up(0), cable.down(0))),
            (true, Some(false)) => Ok((cable.down(0), cable.up(0))),
            (true, None) => {
                Err(element
                    .error(format!("the split-duplex link {} needs a direction, UP or DOWN", quoted(id))))
            }
            (false, Some(_)) => Err(element
                .error(format!("the link {} is not split-duplex, so it takes no direction", quoted(id)))),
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
