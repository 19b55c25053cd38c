//! Turns a program into a case: over rank counts, schedules and numbers of steps.

use std::fmt::Debug;
use std::sync::Arc;

use smpi_core::collective::Algorithm;
use smpi_core::{Rank, Result, SettingError, Settings, Sim};

use crate::{Case, Expect, Grid, PajeBalance, Run};

/// Enough steps for the growth check to count objects, and to weigh the heap.
pub(crate) const FEW_STEPS: usize = 4;
pub(crate) const MANY_STEPS: usize = 32;

/// How a program is swept.
///
/// For each rank count it runs once plainly, once as many steps in a row for the growth check, and under a few
/// seeded schedules. The snapshot shows the plain runs of the last rank count.
#[derive(Clone)]
#[must_use]
pub struct Scenario {
    name: String,
    ranks: Vec<usize>,
    hosts: Option<Vec<u32>>,
    settings: String,
    algorithms: Vec<Algorithm>,
    repeats: bool,
    varies_schedule: bool,
    is_traced: bool,
}

impl Scenario {
    /// A scenario on 1, 2 and 3 ranks.
    pub fn new(name: impl Into<String>) -> Scenario {
        let (settings, algorithms) = (String::new(), Vec::new());
        Scenario {
            name: name.into(),
            ranks: vec![1, 2, 3],
            hosts: None,
            settings,
            algorithms,
            repeats: true,
            varies_schedule: true,
            is_traced: false,
        }
    }

    /// The rank counts, smallest first.
    pub fn ranks(self, ranks: impl IntoIterator<Item = usize>) -> Scenario {
        Scenario { ranks: ranks.into_iter().collect(), ..self }
    }

    /// Where ranks run, as for [`Sim::hosts`]. By default each has a host of its own.
    pub fn hosts(self, hosts: impl IntoIterator<Item = u32>) -> Scenario {
        Scenario { hosts: Some(hosts.into_iter().collect()), ..self }
    }

    /// Settings as in one `--cfg` flag, such as `smpi/iprobe:0 smpi/reduce:binomial`.
    pub fn settings(self, settings: impl Into<String>) -> Scenario {
        Scenario { settings: settings.into(), ..self }
    }

    /// Uses an algorithm of one's own.
    pub fn algorithm(mut self, algorithm: Algorithm) -> Scenario {
        self.algorithms.push(algorithm);
        self
    }

    /// For a program that cannot be repeated in one run, which goes without the growth check.
    pub fn once(self) -> Scenario {
        Scenario { repeats: false, ..self }
    }

    /// For a program that relies on simulated times or on the eager threshold.
    pub fn fixed_schedule(self) -> Scenario {
        Scenario { varies_schedule: false, ..self }
    }

    /// Writes a Paje trace of each run, which must close all that it opens.
    pub fn traced(self) -> Scenario {
        Scenario { is_traced: true, ..self }
    }

    /// The case that runs `program` as every rank.
    pub fn case(self, program: impl AsyncFn(&Rank, &Expect) -> Result<()> + Send + Sync + 'static) -> Case {
        self.case_for_each([()], async move |rank: &Rank, expect: &Expect, ()| program(rank, expect).await)
    }

    /// The case that runs `program` for each of `variants`, whose `Debug` form names the runs.
    pub fn case_for_each<V: Copy + Debug + Send + Sync + 'static>(
        self,
        variants: impl IntoIterator<Item = V>,
        program: impl AsyncFn(&Rank, &Expect, V) -> Result<()> + Send + Sync + 'static,
    ) -> Case {
        let variants: Vec<V> = variants.into_iter().collect();
        let (scenario, program) = (Arc::new(self), Arc::new(program));
        Case::new(scenario.name.clone(), move |grid| {
            let mut runs = Vec::new();
            for point in scenario.points(grid) {
                for &variant in &variants {
                    let (scenario, program) = (Arc::clone(&scenario), Arc::clone(&program));
                    let is_in_snapshot = point.is_plain() && Some(&point.ranks) == scenario.ranks.last();
                    let run = Run::new(point.name(&variant), move |sim, expect| {
                        let balance = scenario.is_traced.then(PajeBalance::default);
                        let sim = balance
                            .iter()
                            .fold(scenario.prepare(sim, point)?, |sim, balance| sim.trace_to(balance));
                        let outcome = sim.run(async |rank| {
                            for _ in 1..point.steps {
                                program(rank, expect, variant).await?;
                                rank.checkpoint().await;
                            }
                            program(rank, expect, variant).await?;
                            if point.steps > 1 {
                                rank.checkpoint().await;
                            }
                            Ok(())
                        });
                        balance.iter().for_each(|balance| balance.check(expect));
                        outcome
                    });
                    runs.push(run.in_snapshot(is_in_snapshot));
                }
            }
            runs
        })
    }

    fn points(&self, grid: Grid) -> Vec<Point> {
        let seeds = if !self.varies_schedule {
            0
        } else if grid == Grid::Full {
            64
        } else {
            4
        };
        let steps = |steps| if self.repeats { steps } else { 1 };
        let mut points = Vec::new();
        for &ranks in &self.ranks {
            points.push(Point { ranks, steps: 1, seed: None });
            points.extend(self.repeats.then_some(Point { ranks, steps: MANY_STEPS, seed: None }));
            points.extend((1..=seeds).map(|seed| Point { ranks, steps: steps(FEW_STEPS), seed: Some(seed) }));
        }
        points
    }

    fn prepare<'a>(&self, sim: Sim<'a>, point: Point) -> Result<Sim<'a>, SettingError> {
        let mut settings = Settings::default();
        if !self.settings.is_empty() {
            settings.apply(&self.settings)?;
        }
        let sim = self
            .algorithms
            .iter()
            .fold(sim.ranks(point.ranks).settings(settings), |sim, &own| sim.algorithm(own));
        let sim = self.hosts.clone().into_iter().fold(sim, Sim::hosts);
        Ok(point.seed.into_iter().fold(sim, Sim::seed))
    }
}

#[derive(Clone, Copy)]
struct Point {
    ranks: usize,
    steps: usize,
    seed: Option<u64>,
}

impl Point {
    fn is_plain(self) -> bool {
        self.steps == 1 && self.seed.is_none()
    }

    fn name(self, variant: &dyn Debug) -> String {
        let variant = format!("{variant:?}");
        let words = variant
            .split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))
            .filter(|word| !word.is_empty());
        let mut parts = vec![format!("ranks={}", self.ranks)];
        parts.extend(words.map(str::to_owned));
        parts.extend((self.steps > 1).then(|| format!("steps={}", self.steps)));
        parts.extend(self.seed.map(|seed| format!("seed={seed}")));
        parts.join(",")
    }
}
