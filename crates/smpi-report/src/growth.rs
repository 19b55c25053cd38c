//! The rules that tell growth from a level: by [`checkpoints`] for the harness, and by a [`Series`] for one run.

pub mod checkpoints;
mod rise;
mod series;

pub use rise::{Rise, Rule};
pub use series::{POINTS, Series};
