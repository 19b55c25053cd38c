//! A deterministic MPI simulator.

#![forbid(unsafe_code)]

mod input;
mod platform;
mod settings;

pub use input::InputError;
pub use platform::Platform;
pub use settings::{SettingError, Settings, TraceFormat, TracingSettings};
