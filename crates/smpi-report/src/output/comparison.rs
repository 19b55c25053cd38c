//! The result of `smpi compare`, and its views.

use std::fmt::Write;
use std::iter;

use crate::Trial;
use anyhow::Result;
use indicatif::BinaryBytes;
use serde::Serialize;

use super::html;

pub(super) const COLUMNS: [&str; 6] = ["algorithm", "seconds", "/ best", "peak memory", "messages", "notes"];

/// What one collective costs with each of its algorithms, at several sizes.
#[derive(Serialize)]
pub struct Comparison {
    format: u32,
    pub(super) collective: &'static str,
    pub(super) ranks: usize,
    pub(super) sizes: Vec<Ranking>,
}

/// The trials of one size.
#[derive(Serialize)]
pub struct Ranking {
    /// The size of a rank's vector or block.
    pub bytes: usize,
    /// Fastest first.
    pub algorithms: Vec<Trial>,
}

impl Comparison {
    /// The comparison of `collective` on that many `ranks`.
    pub fn new(collective: &'static str, ranks: usize, sizes: Vec<Ranking>) -> Comparison {
        Comparison { format: 1, collective, ranks, sizes }
    }

    /// As JSON.
    pub fn json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    /// As a self-contained page.
    pub fn html(&self) -> Result<String> {
        Ok(html::comparison::render(self))
    }

    /// As text, with a table for each size.
    pub fn table(&self) -> Result<String> {
        let mut text = String::new();
        for ranking in &self.sizes {
            let width = ranking.algorithms.iter().map(|trial| trial.algorithm.len()).max().unwrap_or(0);
            let gap = if text.is_empty() { "" } else { "\n" };
            writeln!(text, "{gap}{} of {} bytes on {} ranks", self.collective, ranking.bytes, self.ranks)?;
            for [name, seconds, ratio, memory, messages, notes] in
                iter::once(COLUMNS.map(String::from)).chain(ranking.rows())
            {
                let row =
                    format!("{name:width$}  {seconds:>12}  {ratio:>8}  {memory:>11}  {messages:>8}  {notes}");
                writeln!(text, "{}", row.trim_end())?;
            }
        }
        Ok(text)
    }

    /// As CSV. No field needs quotes: they are numbers and built-in names.
    pub fn csv(&self) -> Result<String> {
        let mut text = String::from(
            "collective,ranks,bytes,algorithm,simulated_seconds,peak_temporary_bytes,messages,message_bytes,fell_back\n",
        );
        for Ranking { bytes, algorithms } in &self.sizes {
            for Trial {
                algorithm,
                simulated_seconds,
                peak_temporary_bytes,
                messages,
                message_bytes,
                fell_back,
                ..
            } in algorithms
            {
                write!(
                    text,
                    "{},{},{bytes},{algorithm},{simulated_seconds:.9},",
                    self.collective, self.ranks
                )?;
                writeln!(text, "{peak_temporary_bytes},{messages},{message_bytes},{fell_back}")?;
            }
        }
        Ok(text)
    }
}

impl Ranking {
    /// How many times as long as the fastest `trial` takes, unless that takes no time.
    pub(super) fn slowdown(&self, trial: &Trial) -> Option<f64> {
        let best = self.algorithms[0].simulated_seconds;
        (best > 0.0).then(|| trial.simulated_seconds / best)
    }

    /// The cells under [`COLUMNS`].
    pub(super) fn rows(&self) -> impl Iterator<Item = [String; 6]> {
        self.algorithms.iter().map(|trial| {
            [
                trial.algorithm.clone(),
                format!("{:.9}", trial.simulated_seconds),
                self.slowdown(trial).map_or("-".to_owned(), |ratio| format!("{ratio:.2}")),
                BinaryBytes(trial.peak_temporary_bytes).to_string(),
                trial.messages.to_string(),
                trial.notes.join("; "),
            ]
        })
    }
}
