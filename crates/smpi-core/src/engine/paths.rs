//! What a flow between two hosts asks of the network: its latency, penalty, cap and weight on each link.

use super::NoRoute;
use super::float::lower;
use super::sharing::{FlowId, LinkSlot, Sharing, within_range};
use crate::platform::{HostId, Link, LinkId, Platform, Route};
use crate::settings::NetworkModel;

/// Turns pairs of hosts into flows of the solver.
pub(super) struct Paths {
    /// Reaches as far as the last link used. A link gets its slot in the solver on first use.
    slot_of_link: Vec<LinkSlot>,
    // Scratch, kept for its capacity.
    route: Vec<LinkId>,
    crossings: Vec<(LinkSlot, f64)>,
}

/// The properties of a route that do not depend on other traffic.
#[derive(Clone, Copy)]
pub(super) struct Path {
    /// The sum of the links' latencies, without the model's factor.
    pub(super) latency: f64,
    pub(super) penalty: f64,
    cap: f64,
}

const UNUSED: LinkSlot = LinkSlot::MAX;
/// The weight of a flow's acknowledgements on the reverse route.
const CROSS_TRAFFIC_WEIGHT: f64 = 0.05;

impl Paths {
    pub(super) fn new() -> Self {
        Self { slot_of_link: Vec::new(), route: Vec::new(), crossings: Vec::new() }
    }

    /// Adds to `sharing` a flow that has yet to join its links.
    pub(super) fn add_flow(
        &mut self,
        platform: &Platform,
        model: &NetworkModel,
        from: HostId,
        to: HostId,
        sharing: &mut Sharing,
    ) -> Result<(FlowId, Path), NoRoute> {
        self.crossings.clear();
        let path = match platform.route(from, to, &mut self.route) {
            Route::Missing => return Err(NoRoute),
            // All flows on this fat pipe have one penalty, so none slows another and the cap says it all.
            Route::Loopback => Path::over([model.loopback].into_iter(), model),
            Route::Links => {
                let path = Path::over(self.route.iter().map(|&link| platform.link(link)), model);
                self.cross_route(1.0, platform, sharing);
                if model.cross_traffic && matches!(platform.route(to, from, &mut self.route), Route::Links) {
                    self.cross_route(CROSS_TRAFFIC_WEIGHT, platform, sharing);
                }
                path
            }
        };
        Ok((sharing.add_flow(path.penalty, path.cap, &self.crossings), path))
    }

    /// Moves the links of `route` to `crossings`.
    fn cross_route(&mut self, weight: f64, platform: &Platform, sharing: &mut Sharing) {
        for id in self.route.drain(..) {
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

impl Path {
    fn over(links: impl Iterator<Item = Link> + Clone, model: &NetworkModel) -> Self {
        let latency = links.clone().fold(0.0, |sum, link| sum + link.latency);
        let mut cap = links.clone().fold(f64::INFINITY, |cap, link| lower(cap, link.bandwidth));
        if latency == 0.0 {
            return Self { latency, penalty: 1.0, cap };
        }
        cap = lower(cap, model.tcp_gamma / (2.0 * latency));
        // The order of this sum matters: its last bit can decide whether a fat pipe binds.
        let weight_s = model.weight_s();
        let penalty = links.fold(latency, |sum, link| sum + weight_s / link.bandwidth);
        Self { latency, penalty: within_range(penalty), cap }
    }
}
