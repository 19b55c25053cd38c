//! The options of a run, under the `--cfg` keys that SimGrid uses.

mod keys;
mod network;
#[cfg(test)]
mod tests;
mod tracing;

pub(crate) use self::network::NetworkModel;
pub use self::tracing::{TraceFormat, TracingSettings};
use crate::input::{InputError, quoted};
pub(crate) use crate::platform::Overheads;
use crate::platform::{HostId, Platform};

/// The options of a run. The defaults are those of `smpirun`.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub(crate) network: NetworkModel,
    pub(crate) eager_below: u64,
    pub(crate) detached_below: u64,
    /// The bytes of unreceived messages past which a sender may be held back.
    pub(crate) backlog_limit: u64,
    pub(crate) overheads: Overheads,
    /// May be zero.
    pub(crate) test_seconds: f64,
    pub(crate) probe_seconds: f64,
    pub(crate) probe_cpu_usage: f64,
    pub(crate) grow_poll_times: bool,
    /// After this many failed polls with no progress anywhere, a loop is taken to be endless. Above zero.
    pub(crate) poll_limit: Option<u32>,
    pub(crate) init_seconds: f64,
    pub(crate) finalization_barrier: bool,
    pub(crate) simulate_computation: bool,
    /// Whether `simulate_computation` was asked for by name, which a real program needs for its own to count.
    pub(crate) measures_computation: bool,
    pub(crate) clock_seconds: f64,
    pub(crate) errors_are_fatal: bool,
    pub(crate) host_speed: f64,
    pub(crate) selector: Option<String>,
    /// A collective and the name of its algorithm, once for each collective that was set.
    pub(crate) algorithms: Vec<(String, String)>,
    pub(crate) tracing: TracingSettings,
    display_timing: bool,
    comp_adjustment_file: Option<String>,
    warnings: Vec<InputError>,
}

/// An unknown key, or a value that its key cannot take. The message names the key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SettingError(pub(crate) String);

impl Default for Settings {
    fn default() -> Self {
        Settings {
            network: NetworkModel::default(),
            eager_below: 0,
            detached_below: 65536,
            backlog_limit: 8 << 20,
            overheads: Overheads::default(),
            test_seconds: 1e-4,
            probe_seconds: 1e-4,
            probe_cpu_usage: 1.0,
            grow_poll_times: true,
            poll_limit: None,
            init_seconds: 0.0,
            finalization_barrier: false,
            simulate_computation: true,
            measures_computation: false,
            clock_seconds: 1e-8,
            errors_are_fatal: true,
            host_speed: 20000.0,
            selector: None,
            algorithms: Vec::new(),
            tracing: TracingSettings::default(),
            display_timing: false,
            comp_adjustment_file: None,
            warnings: Vec::new(),
        }
    }
}

impl Settings {
    pub(crate) fn poll_limit(&self) -> u32 {
        self.poll_limit.unwrap_or(100_000)
    }

    /// The defaults, then the platform's `<config>`. Apply the command line afterwards, so that it wins.
    pub fn for_platform(platform: &Platform) -> Result<Settings, InputError> {
        let mut settings = Settings::default();
        let mut already_set = Vec::new();
        for property in platform.config() {
            let at_line = |cause: String| InputError::new(platform.file(), Some(property.line), cause);
            let key = keys::find(&property.key).map_err(|error| at_line(error.0))?;
            let name = key.name();
            if keys::FIXED_BY_SMPIRUN.contains(&name) {
                let mut changed = settings.clone();
                if key.set(&mut changed, &property.value).is_err() || changed != settings {
                    let cause =
                        format!("`{name}` has no effect in <config>, as under smpirun; pass it with --cfg");
                    settings.warnings.push(at_line(cause));
                }
            } else if already_set.contains(&name) {
                settings.warnings.push(at_line(format!("`{name}` is set again; the first value holds")));
            } else {
                key.set(&mut settings, &property.value).map_err(|error| at_line(error.0))?;
                already_set.push(name);
            }
        }
        Ok(settings)
    }

    /// The name of every option.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        keys::KEYS.iter().map(keys::Key::name)
    }

    /// Sets one option.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), SettingError> {
        keys::find(key)?.set(self, value)
    }

    /// Applies the text of one `--cfg` flag: `KEY:VALUE`, or several separated by spaces or commas.
    pub fn apply(&mut self, text: &str) -> Result<(), SettingError> {
        let separator = |character: char| character == ',' || character.is_whitespace();
        for setting in text.split(separator).filter(|setting| !setting.is_empty()) {
            let (key, value) = setting
                .split_once(':')
                .ok_or_else(|| SettingError(format!("the setting {} is not KEY:VALUE", quoted(setting))))?;
            self.set(key, value)?;
        }
        Ok(())
    }

    /// Whether `smpi/display-timing` asks for the final clock.
    pub fn display_timing(&self) -> bool {
        self.display_timing
    }

    /// The path that `smpi/comp-adjustment-file` gives.
    pub fn comp_adjustment_file(&self) -> Option<&str> {
        self.comp_adjustment_file.as_deref()
    }

    /// The `tracing/` options.
    pub fn tracing(&self) -> &TracingSettings {
        &self.tracing
    }

    /// The lines of the platform's `<config>` that have no effect, to show to the user.
    pub fn warnings(&self) -> &[InputError] {
        &self.warnings
    }

    /// Checks the rules that span keys, once all are set.
    pub(crate) fn validate(&self) -> Result<(), SettingError> {
        if self.eager_below > self.detached_below {
            return Err(SettingError(format!(
                "smpi/async-small-thresh ({}) must not exceed smpi/send-is-detached-thresh ({})",
                self.eager_below, self.detached_below
            )));
        }
        Ok(())
    }

    /// The overheads of a host whose `<prop>`, or its cluster's, overrides any of them.
    pub(crate) fn overheads_on(&self, platform: &Platform, host: HostId) -> Option<Overheads> {
        platform.overheads_of(host).map(|own| own.or(&self.overheads))
    }
}
