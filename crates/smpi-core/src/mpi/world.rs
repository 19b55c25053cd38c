//! The whole state of one simulation.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::attached_buffer::AttachedBuffers;
use super::caching::Cache;
use super::errhandler::Handling;
use super::flow_control::FlowControl;
use super::front_end::Observer;
use super::generalized::Generalized;
use super::lifecycle::Stage;
use super::matching::Mailboxes;
use super::ownership::Object;
use super::persistent::Plans;
use super::polling::Polling;
use super::rma::Windows;
use super::task::Tasks;
use super::{Comm, Error, Request, Schedule};
use crate::engine::Engine;
use crate::ledger::{Fault, Faults, Ledger, ObjectId, Origin, Ref};
use crate::platform::HostId;
use crate::settings::Overheads;
use crate::{Check, InputError, Platform, Settings};

pub(crate) struct World {
    pub(crate) ledger: Ledger<Object>,
    pub(crate) engine: Engine<Due>,
    pub(crate) platform: Arc<Platform>,
    pub(crate) settings: Settings,
    pub(crate) ranks: Vec<RankState>,
    pub(crate) tasks: Tasks,
    pub(crate) traffic: Traffic,
    /// Whether buffers hold bytes. In a replay they only have sizes.
    pub(crate) has_payloads: bool,
    pub(crate) schedule: Option<Schedule>,
    /// Set when the run cannot go on.
    pub(crate) halt: Option<Halt>,
    pub(crate) polling: Polling,
    /// The latest call that returned an error, which is where a rank that gives up has failed.
    pub(super) last_failed_call: Option<Origin>,
    /// The call that made the latest request to be collected with an error.
    pub(crate) last_failed_request: Option<Origin>,
    /// The first rank to give up.
    pub(crate) failure: Option<(Origin, Error)>,
    /// The latest rank to end, and when it did.
    pub(crate) last_rank: u32,
    pub(crate) last_rank_ended: f64,
    pub(crate) notes: BTreeSet<String>,
    /// What the tracer has yet to write. `None` if tracing is off.
    pub(crate) events: Option<Vec<super::Event>>,
    pub(super) observer: Option<Rc<RefCell<dyn Observer>>>,
    pub(super) mailboxes: Mailboxes,
    pub(super) flow_control: FlowControl,
    pub(super) attached: AttachedBuffers,
    pub(super) next_context: u32,
    pub(super) windows: Windows,
    /// By rank and datatype.
    pub(super) predefined_caches: FxHashMap<u32, FxHashMap<Ref, Cache>>,
    /// By rank, the handler for a failed request that its current call has collected.
    pub(super) failed_requests: FxHashMap<u32, Handling>,
    pub(super) generalized: FxHashMap<Request, Generalized>,
    pub(super) plans: Plans,
    /// The blocks of `MPI_Alloc_mem`.
    pub(super) allocated: FxHashSet<Ref>,
    /// Whether a callback is running inside a plain function.
    pub(super) cannot_block: bool,
    pub(super) is_in_errhandler: bool,
    /// Whether any send or receive costs time of its own, which most runs need not look up.
    pub(super) has_overheads: bool,
    host_overheads: FxHashMap<HostId, Overheads>,
    /// Users' closures, whose destructors may call back into the world.
    retired: Vec<Box<dyn Any>>,
}

pub(crate) struct RankState {
    pub(crate) host: HostId,
    pub(crate) world: Comm,
    /// Made on first use, since most ranks of a large run never need it.
    pub(super) comm_self: Option<Comm>,
    pub(super) scratch_bytes: u64,
    pub(super) stage: Stage,
}

/// What the engine tells the world.
#[derive(Clone, Copy)]
pub(crate) enum Due {
    /// A task's sleep or computation has ended.
    StepEnded(u32),
    /// A message's bytes have reached their host.
    Arrived(ObjectId),
    /// A one-sided operation has crossed the network.
    TransitArrived(ObjectId),
}

pub(crate) enum Halt {
    /// Every task that is not blocked polls for something that will never come.
    Stalled,
    StepLimit,
    /// A rank has ended the whole run, as `failure` or a finding says.
    Aborted,
    /// The call at this origin cannot be simulated, for this reason.
    Impossible(Origin, String),
    Input(InputError),
}

