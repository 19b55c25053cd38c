//! The sweep of a collective: a grid of legal calls, each compared with a sequential reference.

mod area;
mod grid;
mod operation;
mod point;
mod program;
mod sizes;

use smpi_core::Sim;
use smpi_core::collective::Algorithm;

use crate::{Case, Grid, Report, Run};
pub use area::Contents;
use operation::Operation;
pub use program::plan::{Plan, PlannedCall, Side, Sweep};

/// Sweeps `algorithm` over the quick grid under all six checks.
///
/// The tracking allocator must be installed. `examples/own_algorithm.rs` shows it at work.
pub fn check_algorithm(algorithm: Algorithm) -> Report {
    Case::for_algorithm(algorithm).report()
}

/// What a sweep calls.
#[derive(Clone, Copy)]
struct Subject {
    operation: Operation,
    is_blocking: bool,
    algorithm: Option<Algorithm>,
}

impl Case {
    /// The sweep of an algorithm, built in or one's own, named `coll/<collective>/<algorithm>`.
    pub fn for_algorithm(algorithm: Algorithm) -> Case {
        let collective = algorithm.collective();
        let subject =
            Subject { operation: Operation::of(collective), is_blocking: true, algorithm: Some(algorithm) };
        Case::new(format!("coll/{}/{}", collective.name(), algorithm.name()), move |grid| subject.runs(grid))
    }

    /// The sweeps of the collectives that have one algorithm, the non-blocking ones among them, named `burst/<call>`.
    pub fn for_bursts() -> Vec<Case> {
        let blocking = Operation::ALL
            .iter()
            .filter(|operation| !operation.has_choice())
            .map(|&operation| (operation, true));
        let nonblocking = Operation::ALL.iter().map(|&operation| (operation, false));
        let case = |(operation, is_blocking): (Operation, bool)| {
            let name = format!("burst/{}{}", if is_blocking { "" } else { "i" }, operation.name());
            Case::new(name, move |grid| Subject { operation, is_blocking, algorithm: None }.runs(grid))
        };
        blocking.chain(nonblocking).map(case).collect()
    }
}

impl Subject {
    fn runs(self, grid: Grid) -> Vec<Run> {
        let shown = grid::shown_points(self);
        let run = |point: point::Point| {
            let run = Run::new(point.name(self.operation), move |sim, expect| {
                program::run(self.algorithm.into_iter().fold(sim, Sim::algorithm), self, point, expect)
            });
            run.in_snapshot(shown.contains(&point))
        };
        grid::points(self, grid).into_iter().map(run).collect()
    }
}
