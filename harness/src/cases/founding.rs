//! The faults that the project starts from, each of which SimGrid's SMPI has had.
//!
//! A case runs the smallest scenario that shows its fault, and asserts the right behaviour. Where the fault lay in
//! something that this design does not have, the case asserts what a user would have seen.

mod reduce;
mod references;
mod scratch;
mod waits;

use smpi_leakcheck::{Case, Scenario};

pub(super) fn cases() -> Vec<Case> {
    [reduce::cases(), references::cases(), scratch::cases(), waits::cases()].into_iter().flatten().collect()
}

/// The scenario of a fault, on two ranks unless it says otherwise.
fn founding(id: &str) -> Scenario {
    Scenario::new(format!("founding/{id}")).ranks([2])
}
