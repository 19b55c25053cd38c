//! Setting up and running one simulation.

mod executor;
mod outcome;

use std::sync::Arc;

use executor::Executor;
pub use outcome::{Census, Outcome, SimError};

use crate::collective::{Algorithm, Collectives};
use crate::ledger::{Origin, ReleaseSites, Site};
use crate::mpi::{Schedule, TaskFuture, World};
use crate::replay::ActionListener;
use crate::tracing::{TraceOutput, Tracer};
use crate::{Place, Platform, Rank, Result, SettingError, Settings};

/// The most ranks in one simulation.
const MOST_RANKS: usize = 1 << 24;

/// A simulation that is ready to run. Running it changes nothing in it, and gives the same outcome each time.
#[derive(Clone)]
pub struct Sim<'a> {
    pub(crate) ranks: Option<usize>,
    platform: Option<Arc<Platform>>,
    hosts: Option<Vec<u32>>,
    settings: Settings,
    algorithms: Vec<Algorithm>,
    seed: Option<u64>,
    has_payloads: bool,
    step_limit: u64,
    records_release_sites: bool,
    skipped_release: Option<Place>,
    pub(crate) observer: Option<&'a dyn Fn(&Census)>,
    trace_output: Option<&'a dyn TraceOutput>,
    pub(crate) action_listener: Option<ActionListener<'a>>,
    pub(crate) progress: Option<&'a dyn Fn(f64)>,
}

impl Default for Sim<'_> {
    fn default() -> Self {
        Sim::new()
    }
}

impl<'a> Sim<'a> {
    /// A simulation on the built-in cluster, with a host for each rank and the default settings.
    pub fn new() -> Self {
        Sim {
            ranks: None,
            platform: None,
            hosts: None,
            settings: Settings::default(),
            algorithms: Vec::new(),
            seed: None,
            has_payloads: true,
            step_limit: u64::MAX,
            records_release_sites: false,
            skipped_release: None,
            observer: None,
            trace_output: None,
            action_listener: None,
            progress: None,
        }
    }

    /// The number of ranks. By default a program has one for each host entry, and a trace as many as it names.
    #[must_use]
    pub fn ranks(self, ranks: usize) -> Self {
        Sim { ranks: Some(ranks), ..self }
    }

    /// The machines, in place of the built-in cluster.
    #[must_use]
    pub fn platform(self, platform: impl Into<Arc<Platform>>) -> Self {
        Sim { platform: Some(platform.into()), ..self }
    }

    /// Where ranks run: rank `i` on host `hosts[i % hosts.len()]`. By default, on a platform's hosts by name.
    #[must_use]
    pub fn hosts(self, hosts: Vec<u32>) -> Self {
        Sim { hosts: Some(hosts), ..self }
    }

    /// The `--cfg` settings.
    #[must_use]
    pub fn settings(self, settings: Settings) -> Self {
        Sim { settings, ..self }
    }

    /// Uses `algorithm` for its collective, whatever the settings say.
    #[must_use]
    pub fn algorithm(mut self, algorithm: Algorithm) -> Self {
        self.algorithms.push(algorithm);
        self
    }

