//! What the runs of a sweep show together: growth with a run's length, and leaks on the way from an injected failure.

use std::collections::BTreeMap;
use std::mem;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Cause, Check, Collector, Finding, Identity, Kind, Label, Note, Report, Verdict, noun};

/// A text that holds the run's length, or a step's number, gains a few bytes and no more.
const LEAST_GAIN_IN_BYTES: f64 = 32.0;

/// What one run of a sweep tells besides its findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Samples {
    /// For each creating line and rank, the most objects and bytes that were live at once.
    pub peaks: Vec<Finding>,
    /// The user's calls that can fail, by their keys. The count of each is the most times that a rank made it.
    pub sites: BTreeMap<String, Finding>,
    /// The most communication steps of a rank.
    pub steps: u64,
    /// Whether every rank finalized and exited, with whatever status.
    pub is_orderly: bool,
    /// Whether a rank aborted, or exited with an error, of its own accord.
    pub has_given_up: bool,
}

/// The two lengths of a run: `NAME=SHORT,LONG`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lengths {
    /// The name of the variable.
    pub name: String,
    /// Its two values, as they were typed.
    pub values: [String; 2],
    units: f64,
}

impl FromStr for Lengths {
    type Err = String;

    fn from_str(text: &str) -> Result<Lengths, String> {
        let parts = text.split_once('=').and_then(|(name, values)| Some((name, values.split_once(',')?)));
        let (name, (short, long)) = parts.ok_or("it must be NAME=SHORT,LONG, such as STEPS=20,40")?;
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err("NAME may have only letters, digits and `_`".into());
        }
        let values = [short, long].map(|value| value.trim().to_owned());
        match values.each_ref().map(|value| value.parse::<f64>().ok().filter(|it| it.is_finite())) {
            [Some(short), Some(long)] if short < long => {
                Ok(Lengths { name: name.into(), values, units: long - short })
            }
            _ => Err("SHORT and LONG must be numbers, and SHORT the smaller".into()),
        }
    }
}

impl Lengths {
    /// Replaces what each run took for growth by what peaks higher in the long one, which gets those findings.
    pub fn compare(&self, short: &mut Report, long: &mut Report) {
        let before = peaks(short);
        let mut higher = BTreeMap::new();
        for (identity, peak) in peaks(long) {
            higher.extend(self.growth(before.get(&identity), peak).map(|growth| (identity, growth)));
        }
        if higher.is_empty() && steps(long) <= steps(short) {
            let name = &self.name;
            long.notes.push(format!("{name} made the run no longer, so each run is judged on its own"));
            return;
        }
        for report in [&mut *short, &mut *long] {
            let is_higher =
                |finding: &Finding| higher.keys().any(|it| it.is_at_same_call(&finding.identity()));
            report.findings.retain(|it| it.check != Check::Growth);
            report.remarks.retain(|it| it.check != Check::Growth && !is_higher(it));
            // A table that a long set-up fills, and that is never freed, only looked like a pile.
            for mut table in
                report.findings.extract_if(.., |it| it.cause == Cause::PilingUp && !is_higher(it))
            {
                (table.cause, table.piles_up, table.history) = (Cause::Kept, false, None);
                table.message = format!("kept to the end, whatever {} is", self.name);
                report.remarks.push(table);
            }
        }
        let found = mem::take(&mut long.findings).into_iter().chain(higher.into_values());
        long.findings = Collector::from_iter(found).finish();
        for report in [short, long] {
            report.verdict = Verdict::of(&report.findings, report.failure.as_ref());
        }
    }

    fn growth(&self, short: Option<&Finding>, mut long: Finding) -> Option<Finding> {
        // A call that only the long run reaches, such as a checkpoint's, is no pile by that alone.
        let (objects, bytes) = short.map(|it| (it.count, it.bytes)).or(long.piles_up.then_some((0, 0)))?;
        let gain =
            |short: u64, long_peak: u64| long_peak.saturating_sub(short) as f64 / long.ranks.len() as f64;
        let (objects, bytes) = (gain(objects, long.count), gain(bytes, long.bytes));
        let mut gains = Vec::new();
        if objects > 0.0 {
            let what = if long.kind == Kind::Message { "queued message" } else { noun(long.kind) };
            gains.push(figure(objects / self.units, what));
        }
        if bytes > 0.0 && (objects > 0.0 || bytes >= self.units.min(LEAST_GAIN_IN_BYTES)) {
            gains.push(size(bytes / self.units));
        }
        long.message = format!("a rank holds {} more for each unit of {}", gains.join(" and "), self.name);
        (long.cause, long.piles_up) = (Cause::Rising, false);
        (!gains.is_empty()).then_some(long)
    }
}

