//! Which algorithm runs: the registry, requirements and fallbacks, selectors, and trials.

mod automatic;
pub(super) mod dispatch;
#[cfg(test)]
mod docs_table;
pub(super) mod registry;
pub(super) mod requirements;
pub(super) mod selectors;
pub(super) mod trials;
