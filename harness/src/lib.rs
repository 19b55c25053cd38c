//! The catalogue of smpi's own cases, and the ways to run them.
//!
//! It serves the `smpi` command and the project's own tasks, and has no stable interface. To check code of your
//! own, use `smpi-leakcheck`.

mod cases;
mod selection;
#[cfg(feature = "trials")]
pub mod trials;

pub use cases::cases;
pub use selection::{Selection, progress_bar};

/// The manual's examples, as doctests. They are here because only this package holds `docs/`.
#[cfg(all(doctest, feature = "trials"))]
#[doc = include_str!("../../docs/any-crate.md")]
struct AnyCrate;

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust-api.md")]
struct RustApi;
