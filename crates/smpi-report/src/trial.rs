//! A row of `smpi compare`.

use serde::{Deserialize, Serialize};

/// What one call cost with one algorithm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The algorithm's name.
    pub algorithm: String,
    /// From when all ranks enter the call until the last one leaves, with host discovery if the algorithm needs it.
    pub simulated_seconds: f64,
    /// The most temporary memory that any one rank held at once.
    pub peak_temporary_bytes: u64,
    /// The messages that all ranks sent.
    pub messages: u64,
    /// Their payload bytes.
    pub message_bytes: u64,
    /// Whether it, or an algorithm that it called, could not serve the call and left it to another.
    pub fell_back: bool,
    /// What fell back and why, and what `automatic` chose.
    pub notes: Vec<String>,
}

impl Trial {
    /// Less is better. Times that agree to the nanosecond are a tie, which the leaner algorithm wins.
    pub fn merit(&self) -> impl Ord + use<> {
        (
            (self.simulated_seconds * 1e9).round() as u128,
            self.fell_back,
            self.peak_temporary_bytes,
            self.messages,
        )
    }
}
