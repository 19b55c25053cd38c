//! Objects that live through all the steps, and are used in every way in each.
//!
//! What piles up inside an object is freed with it, so a case that makes a new one for each step cannot see that.

pub(super) mod communicators;
mod objects;
mod replays;
mod requests;
mod windows;

use smpi_core::{Rank, Result};
use smpi_leakcheck::{Case, Scenario};

/// Enough for a container that starts with a few entries to double twice.
const STEPS: i32 = 64;

pub(super) fn cases() -> Vec<Case> {
    let modules = [communicators::cases, objects::cases, replays::cases, requests::cases, windows::cases];
    modules.into_iter().flat_map(|cases| cases()).collect()
}

/// A scenario whose program takes its own steps, with [`repeat`].
///
/// Its schedule is fixed: under random delays the pools reach a new peak now and then, which is no growth.
fn scenario(name: &str) -> Scenario {
    Scenario::new(format!("growth/{name}")).ranks([3]).once().fixed_schedule()
}

/// Takes the steps. Each gets its number, for tags, keys and addresses that no earlier step has used.
async fn repeat(rank: &Rank, step: impl AsyncFn(i32) -> Result<()>) -> Result<()> {
    for number in 0..STEPS {
        step(number).await?;
        rank.checkpoint().await;
    }
    Ok(())
}
