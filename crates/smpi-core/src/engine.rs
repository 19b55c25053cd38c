//! The discrete-event core: a clock, and the sleeps, computations and transfers that move it.
//!
//! The engine knows nothing of MPI. Each activity carries a token of the caller's, which comes back when
//! the activity completes. `docs/timing.md` describes the model.

mod agenda;
mod cpus;
mod float;
mod flows;
mod paths;
mod pool;
mod sharing;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::agenda::{Agenda, Timer};
use self::cpus::{CpuId, Cpus};
use self::flows::Flows;
use self::sharing::FlowId;
use crate::platform::{HostId, Platform};
use crate::settings::NetworkModel;

/// Runs activities on a platform, each marked with a token of type `T`.
pub(crate) struct Engine<T: Copy> {
    platform: Arc<Platform>,
    time_precision: f64,
    agenda: Agenda<Event<T>>,
    cpus: Cpus<T>,
    flows: Flows<T>,
    started: u64,
    pending: usize,
    // Both are empty between calls, and kept for their capacity.
    fired: Vec<Timer>,
    completed: Vec<Ticket<T>>,
}

/// The platform has no route between the two hosts of a transfer.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct NoRoute;

/// What ends when a timer fires.
#[derive(Clone, Copy)]
enum Event<T> {
    Sleep(Ticket<T>),
    SoleComputation(HostId, Ticket<T>),
    SharedComputation(CpuId),
    FlowPhase(FlowId),
}

/// An activity's token, and its place in the order of starting.
#[derive(Clone, Copy)]
struct Ticket<T> {
    order: u64,
    token: T,
}

impl<T: Copy> Engine<T> {
    pub(crate) fn new(platform: Arc<Platform>, model: NetworkModel) -> Self {
        Self {
            time_precision: model.time_precision,
            agenda: Agenda::new(),
            cpus: Cpus::new(),
            flows: Flows::new(&platform, model),
            platform,
            started: 0,
            pending: 0,
            fired: Vec::new(),
            completed: Vec::new(),
        }
    }

    /// The simulated time in seconds. It never falls, and stops at `f64::MAX`.
    pub(crate) fn now(&self) -> f64 {
        self.agenda.now()
    }

    /// The number of sleeps, computations and transfers not yet completed.
    pub(crate) fn pending(&self) -> usize {
        self.pending
    }

    /// Starts a sleep, which lasts at least the time precision.
    pub(crate) fn sleep(&mut self, seconds: f64, token: T) {
        let timer = self.agenda.add(Event::Sleep(self.ticket(token)));
        self.agenda.set(timer, seconds.max(self.time_precision));
        self.count_start();
    }

    /// Starts a computation that can use at most `core_fraction` of one of the host's cores.
    pub(crate) fn compute(&mut self, host: HostId, flops: f64, core_fraction: f64, token: T) {
        self.cpus.start(&self.platform, host, flops, core_fraction, self.ticket(token), &mut self.agenda);
        self.count_start();
    }

    /// Starts the transfer of a payload and its envelope.
    pub(crate) fn transfer(
        &mut self,
        from: HostId,
        to: HostId,
        payload_bytes: u64,
        token: T,
    ) -> Result<(), NoRoute> {
        self.flows.start(&self.platform, from, to, payload_bytes, self.ticket(token), &mut self.agenda)?;
        self.count_start();
        Ok(())
    }

    /// Jumps to the next instant at which something completes, and appends those tokens to `due` in the
    /// order in which their activities started. Returns false if nothing is pending.
    #[inline(never)]
    pub(crate) fn advance(&mut self, due: &mut Vec<T>) -> bool {
        if self.pending == 0 {
            return false;
        }
        // An instant at which only latency phases end completes nothing.
        while self.completed.is_empty() {
            self.flows.update_rates(&mut self.agenda);
            self.fire_next_instant();
        }
        self.pending -= self.completed.len();
        self.completed.sort_unstable_by_key(|ticket| ticket.order);
        due.extend(self.completed.drain(..).map(|ticket| ticket.token));
        true
    }

    fn fire_next_instant(&mut self) {
        self.agenda.advance(self.time_precision, &mut self.fired);
        for timer in self.fired.drain(..) {
            match self.agenda.event(timer) {
                Event::Sleep(ticket) => {
                    self.agenda.remove(timer);
                    self.completed.push(ticket);
                }
                Event::SoleComputation(host, ticket) => {
                    self.cpus.finish_sole(host);
                    self.agenda.remove(timer);
                    self.completed.push(ticket);
                }
                Event::SharedComputation(cpu) => {
                    self.cpus.finish_shared(cpu, &mut self.agenda, &mut self.completed)
                }
                Event::FlowPhase(flow) => self.completed.extend(self.flows.end_phase(flow, &mut self.agenda)),
            }
        }
    }

    fn ticket(&self, token: T) -> Ticket<T> {
        Ticket { order: self.started, token }
    }

    fn count_start(&mut self) {
        self.started += 1;
        self.pending += 1;
    }
}
