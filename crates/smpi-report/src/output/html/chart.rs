//! Line charts as inline SVG, coloured by the page's style sheet.

use maud::{Markup, html};

use crate::text::Plain;

/// As many as the style sheet has colours.
pub(super) const MOST_LINES: usize = 8;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 260.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 42.0;

pub(super) struct Line {
    pub(super) label: String,
    pub(super) points: Vec<(f64, f64)>,
}

pub(super) struct Axis {
    title: &'static str,
    scale: fn(f64) -> f64,
    /// Ascending. The first and the last are the ends of the axis.
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From zero, in whole and round steps.
    pub(super) fn linear(title: &'static str, values: impl Iterator<Item = f64>) -> Axis {
        let highest = values.fold(1.0, f64::max);
        let magnitude = 10_f64.powf((highest / 5.0).log10().floor()).max(1.0);
        let step = [1.0, 2.0, 5.0].map(|it| it * magnitude).into_iter().find(|step| step * 5.0 >= highest);
        let step = step.unwrap_or(10.0 * magnitude);
        let ticks = (0..=(highest / step).ceil() as u32).map(|index| f64::from(index) * step);
        Axis { title, scale: |value| value, ticks: ticks.map(|tick| (tick, abbreviated(tick))).collect() }
    }

    /// Over whole powers of ten. `values` must be positive, and at least one.
    pub(super) fn logarithmic(title: &'static str, values: impl Iterator<Item = f64>) -> Axis {
        let ends = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let (low, high) = values.map(f64::log10).fold((f64::INFINITY, f64::NEG_INFINITY), ends);
        let first = low.floor() as i32;
        let ticks = (first..=(high.ceil() as i32).max(first + 1)).map(|power| {
            let tick = 10_f64.powi(power);
            (tick, if power < 0 { format!("1e{power}") } else { abbreviated(tick) })
        });
        Axis { title, scale: f64::log10, ticks: ticks.collect() }
    }

    fn position(&self, value: f64, from: f64, to: f64) -> f64 {
        let [low, value, high] = [self.ticks[0].0, value, self.ticks[self.ticks.len() - 1].0].map(self.scale);
        let position = from + (to - from) * ((value - low) / (high - low)).clamp(0.0, 1.0);
        (position * 10.0).round() / 10.0
    }
}

pub(super) fn draw(across: &Axis, up: &Axis, lines: &[Line]) -> Markup {
    let (x, y) = (|value| across.position(value, LEFT, RIGHT), |value| up.position(value, BOTTOM, TOP));
    let points =
        |line: &Line| line.points.iter().map(|it| format!("{},{} ", x(it.0), y(it.1))).collect::<String>();
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label={ (up.title) " against " (across.title) } {
            @for (tick, label) in &up.ticks {
                line.grid x1=(LEFT) x2=(RIGHT) y1=(y(*tick)) y2=(y(*tick)) {}
                text x=(LEFT - 8.0) y=(y(*tick)) dy="4" text-anchor="end" { (label) }
            }
            @for (tick, label) in &across.ticks { text x=(x(*tick)) y=(BOTTOM + 17.0) text-anchor="middle" { (label) } }
            text x=((LEFT + RIGHT) / 2.0) y=(HEIGHT - 5.0) text-anchor="middle" { (across.title) }
            text transform="rotate(-90)" x=(-(TOP + BOTTOM) / 2.0) y="11" text-anchor="middle" { (up.title) }
            @for (index, line) in lines.iter().enumerate().rev() {
                polyline class={ "series" (index) } points=(points(line)) { title { (Plain(&line.label)) } }
            }
        }
        ul.legend { @for (index, line) in lines.iter().enumerate() { li class={ "series" (index) } { code { (Plain(&line.label)) } } } }
    }
}

fn abbreviated(value: f64) -> String {
    let unit = [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| value >= *size);
    unit.map_or(value.to_string(), |(size, prefix)| format!("{}{prefix}", value / size))
}
