//! What a simulation returns.

use crate::ledger::Faults;
use crate::mpi::{Halt, World};
use smpi_report::Report;

use crate::{Check, Failure, Finding, InputError, Kind, Place, SettingError, Tally, Traffic};

/// The result of a run that could be carried out, whatever it found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use = "an outcome holds the run's findings"]
pub struct Outcome {
    /// The clock when the last rank ended, or when the run could not go on, less `smpi/init`.
    pub simulated_seconds: f64,
    /// The rank that ended last, and the clock at that time. `None` if the run could not end.
    pub last_to_end: Option<(u32, f64)>,
    /// The clock when nothing more could happen, which an eager message that nobody receives moves on.
    pub final_clock: f64,
    /// Leaks, misuses and deadlocks. A run that cannot end is not checked for leaks.
    pub findings: Vec<Finding>,
    /// For a compiled program, what one run cannot show to be a fault.
    pub remarks: Vec<Finding>,
    /// For a compiled program, what could not be checked.
    pub unchecked: Vec<String>,
    /// The first rank that gave up with an error, if one did.
    pub failure: Option<Failure>,
    /// What a user should know that is no fault, such as an algorithm that had to fall back to another.
    pub notes: Vec<String>,
    /// Objects and references.
    pub tally: Tally,
    /// Messages and temporary memory.
    pub traffic: Traffic,
    /// The release sites that were reached, if [`Sim::probe_release_sites`](crate::Sim::probe_release_sites) asked.
    pub release_sites: Vec<Place>,
}

/// Why a run could not be carried out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SimError {
    /// The ranks, hosts or settings are invalid.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// A trace is malformed, or asks for something that the platform cannot do.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The trace of the run could not be written.
    #[error("cannot write the trace: {0}")]
    Output(std::io::Error),
}

impl Outcome {
    /// Whether every rank ran to its end with no finding.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty() && self.failure.is_none()
    }

    /// Reads the ledger before teardown, which would free leaked objects along with the rest.
    pub(super) fn of(world: &mut World, trace_file: &dyn Fn(u32) -> String) -> Result<Outcome, SimError> {
        match &world.halt {
            Some(Halt::Input(error)) => return Err(error.clone().into()),
            Some(Halt::Impossible(origin, cause)) => {
                let Place { file, line, .. } = origin.site.place(trace_file);
                return Err(InputError::new(file, Some(line.into()), cause.as_str()).into());
            }
            Some(Halt::Stalled | Halt::StepLimit | Halt::Aborted) | None => {}
        }
        let is_stuck = matches!(world.halt, Some(Halt::Aborted)) || world.report_deadlock();
        let mut faults = std::mem::take(&mut world.ledger.faults);
        if !is_stuck {
            world.audit(Check::Leak, &mut faults);
        }
        let end = if is_stuck { world.engine.now() } else { world.last_rank_ended };
        Ok(Outcome {
            simulated_seconds: (end - world.settings.init_seconds).max(0.0),
            last_to_end: (!is_stuck).then_some((world.last_rank, end)),
            final_clock: world.engine.now(),
            findings: faults.into_findings(trace_file),
            remarks: Vec::new(),
            unchecked: Vec::new(),
            failure: world.failure.map(|(origin, error)| {
                Failure::new(
                    origin.rank,
                    origin.site.place(trace_file),
                    format!("{} failed with {error}", origin.call),
                )
            }),
            notes: std::mem::take(&mut world.notes).into_iter().collect(),
            tally: world.ledger.tally.clone(),
            traffic: world.traffic,
            release_sites: world
                .ledger
                .release_sites
                .as_ref()
                .map(|sites| sites.reached())
                .unwrap_or_default(),
        })
    }
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Report {
        let mut report = Report::new(outcome.findings, outcome.failure);
        report.simulated_seconds = Some(outcome.simulated_seconds);
        report.notes = outcome.notes;
        report.remarks = outcome.remarks;
        outcome.unchecked.into_iter().for_each(|what| report.leave_unchecked(what));
        report
    }
}

/// What is live at a checkpoint.
pub struct Census<'a> {
    world: &'a World,
    trace_file: &'a dyn Fn(u32) -> String,
}

impl<'a> Census<'a> {
    pub(super) fn new(world: &'a World, trace_file: &'a dyn Fn(u32) -> String) -> Self {
        Census { world, trace_file }
    }

    /// The number of live objects and further references to them. It allocates nothing.
    pub fn live_count(&self) -> u64 {
        let counts = Kind::ALL.iter().map(|&kind| self.world.ledger.tally.of(kind));
        counts.map(|counts| (counts.created + counts.uses).saturating_sub(counts.freed + counts.unuses)).sum()
    }

    /// What is live, by kind and creating place, as findings of the `growth` check.
    pub fn by_place(&self) -> Vec<Finding> {
        let mut faults = Faults::default();
        self.world.audit(Check::Growth, &mut faults);
        faults.into_findings(self.trace_file)
    }
}
