//! Computations, and the sharing of a host's cores between them.
//!
//! A host's computations with the same top rate always advance together. Such a group counts the flops
//! that each member has received, and a member ends when the count reaches its target, so starting or
//! ending one computation does not touch the others.
//!
//! Invariants: a `Cpu` in use has groups. They are not empty and are sorted by top rate, and its timer is
//! set to the earliest end among them.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::agenda::{Agenda, Timer};
use super::pool::Pool;
use super::{Event, Ticket};
use crate::platform::{Host, HostId, Platform};

/// The computations of all hosts.
pub(super) struct Cpus<T> {
    /// Reaches as far as the last host that has computed.
    hosts: Vec<Usage>,
    cpus: Pool<Cpu<T>>,
    /// Empty queues, kept for their capacity.
    spare_queues: Vec<BinaryHeap<Computation<T>>>,
}

pub(super) type CpuId = u32;

#[derive(Clone, Copy)]
enum Usage {
    Idle,
    /// One computation on a whole core, which needs no more than a timer.
    Sole(Timer),
    Shared(CpuId),
}

struct Cpu<T> {
    host: HostId,
    timer: Timer,
    /// Flops a second, over all cores.
    capacity: f64,
    counted_at: f64,
    groups: Vec<Group<T>>,
}

struct Group<T> {
    top_rate: f64,
    rate: f64,
    /// The flops received, up to `counted_at`, by a member that was there from the start.
    count: f64,
    queue: BinaryHeap<Computation<T>>,
}

struct Computation<T> {
    target: f64,
    ticket: Ticket<T>,
}

impl<T: Copy> Cpus<T> {
    pub(super) fn new() -> Self {
        Self { hosts: Vec::new(), cpus: Pool::new(), spare_queues: Vec::new() }
    }

    pub(super) fn start(
        &mut self,
        platform: &Platform,
        host: HostId,
        flops: f64,
        core_fraction: f64,
        ticket: Ticket<T>,
        agenda: &mut Agenda<Event<T>>,
    ) {
        if self.hosts.len() <= host as usize {
            self.hosts.resize(host as usize + 1, Usage::Idle);
        }
        let hardware = platform.host(host);
        let id = match self.hosts[host as usize] {
            Usage::Idle if core_fraction == 1.0 => {
                let timer = agenda.add(Event::SoleComputation(host, ticket));
                self.hosts[host as usize] = Usage::Sole(timer);
                return agenda.set(timer, flops / hardware.speed);
            }
            Usage::Idle => {
                let id = self.open_cpu(host, hardware, agenda.now());
                self.cpus[id].timer = agenda.add(Event::SharedComputation(id));
                id
            }
            Usage::Sole(timer) => {
                let id = self.open_cpu(host, hardware, agenda.now());
                self.cpus[id].timer = timer;
                if let Event::SoleComputation(_, first) =
                    agenda.replace_event(timer, Event::SharedComputation(id))
                {
                    self.enqueue(id, agenda.delay(timer) * hardware.speed, hardware.speed, first);
                }
                id
            }
            Usage::Shared(id) => id,
        };
        self.cpus[id].count_up_to(agenda.now());
        self.enqueue(id, flops, hardware.speed * core_fraction, ticket);
        agenda.set(self.cpus[id].timer, self.cpus[id].share_cores());
    }

    /// Frees a host whose only computation has ended.
    pub(super) fn finish_sole(&mut self, host: HostId) {
        self.hosts[host as usize] = Usage::Idle;
    }

    /// Completes the computations that end at the present instant, on a CPU whose timer has fired.
    pub(super) fn finish_shared(
        &mut self,
        id: CpuId,
        agenda: &mut Agenda<Event<T>>,
        completed: &mut Vec<Ticket<T>>,
    ) {
        let cpu = &mut self.cpus[id];
        for group in &mut cpu.groups {
            // The same sum as set the timer, so that at least one ends however it rounds.
            while group
                .delay()
                .is_some_and(|delay| (cpu.counted_at + delay).min(f64::MAX) <= agenda.horizon())
            {
                completed.extend(group.queue.pop().map(|computation| computation.ticket));
            }
        }
        while let Some(place) = cpu.groups.iter().position(|group| group.queue.is_empty()) {
            self.spare_queues.push(cpu.groups.remove(place).queue);
        }
        if cpu.groups.is_empty() {
            agenda.remove(cpu.timer);
            self.hosts[cpu.host as usize] = Usage::Idle;
            self.cpus.recycle(id);
            return;
        }
        cpu.count_up_to(agenda.now());
        agenda.set(cpu.timer, cpu.share_cores());
    }

    /// The caller gives the CPU its timer.
    fn open_cpu(&mut self, host: HostId, hardware: Host, now: f64) -> CpuId {
        let capacity = hardware.speed * f64::from(hardware.cores);
        let id = self.cpus.reuse_or(|| Cpu {
            host,
            timer: 0,
            capacity,
            counted_at: now,
            groups: Vec::with_capacity(1),
        });
        let cpu = &mut self.cpus[id];
        (cpu.host, cpu.capacity, cpu.counted_at) = (host, capacity, now);
        self.hosts[host as usize] = Usage::Shared(id);
        id
    }

    fn enqueue(&mut self, id: CpuId, flops: f64, top_rate: f64, ticket: Ticket<T>) {
        let groups = &mut self.cpus[id].groups;
        let place = groups.iter().take_while(|group| group.top_rate < top_rate).count();
        if groups.get(place).is_none_or(|group| group.top_rate != top_rate) {
            let queue = self.spare_queues.pop().unwrap_or_default();
            groups.insert(place, Group { top_rate, rate: 0.0, count: 0.0, queue });
        }
        let group = &mut groups[place];
        group.queue.push(Computation { target: group.count + flops, ticket });
    }
}

impl<T> Cpu<T> {
    fn count_up_to(&mut self, now: f64) {
        for group in &mut self.groups {
            group.count += group.rate * (now - self.counted_at);
        }
        self.counted_at = now;
    }

    /// Gives each computation an equal share, or its top rate if that is less. Returns the time until the
    /// first one ends.
    fn share_cores(&mut self) -> f64 {
        let mut room = self.capacity;
        let mut waiting = self.groups.iter().map(|group| group.queue.len() as f64).sum::<f64>();
        let mut first_end = f64::INFINITY;
        for group in &mut self.groups {
            let members = group.queue.len() as f64;
            group.rate = group.top_rate.min(room / waiting);
            room -= group.rate * members;
            waiting -= members;
            first_end = group.delay().map_or(first_end, |delay| delay.min(first_end));
        }
        first_end
    }
}

impl<T> Group<T> {
    /// The time from `counted_at` until the first member ends.
    fn delay(&self) -> Option<f64> {
        self.queue.peek().map(|first| ((first.target - self.count) / self.rate).max(0.0))
    }
}

/// The lowest target is the greatest, and so first in a heap.
impl<T> Ord for Computation<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.target.total_cmp(&self.target)
    }
}

impl<T> PartialOrd for Computation<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Computation<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Computation<T> {}
