//! Reads a platform file: first everything that has a name, then the routes that use the names.

use rustc_hash::FxHashMap;

use super::element::{Element, Source, name};
use super::hosts::{HostGroup, Names};
use super::links::Cables;
use super::name_index::NameIndex;
use super::quantity::{self, one_of};
use super::read_routes::{self, RoutingKind, ZoneToRoute};
use super::zones::{DeclaredRoutes, Point, Routing, Zone, ZoneId};
use super::{Host, Link, Overhead, Overheads, Platform, Property};
use crate::input::{InputError, quoted};

pub(super) fn read(file: &str, text: &str) -> Result<Platform, InputError> {
    let source = Source::new(file, text)?;
    let document = source.parse()?;
    let mut reader = Reader {
        platform: Platform::empty(file),
        links: FxHashMap::default(),
        routers: FxHashMap::default(),
        zones: FxHashMap::default(),
        to_route: Vec::new(),
    };
    reader.read_platform(source.root(&document))?;

    let hosts = NameIndex::new(&reader.platform.hosts);
    reader.refuse_duplicate_hosts(&hosts)?;
    for (zone, routing) in read_routes::read(&reader, &hosts)? {
        reader.platform.zones.set_routing(zone, routing);
    }
    Ok(reader.platform)
}

pub(super) struct Reader<'a> {
    pub platform: Platform,
    pub links: FxHashMap<&'a str, Cables>,
    pub routers: FxHashMap<String, Point>,
    pub zones: FxHashMap<&'a str, ZoneId>,
    pub to_route: Vec<ZoneToRoute<'a>>,
}

impl<'a> Reader<'a> {
    fn read_platform(&mut self, root: Element<'a>) -> Result<(), InputError> {
        if root.tag() != "platform" {
            return Err(root.error(format!("the root element is {}, not <platform>", quoted(root.tag()))));
        }
        root.allow_attributes(&["version"])?;
        root.required("version", |text| one_of(text, &[("4.1", ()), ("4", ()), ("4.0", ())]))?;
        for child in root.children(&["config", "zone", "AS", "cluster"])? {
            match child.tag() {
                "config" => self.read_config(child)?,
                _ if !self.zones.is_empty() => {
                    return Err(
                        child.error("a platform holds one <zone> or <cluster>; put several in a <zone>")
                    );
                }
                "cluster" => self.read_cluster(child, None)?,
                _ => self.read_zone(child, None)?,
            }
        }
        if self.platform.host_count() == 0 {
            return Err(root.error("the platform has no hosts"));
        }
        Ok(())
    }

    fn read_config(&mut self, config: Element) -> Result<(), InputError> {
        config.allow_attributes(&["id"])?;
        for child in config.children(&["prop"])? {
            let (key, value) = child.property()?;
            self.platform.config.push(Property { key: key.into(), value: value.into(), line: child.line() });
        }
        Ok(())
    }

    fn read_zone(&mut self, element: Element<'a>, parent: Option<Point>) -> Result<(), InputError> {
        element.allow_attributes(&["id", "routing"])?;
        let kind = element.required("routing", RoutingKind::parse)?;
        let zone = self.add_zone(element, parent, Routing::Declared(DeclaredRoutes::default()))?;
        let mut to_route = ZoneToRoute::new(element, zone, kind);
        let tags = "host router link route zone cluster zoneRoute prop AS ASroute cabinet backbone host_link";
        for child in element.children(&Vec::from_iter(tags.split(' ')))? {
            let point = Point { zone, member: to_route.members };
            let tag = child.tag();
            match tag {
                "cabinet" | "backbone" | "host_link" if kind != RoutingKind::Cluster => {
                    return Err(child.error(format!("<{tag}> needs a zone with routing=\"Cluster\"")));
                }
                "host" => self.read_host(child, point)?,
                "router" => self.read_router(child, point)?,
                "cluster" => self.read_cluster(child, Some(point))?,
                "zone" | "AS" => self.read_zone(child, Some(point))?,
                "cabinet" => {
                    let cabinet = self.read_cabinet(child, point)?;
                    to_route.members += cabinet.hosts;
                    to_route.cabinets.push(cabinet);
                }
                "backbone" if to_route.backbone.is_some() => {
                    return Err(child.error("a zone has only one <backbone>"));
                }
                "backbone" => to_route.backbone = Some(self.read_link(child, &[])?.up(0)),
                "link" => self.read_link(child, &["sharing_policy"]).map(drop)?,
                "prop" => child.property().map(drop)?,
                _ => to_route.routes.push(child),
            }
            to_route.members += u32::from(matches!(tag, "host" | "router" | "cluster" | "zone" | "AS"));
        }
        self.to_route.push(to_route);
        Ok(())
    }

    fn read_host(&mut self, element: Element, point: Point) -> Result<(), InputError> {
        // Only `Vivaldi` routing reads coordinates.
        element.allow_attributes(&["id", "speed", "core", "pstate", "coordinates"])?;
        self.add_hosts(element, Names::Single(element.required("id", name)?.into()), point)
    }

