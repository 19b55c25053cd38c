//! What a flow between two hosts asks of the network: its latency, penalty, cap and weight on each link.

use super::NoRoute;
use super::float::lower;
use super::sharing::{Demand, LinkSlot, Sharing, within_range};
use crate::platform::{HostId, Link, LinkId, Platform, Route};
use crate::settings::NetworkModel;

/// Works out paths, and remembers recent ones because programs talk to the same peers again and again.
pub(super) struct Paths {
    /// Reaches as far as the last link used. A link gets its slot in the solver on first use.
    slot_of_link: Vec<LinkSlot>,
    /// A pair of hosts has one place here. The size is fixed, so that memory does not grow with history.
    remembered: Vec<Option<RememberedPath>>,
    /// In a cluster most paths have the same few, which keeps `remembered` small enough for the processor's cache.
    figures: Vec<Figures>,
    // Scratch, kept for its capacity.
    route: Vec<LinkId>,
    crossings: Vec<(LinkSlot, f64)>,
}

/// The properties of a route that do not depend on other traffic.
pub(super) struct Path<'a> {
    /// The sum of the links' latencies, without the model's factor.
    pub(super) latency: f64,
    pub(super) penalty: f64,
    pub(super) demand: Demand<'a>,
}

#[derive(Clone)]
struct RememberedPath {
    hosts: (HostId, HostId),
    figures: u16,
    hop_count: u8,
    links: [LinkSlot; MOST_REMEMBERED_HOPS],
}

/// All of a path but which links it crosses.
#[derive(Clone, Copy, PartialEq)]
struct Figures {
    latency: f64,
    penalty: f64,
    ceiling: f64,
    coefficients: [f64; MOST_REMEMBERED_HOPS],
}

const REMEMBERED_PATHS_PER_HOST: usize = 16;
const MOST_REMEMBERED_PATHS: usize = 8192;
const MOST_REMEMBERED_HOPS: usize = 8;
/// How many of the latest figures a new path is compared with.
const COMPARED_FIGURES: usize = 4;
const UNUSED: LinkSlot = LinkSlot::MAX;
/// The weight of a flow's acknowledgements on the reverse route.
const CROSS_TRAFFIC_WEIGHT: f64 = 0.05;

impl Paths {
    pub(super) fn new(platform: &Platform) -> Self {
        let hosts = platform.host_count() as usize;
        let pairs = hosts.saturating_mul(hosts.min(REMEMBERED_PATHS_PER_HOST));
        let remembered = vec![None; pairs.min(MOST_REMEMBERED_PATHS).next_power_of_two()];
        Self {
            slot_of_link: Vec::new(),
            remembered,
            figures: Vec::new(),
            route: Vec::new(),
            crossings: Vec::new(),
        }
    }

    pub(super) fn between(
        &mut self,
        hosts: (HostId, HostId),
        platform: &Platform,
        model: &NetworkModel,
        sharing: &mut Sharing,
    ) -> Result<Path<'_>, NoRoute> {
        // The paths out of one host are side by side, from a scattered start.
        let place = ((hosts.0.wrapping_mul(0x9e37_79b9) >> 20).wrapping_add(hosts.1)) as usize
            & (self.remembered.len() - 1);
        let Some(path) = self.remembered[place].as_ref().filter(|path| path.hosts == hosts) else {
            return self.work_out(place, hosts, platform, model, sharing);
        };
        let Figures { latency, penalty, ceiling, ref coefficients } = self.figures[usize::from(path.figures)];
        self.crossings.clear();
        self.crossings.extend(
            path.links[..usize::from(path.hop_count)].iter().copied().zip(coefficients.iter().copied()),
        );
        Ok(Path { latency, penalty, demand: Demand { ceiling, hops: &self.crossings } })
    }

    #[inline(never)]
    fn work_out(
        &mut self,
        place: usize,
        hosts: (HostId, HostId),
        platform: &Platform,
        model: &NetworkModel,
        sharing: &mut Sharing,
    ) -> Result<Path<'_>, NoRoute> {
        let (latency, penalty, cap) = self.find_crossings(hosts, platform, model, sharing)?;
        let demand = sharing.demand(penalty, cap, &mut self.crossings);
        if demand.hops.len() <= MOST_REMEMBERED_HOPS {
            let (mut links, mut coefficients) = ([0; MOST_REMEMBERED_HOPS], [0.0; MOST_REMEMBERED_HOPS]);
            for (index, &hop) in demand.hops.iter().enumerate() {
                (links[index], coefficients[index]) = hop;
            }
            if self.figures.len() == self.remembered.len() + COMPARED_FIGURES {
                self.figures.clear();
                self.remembered.fill(None);
            }
            let figures = Figures { latency, penalty, ceiling: demand.ceiling, coefficients };
            let age = self.figures.iter().rev().take(COMPARED_FIGURES).position(|known| *known == figures);
            self.figures.extend(age.is_none().then_some(figures));
            let figures = (self.figures.len() - 1 - age.unwrap_or(0)) as u16;
            self.remembered[place] =
                Some(RememberedPath { hosts, figures, hop_count: demand.hops.len() as u8, links });
        }
        Ok(Path { latency, penalty, demand })
    }

    /// Fills `crossings`, and returns the latency, penalty and cap.
    fn find_crossings(
        &mut self,
        (from, to): (HostId, HostId),
        platform: &Platform,
        model: &NetworkModel,
        sharing: &mut Sharing,
    ) -> Result<(f64, f64, f64), NoRoute> {
        self.crossings.clear();
        match platform.route(from, to, &mut self.route) {
            Route::Missing => Err(NoRoute),
            // All flows on this fat pipe have one penalty, so none slows another and the cap says it all.
            Route::Loopback => Ok(latency_penalty_and_cap([model.loopback].into_iter(), model)),
            Route::Links => {
                let figures =
                    latency_penalty_and_cap(self.route.iter().map(|&link| platform.link(link)), model);
                self.cross_route(1.0, platform, sharing);
                if model.cross_traffic && platform.route(to, from, &mut self.route) == Route::Links {
                    self.cross_route(CROSS_TRAFFIC_WEIGHT, platform, sharing);
                }
                Ok(figures)
            }
        }
    }

    /// Adds the links of `route` to `crossings`.
    fn cross_route(&mut self, weight: f64, platform: &Platform, sharing: &mut Sharing) {
        for &id in &self.route {
            if self.slot_of_link.len() <= id as usize {
                self.slot_of_link.resize(id as usize + 1, UNUSED);
            }
            let slot = &mut self.slot_of_link[id as usize];
            if *slot == UNUSED {
                let link = platform.link(id);
                *slot = sharing.add_link(link.bandwidth, link.fat_pipe);
            }
            self.crossings.push((*slot, weight));
        }
    }
}

fn latency_penalty_and_cap(
    links: impl Iterator<Item = Link> + Clone,
    model: &NetworkModel,
) -> (f64, f64, f64) {
    let (latency, narrowest) = links.clone().fold((0.0, f64::INFINITY), |(latency, narrowest), link| {
        (latency + link.latency, lower(narrowest, link.bandwidth))
    });
    if latency == 0.0 {
        return (latency, 1.0, narrowest);
    }
    // The order of this sum matters: its last bit can decide whether a fat pipe binds.
    let weight_s = model.weight_s();
    let penalty = links.fold(latency, |sum, link| sum + weight_s / link.bandwidth);
    (latency, within_range(penalty), lower(model.tcp_gamma / (2.0 * latency), narrowest))
}
