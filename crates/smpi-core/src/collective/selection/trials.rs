//! Trials: one call by one algorithm, simulated without payloads. `smpi compare` and `automatic` both rest on them.

use std::cell::Cell;
use std::rc::Rc;

pub use smpi_report::Trial;

use super::registry::Arguments;
use crate::collective::toolkit::call::Scope;
use crate::collective::{
    Algorithm, Allgather, Allreduce, Alltoall, Barrier, Bcast, Blocks, Collective, Collectives, Gather,
    Reduce, ReduceScatter, Scatter,
};
use crate::ledger::Origin;
use crate::mpi::TaskFuture;
use crate::{Buf, Datatype, Op, Rank, Result, SettingError, Sim, SimError};

/// The most bytes for each rank in a comparison. MPI counts no further, and segmented algorithms would take hours.
const MOST_BYTES: usize = i32::MAX as usize;
/// The most ranks in a comparison. Some algorithms hold a request for every pair of them.
const MOST_RANKS: usize = 2048;

impl Sim<'_> {
    /// Simulates one call of `collective` with each built-in algorithm, and returns the trials, fastest first.
    ///
    /// `bytes` is the size of a rank's vector, or of one block where there is a block for each rank. The root is
    /// rank 0. A reduction is commutative, and works on doubles if `bytes` is a multiple of 8.
    pub fn compare(&self, collective: Collective, bytes: usize) -> Result<Vec<Trial>, SimError> {
        if bytes > MOST_BYTES {
            return Err(SettingError(format!("{bytes} bytes: the size must be at most {MOST_BYTES}")).into());
        }
        if self.rank_count() > MOST_RANKS {
            return Err(SettingError(format!(
                "{} ranks: a comparison takes at most {MOST_RANKS}",
                self.rank_count()
            ))
            .into());
        }
        let datatype = if bytes.is_multiple_of(8) { Datatype::F64 } else { Datatype::BYTE };
        let workload = Workload {
            collective,
            counts: Counts::Even(bytes / datatype.size()),
            element: Element::Constant(datatype),
            root: 0,
            is_commutative: true,
            knows_hosts: false,
        };
        let trials = collective.algorithms().iter().map(|&algorithm| workload.trial(self, algorithm));
        let mut trials = trials.collect::<Result<Vec<_>, _>>()?;
        trials.sort_by_key(Trial::merit);
        Ok(trials)
    }
}

/// All that the time of a call depends on, besides the simulation that it runs in.
#[derive(Hash)]
pub(crate) struct Workload {
    pub(crate) collective: Collective,
    pub(crate) counts: Counts,
    pub(crate) element: Element,
    pub(crate) root: usize,
    pub(crate) is_commutative: bool,
    /// Whether an earlier call has paid for host discovery.
    pub(crate) knows_hosts: bool,
}

#[derive(Hash)]
pub(crate) enum Counts {
    Even(usize),
    ByRank(Vec<usize>),
    /// By sender, then by receiver.
    ByPair(Vec<Rc<Vec<usize>>>),
}

#[derive(Hash)]
pub(crate) enum Element {
    /// A handle that every simulation has.
    Constant(Datatype),
    Predefined {
        size: usize,
    },
    Derived {
        size: usize,
        extent: i64,
        lies_apart: bool,
    },
}

impl Workload {
    pub(crate) fn trial(&self, sim: &Sim, algorithm: Algorithm) -> Result<Trial, SimError> {
        let sim = sim.clone().algorithm(algorithm).payloads(false);
        let mut world = sim.build_world(sim.rank_count(), Origin::here(0, &"MPI_Init"))?;
        world.settings.init_seconds = 0.0;
        let (end, fell_back) = (&Cell::new(0.0), &Cell::new(false));
        let start = |rank: Rank| -> TaskFuture {
            Box::pin(async move {
                let seconds = self.call(&rank).await.map_or(f64::INFINITY, |()| rank.time());
                end.set(seconds.max(end.get()));
                fell_back.set(rank.collectives::<Collectives>().has_fallen_back.get());
            })
        };
        let outcome = sim.execute(world, &start, &|_| String::new())?;
        let mut trial = Trial::default();
        trial.algorithm = algorithm.name().to_owned();
        trial.simulated_seconds = end.get();
        trial.peak_temporary_bytes = outcome.traffic.peak_scratch_bytes;
        trial.messages = outcome.traffic.messages;
        trial.message_bytes = outcome.traffic.message_bytes;
        trial.fell_back = fell_back.get();
        trial.notes = outcome.notes;
        Ok(trial)
    }

    /// One rank's part. What it creates dies with the trial's world.
    async fn call(&self, rank: &Rank) -> Result<()> {
        let datatype = match self.element {
            Element::Constant(datatype) => datatype,
            Element::Predefined { size } => rank.state().predefine_opaque(size, None),
            Element::Derived { size, extent, lies_apart } => {
                let bytes = rank.type_contiguous(size, Datatype::BYTE)?;
                let datatype = rank.type_create_resized(bytes, 0, if lies_apart { extent } else { 0 })?;
                rank.type_commit(datatype).map(|()| datatype)?
            }
        };
        let op = if self.is_commutative { Op::SUM } else { rank.op_create(false, |_: &[u8], _| {})? };
        let scope = Scope::new(rank);
        let call = scope.begin(rank.world(), 0)?;
        if self.knows_hosts {
            call.hosts_for_free();
        }
        call.start_configured(self.arguments(rank.index(), datatype, op)).await;
        scope.end()
    }

    fn arguments(&self, rank: usize, datatype: Datatype, op: Op) -> Arguments {
        let base = Buf::NULL.typed(0, datatype);
        let all = match &self.counts {
            Counts::Even(count) => Blocks::even(base.slice(..*count)),
            Counts::ByRank(counts) => Blocks::packed(base, counts.iter().copied()),
            Counts::ByPair(counts) => Blocks::packed(base, counts.iter().map(|sent| sent[rank])),
        };
        let outgoing = match &self.counts {
            Counts::ByPair(counts) => Blocks::packed(base, counts[rank].iter().copied()),
            _ => all.clone(),
        };
        let (own, root) = (all.block(rank), self.root);
        match self.collective {
            Collective::Allgather => Arguments::Allgather(Allgather { send: own, receive: all }),
            Collective::Allgatherv => Arguments::Allgatherv(Allgather { send: own, receive: all }),
            Collective::Allreduce => Arguments::Allreduce(Allreduce { send: own, receive: own, op }),
            Collective::Alltoall => Arguments::Alltoall(Alltoall { send: outgoing, receive: all }),
            Collective::Alltoallv => Arguments::Alltoallv(Alltoall { send: outgoing, receive: all }),
            Collective::Barrier => Arguments::Barrier(Barrier),
            Collective::Bcast => Arguments::Bcast(Bcast { data: own, root }),
            Collective::Gather => Arguments::Gather(Gather { send: own, receive: all, root }),
            Collective::Reduce => Arguments::Reduce(Reduce { send: own, receive: own, op, root }),
            Collective::ReduceScatter => {
                Arguments::ReduceScatter(ReduceScatter { send: all, receive: own, op })
            }
            Collective::Scatter => Arguments::Scatter(Scatter { send: all, receive: own, root }),
        }
    }
}
