//! The figures of the network model, and its correction factors by message size.

use std::borrow::Cow;

use crate::input::quoted;
use crate::platform::{Link, quantity};

/// What was set is kept apart from the model's own defaults, so the order of the keys does not matter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NetworkModel {
    /// Infinite when the window is turned off.
    pub tcp_gamma: f64,
    pub cross_traffic: bool,
    pub loopback: Link,
    pub time_precision: f64,
    pub(super) kind: ModelKind,
    pub(super) latency: Factor,
    pub(super) bandwidth: Factor,
    pub(super) weight_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ModelKind {
    Smpi,
    Lv08,
    Cm02,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Factor {
    /// For the SMPI model: a size, and the factor of larger messages. Sorted by size.
    steps: Cow<'static, [(f64, f64)]>,
    /// For the other models.
    constant: Option<f64>,
}

const LATENCY_STEPS: &[(f64, f64)] = &[
    (0.0, 2.01467),
    (257.0, 1.95341),
    (732.0, 1.9503),
    (1426.0, 1.61075),
    (3484.0, 1.88101),
    (5776.0, 2.18796),
    (9376.0, 2.59299),
    (15424.0, 3.48845),
    (65472.0, 11.6436),
];

const BANDWIDTH_STEPS: &[(f64, f64)] = &[
    (0.0, 0.812084),
    (257.0, 0.338112),
    (732.0, 0.341987),
    (1426.0, 0.608902),
    (3484.0, 0.77493),
    (5776.0, 1.08739),
    (9376.0, 0.58729),
    (15424.0, 0.697866),
    (65472.0, 0.940694),
];

impl Default for NetworkModel {
    fn default() -> Self {
        NetworkModel {
            tcp_gamma: 4_194_304.0,
            cross_traffic: true,
            loopback: Link { bandwidth: 1e10, latency: 0.0, fat_pipe: true },
            time_precision: 1e-9,
            kind: ModelKind::Smpi,
            latency: Factor { steps: Cow::Borrowed(LATENCY_STEPS), constant: None },
            bandwidth: Factor { steps: Cow::Borrowed(BANDWIDTH_STEPS), constant: None },
            weight_s: None,
        }
    }
}

impl NetworkModel {
    /// The latency factor and the bandwidth factor of a message of `wire_bytes`, envelope included.
    #[inline]
    pub(crate) fn factors(&self, wire_bytes: f64) -> (f64, f64) {
        let (latency, bandwidth) = match self.kind {
            ModelKind::Smpi => return (self.latency.step(wire_bytes), self.bandwidth.step(wire_bytes)),
            ModelKind::Lv08 => (13.01, 0.97),
            ModelKind::Cm02 => (1.0, 1.0),
        };
        (self.latency.constant.unwrap_or(latency), self.bandwidth.constant.unwrap_or(bandwidth))
    }

    pub(crate) fn weight_s(&self) -> f64 {
        self.weight_s.unwrap_or(match self.kind {
            ModelKind::Smpi => 8775.0,
            ModelKind::Lv08 => 20537.0,
            ModelKind::Cm02 => 0.0,
        })
    }
}

type ReadNumber = fn(&str) -> Result<f64, String>;

impl Factor {
    #[inline]
    fn step(&self, wire_bytes: f64) -> f64 {
        self.steps
            .iter()
            .take_while(|(above, _)| *above < wire_bytes)
            .last()
            .map_or(1.0, |&(_, factor)| factor)
    }

    /// Reads `bound:factor;bound:factor;...`.
    pub(super) fn set_steps(&mut self, text: &str, read_factor: ReadNumber) -> Result<(), String> {
        let mut steps = Vec::new();
        for entry in text.split(';').filter(|entry| !entry.trim().is_empty()) {
            let (bound, factor) =
                entry.split_once(':').ok_or_else(|| format!("{} is not BYTES:FACTOR", quoted(entry)))?;
            steps.push((quantity::non_negative(bound)?, read_factor(factor)?));
        }
        if steps.is_empty() {
            return Err("expected BYTES:FACTOR".into());
        }
        steps.sort_by(|left, right| left.0.total_cmp(&right.0));
        self.steps = Cow::Owned(steps);
        Ok(())
    }

    /// Reads one number, or the steps that later SimGrid releases put under the same key.
    pub(super) fn set_constant_or_steps(
        &mut self,
        text: &str,
        read_factor: ReadNumber,
    ) -> Result<(), String> {
        if text.contains(':') {
            return self.set_steps(text, read_factor);
        }
        self.constant = Some(read_factor(text)?);
        Ok(())
    }
}
