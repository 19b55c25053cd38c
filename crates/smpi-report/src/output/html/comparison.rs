//! The page of `smpi compare`: time against size, then a table for each size.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::chart::{self, Axis, Line, MOST_LINES};
use crate::output::comparison::{COLUMNS, Comparison, Ranking};
use crate::text::counted;

pub(in crate::output) fn render(comparison: &Comparison) -> String {
    let title = format!("{} on {}", comparison.collective, counted(comparison.ranks, "rank"));
    let body = html! {
        header { p.product { "smpi compare" } h1 { (title) } }
        (time_against_size(&comparison.sizes))
        @for ranking in &comparison.sizes { (table(ranking)) }
    };
    super::page(&title, &body)
}

/// Empty without two sizes that take time, since logarithmic axes have no zero.
fn time_against_size(sizes: &[Ranking]) -> Markup {
    let mut sizes: Vec<_> =
        sizes.iter().filter(|it| it.bytes > 0 && it.algorithms[0].simulated_seconds > 0.0).collect();
    sizes.sort_by_key(|ranking| ranking.bytes);
    sizes.dedup_by_key(|ranking| ranking.bytes);
    if sizes.len() < 2 {
        return html! {};
    }
    let line = |name: &str| {
        let point = |ranking: &&Ranking| {
            let trial = ranking.algorithms.iter().find(|trial| trial.algorithm == name)?;
            Some((ranking.bytes as f64, trial.simulated_seconds))
        };
        Line { label: name.to_owned(), points: sizes.iter().filter_map(point).collect() }
    };
    let lines: Vec<_> = worth_a_line(&sizes).into_iter().map(line).collect();
    let points = || lines.iter().flat_map(|line| &line.points);
    let bytes = Axis::logarithmic("bytes", points().map(|it| it.0));
    let seconds = Axis::logarithmic("simulated seconds", points().map(|it| it.1));
    html! {
        section #chart {
            h2 { "Time against size" }
            figure.card {
                figcaption.aside { "The default, the fastest at each size, and the next best over all sizes" }
                (chart::draw(&bytes, &seconds, &lines))
            }
        }
    }
}

/// `automatic` is left out, since it would only cover the fastest line.
fn worth_a_line<'a>(sizes: &[&'a Ranking]) -> Vec<&'a str> {
    let trials = |ranking: &'a Ranking| ranking.algorithms.iter().filter(|it| it.algorithm != "automatic");
    let mut slowdowns = BTreeMap::<&str, f64>::new();
    for &ranking in sizes {
        for trial in trials(ranking) {
            *slowdowns.entry(&trial.algorithm).or_default() += ranking.slowdown(trial).map_or(0.0, f64::ln);
        }
    }
    let wins = |name: &str| sizes.iter().any(|it| trials(it).next().is_some_and(|it| it.algorithm == name));
    let mut names: Vec<_> = slowdowns.keys().copied().collect();
    names.sort_by(|a, b| slowdowns[a].total_cmp(&slowdowns[b]));
    names.sort_by_key(|&name| (name != "default", !wins(name)));
    names.truncate(MOST_LINES);
    names
}

fn table(ranking: &Ranking) -> Markup {
    html! {
        section {
            h2 { (counted(ranking.bytes, "byte")) }
            table.card.trials {
                thead { tr { @for column in COLUMNS { th { (column) } } } }
                tbody { @for row in ranking.rows() { tr { @for cell in row { td { (cell) } } } } }
            }
        }
    }
}
