//! Dragonfly clusters: groups of chassis of routers of hosts, fully joined at each of the three scales.

use super::LinkId;
use super::cluster::{ClusterFigures, counts, product};
use super::links::{Cables, Limiters, LinkTable};
use crate::input::quoted;

#[derive(Debug)]
pub(super) struct Dragonfly {
    shape: DragonflyShape,
    local: Cables,
    green: Cliques,
    black: Cliques,
    blue: Cliques,
    host_limiters: Limiters,
    router_limiters: Limiters,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct DragonflyShape {
    groups: u32,
    blue_width: u32,
    chassis: u32,
    black_width: u32,
    routers: u32,
    green_width: u32,
    hosts_per_router: u32,
}

/// Sets of nodes of one size, with a cable between each two nodes of a set.
#[derive(Debug)]
struct Cliques {
    cables: Cables,
    cables_per_clique: u32,
}

#[derive(Clone, Copy)]
struct Router {
    group: u32,
    chassis: u32,
    number: u32,
}

impl DragonflyShape {
    pub fn parse(text: &str) -> Result<Self, String> {
        let lists = text.splitn(5, ';').map(counts).collect::<Result<Vec<_>, _>>()?;
        let lists: Vec<&[u32]> = lists.iter().map(Vec::as_slice).collect();
        let [&[groups, blue_width], &[chassis, black_width], &[routers, green_width], &[hosts_per_router]] =
            lists[..]
        else {
            return Err(format!("{} is not GROUPS,LINKS;CHASSIS,LINKS;ROUTERS,LINKS;HOSTS", quoted(text)));
        };
        if groups > routers {
            return Err(format!(
                "{groups} groups need as many routers in a chassis, but there are {routers}"
            ));
        }
        Ok(DragonflyShape {
            groups,
            blue_width,
            chassis,
            black_width,
            routers,
            green_width,
            hosts_per_router,
        })
    }

    pub fn hosts(&self) -> u64 {
        product([self.groups, self.chassis, self.routers, self.hosts_per_router])
    }
}

impl Dragonfly {
    pub fn new(
        shape: &DragonflyShape,
        figures: &ClusterFigures,
        table: &mut LinkTable,
    ) -> Result<Self, String> {
        let DragonflyShape { groups, chassis, routers, .. } = *shape;
        let local = figures.add_cables(figures.hosts.into(), 1, table)?;
        let mut cliques = |count: u32, size: u32, width: u32| {
            let cables_per_clique = product([size, size - 1]) / 2;
            let cables = figures.add_cables(cables_per_clique.saturating_mul(count.into()), width, table)?;
            Ok::<_, String>(Cliques { cables, cables_per_clique: cables_per_clique as u32 })
        };
        Ok(Dragonfly {
            shape: *shape,
            local,
            green: cliques(groups * chassis, routers, shape.green_width)?,
            black: cliques(groups * routers, chassis, shape.black_width)?,
            blue: cliques(1, groups, shape.blue_width)?,
            host_limiters: Limiters::new(figures.hosts.into(), figures.limiter, table)?,
            router_limiters: Limiters::new(product([groups, chassis, routers]), figures.limiter, table)?,
        })
    }

    pub fn route(&self, from: u32, to: u32, links: &mut Vec<LinkId>) {
        let (mut here, target) = (self.router_of(from), self.router_of(to));
        self.host_limiters.cross(from, links);
        links.push(self.local.up(from));
        if here.group != target.group {
            self.take_green(&mut here, target.group, links);
            self.take_black(&mut here, 0, links);
            links.push(self.blue.link(0, here.group, target.group));
            self.cross_limiter(here, links);
            here = Router { group: target.group, chassis: 0, number: here.group };
        }
        if here.number != target.number {
            self.take_green(&mut here, target.number, links);
            // SimGrid 3.32 goes on from chassis 0, whichever it was in. Its times depend on that.
            here.chassis = 0;
        }
        self.take_black(&mut here, target.chassis, links);
        self.cross_limiter(target, links);
        links.push(self.local.down(to));
        self.host_limiters.cross(to, links);
    }

    fn router_of(&self, host: u32) -> Router {
        let router = host / self.shape.hosts_per_router;
        let chassis = router / self.shape.routers;
        Router {
            group: chassis / self.shape.chassis,
            chassis: chassis % self.shape.chassis,
            number: router % self.shape.routers,
        }
    }

    fn take_green(&self, here: &mut Router, number: u32, links: &mut Vec<LinkId>) {
        if here.number != number {
            self.cross_limiter(*here, links);
            links.push(self.green.link(here.group * self.shape.chassis + here.chassis, here.number, number));
            here.number = number;
        }
    }

    fn take_black(&self, here: &mut Router, chassis: u32, links: &mut Vec<LinkId>) {
        if here.chassis != chassis {
            self.cross_limiter(*here, links);
            links.push(self.black.link(here.group * self.shape.routers + here.number, here.chassis, chassis));
            here.chassis = chassis;
        }
    }

    fn cross_limiter(&self, router: Router, links: &mut Vec<LinkId>) {
        let chassis = router.group * self.shape.chassis + router.chassis;
        self.router_limiters.cross(chassis * self.shape.routers + router.number, links);
    }
}

impl Cliques {
    fn link(&self, clique: u32, from: u32, to: u32) -> LinkId {
        let (low, high) = (from.min(to), from.max(to));
        let cable = clique * self.cables_per_clique + high * (high - 1) / 2 + low;
        if from < to { self.cables.up(cable) } else { self.cables.down(cable) }
    }
}
