//! The cases that a library can run: the sweeps, one more for each of its algorithms, and the life cycles.

use std::collections::BTreeSet;
use std::sync::Arc;

use smpi_leakcheck::{Cycle, Grid, Plan, Sweep, Variant};

use crate::Result;
use crate::algorithms::{Algorithm, Algorithms};
use crate::effort::Effort;
use crate::job::{Job, Task};
use crate::library::Library;
use crate::source::Form;

/// The sizes of jobs. Each costs a start, which takes longer than its runs.
const SIZES: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16];
const FULL_SIZES: &[usize] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18];

/// All that can be checked in one library.
#[non_exhaustive]
pub struct Catalogue {
    /// By name.
    pub cases: Vec<Case>,
    /// What no case covers.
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
    pub(crate) effort: Effort,
    pub(crate) work: Work,
}

/// What one cycle of a run does.
#[derive(Clone)]
pub(crate) enum Work {
    Collective(Call),
    /// With its number among all.
    LifeCycle(usize, Arc<Variant>),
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
        let cycles = Vec::from_iter(Cycle::all().into_iter().map(|cycle| (cycle.variants(), cycle)));
        let in_cycles = cycles.iter().flat_map(|(variants, _)| variants).flat_map(Variant::functions);
        let in_sweeps =
            Sweep::all().into_iter().flat_map(|it| Form::ALL.map(|form| form.function(&it.name())));
        let asked = BTreeSet::from_iter(in_cycles.map(str::to_owned).chain(in_sweeps));
        // On two ranks, since a launcher of another MPI would start two jobs of one.
        let task = Task { ranks: 2, text: Vec::from_iter(asked).join("\n"), ..Task::default() };
        let listing = Job::run(self, &task, &mut |_| ())?;
        if !listing.is_done() {
            return Err(listing.failed_to_start(self, 2));
        }
        let functions = BTreeSet::from_iter(listing.all("function").map(|event| event.text(0)));

        let mut catalogue = Catalogue { cases: Vec::new(), unchecked: Vec::new() };
        let algorithms = Algorithms::new(self, &listing);
        for sweep in Sweep::all() {
            let plans = sweep.plans(grid, sizes(grid));
            let has = |form: &Form| functions.contains(form.function(&sweep.name()).as_str());
            let persistent = [Form::Persistent, Form::PersistentExtension].into_iter().find(has);
            for form in [Form::Blocking, Form::NonBlocking].into_iter().filter(has).chain(persistent) {
                let calls = Vec::from_iter(plans.iter().map(|&plan| Call { sweep, form, plan }));
                catalogue.add_sweep(&calls, &algorithms, grid)?;
            }
        }
        let mut numbers = 0..;
        let mut lacking = Vec::new();
        for (variants, cycle) in cycles {
            if variants.iter().flat_map(Variant::functions).any(|it| !functions.contains(it)) {
                lacking.push(cycle.name);
                continue;
            }
            let variants = Vec::from_iter(variants.into_iter().map(Arc::new).zip(&mut numbers));
            catalogue.cases.push(Case::of_cycle(&cycle, &variants, grid));
        }
        if !lacking.is_empty() {
            catalogue.unchecked.push(format!("{}, whose functions this MPI lacks", lacking.join(", ")));
        }
        catalogue.unchecked.dedup();
        catalogue.cases.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(catalogue)
    }
}

fn sizes(grid: Grid) -> &'static [usize] {
    if grid == Grid::Full { FULL_SIZES } else { SIZES }
}

impl Catalogue {
    /// The calls are of one function.
    fn add_sweep(&mut self, calls: &[Call], algorithms: &Algorithms<'_>, grid: Grid) -> Result<()> {
        let Call { sweep, form, .. } = calls[0];
        let function = form.name(&sweep.name());
        let has_choice = form == Form::Blocking && sweep.has_choice();
        let runs = |is_forced: bool| {
            let run = |&call: &Call| {
                let effort = Effort::for_collective(grid, call.plan, is_forced)?;
                Some(Run {
                    name: call.plan.name(),
                    ranks: call.plan.ranks(),
                    effort,
                    work: Work::Collective(call),
                })
            };
            Vec::from_iter(calls.iter().filter_map(run))
        };
        let name = if has_choice { format!("coll/{function}/default") } else { format!("burst/{function}") };
        self.cases.push(Case { name, algorithm: None, runs: runs(false) });
        let Some(algorithms) = algorithms.of(&function, has_choice)? else {
            self.unchecked.push("each algorithm on its own, since this MPI does not tell their names".into());
            return Ok(());
        };
        let forced = runs(true);
        self.cases.extend(algorithms.into_iter().map(|algorithm| Case {
            name: format!("coll/{function}/{}", algorithm.name),
            algorithm: Some(algorithm),
            runs: forced.clone(),
        }));
        Ok(())
    }
}

impl Case {
    fn of_cycle(cycle: &Cycle, variants: &[(Arc<Variant>, usize)], grid: Grid) -> Case {
        let mut runs = Vec::new();
        for &ranks in sizes(grid).iter().filter(|&&ranks| ranks >= cycle.fewest_ranks) {
            for (position, (variant, number)) in variants.iter().enumerate() {
                let effort = Effort::for_life_cycle(grid, cycle, variant, ranks, position == 0);
                let work = Work::LifeCycle(*number, Arc::clone(variant));
                runs.extend(effort.map(|effort| Run { name: variant.run_name(ranks), ranks, effort, work }));
            }
        }
        Case { name: cycle.name.to_owned(), algorithm: None, runs }
    }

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
    pub(crate) fn call(&self) -> Option<Call> {
        match self.work {
            Work::Collective(call) => Some(call),
            Work::LifeCycle(..) => None,
        }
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
