//! Minimum and maximum in one instruction each. Those of `f64` take several, to treat NaN evenly.

/// Gives `second` if either is NaN.
pub(super) fn lower(first: f64, second: f64) -> f64 {
    if first < second { first } else { second }
}

/// Gives `second` if either is NaN.
pub(super) fn higher(first: f64, second: f64) -> f64 {
    if first > second { first } else { second }
}
