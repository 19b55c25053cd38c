//! Every case. Those of collectives and replay actions come from the core's registries.

mod choosing;
mod completion;
mod deadlocks;
mod errors;
mod flow_control;
mod founding;
mod front_end;
mod growth;
mod misuses;
mod objects;
mod ops;
mod p2p;
mod planted;
mod platforms;
mod program;
mod queries;
mod replay;
mod ring;
mod settings;

use smpi_core::collective::Collective;
use smpi_leakcheck::Case;

/// All cases, by name.
pub fn cases() -> Vec<Case> {
    let algorithms = Collective::ALL.iter().flat_map(|collective| collective.algorithms());
    let mut cases: Vec<Case> = algorithms.copied().map(Case::for_algorithm).collect();
    cases.extend(Case::for_bursts());
    cases.extend(choosing::cases());
    cases.extend(completion::cases());
    cases.extend(deadlocks::cases());
    cases.extend(errors::cases());
    cases.extend(flow_control::cases());
    cases.extend(founding::cases());
    cases.extend(front_end::cases());
    cases.extend(growth::cases());
    cases.extend(misuses::cases());
    cases.extend(objects::cases());
    cases.extend(ops::cases());
    cases.extend(p2p::cases());
    cases.extend(planted::cases());
    cases.extend(platforms::cases());
    cases.extend(program::cases());
    cases.extend(queries::cases());
    cases.extend(replay::cases());
    cases.extend(settings::cases());
    program::cycles::add_to(&mut cases);
    cases.sort_by(|a, b| a.name().cmp(b.name()));
    cases
}