    fn read_router(&mut self, element: Element, point: Point) -> Result<(), InputError> {
        element.allow_attributes(&["id", "coordinates"])?;
        element.children(&[])?;
        self.add_router(element, element.required("id", name)?.into(), point)
    }

    /// Reads a `<link>` or a `<backbone>`.
    fn read_link(&mut self, element: Element<'a>, more_attributes: &[&str]) -> Result<Cables, InputError> {
        element.allow_attributes(&[&["id", "bandwidth", "latency"], more_attributes].concat())?;
        element.children(&["prop"])?.iter().try_for_each(|child| child.property().map(drop))?;
        let id = element.required("id", name)?;
        let policy = element.optional("sharing_policy", Policy::parse)?.unwrap_or(Policy::Shared);
        let figures = Link {
            bandwidth: element.required("bandwidth", quantity::bandwidth)?,
            latency: element.optional("latency", quantity::duration)?.unwrap_or(0.0),
            fat_pipe: policy == Policy::FatPipe,
        };
        let cable = self.platform.links.add_cables(1, figures, policy == Policy::SplitDuplex);
        let cable = cable.map_err(|cause| element.error(cause))?;
        match self.links.insert(id, cable) {
            Some(_) => Err(element.error(declared_twice("link", id))),
            None => Ok(cable),
        }
    }

    pub fn add_zone(
        &mut self,
        element: Element<'a>,
        parent: Option<Point>,
        routing: Routing,
    ) -> Result<ZoneId, InputError> {
        let id = element.required("id", name)?;
        let depth = parent.map_or(0, |parent| self.platform.zones.get(parent.zone).depth + 1);
        let zone = self.platform.zones.add(Zone { parent, depth, routing });
        match self.zones.insert(id, zone) {
            Some(_) => Err(element.error(declared_twice("zone", id))),
            None => Ok(zone),
        }
    }

    pub fn add_router(&mut self, element: Element, id: String, point: Point) -> Result<(), InputError> {
        if self.routers.contains_key(&id) {
            return Err(element.error(declared_twice("router", &id)));
        }
        self.routers.insert(id, point);
        Ok(())
    }

    /// Reads what `<host>`, `<cluster>` and `<cabinet>` have in common.
    pub fn add_hosts(
        &mut self,
        element: Element,
        names: Names,
        first_point: Point,
    ) -> Result<(), InputError> {
        let state = element.optional("pstate", quantity::whole)?.unwrap_or(0);
        let figures = Host {
            speed: element.required("speed", |text| speed_in_state(text, state))?,
            cores: element.optional("core", quantity::count)?.unwrap_or(1),
        };
        let group = HostGroup {
            names,
            figures,
            overheads: read_overheads(element)?,
            first_point,
            line: element.line(),
        };
        self.platform.hosts.add(group).map_err(|cause| element.error(cause))
    }

    fn refuse_duplicate_hosts(&self, index: &NameIndex) -> Result<(), InputError> {
        let named_like_a_router = || self.routers.keys().filter_map(|router| index.only_exact(router)).min();
        let Some(host) = index.duplicate().or_else(named_like_a_router) else { return Ok(()) };
        let hosts = &self.platform.hosts;
        let cause = declared_twice("name", &hosts.name(host));
        Err(InputError::new(self.platform.file(), Some(hosts.locate(host).0.line), cause))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Policy {
    Shared,
    SplitDuplex,
    FatPipe,
}

impl Policy {
    pub fn parse(text: &str) -> Result<Policy, String> {
        use Policy::{FatPipe, Shared, SplitDuplex};
        one_of(
            text,
            &[
                ("SHARED", Shared),
                ("SPLITDUPLEX", SplitDuplex),
                ("FULLDUPLEX", SplitDuplex),
                ("FATPIPE", FatPipe),
            ],
        )
    }
}

fn speed_in_state(speeds: &str, state: u32) -> Result<f64, String> {
    speeds.split(',').try_for_each(|speed| quantity::speed_or_zero(speed).map(drop))?;
    quantity::speed(
        speeds.split(',').nth(state as usize).ok_or_else(|| format!("no entry for pstate {state}"))?,
    )
}

/// Other properties are the user's own notes, or belong to plugins that do not change the time.
fn read_overheads(element: Element) -> Result<Option<Overheads>, InputError> {
    let mut overheads = Overheads::default();
    for child in element.children(&["prop"])? {
        let (key, value) = child.property()?;
        let overhead = match key.trim().to_ascii_lowercase().as_str() {
            "smpi/os" => &mut overheads.send,
            "smpi/ois" => &mut overheads.isend,
            "smpi/or" => &mut overheads.receive,
            _ => continue,
        };
        if *overhead != Overhead::default() {
            return Err(child.error(declared_twice("property", key)));
        }
        *overhead = Overhead::parse(value).map_err(|cause| child.error(format!("{key}: {cause}")))?;
    }
    Ok((overheads != Overheads::default()).then_some(overheads))
}

fn declared_twice(kind: &str, id: &str) -> String {
    format!("the {kind} {} is declared twice", quoted(id))
}
