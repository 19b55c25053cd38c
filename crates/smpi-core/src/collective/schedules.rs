//! The message patterns that algorithms are composed of. Each works on a view of a call, rooted at its rank 0.
//!
//! None depends on a send being buffered.

pub(super) mod arrival;
pub(super) mod doubling;
pub(super) mod halving;
pub(super) mod meshes;
pub(super) mod pairwise;
pub(super) mod rings;
pub(super) mod streams;
pub(super) mod trees;