/// Summed over the ranks.
fn peaks(report: &Report) -> BTreeMap<Identity, Finding> {
    let mut by_identity = BTreeMap::<_, Vec<_>>::new();
    for peak in report.samples.iter().flat_map(|samples| &samples.peaks) {
        by_identity.entry(peak.identity()).or_default().push(peak.clone());
    }
    let sum = |(identity, parts): (Identity, Vec<Finding>)| {
        let piles_up = parts.iter().any(|part| part.piles_up);
        Some((identity, Finding { piles_up, ..Collector::from_iter(parts).finish().pop()? }))
    };
    by_identity.into_iter().filter_map(sum).collect()
}

fn figure(number: f64, unit: &str) -> String {
    let decimals = (1.0 - number.log10().floor()).max(0.0) as usize;
    let digits = format!("{number:.decimals$}");
    let digits = if decimals > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
    let is_plural = digits != "1" && !unit.ends_with('B');
    format!("{digits} {unit}{}", if is_plural { "s" } else { "" })
}

fn size(bytes: f64) -> String {
    let power = ((bytes.log2() / 10.0) as usize).min(3);
    figure(bytes / 1024_f64.powi(power as i32), ["byte", "KiB", "MiB", "GiB"][power])
}

impl Report {
    /// What this run has leaked or freed twice beyond `plain`, after `site` was made to fail. `None` unless it came to an orderly end.
    pub fn after_fault(self, site: &Finding, plain: &Report) -> Option<Report> {
        self.samples.filter(|samples| samples.is_orderly)?;
        let known =
            BTreeMap::from_iter(plain.findings.iter().chain(&plain.remarks).map(|it| (it.identity(), it)));
        let is_new = |leak: &Finding| {
            known.get(&leak.identity()).is_none_or(|it| it.count < leak.count || it.cause != leak.cause)
        };
        // The other end of a failed transfer can do nothing about its message.
        let counts = |it: &Finding| match it.cause {
            Cause::NeverReceived | Cause::NeverMatched => false,
            cause => it.check == Check::Leak || cause == Cause::DoubleFree,
        };
        let mut leaks = Vec::from_iter(self.findings.into_iter().filter(counts).filter(is_new));
        for leak in &mut leaks {
            leak.notes.push(Note::new(Label::Fails, Some(site.place.clone()), &site.call));
        }
        let mut report = Report::new(leaks, None);
        self.unchecked.into_iter().for_each(|what| report.leave_unchecked(what));
        Some(report)
    }

    /// Whether the program refused to run: it gave up before it had got half as far as in a `good` run.
    pub fn is_rejected(&self, good: Option<&Report>) -> bool {
        self.samples.as_ref().is_some_and(|it| it.has_given_up && it.steps <= good.map_or(0, steps) / 2)
    }
}

fn steps(report: &Report) -> u64 {
    report.samples.as_ref().map_or(0, |samples| samples.steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_have_two_digits_and_a_unit() {
        assert_eq!(
            [3.0, 1.0, 0.025, 140.4].map(|it| figure(it, "op")),
            ["3 ops", "1 op", "0.025 ops", "140 ops"]
        );
        assert_eq!([0.5, 1230.0, 3e6].map(size), ["0.5 bytes", "1.2 KiB", "2.9 MiB"]);
    }

    #[test]
    fn lengths_are_two_rising_numbers() {
        assert_eq!("T=0.5, 2".parse::<Lengths>().unwrap().values, ["0.5", "2"]);
        for text in ["T", "T=1", "=1,2", "a b=1,2", "T=2,1", "T=1,1", "T=a,b", "T=1,2,3", "T=1,inf"] {
            assert!(text.parse::<Lengths>().is_err(), "{text}");
        }
    }
}