/// The messages and temporary memory of a run. The same in debug and release builds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Messages sent, those inside collectives included.
    pub messages: u64,
    /// Their payload bytes.
    pub message_bytes: u64,
    /// The bytes packed into staging buffers. A replay packs none.
    pub staged_bytes: u64,
    /// The most scratch memory that collectives held at once on any one rank. A replay only counts it.
    pub peak_scratch_bytes: u64,
    /// All the scratch memory that was allocated, on all ranks, with any spare capacity.
    pub scratch_bytes: u64,
    /// All the buffers that data was packed into, for messages, copies and reductions, with any spare capacity.
    pub pack_buffer_bytes: u64,
}

impl World {
    /// A world with one rank on each of `hosts`, none of them started.
    pub(crate) fn new(
        platform: Arc<Platform>,
        settings: Settings,
        hosts: impl ExactSizeIterator<Item = HostId>,
        origin: Origin,
    ) -> World {
        let mut world = World {
            ledger: Ledger::new(origin),
            engine: Engine::new(Arc::clone(&platform), settings.network.clone()),
            platform,
            settings,
            ranks: Vec::with_capacity(hosts.len()),
            tasks: Tasks::for_ranks(hosts.len(), origin),
            traffic: Traffic::default(),
            has_payloads: true,
            schedule: None,
            halt: None,
            last_failed_call: None,
            last_failed_request: None,
            failure: None,
            last_rank: 0,
            last_rank_ended: 0.0,
            notes: BTreeSet::new(),
            events: None,
            observer: None,
            polling: Polling::default(),
            mailboxes: Mailboxes::new(hosts.len()),
            flow_control: FlowControl::default(),
            attached: AttachedBuffers::default(),
            next_context: 0,
            windows: Windows::default(),
            predefined_caches: FxHashMap::default(),
            failed_requests: FxHashMap::default(),
            generalized: FxHashMap::default(),
            plans: Plans::default(),
            allocated: FxHashSet::default(),
            cannot_block: false,
            is_in_errhandler: false,
            has_overheads: false,
            host_overheads: FxHashMap::default(),
            retired: Vec::new(),
        };
        // In this order, which the constants for predefined handles rely on.
        world.predefine_datatypes();
        world.predefine_ops();
        world.predefine_empty_group();
        world.predefine_errhandlers();
        world.predefine_environment(hosts.len());
        let comms = world.predefine_world_comms(hosts.len());
        for (host, comm) in hosts.zip(comms) {
            if let Some(overheads) = world.settings.overheads_on(&world.platform, host) {
                world.host_overheads.insert(host, overheads);
            }
            world.ranks.push(RankState {
                host,
                world: comm,
                comm_self: None,
                scratch_bytes: 0,
                stage: Stage::Running,
            });
        }
        world.has_overheads =
            !world.host_overheads.is_empty() || world.settings.overheads != Overheads::default();
        world
    }

    /// The world rank that is making the current call.
    #[inline]
    pub(crate) fn caller(&self) -> u32 {
        self.ledger.origin.rank
    }

    #[inline]
    pub(super) fn overheads(&self, rank: u32) -> &Overheads {
        if self.host_overheads.is_empty() {
            return &self.settings.overheads;
        }
        self.host_overheads.get(&self.ranks[rank as usize].host).unwrap_or(&self.settings.overheads)
    }

    #[inline]
    pub(crate) fn handle(&mut self, event: Due) {
        match event {
            Due::StepEnded(task) => self.step_ended(task),
            Due::Arrived(message) => self.message_arrived(message),
            Due::TransitArrived(transit) => self.transit_arrived(transit).unwrap_or(()),
        }
    }

    /// Keeps a value that holds a user's closure until the world is no longer borrowed.
    pub(super) fn drop_later(&mut self, value: impl Any) {
        self.retired.push(Box::new(value));
    }

    #[inline]
    pub(crate) fn has_retired(&self) -> bool {
        !self.retired.is_empty()
    }

    pub(crate) fn take_retired(&mut self) -> Option<Box<dyn Any>> {
        self.retired.pop()
    }

    /// Adds every live reference to `faults`, as a fault of `check`.
    pub(crate) fn audit(&self, check: Check, faults: &mut Faults) {
        let explain = |object: &Object, fault: Fault| match object {
            Object::Message(message) => message.explain(fault),
            Object::Block(block)
                if fault.kind == crate::Kind::Memory && fault.owner == crate::Owner::Program =>
            {
                Fault { bytes: block.length, ..fault }.with_advice(smpi_report::Advice::FreeMem)
            }
            Object::Block(block) => Fault { bytes: block.length, ..fault },
            Object::Request(request) => request.explain(fault),
            _ => fault,
        };
        self.ledger.audit(check, explain, faults);
    }
}
