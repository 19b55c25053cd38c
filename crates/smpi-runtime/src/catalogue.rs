//! The cases that a library can run: the sweeps, one more for each of its algorithms, and the life cycles.

use smpi_leakcheck::{Grid, Plan, Sweep};

use crate::Result;
use crate::algorithms::{Algorithm, Algorithms};
use crate::job::{Job, Task};
use crate::library::Library;
use crate::source::Form;

/// The cycles that must keep nothing, in a run of a sweep. Many, so that a leak from a pool shows as the pool grows.
const QUIET_CYCLES: usize = 64;
const QUIET_CYCLES_OF_ALGORITHM: usize = 8;
const QUIET_CYCLES_OF_LONG_RUN: usize = 1024;
/// Large calls have fewer cycles, so that a run moves about this much.
const BYTES_OF_RUN: usize = 4 << 20;
const BYTES_OF_LONG_RUN: usize = 64 << 20;
/// A life cycle has its full length up to this many ranks.
const RANKS_OF_LONG_CYCLE: usize = 2;

/// All that can be checked in one library.
#[non_exhaustive]
pub struct Catalogue {
    /// By name.
    pub cases: Vec<Case>,
    /// What the library has, but no case covers.
    pub unchecked: Vec<String>,
}

/// A named list of runs, smallest first.
pub struct Case {
    name: String,
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) runs: Vec<Run>,
}

#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) name: String,
    pub(crate) ranks: usize,
    pub(crate) quiet_cycles: usize,
    /// None for the life cycle that has the case's name.
    pub(crate) call: Option<Call>,
}

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) sweep: Sweep,
    pub(crate) form: Form,
    pub(crate) plan: Plan,
}

impl Library {
    /// Asks the library what it has.
    pub fn catalogue(&self, grid: Grid) -> Result<Catalogue> {
        // On two ranks, since a launcher of another MPI would start two jobs of one.
        let listing = Job::run(self, &Task { ranks: 2, ..Task::default() }, &mut |_| ())?;
        if !listing.is_done() {
            return Err(listing.failed_to_start(self, 2));
        }
        let (most_in_sweep, most_in_cycle) = if grid == Grid::Full { (18, 8) } else { (8, 4) };
        let persistent = listing.all("persistent").find_map(|event| match event.text(0) {
            "MPI_" => Some(Form::Persistent),
            "MPIX_" => Some(Form::PersistentExtension),
            _ => None,
        });
        let (mut cases, mut unchecked) = (Vec::new(), Vec::new());
        let algorithms = Algorithms::new(self, &listing);
        for sweep in Sweep::all() {
            let plans = sweep.plans(grid, most_in_sweep);
            for form in [Form::Blocking, Form::NonBlocking].into_iter().chain(persistent) {
                let function = form.name(&sweep.name());
                let case = |name, algorithm: Option<Algorithm>| {
                    let run = |&plan: &Plan| Run::of(Call { sweep, form, plan }, algorithm.is_some());
                    Case { name, runs: plans.iter().map(run).collect(), algorithm }
                };
                let has_choice = form == Form::Blocking && sweep.has_choice();
                let name =
                    if has_choice { format!("coll/{function}/default") } else { format!("burst/{function}") };
                cases.push(case(name, None));
                match algorithms.of(&function, has_choice)? {
                    Some(all) => cases.extend(
                        all.into_iter().map(|it| case(format!("coll/{function}/{}", it.name), Some(it))),
                    ),
                    None => {
                        unchecked =
                            vec!["each algorithm on its own, since this MPI does not tell their names".into()]
                    }
                }
            }
        }
        for cycle in listing.all("cycle") {
            let run = |ranks| {
                let most = if ranks <= RANKS_OF_LONG_CYCLE { usize::MAX } else { QUIET_CYCLES };
                let quiet_cycles = most.min(cycle.number(2) as usize);
                Run { name: format!("ranks={ranks}"), ranks, quiet_cycles, call: None }
            };
            let runs = (cycle.number(1) as usize..=most_in_cycle).map(run).collect();
            cases.push(Case { name: cycle.text(0).to_owned(), algorithm: None, runs });
        }
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Catalogue { cases, unchecked })
    }
}

impl Case {
    /// Its path, such as `coll/bcast/binomial`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names of its runs.
    pub fn run_names(&self) -> Vec<String> {
        self.runs.iter().map(|run| run.name.clone()).collect()
    }

    /// Leaves it with the one run of this name.
    pub fn keep_only(&mut self, run: &str) {
        self.runs.retain(|it| it.name == run);
    }

    pub(crate) fn settings(&self) -> &[(String, String)] {
        self.algorithm.as_ref().map_or(&[], |algorithm| &algorithm.settings)
    }
}

impl Run {
    fn of(call: Call, is_forced: bool) -> Run {
        let usual = if is_forced { QUIET_CYCLES_OF_ALGORITHM } else { QUIET_CYCLES };
        let plan = call.plan;
        let (most, bytes) = if plan.is_long() {
            (QUIET_CYCLES_OF_LONG_RUN, BYTES_OF_LONG_RUN)
        } else {
            (usual, BYTES_OF_RUN)
        };
        let quiet_cycles = (bytes / plan.bytes().max(1)).clamp(2, most);
        Run { name: plan.name(), ranks: plan.ranks(), quiet_cycles, call: Some(call) }
    }
}

impl Call {
    pub(crate) fn function(self) -> String {
        self.form.function(&self.sweep.name())
    }

    /// What the WHEN lines of `sweep.c` test.
    pub(crate) fn choices(self) -> Vec<String> {
        let words = self.plan.is_of_words().then_some("words");
        let choices = self.plan.choices().into_iter().chain(words).chain([self.form.choice()]);
        choices.map(str::to_owned).chain([self.function()]).collect()
    }

    pub(crate) fn by_rank(self) -> Result<Vec<Vec<smpi_leakcheck::PlannedCall>>> {
        self.plan.calls().map_err(|error| crate::Error(error.to_string()))
    }
}
