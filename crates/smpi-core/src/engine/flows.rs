//! Transfers: each waits out its latency, then drains its bytes at the rate that the solver gives it.
//!
//! Invariants: a flow has one timer for both phases. After `update_rates` every flow's timer is set, to the
//! end of its latency or to the time at which it ends if its rate stays as it is.

use super::agenda::{Agenda, Timer};
use super::paths::Paths;
use super::sharing::{FlowId, Sharing};
use super::{Event, NoRoute, Ticket};
use crate::platform::{HostId, Platform};
use crate::settings::NetworkModel;

/// The transfers in progress.
pub(super) struct Flows<T> {
    model: NetworkModel,
    // Messages of one size come in runs.
    last_wire_bytes: f64,
    last_factors: (f64, f64),
    paths: Paths,
    sharing: Sharing,
    /// Indexed by the solver's ids, which it reuses.
    flows: Vec<Flow<T>>,
}

struct Flow<T> {
    /// What is left at `counted_at`: bytes, scaled so that they drain at the solver's level a second.
    remaining: f64,
    counted_at: f64,
    level: f64,
    timer: Timer,
    draining: bool,
    ticket: Ticket<T>,
}

const ENVELOPE_BYTES: f64 = 16.0;

impl<T: Copy> Flows<T> {
    pub(super) fn new(platform: &Platform, model: NetworkModel) -> Self {
        Self {
            model,
            last_wire_bytes: 0.0,
            last_factors: (1.0, 1.0),
            paths: Paths::new(platform),
            sharing: Sharing::new(),
            flows: Vec::new(),
        }
    }

    pub(super) fn start(
        &mut self,
        platform: &Platform,
        from: HostId,
        to: HostId,
        payload_bytes: u64,
        ticket: Ticket<T>,
        agenda: &mut Agenda<Event<T>>,
    ) -> Result<(), NoRoute> {
        let path = self.paths.between((from, to), platform, &self.model, &mut self.sharing)?;
        let id = self.sharing.add_flow(path.demand);
        let wire_bytes = payload_bytes as f64 + ENVELOPE_BYTES;
        if wire_bytes != self.last_wire_bytes {
            (self.last_wire_bytes, self.last_factors) = (wire_bytes, self.model.factors(wire_bytes));
        }
        let (latency_factor, bandwidth_factor) = self.last_factors;
        let latency = path.latency * latency_factor;
        let flow = Flow {
            remaining: wire_bytes * path.penalty / bandwidth_factor,
            counted_at: agenda.now(),
            level: 0.0,
            timer: agenda.add(Event::FlowPhase(id)),
            draining: latency == 0.0,
            ticket,
        };
        if flow.draining {
            self.sharing.join(id);
        } else {
            agenda.set(flow.timer, latency);
        }
        match self.flows.get_mut(id as usize) {
            Some(place) => *place = flow,
            None => self.flows.push(flow),
        }
        Ok(())
    }

    /// Moves on a flow whose timer has fired. Returns its ticket if that completes it.
    pub(super) fn end_phase(&mut self, id: FlowId, agenda: &mut Agenda<Event<T>>) -> Option<Ticket<T>> {
        let flow = &mut self.flows[id as usize];
        if !flow.draining {
            flow.draining = true;
            self.sharing.join(id);
            return None;
        }
        self.sharing.remove_flow(id);
        agenda.remove(flow.timer);
        Some(flow.ticket)
    }

    /// Shares the links anew, once for all the flows that have joined or left them at this instant.
    pub(super) fn update_rates(&mut self, agenda: &mut Agenda<Event<T>>) {
        let now = agenda.now();
        self.sharing.solve(
            #[inline(always)]
            |id, level| {
                let flow = &mut self.flows[id as usize];
                if level != flow.level {
                    flow.remaining -= flow.level * (now - flow.counted_at);
                    (flow.counted_at, flow.level) = (now, level);
                    agenda.set(flow.timer, flow.remaining / level);
                }
            },
        );
    }
}
