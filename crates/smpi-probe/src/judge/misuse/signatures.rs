//! Whether two ends of a transfer have the same sequence of basic datatypes.

use crate::layout::{self, Form};
use crate::record::Record;

/// So many bytes of a signature, which has no runs if it is unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::judge) struct Payload {
    runs: Vec<Run>,
    pub(in crate::judge) bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Run {
    name: String,
    form: Form,
    size: u64,
    bytes: u64,
}

/// The first place at which two signatures differ, or else the first at which it does harm.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::judge) struct Mismatch {
    pub(in crate::judge) names: [String; 2],
    /// Whether the bits mean the same at both ends, or nothing at one.
    pub(in crate::judge) is_harmless: bool,
}

impl Payload {
    pub(in crate::judge) fn of(record: &Record, payload: layout::Payload) -> Payload {
        let run = |run: &layout::Run| {
            let bytes = run.size.saturating_mul(run.count).max(1);
            Run { name: record.text(run.name).to_owned(), form: run.form, size: run.size, bytes }
        };
        Payload {
            runs: record.signatures.get(&payload.signature).into_iter().flatten().map(run).collect(),
            bytes: payload.bytes,
        }
    }

    /// That of its basic type, if it has only one.
    pub(in crate::judge) fn element_size(&self) -> Option<u64> {
        if let [only] = &self.runs[..] { Some(only.size).filter(|&size| size > 0) } else { None }
    }

    /// Compares as many bytes as both have.
    pub(in crate::judge) fn mismatch(&self, other: &Payload) -> Option<Mismatch> {
        // Two repeating sequences that agree for a turn of each agree for good.
        let turn =
            |payload: &Payload| payload.runs.iter().fold(0, |sum: u64, run| sum.saturating_add(run.bytes));
        let mut left = self.bytes.min(other.bytes).min(turn(self).saturating_add(turn(other)));
        let (mut own, mut others) = (self.endless(), other.endless());
        let (mut a, mut b) = (own.next()?, others.next()?);
        let mut harmless = None;
        for _ in 0..MOST_STRETCHES {
            if left == 0 {
                break;
            }
            let forms = [a.0.form, b.0.form];
            if a.0.name != b.0.name && !forms.contains(&Form::Packed) {
                let is_harmless = forms.contains(&Form::Byte)
                    || (a.0.form, a.0.size) == (b.0.form, b.0.size)
                    || a.0.is_pair_of(b.0)
                    || b.0.is_pair_of(a.0);
                let mismatch = Mismatch { names: [a.0.name.clone(), b.0.name.clone()], is_harmless };
                if !is_harmless {
                    return Some(mismatch);
                }
                harmless = harmless.or(Some(mismatch));
            }
            let stretch = left.min(a.1).min(b.1);
            left -= stretch;
            a = if a.1 == stretch { own.next()? } else { (a.0, a.1 - stretch) };
            b = if b.1 == stretch { others.next()? } else { (b.0, b.1 - stretch) };
        }
        harmless
    }

    /// Each run with its bytes.
    fn endless(&self) -> impl Iterator<Item = (&Run, u64)> {
        self.runs.iter().map(|run| (run, if self.runs.len() == 1 { u64::MAX } else { run.bytes })).cycle()
    }
}

/// Bounds the work where a long run matches anything.
const MOST_STRETCHES: usize = 1000;

impl Run {
    fn is_pair_of(&self, other: &Run) -> bool {
        (self.form, other.form) == (Form::Complex, Form::Real) && self.size / 2 == other.size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each element: `i` and `u` are integers, `f` is a float, `b` four bytes and `p` four packed ones.
    fn payload(letters: &str, elements: u64) -> Payload {
        let run = |same: &[u8]| {
            let form = [Form::Integer, Form::Integer, Form::Real, Form::Byte, Form::Packed]
                ["iufbp".find(same[0] as char).unwrap()];
            Run { name: (same[0] as char).to_string(), form, size: 4, bytes: 4 * same.len() as u64 }
        };
        Payload { runs: letters.as_bytes().chunk_by(u8::eq).map(run).collect(), bytes: 4 * elements }
    }

    #[test]
    fn the_comparison_is_that_of_the_sequences_written_out() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let alphabet = ["if", "iu", "iif", "iufbp"][random.usize(..4)].as_bytes();
            let [a, b] = [(); 2].map(|()| {
                String::from_iter(
                    (0..random.usize(1..5)).map(|_| alphabet[random.usize(..alphabet.len())] as char),
                )
            });
            let elements = random.usize(..=a.len() + b.len());
            let pairs = a.chars().cycle().zip(b.chars().cycle()).take(elements);
            let differing = pairs.filter(|&(a, b)| a != b && a != 'p' && b != 'p');
            let expected = differing.map(|(a, b)| a == 'b' || b == 'b' || a != 'f' && b != 'f').min();
            let found = payload(&a, elements as u64).mismatch(&payload(&b, 100));
            assert_eq!(found.map(|it| it.is_harmless), expected, "{a} against {b}, {elements} elements");
        }
    }
}
