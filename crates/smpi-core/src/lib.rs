//! A deterministic MPI simulator.

#![forbid(unsafe_code)]

mod engine;
mod input;
mod platform;
mod settings;

pub use input::InputError;
pub use platform::Platform;
pub use settings::{SettingError, Settings, TraceFormat, TracingSettings};
