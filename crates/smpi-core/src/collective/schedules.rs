//! The message patterns that algorithms are composed of.

pub(super) mod trees;
