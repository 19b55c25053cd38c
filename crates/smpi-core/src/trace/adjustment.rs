//! `smpi/comp-adjustment-file`: speeds up the computation between two `location` lines.

use rustc_hash::FxHashMap;

use super::Action;
use super::fields::quote;
use crate::input::InputError;

/// Speed-ups by `FILE:LINE:FILE:LINE`.
#[derive(Default)]
pub(super) struct Adjustments(FxHashMap<String, f64>);

impl Adjustments {
    pub(super) fn parse(file: &str, text: &str) -> Result<Adjustments, InputError> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let mut rows = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let Some((number, header)) = rows.next() else {
            return Err(InputError::new(file, None, "the file is empty: it needs a header line"));
        };
        if parse_row(header).is_ok() {
            return Err(InputError::new(
                file,
                Some(number),
                "the first line must be a header, such as `location,speedup`",
            ));
        }
        let mut speedups = FxHashMap::default();
        for (number, row) in rows {
            let (places, speedup) =
                parse_row(row).map_err(|cause| InputError::new(file, Some(number), cause))?;
            if speedups.insert(places.to_owned(), speedup).is_some_and(|earlier| earlier != speedup) {
                return Err(InputError::new(
                    file,
                    Some(number),
                    format!("`{places}` already has another speed-up"),
                ));
            }
        }
        Ok(Adjustments(speedups))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn parse_row(row: &str) -> Result<(&str, f64), String> {
    fn unquoted(cell: &str) -> &str {
        cell.trim().trim_matches('"')
    }
    let cells = row.rsplit_once(',').filter(|(places, _)| places.matches(':').count() >= 3);
    let (places, speedup) = cells.ok_or("a row must be `\"FILE:LINE:FILE:LINE\",SPEEDUP`")?;
    match unquoted(speedup).parse::<f64>() {
        Ok(speedup) if speedup.is_finite() && speedup > 0.0 => Ok((unquoted(places), speedup)),
        _ => Err(format!("the speed-up must be a number above zero, not {}", quote(speedup.as_bytes()))),
    }
}

/// Each rank's last location, and the speed-up that its last two select.
#[derive(Default)]
pub(super) struct Locations(FxHashMap<u32, (String, f64)>);

impl Locations {
    pub(super) fn apply(
        &mut self,
        adjustments: &Adjustments,
        rank: u32,
        location: Option<(&[u8], u64)>,
        action: &mut Action,
    ) -> Result<(), String> {
        if let Some((file, line)) = location {
            let here = format!("{}:{line}", String::from_utf8_lossy(file));
            let previous = self.0.get(&rank).map_or(":0", |(previous, _)| previous);
            let speedup = adjustments.0.get(&format!("{previous}:{here}")).copied().unwrap_or(1.0);
            self.0.insert(rank, (here, speedup));
        }
        if let Action::Compute { flops: amount } | Action::Sleep { seconds: amount } = action
            && let Some((_, speedup)) = self.0.get(&rank)
        {
            *amount /= speedup;
            if !amount.is_finite() {
                return Err(format!("the amount is not finite after its speed-up of {speedup:e}"));
            }
        }
        Ok(())
    }
}