    /// Varies arrival order, wildcard matching and the protocol thresholds, within what MPI allows.
    /// Simulated times then mean little.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Sim { seed: Some(seed), ..self }
    }

    /// Whether data moves, as it does by default. If not, buffers have only their sizes and may be null, as in a replay.
    #[must_use]
    pub fn payloads(self, has_payloads: bool) -> Self {
        Sim { has_payloads, ..self }
    }

    /// Ends the run with a `deadlock` finding once ranks have been resumed this many times.
    #[must_use]
    pub fn step_limit(self, step_limit: u64) -> Self {
        Sim { step_limit, ..self }
    }

    /// Calls `observer` at each [`Rank::checkpoint`] that the ranks reach together, and at a trace's `finalize` lines.
    #[must_use]
    pub fn observe(self, observer: &'a dyn Fn(&Census)) -> Self {
        Sim { observer: Some(observer), ..self }
    }

    /// Calls `progress` now and then during a replay, with the part of the trace that has been read, from 0 to 1.
    #[must_use]
    pub fn report_progress(self, progress: &'a dyn Fn(f64)) -> Self {
        Sim { progress: Some(progress), ..self }
    }

    /// Calls `listener` as each action of a replay ends, with the rank, the text of its line, and the clock at the
    /// action's start and end.
    #[must_use]
    pub fn log_actions(self, listener: ActionListener<'a>) -> Self {
        Sim { action_listener: Some(listener), ..self }
    }

    /// Writes a trace of the run to `output`, as it goes, in the format that the `tracing/` settings describe.
    #[must_use]
    pub fn trace_to(self, output: &'a dyn TraceOutput) -> Self {
        Sim { trace_output: Some(output), ..self }
    }

    /// For proving a harness: fills [`Outcome::release_sites`], and leaves out the release at `skipped`.
    #[must_use]
    pub fn probe_release_sites(self, skipped: Option<Place>) -> Self {
        Sim { records_release_sites: true, skipped_release: skipped, ..self }
    }

    /// Runs `body` as every rank, between `MPI_Init` and `MPI_Finalize`.
    #[track_caller]
    pub fn run(&self, body: impl AsyncFn(&Rank) -> Result<()>) -> Result<Outcome, SimError> {
        let world = self.build_world(self.rank_count(), Origin::here(0, &"MPI_Init"))?;
        let body = &body;
        let start = |rank: Rank| -> TaskFuture {
            Box::pin(async move {
                rank.initialize().await;
                let result = body(&rank).await;
                rank.end(result).await;
            })
        };
        self.execute(world, &start, &|_| String::new())
    }

    pub(crate) fn rank_count(&self) -> usize {
        let on_platform = self.platform.as_ref().map(|platform| platform.host_count() as usize);
        self.ranks.or(self.hosts.as_ref().map(Vec::len)).or(on_platform).unwrap_or(1)
    }

    pub(crate) fn build_world(&self, ranks: usize, origin: Origin) -> Result<World, SimError> {
        if !(1..=MOST_RANKS).contains(&ranks) {
            return Err(
                SettingError(format!("{ranks} ranks: the number must be from 1 to {MOST_RANKS}")).into()
            );
        }
        self.settings.validate()?;
        let by_name =
            self.platform.as_ref().filter(|_| self.hosts.is_none()).map(|platform| platform.hosts_by_name());
        let entries = self.hosts.as_ref().or(by_name.as_ref());
        let hosts_needed =
            entries.and_then(|hosts| hosts.iter().max()).map_or(ranks as u32, |last| last.saturating_add(1));
        let platform = self
            .platform
            .clone()
            .unwrap_or_else(|| Platform::builtin(hosts_needed.min(MOST_RANKS as u32)).into());
        if entries.is_some_and(|hosts| hosts.is_empty() || hosts_needed > platform.host_count()) {
            return Err(SettingError(
                "the list of hosts is empty, or names one that the platform lacks".into(),
            )
            .into());
        }
        let hosts = (0..ranks).map(|rank| entries.map_or(rank as u32, |hosts| hosts[rank % hosts.len()]));

        let mut settings = self.settings.clone();
        let schedule = self.seed.map(|seed| Schedule::new(seed, &mut settings));
        let mut world = World::new(platform, settings, hosts, origin);
        world.schedule = schedule;
        world.has_payloads = self.has_payloads;
        world.ledger.release_sites =
            self.records_release_sites.then(|| ReleaseSites::new(self.skipped_release.clone()));
        Ok(world)
    }

    /// Runs the task that `start` makes for each rank. `trace_file` names a trace's files by their numbers.
    pub(crate) fn execute<'t>(
        &self,
        world: World,
        start: &dyn Fn(Rank) -> TaskFuture<'t>,
        trace_file: &dyn Fn(u32) -> String,
    ) -> Result<Outcome, SimError> {
        let collectives = Collectives::new(&self.settings, &self.algorithms)?;
        let first = Rank::first(world, Box::new(collectives));
        let locate = |site: Site| site.place(trace_file);
        let mut tracer = self.trace_output.map(|output| Tracer::start(&mut first.state(), output, &locate));
        let mut executor = Executor::new(&first, start);
        executor.run(self.step_limit, tracer.as_mut(), &|world| {
            if let Some(observer) = self.observer {
                observer(&Census::new(world, trace_file));
            }
        });
        let mut world = first.state();
        tracer.map_or(Ok(()), |tracer| tracer.finish(&mut world)).map_err(SimError::Output)?;
        Outcome::of(&mut world, trace_file)
    }
}
