//! The variables by which a sweep tells the probe what it wants of a run. `c/faults.c` reads them.

use crate::layout::Asked;

/// Has a job's report come with its samples: how it ended, and perhaps its peaks and its calls that can fail.
pub fn sampling(peaks: bool, sites: bool) -> (String, String) {
    let wanted = [(Asked::Ending, true), (Asked::Peaks, peaks), (Asked::Sites, sites)];
    let bits: u32 = wanted.iter().map(|&(what, is_wanted)| u32::from(is_wanted) << what as u32).sum();
    ("SMPI_SWEEP".to_owned(), bits.to_string())
}

/// Makes the site with `key` fail when a rank reaches it for the `turn`th time.
pub fn fault(key: &str, turn: u64) -> (String, String) {
    ("SMPI_FAULT".to_owned(), format!("{key}:{turn}"))
}
