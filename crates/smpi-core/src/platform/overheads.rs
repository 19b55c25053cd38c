//! The time that a host spends on each send and receive, as a piecewise linear function of the size.

use std::sync::Arc;

use super::quantity;
use crate::input::quoted;

/// The values of `smpi/os`, `smpi/ois` and `smpi/or`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Overheads {
    pub send: Overhead,
    pub isend: Overhead,
    pub receive: Overhead,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Overhead {
    /// Sorted by bound, and not empty.
    pieces: Option<Arc<[Piece]>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Piece {
    above_bytes: f64,
    seconds: f64,
    seconds_per_byte: f64,
}

impl Overheads {
    /// These overheads, with `defaults` in place of each that is not set.
    pub(crate) fn or(&self, defaults: &Overheads) -> Overheads {
        let pick =
            |own: &Overhead, default: &Overhead| if own.pieces.is_some() { own } else { default }.clone();
        Overheads {
            send: pick(&self.send, &defaults.send),
            isend: pick(&self.isend, &defaults.isend),
            receive: pick(&self.receive, &defaults.receive),
        }
    }
}

impl Overhead {
    /// Reads `bound:a:b;bound:a:b;...`.
    pub(crate) fn parse(text: &str) -> Result<Overhead, String> {
        let entries = text.split(';').filter(|entry| !entry.trim().is_empty());
        let mut pieces = entries.map(Piece::parse).collect::<Result<Vec<_>, _>>()?;
        if pieces.is_empty() {
            return Err("expected BYTES:SECONDS:SECONDS_PER_BYTE".into());
        }
        pieces.sort_by(|left, right| left.above_bytes.total_cmp(&right.above_bytes));
        Ok(Overhead { pieces: Some(pieces.into()) })
    }

    /// The cost of a message of `bytes`, which is never negative.
    #[inline]
    pub(crate) fn seconds(&self, bytes: u64) -> f64 {
        let Some(pieces) = &self.pieces else { return 0.0 };
        let bytes = bytes as f64;
        let piece = pieces[pieces.partition_point(|piece| piece.above_bytes < bytes).saturating_sub(1)];
        (piece.seconds + piece.seconds_per_byte * bytes).max(0.0)
    }
}

impl Piece {
    fn parse(entry: &str) -> Result<Piece, String> {
        let mut fields = entry.split(':');
        let (Some(bound), Some(seconds), Some(per_byte)) = (fields.next(), fields.next(), fields.next())
        else {
            return Err(format!("{} is not BYTES:SECONDS:SECONDS_PER_BYTE", quoted(entry)));
        };
        for unused in fields {
            quantity::signed_duration(unused)?;
        }
        Ok(Piece {
            above_bytes: quantity::non_negative(bound)?,
            seconds: quantity::signed_duration(seconds)?,
            seconds_per_byte: quantity::signed_duration(per_byte)?,
        })
    }
}
