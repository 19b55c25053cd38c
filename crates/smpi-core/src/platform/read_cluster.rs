//! Reads a `<cluster>` or a `<cabinet>`.

use super::Link;
use super::cluster::{Cluster, ClusterFigures, Shape};
use super::dragonfly::DragonflyShape;
use super::element::{Element, name};
use super::fat_tree::FatTreeShape;
use super::hosts::{Names, Radical};
use super::quantity::{self, one_of};
use super::reader::{Policy, Reader};
use super::star::Cabinet;
use super::torus::TorusShape;
use super::zones::{Point, Routing};
use crate::input::InputError;

const ATTRIBUTES: &[&str] = &[
    "id",
    "prefix",
    "suffix",
    "radical",
    "speed",
    "core",
    "bw",
    "lat",
    "sharing_policy",
    "bb_bw",
    "bb_lat",
    "bb_sharing_policy",
    "limiter_link",
    "loopback_bw",
    "loopback_lat",
    "topology",
    "topo_parameters",
    "router_id",
];

impl<'a> Reader<'a> {
    pub fn read_cluster(&mut self, element: Element<'a>, parent: Option<Point>) -> Result<(), InputError> {
        element.allow_attributes(ATTRIBUTES)?;
        let shape = read_shape(element)?;
        let mut radical = element.required("radical", Radical::parse)?;
        if let Some(needed) = shape.hosts() {
            if needed > radical.count().into() {
                let cause = format!("it numbers {} hosts, but the topology has {needed}", radical.count());
                return Err(element.attribute_error("radical", &cause));
            }
            radical.truncate(needed as u32);
        }
        let figures = read_figures(element, radical.count())?;
        let cluster =
            Cluster::new(&shape, &figures, &mut self.platform.links).map_err(|cause| element.error(cause))?;
        let zone = self.add_zone(element, parent, Routing::Cluster(cluster))?;

        let (prefix, suffix) = read_affixes(element)?;
        if let Shape::Flat { .. } = shape {
            let router = match element.optional("router_id", name)? {
                Some(router) => router.to_owned(),
                None => format!("{prefix}{}_router{suffix}", element.required("id", name)?),
            };
            self.add_router(element, router, Point { zone, member: figures.hosts })?;
        }
        let names = Names::Numbered { prefix: prefix.into(), radical, suffix: suffix.into() };
        self.add_hosts(element, names, Point { zone, member: 0 })
    }

    /// Nothing refers to a cabinet, so its `id` may repeat.
    pub fn read_cabinet(&mut self, element: Element, first: Point) -> Result<Cabinet, InputError> {
        element.allow_attributes(&["id", "prefix", "suffix", "radical", "speed", "bw", "lat"])?;
        let radical = element.required("radical", Radical::parse)?;
        let hosts = radical.count();
        let cables = self.platform.links.add_cables(hosts.into(), read_cable(element)?, true);
        let cables = cables.map_err(|cause| element.error(cause))?;
        let (prefix, suffix) = read_affixes(element)?;
        self.add_hosts(
            element,
            Names::Numbered { prefix: prefix.into(), radical, suffix: suffix.into() },
            first,
        )?;
        Ok(Cabinet { first_member: first.member, hosts, cables })
    }
}

/// The prefix and suffix of the hosts' names.
fn read_affixes(element: Element<'_>) -> Result<(&str, &str), InputError> {
    Ok((element.optional("prefix", name)?.unwrap_or(""), element.optional("suffix", name)?.unwrap_or("")))
}

fn read_cable(element: Element) -> Result<Link, InputError> {
    Ok(Link {
        bandwidth: element.required("bw", quantity::bandwidth)?,
        latency: element.required("lat", quantity::duration)?,
        fat_pipe: false,
    })
}

fn read_shape(element: Element) -> Result<Shape, InputError> {
    type ReadShape = fn(&str) -> Result<Shape, String>;
    let topologies: [(&str, Option<ReadShape>); 4] = [
        ("FLAT", None),
        ("TORUS", Some(|text| TorusShape::parse(text).map(Shape::Torus))),
        ("FAT_TREE", Some(|text| FatTreeShape::parse(text).map(Shape::FatTree))),
        ("DRAGONFLY", Some(|text| DragonflyShape::parse(text).map(Shape::Dragonfly))),
    ];
    let policies = [("SHARED", false), ("FATPIPE", true)];
    let fat_pipe = element.optional("bb_sharing_policy", |text| one_of(text, &policies))?.unwrap_or(false);
    let latency = element.optional("bb_lat", quantity::duration)?.unwrap_or(0.0);
    let backbone = optional_link(element, "bb_bw", latency, fat_pipe)?;
    match element.optional("topology", |text| one_of(text, &topologies))?.flatten() {
        Some(read) => element.required("topo_parameters", read),
        None => Ok(Shape::Flat { backbone }),
    }
}

fn read_figures(element: Element, hosts: u32) -> Result<ClusterFigures, InputError> {
    let loopback_latency = element.optional("loopback_lat", quantity::duration)?.unwrap_or(0.0);
    let loopback = optional_link(element, "loopback_bw", loopback_latency, true)?;
    if loopback.is_none() && loopback_latency > 0.0 {
        return Err(element.attribute_error("loopback_lat", "it needs loopback_bw"));
    }
    let policy = element.optional("sharing_policy", Policy::parse)?.unwrap_or(Policy::SplitDuplex);
    Ok(ClusterFigures {
        hosts,
        cable: read_cable(element)?,
        split_duplex: policy == Policy::SplitDuplex,
        limiter: optional_link(element, "limiter_link", 0.0, false)?,
        loopback,
    })
}

/// The link whose bandwidth is in `attribute`, unless that is absent or zero.
fn optional_link(
    element: Element,
    attribute: &str,
    latency: f64,
    fat_pipe: bool,
) -> Result<Option<Link>, InputError> {
    let bandwidth = element.optional(attribute, quantity::bandwidth_or_zero)?;
    Ok(bandwidth.filter(|&bandwidth| bandwidth > 0.0).map(|bandwidth| Link { bandwidth, latency, fat_pipe }))
}
